//! Checking a proof as it arrives, on all cores, and handing on what comes of it.

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use sworn_query::Question;
use sworn_verify::wire::{MAX_PROOF_BYTES, Preamble};
use sworn_verify::{Context, Frames, Helpers, Prefix, Verified, Verifier, VerifyError};

use crate::answer::Answer;
use crate::error::Error;

const BUFFER_BYTES: usize = 128 << 10;

/// Where a proof and a long answer go as they arrive, so that neither is held in memory.
#[derive(Default)]
pub struct Outlets<'a> {
    /// Is emptied, and given the proof. What it holds is sound only once there is an answer.
    pub proof: Option<&'a File>,
    /// Takes the start of a long plain scan's answer, in order. The [`Answer`] then has only the
    /// rest. An error stops the query.
    pub rows: Option<&'a mut dyn FnMut(Verified<Prefix>) -> Result<(), String>>,
    /// Is told now and then how many of the streams' rows have been accounted for, and how many there are.
    pub progress: Option<&'a (dyn Fn(u64, u64) + Sync)>,
    /// Is called before each proof, to forget the rows so far. With it, another server can take
    /// over from one that has given some.
    pub restart: Option<&'a dyn Fn()>,
    /// Once this is set, no more of a proof is read and no other server is asked.
    pub stop: Option<&'a AtomicBool>,
}

/// What one question does with each proof that it is sent.
pub(crate) struct Receiver<'a> {
    /// Without any, the answer keeps the proof.
    outlets: Option<Outlets<'a>>,
    /// Whether rows have been handed out, so that no other proof can take this one's place.
    pub(crate) has_rows: bool,
}

/// A proof whose heads have been read.
pub(crate) struct Arrival<'r, 'a> {
    pub(crate) preamble: Preamble,
    rest: RefCell<(BufReader<Copying<'a>>, &'r mut Receiver<'a>)>,
}

/// Keeps what passes through it.
struct Copying<'a> {
    input: Box<dyn Read + Send + 'a>,
    file: Option<&'a File>,
    kept: Option<Vec<u8>>,
    size: u64,
    stop: Option<&'a AtomicBool>,
}

impl<'a> Receiver<'a> {
    pub(crate) fn new(outlets: Option<Outlets<'a>>) -> Self {
        Self { outlets, has_rows: false }
    }

    pub(crate) fn is_stopped(&self) -> bool {
        is_set(self.outlets.as_ref().and_then(|outlets| outlets.stop))
    }

    /// Reads as far as the first frame.
    pub(crate) fn begin(
        &mut self,
        input: impl Read + Send + 'a,
    ) -> Result<Arrival<'_, 'a>, VerifyError> {
        let file = self.outlets.as_ref().and_then(|outlets| outlets.proof);
        // A pipe cannot be emptied, and has nothing in it the first time.
        if let Some(mut file) = file {
            let _ = file.set_len(0).and_then(|()| file.rewind());
        }
        self.outlets.iter().filter_map(|outlets| outlets.restart).for_each(|restart| restart());
        let copying = Copying {
            input: Box::new(input),
            file,
            kept: self.outlets.is_none().then(Vec::new),
            size: 0,
            stop: self.outlets.as_ref().and_then(|outlets| outlets.stop),
        };
        let mut input = BufReader::with_capacity(BUFFER_BYTES, copying);
        Ok(Arrival { preamble: Preamble::read(&mut input)?, rest: RefCell::new((input, self)) })
    }
}

impl Arrival<'_, '_> {
    /// It can be tried again if it fails before any frame is read.
    pub(crate) fn verify(
        &self,
        verifier: &Verifier,
        asked: Option<&Question>,
        context: Context<'_>,
    ) -> Result<Answer, VerifyError> {
        let (input, Receiver { outlets, has_rows }) = &mut *self.rest.borrow_mut();
        let progress = outlets.as_ref().and_then(|outlets| outlets.progress).unwrap_or(&|_, _| {});
        let is_final = outlets.as_ref().is_some_and(|outlets| outlets.restart.is_none());
        let mut outlet = outlets.as_mut().and_then(|outlets| outlets.rows.as_mut()).map(|rows| {
            |prefix| {
                *has_rows = is_final;
                rows(prefix)
            }
        });
        let helpers = Helpers { on_all_cores: &on_all_cores, progress };
        let mut frames =
            Frames { input, helpers, outlet: outlet.as_mut().map(|outlet| outlet as _) };
        let verified = verifier.verify_frames((&self.preamble, &mut frames), asked, context)?;
        let Copying { kept, size, .. } = input.get_mut();
        Ok(Answer::new(verified, kept.take().unwrap_or_default(), *size))
    }

    /// The whole proof, of which no frame has been checked.
    pub(crate) fn into_bytes(self) -> Result<Vec<u8>, Error> {
        let mut proof = sworn_types::codec::Writer::default();
        sworn_verify::wire::begin(&self.preamble.sql, &self.preamble.heads, &mut proof);
        whole(proof.0.as_slice().chain(self.rest.into_inner().0))
    }
}

/// All of a proof that must be held at once.
pub(crate) fn whole(input: impl Read) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    match input.take(MAX_PROOF_BYTES as u64 + 1).read_to_end(&mut bytes) {
        Ok(..=MAX_PROOF_BYTES) => Ok(bytes),
        Ok(_) => Err(Error::rejected(sworn_verify::Rejection::TooLarge)),
        Err(error) => Err(VerifyError::Interrupted(error.to_string()).into()),
    }
}

fn on_all_cores(work: &(dyn Fn() + Sync)) {
    std::thread::scope(|scope| {
        for _ in 1..std::thread::available_parallelism().map_or(1, usize::from) {
            // With fewer threads, it only takes longer.
            let _ = std::thread::Builder::new().spawn_scoped(scope, work);
        }
        work();
    });
}

fn is_set(flag: Option<&AtomicBool>) -> bool {
    flag.is_some_and(|flag| flag.load(Ordering::Relaxed))
}

impl Read for Copying<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if is_set(self.stop) {
            return Err(io::Error::other("the query was stopped"));
        }
        let count = self.input.read(buffer)?;
        self.size += count as u64;
        if let Some(mut file) = self.file {
            file.write_all(&buffer[..count])
                .map_err(|error| io::Error::other(format!("it cannot be saved: {error}")))?;
        }
        match &mut self.kept {
            Some(kept) if kept.len() > MAX_PROOF_BYTES => {
                Err(io::Error::other("it is too large to keep in memory"))
            }
            kept => {
                kept.iter_mut().for_each(|kept| kept.extend(&buffer[..count]));
                Ok(count)
            }
        }
    }
}
