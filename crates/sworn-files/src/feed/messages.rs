//! Cuts Arrow data into pieces.

use std::collections::BTreeMap;
use std::mem;

use super::Cut;
use super::backlog::Backlog;
use crate::columnar::message::{self, Framing, PREFIX_BYTES};
use crate::error::{Error, Problem};
use crate::input::Known;
use crate::limits::{MAX_FIELDS, MAX_HELD_BYTES};

/// What is known of the messages that have been taken from a backlog.
pub(super) struct Messages {
    framing: Framing,
    /// Empty until the schema's message has come.
    schema: Vec<u8>,
    /// By its id, each dictionary's message and those of its deltas.
    dictionaries: BTreeMap<i64, Vec<u8>>,
    /// The size of the schema and the dictionaries.
    held: usize,
    rows: u64,
    /// Whether the end of the stream has been marked. Another stream may follow.
    has_ended: bool,
}

enum Message {
    Schema,
    Dictionary { id: i64, is_delta: bool },
    Batch { rows: u64 },
    End,
}

impl Messages {
    pub(super) fn new(framing: Framing) -> Self {
        let (schema, dictionaries) = Default::default();
        Self { framing, schema, dictionaries, held: 0, rows: 0, has_ended: false }
    }

    /// The messages that the next batch needs before it.
    pub(super) fn preamble(&self) -> Vec<u8> {
        let mut bytes = self.schema.clone();
        self.dictionaries.values().for_each(|dictionary| bytes.extend(dictionary));
        bytes
    }

    /// Takes the first batch, if it is whole, and those after it that end within `most_bytes`.
    pub(super) fn cut(
        &mut self,
        backlog: &mut Backlog,
        most_bytes: usize,
    ) -> Result<Option<Cut>, Error> {
        let cut = match self.framing {
            Framing::Stream => self.cut_stream(backlog, most_bytes),
            Framing::File => cut_file(backlog),
        };
        cut.map_err(|problem| problem.of(&backlog.name))
    }

    fn cut_stream(
        &mut self,
        backlog: &mut Backlog,
        most_bytes: usize,
    ) -> Result<Option<Cut>, Problem> {
        let (mut cut, mut start) = (None::<Cut>, 0);
        let outcome = loop {
            let rest = &backlog.bytes[start..];
            let (message, length) = match self.next(rest) {
                Ok(Some(next)) => next,
                Ok(None) if backlog.is_complete && !rest.is_empty() => {
                    break Err(message::CUT_SHORT);
                }
                other => break other.map(drop),
            };
            match (&message, &mut cut) {
                (Message::Schema, Some(_)) => break Ok(()),
                (_, Some(_)) if start + length > most_bytes => break Ok(()),
                (Message::Batch { .. }, None) => {
                    let mut bytes = self.preamble();
                    bytes.extend(&rest[..length]);
                    cut = Some(Cut { bytes, lines_skipped: self.rows, known: Known::Nothing });
                }
                (Message::End, _) | (_, None) => {}
                (_, Some(cut)) => cut.bytes.extend(&rest[..length]),
            }
            self.note(&message, &rest[..length]);
            start += length;
        };
        backlog.take(start);
        // A problem after whole batches comes up again at the next cut.
        if cut.is_some() { Ok(cut) } else { outcome.map(|()| None) }
    }

    /// The message that starts `bytes` and its length, if it is whole.
    fn next(&self, bytes: &[u8]) -> Result<Option<(Message, usize)>, Problem> {
        let within_limit = |length: usize| match length.saturating_add(self.held) {
            ..=MAX_HELD_BYTES => Ok(length),
            _ => Err(Problem::TooMuchToHold),
        };
        let Some(prefix) = bytes.get(..PREFIX_BYTES) else { return Ok(None) };
        let body = within_limit(PREFIX_BYTES + message::metadata_bytes(prefix)?)?;
        let metadata = match bytes.get(PREFIX_BYTES..body) {
            None => return Ok(None),
            Some([]) if self.schema.is_empty() => return Err(message::NO_SCHEMA),
            Some([]) => return Ok(Some((Message::End, body))),
            Some(metadata) => message::parse(metadata)?,
        };
        let length = within_limit(body.saturating_add(message::size(metadata.bodyLength())?))?;
        let message = if self.schema.is_empty() || self.has_ended {
            metadata.header_as_schema().map(|_| Message::Schema).ok_or(message::NO_SCHEMA)?
        } else if let Some(batch) = metadata.header_as_record_batch() {
            Message::Batch { rows: message::size(batch.length())? }
        } else {
            let update = metadata.header_as_dictionary_batch();
            let update = update.filter(|_| self.dictionaries.len() <= MAX_FIELDS);
            let update = update.ok_or(message::STRAY_MESSAGE)?;
            Message::Dictionary { id: update.id(), is_delta: update.isDelta() }
        };
        Ok((length <= bytes.len()).then_some((message, length)))
    }

    fn note(&mut self, message: &Message, bytes: &[u8]) {
        match *message {
            Message::Schema => {
                (self.schema, self.held, self.has_ended) = (bytes.to_vec(), bytes.len(), false);
                self.dictionaries.clear();
            }
            Message::Dictionary { id, is_delta } => {
                let dictionary = self.dictionaries.entry(id).or_default();
                if !is_delta {
                    self.held -= dictionary.len();
                    *dictionary = Vec::new();
                }
                dictionary.extend(bytes);
                self.held += bytes.len();
            }
            Message::Batch { rows } => self.rows = self.rows.saturating_add(rows),
            Message::End => self.has_ended = true,
        }
    }
}

/// A file is one piece, since only its footer says where its batches are.
fn cut_file(backlog: &mut Backlog) -> Result<Option<Cut>, Problem> {
    if backlog.bytes.len() > MAX_HELD_BYTES {
        return Err(Problem::TooMuchToHold);
    } else if !backlog.is_complete || backlog.bytes.is_empty() {
        return Ok(None);
    }
    backlog.taken.extend(&backlog.bytes);
    Ok(Some(Cut { bytes: mem::take(&mut backlog.bytes), lines_skipped: 0, known: Known::Nothing }))
}
