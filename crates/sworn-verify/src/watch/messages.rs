//! One step of a continuous query, as it is asked for and sent.

use std::cmp::Ordering;

use sworn_query::{Page, Position};
use sworn_types::Partition;
use sworn_types::codec::{Malformed, Reader, Writer};
use sworn_types::format::Record;

use crate::head::Claim;
use crate::log::Extension;
use crate::partitions::Partitions;
use crate::wire::MAX_PROOF_BYTES;

/// For as many streams as a query can name.
const MAX_PARTS: usize = 64 * Partition::MAX as usize;

/// All that a server must know of a reader. Readers that are at the same place send equal ones.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Request {
    /// The rows to prove, of each partition's own log.
    pub page: Page,
    /// For each partition, the size of the log that the reader saw last, or 0.
    pub seen: Vec<u64>,
    /// Present if the reader has all that there is, and would rather wait for more.
    pub until: Option<Until>,
}

/// The end of the next window.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Until {
    /// Whether the position is a row number.
    pub in_rows: bool,
    /// Where the window ends.
    pub position: Position,
    /// The places, as bits, of the streams that have no windows, and so are not waited for.
    pub others: u64,
}

impl Request {
    /// The same request of only these partitions. One that does not fit their number is taken for
    /// an opening one, whose reader cannot know that yet.
    pub fn about(&self, streams: &[Partitions<'_>]) -> Self {
        let (mut places, mut total) = (Vec::new(), 0);
        for stream in streams {
            let count = stream.first().partitions as usize;
            let place = |index: u32| total + (index as usize).min(count - 1);
            places.extend(stream.states().map(|state| place(state.origin.partition)));
            total += count;
        }
        let own = |place: usize| match total == self.seen.len() {
            true => (self.page.rows[place].clone(), self.seen[place]),
            false => (0..0, 0),
        };
        let (rows, seen) = places.into_iter().map(own).unzip();
        Self { page: Page { rows, again: self.page.again.clone() }, seen, until: self.until }
    }

    /// Whether any of the streams, which have these claims, has a state that the reader lacks.
    pub fn has_news<'a>(&self, claims: impl IntoIterator<Item = &'a Claim>) -> bool {
        self.leads(claims).contains(&Ordering::Greater)
    }

    /// Whether the reader has seen more of any of them.
    pub fn is_ahead_of<'a>(&self, claims: impl IntoIterator<Item = &'a Claim>) -> bool {
        self.leads(claims).contains(&Ordering::Less)
    }

    fn leads<'a>(&self, claims: impl IntoIterator<Item = &'a Claim>) -> Vec<Ordering> {
        let claims = Vec::from_iter(claims);
        let Self { seen, .. } = self.about(&Partitions::group(claims.iter().copied()));
        claims.iter().zip(seen).map(|(claim, seen)| claim.checkpoint.size.cmp(&seen)).collect()
    }

    /// Whether streams with these claims have reached what the reader waits for.
    pub fn is_due<'a>(&self, claims: impl IntoIterator<Item = &'a Claim>) -> bool {
        self.until.is_none_or(|Until { in_rows, position, others }| {
            let streams = (0..u64::BITS).zip(Partitions::group(claims));
            let mut waited = streams.filter(|(place, _)| others >> place & 1 == 0);
            waited.all(|(_, stream)| {
                stream.states().all(|state| state.progress(in_rows) >= Some(position))
            })
        })
    }

    /// The request as it goes in a URL.
    pub fn to_hex(&self) -> String {
        hex::encode(Writer::collect(|w| {
            w.version(Record::WATCH_REQUEST);
            w.list(&Vec::from_iter(self.page.rows.iter().zip(&self.seen)), |(rows, seen), w| {
                [rows.start, rows.end, **seen].into_iter().for_each(|figure| w.uint(figure))
            });
            [self.page.again.start, self.page.again.end].into_iter().for_each(|end| w.int(end));
            w.option(self.until, |until, w| {
                w.flag(until.in_rows);
                w.int(until.position);
                if until.others != 0 {
                    w.uint(until.others);
                }
            });
        }))
    }

    /// Reads a request about this many streams.
    pub fn from_hex(text: &str, streams: usize) -> Result<Self, Malformed> {
        const INVALID: Malformed = Malformed::Invalid("step");
        Reader::whole(&hex::decode(text).or(Err(INVALID))?, |r| {
            r.version(Record::WATCH_REQUEST)?;
            let (rows, seen): (Vec<_>, Vec<u64>) = r
                .list(MAX_PARTS, |r| Ok((r.uint()?..r.uint()?, r.uint::<u64>()?)))?
                .into_iter()
                .unzip();
            let page = Page { rows, again: r.int()?..r.int()? };
            let until = r.option(|r| {
                let (in_rows, position) = (r.flag()?, r.int()?);
                Ok(Until {
                    in_rows,
                    position,
                    others: if r.rest().is_empty() { 0 } else { r.uint()? },
                })
            })?;
            (seen.len() >= streams).then_some(Self { page, seen, until }).ok_or(INVALID)
        })
    }
}

/// A server's reply to a [`Request`]. Nothing in it is checked.
#[derive(Clone, Debug)]
pub struct Reply<'a> {
    /// For each partition whose log has grown, from the size that the reader saw.
    pub extensions: Vec<Option<Extension>>,
    /// The proof of the page.
    pub proof: &'a [u8],
}

impl<'a> Reply<'a> {
    /// The most bytes of a reply.
    pub const MAX_BYTES: usize = MAX_PROOF_BYTES + (1 << 20);

    /// The bytes of the reply.
    pub fn to_bytes(&self) -> Vec<u8> {
        Self::wrap(&self.extensions, self.proof.to_vec())
    }

    /// Turns a proof into the bytes of the reply that has it.
    pub fn wrap(extensions: &[Option<Extension>], mut proof: Vec<u8>) -> Vec<u8> {
        let before = Writer::collect(|w| {
            w.list(extensions, |extension, w| w.option(extension.as_ref(), Extension::encode));
            w.size(proof.len());
        });
        proof.splice(..0, before);
        proof
    }

    /// Reads a reply.
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Malformed> {
        Reader::whole(bytes, |r| {
            Ok(Self {
                extensions: r.list(MAX_PARTS, |r| r.option(Extension::decode))?,
                proof: r.bytes()?,
            })
        })
    }
}
