//! Users, their tokens, and what they have been granted.

use sha2::{Digest, Sha256};
use sworn_engine::check_name;

use crate::catalogue::Catalogue;
use crate::error::Error;
use crate::keys;
use crate::snapshot::{Snapshot, Stream};
use crate::transaction::Slot;

/// Someone who writes: the holder of a token, or the directory's owner.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct User {
    pub(crate) id: i64,
    /// Whether the user may run any statement, and add rows to any stream.
    pub is_superuser: bool,
}

impl User {
    /// Whoever can write to the directory.
    pub const OWNER: Self = Self { id: 0, is_superuser: true };
}

/// A token is 256 random bits, so a plain hash is enough to keep it from a reader of the catalogue.
fn hash(token: &str) -> [u8; 32] {
    Sha256::digest(token).into()
}

impl Snapshot {
    /// The user that has this token.
    pub fn user(&self, token: &str) -> Result<Option<User>, Error> {
        let sql = "SELECT id, is_superuser FROM users WHERE token_hash = ?";
        self.catalogue
            .one(sql, [hash(token)], |row| Ok(User { id: row.get(0)?, is_superuser: row.get(1)? }))
    }

    /// The stream called `name`, if `user` may add rows to it.
    pub fn insertable(&self, name: &str, user: User) -> Result<Option<Stream>, Error> {
        let Some(stream) = self.find(name)?.filter(|stream| !stream.claim.state.is_dropped) else {
            return Ok(None);
        };
        Ok(may_insert(&self.catalogue, Slot(stream.id), user)?.then_some(stream))
    }
}

pub(crate) fn may_insert(
    catalogue: &Catalogue,
    Slot(stream): Slot,
    user: User,
) -> Result<bool, Error> {
    let sql = "SELECT 1 FROM users WHERE id = ?2 AND (is_superuser \
               OR EXISTS (SELECT 1 FROM grants WHERE stream = ?1 AND user = ?2 AND privilege = 'insert'))";
    Ok(user == User::OWNER || catalogue.value::<bool>(sql, (stream, user.id))?.is_some())
}

/// Adds a user, and returns its token.
pub(crate) fn create(
    catalogue: &Catalogue,
    name: &str,
    is_superuser: bool,
) -> Result<String, Error> {
    check_name(name)?;
    if name.eq_ignore_ascii_case("public") || id(catalogue, name)?.is_some() {
        return Err(Error::UserExists(name.to_owned()));
    }
    let token = format!("sworn_{}", hex::encode(keys::random()?));
    catalogue.run(
        "INSERT INTO users (name, token_hash, is_superuser) VALUES (?, ?, ?)",
        (name, hash(&token), is_superuser),
    )?;
    Ok(token)
}

pub(crate) fn remove(catalogue: &Catalogue, name: &str, if_present: bool) -> Result<(), Error> {
    match catalogue.run("DELETE FROM users WHERE name = ?", [name])? {
        0 if !if_present => Err(Error::NoSuchUser(name.to_owned())),
        _ => Ok(()),
    }
}

pub(crate) fn allow_insert(
    catalogue: &Catalogue,
    Slot(stream): Slot,
    name: &str,
    is_granted: bool,
) -> Result<(), Error> {
    let user = id(catalogue, name)?.ok_or_else(|| Error::NoSuchUser(name.to_owned()))?;
    let sql = match is_granted {
        true => "INSERT OR IGNORE INTO grants VALUES (?, ?, 'insert')",
        false => "DELETE FROM grants WHERE stream = ? AND user = ? AND privilege = 'insert'",
    };
    catalogue.run(sql, (stream, user)).map(drop)
}

fn id(catalogue: &Catalogue, name: &str) -> Result<Option<i64>, Error> {
    catalogue.value("SELECT id FROM users WHERE name = ?", [name])
}
