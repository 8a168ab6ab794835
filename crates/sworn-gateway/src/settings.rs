//! What `SET` and `SHOW` reach.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use sworn_query::Kind;
use sworn_types::{Type, Value};

use super::error::{Error, State};
use super::types::Column;
use super::zone::SessionZone;

/// The release of PostgreSQL whose catalogue clients should ask for.
const VERSION: &str = concat!("15.0 (Sworn ", env!("CARGO_PKG_VERSION"), ")");

/// A name and a value.
type Setting = (&'static str, &'static str);

/// These say how the gateway behaves, so `SET` can only repeat them.
const FIXED: [Setting; 17] = [
    ("server_version", VERSION),
    ("server_encoding", "UTF8"),
    ("client_encoding", "UTF8"),
    ("DateStyle", "ISO, MDY"),
    ("IntervalStyle", "postgres"),
    ("integer_datetimes", "on"),
    ("standard_conforming_strings", "on"),
    ("is_superuser", "off"),
    ("server_version_num", "150000"),
    ("transaction_isolation", "read committed"),
    ("default_transaction_isolation", "read committed"),
    ("transaction_read_only", "on"),
    ("bytea_output", "hex"),
    ("max_identifier_length", "256"),
    ("max_index_keys", "32"),
    ("lc_collate", "C"),
    ("default_table_access_method", "heap"),
];
/// So many of those are told to a client when it connects.
const ANNOUNCED: usize = 8;
const ZONE: &str = "TimeZone";

/// Clients set these as a habit. Only `client_min_messages` has an effect.
const FREE: [Setting; 9] = [
    ("application_name", ""),
    ("client_min_messages", "notice"),
    ("default_transaction_read_only", "off"),
    ("extra_float_digits", "1"),
    ("idle_in_transaction_session_timeout", "0"),
    ("jit", "off"),
    ("lock_timeout", "0"),
    ("search_path", "public"),
    ("statement_timeout", "0"),
];

/// The functions that any query can call to learn of its session, and whether each can go without
/// parentheses.
pub(super) const FACTS: [(&str, bool); 5] = [
    ("current_user", true),
    ("session_user", true),
    ("current_schema", true),
    ("current_database", false),
    ("version", false),
];

const MAX_SAVEPOINTS: usize = 1024;

static CONNECTIONS: AtomicU32 = AtomicU32::new(0);

/// One connection's settings. As in PostgreSQL, a transaction that is rolled back undoes its changes.
pub(super) struct Settings {
    /// What the client called itself and its database. Any names will do.
    user: String,
    database: String,
    /// Tells this connection from the others.
    pub(super) pid: i32,
    /// As the client connected, which is what `RESET` goes back to.
    initial: Values,
    committed: Values,
    pending: Pending,
    savepoints: Vec<(String, Pending)>,
}

#[derive(Clone)]
struct Values {
    free: BTreeMap<&'static str, String>,
    zone: SessionZone,
}

#[derive(Clone)]
struct Pending {
    current: Values,
    /// Without what `SET LOCAL` did.
    lasting: Values,
}

impl Settings {
    pub(super) fn new(startup: &BTreeMap<String, String>) -> Result<Self, Error> {
        let user = startup.get("user").cloned().unwrap_or_default();
        let database = startup.get("database").unwrap_or(&user).clone();
        let options = startup.get("options").into_iter().flat_map(|it| it.split_whitespace());
        let options = options.filter_map(|option| {
            option.trim_start_matches("--").trim_start_matches("-c").split_once('=')
        });
        let mut initial = Values { free: BTreeMap::new(), zone: SessionZone::utc() };
        for (name, value) in options.chain(startup.iter().map(|(name, value)| (&**name, &**value)))
        {
            // A driver is told the fixed settings, whatever it asks for.
            if name.eq_ignore_ascii_case(ZONE) || find(&FREE, name).is_some() {
                initial.set(name, value)?;
            }
        }
        let pid = (CONNECTIONS.fetch_add(1, Relaxed) % i32::MAX as u32) as i32 + 1;
        let (committed, pending) = (initial.clone(), initial.pending());
        Ok(Self { user, database, pid, initial, committed, pending, savepoints: Vec::new() })
    }

    pub(super) fn announced() -> &'static [Setting] {
        &FIXED[..ANNOUNCED]
    }

    pub(super) fn zone(&self) -> &SessionZone {
        &self.pending.current.zone
    }

    /// The name and the value of each of [`FACTS`].
    pub(super) fn facts(&self) -> Vec<(&'static str, String)> {
        let version = format!("PostgreSQL {VERSION}");
        let values = [&*self.user, &self.user, "public", &self.database, &version];
        FACTS.iter().zip(values).map(|((name, _), value)| (*name, value.into())).collect()
    }

    pub(super) fn all(&self) -> impl Iterator<Item = (&'static str, &str)> {
        self.pending.current.all()
    }

    /// The answer to `SHOW`.
    pub(super) fn show(&self, name: &str) -> Result<(Column, Value), Error> {
        let (name, value) = self.pending.current.get(name)?;
        let column = Column { name: name.into(), ty: Type::Text, kind: Kind::Plain };
        Ok((column, Value::Text(value.into())))
    }

    /// Gives a setting a value or, with none, the one that it began with.
    pub(super) fn set(
        &mut self,
        name: &str,
        value: Option<&str>,
        is_local: bool,
    ) -> Result<(), Error> {
        let value = value.unwrap_or(self.initial.get(name)?.1);
        self.pending.current.set(name, value)?;
        if is_local { Ok(()) } else { self.pending.lasting.set(name, value) }
    }

    pub(super) fn reset(&mut self) {
        self.pending = self.initial.pending();
    }

    pub(super) fn end_transaction(&mut self, is_committed: bool) {
        if is_committed {
            self.committed = self.pending.lasting.clone();
        }
        self.pending = self.committed.pending();
        self.savepoints.clear();
    }

    pub(super) fn save(&mut self, name: &str) -> Result<(), Error> {
        if self.savepoints.len() >= MAX_SAVEPOINTS {
            let why = format!("a transaction can have at most {MAX_SAVEPOINTS} savepoints");
            return Err(State::PROGRAM_LIMIT_EXCEEDED.because(why));
        }
        self.savepoints.push((name.into(), self.pending.clone()));
        Ok(())
    }

    pub(super) fn release(&mut self, name: &str) -> Result<(), Error> {
        self.savepoint(name).map(|place| self.savepoints.truncate(place))
    }

    pub(super) fn roll_back_to(&mut self, name: &str) -> Result<(), Error> {
        let place = self.savepoint(name)?;
        self.pending = self.savepoints[place].1.clone();
        self.savepoints.truncate(place + 1);
        Ok(())
    }

    fn savepoint(&self, name: &str) -> Result<usize, Error> {
        let missing =
            || State::INVALID_SAVEPOINT.because(format!("there is no savepoint {name:?}"));
        self.savepoints.iter().rposition(|(own, _)| own == name).ok_or_else(missing)
    }

    pub(super) fn wants_notices(&self) -> bool {
        let least = self.pending.current.free.get("client_min_messages");
        least.is_none_or(|least| !["warning", "error"].contains(&gist(least).as_str()))
    }
}

impl Values {
    fn pending(&self) -> Pending {
        Pending { current: self.clone(), lasting: self.clone() }
    }

    fn all(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let value = |(name, default)| (name, self.free.get(name).map_or(default, String::as_str));
        FIXED.into_iter().chain(FREE).map(value).chain([(ZONE, &*self.zone.shown)])
    }

    /// A setting's own spelling, and its value.
    fn get(&self, name: &str) -> Result<(&'static str, &str), Error> {
        let unknown = || State::UNDEFINED_OBJECT.because(format!("there is no setting {name:?}"));
        self.all().find(|(own, _)| own.eq_ignore_ascii_case(name)).ok_or_else(unknown)
    }

    fn set(&mut self, name: &str, value: &str) -> Result<(), Error> {
        match self.get(name)? {
            (ZONE, _) => self.zone = SessionZone::parse(value)?,
            (name, _) if find(&FREE, name).is_some() => drop(self.free.insert(name, value.into())),
            (_, held) if gist(value) == gist(held) => {}
            (name, held) => {
                let why = format!("the gateway's {name} is always {held}");
                return Err(State::FEATURE_NOT_SUPPORTED.because(why));
            }
        }
        Ok(())
    }
}

fn find(table: &[Setting], name: &str) -> Option<Setting> {
    table.iter().copied().find(|(own, _)| own.eq_ignore_ascii_case(name))
}

/// A value without what varies between its spellings: `utf-8` is `UTF8`, and `ISO, YMD` is `ISO`.
fn gist(value: &str) -> String {
    let first = value.split(',').take(1).flat_map(str::chars);
    first.filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect()
}
