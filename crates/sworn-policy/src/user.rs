//! Users, and their options.

use sha2::{Digest, Sha256};
use sworn_query::Refusal;

use crate::error::{Error, Result};
use crate::policy::assignment;

const NAMES: [&str; 3] = ["mirror", "max_watches", "max_queries"];

/// The audit trail uses these for those who have no token.
pub(crate) const RESERVED: [&str; 2] = ["public", "owner"];

/// The holder of a token, or the directory's owner.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct User {
    /// By which grants name it. The owner's is 0.
    pub id: i64,
    /// Its name.
    pub name: String,
    /// Whether it may do all that the owner may.
    pub is_superuser: bool,
    /// Its options.
    pub account: Account,
    /// The [`token_hash`] of its token.
    pub token_hash: [u8; 32],
}

impl User {
    /// Whoever can write to the directory.
    pub fn owner() -> Self {
        Self {
            id: 0,
            name: RESERVED[1].into(),
            is_superuser: true,
            account: Account::default(),
            token_hash: [0; 32],
        }
    }
}

/// What `CREATE USER` and `ALTER USER` set.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Account {
    /// If the user is a mirror, the address at which readers reach it.
    pub mirror: Option<String>,
    /// How much it may ask of one server.
    pub quotas: Quotas,
}

/// How much one user may ask of one server.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Quotas {
    /// Continuous queries at a time.
    pub watches: Option<u32>,
    /// Queries, and new continuous ones, in a minute.
    pub queries: Option<u32>,
}

impl Quotas {
    /// Whether the user `name` may ask another query after `asked` in the last minute and, if it
    /// is a continuous one, follow it beside those `followed`.
    pub fn admit(&self, name: &str, asked: usize, followed: Option<usize>) -> Result<(), Refusal> {
        let is_full = |count: usize, most: Option<u32>| most.filter(|&most| count >= most as usize);
        if let Some(most) = followed.and_then(|count| is_full(count, self.watches)) {
            Err(Refusal::new("max_watches", format!("{name} may follow {most} at a time")))
        } else if let Some(most) = is_full(asked, self.queries) {
            Err(Refusal::new("max_queries", format!("{name} may ask {most} in a minute")))
        } else {
            Ok(())
        }
    }
}

impl Account {
    /// Gives an option a value or, with none, its default.
    pub fn set(&mut self, name: &str, value: Option<&str>) -> Result<()> {
        let count = || {
            value
                .map(|count| count.trim().parse().or(Err(Error::takes(name, "a number"))))
                .transpose()
        };
        let is_address = |url: &str| {
            (url.starts_with("http://") || url.starts_with("https://"))
                && url.len() <= 256
                && url.chars().all(|c| c.is_ascii_graphic())
        };
        match name {
            "mirror" if value.is_none_or(is_address) => {
                self.mirror = value.map(|url| url.trim_end_matches('/').to_owned())
            }
            "mirror" => {
                return Err(Error::takes(
                    name,
                    "the address that readers use, such as 'https://mirror.example'",
                ));
            }
            "max_watches" => self.quotas.watches = count()?,
            "max_queries" => self.quotas.queries = count()?,
            _ => return Err(Error::unknown(name, &NAMES)),
        }
        Ok(())
    }

    /// The options that are set, as `WITH` takes them.
    pub fn describe(&self) -> String {
        let Quotas { watches, queries } = self.quotas;
        let values = [
            self.mirror.clone(),
            watches.map(|count| count.to_string()),
            queries.map(|count| count.to_string()),
        ];
        let set =
            NAMES.iter().zip(values).filter_map(|(name, value)| Some(assignment(name, &value?)));
        Vec::from_iter(set).join(", ")
    }
}

/// A token is 256 random bits, so a plain hash is enough to keep it from a reader of the catalogue.
pub fn token_hash(token: &str) -> [u8; 32] {
    Sha256::digest(token).into()
}
