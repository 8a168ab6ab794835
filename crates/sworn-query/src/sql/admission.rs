//! Admission: whether a query keeps to its streams' terms and, if not, the nearest that would.

use std::fmt;

use sqlparser::tokenizer::Span;
use sworn_types::time::{DAY, HOUR, MINUTE, SECOND};
use sworn_types::{Interval, Timestamp};

use super::clauses::{Clauses, bytes_of, tokenize};
use super::error::Problem;
use super::relation::Mention;
use super::{Horizon, Page, Query, with_stack_for};
use crate::windows::Axis;
use crate::zone::Zone;

/// A heartbeat counts whole seconds, and a mirror can be one heartbeat behind.
const HEARTBEAT_SLACK: i128 = 2 * SECOND;

/// What a stream allows its readers, and offers them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Terms {
    /// The longest window.
    pub max_window: Option<Interval>,
    /// The lowest rate at which any of its rows was sampled.
    pub rate: f64,
    /// Present while it holds rows that were sampled below its own minimum.
    pub thin: Option<Thin>,
    /// The longest that a row waits before it can be read.
    pub delay: Interval,
}

/// Bounds on the rows of a view that were sampled below its minimum rate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Thin {
    /// Each has a lower number than this.
    pub below: u64,
    /// Each has this time at the latest, or none.
    pub latest: Option<Timestamp>,
}

/// The quality that a query asks for, in its last clause.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Promise {
    /// The greatest delay.
    pub max_delay: Option<Interval>,
    /// The least sampling rate.
    pub min_sample: Option<f64>,
}

/// A query's last clause.
#[derive(Clone, Debug, Default)]
pub(super) struct Closing {
    promise: Promise,
    /// The zone of its calendar, and the name that it was given.
    pub(super) zone: Option<(Zone, String)>,
}

/// When a query is put to admission.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Asking {
    /// For one answer.
    Once,
    /// For the first step of a continuous query,
    Opening,
    /// or a later one. A promise that is missed by then is told of, and ends nothing.
    Further,
}

/// Why policy does not allow something.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    /// The rule's name.
    pub rule: &'static str,
    why: String,
    /// The nearest query that would be accepted.
    offer: Option<String>,
}

/// A rule that a query breaks.
struct Objection {
    refusal: Refusal,
    /// The text that would mend it, and where that goes.
    edit: Option<(Span, String)>,
}

impl Refusal {
    /// The refusal by `rule`, for a reason.
    pub fn new(rule: &'static str, why: impl Into<String>) -> Self {
        Self { rule, why: why.into(), offer: None }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "refused by the rule {}: {}", self.rule, self.why)?;
        self.offer
            .iter()
            .try_for_each(|sql| write!(f, "\nthe nearest query that would be accepted is:\n{sql}"))
    }
}

impl std::error::Error for Refusal {}

impl Asking {
    /// When the step for `page` is asked.
    pub fn of(page: &Page) -> Self {
        if page.rows.iter().all(|rows| rows.end == 0) { Self::Opening } else { Self::Further }
    }
}

impl Clauses {
    pub(super) fn closing(&mut self) -> Result<Closing, Problem> {
        let (mut promise, mut zone) = (Promise::default(), None);
        let Some((options, span)) = self.clause(&["with"], |this| this.located(Self::options))?
        else {
            return Ok(Closing::default());
        };
        for (name, value) in options {
            let delay = Interval::parse(&value).filter(|delay| delay.nanos() > 0);
            let rate = value.parse().ok().filter(|rate| (0.0..=1.0).contains(rate));
            match (name.as_str(), delay, rate) {
                ("timezone", ..) => {
                    zone =
                        Some((Zone::named(&value).map_err(|why| Problem::new(span, why))?, value))
                }
                ("max_delay", Some(_), _) => promise.max_delay = delay,
                ("min_sample", _, Some(_)) => promise.min_sample = rate,
                _ => {
                    return Err(Problem::new(
                        span,
                        "a query can ask for a max_delay, such as '5 seconds', a min_sample from 0 to 1, and a timezone",
                    ));
                }
            }
        }
        Ok(Closing { promise, zone })
    }
}

impl Query {
    /// The quality that it asks for.
    pub fn promise(&self) -> Promise {
        self.closing.promise
    }

    /// Accepts the query, or says which rule refuses it. A query that is not valid is accepted,
    /// and fails when it is planned.
    pub fn admit(&self, horizons: &[Horizon<'_>], asking: Asking) -> Result<(), Refusal> {
        let objections = self.objections(horizons, asking);
        let Some(first) = objections.first() else { return Ok(()) };
        let offer = self.mended(&objections).filter(|sql| is_acceptable(sql, horizons, asking));
        Err(Refusal { offer, ..first.refusal.clone() })
    }

    fn objections(&self, horizons: &[Horizon<'_>], asking: Asking) -> Vec<Objection> {
        let is_free = |it: &Horizon<'_>| {
            matches!(it.terms, Terms { max_window: None, thin: None, rate: 1.0, .. })
        };
        let bind =
            || with_stack_for(&self.sql, || self.bind(horizons, asking != Asking::Once)).ok();
        let context =
            (!horizons.iter().all(is_free)).then(bind).flatten().map(|(binder, _)| binder.context);
        let of_streams = context.iter().flat_map(|context| {
            let each = (0..).zip(context.mentions.iter().zip(&self.syntax.streams).zip(horizons));
            each.filter_map(|(place, ((mention, name), horizon))| {
                mention.objection(&name.value, context.joined >> place & 1 == 1, horizon)
            })
        });
        let of_promise = (asking != Asking::Further).then(|| self.unkept(horizons, asking));
        of_streams.chain(of_promise.flatten()).collect()
    }

    fn unkept(&self, horizons: &[Horizon<'_>], asking: Asking) -> Option<Objection> {
        let terms = horizons.iter().map(|horizon| horizon.terms);
        let slack = if asking == Asking::Once { HEARTBEAT_SLACK } else { 0 };
        let delay = terms.clone().map(|terms| terms.delay.nanos() + slack).max()?;
        // Rounded down, so that the figure which is offered can be met.
        let rate = (terms.map(|terms| terms.rate).fold(1.0, f64::min) * 1e6 + 1e-6).floor() / 1e6;
        let Promise { max_delay, min_sample } = self.promise();
        let refusal = if max_delay.is_some_and(|wanted| wanted.nanos() < delay) {
            Refusal::new(
                "max_delay",
                format!("the least delay that can be promised now is {}", spelled(delay)),
            )
        } else if min_sample.is_some_and(|wanted| wanted > rate) {
            Refusal::new("min_sample", format!("some rows were sampled at a rate of {rate}"))
        } else {
            return None;
        };
        let kept = [
            max_delay.map(|wanted| format!("max_delay = '{}'", spelled(delay.max(wanted.nanos())))),
            min_sample.map(|wanted| format!("min_sample = {}", wanted.min(rate))),
            self.closing
                .zone
                .as_ref()
                .map(|(_, name)| format!("timezone = {}", crate::script::quoted(name))),
        ];
        let text = format!("WITH ({})", Vec::from_iter(kept.into_iter().flatten()).join(", "));
        Some(Objection { refusal, edit: Some((self.closing_at, text)) })
    }

    /// The query with every objection's edit made, if each has one.
    fn mended(&self, objections: &[Objection]) -> Option<String> {
        let mut edits = objections
            .iter()
            .map(|objection| objection.edit.as_ref())
            .collect::<Option<Vec<_>>>()?;
        edits.sort_by_key(|(span, _)| std::cmp::Reverse(span.start));
        edits.dedup_by_key(|(span, _)| span.start);
        let mut sql = self.sql.clone();
        edits
            .into_iter()
            .for_each(|(span, text)| sql.replace_range(bytes_of(*span, &self.sql), text));
        Some(sql)
    }
}

fn is_acceptable(sql: &str, horizons: &[Horizon<'_>], asking: Asking) -> bool {
    let read = |clauses: &mut Clauses| {
        let _ = clauses.take("explain") && clauses.take("analyze");
        clauses.query(sql, asking != Asking::Once)
    };
    let Ok(query) = with_stack_for(sql, || Clauses::whole(tokenize(sql)?, read)) else {
        return false;
    };
    let page = Page { rows: vec![0..0; horizons.len()], again: 0..0 };
    let is_valid = if asking == Asking::Once {
        query.plan(horizons).is_ok()
    } else {
        query.plan_page(horizons, &page).is_ok()
    };
    is_valid && query.objections(horizons, asking).is_empty()
}

impl Mention {
    fn objection(&self, name: &str, is_joined: bool, horizon: &Horizon<'_>) -> Option<Objection> {
        let (newest, Terms { max_window, rate, thin, .. }) = (self.newest, horizon.terms);
        let object =
            |rule, why: String, edit| Some(Objection { refusal: Refusal::new(rule, why), edit });
        if is_joined && rate < 1.0 {
            return object(
                "faithful_join",
                format!("{name} is a sample, and a join of samples is no sample of the join"),
                None,
            );
        }
        if let Some(Thin { below, latest }) = thin {
            let (axis, whole) = match newest {
                Some((Axis::Time, _)) => (
                    Axis::Time,
                    horizon
                        .clock
                        .zip(latest)
                        .map_or(i128::MAX, |(clock, latest)| clock.nanos() - latest.nanos()),
                ),
                _ => (Axis::Rows, horizon.end.saturating_sub(below).into()),
            };
            if newest.is_none_or(|(_, size)| size > whole) {
                let size = if axis == Axis::Rows {
                    whole.to_string()
                } else {
                    format!("INTERVAL '{}'", spelled(whole))
                };
                let text = if newest.is_some() { size } else { format!(" WINDOW SIZE {size}") };
                let why = format!(
                    "{name} is held back, as rows in this window were sampled below its minimum rate"
                );
                return object("min_sample", why, Some((self.size_at, text)));
            }
        }
        let most = max_window.map_or(i128::MAX, Interval::nanos);
        match self.lengths.iter().find(|(length, _)| *length > most) {
            Some(&(_, span)) => {
                let most = spelled(most);
                object(
                    "max_window",
                    format!("{name} allows windows of up to {most}"),
                    Some((span, format!("INTERVAL '{most}'"))),
                )
            }
            None => None,
        }
    }
}

/// A length in the largest unit that it is a whole number of.
fn spelled(nanos: i128) -> String {
    let units = [
        (DAY, "day"),
        (HOUR, "hour"),
        (MINUTE, "minute"),
        (SECOND, "second"),
        (1_000_000, "millisecond"),
        (1000, "microsecond"),
    ];
    let (unit, name) =
        units.into_iter().find(|(unit, _)| nanos % unit == 0).unwrap_or((1, "nanosecond"));
    format!("{} {name}{}", nanos / unit, if nanos == unit { "" } else { "s" })
}
