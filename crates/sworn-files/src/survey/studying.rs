//! The study of an input's values, which a sweep may carry on as it goes.

use std::cell::Cell;

use sworn_types::Type;

use crate::error::Error;
use crate::parallel;
use crate::rules::Rules;
use crate::source::{Chunk, Source};
use crate::spelling::{Spellings, Study};

/// How much of an input shows whether it is plain.
const HEAD_BYTES: usize = 8 << 10;
/// A study goes on after each bad row, and checks the rest of its piece's encoding each time.
const PIECE_BYTES: usize = 128 << 10;

/// The clues in some consecutive rows. It passes over bad rows, which a sweep will find.
pub(super) struct Studying<'s> {
    pub(super) study: Study<'s>,
    /// Where those rows end, or the greatest offset if they end at a row that stops everything.
    pub(super) end: u64,
}

impl<'s> Studying<'s> {
    /// That of no rows, in an input that gives its `typed` columns these types.
    pub(super) fn new(rules: &'s Rules, typed: &'s [(String, Type)]) -> Self {
        Self { study: Study::new(rules, typed), end: 0 }
    }

    /// That of the first rows.
    pub(super) fn of_head(&self, source: &Source) -> Result<Self, Error> {
        let head = source.chunks(HEAD_BYTES).next().transpose()?;
        Ok(head.map_or_else(|| self.blank(), |head| self.of_chunk(source, &head)))
    }

    /// One of the same input, with no rows.
    pub(super) fn blank(&self) -> Self {
        Self { study: self.study.blank(), end: 0 }
    }

    /// That of `chunk` alone.
    pub(super) fn of_chunk(&self, source: &Source, chunk: &Chunk<'_>) -> Self {
        let mut whole = self.blank();
        for piece in chunk.pieces(PIECE_BYTES) {
            let (mut study, mut rest) = (self.study.blank(), piece.range.clone());
            let end = loop {
                study.resume(rest.start);
                let part = piece.slice(rest.clone());
                match part.scan(study.rules, &Spellings::default(), &mut study) {
                    Ok(()) => break rest.end,
                    Err(fault) if source.can_skip(&fault) => {
                        rest.start = part.bad_record(&fault).0.end;
                    }
                    Err(_) => break u64::MAX,
                }
            };
            whole.merge(Self { study, end });
            if end == u64::MAX {
                break;
            }
        }
        whole
    }

    /// Adds the study of the next rows.
    pub(super) fn merge(&mut self, later: Self) {
        if self.end < later.end {
            self.study.merge(later.study);
            self.end = later.end;
        }
    }

    /// Goes on through the chunks of this size, to the end or until what it has `is_enough`.
    pub(super) fn advance(
        &mut self,
        source: &Source,
        chunk_bytes: usize,
        is_enough: impl Fn(&Study<'_>) -> bool,
    ) -> Result<(), Error> {
        let (blank, start, is_over) = (self.blank(), self.end, Cell::new(self.end == u64::MAX));
        let chunks = source.chunks(chunk_bytes).take_while(|_| !is_over.get());
        let chunks = chunks.filter(|chunk| !chunk.as_ref().is_ok_and(|it| it.range.start < start));
        let study = |chunk: Result<Chunk<'_>, Error>| Ok(blank.of_chunk(source, &chunk?));
        parallel::in_order(chunks, study, |later: Result<Self, Error>| {
            if self.end < u64::MAX {
                self.merge(later?);
            }
            is_over.set(self.end == u64::MAX || is_enough(&self.study));
            Ok(())
        })
    }
}
