//! An origin and a visitor, which speak HTTP/1.1 on plain sockets.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use crate::scene::Server;

pub(super) const BROWSER: &str = "User-Agent: Mozilla/5.0 (X11; Linux x86_64) Firefox/140.0";

/// The head of a request or of a response.
#[derive(Clone, Debug)]
pub(super) struct Head(pub(super) Vec<String>);

pub(super) type Socket = BufReader<TcpStream>;

pub(super) struct Origin {
    pub(super) url: String,
    seen: Arc<Mutex<Vec<Head>>>,
}

/// A jar of cookies.
#[derive(Clone, Default)]
pub(super) struct Visitor(pub(super) BTreeMap<String, String>);

impl Head {
    pub(super) fn read(socket: &mut Socket) -> Option<Self> {
        let lines = Vec::from_iter(
            socket.lines().map_while(Result::ok).take_while(|line| !line.is_empty()),
        );
        (!lines.is_empty()).then_some(Self(lines))
    }

    /// A request's target, or a response's status.
    pub(super) fn subject(&self) -> &str {
        self.0[0].split(' ').nth(1).unwrap()
    }

    pub(super) fn all(&self, name: &str) -> Vec<&str> {
        let fields = self.0.iter().filter_map(|line| line.split_once(": "));
        fields.filter(|(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, value)| value).collect()
    }

    pub(super) fn get(&self, name: &str) -> String {
        self.all(name).join(", ")
    }
}

impl Origin {
    /// One that has `answer` write each response.
    pub(super) fn new(answer: impl Fn(&Head, &mut Socket) + Send + Sync + 'static) -> Self {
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
    pub(super) fn echo() -> Self {
        Self::new(|head, socket| {
            let set = head.all("x-set").into_iter().map(|set| format!("Sworn-Set: {set}\r\n"));
            let added = head.all("x-add").into_iter().map(|line| format!("{line}\r\n"));
            respond(socket, &String::from_iter(set.chain(added)), &head.get("sworn-features"));
        })
    }

    pub(super) fn seen(&self) -> Vec<Head> {
        self.seen.lock().unwrap().clone()
    }

    pub(super) fn last(&self) -> Head {
        self.seen.lock().unwrap().last().unwrap().clone()
    }
}

pub(super) fn send(socket: &mut Socket, text: &str) {
    // A peer that has gone shows in what is read next.
    let _ = socket.get_mut().write_all(text.as_bytes());
}

pub(super) fn respond(socket: &mut Socket, headers: &str, body: &str) {
    send(
        socket,
        &format!("HTTP/1.1 200 OK\r\n{headers}Content-Length: {}\r\n\r\n{body}", body.len()),
    );
}

pub(super) fn connect(server: &Server) -> Socket {
    BufReader::new(TcpStream::connect(server.address()).unwrap())
}

impl Visitor {
    /// Makes a request, such as `GET /`, and keeps the cookies that it is given.
    pub(super) fn ask(&mut self, server: &Server, line: &str, headers: &[&str]) -> (Head, String) {
        let cookies = self.0.iter().map(|(name, value)| format!("Cookie: {name}={value}\r\n"));
        let headers =
            String::from_iter(headers.iter().map(|line| format!("{line}\r\n")).chain(cookies));
        let (mut socket, mut body) = (connect(server), String::new());
        send(
            &mut socket,
            &format!("{line} HTTP/1.1\r\nHost: shop.example\r\nConnection: close\r\n{headers}\r\n"),
        );
        let head = Head::read(&mut socket).unwrap();
        socket.read_to_string(&mut body).unwrap();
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
    pub(super) fn get(&mut self, server: &Server, path: &str) -> String {
        let (head, body) = self.ask(server, &format!("GET {path}"), &[BROWSER]);
        assert_eq!(head.subject(), "200", "{head:?}");
        body
    }

    /// Has the echoing origin answer with this `Sworn-Set`.
    pub(super) fn set(&mut self, server: &Server, change: &str) -> Head {
        self.ask(server, "GET /", &[BROWSER, &format!("X-Set: {change}")]).0
    }

    pub(super) fn with(server: &Server, features: &str) -> Self {
        let mut this = Self::default();
        this.set(server, &format!("consent=?1, {features}"));
        this
    }
}
