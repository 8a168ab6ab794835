//! Keeping out the rows that went with their subject, or outlived its retention.

use std::collections::BTreeSet;

use sworn_types::time::HOUR;
use sworn_types::{Batch, Field, Timestamp, Value};
use sworn_verify::State;

use crate::erasure::{fingerprints, fingerprints_by};
use crate::error::Result;
use crate::policy::{Policy, Spelling};
use crate::secret::{Secret, Tag};
use crate::storage::{Catalogue, Slot};
use crate::subject::Subject;

/// The hour under which a tombstone is filed if its row had no event time.
const UNDATED: i64 = i64::MIN;

/// The fingerprints of a stream's rows that must not come again.
pub(super) struct Tombstones<'a> {
    pub(super) catalogue: &'a dyn Catalogue,
    /// That of the stream's first partition, as a row may come again to another.
    pub(super) slot: Slot,
    pub(super) state: &'a State,
    pub(super) secret: Secret,
}

impl Tombstones<'_> {
    pub(super) fn add(&self, rows: &Batch) -> Result<()> {
        let Self { catalogue, slot, state, secret } = self;
        let of = |inputs: &[Field]| {
            fingerprints_by(Subject::canonical, rows, &state.schema, inputs, secret)
        };
        let whole = of(&state.inputs());
        let parts = Vec::from_iter(inputs_over_time(state, &[]).iter().map(|inputs| of(inputs)));
        for (row, time) in event_times(state, rows).into_iter().enumerate() {
            let whole = whole(row);
            let parts = parts.iter().map(|part| part(row)).filter(|part| *part != whole);
            for tag in parts.map(|part| as_part(part, secret)).chain([whole]) {
                catalogue.add_tombstone(*slot, hour(time), tag)?;
            }
        }
        Ok(())
    }

    /// Whether each of some new rows may come in. For a row whose subject has lost any, `barred`
    /// gives the time of that one's last erasure.
    pub(super) fn admit(
        &self,
        rows: &Batch,
        policy: &Policy,
        barred: impl Fn(usize) -> Option<Option<Timestamp>>,
    ) -> Result<Vec<bool>> {
        let Self { catalogue, slot, state: state @ State { schema, .. }, secret } = self;
        // An erased row may have been stored without some columns: not needed, or not yet added.
        let (mut canonical, mut written) = (Vec::new(), Vec::new());
        for left_out in policy.left_out.iter().map(Vec::as_slice).chain([&[][..]]) {
            for inputs in inputs_over_time(state, left_out) {
                canonical.push(fingerprints_by(Subject::canonical, rows, schema, &inputs, secret));
                // Format 1 took each value as it was written.
                if policy.spelling != Spelling::Canonical {
                    written.push(fingerprints(rows, schema, &inputs, secret));
                }
            }
        }

        let (times, mut hours) = (event_times(state, rows), BTreeSet::new());
        for hour in BTreeSet::from_iter(times.iter().map(|time| hour(*time))) {
            hours.extend(catalogue.has_tombstone(*slot, hour, None)?.then_some(hour));
        }
        let mut keeps = vec![true; rows.rows()];
        for (row, time) in times.into_iter().enumerate() {
            // Format 1 also left tombstones for a `DELETE`, which bar nothing.
            let Some(erased) = barred(row) else { continue };
            keeps[row] = time.is_none() || time > erased;
            if !keeps[row] || !hours.contains(&hour(time)) {
                continue;
            }
            let mut tags = BTreeSet::from_iter(canonical.iter().map(|of| of(row)));
            tags.extend(written.iter().map(|of| of(row)));
            tags.extend(canonical.last().map(|whole| as_part(whole(row), secret)));
            for tag in tags {
                keeps[row] &= !catalogue.has_tombstone(*slot, hour(time), Some(tag))?;
            }
        }
        Ok(keeps)
    }
}

/// The time that each row brought with it.
pub(super) fn event_times(State { schema, .. }: &State, rows: &Batch) -> Vec<Option<Timestamp>> {
    let (times, is_own) = (&rows.columns()[schema.time()], !schema.is_system(schema.time()));
    let time = |row| match times.value(row) {
        Value::Timestamp(time) if is_own => Some(time),
        _ => None,
    };
    (0..rows.rows()).map(time).collect()
}

/// Each list of input columns that the stream has had, oldest first, without those `left_out`.
fn inputs_over_time(state: &State, left_out: &[usize]) -> Vec<Vec<Field>> {
    let (schema, inputs) = (&state.schema, state.inputs());
    let versions = (0..=schema.version()).filter_map(|version| schema.types_at(version).ok());
    let within = |width: usize| {
        let is_kept = |id: usize| id < width && !left_out.contains(&id);
        Vec::from_iter(
            inputs.iter().filter(|it| schema.find(&it.name).is_some_and(is_kept)).cloned(),
        )
    };
    BTreeSet::from_iter(versions.map(<[_]>::len)).into_iter().map(within).collect()
}

/// The tombstone of a row without its later columns, as an older file has it. Only a whole row is
/// tested against that, so two rows that differ in a later column stay two.
fn as_part(fingerprint: Tag, secret: &Secret) -> Tag {
    secret.tag(&fingerprint)
}

fn hour(time: Option<Timestamp>) -> i64 {
    time.map_or(UNDATED, |time| time.nanos().div_euclid(HOUR) as i64)
}
