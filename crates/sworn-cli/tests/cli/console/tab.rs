//! One tab of a headless Chromium, driven over its DevTools pipe.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use serde_json::{Value as Json, json};

use crate::scene::{Run, Scene, eventually};

/// The limit only keeps a broken build from hanging.
const PATIENCE: Duration = Duration::from_secs(60);
const SPY: &str = include_str!("spy.js");

pub(crate) struct Tab {
    chromium: Child,
    messages: Receiver<Json>,
    session: Option<Json>,
    calls: u64,
    downloads: PathBuf,
    /// Uncaught exceptions, and all that the page's policy has blocked.
    pub(crate) complaints: Vec<String>,
}

impl Tab {
    /// Opens `url`, unless there is no Chromium.
    pub(crate) fn open(scene: &Scene, url: &str) -> Option<Self> {
        let mut shell = Command::new("sh");
        // Chromium takes the pipe on these two descriptors.
        shell.args(["-c", "exec chromium --remote-debugging-pipe \"$@\" 3<&0 4>&1 >&2", "sh"]);
        shell.args(scene.chromium_flags()?).arg("--window-size=1280,900");
        shell.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let (mut chromium, (sender, messages)) = (shell.spawn().unwrap(), mpsc::channel());
        let frames = BufReader::new(chromium.stdout.take().unwrap()).split(0).map_while(Result::ok);
        std::thread::spawn(move || {
            frames
                .map(|frame| serde_json::from_slice(&frame).unwrap())
                .try_for_each(|own| sender.send(own))
        });
        let downloads = scene.path("downloads");
        let saving = json!({ "behavior": "allow", "downloadPath": downloads });
        let mut tab =
            Self { chromium, messages, session: None, calls: 0, downloads, complaints: Vec::new() };
        tab.send("Browser.setDownloadBehavior", saving);
        tab.add(url);
        Some(tab)
    }

    /// Opens another tab of the same browser and drives that. Returns what drove the last one.
    pub(crate) fn add(&mut self, url: &str) -> Option<Json> {
        let last = self.session.take();
        let target = self.send("Target.createTarget", json!({ "url": "about:blank" }));
        let attach = json!({ "targetId": target["targetId"], "flatten": true });
        self.session = Some(self.send("Target.attachToTarget", attach)["sessionId"].take());
        for domain in ["Runtime", "Log", "Page"] {
            self.send(&format!("{domain}.enable"), json!({}));
        }
        self.send("Page.addScriptToEvaluateOnNewDocument", json!({ "source": SPY }));
        self.send("Emulation.setFocusEmulationEnabled", json!({ "enabled": true }));
        self.send("Page.navigate", json!({ "url": url }));
        last
    }

    /// Drives a tab that [`add`](Self::add) left.
    pub(crate) fn return_to(&mut self, session: Option<Json>) {
        self.session = session;
    }

    /// Waits until the page has been loaded anew.
    pub(crate) fn reload(&mut self) {
        self.eval("window.isOld = true");
        self.send("Page.reload", json!({}));
        self.until("!window.isOld");
    }

    /// Gives it a phone's narrow screen.
    pub(crate) fn narrow(&mut self) {
        let phone = json!({ "width": 360, "height": 720, "deviceScaleFactor": 1, "mobile": false });
        self.send("Emulation.setDeviceMetricsOverride", phone);
    }

    /// Waits until nothing sticks out at the side of the page.
    #[track_caller]
    pub(crate) fn fits(&mut self) {
        self.until("document.documentElement.scrollWidth <= innerWidth");
    }

    /// The command's result, which is null if it failed, as it may while a page is loading.
    pub(crate) fn send(&mut self, method: &str, params: Json) -> Json {
        self.calls += 1;
        let mut command = json!({ "id": self.calls, "method": method, "params": params });
        if let Some(session) = &self.session {
            command["sessionId"] = session.clone();
        }
        self.chromium.stdin.as_mut().unwrap().write_all(format!("{command}\0").as_bytes()).unwrap();
        loop {
            let mut message = self.messages.recv_timeout(PATIENCE).unwrap();
            if message["id"] == self.calls {
                return message["result"].take();
            } else if message["method"] == "Runtime.exceptionThrown"
                || message["params"]["entry"]["source"] == "security"
            {
                self.complaints.push(message["params"].to_string());
            }
        }
    }

    /// The value of a script, which is null if it throws.
    pub(crate) fn eval(&mut self, script: &str) -> Json {
        let params = json!({ "expression": script, "returnByValue": true, "awaitPromise": true });
        self.send("Runtime.evaluate", params)["result"]["value"].take()
    }

    /// Waits until a script gives true.
    #[track_caller]
    pub(crate) fn until(&mut self, script: &str) {
        let holds = eventually(|| {
            std::thread::sleep(Duration::from_millis(25));
            self.eval(script) == true
        });
        assert!(holds, "{script}\n{}\n{:?}", self.eval("document.body.innerText"), self.complaints);
    }

    /// Waits until an element that `selector` picks has `text`, in which a space is any gap.
    #[track_caller]
    pub(crate) fn shows(&mut self, selector: &str, text: &str) {
        self.until(&format!("{} !== undefined", find(selector, text)));
    }

    pub(crate) fn count(&mut self, selector: &str) -> u64 {
        self.eval(&format!("document.querySelectorAll({}).length", json!(selector)))
            .as_u64()
            .unwrap()
    }

    #[track_caller]
    pub(crate) fn click(&mut self, selector: &str, text: &str) {
        self.until(&format!("{}.click() ?? true", find(selector, text)));
    }

    /// Waits until a script gives this value.
    #[track_caller]
    pub(crate) fn gives(&mut self, script: &str, wanted: Json) {
        let mut last = Json::Null;
        let holds = eventually(|| {
            std::thread::sleep(Duration::from_millis(25));
            last = self.eval(script);
            last == wanted
        });
        assert!(holds, "{script} gives {last}\n{}", self.eval("document.body.innerText"));
    }

    /// Waits for an element, and returns its text.
    #[track_caller]
    pub(crate) fn text(&mut self, selector: &str) -> String {
        self.shows(selector, "");
        self.eval(&format!("{}.innerText", find(selector, ""))).as_str().unwrap().to_owned()
    }

    /// Picks the option with this text in the menu that has this label.
    #[track_caller]
    pub(crate) fn choose(&mut self, label: &str, text: &str) {
        self.until(&format!(
            "(menu => (menu.value = [...menu.options].find(own => own.text == {}).value, menu.dispatchEvent(new Event('change'))))({})",
            json!(text),
            find(&format!("select[name={label}]"), "")
        ));
    }

    /// Scrolls to an element, and returns where its middle is.
    #[track_caller]
    pub(crate) fn locate(&mut self, selector: &str, text: &str) -> Json {
        self.shows(selector, text);
        self.eval(&format!(
            "(own => (own.scrollIntoView({{ block: 'center' }}), own = own.getBoundingClientRect(), [own.x + own.width / 2, own.y + own.height / 2]))({})",
            find(selector, text)
        ))
    }

    /// Has the mouse's button `Pressed` or `Released` there, for the `nth` time in a row.
    pub(crate) fn mouse(&mut self, action: &str, at: &Json, nth: u8) {
        let kind = format!("mouse{action}");
        let event =
            json!({ "type": kind, "x": at[0], "y": at[1], "button": "left", "clickCount": nth });
        self.send("Input.dispatchMouseEvent", event);
    }

    /// Types over what a field holds.
    #[track_caller]
    pub(crate) fn fill(&mut self, selector: &str, text: &str) {
        self.until(&format!(
            "(field => (field.focus(), field.select(), true))({})",
            find(selector, "")
        ));
        self.send("Input.insertText", json!({ "text": text }));
    }

    /// Presses Tab, Enter, Escape or ArrowDown, perhaps after `Ctrl+`.
    pub(crate) fn press(&mut self, keys: &str) {
        let (modifiers, key) = keys.strip_prefix("Ctrl+").map_or((0, keys), |key| (2, key));
        let (code, text) = match key {
            "Tab" => (9, ""),
            "Enter" => (13, if modifiers == 0 { "\r" } else { "" }),
            "ArrowDown" => (40, ""),
            "Escape" => (27, ""),
            _ => panic!("{key} has no code here"),
        };
        for kind in ["keyDown", "keyUp"] {
            let event = json!({
                "type": kind, "key": key, "windowsVirtualKeyCode": code, "text": text, "modifiers": modifiers,
            });
            self.send("Input.dispatchKeyEvent", event);
        }
    }

    /// Clicks a button, and waits until it has saved the file `downloads/NAME`.
    #[track_caller]
    pub(crate) fn download(&mut self, button: &str, name: &str) -> String {
        self.click("button", button);
        self.downloaded(name)
    }

    #[track_caller]
    pub(crate) fn downloaded(&self, name: &str) -> String {
        let path = self.downloads.join(name);
        assert!(eventually(|| path.metadata().is_ok_and(|file| file.len() > 0)), "no {name} came");
        String::from_utf8_lossy(&std::fs::read(path).unwrap()).into_owned()
    }

    /// Downloads with a button the file that the page's command names, and gives a shell that command.
    #[track_caller]
    pub(crate) fn verify_download(&mut self, button: &str) -> Run {
        let command = self.text(".command code");
        self.download(button, command.split(' ').nth(2).unwrap());
        let folder = Path::new(env!("CARGO_BIN_EXE_sworn")).parent().unwrap();
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", &command]).current_dir(&self.downloads).env_clear().env("PATH", folder);
        Run::of(&mut shell).ok()
    }

    /// No text has become markup, and nothing has gone wrong so far.
    #[track_caller]
    pub(crate) fn assert_sound(&mut self) {
        assert_eq!(self.count("body script, img:not([src='icon.svg'])"), 0);
        assert_eq!(self.complaints, [""; 0]);
    }
}

fn find(selector: &str, text: &str) -> String {
    format!(
        "[...document.querySelectorAll({})].find(own => own.innerText.replace(/\\s+/g, ' ').includes({}))",
        json!(selector),
        json!(text)
    )
}

impl Drop for Tab {
    /// Chromium ends when its pipe closes, and takes its own processes with it.
    fn drop(&mut self) {
        drop(self.chromium.stdin.take());
        if !eventually(|| self.chromium.try_wait().is_ok_and(|status| status.is_some())) {
            let _ = (self.chromium.kill(), self.chromium.wait());
        }
    }
}
