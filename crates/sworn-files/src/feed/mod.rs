//! A live stream of bytes, cut into pieces that are each a whole input.
//!
//! A tap (`pipe`, `follow`) adds bytes to the `backlog`, and a cutter (`text`,
//! `messages`) takes whole records from it. Only a tap waits or touches a file.

mod backlog;
mod directive;
mod follow;
mod header;
mod messages;
mod pipe;
mod position;
mod rotation;
mod text;

use std::io::Read;
use std::path::Path;
use std::{fmt, mem};

use self::backlog::{Backlog, Flow};
use self::follow::Follower;
use self::messages::Messages;
use self::pipe::Pipe;
use self::position::Position;
use self::text::{Form, Text};
use crate::columnar::message::Framing;
use crate::dialect;
use crate::error::{Error, Problem};
use crate::input::{Input, Known};

/// Whole records, under whatever header they need to be read alone.
#[derive(Clone, Debug)]
pub struct Piece {
    /// Its errors name rows by their numbers in the whole.
    pub input: Input,
    /// Where the piece ends, in under 200 bytes of URL-safe ASCII. No other piece of the feed
    /// has the same. [`Feed::follow`] can go on from one of its own.
    pub position: String,
}

/// Cuts a pipe or a file into [`Piece`]s as its bytes arrive.
pub struct Feed {
    tap: Tap,
    backlog: Backlog,
    cutter: Cutter,
    has_given_piece: bool,
}

enum Tap {
    Pipe(Pipe),
    Follower(Box<Follower>),
}

enum Cutter {
    /// Also before there are bytes enough to tell.
    Text(Text),
    Arrow(Messages),
}

/// A piece that has yet to get its position.
struct Cut {
    bytes: Vec<u8>,
    /// Of Arrow data, it counts rows.
    lines_skipped: u64,
    known: Known,
}

impl Feed {
    /// A pipe, a socket or a file, read to its end. Errors call it `name`.
    ///
    /// It is read on a thread of its own, at most 8 MiB ahead. Once the feed is dropped, the
    /// thread ends when its read returns.
    pub fn pipe(name: &str, reader: impl Read + Send + 'static) -> Self {
        Self::new(Tap::Pipe(Pipe::new(reader)), Backlog::new(name), Text::default())
    }

    /// Whether an input that starts with `head` can be cut into pieces. One that cannot is of
    /// use only once it has ended.
    pub fn can_cut(head: &[u8]) -> bool {
        let is_lined = !dialect::opens_array(head) && !head.trim_ascii_start().starts_with(b"{\n");
        Framing::detect(head).is_some() || is_lined && dialect::check_supported("", head).is_ok()
    }

    /// A growing, rotating file of text, from its start or from the `position` of
    /// an earlier piece. The file need not exist yet, but its directory must.
    pub fn follow(path: &Path, position: Option<&str>) -> Result<Self, Error> {
        let mut backlog = Backlog::new(&path.display().to_string());
        let mut follower = Box::new(Follower::new(path)?);
        let Some(position) = position else {
            return Ok(Self::new(Tap::Follower(follower), backlog, Text::default()));
        };
        let position =
            Position::parse(position).ok_or_else(|| Problem::BadPosition.of(&backlog.name))?;
        let form = follower.recover_form(&position)?;
        let text = match (follower.resume(&position, &mut backlog)?, form) {
            (true, Some(Form::Lines)) => {
                let fields = follower.fields_before(position.offset)?;
                Text::within(fields.map_or(Form::Lines, Form::Fields), position.lines)
            }
            (true, Some(form)) => Text::within(form, position.lines),
            (true, None) => return Err(Error::LostHeader { file: backlog.name }),
            (false, form) => Text::after(form),
        };
        Ok(Self::new(Tap::Follower(follower), backlog, text))
    }

    fn new(tap: Tap, backlog: Backlog, text: Text) -> Self {
        Self { tap, backlog, cutter: Cutter::Text(text), has_given_piece: false }
    }

    /// Blocks until there is a whole record, then gives all those that are ready, up to about
    /// `most_bytes`. `None` at the end of a pipe, and never for a followed file.
    ///
    /// An input that ends with a header and no rows gives that header as its one piece.
    pub fn next_piece(&mut self, most_bytes: usize) -> Result<Option<Piece>, Error> {
        loop {
            let flow = self.fill(most_bytes);
            // Records that came before a failure are as good as any.
            if let Some(cut) = self.cut(most_bytes)? {
                return Ok(Some(self.piece(cut)));
            }
            match (flow?, &mut self.tap, &mut self.cutter) {
                (Flow::More, ..) => _ = self.read()?,
                (Flow::Dry, Tap::Pipe(pipe), _) => pipe.wait(),
                (Flow::Dry, ..) => follow::wait(),
                (Flow::End, Tap::Follower(follower), Cutter::Text(text)) => {
                    follower.advance(&mut self.backlog);
                    text.start_next_file();
                }
                (Flow::End, ..) if self.has_given_piece => return Ok(None),
                (Flow::End, _, cutter) => return Ok(cutter.header().map(|cut| self.piece(cut))),
            }
        }
    }

    /// What the user should know of the pieces so far, such as that rows may be missing.
    pub fn take_warnings(&mut self) -> Vec<String> {
        mem::take(&mut self.backlog.warnings)
    }

    /// Reads what is ready, until the backlog is longer than `most_bytes`.
    fn fill(&mut self, most_bytes: usize) -> Result<Flow, Error> {
        let mut flow = if self.backlog.is_complete { Flow::End } else { Flow::More };
        while flow == Flow::More && self.backlog.bytes.len() <= most_bytes {
            flow = self.read()?;
        }
        Ok(flow)
    }

    fn read(&mut self) -> Result<Flow, Error> {
        let backlog = &mut self.backlog;
        let flow = match &mut self.tap {
            Tap::Pipe(pipe) => pipe.read(&mut backlog.bytes),
            Tap::Follower(follower) => follower.read(backlog),
        };
        let flow = flow.map_err(|cause| Error::Io { file: backlog.name.clone(), cause })?;
        backlog.is_complete = flow == Flow::End;
        Ok(flow)
    }

    fn cut(&mut self, most_bytes: usize) -> Result<Option<Cut>, Error> {
        let backlog = &mut self.backlog;
        if matches!(&self.cutter, Cutter::Text(text) if text.form().is_none())
            && let Some(framing) = Framing::detect(&backlog.bytes)
        {
            if let Tap::Follower(_) = self.tap {
                let (content, remedy) = ("Arrow data", "it can be piped, but not followed");
                return Err(Problem::Unsupported { content, remedy }.of(&backlog.name));
            }
            self.cutter = Cutter::Arrow(Messages::new(framing));
        }
        match &mut self.cutter {
            Cutter::Text(text) => text.cut(backlog, most_bytes),
            Cutter::Arrow(messages) => messages.cut(backlog, most_bytes),
        }
    }

    fn piece(&mut self, Cut { bytes, lines_skipped, known }: Cut) -> Piece {
        self.has_given_piece = true;
        let position = match (&self.tap, &self.cutter) {
            (Tap::Follower(follower), Cutter::Text(text)) => {
                follower.position(&self.backlog.taken, text).to_string()
            }
            _ => format!("byte-{}", self.backlog.taken.offset),
        };
        let mut input = Input::from_bytes(&self.backlog.name, bytes);
        (input.known, input.lines_skipped) = (known, lines_skipped);
        Piece { input, position }
    }
}

impl Cutter {
    /// A piece without rows, if there has been a header.
    fn header(&self) -> Option<Cut> {
        let (bytes, known) = match self {
            Self::Text(text) => (text.form()?.header()?.for_piece(), text.form()?.known()),
            Self::Arrow(messages) => (messages.preamble(), Known::Nothing),
        };
        (!bytes.is_empty()).then_some(Cut { bytes, lines_skipped: 0, known })
    }
}

impl fmt::Debug for Feed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Feed").field("name", &self.backlog.name).finish_non_exhaustive()
    }
}
