//! The changes that take access away, which a restored backup must not undo.
//!
//! Those of users and grants are found by comparing rows before and after a write, so none is
//! missed, whichever statement or passing of time brought it about.

use std::collections::BTreeMap;

use sworn_query::Privilege;
use sworn_record::{fields, variants};

use crate::error::Result;
use crate::grants::HeldGrant;
use crate::secret::Tag;
use crate::storage::{Catalogue, Slot};
use crate::user::{Account, Quotas, User};

const PRIVILEGES: [Privilege; 2] = [Privilege::Insert, Privilege::Select];

/// One such change.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Restriction {
    /// The user of this name has other options or, with none, was dropped.
    User(String, Option<Account>),
    /// A grant on the log of this name has these terms or, if the flag is set, has ended.
    Grant(String, Privilege, HeldGrant, bool),
    /// The purposes or the retention of the stream of this name have changed.
    Options(String),
    /// The signing key was replaced by one with this serial.
    SigningKey(u64),
    /// Entries up to this one were damaged, and no copy had them.
    Lost,
    /// The stream of this name was dropped.
    Dropped(String),
    /// This subject was erased from every stream, after the one of this name was dropped.
    Subject(String, Tag),
}

impl Restriction {
    /// Those that a write has put on users, from the catalogue `before` it and `after`.
    pub fn of_users(before: &dyn Catalogue, after: &dyn Catalogue) -> Result<Vec<Self>> {
        let by_id = |users: Vec<User>| BTreeMap::from_iter(users.into_iter().map(|it| (it.id, it)));
        let mut after = by_id(after.users()?);
        let change = |(id, old): (i64, User)| {
            let new = after.remove(&id).map(|user| user.account);
            (new != Some(old.account)).then_some(Self::User(old.name, new))
        };
        Ok(by_id(before.users()?).into_iter().filter_map(change).collect())
    }

    /// Those that it has put on the grants of one log.
    pub fn of_grants(
        before: &dyn Catalogue,
        after: &dyn Catalogue,
        (slot, log): (Slot, &str),
    ) -> Result<Vec<Self>> {
        let (key, mut changes) = (|grant: &HeldGrant| (grant.user, grant.grantor), Vec::new());
        for privilege in PRIVILEGES {
            let now = after.grants(slot, privilege)?;
            for old in before.grants(slot, privilege)? {
                let new = now.binary_search_by_key(&key(&old), key).ok().map(|place| now[place]);
                if new != Some(old) {
                    let (grant, has_ended) = (new.unwrap_or(old), new.is_none());
                    changes.push(Self::Grant(log.to_owned(), privilege, grant, has_ended));
                }
            }
        }
        Ok(changes)
    }
}

variants!(Restriction, "entry of the journal", {
    0 => User(name, account),
    1 => Grant(log, kind via privilege, grant, has_ended),
    2 => Options(stream),
    3 => SigningKey(serial),
    4 => Lost,
    5 => Dropped(stream),
    6 => Subject(stream, tag),
});
fields!(Account { mirror, quotas });
fields!(Quotas { watches, queries });
fields!(HeldGrant { user, grantor, until, may_grant });

mod privilege {
    use sworn_query::Privilege;
    use sworn_types::codec::{Malformed, Reader, Writer};

    pub(super) fn encode(privilege: &Privilege, w: &mut Writer) {
        w.text(privilege.word());
    }

    pub(super) fn decode(r: &mut Reader<'_>) -> Result<Privilege, Malformed> {
        let word = r.text()?;
        super::PRIVILEGES
            .into_iter()
            .find(|it| it.word() == word)
            .ok_or(Malformed::Invalid("grant"))
    }
}
