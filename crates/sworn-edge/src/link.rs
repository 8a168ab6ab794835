//! A device's line to its controller.
//!
//! The token never travels: both ways are sealed under a key that comes from it. So keys are safe
//! even without TLS, and whoever else answers at the address learns nothing.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use rand_core::{OsRng, RngCore};
use serde::de::DeserializeOwned;
use sworn_client::transport::Server;
use sworn_cookie::Secret;
use sworn_types::schema::is_word;

use crate::config::{Config, HELLO, Hello, Reply, Role, link_key};
use crate::controller::Controller;
use crate::error::{Error, Trouble};
use crate::state_dir::StateDir;

/// It holds the last config. Format 1 gave it this name.
const FILE: &str = "briefing";
const PERIOD: Duration = Duration::from_secs(1);
const ROLLING_PERIOD: Duration = Duration::from_millis(100);

/// One device of one application, and where its controller is.
pub struct Link {
    pub(crate) app: String,
    pub(crate) token: Secret,
    pub(crate) route: Route,
}

pub(crate) enum Route {
    Remote(Server),
    Here(Controller),
}

/// Keeps one device configured.
struct Follower<K> {
    link: Link,
    role: Role,
    state_dir: Arc<StateDir>,
    edition: u64,
    install: Box<dyn FnMut(Option<Config<K>>) + Send>,
}

impl Link {
    /// The link of the device that was given `token`.
    pub fn remote(controller: Server, app: &str, token: &str) -> Result<Self, Error> {
        let token = Secret::parse(token.trim()).ok_or_else(|| {
            Error::Refused("that is no device's token; `sworn app enrol` prints one".into())
        })?;
        let app = is_word(app)
            .then(|| app.to_ascii_lowercase())
            .ok_or_else(|| Error::Invalid(format!("{app:?} cannot name an application")))?;
        Ok(Self { app, token, route: Route::Remote(controller) })
    }

    /// The link of a device that shares the controller's directory.
    pub fn here(controller: &Controller, app: &str, role: Role) -> Result<Self, Error> {
        let app = app.to_ascii_lowercase();
        let token = controller.own_token(&app, role)?;
        Ok(Self { app, token, route: Route::Here(controller.clone()) })
    }

    /// Takes a directory within `base` for the device's state. Several processes can share a
    /// token, unless their reports and the ledger that has them could then part ways.
    pub(crate) fn state_dir(&self, base: &Path, role: Role) -> Result<Arc<StateDir>, Error> {
        let most =
            if role == Role::Aggregator || matches!(self.route, Route::Here(_)) { 1 } else { 1024 };
        let dir = base.join(format!("{}-{:016x}", self.app, link_key(&self.token).id()));
        StateDir::claim(&dir, &self.token, most).map(Arc::new)
    }

    /// The host and the port of a controller that is elsewhere.
    pub(crate) fn address(&self) -> Option<String> {
        let Route::Remote(server) = &self.route else { return None };
        let url: hyper::Uri = server.url().parse().ok()?;
        let port =
            url.port_u16().unwrap_or(if url.scheme_str() == Some("https") { 443 } else { 80 });
        Some(format!("{}:{port}", url.host()?))
    }

    /// Hands `install` each config, and nothing once the device is no longer enrolled. The first
    /// comes before this returns, from the controller or else from the last run, if either has one.
    pub(crate) fn follow<K: DeserializeOwned + 'static>(
        self,
        role: Role,
        state_dir: Arc<StateDir>,
        install: impl FnMut(Option<Config<K>>) + Send + 'static,
    ) -> Result<(), Error> {
        let mut follower =
            Follower { link: self, role, state_dir, edition: 0, install: Box::new(install) };
        let mut trouble = Trouble::default();
        let kept = trouble.note("use the last config", follower.recall()).unwrap_or(false);
        // With a config in hand, a controller that is slow to fail must not hold up the start.
        let mut outcome = if kept { Ok(true) } else { follower.ask() };
        if let Err(refusal @ (Error::Refused(_) | Error::Invalid(_))) = outcome {
            return Err(refusal);
        }
        std::thread::spawn(move || {
            loop {
                let doing = match (&outcome, &follower.link.route) {
                    (Err(Error::Refused(_)), Route::Here(_)) => {
                        // An aggregator takes on the next application of that name by itself.
                        let why = format!(
                            "{} was removed or this {role} revoked; it counts nothing until it is restarted",
                            follower.link.app
                        );
                        break (role != Role::Aggregator).then(|| tracing::warn!("{why}"));
                    }
                    (Err(Error::Refused(_)), _) => "count, as this device is not enrolled",
                    _ => "reach the controller",
                };
                match trouble.note(doing, outcome) {
                    Some(true) => std::thread::sleep(ROLLING_PERIOD),
                    _ => std::thread::sleep(PERIOD),
                }
                outcome = follower.ask();
            }
        });
        Ok(())
    }

    fn call(&self, hello: &Hello) -> Result<Reply, Error> {
        let key = link_key(&self.token);
        let request = key.seal(HELLO, &serde_json::to_vec(hello)?);
        let reply = match &self.route {
            Route::Remote(server) => server.config_for(&self.app, key.id(), &request)?,
            Route::Here(controller) => controller.answer(&self.app, key.id(), &request)?,
        };
        let reply = key
            .open(&request, &reply)
            .ok_or_else(|| Error::Failed("the reply is not the controller's".into()))?;
        Ok(serde_json::from_slice(&reply)?)
    }
}

impl<K: DeserializeOwned> Follower<K> {
    /// Installs the last run's config, and returns whether there is one.
    fn recall(&mut self) -> Result<bool, Error> {
        // A controller that is here cannot be down.
        let Route::Remote(_) = self.link.route else { return Ok(false) };
        let Some(json) = self.state_dir.read_newest(FILE)?.into_iter().next() else {
            return Ok(false);
        };
        self.take(&String::from_utf8_lossy(&json)).map(|()| true)
    }

    /// Asks once, and returns whether to ask again soon.
    fn ask(&mut self) -> Result<bool, Error> {
        let hello = Hello { nonce: OsRng.next_u64(), role: self.role, edition: self.edition };
        match self.link.call(&hello) {
            Ok(Reply { ask_soon, config: None }) => Ok(ask_soon),
            Ok(Reply { config: Some(json), .. }) => {
                self.take(&json)?;
                if let Route::Remote(_) = self.link.route
                    && let Err(error) = self.state_dir.replace(FILE, json.as_bytes())
                {
                    tracing::warn!("cannot keep the config for a restart: {error}");
                }
                Ok(true)
            }
            Err(refusal @ Error::Refused(_)) if self.edition > 0 => {
                self.edition = 0;
                (self.install)(None);
                Err(refusal)
            }
            Err(error) => Err(error),
        }
    }

    fn take(&mut self, json: &str) -> Result<(), Error> {
        let config = Config::parse(json)?;
        self.edition = config.edition;
        (self.install)(Some(config));
        Ok(())
    }
}
