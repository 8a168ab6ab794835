//! The prover. Nothing here is trusted: a mistake makes a proof larger, or gets it rejected.
//!
//! It first chooses a route from the spine and the covers, which takes a snapshot of storage. The
//! pages are read afterwards, a chunk at a time, as fast as the reader takes them.

mod judge;
mod opener;
mod rank;
mod route;
mod rows;

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use sworn_query::budget::{self, Stopped};
use sworn_query::{Asking, Program, Query, Question, Rank, Statement};
use sworn_query::{Evaluation, Need, Plan};
use sworn_types::codec::{Malformed, Writer};
use sworn_types::{Partition, Schema, Summary};
use sworn_verify::log::Extension;
use sworn_verify::watch::{Reply, Request};
use sworn_verify::wire::{self, MAX_PROOF_BYTES, put_frame};
use sworn_verify::{Anchor, Claim, Head, Partitions, State};

use self::judge::{Judge, Verdict};
use self::opener::{Opener, Streak, Visit};
use self::route::{Route, Router, Work};
use crate::block::{Block, Stored};
use crate::source::{Sealed, Source};
use crate::tree::{Blob, INVALID, StorageError, Tree};
use crate::tune::Lesson;

/// A chunk ends once it has this many bytes.
const CHUNK_BYTES: usize = 1 << 20;

/// Why no proof was made.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages describe the variants")]
pub enum ProveError {
    #[error("the proof would be larger than {} MiB; narrow the query with WHERE or WINDOW SIZE", MAX_PROOF_BYTES >> 20)]
    TooLarge,
    #[error(transparent)]
    Stopped(#[from] Stopped),
    #[error(transparent)]
    Storage(#[from] StorageError),
}

/// Why a route was given up.
enum Stop {
    /// It costs more than one already found or than a proof may, or it cannot be taken.
    Costly,
    OverBudget,
    Failed(ProveError),
}

/// A partition as a prover has it: its newest head, and the storage behind that.
pub type Held<'a> = (&'a Head, &'a dyn Source);

/// A proof whose route has been chosen. It needs its snapshot no more.
pub struct Proving {
    /// By the number of its part.
    scans: HashMap<usize, Scan>,
    pieces: VecDeque<Piece>,
    bytes: usize,
    /// What each of its scans could teach a publisher.
    pub lessons: Vec<Lesson>,
}

/// The next bytes of a proof.
pub struct Chunk {
    /// Those.
    pub bytes: Vec<u8>,
    pieces: usize,
}

/// One partition, each time that its stream is named.
struct Part<'a> {
    number: usize,
    /// That of its stream among those named.
    place: usize,
    sealed: Sealed<'a>,
}

/// What one part of a proof is about.
struct Scan {
    plan: Arc<Plan>,
    schema: Schema,
    partition: Partition,
    threshold: Option<Rank>,
}

/// Some frames, and what is to be read after them.
struct Piece {
    part: usize,
    /// No row of the hole has a lower `_seq`.
    first_row: u64,
    before: Vec<u8>,
    hole: Option<Hole>,
}

enum Hole {
    /// The tree of a block in columns, with the summary of the plan's.
    Block(Arc<dyn Blob>, Summary, Verdict),
    /// A leaf of a cover: with a summary, only the pages that the plan must see.
    Leaf(Arc<Opener>, usize, Option<Summary>),
    /// All of a block in rows, after the start of its frame.
    Rows(Vec<u8>, Arc<dyn Blob>),
    /// A large frame.
    Made(Vec<u8>),
}

/// The whole of what [`Proving::new`] begins.
pub fn prove(
    question: &Question,
    held: &[Held<'_>],
    anchor: Option<Anchor>,
) -> Result<Vec<u8>, ProveError> {
    Proving::new(question, held, anchor)?.finish()
}

/// The whole reply to one step of a continuous query.
pub fn prove_step(
    query: &Query,
    request: &Request,
    held: &[Held<'_>],
) -> Result<Vec<u8>, ProveError> {
    let (extensions, mut proving) = Proving::step(query, request, held)?;
    Ok(Reply::wrap(&extensions, proving.finish()?))
}

impl Proving {
    /// Begins the proof of a question, given the partitions of each of its
    /// [`streams`](Question::streams) in turn, or of all streams. From only some of those it makes
    /// a share of a proof, for which the reader may give the `anchor` of them all.
    ///
    /// A query that does not fit the schemas or the terms gets the heads alone. From those, the
    /// reader comes to the same error without taking a server's word for it.
    pub fn new(
        question: &Question,
        held: &[Held<'_>],
        anchor: Option<Anchor>,
    ) -> Result<Self, ProveError> {
        let (Statement::Select(query) | Statement::Explain(query)) = question.statement() else {
            return Ok(Self::of_heads(question.sql(), held.iter().map(|(head, _)| *head)));
        };
        let claims = claims(held)?;
        let horizons =
            Vec::from_iter(Partitions::group(&claims).iter().map(|stream| stream.horizon(anchor)));
        let mut this = Self::of_heads(question.sql(), held.iter().map(|(head, _)| *head));
        if let Some(program) =
            query.admit(&horizons, Asking::Once).ok().and_then(|()| query.plan(&horizons).ok())
        {
            this.route_stages((query, &program), &parts(held, &claims))?;
        }
        budget::take(0)?;
        Ok(this)
    }

    /// A scan whose rows shape another's plan is run here too. If the query fails in one stage, its
    /// reader needs no more to come to the same error.
    fn route_stages(
        &mut self,
        (query, program): (&Query, &Program),
        parts: &[Part<'_>],
    ) -> Result<(), ProveError> {
        let mut run = program.run(&|work| work());
        for stage in program.stages() {
            let Ok(plans) = stage
                .iter()
                .map(|&place| run.plan(place).map(Arc::new))
                .collect::<Result<Vec<_>, _>>()
            else {
                break;
            };
            let (first, mut has_failed) = (self.pieces.len(), false);
            for (&place, plan) in stage.iter().zip(&plans) {
                let own = || parts.iter().filter(|part| part.place == place && part.fits(plan));
                own().try_for_each(|part| self.route(query, part, Arc::clone(plan)))?;
                if program.is_awaited(place) {
                    let mut evaluation = Evaluation::new(plan);
                    own().try_for_each(|part| evaluate(&mut evaluation, part.sealed))?;
                    has_failed |= run.add(place, evaluation).is_err();
                }
            }
            // A reader can hand out rows in order only as far as it has had those of every partition.
            if program.plain_scan().is_some_and(|place| stage.contains(&place)) {
                self.pieces.make_contiguous()[first..].sort_by_key(|piece| piece.first_row);
            } else if has_failed {
                break;
            }
        }
        Ok(())
    }

    /// Begins the proof of one step of a continuous query, and gives how each log has grown.
    pub fn step(
        query: &Query,
        request: &Request,
        held: &[Held<'_>],
    ) -> Result<(Vec<Option<Extension>>, Self), ProveError> {
        let claims = claims(held)?;
        let streams = Partitions::group(&claims);
        let (Request { page, seen, .. }, mut extensions) = (request.about(&streams), Vec::new());
        for (((_, source), claim), seen) in held.iter().zip(&claims).zip(seen) {
            let size = claim.checkpoint.size;
            let is_provable = (claim.state.log_floor.max(1)..size).contains(&seen);
            extensions
                .push(is_provable.then(|| crate::log::extension(seen, size, *source)).transpose()?);
        }

        let (horizons, mut pages) = (Partitions::horizons(&streams), HashMap::new());
        let mut this = Self::of_heads(query.sql(), held.iter().map(|(head, _)| *head));
        let is_admitted = query.admit(&horizons, Asking::of(&page)).is_ok();
        for part in parts(held, &claims).iter().filter(|_| is_admitted) {
            let index = part.sealed.state.origin.partition;
            let plan =
                || query.plan_page(&horizons, &Partitions::page_of(&streams, &page, index)).ok();
            let plan = pages
                .entry(index)
                .or_insert_with(plan)
                .as_ref()
                .map(|paged| paged.scan(part.place));
            if let Some(plan) = plan.filter(|plan| part.fits(plan)) {
                this.route(query, part, Arc::new(plan.clone()))?;
            }
        }
        budget::take(0)?;
        Ok((extensions, this))
    }

    /// The proof that has these heads, and no frames.
    pub fn of_heads<'h>(sql: &str, heads: impl Iterator<Item = &'h Head>) -> Self {
        let heads = Vec::from_iter(heads.map(|head| Writer::collect(|w| head.encode(w))));
        let before = Writer::collect(|w| wire::begin(sql, &heads, w));
        let (bytes, pieces) =
            (before.len(), [Piece { part: 0, first_row: 0, before, hole: None }].into());
        Self { scans: HashMap::new(), pieces, bytes, lessons: Vec::new() }
    }

    fn route(
        &mut self,
        query: &Query,
        &Part { number: part, sealed, .. }: &Part<'_>,
        plan: Arc<Plan>,
    ) -> Result<(), ProveError> {
        let (state, Some(root)) = (sealed.state, &sealed.state.root) else { return Ok(()) };
        let threshold = if plan.is_ranked() { rank::threshold(&plan, sealed, root)? } else { None };
        let scan =
            Scan { plan, schema: state.schema.clone(), partition: state.partition(), threshold };
        let Route { pieces, frames, cost, work, .. } = Router::route(scan.judge(), sealed, part)?;
        let first_row = pieces.last().map_or(0, |last| last.first_row);
        self.pieces.extend(pieces.into_iter().chain([Piece {
            part,
            first_row,
            before: frames.0,
            hole: None,
        }]));
        self.bytes += cost;
        self.lessons.extend(
            work.lesson(state, |scattered| query.shape((&scan.plan, &state.schema), scattered)),
        );
        self.scans.insert(part, scan);
        Ok(())
    }

    /// About how many bytes the whole proof has.
    pub fn likely_bytes(&self) -> usize {
        self.bytes
    }

    /// About how much memory it takes until its last chunk has been sent.
    pub fn footprint(&self) -> usize {
        let size = |piece: &Piece| match &piece.hole {
            Some(Hole::Made(frame)) => 2 * frame.len(),
            _ => piece.before.len() + route::HOLE_BYTES,
        };
        2 * CHUNK_BYTES + self.pieces.iter().map(size).sum::<usize>()
    }

    /// No row that is yet to be sent has a lower `_seq`.
    pub fn next_row(&self) -> Option<u64> {
        self.pieces.iter().filter(|piece| piece.hole.is_some()).map(|piece| piece.first_row).min()
    }

    /// Whether every chunk has been passed.
    pub fn is_done(&self) -> bool {
        self.pieces.is_empty()
    }

    /// Makes the next chunk. It is the same until it has been [passed](Self::pass).
    pub fn chunk(&self) -> Result<Chunk, ProveError> {
        let (mut w, mut frame, mut streak) =
            (Writer::default(), Writer::default(), Streak::default());
        w.0.reserve(self.bytes.min(CHUNK_BYTES + CHUNK_BYTES / 4));
        let mut pieces = 0;
        for Piece { part, before, hole, .. } in &self.pieces {
            if w.0.len() >= CHUNK_BYTES {
                break;
            }
            w.raw(before);
            if let Some((hole, scan)) = hole.as_ref().zip(self.scans.get(part)) {
                scan.fill(hole, (&mut frame, &mut streak), &mut |frame| {
                    put_frame(*part, frame, &mut w)
                })?;
            }
            pieces += 1;
        }
        budget::take(0)?;
        Ok(Chunk { bytes: w.0, pieces })
    }

    /// Moves on from the chunk that it last made, and gives its bytes.
    pub fn pass(&mut self, chunk: Chunk) -> Vec<u8> {
        self.pieces.drain(..chunk.pieces);
        chunk.bytes
    }

    /// All its remaining chunks together.
    pub fn finish(&mut self) -> Result<Vec<u8>, ProveError> {
        let (mut proof, memory) = (Vec::new(), budget::Peak::default());
        while !self.is_done() {
            let bytes = self.pass(self.chunk()?);
            if proof.is_empty() {
                proof = bytes
            } else {
                proof.extend(bytes)
            }
            memory.reach(proof.len())?;
            if proof.len() > MAX_PROOF_BYTES {
                return Err(ProveError::TooLarge);
            }
        }
        Ok(proof)
    }
}

impl Scan {
    fn judge(&self) -> Judge<'_> {
        Judge { plan: &self.plan, partition: self.partition, threshold: self.threshold.as_ref() }
    }

    /// Hands `put` each frame of a hole.
    fn fill(
        &self,
        hole: &Hole,
        (w, streak): (&mut Writer, &mut Streak),
        put: &mut dyn FnMut(&[u8]),
    ) -> Result<(), Stop> {
        let judge = self.judge();
        w.0.clear();
        match hole {
            Hole::Made(frame) => {
                put(frame);
                return Ok(());
            }
            Hole::Rows(opening, blob) => {
                w.raw(opening);
                rows::dump(&Tree::open(Arc::clone(blob))?, w)?;
            }
            Hole::Leaf(opener, leaf, None) => opener.leaf(*leaf, None, w)?,
            Hole::Leaf(opener, leaf, Some(summary)) => {
                opener.rows((*leaf, summary), judge, streak, w)?
            }
            Hole::Block(blob, summary, verdict) => {
                let Stored::Columns(tree) = Block::open(Arc::clone(blob))?.0 else {
                    return Err(INVALID.into());
                };
                let (sealed, ids) =
                    (self.schema.types_at(tree.header.schema)?, judge.plan.columns());
                let opener = Opener::new(tree, (&ids, self.schema.types()), &|id| {
                    Some((id, *sealed.get(id)?))
                });
                return opener.walk(
                    (summary.clone(), *verdict),
                    &|parent, half, other| judge.child(parent, half, Some(other)),
                    &mut |visit| {
                        w.0.clear();
                        match visit {
                            Visit::Frame(frame) => w.raw(frame),
                            Visit::Leaf(leaf, summary) => {
                                opener.rows((leaf, &summary), judge, streak, w)?
                            }
                        }
                        put(&w.0);
                        Ok(())
                    },
                );
            }
        }
        put(&w.0);
        Ok(())
    }
}

impl Work {
    /// A scan has a shape to learn from if it opens enough blocks, and no cover did most of its work.
    fn lesson(
        self,
        state: &State,
        shape: impl FnOnce(&[usize]) -> sworn_query::Shape,
    ) -> Option<Lesson> {
        let is_large = self.bytes >= 32 << 10 && self.rows >= (1 << 17).min(state.row_count() / 2);
        let is_costly = is_large && self.blocks >= 4 && self.rows > self.covered_rows / 4;
        let scattered =
            self.unsettled.iter().filter(|(_, blocks)| **blocks > (self.blocks / 2).max(2));
        let shape = is_costly
            .then(|| (shape(&Vec::from_iter(scattered.map(|(id, _)| *id))), self.bytes as u64));
        let lesson = || Lesson {
            stream: state.stream().to_owned(),
            shape,
            used: self.covers.iter().cloned().collect(),
        };
        (state.settings.tuning > 0 && (is_costly || !self.covers.is_empty())).then(lesson)
    }
}

fn parts<'a>(held: &[Held<'a>], claims: &'a [Claim]) -> Vec<Part<'a>> {
    let each =
        held.iter().zip(claims).zip(Partitions::parts(&Partitions::group(claims))).enumerate();
    each.map(|(number, ((&(_, source), Claim { state, .. }), (place, _)))| Part {
        number,
        place,
        sealed: Sealed { state, source },
    })
    .collect()
}

impl Part<'_> {
    /// While a mirror is behind with a change, a plan for one partition may not fit the next.
    fn fits(&self, plan: &Plan) -> bool {
        plan.types() == self.sealed.state.schema.types()
    }
}

/// Gives an evaluation all of a log's rows, by their summaries where those will do.
fn evaluate(evaluation: &mut Evaluation<'_>, sealed: Sealed<'_>) -> Result<(), ProveError> {
    let (plan, State { schema, .. }, mut blocks) = (evaluation.plan(), sealed.state, Vec::new());
    let partition = sealed.state.partition();
    crate::scan::walk(sealed, &mut |address, summary| {
        let summary = &*partition.summary(summary);
        let is_closed = matches!(plan.need(summary.into()), Need::Nothing | Need::Summary)
            && evaluation.add_closed(summary.into()).is_ok();
        blocks.extend((!is_closed && address.level == 0).then_some(address));
        !is_closed
    })?;
    for block in blocks {
        let rows = Block::open(sealed.blob(block, None)?)?.read(
            schema,
            schema.version(),
            &plan.columns(),
        )?;
        evaluation.add_rows(&partition.rows(rows));
        budget::take(0)?;
    }
    Ok(())
}

fn claims(held: &[Held<'_>]) -> Result<Vec<Claim>, Malformed> {
    held.iter().map(|(head, _)| head.trusted_claim()).collect()
}

impl From<Malformed> for ProveError {
    fn from(malformed: Malformed) -> Self {
        Self::Storage(malformed.into())
    }
}

impl<E: Into<StorageError>> From<E> for Stop {
    fn from(error: E) -> Self {
        Self::Failed(ProveError::Storage(error.into()))
    }
}

impl From<Stop> for ProveError {
    fn from(stop: Stop) -> Self {
        match stop {
            Stop::Costly => Self::TooLarge,
            Stop::OverBudget => Stopped.into(),
            Stop::Failed(error) => error,
        }
    }
}
