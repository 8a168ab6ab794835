//! The verdict: who signed an answer, as of when, and what it was computed from.

use crate::answer::Answer;
use crate::key::PublicKey;
use sworn_query::Statement;
use sworn_query::{Question, Window};
use sworn_verify::{Partitions, Quality, SignedHead, State};

const NEW_LINE: &str = "\n          ";
const INCOMPLETE: &str =
    "incomplete: some figures lack late rows, consents, withdrawals or erasures";

/// The whole verdict on an answer.
pub fn of_answer(answer: &Answer, key: &PublicKey) -> String {
    let (heads, size) = (&answer.verified().heads, bytes(answer.proof_size() as usize));
    if heads.is_empty() {
        return "the directory holds no streams".into();
    }
    let lines = [vec![signed(heads, key)], particulars(answer)].concat();
    format!("{}; proof {size}", lines.join(NEW_LINE))
}

/// An answer's accuracy, and the window and the holdings of each stream that it read.
pub fn particulars(answer: &Answer) -> Vec<String> {
    const UNPROVED: &str = "no proof can show that a list of streams is complete";
    let (verified, mut lines) = (answer.verified(), vec![accuracy(answer.quality())]);
    if let Ok(question) = Question::parse(&verified.sql)
        && question.streams().is_empty()
    {
        let is_list =
            matches!(question.statement(), Statement::ShowStreams | Statement::ShowRollups);
        lines.push(if is_list { UNPROVED } else { "the query reads no stream" }.into());
        return lines;
    }
    lines.extend(answer.is_incomplete().then(|| INCOMPLETE.into()));
    let streams = Partitions::of(&verified.heads);
    for (place, stream) in streams.iter().enumerate() {
        let label = if streams.len() > 1 {
            format!("{}: ", stream.first().stream())
        } else {
            String::new()
        };
        let window = verified.windows.get(place).and_then(Option::as_ref);
        let window = window.map(|window| describe(window, stream));
        let own = window.into_iter().chain(holdings(stream)).map(|line| format!("{label}{line}"));
        lines.extend(Vec::from_iter(own.filter(|line| !lines.contains(line))));
    }
    lines
}

/// The verdict on the first update of a continuous query.
pub fn of_watch(heads: &[SignedHead], quality: Quality, key: &PublicKey) -> String {
    let later = "each later update is printed only once it is verified too";
    format!("{}{NEW_LINE}{later}", of_update(heads, quality, key))
}

/// The verdict on any one update.
pub fn of_update(heads: &[SignedHead], quality: Quality, key: &PublicKey) -> String {
    let mut views = heads.iter().filter_map(|signed| signed.claim.state.view.as_ref());
    let mut lines = vec![signed(heads, key), accuracy(quality)];
    lines.extend(views.any(|view| view.incomplete_before.is_some()).then(|| INCOMPLETE.into()));
    lines.join(NEW_LINE)
}

fn signed(heads: &[SignedHead], key: &PublicKey) -> String {
    let as_of = heads.iter().map(|signed| signed.claim.as_of).min().unwrap_or_default();
    format!("verified: signed by {}, as of {as_of}", key.label())
}

/// The line on delay and sampling.
pub fn accuracy(quality: Quality) -> String {
    let delay = quality.delay().as_secs_f64();
    let percent = (quality.sampling_rate() * 1e6).round() / 1e4;
    let rate = match quality.is_estimate() {
        true => format!(
            "{percent}% or more; count, sum and avg are estimates with 95% margins, and the rest is of the sample"
        ),
        false => format!("{percent}%"),
    };
    format!("accuracy: delay {delay:.3} s, sampling rate {rate}")
}

fn describe(window: &Window, stream: &Partitions<'_>) -> String {
    let bounds = match window {
        Window::Rows(rows) if rows.end == 0 => return "window: no rows yet".into(),
        Window::Rows(rows) => format!("_seq {} to {}", rows.start.max(0), rows.end - 1),
        Window::Time(after, until) => format!("after {after}, up to {until}"),
    };
    format!(
        "window: {bounds}{}",
        stream.shortfall_of(window).map(|why| format!("; it {why}")).unwrap_or_default()
    )
}

/// What a stream is for and what it has lost, if anything, and then what it holds.
fn holdings(stream: &Partitions<'_>) -> impl Iterator<Item = String> {
    let (state, [held, erased]) =
        (stream.first(), [stream.total(State::row_count), stream.total(|state| state.erased)]);
    let view = state.view.as_ref().map(|view| {
        let reach = view
            .max_window
            .map(|length| format!(", which holds only the last {length}"))
            .unwrap_or_default();
        format!("a view for the purpose {}{reach}", view.purpose)
    });
    let gone = stream.end().saturating_sub(held).saturating_sub(erased);
    let erased = (erased > 0).then(|| format!("amended: {} erased or withdrawn", rows(erased)));
    let floor =
        |state: &State| state.expired.floor.filter(|_| state.otherwise_removed() == state.erased);
    let limits = match (state.partitions, stream.states().map(floor).max().flatten()) {
        (1, None) => format!(", below _seq {}", state.expired.below),
        (1, Some(floor)) => format!(", below _seq {} and before {floor}", state.expired.below),
        (_, floor) => floor.map(|floor| format!(", before {floor}")).unwrap_or_default(),
    };
    let expired = (gone > 0).then(|| format!("expired: {}{limits}", rows(gone)));
    let ahead = stream.states().filter_map(|state| state.ahead).min().map(|time| {
        format!("ahead: some rows are dated in the future, from {time} on, and are in no time window yet")
    });
    let whole = match state.partitions {
        1 => "the stream".to_owned(),
        count => format!("all {count} partitions of the stream"),
    };
    let held =
        stream.last_arrival().map(|last| format!("{} in {whole}, last arrival {last}", rows(held)));
    view.into_iter()
        .chain(source(stream))
        .chain(erased)
        .chain(expired)
        .chain(ahead)
        .chain([held.unwrap_or("no rows have arrived".into())])
}

/// How far an application's stream is as its edges counted it.
fn source(stream: &Partitions<'_>) -> Option<String> {
    let (state, name) = (stream.first(), &stream.first().application.as_ref()?.name);
    if stream.states().all(State::is_as_counted) {
        return Some(format!("counted at the edge, by the application {name}"));
    }
    let is_older =
        |state: &State| state.application.iter().all(|it| it.first_row > state.rows.start);
    let changes = [
        (stream.states().any(is_older), "has earlier rows that could be anyone's"),
        (stream.total(|state| state.erased) > 0, "has lost rows to erasure"),
        (!state.formulas.is_empty(), "has computed columns"),
    ];
    let changes = Vec::from_iter(changes.into_iter().filter_map(|(has, it)| has.then_some(it)));
    Some(format!("filled by the application {name}, but {}", changes.join(", and ")))
}

/// `14,842 rows`.
pub fn rows(count: u64) -> String {
    format!("{} row{}", indicatif::HumanCount(count), if count == 1 { "" } else { "s" })
}

/// `1.20 MB`.
pub fn bytes(count: usize) -> String {
    indicatif::DecimalBytes(count as u64).to_string()
}
