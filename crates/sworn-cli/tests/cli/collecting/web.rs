//! An origin and a visitor, which speak HTTP/1.1 on plain sockets.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use crate::scene::Server;

pub(crate) const BROWSER: &str = "User-Agent: Mozilla/5.0 (X11; Linux x86_64) Firefox/140.0";

/// The head of a request or of a response.
#[derive(Clone, Debug)]
pub(crate) struct Head(pub(crate) Vec<String>);

pub(crate) type Socket = BufReader<TcpStream>;

pub(crate) struct Origin {
    pub(crate) url: String,
    seen: Arc<Mutex<Vec<Head>>>,
}

/// A jar of cookies.
#[derive(Clone, Default)]
pub(crate) struct Visitor(pub(crate) BTreeMap<String, String>);

impl Head {
    pub(crate) fn read(socket: &mut Socket) -> Option<Self> {
        let lines = Vec::from_iter(
            socket.lines().map_while(Result::ok).take_while(|line| !line.is_empty()),
        );
        (!lines.is_empty()).then_some(Self(lines))
    }

    /// A request's target, or a response's status.
    pub(crate) fn subject(&self) -> &str {
        self.0[0].split(' ').nth(1).unwrap()
    }

    pub(crate) fn all(&self, name: &str) -> Vec<&str> {
        let fields = self.0.iter().filter_map(|line| line.split_once(": "));
        fields.filter(|(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, value)| value).collect()
    }

    pub(crate) fn get(&self, name: &str) -> String {
        self.all(name).join(", ")
    }
}

impl Origin {
    /// One that has `answer` write each response.
    pub(crate) fn new(answer: impl Fn(&Head, &mut Socket) + Send + Sync + 'static) -> Self {
        let (listener, answer) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(answer));
        let this = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            seen: Arc::default(),
        };
        let seen = Arc::clone(&this.seen);
        std::thread::spawn(move || {
            for mut socket in listener.incoming().flatten().map(BufReader::new) {
                let (answer, seen) = (Arc::clone(&answer), Arc::clone(&seen));
                std::thread::spawn(move || {
                    while let Some(head) = Head::read(&mut socket) {
                        seen.lock().unwrap().push(head.clone());
                        answer(&head, &mut socket);
                    }
                });
            }
        });
        this
    }

    /// One whose body is the features that it was told. It sends `X-Set` back as `Sworn-Set`, and
    /// each `X-Add` as a header.
    pub(crate) fn echo() -> Self {
        Self::new(|head, socket| {
            let set = head.all("x-set").into_iter().map(|set| format!("Sworn-Set: {set}\r\n"));
            let added = head.all("x-add").into_iter().map(|line| format!("{line}\r\n"));
            respond(socket, &String::from_iter(set.chain(added)), &head.get("sworn-features"));
        })
    }

    pub(crate) fn seen(&self) -> Vec<Head> {
        self.seen.lock().unwrap().clone()
    }

    pub(crate) fn last(&self) -> Head {
        self.seen.lock().unwrap().last().unwrap().clone()
    }
}

pub(crate) fn send(socket: &mut Socket, text: &str) {
    // A peer that has gone shows in what is read next.
    let _ = socket.get_mut().write_all(text.as_bytes());
}

pub(crate) fn respond(socket: &mut Socket, headers: &str, body: &str) {
    send(
        socket,
        &format!("HTTP/1.1 200 OK\r\n{headers}Content-Length: {}\r\n\r\n{body}", body.len()),
    );
}

pub(crate) fn connect(server: &Server) -> Socket {
    BufReader::new(TcpStream::connect(server.address()).unwrap())
}

impl Visitor {
    /// Makes a request, such as `GET /`, and keeps the cookies that it is given.
    pub(crate) fn ask(&mut self, server: &Server, line: &str, headers: &[&str]) -> (Head, String) {
        let (head, body) = self.exchange(server, line, headers, "");
        (head, String::from_utf8(body).unwrap())
    }

    pub(crate) fn fetch(
        &mut self,
        server: &Server,
        path: &str,
        headers: &[&str],
    ) -> (Head, Vec<u8>) {
        self.exchange(server, &format!("GET {path}"), headers, "")
    }

    pub(crate) fn post(
        &mut self,
        server: &Server,
        path: &str,
        headers: &[&str],
        body: &str,
    ) -> Head {
        let length = format!("Content-Length: {}", body.len());
        self.exchange(server, &format!("POST {path}"), &[headers, &[&length]].concat(), body).0
    }

    fn exchange(
        &mut self,
        server: &Server,
        line: &str,
        headers: &[&str],
        sent: &str,
    ) -> (Head, Vec<u8>) {
        let cookies = self.0.iter().map(|(name, value)| format!("Cookie: {name}={value}\r\n"));
        let headers =
            String::from_iter(headers.iter().map(|line| format!("{line}\r\n")).chain(cookies));
        let (mut socket, mut body) = (connect(server), Vec::new());
        send(
            &mut socket,
            &format!(
                "{line} HTTP/1.1\r\nHost: shop.example\r\nConnection: close\r\n{headers}\r\n{sent}"
            ),
        );
        let head = Head::read(&mut socket).unwrap();
        socket.read_to_end(&mut body).unwrap();
        for line in head.all("set-cookie") {
            let (name, value) = line.split(';').next().unwrap().split_once('=').unwrap();
            match line.contains("Max-Age=0") {
                true => self.0.remove(name),
                false => self.0.insert(name.to_owned(), value.to_owned()),
            };
        }
        (head, body)
    }

    /// The body of a page.
    pub(crate) fn get(&mut self, server: &Server, path: &str) -> String {
        let (head, body) = self.ask(server, &format!("GET {path}"), &[BROWSER]);
        assert_eq!(head.subject(), "200", "{head:?}");
        body
    }

    /// Has the echoing origin answer with this `Sworn-Set`.
    pub(crate) fn set(&mut self, server: &Server, change: &str) -> Head {
        self.ask(server, "GET /", &[BROWSER, &format!("X-Set: {change}")]).0
    }

    pub(crate) fn with(server: &Server, features: &str) -> Self {
        let mut this = Self::default();
        this.set(server, &format!("consent=?1, {features}"));
        this
    }
}
