//! Retention: taking out the rows that have expired, as a declared amendment.

use sworn_proof::tree::Rows;
use sworn_proof::{Address, Body, Commitment, Retention, Root, SpineNode, State, StorageError};
use sworn_query::schema::SEQ;
use sworn_query::{Batch, Outline, Summary, Timestamp, Value};

use crate::Moment;
use crate::blocks::{build, in_seq_order};
use crate::spine::{Change, Draft};
use crate::storage::Life;

/// Which rows go: those numbered below `below`, and those dated before `before`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cut {
    pub(crate) below: u64,
    pub(crate) before: Option<Timestamp>,
    /// And those with no time that are numbered below this.
    pub(crate) undated_below: u64,
}

impl Cut {
    pub(crate) fn below(below: u64) -> Self {
        Self { below, before: None, undated_below: 0 }
    }

    pub(crate) fn takes(&self, number: u64, time: Option<Timestamp>) -> bool {
        number < self.below
            || time.map_or(number < self.undated_below, |time| Some(time) < self.before)
    }

    /// Whether it may take any of the rows behind a summary, and whether it is sure to take all.
    pub(crate) fn takes_of(&self, summary: &Summary, state: &State) -> (bool, bool) {
        let ([first, last], times) = (Outline::from(summary).numbers(), times(summary, state));
        let has_undated = summary.columns[state.schema.time()].nulls > 0;
        let kinds = |end: usize| {
            times.map(|times| Some(times[end])).into_iter().chain(has_undated.then_some(None))
        };
        (kinds(0).any(|time| self.takes(first, time)), kinds(1).all(|time| self.takes(last, time)))
    }
}

fn times(summary: &Summary, State { schema, .. }: &State) -> Option<[Timestamp; 2]> {
    Outline::from(summary).times(schema.time(), schema.types()[schema.time()])
}

/// The number and the time of a row of a whole batch.
pub(crate) fn place_of(rows: &Batch, row: usize, state: &State) -> (u64, Option<Timestamp>) {
    let number = rows.columns()[SEQ].words()[row] as u64;
    match rows.columns()[state.schema.time()].value(row) {
        Value::Timestamp(time) => (number, Some(time)),
        _ => (number, None),
    }
}

impl Draft<'_> {
    /// What the stream's retention takes at `now`, unless that is sure to be nothing.
    pub(crate) fn due_cut(&self, now: Timestamp) -> Result<Option<Cut>, StorageError> {
        let State { settings, rows, root, .. } = &*self.state;
        let cut = match settings.retention {
            Retention::Forever => return Ok(None),
            Retention::Rows(kept) => Cut::below(rows.end.saturating_sub(kept)),
            Retention::Age(age) => {
                let arrived = self.storage.arrived_by(now.before(age))?;
                match settings.ages_by_event {
                    true => Cut { below: 0, before: Some(now.before(age)), undated_below: arrived },
                    false => Cut::below(arrived),
                }
            }
        };
        Ok(root
            .as_ref()
            .is_some_and(|root| cut.takes_of(&root.commitment.summary, self.state).0)
            .then_some(cut))
    }

    /// Removes the rows that `cut` takes. The last block must be sealed.
    pub(crate) fn expire(&mut self, cut: Cut, moment: Moment) -> Result<(), StorageError> {
        let Some(Root { address, commitment }) = self.state.root.clone() else { return Ok(()) };
        let left = self.prune(address, &commitment, cut, moment)?;
        if left.as_ref() != Some(&commitment) {
            let first = left.as_ref().map(|left| Outline::from(&left.summary).numbers()[0]);
            self.state.rows.start = first.unwrap_or(self.state.rows.end);
            self.state.root = left.map(|commitment| Root { address, commitment });
            self.state.amendments += 1;
            self.storage.forget_arrivals(self.state.rows.start)?;
        }
        Ok(())
    }

    /// What is left of a node.
    fn prune(
        &mut self,
        address: Address,
        commitment: &Commitment,
        cut: Cut,
        moment: Moment,
    ) -> Result<Option<Commitment>, StorageError> {
        let summary = &commitment.summary;
        let (some, all) = cut.takes_of(summary, self.state);
        let latest = times(summary, self.state).map(|[_, latest]| latest);
        if !some {
            return Ok(Some(commitment.clone()));
        } else if all && latest <= Some(moment.now) {
            self.count_expired(
                summary.rows,
                Outline::from(summary).numbers()[1],
                latest,
                moment.now,
            );
            return self.storage.remove_under(address).map(|()| None);
        }
        let body = match self.sealed().node(address)?.body {
            Body::Children(mut children) => {
                for (child, address) in children.iter_mut().zip(address.children()) {
                    *child = child
                        .as_ref()
                        .map_or(Ok(None), |child| self.prune(address, child, cut, moment))?;
                }
                children.iter().any(Option::is_some).then_some(Body::Children(children))
            }
            block => self.prune_block(address, block, cut, moment)?,
        };
        match body {
            None => self.storage.remove_under(address).map(|()| None),
            Some(body) if body.rows() == summary.rows => Ok(Some(commitment.clone())),
            Some(body) => {
                let node = SpineNode { body, ..self.edit(address, Change::Rows)? };
                self.put(address, &node).map(Some)
            }
        }
    }

    fn prune_block(
        &mut self,
        address: Address,
        block: Body,
        cut: Cut,
        moment: Moment,
    ) -> Result<Option<Body>, StorageError> {
        let version = self.state.schema.version();
        let rows = in_seq_order(&Rows::under(self.state, self.storage, address)?.all(version)?);
        let mut kept = Vec::new();
        for row in 0..rows.rows() {
            match place_of(&rows, row, self.state) {
                (number, time) if cut.takes(number, time) => {
                    self.count_expired(1, number, time, moment.now)
                }
                _ => kept.push(row as u32),
            }
        }
        let (&Body::Block(mut header, _), true) = (&block, (1..rows.rows()).contains(&kept.len()))
        else {
            return Ok((!kept.is_empty()).then_some(block));
        };
        let seed = moment.seed.derive(b"expiry");
        let (_, built) = build(&rows.take(&kept), 0..kept.len(), self.state, seed)?;
        header.schema = version;
        // The rest of a block that has begun to expire usually follows soon.
        let life = if cut.before.is_some() { Life::of(address, self.state) } else { Life::Short };
        self.storage.put_blob(address, None, built.blob, life)?;
        Ok(Some(Body::Block(header, built.root)))
    }

    fn count_expired(&mut self, rows: u64, last: u64, latest: Option<Timestamp>, now: Timestamp) {
        let expired = &mut self.state.expired;
        expired.below = expired.below.max(last + 1);
        if latest <= Some(now) {
            expired.rows += rows;
            expired.floor =
                expired.floor.max(latest.map(|latest| Timestamp::clamped(latest.nanos() + 1)));
        }
    }
}
