//! Amendments: taking sealed rows out, and declaring that in the state.

use std::collections::{BTreeMap, BTreeSet};

use sworn_types::Batch;
use sworn_types::{Outline, RowSet, Summary, Timestamp};
use sworn_verify::Seed;
use sworn_verify::{Address, Body, Commitment, Root, SpineNode, State};

use crate::block::build;
use crate::expiry::Cut;
use crate::scan::{WAVE, place_of, read_blocks, times, walk};
use crate::spine::{Change, Draft};
use crate::storage::{Life, NewBlock};
use crate::tree::StorageError;
use crate::{Moment, parallel};

/// Why rows are taken out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// They were old, so only windows that reach back to them are affected.
    Expiry,
    /// They could have been anywhere.
    Erasure,
}

/// Which rows an amendment takes.
#[derive(Clone, Copy)]
pub(crate) enum Taking<'a> {
    Cut(Cut),
    Listed(&'a RowSet, Cause),
}

impl Taking<'_> {
    fn takes(&self, number: u64, time: Option<Timestamp>) -> bool {
        match self {
            Self::Cut(cut) => cut.takes(number, time),
            Self::Listed(numbers, _) => numbers.contains(number),
        }
    }

    /// Whether it may take any of the rows behind a summary, and whether it is sure to take all.
    fn takes_of(&self, summary: &Summary, state: &State) -> (bool, bool) {
        let [first, last] = Outline::from(summary).numbers();
        match self {
            Self::Cut(cut) => cut.takes_of(summary, state),
            Self::Listed(numbers, _) => numbers.meets(first, last),
        }
    }

    /// Declares that some rows, the last of them numbered `last` and dated `latest`, are gone.
    fn declare(
        &self,
        rows: u64,
        (last, latest): (u64, Option<Timestamp>),
        state: &mut State,
        now: Timestamp,
    ) {
        let (expired, is_timely) = (&mut state.expired, latest <= Some(now));
        match self {
            Self::Listed(_, cause) if *cause == Cause::Erasure || !is_timely => {
                return state.erased += rows;
            }
            _ => expired.below = expired.below.max(last + 1),
        }
        if is_timely {
            expired.rows += rows;
            expired.floor =
                expired.floor.max(latest.map(|latest| Timestamp::clamped(latest.nanos() + 1)));
        }
    }
}

impl Draft<'_> {
    /// Removes some rows. The last block must be sealed.
    pub(crate) fn amend(&mut self, taking: Taking<'_>, moment: Moment) -> Result<(), StorageError> {
        let (before, mut whole, mut partial) = (self.state.row_count(), Vec::new(), Vec::new());
        walk(self.sealed(), &mut |address, summary| {
            let (some, all) = taking.takes_of(summary, self.state);
            let latest = times(summary, self.state).map(|[_, latest]| latest);
            // Rows that are dated in the future are declared apart, one by one.
            let is_whole = all && latest <= Some(moment.now);
            whole.extend(
                is_whole.then(|| {
                    (address, summary.rows, (Outline::from(summary).numbers()[1], latest))
                }),
            );
            partial.extend((some && !is_whole && address.level == 0).then_some(address.index));
            some && !is_whole
        })?;
        let mut emptied = BTreeSet::new();
        for (address, rows, last) in whole {
            taking.declare(rows, last, self.state, moment.now);
            emptied.insert(address);
        }
        partial
            .chunks(WAVE)
            .try_for_each(|wave| self.thin_blocks(wave, taking, &mut emptied, moment))?;
        if let Some(Root { address, commitment }) = self.state.root.clone() {
            let left = self.detach(address, commitment, &emptied)?;
            self.state.root = left.map(|left| Root::new(address, left, self.state.schema.types()));
        }
        if self.state.row_count() == before {
            return Ok(());
        }

        self.state.amendments += 1;
        if let Taking::Listed(numbers, Cause::Erasure) = taking {
            let (first, state) = (numbers.iter().next().unwrap_or(0), &mut *self.state);
            let block = state.regular_block_of(first).unwrap_or(0);
            state.covered = state.covered.min(block * u64::from(state.layout.block_rows));
            return self.rewind(moment.now);
        }
        let State { root, rows, .. } = &mut *self.state;
        rows.start = root
            .as_ref()
            .map_or(rows.end, |root| Outline::from(&root.commitment.summary).numbers()[0]);
        self.storage.forget_arrivals(rows.start)
    }

    /// Seals blocks again without the rows that go. Those with none left are only noted.
    fn thin_blocks(
        &mut self,
        blocks: &[u64],
        taking: Taking<'_>,
        emptied: &mut BTreeSet<Address>,
        moment: Moment,
    ) -> Result<(), StorageError> {
        let (ids, mut thinned) = (Vec::from_iter(0..self.state.schema.types().len()), Vec::new());
        for (rows, &block) in read_blocks(self.sealed(), blocks, &ids)?.into_iter().zip(blocks) {
            let mut keeps = vec![true; rows.rows()];
            for (row, keeps) in keeps.iter_mut().enumerate() {
                let place @ (number, time) = place_of(&rows, row, self.state);
                if taking.takes(number, time) {
                    taking.declare(1, place, self.state, moment.now);
                    *keeps = false;
                }
            }
            match (keeps.contains(&true), keeps.contains(&false)) {
                (true, true) => thinned.push((Address::block(block), rows.filter(&keeps))),
                (true, false) => {}
                (false, _) => drop(emptied.insert(Address::block(block))),
            }
        }

        self.seal_again(&thinned, Some(taking), moment.seed.derive(b"amendment"))
    }

    /// Gives blocks these rows, which are those that they had but for any `taking`.
    pub(crate) fn seal_again(
        &mut self,
        blocks: &[(Address, Batch)],
        taking: Option<Taking<'_>>,
        seed: Seed,
    ) -> Result<(), StorageError> {
        let (state, mut nodes) = (&*self.state, BTreeMap::new());
        let built = parallel::map(blocks, |(address, rows)| {
            build((*address, rows, 0..rows.rows()), state, seed)
        });
        for (built, &(address, ref batch)) in built?.into_iter().zip(blocks) {
            let mut node = self.edit(address, Change::Rows)?;
            if let Body::Block(header, root) = &mut node.body {
                (header.schema, *root) = (self.state.schema.version(), built.root.clone());
                if matches!(taking, Some(Taking::Listed(_, Cause::Erasure))) {
                    // Either may be the time of a row that is gone.
                    (header.first_arrival, header.last_arrival) =
                        (self.state.started, self.state.started);
                }
            }
            // The rest of a block that has begun to expire in order usually follows soon.
            let is_brief = matches!(taking, Some(Taking::Cut(Cut { before: None, .. })));
            let life = if is_brief { Life::Short } else { Life::of(address, self.state) };
            self.storage.put_block(NewBlock {
                address,
                built,
                batch,
                rows: 0..batch.rows(),
                life,
            })?;
            nodes.insert(address, node);
        }
        self.update(nodes, Change::Rows)
    }

    /// What is left of a node once those in `emptied` are gone.
    fn detach(
        &mut self,
        address: Address,
        commitment: Commitment,
        emptied: &BTreeSet<Address>,
    ) -> Result<Option<Commitment>, StorageError> {
        let is_above_any = (0..address.level).any(|level| {
            let [start, end] = [address.blocks().start, address.blocks().end]
                .map(|block| Address { level, index: block >> level });
            emptied.range(start..end).next().is_some()
        });
        if !emptied.contains(&address) {
            if !is_above_any {
                return Ok(Some(commitment));
            }
            let mut node: SpineNode = self.edit(address, Change::Rows)?;
            if let Body::Children(children) = &mut node.body {
                for (child, address) in children.iter_mut().zip(address.children()) {
                    *child = child
                        .take()
                        .map_or(Ok(None), |child| self.detach(address, child, emptied))?;
                }
            }
            if node.body.rows() > 0 {
                return self.put(address, &node).map(Some);
            }
        }
        self.storage.remove_under(address).map(|()| None)
    }
}
