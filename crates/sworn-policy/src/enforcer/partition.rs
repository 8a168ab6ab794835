//! An enforcer's part in a stream of several partitions.

use sworn_engine::Command;
use sworn_types::schema::same_name;
use sworn_types::{Batch, Field};

use super::Enforcer;
use crate::error::{Error, Result};
use crate::lead::Lead;
use crate::purpose::Purpose;
use crate::secret::Tag;
use crate::storage::Storage;
use crate::subject::{Subject, Subjects};

impl<S: Storage> Enforcer<'_, S> {
    /// Whether rows with this key come to its partition.
    pub(super) fn is_home_of(&mut self, key: &Subject) -> Result<bool> {
        Ok(self.own.partition.count == 1 || self.home(key)? == self.own.partition.index as usize)
    }

    /// The partition of a key.
    fn home(&mut self, key: &Subject) -> Result<usize> {
        let is_canonical = self.own.has_subject() && !self.own.scatters_spellings();
        let tag = if is_canonical { self.tag(key) } else { self.tag_of(key.as_str()) }?;
        Ok(self.own.place_of(tag))
    }

    /// Withdraws what rows have refused in another partition.
    pub(crate) fn apply_refusals(&mut self, refusals: &[(Tag, Purpose)]) -> Result<()> {
        let now = self.logs.now()?;
        for (tag, purpose) in refusals {
            let held = self.hold(*tag)?;
            if held.record.consents().iter().any(|consent| consent.purpose.overlaps(purpose)) {
                held.unsettle().withdraw(Some(purpose), now);
                self.journal_withdrawal(*tag, Some(purpose.clone()));
            }
        }
        Ok(())
    }

    /// The partition of each row that has a key, unless none can.
    pub(crate) fn route(
        &mut self,
        fields: &[Field],
        rows: &Batch,
    ) -> Result<Option<Vec<Option<usize>>>> {
        let Some(id) = self.own.policy.key().filter(|_| rows.rows() > 0) else { return Ok(None) };
        let name = &self.state()?.schema.names()[id];
        let Some(place) = fields.iter().position(|field| same_name(&field.name, name)) else {
            return Ok(None);
        };
        let Subjects { distinct, of_rows } = Subjects::of(&rows.columns()[place]);
        let homes = distinct.iter().map(|key| self.home(key));
        let homes = homes.collect::<Result<Vec<_>, _>>()?;
        Ok(Some(of_rows.into_iter().map(|key| Some(homes[key? as usize])).collect()))
    }

    /// Checks that rows can go by the key that the policy now has, and had been going by `before`.
    pub(super) fn check_key(&mut self, before: Option<usize>) -> Result<()> {
        let (key, state) = (self.own.policy.key(), self.state()?);
        let why = match key {
            _ if state.partitions == 1 || key == before => return Ok(()),
            _ if state.rows.end > 0 => "cannot change once it has had rows",
            Some(id) if state.formula(id).is_some() => "cannot be a computed column",
            _ => return Ok(()),
        };
        let what = "the subject or partition_by of a stream of several partitions";
        Err(Error::Invalid(format!("{what} {why}")))
    }

    /// Brings its log, or that of one of its views, up to the `lead`.
    pub(crate) fn follow(&mut self, log: &str, lead: &Lead) -> Result<()> {
        for change in lead.changes_for(self.logs.state(log)?) {
            self.apply_to(log, change)?;
        }
        self.rebind_views()?;
        // Its longest window moves with its clock, as if it had taken rows.
        self.own.find_view(log).into_iter().for_each(|view| self.own.views[view].has_grown = true);
        self.logs.apply(log, Command::Follow(lead.clock, lead.last_timely))
    }
}
