//! A publisher that keeps everything in memory, on a clock that a test moves.

use std::cell::{Cell, RefCell, RefMut};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use sworn_engine::{
    Block, Ledger, Life, Memory, Moment, RootKey, Sealed, Signer, Source, blocks_where, read_blocks,
};
use sworn_policy::storage::{
    Catalogue, GrantTable, LogEntry, LogTable, Slot, Storage, StoredSubject, StoredView,
    SubjectTable, UserTable, ViewRow, ViewTable,
};
use sworn_policy::{
    Account, BoundView, Draft, HeldGrant, Outcome, Policy, Progress, Released, Result, Revision,
    Secret, Subjects, Tag, User, View, token_hash,
};
use sworn_query::Privilege;
use sworn_record::Codec;
use sworn_types::codec::{Reader, Writer};
use sworn_types::schema::{SEQ, same_name};
use sworn_types::time::SECOND;
use sworn_types::{Column, RowSet, Schema, Timestamp};
use sworn_verify::{Address, Claim, Seed, State};

/// Noon on 1 June 2025, in seconds since 1970.
const START: i64 = 1_748_779_200;

#[derive(Clone, Default)]
pub(crate) struct Publisher {
    pub(crate) seconds: i64,
    draws: Cell<u64>,
    /// By slot.
    logs: RefCell<Vec<Log>>,
    users: RefCell<BTreeMap<i64, User>>,
    marks: RefCell<BTreeSet<String>>,
    receipts: RefCell<BTreeMap<(String, Tag), Vec<String>>>,
}

#[derive(Clone, Default)]
struct Log {
    name: String,
    claim: Option<Claim>,
    trees: Memory,
    hints: BTreeMap<u64, Vec<u16>>,
    records: Records,
}

#[derive(Clone, Default)]
struct Records {
    policy: Policy,
    has_subject: bool,
    grants: BTreeMap<(&'static str, i64, i64), HeldGrant>,
    subjects: BTreeMap<Tag, StoredSubject>,
    tombstones: BTreeSet<(i64, Tag)>,
    view: Option<(Slot, View, Progress)>,
    /// A view's schema, and the source of each row that it has had, by number.
    schema: Option<Schema>,
    sources: Vec<(i64, Released)>,
    revisions: BTreeMap<i128, (bool, Vec<u8>)>,
}

impl Publisher {
    /// Makes one write. If it fails, nothing has changed.
    pub(crate) fn write(
        &mut self,
        work: impl FnOnce(&mut Draft<Self>) -> Result<()>,
    ) -> Result<Outcome> {
        let mut draft = Draft::new(self.clone());
        work(&mut draft)?;
        let (after, outcome) = draft.finish(true)?;
        for (slot, head) in &outcome.heads {
            after.log(*slot).claim = Some(head.trusted_claim()?);
        }
        *self = after;
        Ok(outcome)
    }

    /// One column of the rows that a log's signed head holds.
    pub(crate) fn column(&self, name: &str, column: &str) -> Vec<String> {
        let log = self.log(self.slot_of(name).unwrap().unwrap());
        let sealed = Sealed { state: &log.claim.as_ref().unwrap().state, source: &log.trees };
        let id = sealed.state.schema.find(column).unwrap();
        let blocks = read_blocks(sealed, &blocks_where(sealed, &|_| true).unwrap(), &[id]).unwrap();
        let cells =
            blocks.iter().flat_map(|it| (0..it.rows()).map(|row| it.columns()[id].value(row)));
        cells.map(|cell| cell.to_string()).collect()
    }

    /// A log's slot, and what its signed head says.
    pub(crate) fn claim(&self, name: &str) -> (Slot, Claim) {
        let slot = self.slot_of(name).unwrap().unwrap();
        (slot, self.log(slot).claim.clone().unwrap())
    }

    fn log(&self, Slot(id): Slot) -> RefMut<'_, Log> {
        RefMut::map(self.logs.borrow_mut(), |logs| &mut logs[id as usize])
    }

    fn records(&self, slot: Slot) -> RefMut<'_, Records> {
        RefMut::map(self.log(slot), |log| &mut log.records)
    }

    fn slots(&self) -> impl Iterator<Item = Slot> + use<> {
        (0..self.logs.borrow().len() as i64).map(Slot)
    }

    fn find_user(&self, test: impl Fn(&User) -> bool) -> Result<Option<User>> {
        Ok(self.users.borrow().values().find(|user| test(user)).cloned())
    }
}

fn time(second: i64) -> Timestamp {
    Timestamp::clamped(i128::from(second) * SECOND)
}

impl Storage for Publisher {
    fn catalogue(&self) -> &dyn Catalogue {
        self
    }

    fn moment(&self) -> Result<Moment> {
        let draw = self.draws.replace(self.draws.get() + 1);
        Ok(Moment {
            now: time(START + self.seconds),
            seed: Seed([1; 32]).derive(&draw.to_be_bytes()),
        })
    }

    fn signer(&self) -> Result<Arc<Signer>> {
        Ok(RootKey::new(&[2; 32]).certify(&[3; 32], 1).into())
    }

    fn open_log(&mut self, name: &str) -> Result<(Slot, Option<Claim>)> {
        let slot = self.slot_of(name)?.map_or_else(|| self.replace_log(name), Ok)?;
        Ok((slot, self.log(slot).claim.clone()))
    }

    fn is_gone(&self, name: &str) -> bool {
        let claim = self.slot_of(name).unwrap().and_then(|slot| self.log(slot).claim.clone());
        claim.is_none_or(|claim| claim.state.is_dropped)
    }

    fn replace_log(&mut self, name: &str) -> Result<Slot> {
        let slot = self.slot_of(name)?.unwrap_or_else(|| {
            self.logs.borrow_mut().push(Log::default());
            Slot(self.logs.borrow().len() as i64 - 1)
        });
        *self.log(slot) = Log { name: name.to_owned(), ..Log::default() };
        Ok(slot)
    }

    fn with_ledger<T>(&mut self, log: Slot, work: impl FnOnce(&mut dyn Ledger) -> T) -> T {
        work(&mut self.log(log).trees)
    }

    /// Memory lets go of a block as soon as that is replaced.
    fn purge_soon(&self, _: Slot, _: &State) -> Result<()> {
        Ok(())
    }

    /// A block that has no hints is read in every search.
    fn keep_hints(&mut self, log: Slot, _: usize) {
        self.log(log).hints.clear();
    }

    fn put_hints(&mut self, log: Slot, block: u64, subjects: &Column, life: Life) -> Result<()> {
        let hints = Subjects::of(subjects).distinct.iter().map(|it| it.hint()).collect();
        self.log(log).hints.extend((life == Life::Long).then_some((block, hints)));
        Ok(())
    }

    fn hints(&self, log: Slot, block: u64) -> Result<Option<Vec<u16>>> {
        Ok(self.log(log).hints.get(&block).cloned())
    }

    fn views(&self, source: Slot, schema: &Schema, policy: &Policy) -> Result<Vec<StoredView>> {
        let view = |slot| {
            let log = self.log(slot);
            let (_, view, progress) = log.records.view.clone().filter(|it| it.0 == source)?;
            let bound = BoundView::new(view, schema, policy);
            Some(bound.map(|bound| (log.name.clone(), slot, bound.into(), progress)))
        };
        self.slots().filter_map(view).collect()
    }

    fn set_source(
        &mut self,
        (view, schema): (Slot, &Schema),
        _: &Arc<BoundView>,
        _: (Slot, &State),
    ) {
        self.records(view).schema = Some(schema.clone());
    }

    fn note_sources(&mut self, view: Slot, rows: impl Iterator<Item = (i64, Released)>) {
        self.records(view).sources.extend(rows);
    }

    fn view_rows(&self, view: Slot, wanted: &RowSet) -> Result<Vec<ViewRow>> {
        let (log, mut held) = (self.log(view), Vec::new());
        let Records { schema, sources, .. } = &log.records;
        for block in 0..sources.len() as u64 {
            let Some(blob) = log.trees.blob(Address::block(block), None)? else { continue };
            let schema = schema.as_ref().unwrap();
            let rows = Block::open(blob.value)?.read(schema, schema.version(), &[SEQ])?;
            for &number in rows.columns()[0].words() {
                let (source, released) = sources[number as usize].clone();
                held.push((source as u64, number as u64, released));
            }
        }
        held.retain(|(source, ..)| wanted.contains(*source));
        Ok(held)
    }

    fn empty_view(&mut self, view: Slot) -> Result<()> {
        self.log(view).trees = Memory::default();
        self.records(view).sources.clear();
        Ok(())
    }
}

impl LogTable for Publisher {
    fn logs(&self) -> Result<Vec<LogEntry>> {
        let entry = |slot| {
            let (source, log) = (self.source_of(slot)?, self.log(slot));
            Ok(LogEntry {
                slot,
                name: log.name.clone(),
                has_subject: log.records.has_subject,
                source,
            })
        };
        self.slots().map(entry).collect()
    }

    fn slot_of(&self, name: &str) -> Result<Option<Slot>> {
        Ok(self.slots().find(|&slot| same_name(&self.log(slot).name, name)))
    }

    // There is one write at a time, no damage, and no file whose types could be guessed.
    fn await_all_logs(&self) -> Result<()> {
        Ok(())
    }

    fn check_logs(&self) -> Result<()> {
        Ok(())
    }

    fn fix_type(&self, _: Slot, _: &str) -> Result<()> {
        Ok(())
    }

    fn policy(&self, log: Slot) -> Result<Policy> {
        Ok(self.records(log).policy.clone())
    }

    fn put_policy(&self, log: Slot, policy: &Policy) -> Result<()> {
        self.records(log).policy = policy.clone();
        Ok(())
    }

    fn note_subject(&self, log: Slot) -> Result<()> {
        self.records(log).has_subject = true;
        Ok(())
    }

    fn clear_log(&self, log: Slot) -> Result<()> {
        *self.records(log) = Records::default();
        Ok(())
    }

    fn secret(&self) -> Result<Secret> {
        Ok(Secret::new(&[4; 32]))
    }

    fn put_mark(&self, name: &str) -> Result<()> {
        self.marks.borrow_mut().insert(name.to_owned());
        Ok(())
    }

    fn marks(&self, prefix: &str) -> Result<Vec<String>> {
        Ok(self
            .marks
            .borrow()
            .iter()
            .filter_map(|it| Some(it.strip_prefix(prefix)?.into()))
            .collect())
    }
}

impl UserTable for Publisher {
    fn users(&self) -> Result<Vec<User>> {
        let mut users = Vec::from_iter(self.users.borrow().values().cloned());
        users.sort_by_key(|user| user.name.to_ascii_lowercase());
        Ok(users)
    }

    fn user_named(&self, name: &str) -> Result<Option<User>> {
        self.find_user(|user| same_name(&user.name, name))
    }

    fn user(&self, id: i64) -> Result<Option<User>> {
        self.find_user(|user| user.id == id)
    }

    fn mirror_at(&self, url: &str) -> Result<Option<User>> {
        self.find_user(|user| user.account.mirror.as_deref() == Some(url))
    }

    fn reserve_user(&self, _: &str) -> Result<()> {
        Ok(())
    }

    fn add_user(&self, name: &str, is_superuser: bool) -> Result<String> {
        let id = self.draws.replace(self.draws.get() + 1) as i64 + 1;
        let (name, token) = (name.to_owned(), format!("token-{id}"));
        let user = User { id, name, is_superuser, token_hash: token_hash(&token), ..User::owner() };
        self.users.borrow_mut().insert(id, user);
        Ok(token)
    }

    fn put_account(&self, id: i64, account: &Account) -> Result<()> {
        self.users.borrow_mut().get_mut(&id).unwrap().account = account.clone();
        Ok(())
    }

    fn remove_user(&self, id: i64) -> Result<()> {
        self.users.borrow_mut().remove(&id);
        self.slots().for_each(|log| self.records(log).grants.retain(|_, grant| grant.user != id));
        Ok(())
    }
}

impl GrantTable for Publisher {
    fn grants(&self, log: Slot, privilege: Privilege) -> Result<Vec<HeldGrant>> {
        let records = self.records(log);
        let own = records.grants.iter().filter(|(key, _)| key.0 == privilege.word());
        Ok(own.map(|(_, grant)| *grant).collect())
    }

    fn granted_to(&self, user: i64) -> Result<Vec<LogEntry>> {
        let has = |log: &LogEntry| self.records(log.slot).grants.keys().any(|key| key.1 == user);
        Ok(self.logs()?.into_iter().filter(has).collect())
    }

    fn put_grant(&self, log: Slot, privilege: Privilege, grant: &HeldGrant) -> Result<()> {
        let key = (privilege.word(), grant.user, grant.grantor.unwrap_or(0));
        self.records(log).grants.insert(key, *grant);
        Ok(())
    }

    fn remove_grants(
        &self,
        log: Slot,
        privilege: Privilege,
        user: Option<i64>,
        grantor: Option<i64>,
    ) -> Result<usize> {
        let is_meant = |&(word, to, by): &_, _: &mut _| {
            (word, to, by) == (privilege.word(), user.unwrap_or(to), grantor.unwrap_or(by))
        };
        Ok(self.records(log).grants.extract_if(.., is_meant).count())
    }
}

impl SubjectTable for Publisher {
    fn subject(&self, log: Slot, tag: Tag) -> Result<Option<StoredSubject>> {
        Ok(self.records(log).subjects.get(&tag).cloned())
    }

    fn put_subject(&self, log: Slot, tag: Tag, subject: Option<&StoredSubject>) -> Result<()> {
        self.records(log).subjects.remove(&tag);
        self.records(log).subjects.extend(subject.map(|subject| (tag, subject.clone())));
        Ok(())
    }

    fn erasure_receipts(&self, stream: &str, tag: Tag) -> Result<Vec<String>> {
        Ok(self.receipts.borrow().get(&(stream.into(), tag)).cloned().unwrap_or_default())
    }

    fn put_erasure_receipts(&self, stream: &str, tag: Tag, receipts: &[String]) -> Result<()> {
        self.receipts.borrow_mut().insert((stream.into(), tag), receipts.to_vec());
        Ok(())
    }

    fn forget_erasure_receipts(&self, stream: &str) -> Result<()> {
        self.receipts.borrow_mut().retain(|(own, _), _| own != stream);
        Ok(())
    }

    fn due_subjects(&self, log: Slot, now: Timestamp) -> Result<Vec<Tag>> {
        let records = self.records(log);
        let due = records.subjects.iter().filter(|(_, it)| it.2.is_some_and(|due| due <= now));
        Ok(due.map(|(tag, _)| *tag).collect())
    }

    fn arrived_by(&self, log: Slot, time: Timestamp) -> Result<u64> {
        Ok(self.log(log).trees.arrived_by(time)?)
    }

    fn arrival(&self, log: Slot, row: u64) -> Result<Option<i64>> {
        Ok((START..=START + self.seconds).find(|&it| self.arrived_by(log, time(it)).unwrap() > row))
    }

    fn add_tombstone(&self, log: Slot, hour: i64, tag: Tag) -> Result<()> {
        self.records(log).tombstones.insert((hour, tag));
        Ok(())
    }

    fn has_tombstone(&self, log: Slot, hour: i64, tag: Option<Tag>) -> Result<bool> {
        Ok(self.records(log).tombstones.iter().any(|it| *it == (hour, tag.unwrap_or(it.1))))
    }
}

impl ViewTable for Publisher {
    fn add_view(&self, slot: Slot, source: Slot, view: &View, progress: &Progress) -> Result<()> {
        self.records(slot).view = Some((source, view.clone(), progress.clone()));
        Ok(())
    }

    fn source_of(&self, log: Slot) -> Result<Option<String>> {
        let source = self.records(log).view.as_ref().map(|view| view.0);
        Ok(source.map(|source| self.log(source).name.clone()))
    }

    fn put_progress(&self, view: Slot, progress: &Progress) -> Result<()> {
        self.records(view).view.as_mut().unwrap().2 = progress.clone();
        Ok(())
    }

    fn revision(&self, view: Slot, window: i128) -> Result<Revision> {
        let stored = self.records(view).revisions.get(&window).cloned();
        Ok(stored.map_or(Ok(Revision::default()), |it| Reader::whole(&it.1, Revision::decode))?)
    }

    fn put_revision(&self, view: Slot, window: i128, revision: &Revision) -> Result<()> {
        let stored = (revision.is_behind(), Writer::collect(|w| revision.encode(w)));
        self.records(view).revisions.insert(window, stored);
        Ok(())
    }

    fn forget_revisions(&self, view: Slot, last: i128) -> Result<()> {
        self.records(view).revisions.retain(|window, _| *window > last);
        Ok(())
    }

    fn last_behind(&self, view: Slot) -> Result<Option<i128>> {
        Ok(self.records(view).revisions.iter().rfind(|(_, it)| it.0).map(|(window, _)| *window))
    }
}
