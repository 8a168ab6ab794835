//! The one write path of a publisher: policy decides, the engine seals, and this commits.

mod inputs;

use std::path::PathBuf;

use sworn_engine::Command;
use sworn_policy::rules::{self, Consents};
use sworn_policy::storage::Slot;
use sworn_policy::{Draft, Entry, Erasure, Outcome, Report, Restriction, User};
use sworn_query::Directive;
use sworn_types::codec::Malformed;
use sworn_types::time::MINUTE;
use sworn_verify::key::serial;

use crate::catalogue::{Catalogue, Stream, WriteMode};
use crate::error::{Error, Result, at};
use crate::step::{Step, Swap};
use crate::transaction::{Transaction, WriteLock};
use crate::{journal, keys, spool};

/// Changes that take effect together or not at all. After an error, it can only be dropped.
pub struct Sealing<'a> {
    pub(crate) draft: Draft<Transaction<'a>>,
    is_restoring: bool,
    /// Where the partitions ended when the rows of a file began to come.
    load_start: Vec<u64>,
    /// To delete once the write is durable.
    spent_files: Vec<PathBuf>,
}

impl<'a> Sealing<'a> {
    /// Begins a write. It gives way to others if it is long, and waits for a stream that one has.
    pub fn begin(lock: &'a WriteLock) -> Result<Self> {
        Self::unless_restored(lock, WriteMode::Blocking)
    }

    /// Like [`begin`](Self::begin), but it fails with [`Error::Reserved`] instead of waiting.
    pub fn begin_promptly(lock: &'a WriteLock) -> Result<Self> {
        Self::unless_restored(lock, WriteMode::NonBlocking)
    }

    fn unless_restored(lock: &'a WriteLock, mode: WriteMode) -> Result<Self> {
        let this = Self { is_restoring: false, ..Self::new(lock, mode)? };
        this.catalogue().first_restored()?.map_or(Ok(this), |name| Err(Error::Restored(name)))
    }

    /// Begins a write that may touch a stream which was restored.
    pub(crate) fn reconciling(lock: &'a WriteLock) -> Result<Self> {
        Self::new(lock, WriteMode::Exclusive)
    }

    fn new(lock: &'a WriteLock, mode: WriteMode) -> Result<Self> {
        lock.store().require_publisher()?;
        let draft = Draft::new(Transaction::begin(lock, mode)?);
        Ok(Self { draft, is_restoring: true, load_start: Vec::new(), spent_files: Vec::new() })
    }

    pub(crate) fn lock(&self) -> &'a WriteLock {
        self.draft.logs.storage.lock()
    }

    pub(crate) fn transaction(&mut self) -> &mut Transaction<'a> {
        &mut self.draft.logs.storage
    }

    pub(crate) fn catalogue(&self) -> &Catalogue {
        &self.draft.logs.storage.catalogue
    }

    /// Takes a step, in the owner's name.
    pub fn take(&mut self, step: Step) -> Result<()> {
        let (is_counted, owner, draft) =
            (matches!(step, Step::Counted(..)), &User::owner(), &mut self.draft);
        match step {
            Step::Create(stream, definition) => {
                rules::create_stream(draft, &stream, *definition)?;
                let (Slot(id), state) = draft.logs.stream(&stream)?;
                let fields = state.inputs();
                self.catalogue().leave_untyped(id, &fields)?;
            }
            Step::BeginLoad(stream) => self.load_start = draft.logs.ends(&stream)?,
            Step::EndLoad(stream, places) => {
                let before = std::mem::take(&mut self.load_start);
                self.note_load(&stream, (owner, 0), &places, &before)?;
            }
            Step::Remember(stream, flags) => self.remember_flags(&stream, owner, &flags)?,
            Step::FixType(stream, column) => draft.logs.fix_type(&stream, &column)?,
            Step::Append(stream, fields, rows) | Step::Counted(stream, fields, rows) => {
                rules::require_writer(draft, &stream, is_counted)?;
                self.transaction().effect.takes_rows |= rows.rows() > 0;
                let tally = self.append(&stream, &fields, rows, 1.0)?;
                self.draft.logs.outcome.report.tally.add(tally);
                rules::limit_refusals(&mut self.draft, &stream)?;
            }
            Step::Consents(consents) => self.take_consents(&consents, owner)?,
            Step::RefuseErased => draft.logs.outcome.report.tally.refuse_erased()?,
            Step::CheckRefusals(stream) => rules::check_refusals(draft, &stream)?,
            Step::Cover(stream) => draft.cover(&stream)?,
            Step::Tick(stream) => self.keep_up().and_then(|()| self.tick(&stream))?,
            Step::Bookmark(stream, bookmark) => self.move_bookmark(&stream, owner, &bookmark)?,
            Step::Script(sql) => self.run_script(&sql, owner)?,
            Step::Rotate(certificate) => self.rotate(&certificate)?,
            Step::RotateMaster(path) => {
                self.spent_files.extend(draft.logs.storage.catalogue.rotate_master(&path)?)
            }
            Step::Application(Swap { name, old, new }) => {
                if self.catalogue().application(&name)? != old {
                    return Err(Error::ApplicationChanged);
                }
                self.catalogue().put_application(&name, new.as_deref())?;
            }
            Step::Audit => {
                draft.logs.begin_trail()?;
                self.drain_spool()?;
            }
        }
        Ok(())
    }

    /// Runs statements in the name of `user`, and puts each in the audit trail.
    pub fn run_script(&mut self, sql: &str, user: &User) -> Result<()> {
        let directives = Directive::parse_all(sql)?;
        self.keep_up()?;
        let outcome = rules::run_script(&mut self.draft, directives, sql, user);
        if let Some(refusal) = self.draft.logs.outcome.refusal.take() {
            spool::record(self.lock().store().dir(), &refusal)?;
        }
        Ok(outcome?)
    }

    /// Takes a part of a file of consents, in the name of `user`.
    pub fn take_consents(&mut self, consents: &Consents, user: &User) -> Result<()> {
        Ok(rules::take_consents(&mut self.draft, consents, user)?)
    }

    /// Ends the grants and the consents whose time has come.
    pub fn keep_up(&mut self) -> Result<()> {
        rules::separate_old_readers(&mut self.draft)?;
        if !self.lock().store().clock.keep_time(self.catalogue())? {
            return Ok(());
        }
        let now = self.lock().moment()?.now;
        // A stream that is damaged, or that a long write has, must not hold up the others.
        for name in self.catalogue().ending_grants(now)? {
            if self.transaction().is_available(&name)? {
                rules::prune_grants(&mut self.draft, &name)?;
            }
        }
        for name in self.catalogue().logs_with_due_subjects(now)? {
            if self.transaction().is_available(&name)? {
                self.draft.age_subjects(&name)?;
            }
        }
        Ok(())
    }

    /// Does [`Draft::tick`], unless the time is in doubt.
    pub fn tick(&mut self, name: &str) -> Result<()> {
        let now = self.lock().moment()?.now;
        if self.lock().store().clock.is_frozen(self.catalogue(), name)? {
            return Ok(());
        }
        let (Slot(id), state) = self.draft.logs.stream(name)?;
        // Rows that came under a fast clock would otherwise outlive any retention by as much.
        if state.sealed.nanos() > now.nanos() + MINUTE {
            self.catalogue().cap_arrivals(id, now)?;
        }
        Ok(self.draft.tick(name)?)
    }

    /// Takes covers that were built off the write path, or a change to which are wanted.
    pub fn arrange(&mut self, log: &str, command: Command) -> Result<()> {
        Ok(self.draft.arrange(log, command)?)
    }

    /// Moves the audit events that are waiting into this write.
    pub fn drain_spool(&mut self) -> Result<()> {
        let (events, files) = spool::drain(self.catalogue(), self.lock().moment()?.now)?;
        self.draft.logs.outcome.events.extend(events);
        self.spent_files.extend(files);
        Ok(())
    }

    /// Makes the key with this certificate the signing key, and signs every head again with it.
    pub(crate) fn rotate(&mut self, certificate: &[u8]) -> Result<()> {
        let (store, catalogue) = (self.lock().store(), self.catalogue());
        catalogue.be_alone()?;
        let old = catalogue.certificate()?.unwrap_or_default();
        if serial(certificate)? <= serial(&old)? {
            return Err(Malformed::Invalid("certificate").into());
        }
        catalogue.set_certificate(certificate)?;
        let signer = store.signer(catalogue)?;
        for name in catalogue.unrestored_names()? {
            if let Some(Stream { head, id, .. }) = self.catalogue().stream(&name)? {
                head.verify(store.key()).map_err(|_| Malformed::Invalid("head"))?;
                let head = signer.heartbeat(head, self.draft.logs.now()?)?;
                self.transaction().set_head(Slot(id), head)?;
            }
        }
        self.draft.logs.outcome.restrictions.push(Restriction::SigningKey(serial(certificate)?));
        self.spent_files.push(keys::signing_path(store.dir(), serial(&old)?));
        Ok(())
    }

    /// Returns once the changes are durable and checkpoints hold them.
    pub fn commit(self) -> Result<Report> {
        // A restored partition must sign nothing before it is reconciled.
        let (aligns, lock) = (self.catalogue().first_restored()?.is_none(), self.lock());
        let (mut transaction, outcome) = self.draft.finish(aligns)?;
        let Outcome { opened, heads, report, forgotten, mut restrictions, .. } = outcome;
        heads.into_iter().try_for_each(|(slot, head)| transaction.set_head(slot, head))?;
        for name in &opened {
            lock.store().clock.require_confirmed_time(&transaction.catalogue, name)?;
        }
        transaction.prepare()?;

        // From here on the write keeps its turn, so that entries are in the order of their commits.
        transaction.catalogue.pin()?;
        match self.is_restoring {
            true => restrictions.clear(),
            false => restrictions.extend(find_restrictions(&transaction.catalogue)?),
        }
        let next = || transaction.catalogue.next_entry(lock.moment()?.now);
        let erasure =
            |(stream, forgotten)| Ok(Entry::Erasure(Erasure { at: next()?, stream, forgotten }));
        let restrictions = restrictions
            .into_iter()
            .map(|restriction| Ok(Entry::Restriction(next()?, restriction)));
        let entries =
            forgotten.into_iter().map(erasure).chain(restrictions).collect::<Result<Vec<_>>>()?;
        if !entries.is_empty() {
            journal::append(lock.store().dir(), &entries)?;
        }
        transaction.effect.entries.clone_from(&entries);
        transaction.conclude()?;
        if !entries.is_empty() {
            journal::pass_on(lock.store().dir(), &entries);
        }
        let remove = |path: &PathBuf| match std::fs::remove_file(path).map_err(at(path)) {
            Err(error) if error.is_missing_file() => Ok(()),
            outcome => outcome,
        };
        self.spent_files.iter().try_for_each(remove).map(|()| report)
    }
}

/// The restrictions that a write has put on users and grants. It must keep its turn by now.
fn find_restrictions(after: &Catalogue) -> Result<Vec<Restriction>> {
    let (users, streams) = (after.changed_in("users")?, after.changed_in("grants")?);
    if users.is_empty() && streams.is_empty() {
        return Ok(Vec::new());
    }
    let before = after.pool.read()?;
    let mut restrictions =
        if users.is_empty() { Vec::new() } else { Restriction::of_users(&before, after)? };
    for stream in streams {
        // Another write may have dropped a user while this one gave way.
        after.remove_orphan_grants(stream)?;
        if let Some(log) = before.name_of(stream)? {
            restrictions.extend(Restriction::of_grants(&before, after, (Slot(stream), &log))?);
        }
    }
    Ok(restrictions)
}
