//! A publisher or a mirror of one stream, called `s`.

use sworn_engine::copy::{self, CopyError, Covers, Sender};
use sworn_engine::{Command, Definition, Held, Memory, Moment, RootKey, Sealer, Signer};
use sworn_query::{Alteration, Question, Table};
use sworn_types::{Batch, Field, Schema, Timestamp, Type, Value};
use sworn_verify::wire::Proof;
use sworn_verify::{
    Claim, Context, Head, LayoutKind, PublicKey, Seed, State, Verifier, VerifyError,
};
use sworn_verify::{CoverKind, Route, Touch};

pub(crate) fn key() -> PublicKey {
    RootKey::new(&[1; 32]).public()
}

pub(crate) fn signer() -> Signer {
    RootKey::new(&[1; 32]).certify(&[2; 32], 1)
}

pub(crate) fn now() -> Timestamp {
    Timestamp::parse("2026-06-01T00:00:00Z").unwrap()
}

/// Fields from text such as `t timestamp; n integer`.
pub(crate) fn fields(list: &str) -> Vec<Field> {
    let field = |text: &str| {
        text.trim().split_once(' ').map(|(name, ty)| Field::new(name, ty.parse().unwrap()))
    };
    list.split(';').map(|text| field(text).unwrap()).collect()
}

#[derive(Clone, Default)]
pub(crate) struct Stream {
    pub(crate) storage: Memory,
    pub(crate) head: Option<Head>,
    /// How many moments have been drawn, which makes each seed a new one.
    pub(crate) moments: u64,
    /// How far this stream's wall clock is past [`now`], in nanoseconds.
    pub(crate) elapsed: i128,
    /// Whether this mirror leaves the check of tree covers for later.
    pub(crate) postpones: bool,
}

impl Stream {
    /// A stream whose first field is its time.
    pub(crate) fn create(
        fields: &[Field],
        kind: LayoutKind,
        index: &[&str],
        block_rows: u32,
    ) -> Self {
        let schema = Schema::new(fields, Some(&fields[0].name)).unwrap();
        let index: Vec<String> = index.iter().map(|name| name.to_string()).collect();
        let mut stream = Self::default();
        stream.write([Command::Create(Definition::new(schema, kind, &index, block_rows).unwrap())]);
        stream
    }

    pub(crate) fn claim(&self) -> Option<Claim> {
        self.head.as_ref().map(|head| head.trusted_claim().unwrap())
    }

    pub(crate) fn state(&self) -> State {
        self.claim().unwrap().state
    }

    pub(crate) fn moment(&mut self) -> Moment {
        self.moments += 1;
        Moment {
            now: Timestamp::clamped(now().nanos() + self.elapsed),
            seed: Seed([3; 32]).derive(&self.moments.to_be_bytes()),
        }
    }

    pub(crate) fn write(&mut self, commands: impl IntoIterator<Item = Command>) {
        let mut sealer =
            Sealer::new(&self.claim().map_or("s".into(), |it| it.state.name), self.claim());
        for command in commands {
            let moment = self.moment();
            sealer.apply(&mut self.storage, command, moment).unwrap();
        }
        let moment = self.moment();
        self.head = sealer.seal(&mut self.storage, &signer(), moment).unwrap().or(self.head.take());
    }

    /// The command that appends the leading values of `rows`, as many as the stream has fields.
    pub(crate) fn appending(&self, rows: &[Vec<Value>]) -> Command {
        let fields = self.state().inputs();
        let types: Vec<Type> = fields.iter().map(|field| field.ty).collect();
        Command::Append(fields, Batch::from_rows(&types, rows).unwrap())
    }

    /// Appends rows, and builds their covers.
    pub(crate) fn add(&mut self, rows: &[Vec<Value>]) {
        self.write([self.appending(rows), Command::Cover]);
    }

    pub(crate) fn prove(&self, sql: &str) -> Vec<u8> {
        let question = Question::parse(sql).unwrap_or_else(|error| panic!("{error}"));
        sworn_engine::prove(&question, &vec![self.held(); question.streams().len().max(1)], None)
            .unwrap()
    }

    pub(crate) fn held(&self) -> Held<'_> {
        (self.head.as_ref().unwrap(), &self.storage)
    }

    /// Sets options, given as `name = value`.
    pub(crate) fn set(&mut self, options: &[&str]) {
        let set = |option: &&str| {
            let (name, value) = option.split_once(" = ").unwrap();
            Command::Alter(Alteration::Set(name.into(), Some(value.into())))
        };
        self.write(options.iter().map(set));
    }

    pub(crate) fn query(&self, sql: &str) -> Result<Table, VerifyError> {
        check(&self.prove(sql), sql)
    }

    /// The frames that bring a mirror's log of size `since` up to this one.
    pub(crate) fn frames(&self, since: u64) -> Vec<Vec<u8>> {
        let mut sender = Sender::new(self.head.clone().unwrap(), since).unwrap();
        std::iter::from_fn(|| sender.next(&self.storage).unwrap()).collect()
    }

    /// Takes a copy, and is unchanged if that fails.
    pub(crate) fn receive(&mut self, frames: Vec<Vec<u8>>) -> Result<(), CopyError> {
        let (mut storage, mut frames) = (self.storage.clone(), frames.into_iter());
        let mut next = || frames.next().ok_or(sworn_engine::StorageError::Missing("frame"));
        let covers = if self.postpones { Covers::Later } else { Covers::Now };
        let offered = copy::open("s", &key(), &next()?)?;
        if copy::receive(&offered, self.claim().as_ref(), covers, &mut storage, &mut next)? {
            (self.storage, self.head) = (storage, Some(offered.head));
        }
        Ok(())
    }

    pub(crate) fn follow(&mut self, upstream: &Self) -> Result<(), CopyError> {
        self.receive(upstream.frames(self.claim().map_or(0, |claim| claim.checkpoint.size)))
    }
}

/// What a reader who asked `sql` makes of `proof`.
pub(crate) fn check(proof: &[u8], sql: &str) -> Result<Table, VerifyError> {
    let question = Question::parse(sql).unwrap();
    let outcome = Verifier::new(key())
        .verify(proof, Some(&question), Context::at(end_of_time()))
        .map(|answer| answer.table.clone());
    crate::corpus::keep(proof, sql, &outcome);
    outcome
}

/// The same proof, claiming to answer `sql`.
pub(crate) fn relabelled(proof: &[u8], sql: &str) -> Vec<u8> {
    Proof { sql: sql.into(), ..Proof::parse(proof).unwrap() }.to_bytes()
}

/// A reader's clock, by which no head is from the future.
pub(crate) fn end_of_time() -> Timestamp {
    Timestamp::clamped(i128::MAX)
}

/// How a sound proof accounted for its rows.
pub(crate) fn touches(proof: &[u8]) -> Vec<Touch> {
    let answer = Verifier::new(key()).verify(proof, None, Context::at(end_of_time()));
    answer.map_or(Vec::new(), |answer| answer.touches.concat())
}

pub(crate) fn uses_a_rollup(proof: &[u8]) -> bool {
    touches(proof).iter().any(|touch| matches!(touch.route, Route::Cover(CoverKind::Rollup(_))))
}

pub(crate) fn rows_opened(proof: &[u8]) -> u64 {
    touches(proof).iter().map(|touch| touch.tally.opened).sum()
}

/// The command that declares a roll-up.
pub(crate) fn declaring(name: &str, sql: &str) -> Command {
    Command::Alter(Alteration::Rollup(name.into(), Some(sql.into())))
}
