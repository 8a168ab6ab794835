//! Producers' rows within a write: taken exactly once, and remembered with where they came from.

use sworn_policy::storage::Slot;
use sworn_policy::{Tally, User, rules};
use sworn_types::schema::same_name;
use sworn_types::{Batch, Column, Field, RowSet, Type};

use super::Sealing;
use crate::delivery::{Bookmark, Delivery, IdempotencyKey, Receipt};
use crate::error::{Error, Result};
use crate::loads::{Loading, Part, Search, Verdict, put_load, read_loads};

const MAX_BOOKMARKS: i64 = 10_000;

/// As `from`, it moves a bookmark from wherever that stands.
const ANYWHERE: &str = "*";

/// The most bytes of one user's flags for one stream.
const MAX_FLAG_BYTES: usize = 256 << 10;

impl Sealing<'_> {
    /// Appends a delivery's rows, unless its key shows that they are in already.
    pub fn deliver(&mut self, delivery: &Delivery) -> Result<Receipt> {
        let Delivery { stream, user, fields, batches, key, bookmark, rate, refuses_erased, notes } =
            delivery;
        let (slot, origin) =
            self.draft.logs.stream(stream).map(|(slot, state)| (slot, state.origin))?;
        let before = self.draft.logs.ends(stream)?;
        rules::require_producer(&mut self.draft, stream, user)?;
        if let Some(key) = key
            && let Some((digest, rows)) = self.catalogue().receipt(slot.0, user, &key.key)?
        {
            if digest != key.digest {
                return Err(Error::KeyReused);
            }
            let ends = if before.len() == 1 { vec![rows.end] } else { before };
            return Ok(Receipt { origin, rows, ends, is_repeat: true, tally: Tally::default() });
        }
        bookmark.iter().try_for_each(|bookmark| self.move_bookmark(stream, user, bookmark))?;
        let is_aggregator = rules::is_aggregator(user, bookmark.as_ref().map(|it| &*it.name));
        rules::require_writer(&mut self.draft, stream, is_aggregator)?;
        notes.loading.iter().try_for_each(|loading| self.check_race(delivery, loading))?;
        notes.flags.iter().try_for_each(|flags| self.remember_flags(stream, user, flags))?;
        self.transaction().effect.takes_rows = true;
        let mut tally = Tally::default();
        for rows in batches {
            tally.add(self.append(stream, fields, rows.clone(), *rate)?);
        }
        if *refuses_erased {
            tally.refuse_erased()?;
        }
        if let Some(Loading { places, command, .. }) = &notes.loading {
            self.note_load(stream, (user, *command), places, &before)?;
        }
        let ends = self.draft.logs.ends(stream)?;
        let rows = before.iter().sum()..ends.iter().sum();
        if let Some(IdempotencyKey { key, digest }) = key {
            let now = self.lock().moment()?.now;
            self.catalogue().add_receipt((slot.0, user, key), (*digest, rows.clone()), now)?;
        }
        Ok(Receipt { origin, rows, ends, is_repeat: false, tally })
    }

    pub(super) fn move_bookmark(
        &mut self,
        stream: &str,
        user: &User,
        Bookmark { name, from, to }: &Bookmark,
    ) -> Result<()> {
        let (slot, _) = self.draft.logs.stream(stream)?;
        let catalogue = self.catalogue();
        let position = catalogue.bookmark(slot.0, user, name)?;
        if position != *from && from != ANYWHERE {
            return Err(Error::BookmarkMoved);
        } else if position.is_empty() && catalogue.count_bookmarks(slot.0, user)? >= MAX_BOOKMARKS {
            return Err(Error::TooManyBookmarks(MAX_BOOKMARKS));
        }
        catalogue.put_bookmark(slot.0, user, name, to)
    }

    pub(super) fn append(
        &mut self,
        stream: &str,
        fields: &[Field],
        rows: Batch,
        rate: f64,
    ) -> Result<Tally> {
        self.note_types(stream, fields, &rows)?;
        Ok(rules::append(&mut self.draft, stream, fields, rows, rate)?)
    }

    /// Notes that the rows which a stream has gained since its partitions ended at `before` are
    /// those at `places` of a file.
    pub(super) fn note_load(
        &mut self,
        stream: &str,
        (user, command): (&User, i64),
        places: &RowSet,
        before: &[u64],
    ) -> Result<()> {
        let (slot, ends) = (self.draft.logs.slot(stream)?, self.draft.logs.ends(stream)?);
        let numbers = Vec::from_iter(before.iter().zip(ends).map(|(&start, end)| start..end));
        put_load(self.catalogue(), slot, (&user.name, command), places, &numbers)
    }

    /// Refuses rows that another command has loaded since their file was compared.
    fn check_race(&mut self, delivery: &Delivery, loading: &Loading) -> Result<()> {
        let Delivery { stream, user, fields, batches, .. } = delivery;
        if loading.places.len() != batches.iter().map(|rows| rows.rows() as u64).sum::<u64>() {
            return Err(Error::Miscounted);
        }
        let (Some(after), slot) = (loading.after, self.draft.logs.slot(stream)?) else {
            return Ok(());
        };
        let logs = self.draft.logs.logs_of(stream)?;
        let ends = self.draft.logs.ends(stream)?;
        let may_read = rules::may_read(&mut self.draft, stream, user)?;
        let catalogue = self.catalogue();
        let loads = read_loads(catalogue, slot, (after, loading.command), user, may_read, &ends)?;
        if loads.is_empty() {
            return Ok(());
        }
        let unkept = self.draft.left_out(stream)?;
        let schema = &self.draft.logs.state(stream)?.schema;
        let is_kept = |name: &String| schema.find(name).is_some_and(|id| !unkept.contains(&id));
        let columns = Vec::from_iter(fields.iter().map(|it| it.name.clone()).filter(is_kept));
        let (mut part, time) = (Part::default(), &schema.names()[schema.time()]);
        batches.iter().for_each(|rows| part.push(fields, rows, &columns, Some(time)));
        let mut spread = vec![0; loading.places.ranges().last().map_or(0, |it| it.end as usize)];
        loading.places.iter().zip(part.hashes).for_each(|(at, hash)| spread[at as usize] = hash);
        let parts = [Part { hashes: spread, ..part }];
        let gaps =
            Verdict { repeated: loading.places.clone(), overlap: None }.wanted(parts[0].rows());

        let mut search = Search::new(&columns, &parts, &loads);
        for (index, log) in logs.iter().enumerate() {
            self.draft.logs.read(log, |sealed| search.read(index, sealed))?;
        }
        for (index, log) in logs.iter().enumerate() {
            self.draft.logs.read(log, |sealed| search.check(index, sealed))?;
        }
        match search.judge(&parts[0], &gaps) {
            Verdict { repeated, overlap: None } if repeated == gaps => Ok(()),
            _ => Err(Error::LoadedMeanwhile),
        }
    }

    pub(super) fn remember_flags(&mut self, stream: &str, user: &User, flags: &str) -> Result<()> {
        if flags.len() > MAX_FLAG_BYTES {
            return Err(Error::TooManyFlags(MAX_FLAG_BYTES >> 10));
        }
        let Slot(id) = self.draft.logs.slot(stream)?;
        self.catalogue().put_flags(id, user, flags)
    }

    /// Keeps track of the untyped columns, for rows that are about to be appended.
    fn note_types(&mut self, stream: &str, fields: &[Field], rows: &Batch) -> Result<()> {
        let (slot, state) = self.draft.logs.stream(stream)?;
        if !state.settings.evolves {
            return Ok(());
        }
        let shows_type = |place: usize| {
            let has_value = |it: &Column| (0..rows.rows()).any(|row| it.word(row).is_some());
            fields[place].ty != Type::Text || rows.columns().get(place).is_some_and(has_value)
        };
        let new = fields.iter().enumerate();
        let new = new.filter(|(at, it)| state.schema.find(&it.name).is_none() && !shows_type(*at));
        let new = Vec::from_iter(new.map(|(_, field)| field.clone()));
        for name in self.catalogue().untyped(slot.0)? {
            if fields.iter().position(|field| same_name(&field.name, &name)).is_some_and(shows_type)
            {
                self.draft.logs.fix_type(stream, &name)?;
            }
        }
        self.catalogue().leave_untyped(slot.0, &new)
    }
}
