//! A file of consents: checked whole, and then stored a piece at a time, so that little is in memory.

use foldhash::HashSet;
use sworn_record::{fields, variants};
use sworn_types::{Batch, Field};

use super::consents::{
    backfill, check_consents, match_subjects, report_consents, require_consenter, store_consents,
};
use crate::audit::Action;
use crate::consent_rows::read_consents;
use crate::draft::Draft;
use crate::enforcer::named;
use crate::error::{Error, Result};
use crate::secret::Secret;
use crate::storage::Storage;
use crate::user::User;

/// One step takes about this many consents.
const PIECE_ROWS: usize = 20_000;
/// This many are held and sorted together.
const LOT_ROWS: usize = 12 * PIECE_ROWS;

/// Some rows of a file of consents, for one step of a write.
#[derive(Clone, Debug)]
pub struct Consents {
    /// The stream that they are for.
    stream: String,
    fields: Vec<Field>,
    rows: Batch,
    pass: Pass,
}

fields!(Consents { stream, fields, rows, pass });

/// What a step does with its part of the file.
#[derive(Clone, Copy, Debug)]
enum Pass {
    /// Fails if storing it would, or could miss a spelling.
    Check,
    /// Counts its subjects and their rows.
    Match,
    Store,
    /// Stores it, but leaves earlier rows to a backfill. Piece by piece they would enter the views
    /// in no order, and each block of a view would then be built from much of its source.
    Defer,
    Backfill,
    /// Says what the file came to.
    Report,
}

variants!(Pass, "step", { 0 => Check, 1 => Match, 2 => Store, 3 => Defer, 4 => Backfill, 5 => Report });

/// Takes a part of a file of consents, in the name of `user`.
pub fn take_consents(
    draft: &mut Draft<impl Storage>,
    consents: &Consents,
    user: &User,
) -> Result<()> {
    let Consents { stream, fields, rows, pass } = consents;
    let changes = (0..rows.rows()).map(read_consents(fields, rows, 0)?);
    require_consenter(draft, stream, user)?;
    let matched = match pass {
        Pass::Check => {
            return check_consents(draft, stream, &changes.collect::<Result<Vec<_>, _>>()?, user);
        }
        Pass::Match => {
            let subjects = changes.map(|change| named(&change?.subjects[0]));
            match_subjects(draft, stream, &subjects.collect::<Result<Vec<_>, _>>()?)?
        }
        Pass::Store | Pass::Defer => {
            let changes = changes.collect::<Result<Vec<_>, _>>()?;
            let matched = store_consents(draft, stream, &changes, matches!(pass, Pass::Defer))?;
            draft.enforcers(stream, |enforcer| enforcer.store_subjects()).map(|_| matched)?
        }
        Pass::Backfill => backfill(draft, stream)?,
        Pass::Report => {
            let matched = std::mem::take(&mut draft.logs.outcome.report.matched);
            let outcome = report_consents(draft, stream, matched, user)?;
            return draft.logs.record(&user.name, Action::Consent, stream, outcome);
        }
    };
    draft.logs.outcome.report.matched.add(matched);
    Ok(())
}

/// Cuts a file of consents into steps. `read` hands out its rows, which have these `fields`,
/// each time that it is called, and `take` adds a step to the one write that they all go in.
pub fn split_consents<E: From<F>, F: From<Error>>(
    secret: &Secret,
    (stream, fields): (&str, &[Field]),
    read: impl Fn(&mut dyn FnMut(Batch) -> Result<(), E>) -> Result<(), E>,
    mut take: impl FnMut(Consents) -> Result<(), F>,
) -> Result<(), E> {
    let mut write = |rows, pass| {
        take(Consents { stream: stream.to_owned(), fields: fields.to_vec(), rows, pass })
    };
    let (mut before, mut kinds, mut has_past) = (0, HashSet::default(), false);
    in_lots(fields, &read, |lot| {
        // Only a withdrawal depends on its subject, and on whether the near spellings are named too.
        let (change, mut trials) = (read_consents(fields, lot, before)?, Vec::new());
        for row in 0..lot.rows() {
            let change = change(row)?;
            let is_doubted = !change.is_granted && !change.is_exact;
            has_past |= change.includes_past;
            if kinds.insert((change.purposes, change.columns)) || is_doubted {
                trials.push((named(&change.subjects[0])?.folded_hash(), row as u32));
            }
        }
        before += lot.rows() as u64;
        in_pieces(lot, trials, true, |rows| write(rows, Pass::Check))
    })?;

    let secret = secret.of_stream("subject", stream);
    let defers = has_past && before > PIECE_ROWS as u64;
    in_lots(fields, &read, |lot| {
        write(lot.clone(), Pass::Match)?;
        // In the order of their tags, each piece changes few pages of the catalogue.
        let change = read_consents(fields, lot, 0)?;
        let tag = |row: usize| {
            let subject = named(&change(row)?.subjects[0])?;
            Ok((secret.tag(subject.canonical().as_bytes()), row as u32))
        };
        let tags = (0..lot.rows()).map(tag).collect::<Result<_>>()?;
        // The journal merges only the withdrawals of one kind that come in a row.
        in_pieces(lot, tags, kinds.len() > 1, |rows| {
            write(rows, if defers { Pass::Defer } else { Pass::Store })
        })
    })?;
    let none = || Batch::concat(&Vec::from_iter(fields.iter().map(|field| field.ty)), &[]);
    if defers {
        write(none(), Pass::Backfill)?;
    }
    Ok(write(none(), Pass::Report)?)
}

/// Hands `visit` what `read` gives, a lot at a time. There is at least one.
fn in_lots<E: From<F>, F>(
    fields: &[Field],
    read: impl Fn(&mut dyn FnMut(Batch) -> Result<(), E>) -> Result<(), E>,
    mut visit: impl FnMut(&Batch) -> Result<(), F>,
) -> Result<(), E> {
    let (types, mut batches) = (Vec::from_iter(fields.iter().map(|field| field.ty)), Vec::new());
    let mut flush = |batches: &mut Vec<Batch>| {
        let lot = Batch::concat(&types, &std::mem::take(batches));
        visit(&lot).map_err(E::from)
    };
    read(&mut |batch| {
        if batches.iter().map(Batch::rows).sum::<usize>() >= LOT_ROWS {
            flush(&mut batches)?;
        }
        batches.push(batch);
        Ok(())
    })?;
    flush(&mut batches)
}

/// Hands `visit` the rows that have `keys`, in pieces by the order of those. The rows with one key
/// stay together and in the file's order, as do all of a piece's if it `keeps_order`.
fn in_pieces<K: Ord, F>(
    lot: &Batch,
    mut keys: Vec<(K, u32)>,
    keeps_order: bool,
    mut visit: impl FnMut(Batch) -> Result<(), F>,
) -> Result<(), F> {
    keys.sort_unstable();
    let mut rest = keys.as_slice();
    loop {
        let last = rest.get(PIECE_ROWS - 1).or(rest.last());
        let (piece, later) =
            rest.split_at(rest.partition_point(|it| last.is_some_and(|last| it.0 <= last.0)));
        let mut rows = Vec::from_iter(piece.iter().map(|(_, row)| *row));
        if keeps_order {
            rows.sort_unstable();
        }
        visit(lot.take(&rows))?;
        if later.is_empty() {
            return Ok(());
        }
        rest = later;
    }
}
