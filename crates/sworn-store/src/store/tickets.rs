//! Issuing tickets, with which a mirror admits a reader whose token it must never see.

use sworn_policy::storage::Slot;
use sworn_policy::{Audience, Ticket, User};
use sworn_verify::Attestation;

use super::snapshot::Snapshot;
use crate::error::Result;

impl Snapshot {
    /// The ticket with which `user` can read those of the named streams that are granted to it and
    /// to the mirror at `url`. With no names, it is for all such streams.
    pub fn issue_ticket(&self, user: &User, url: &str, names: &[&str]) -> Result<String> {
        let streams = match names {
            [] => self.offer_all(&Audience::User(user.clone()))?,
            _ => names.iter().map(|it| self.partitions(it)).collect::<Result<Vec<_>>>()?.concat(),
        };
        let logs = Vec::from_iter(streams.iter().map(|stream| (Slot(stream.id), &stream.claim)));
        let (is_named, mut events) = (!names.is_empty(), Vec::new());
        let lines =
            Ticket::issue(&self.catalogue, (user, url), &logs, is_named, self.now, &mut events);
        events.iter().try_for_each(|event| self.record(event))?;
        Ok(self.store.signer(&self.catalogue)?.attest(Attestation::Ticket, &lines?))
    }

    /// Signs the addresses at which this publisher can be reached.
    pub fn attest_publisher_address(&self, urls: &[String]) -> Result<String> {
        let mut lines = Vec::from_iter(urls.iter().map(|url| ("url", url.clone())));
        lines.push(("at", self.now.to_string()));
        Ok(self.store.signer(&self.catalogue)?.attest(Attestation::PublisherAddress, &lines))
    }
}
