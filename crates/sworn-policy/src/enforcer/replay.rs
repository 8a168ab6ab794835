//! Catching a restored backup up with the journal.

use foldhash::HashSet;
use sworn_engine::Command;
use sworn_query::{Alteration, ColumnDefinition, Privilege};
use sworn_types::schema::SEQ;
use sworn_types::{Field, Partition};

use super::{Enforcer, Governed};
use crate::consent::Consent;
use crate::erasure::{Erasure, Forgotten, fingerprints};
use crate::error::{Error, Result};
use crate::secret::Tag;
use crate::storage::Storage;

/// Makes an erasure again that a restored backup missed. Returns how many rows it took.
pub(crate) fn replay(
    enforcer: &mut Enforcer<'_, impl Storage>,
    Erasure { at, forgotten, .. }: &Erasure,
) -> Result<u64> {
    let removed = match forgotten {
        Forgotten::SubjectColumn(_) if enforcer.own.has_subject() => return Ok(0),
        Forgotten::SubjectColumn(column) => return readopt(enforcer, column).map(|()| 0),
        Forgotten::Subjects(_) | Forgotten::Consents(..) | Forgotten::Terms(..)
            if !enforcer.own.has_subject() =>
        {
            return Err(Error::NoSubject(enforcer.own.name.clone()));
        }
        Forgotten::Subjects(tags) => {
            enforcer.erase_subjects(&tags.iter().map(|tag| (*tag, None)).collect(), *at)?
        }
        Forgotten::Consents(tags, purpose) => {
            for tag in own_of(enforcer.own, tags) {
                enforcer.hold(tag)?.unsettle().withdraw(purpose.as_ref(), *at);
            }
            return Ok(0);
        }
        Forgotten::Terms(tags, consent) => {
            // The backup may lack rows and columns that there were by then.
            let state = enforcer.state()?;
            let known = |ids: &[usize]| {
                ids.iter().copied().filter(|&id| id < state.schema.types().len()).collect()
            };
            let consent = Consent {
                from: consent.from.min(state.rows.end),
                columns: consent.columns.as_deref().map(known),
                ..consent.clone()
            };
            for tag in own_of(enforcer.own, tags) {
                let mut held = std::mem::take(enforcer.hold(tag)?);
                held.unsettle().grant(consent.clone(), *at);
                enforcer.age(&mut held, enforcer.logs.now()?)?;
                enforcer.own.subjects.held.insert(tag, held);
            }
            return Ok(0);
        }
        Forgotten::Rows(tags, seqs) => {
            let (tags, secret) = (HashSet::from_iter(tags), enforcer.secret("row")?);
            let (blocks, mut numbers) = (enforcer.blocks_from(0)?, Vec::new());
            let ids = Vec::from_iter(0..enforcer.state()?.schema.types().len());
            enforcer.scan(&blocks, &ids, |this, rows| {
                let state = this.state()?;
                let fingerprint = fingerprints(&rows, &state.schema, &state.inputs(), &secret);
                for (row, &number) in rows.columns()[SEQ].words().iter().enumerate() {
                    // The same row under another number was loaded again afterwards.
                    let seq = this.own.partition.seq(number as u64);
                    if seqs.as_ref().is_none_or(|it| it.contains(seq))
                        && tags.contains(&fingerprint(row))
                    {
                        numbers.push(number as u64);
                    }
                }
                Ok(())
            })?;
            enforcer.retract(&numbers.into_iter().collect())?
        }
    };
    Ok(removed[0].1)
}

/// Gives the stream its subject again. That took dropping its views and its readers then too.
fn readopt(enforcer: &mut Enforcer<'_, impl Storage>, Field { name, ty }: &Field) -> Result<()> {
    if enforcer.state()?.schema.find(name).is_none() {
        let column = ColumnDefinition { name: name.clone(), ty: Some(*ty), formula: None };
        enforcer.alter(Alteration::Add(column))?;
    }
    // Only a later stream of the same name can have had another key. The rows stay where they are.
    if enforcer.own.partition.count > 1 {
        enforcer.own.policy.partition_by = enforcer.state()?.schema.find(name);
    }
    while let Some(view) =
        enforcer.own.views.first().map(|view| Partition::stream_of(&view.name).to_owned())
    {
        enforcer.drop_view(&view)?;
        enforcer.notice(format!("dropped the view {view}, which was made before it had a subject"));
    }
    enforcer.logs.catalogue().remove_grants(enforcer.own.slot, Privilege::Select, None, None)?;
    enforcer.logs.apply(&enforcer.own.name, Command::Publish(false))?;
    enforcer.notice(format!("its subject is {name:?} again, so it is read only through views"));
    enforcer.set_policy(&[("subject".into(), Some(name.clone()))])
}

fn own_of(partition: &Governed, subjects: &[Tag]) -> Vec<Tag> {
    subjects.iter().copied().filter(|&tag| partition.may_be_home_of(tag)).collect()
}
