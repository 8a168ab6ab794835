//! Finding a reader who could pair the rows of two views.

use std::collections::BTreeSet;

use sworn_query::Privilege;

use super::Enforcer;
use crate::error::{Error, Result};
use crate::grants::{PUBLIC, lasting};
use crate::storage::Storage;
use crate::user::User;

/// A reader of two views that must not be paired.
pub(crate) struct Link {
    pub(crate) reader: i64,
    pub(crate) reader_name: String,
    /// The second is the one to take away: that which is not public, or else the newer.
    pub(crate) views: [String; 2],
}

impl Link {
    /// A mirror is trusted with what it holds, and a superuser or a reader of the source has it all.
    pub(crate) fn find(
        Enforcer { logs, own }: &Enforcer<'_, impl Storage>,
    ) -> Result<Option<Self>> {
        if own.views.len() < 2 {
            return Ok(None);
        }
        let (catalogue, now) = (logs.storage.catalogue(), logs.now()?);
        let readers = |slot| {
            let grants = lasting(&catalogue.grants(slot, Privilege::Select)?, now);
            Ok::<_, Error>(BTreeSet::from_iter(grants.into_iter().map(|grant| grant.user)))
        };
        let of_source = readers(own.slot)?;
        let of_views = own.views.iter().map(|view| Ok((view, readers(view.slot)?)));
        let of_views = of_views.collect::<Result<Vec<_>>>()?;
        let reads =
            |readers: &BTreeSet<i64>, user| readers.contains(&user) || readers.contains(&PUBLIC);
        for &reader in BTreeSet::from_iter(of_views.iter().flat_map(|(_, readers)| readers)) {
            let is_reader = |user: &User| user.account.mirror.is_none() && !user.is_superuser;
            let name = match reader {
                _ if reads(&of_source, reader) => None,
                PUBLIC => Some("the public".to_owned()),
                _ => catalogue.user(reader)?.filter(is_reader).map(|user| user.name),
            };
            let Some(reader_name) = name else { continue };
            let mut read = Vec::from_iter(of_views.iter().filter(|(_, of)| reads(of, reader)));
            read.sort_by_key(|(_, readers)| !readers.contains(&PUBLIC));
            for (place, (b, _)) in read.iter().enumerate() {
                let linked = read[..place].iter().find(|(a, _)| a.bound.links_with(&b.bound));
                if let Some((a, _)) = linked {
                    let views = [a.name.clone(), b.name.clone()];
                    return Ok(Some(Self { reader, reader_name, views }));
                }
            }
        }
        Ok(None)
    }
}
