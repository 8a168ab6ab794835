//! The answer to a question, computed from the bodies under sound heads.

mod describe;
mod explain;

use std::collections::BTreeMap;
use std::io::Read;

use sworn_query::{Asking, Question, Statement, Table, Window};
use sworn_query::{Plan, Program};
use sworn_types::{Timestamp, Value};

pub use self::describe::rollups;
use crate::body::Input;
use crate::body::Touches;
use crate::body::{Helpers, Outlet, Reading, Touch};
use crate::error::VerifyError;
use crate::head::SignedHead;
use crate::partitions::Partitions;
use crate::quality::Quality;
use crate::verified::Verified;
use crate::wire::Preamble;

/// The answer to a question, and what it rests on.
#[derive(Clone, Debug)]
pub struct Answer {
    /// The question that was answered.
    pub sql: String,
    /// The answer itself, after the rows of any [`Prefix`].
    pub table: Table,
    /// How many rows those had.
    pub earlier_rows: u64,
    /// The states that it is true of, one for each part of its proof.
    pub heads: Vec<SignedHead>,
    /// For each time that a query names a stream, the rows that `WINDOW SIZE` came to.
    pub windows: Vec<Option<Window>>,
    /// For each part of a query's proof, how it accounted for its rows, in their order.
    pub touches: Vec<Vec<Touch>>,
    /// Its delay and its sampling rate.
    pub quality: Quality,
    /// A history that could not be checked, a promise that was missed, or a view that is incomplete.
    pub warnings: Vec<String>,
}

/// The next rows of an answer that is still being checked. The answer does begin with them, and
/// with those that came before, whether or not the rest of its proof holds.
#[derive(Clone, Debug)]
pub struct Prefix(pub Table);

/// A proof's frames, and what their reader would have done with them.
pub struct Frames<'a> {
    /// Gives them.
    pub input: &'a mut (dyn Read + Send),
    /// For a long proof.
    pub helpers: Helpers<'a>,
    /// Takes the start of a long plain scan's answer, so that it is never held whole. An error stops it.
    pub outlet: Option<&'a mut dyn FnMut(Verified<Prefix>) -> Result<(), String>>,
}

impl<'a> Frames<'a> {
    /// Those of `input`, for one core to read.
    pub fn new(input: &'a mut (dyn Read + Send)) -> Self {
        Self { input, helpers: Helpers::default(), outlet: None }
    }
}

impl Answer {
    pub(crate) fn new(
        question: &Question,
        (preamble, frames): (&Preamble, &mut Frames<'_>),
        heads: Vec<SignedHead>,
        quality: Quality,
        warnings: Vec<String>,
    ) -> Result<Self, VerifyError> {
        let (mut windows, mut touches, mut earlier_rows) = (Vec::new(), Vec::new(), 0);
        let bytes = &mut preamble.frames.as_slice().chain(&mut *frames.input);
        let mut input = Input::new(bytes);
        let streams = Partitions::of(&heads);
        let table = match question.statement() {
            statement @ (Statement::Select(query) | Statement::Explain(query)) => {
                // A query of no stream is sent the list of them, for the time that it is as of.
                let (named, horizons) = match query.streams().is_empty() {
                    true => (&[][..], Partitions::horizons(&streams)),
                    false => (&streams[..], Partitions::live_horizons(&streams)?),
                };
                query.admit(&horizons[..named.len()], Asking::Once)?;
                let program = query.plan(&horizons)?;
                let (is_explained, fields) =
                    (matches!(statement, Statement::Explain(_)), program.fields());
                let mut hand_out = frames.outlet.as_mut().map(|outlet| {
                    |rows: Vec<Vec<Value>>| {
                        earlier_rows += rows.len() as u64;
                        let prefix = Prefix(Table { fields: fields.to_vec(), rows });
                        outlet(Verified::assume(prefix)).map_err(VerifyError::Interrupted)
                    }
                });
                // `EXPLAIN` keeps no rows, so that it can say how large any scan is.
                let mut discard = |_| Ok(());
                let outlet: Option<&mut Outlet<'_>> = if is_explained {
                    Some(&mut discard)
                } else {
                    hand_out.as_mut().map(|it| it as _)
                };
                let (table, plans, found) =
                    run(&program, named, &mut input, frames.helpers, outlet)?;
                touches.extend(found.into_values());
                windows.extend(plans.iter().map(|plan| plan.window().cloned()));
                if is_explained { explain::table(&touches, (query, &plans), named) } else { table }
            }

            Statement::ShowStreams => describe::streams(
                &Partitions::listed(&heads),
                heads.iter().all(|it| it.head.is_format_1()),
            ),
            Statement::ShowRollups => {
                describe::rollups(Partitions::listed(&heads).iter().map(Partitions::first))
            }
            Statement::Describe(_) => Partitions::live_horizons(&streams)
                .map(|_| describe::columns(streams[0].first()))?,
        };
        input.finish()?;
        let sql = question.sql().to_owned();
        let mut this =
            Self { sql, table, earlier_rows, heads, windows, touches, quality, warnings };
        let caveats = Vec::from_iter(this.incomplete_views().map(|(view, time)| {
        format!(
            "the answer is incomplete: {view} withholds a window that starts before {time}, or a change to one that too few subjects stand behind"
        )
    }));
        this.warnings.extend(caveats);
        Ok(this)
    }

    /// Whether a `WINDOW SIZE` reaches past the retention, or before collection began.
    pub fn is_partial(&self) -> bool {
        let mut windows = Partitions::of(&self.heads).into_iter().zip(&self.windows);
        windows.any(|(stream, window)| window.iter().any(|it| stream.shortfall_of(it).is_some()))
    }

    /// Each view of statistics which signs that figures in this answer may not be up to date, with
    /// the time before which its windows are affected.
    pub fn incomplete_views(&self) -> impl Iterator<Item = (&str, Timestamp)> {
        let streams = Partitions::of(&self.heads).into_iter().zip(&self.windows);
        streams.filter_map(|(stream, window)| {
            let time = stream.first().view.as_ref()?.incomplete_before?;
            let is_later = matches!(window, Some(Window::Time(after, _)) if *after >= time);
            (!is_later).then(|| (stream.first().name.as_str(), time))
        })
    }
}

/// The answer, each scan's plan and each part's touches. What a stage finds is verified before it
/// shapes the plans of the next.
fn run(
    program: &Program,
    streams: &[Partitions<'_>],
    input: &mut Input<'_>,
    helpers: Helpers<'_>,
    mut outlet: Option<&mut Outlet<'_>>,
) -> Result<(Table, Vec<Plan>, Touches), VerifyError> {
    let parts = streams
        .iter()
        .enumerate()
        .flat_map(|(place, it)| it.states().map(move |state| (state, place)));
    let (parts, mut run) = (Vec::from_iter(parts), program.run(helpers.on_all_cores));
    let (mut plans, mut touches) = (BTreeMap::new(), BTreeMap::new());
    for stage in program.stages() {
        let own = stage.iter().map(|&place| run.plan(place)).collect::<Result<Vec<_>, _>>()?;
        let scan = |place: usize| stage.iter().position(|own| *own == place);
        let parts = parts
            .iter()
            .enumerate()
            .filter_map(|(part, &(state, place))| Some((part, state, scan(place)?)));
        let outlet = program.plain_scan().and_then(scan).zip(outlet.as_deref_mut());
        let (evaluations, found) =
            Reading::new(input, &Vec::from_iter(&own), parts).finish(helpers, outlet)?;
        stage
            .iter()
            .zip(evaluations)
            .try_for_each(|(&place, evaluation)| run.add(place, evaluation))?;
        plans.extend(stage.into_iter().zip(own));
        touches.extend(found);
    }
    Ok((run.finish()?, plans.into_values().collect(), touches))
}
