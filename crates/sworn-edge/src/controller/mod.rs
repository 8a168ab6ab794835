//! The controller: it runs the owner's commands on applications, and configures their devices.

mod commands;
mod record;
mod routes;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use sworn_cookie::Secret;
use sworn_query::Refusal;
use sworn_store::{Step, Store, Swap, Writer};
use sworn_types::sync::hold;

pub use self::commands::AppCommand;
use self::record::{Device, Record};
use crate::config::{HELLO, Hello, Reply, Role, link_key};
use crate::error::{Error, Trouble};

const UPKEEP_PERIOD: Duration = Duration::from_millis(500);
/// The region of a device that was given none.
const DEFAULT_REGION: &str = "default";

/// All that it decides by is in a data directory, so any number of processes can be the controller of one.
#[derive(Clone)]
pub struct Controller {
    store: Arc<Store>,
    /// When each device last asked this process, by ID. Its upkeep writes these.
    heard: Arc<Mutex<HashMap<u64, SystemTime>>>,
}

impl Controller {
    /// The controller of the applications in `store`.
    pub fn new(store: Arc<Store>) -> Self {
        Self { store, heard: Arc::default() }
    }

    /// Its directory.
    pub fn store(&self) -> &Arc<Store> {
        &self.store
    }

    /// Whether its server has an aggregator, for the applications that name no other. Each of a
    /// cluster's nodes would keep a ledger of its own, and a report could be in two.
    pub(crate) fn takes_reports(&self) -> Result<bool, Error> {
        Ok(self.store.membership()?.is_none())
    }

    /// Rotates keys, retires versions and passes over silent devices, for as long as the process lives.
    pub fn keep_up(&self) {
        let (this, mut trouble) = (self.clone(), Trouble::default());
        std::thread::spawn(move || {
            loop {
                let tend = |name: &String| match this.find(name)? {
                    Some((_, record)) if record.is_due_to_rotate(SystemTime::now()) => {
                        this.rotate_when_due(name, &record)
                    }
                    Some(_) => this.change(name, |record| {
                        record.note_heard(&hold(&this.heard));
                        Ok(())
                    }),
                    None => Ok(()),
                };
                let outcome =
                    this.names().and_then(|all| all.iter().map(tend).fold(Ok(()), Result::and));
                trouble.note("look after the applications", outcome);
                std::thread::sleep(UPKEEP_PERIOD);
            }
        });
    }

    /// The token of a device that shares the controller's directory, which enrols itself.
    pub(crate) fn own_token(&self, name: &str, role: Role) -> Result<Secret, Error> {
        self.change(name, |record| {
            let token = record.secret.derive(&role.to_string());
            let key = link_key(&token);
            if role != Role::Aggregator && record.live.paillier.is_some() {
                return Err(Error::Invalid("a data directory holds the key that reads blind cookies, so give this device --server and --token".into()));
            } else if !record.devices.iter().any(|device| device.key == key) {
                record.devices.push(Device::new(format!("local-{role}"), role, DEFAULT_REGION.into(), key));
                record.revise();
            }
            Ok(token)
        })
    }

    /// The name and the ID of each application that names no aggregator of its own.
    pub fn aggregated_here(&self) -> Result<Vec<(String, u64)>, Error> {
        let mut own = Vec::new();
        for name in self.names()? {
            let found = self.find(&name)?.filter(|(_, record)| record.live.aggregator.is_none());
            own.extend(found.map(|(_, record)| (name, record.secret.id())));
        }
        Ok(own)
    }

    /// The sealed reply to a device's sealed hello.
    pub(crate) fn answer(&self, name: &str, id: u64, request: &[u8]) -> Result<Vec<u8>, Error> {
        // One answer for every case, so that an application's name stays private.
        let why = format!("no device of an application named {name:?} has this token");
        let unknown = || Refusal::new("token", format!("{why}; see `sworn app enrol`"));
        self.find(name)?.ok_or_else(unknown)?;
        self.change(name, |record| {
            let place = record.devices.iter().position(|device| device.key.id() == id);
            let place = place.ok_or_else(unknown)?;
            let device = record.devices[place].clone();
            let hello: Hello =
                serde_json::from_slice(&device.key.open(HELLO, request).ok_or_else(unknown)?)?;
            if hello.role != device.role {
                let why = format!(
                    "this token was enrolled with --role {}, and not {}",
                    device.role, hello.role
                );
                return Err(Refusal::new("token", why).into());
            }
            let now = SystemTime::now();
            hold(&self.heard).insert(id, now);
            record.devices[place].heard.get_or_insert(now);
            record.confirm(place, hello.edition);
            record.advance(now);
            let reply = Reply {
                ask_soon: record.rollout.is_some(),
                config: record.config_for(&device, hello.edition)?,
            };
            Ok(device.key.seal(request, &serde_json::to_vec(&reply)?))
        })
    }

    fn names(&self) -> Result<Vec<String>, Error> {
        Ok(self.store.snapshot()?.applications()?)
    }

    fn find(&self, name: &str) -> Result<Option<(Vec<u8>, Record)>, Error> {
        let bytes = self.store.snapshot()?.application(name)?;
        bytes.map(|bytes| Record::parse(&bytes).map(|record| (bytes, record))).transpose()
    }

    /// Replaces or removes a record, and takes `more` steps in the same write, unless the record is
    /// no longer `old`. Returns whether it did.
    fn swap(
        &self,
        name: &str,
        [old, new]: [Option<Vec<u8>>; 2],
        more: Vec<Step>,
    ) -> Result<bool, Error> {
        let swap = Step::Application(Swap { name: name.to_owned(), old, new });
        // The server that makes the write passes on only an error's words.
        let changed = sworn_store::Error::ApplicationChanged.to_string();
        match Writer::open(&self.store, || {})?.write_all([swap].into_iter().chain(more)) {
            Err(error) if error.to_string() == changed => Ok(false),
            outcome => Ok(outcome.map(|_| true)?),
        }
    }

    fn require(&self, name: &str) -> Result<(Vec<u8>, Record), Error> {
        self.find(name)?.ok_or_else(|| Error::Invalid(format!("there is no application named {name:?}; `sworn app list` shows those that there are")))
    }

    /// Edits a record, again if another process has meanwhile, and writes it only if it changed.
    fn change<T>(
        &self,
        name: &str,
        mut edit: impl FnMut(&mut Record) -> Result<T, Error>,
    ) -> Result<T, Error> {
        loop {
            let (old, mut record) = self.require(name)?;
            let outcome = edit(&mut record)?;
            record.advance(SystemTime::now());
            let new = serde_json::to_vec(&record)?;
            if new == old || self.swap(name, [Some(old), Some(new)], Vec::new())? {
                return Ok(outcome);
            }
        }
    }
}
