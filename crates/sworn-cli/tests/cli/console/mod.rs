//! The console and the demo: their calls over HTTP, and their pages in Chromium.

mod audience;
mod calling;
mod charts;
mod demo;
mod editor;
mod guarding;
mod health;
mod live;
mod pages;
mod privacy;
mod sessions;
pub(crate) mod tab;

use serde_json::{Value as Json, json};

use self::tab::Tab;
use crate::scene::{Scene, Server};

/// Markup, which would show as an element and run a script if it were ever taken as such.
const HOSTILE: &str = "<img src=x onerror=alert(1)></td><script>alert(2)</script>";

/// One who has signed in to a console, without a browser.
struct Session<'a> {
    server: &'a Server,
    id: String,
}

impl Scene {
    /// A scene whose `sales` has subjects and a view, with the tokens of a superuser and of `lab`,
    /// who may read the view.
    fn governed() -> (Self, String, String) {
        let scene = Self::new();
        let rows = [("c1", "tea"), ("c2", "cake"), ("c1", HOSTILE), ("o'hara", "tea")]
            .map(|(customer, item)| format!("2026-03-01 09:00:00,{customer},{item}\n"));
        scene.write("sales.csv", format!("ts,customer,item\n{}", rows.concat()));
        scene.ingest("");
        let script = format!(
            "ALTER STREAM sales SET (subject = 'customer', purposes = 'billing (contract), analytics'); \
             CREATE VIEW research WITH (purpose = 'analytics') AS SELECT ts, item FROM sales WHERE item <> '{HOSTILE}!'; \
             GRANT CONSENT ON sales FOR 'analytics' FROM 'c1' INCLUDING PAST; \
             CREATE USER officer SUPERUSER; CREATE USER lab; GRANT SELECT ON research TO lab UNTIL '2100-01-01'"
        );
        let tokens = scene.sql(&script).ok().out;
        let (officer, lab) = tokens.trim().split_once('\n').unwrap();
        (scene, officer.into(), lab.into())
    }
}

/// The selector of the card whose title starts so.
pub(crate) fn card(title: &str) -> String {
    format!("section[aria-label^='{title}']")
}

impl Tab {
    /// One that has signed in to a publisher's console.
    pub(crate) fn of_user(scene: &Scene, publisher: &Server, token: &str) -> Option<Self> {
        let mut tab = Self::open(scene, &format!("{}/console", publisher.url))?;
        tab.sign_in(token);
        Some(tab)
    }

    fn sign_in(&mut self, token: &str) {
        self.fill("input[type=password]", token);
        self.press("Enter");
        self.shows("nav a", "Streams");
    }

    /// Runs a query in the editor.
    fn run(&mut self, sql: &str) {
        self.fill("textarea", sql);
        self.press("Ctrl+Enter");
    }
}

impl Server {
    /// The link that `sworn console` or `sworn demo` printed.
    pub(crate) fn link(&self) -> String {
        self.wait_for_log("#secret=");
        self.log().lines().find(|line| line.contains("#secret=")).unwrap().to_owned()
    }

    /// The status and all the rest of the response to a request with just these headers.
    fn ask(&self, line: &str, headers: &str, body: &str) -> (u16, String) {
        let headers = format!("{headers}Content-Length: {}", body.len());
        let response = String::from_utf8(self.http_with(line, &headers, body.as_bytes())).unwrap();
        (response[9..12].parse().unwrap(), response)
    }

    /// Makes a call as the page does.
    fn call(&self, session: &str, name: &str, request: &Json) -> (u16, Json) {
        let (host, origin) = (self.address(), &self.url);
        let headers = format!("Host: {host}\r\nOrigin: {origin}\r\nSworn-Session: {session}\r\n");
        let (status, response) =
            self.ask(&format!("POST /console/api/{name}"), &headers, &request.to_string());
        (status, serde_json::from_str(response.split_once("\r\n\r\n").unwrap().1).unwrap())
    }

    #[track_caller]
    fn sign_in(&self, secret: &str) -> Session<'_> {
        let (status, reply) = self.call("", "login", &json!({ "secret": secret }));
        assert_eq!(status, 200, "{reply}");
        Session { server: self, id: reply["session"].as_str().unwrap().to_owned() }
    }

    fn follow_link(&self) -> Session<'_> {
        self.sign_in(self.link().split_once('=').unwrap().1)
    }
}

impl Session<'_> {
    fn call(&self, name: &str, request: Json) -> Json {
        self.server.call(&self.id, name, &request).1
    }

    fn query(&self, sql: &str) -> Json {
        self.call("query", json!({ "sql": sql }))
    }
}

/// A reply is a failure of this kind, with this in its message, and holds nothing else.
#[track_caller]
fn assert_fails(reply: &Json, kind: &str, message: &str) {
    let is_as_wanted = reply["kind"] == kind
        && reply["message"].as_str().unwrap().contains(message)
        && reply.as_object().unwrap().len() == 2;
    assert!(is_as_wanted, "wanted {kind} and {message:?}: {reply}");
}
