//! Tickets, with which a mirror admits a reader whose token it must never see.

use sworn_query::{Privilege, Refusal};
use sworn_types::Timestamp;
use sworn_types::time::SECOND;
use sworn_verify::{Attestation, Claim, PublicKey, Rejection, State};

use crate::audit::{Action, Event};
use crate::error::Result;
use crate::reading::Audience;
use crate::rules::held_grant;
use crate::storage::{Catalogue, Slot};
use crate::user::{Quotas, User, token_hash};

const LIFETIME: i128 = 30 * SECOND;

/// What a mirror learns from a ticket.
#[derive(Clone, Debug)]
pub struct Ticket {
    /// The reader's name.
    pub user: String,
    /// Its quotas.
    pub quotas: Quotas,
    /// What it may read.
    pub audience: Audience,
    /// Of the key that signed it.
    pub serial: u64,
}

impl Ticket {
    /// The lines of the ticket with which `user` can read those `logs` that are granted both to it
    /// and to the mirror at `url`, for the publisher to sign. `events` is given all that the audit
    /// trail must say first, even of a refusal: that includes any other stream that `is_named`.
    pub fn issue(
        catalogue: &dyn Catalogue,
        (user, url): (&User, &str),
        logs: &[(Slot, &Claim)],
        is_named: bool,
        now: Timestamp,
        events: &mut Vec<Event>,
    ) -> Result<Vec<(&'static str, String)>> {
        let audience = Audience::User(user.clone());
        let Some(mirror) = catalogue.mirror_at(url)? else {
            events.push(audience.refusal(None, None, "mirror", now));
            let why = format!(
                "the publisher knows no mirror at {url}; if that is the publisher itself, its --url must say so"
            );
            return Err(Refusal::new("mirror", why).into());
        };
        let (mut until, mut lines) = (Timestamp::clamped(now.nanos() + LIFETIME), Vec::new());
        for &(slot, claim @ Claim { state, .. }) in logs.iter().filter(|it| !it.1.state.public) {
            // The trail has one event for all the partitions.
            let is_first = state.origin.partition == 0;
            let grant = |user| held_grant(catalogue, slot, Privilege::Select, user, now);
            let Some((own, mirrors)) = grant(user)?.zip(grant(&mirror)?) else {
                let refusal = audience.refusal(Some(claim), None, "grant", now);
                events.extend((is_named && is_first).then_some(refusal));
                continue;
            };
            until = [own.until, mirrors.until].into_iter().flatten().fold(until, Ord::min);
            lines.push(("log", state.origin.to_string()));
            events.extend(is_first.then(|| Event {
                mirror: Some(url.to_owned()),
                rows: Some(if state.partitions == 1 { state.rows.start } else { 0 }..u64::MAX),
                outcome: Some("issued".into()),
                ..audience.event(Action::Ticket, claim, now)
            }));
        }
        lines.extend([
            ("user", user.name.clone()),
            ("mirror", url.to_owned()),
            ("holder", hex::encode(mirror.token_hash)),
            ("until", until.to_string()),
        ]);
        let Quotas { watches, queries } = user.account.quotas;
        lines.extend(watches.map(|most| ("max_watches", most.to_string())));
        lines.extend(queries.map(|most| ("max_queries", most.to_string())));
        Ok(lines)
    }

    /// Checks a ticket at the mirror whose own token is `token`.
    pub fn open(text: &str, key: &PublicKey, token: &str, now: Timestamp) -> Result<Self, Refusal> {
        let refuse = |why: &str| Refusal::new("ticket", why);
        let ticket = Attestation::Ticket
            .open(text, key)
            .map_err(|why: Rejection| refuse(&why.to_string()))?;
        let value = |name| ticket.values(name).next();
        if value("holder") != Some(&hex::encode(token_hash(token))) {
            return Err(refuse("it names another mirror"));
        } else if value("until").and_then(Timestamp::parse).is_none_or(|until| until <= now) {
            return Err(refuse("it has run out"));
        }
        let quota = |name| value(name).and_then(|most| most.parse().ok());
        Ok(Self {
            user: value("user").unwrap_or_default().to_owned(),
            quotas: Quotas { watches: quota("max_watches"), queries: quota("max_queries") },
            audience: Audience::Ticket(ticket.values("log").map(str::to_owned).collect()),
            serial: ticket.serial,
        })
    }

    /// Whether a key has been seen to replace the one that signed it. A ticket may be a moment older
    /// than a rotation, so its holder just asks for another.
    pub fn is_outdated<'a>(&self, claims: impl IntoIterator<Item = &'a Claim>) -> bool {
        claims.into_iter().any(|claim| claim.serial > self.serial)
    }

    /// Whether it lets its holder read this log.
    pub fn admits(&self, state: &State) -> bool {
        self.audience.may_read(state, false, |_| Err(())) == Ok(true)
    }
}
