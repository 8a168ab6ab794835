//! What `SET` and `SHOW` reach.

use std::collections::BTreeMap;

use sworn_query::Table;
use sworn_types::{Field, Type, Value};

use super::error::{Error, State};

/// The release of PostgreSQL whose catalogue clients should ask for.
const VERSION: &str = concat!("15.0 (Sworn ", env!("CARGO_PKG_VERSION"), ")");

/// A name and a value.
type Setting = (&'static str, &'static str);

/// These say how the gateway behaves, so `SET` can only repeat them.
const FIXED: [Setting; 16] = [
    ("server_version", VERSION),
    ("server_encoding", "UTF8"),
    ("client_encoding", "UTF8"),
    ("DateStyle", "ISO, MDY"),
    ("IntervalStyle", "postgres"),
    ("TimeZone", "UTC"),
    ("integer_datetimes", "on"),
    ("standard_conforming_strings", "on"),
    ("is_superuser", "off"),
    ("server_version_num", "150000"),
    ("transaction_isolation", "read committed"),
    ("default_transaction_isolation", "read committed"),
    ("transaction_read_only", "on"),
    ("bytea_output", "hex"),
    ("max_identifier_length", "256"),
    ("default_table_access_method", "heap"),
];
/// So many of those are told to a client when it connects.
const ANNOUNCED: usize = 9;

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

/// One connection's settings.
pub(super) struct Settings {
    /// What the client called itself and its database. Any names will do.
    pub(super) user: String,
    pub(super) database: String,
    changed: BTreeMap<&'static str, String>,
}

impl Settings {
    pub(super) fn new(startup: &BTreeMap<String, String>) -> Self {
        let user = startup.get("user").cloned().unwrap_or_default();
        let database = startup.get("database").unwrap_or(&user).clone();
        // A driver sends its machine's time zone unasked, and is then told the gateway's.
        let free = |(name, value): (&String, &String)| Some((find(&FREE, name)?.0, value.clone()));
        Self { user, database, changed: startup.iter().filter_map(free).collect() }
    }

    pub(super) fn announced() -> &'static [Setting] {
        &FIXED[..ANNOUNCED]
    }

    /// A setting's own spelling, and its value.
    pub(super) fn get(&self, name: &str) -> Result<(&'static str, &str), Error> {
        let unknown = || State::UNDEFINED_OBJECT.because(format!("there is no setting {name:?}"));
        let (name, default) = find(&FIXED, name).or(find(&FREE, name)).ok_or_else(unknown)?;
        Ok((name, self.changed.get(name).map_or(default, String::as_str)))
    }

    /// The answer to `SHOW`.
    pub(super) fn show(&self, name: &str) -> Result<Table, Error> {
        let (name, value) = self.get(name)?;
        let rows = vec![vec![Value::Text(value.into())]];
        Ok(Table { fields: vec![Field::new(name, Type::Text)], rows })
    }

    /// Gives a setting a value or, with none, its default.
    pub(super) fn set(&mut self, name: &str, value: Option<&str>) -> Result<(), Error> {
        let (name, held) = self.get(name)?;
        match value {
            None => drop(self.changed.remove(name)),
            Some(value) if find(&FREE, name).is_some() => {
                self.changed.insert(name, value.into());
            }
            Some(value) if gist(value) == gist(held) => {}
            Some(_) => {
                let why = format!("the gateway's {name} is always {held}");
                return Err(State::FEATURE_NOT_SUPPORTED.because(why));
            }
        }
        Ok(())
    }

    pub(super) fn reset(&mut self) {
        self.changed.clear();
    }

    pub(super) fn wants_notices(&self) -> bool {
        let least = self.changed.get("client_min_messages");
        least.is_none_or(|least| !["warning", "error"].contains(&gist(least).as_str()))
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
