//! Who may read a log, whether a query is admitted, and what the audit trail says of it.

use std::ops::Range;

use sworn_query::{Asking, Horizon, Query, Refusal, Window, redact};
use sworn_types::schema::same_name;
use sworn_types::time::SECOND;
use sworn_types::{Interval, Outline, Timestamp};
use sworn_verify::watch::Request;
use sworn_verify::{Anchor, Claim, Partitions, State};

use crate::audit::{AUDIT, Action, Event};
use crate::user::User;

/// Who is asking. To each, a stream that it may not read does not exist.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Audience {
    /// Someone who can read the directory, and so sees every stream.
    Owner,
    /// Anyone.
    Public,
    /// The holder of a token, on a publisher.
    User(User),
    /// The holder of a ticket for the logs with these origins, on a mirror.
    Ticket(Vec<String>),
}

impl Audience {
    /// What the audit trail calls it.
    pub fn name(&self) -> &str {
        match self {
            Self::Owner => "owner",
            Self::Public | Self::Ticket(_) => "public",
            Self::User(user) => &user.name,
        }
    }

    /// A copy has every row and seed, so only a mirror's user gets more than the public does.
    pub fn as_copier(&self) -> &Self {
        match self {
            Self::User(user) if user.account.mirror.is_some() && !user.is_superuser => self,
            _ => &Self::Public,
        }
    }

    /// Whether it may read a log in `state`. For a user, that can rest on `has_grant`.
    pub fn may_read<E>(
        &self,
        state: &State,
        is_restored: bool,
        has_grant: impl FnOnce(&User) -> Result<bool, E>,
    ) -> Result<bool, E> {
        Ok(match self {
            Self::Owner => true,
            // What was public or granted when a backup was made may be so no longer.
            _ if is_restored => false,
            _ if state.public => true,
            Self::Public => false,
            Self::User(user) => has_grant(user)?,
            Self::Ticket(origins) => origins.contains(&state.origin.to_string()),
        })
    }

    /// Whether the trail records it when it reads a log in `state`.
    pub fn is_audited(&self, state: &State, has_subject: bool) -> bool {
        state.view.is_some()
            || has_subject
            || !state.public && *self != Self::Owner && state.name != AUDIT
    }

    /// The event of something that it did to all that a log holds.
    pub fn event(&self, action: Action, claim: &Claim, now: Timestamp) -> Event {
        Event {
            stream: Some(claim.state.stream().to_owned()),
            purpose: claim.state.view.as_ref().map(|view| view.purpose.clone()),
            rows: Some(claim.state.partition().seqs(claim.state.rows.clone())),
            checkpoint: Some(claim.checkpoint.size),
            ..Event::new(self.name(), action, now)
        }
    }

    /// The event of its refusal by a `rule`. Of the public it keeps no SQL, as anyone could send
    /// any amount.
    pub fn refusal(
        &self,
        claim: Option<&Claim>,
        sql: Option<&str>,
        rule: &str,
        now: Timestamp,
    ) -> Event {
        let event = match claim {
            Some(claim) => self.event(Action::Refusal, claim, now),
            None => Event::new(self.name(), Action::Refusal, now),
        };
        let statement =
            sql.filter(|_| *self != Self::Public).map(|sql| redacted(sql, claim.into_iter()));
        Event { statement, outcome: Some(rule.to_owned()), rows: None, checkpoint: None, ..event }
    }
}

/// What is asked, as far as admission and the trail care.
pub struct Asked<'a> {
    /// The statement.
    pub sql: &'a str,
    /// The streams that it names.
    pub names: Vec<&'a str>,
    /// Its query, unless it only describes a stream.
    pub query: Option<&'a Query>,
    /// Its step, if that query is continuous.
    pub step: Option<&'a Request>,
}

impl Asked<'_> {
    /// Why it is refused, if it is, on a server whose `load` adds so much to a row's delay.
    pub fn refusal(
        &self,
        streams: &[Partitions<'_>],
        anchor: Option<Anchor>,
        load: Interval,
    ) -> Option<Refusal> {
        let asking = self.step.map_or(Asking::Once, |request| Asking::of(&request.page));
        self.query?.admit(&horizons(streams, anchor, load), asking).err()
    }

    /// An event for each stream whose reading is audited. `logs` are their partitions in order,
    /// each with whether it has subjects.
    pub fn events(
        &self,
        audience: &Audience,
        logs: &[(&Claim, bool)],
        (anchor, load): (Option<Anchor>, Interval),
        refusal: Option<&Refusal>,
        now: Timestamp,
    ) -> Vec<Event> {
        let is_audited =
            |(claim, has_subject): &(&Claim, bool)| audience.is_audited(&claim.state, *has_subject);
        if !logs.iter().any(is_audited) {
            return Vec::new();
        }
        let claims = logs.iter().map(|(claim, _)| *claim);
        let (statement, streams) = (redacted(self.sql, claims.clone()), Partitions::group(claims));
        let firsts = streams.iter().scan(0, |next, stream| {
            Some(logs[std::mem::replace(next, *next + stream.states().len())])
        });
        let action = if self.step.is_some() { Action::Watch } else { Action::Query };
        let event = |((claim, _), rows)| Event {
            statement: Some(statement.clone()),
            outcome: Some(refusal.map_or("answered", |refusal| refusal.rule).to_owned()),
            rows: refusal.is_none().then_some(rows),
            ..audience.event(refusal.map_or(action, |_| Action::Refusal), claim, now)
        };
        let ranges = self.rows(&streams, &horizons(&streams, anchor, load));
        firsts.zip(ranges).filter(|(log, _)| is_audited(log)).map(event).collect()
    }

    /// The `_seq` of the rows that it reaches in each stream.
    fn rows(&self, streams: &[Partitions<'_>], horizons: &[Horizon<'_>]) -> Vec<Range<u64>> {
        let program =
            self.query.filter(|_| self.step.is_none()).and_then(|query| query.plan(horizons).ok());
        let page = self.step.map(|step| step.about(streams).page).filter(|it| it.again.is_empty());
        let mut pages = page.into_iter().flat_map(|page| page.rows);
        let rows = |(place, stream): (usize, &Partitions<'_>)| {
            let window = program.as_ref().and_then(|program| program.scans().nth(place)?.window());
            let own = stream.states().map(|state| {
                let asked = match (pages.next(), window) {
                    (Some(page), _) => page,
                    (_, Some(Window::Rows(rows))) => rows.start.max(0) as u64..rows.end as u64,
                    _ => 0..u64::MAX,
                };
                state
                    .partition()
                    .seqs(asked.start.max(state.rows.start)..asked.end.min(state.rows.end))
            });
            let both = |a: Range<u64>, b: Range<u64>| a.start.min(b.start)..a.end.max(b.end);
            own.filter(|rows| !rows.is_empty()).reduce(both).unwrap_or_default()
        };
        streams.iter().enumerate().map(rows).collect()
    }
}

fn redacted<'a>(sql: &str, claims: impl Iterator<Item = &'a Claim> + Clone) -> String {
    let states = claims.map(|claim| &claim.state);
    let is_own = |name: &str| {
        ["window_start", "window_end", "slide", "every"].iter().any(|own| same_name(own, name))
    };
    redact(sql, &|name| {
        is_own(name)
            || states
                .clone()
                .any(|state| same_name(state.stream(), name) || state.schema.find(name).is_some())
    })
}

fn horizons<'a>(
    streams: &'a [Partitions<'_>],
    anchor: Option<Anchor>,
    load: Interval,
) -> Vec<Horizon<'a>> {
    let mut horizons = Vec::from_iter(streams.iter().map(|it| it.horizon(anchor)));
    for Horizon { terms, .. } in &mut horizons {
        terms.delay =
            Interval::from_nanos(terms.delay.nanos() + load.nanos()).unwrap_or(terms.delay);
    }
    horizons
}

/// Whether a mirror's copy of a view has rows that its longest window has left behind by `now`.
pub fn has_outlived_window(state: &State, now: Timestamp) -> bool {
    let (window, time) = (state.view.as_ref().and_then(|it| it.max_window), state.schema.time());
    let Some((window, root)) = window.zip(state.root.as_ref()) else { return false };
    let times = Outline::from(&root.commitment.summary).times(time, state.schema.types()[time]);
    // The amendment that takes a row needs a moment to reach a mirror.
    let slack = state.settings.grace.nanos().min(window.nanos()).max(2 * SECOND);
    times.is_some_and(|[oldest, _]| oldest.nanos() + window.nanos() + slack < now.nanos())
}
