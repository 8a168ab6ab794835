//! Changing the consents of the subjects in one partition, and journalling what that takes away.

use sworn_query::ConsentChange;

use super::Enforcer;
use super::spellings::named;
use crate::consent::Consent;
use crate::erasure::Forgotten;
use crate::error::Result;
use crate::purpose::Purpose;
use crate::secret::Tag;
use crate::storage::Storage;

impl<S: Storage> Enforcer<'_, S> {
    /// Makes the changes for the subjects whose rows are in this partition. Returns how many rows
    /// entered views, and how many left them.
    pub(crate) fn change_consents(
        &mut self,
        changes: &[ConsentChange],
        defers_past: bool,
    ) -> Result<[u64; 2]> {
        let (now, state) = (self.logs.now()?, self.state()?);
        let (end, schema) = (state.rows.end, state.schema.clone());
        for change in changes {
            let (purposes, columns) = self.own.resolve(change, &schema)?;
            let terms = |purpose: &Purpose| Consent {
                until: change.until,
                retention: change.retention,
                columns: columns.clone(),
                ..Consent::new(purpose.clone(), if change.includes_past { 0 } else { end })
            };
            for subject in &change.subjects {
                let subject = named(subject)?;
                if !(self.is_home_of(&subject)?
                    || self.own.scatters_spellings() && subject.has_variants())
                {
                    continue;
                }
                let tag = self.hold_subject(&subject)?;
                let mut held = std::mem::take(self.hold(tag)?);
                if change.is_granted {
                    for mut consent in purposes.iter().map(terms) {
                        if consent.has_terms() {
                            self.journal(Forgotten::Terms(vec![tag], consent.clone()));
                            held.unsettle();
                        } else if change.includes_past && defers_past && held.before.is_none() {
                            let next = self.own.policy.backfills + 1;
                            held.record.await_backfill(consent.purpose.clone(), next);
                            consent.from = end;
                        } else if change.includes_past {
                            held.unsettle();
                        }
                        held.record.grant(consent, now);
                    }
                } else {
                    for purpose in
                        purposes.iter().map(Some).chain(purposes.is_empty().then_some(None))
                    {
                        held.unsettle().withdraw(purpose, now);
                        self.journal_withdrawal(tag, purpose.cloned());
                    }
                }
                if held.before.is_some() {
                    self.age(&mut held, now)?;
                }
                self.own.subjects.held.insert(tag, held);
            }
        }
        Ok(self.review_subjects()?.moved())
    }

    pub(super) fn journal_withdrawal(&mut self, tag: Tag, purpose: Option<Purpose>) {
        self.journal(Forgotten::Consents(vec![tag], purpose));
    }

    /// Order matters, so an entry can be merged only with the one before it.
    fn journal(&mut self, forgotten: Forgotten) {
        use Forgotten::{Consents, Terms};
        let last =
            self.logs.outcome.forgotten.last_mut().filter(|(name, _)| *name == self.own.name);
        match (last, forgotten) {
            (Some((_, Consents(tags, own))), Consents(more, purpose)) if *own == purpose => {
                tags.extend(more)
            }
            (Some((_, Terms(tags, own))), Terms(more, consent)) if *own == consent => {
                tags.extend(more)
            }
            (_, forgotten) => self.logs.outcome.forgotten.push((self.own.name.clone(), forgotten)),
        }
    }
}
