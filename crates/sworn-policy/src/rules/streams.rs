//! Making and altering streams and views.

use std::collections::BTreeSet;

use sworn_engine::{Command, Definition, check_name};
use sworn_query::{Alteration, Options};
use sworn_types::Partition;

use super::applications::end_public_links;
use crate::audit::AUDIT;
use crate::draft::Draft;
use crate::error::Result;
use crate::policy::Policy;
use crate::report::counted;
use crate::restriction::Restriction;
use crate::storage::{LogEntry, Storage};

/// Starts each partition of a stream.
pub fn create_stream(
    draft: &mut Draft<impl Storage>,
    name: &str,
    definition: Definition,
) -> Result<()> {
    check_name(name)?;
    let moment = draft.logs.moment()?;
    Partition::all(definition.partitions()).try_for_each(|partition| {
        let own = definition.clone().for_partition(partition);
        draft.logs.apply_at(&partition.log_of(name), Command::Create(own), moment)
    })
}

pub(super) fn create_view(
    draft: &mut Draft<impl Storage>,
    name: &str,
    options: Options,
    sql: String,
) -> Result<()> {
    let source = sworn_query::ViewQuery::parse(&sql)?.source().to_owned();
    draft.logs.require_source(&source)?;
    check_name(name)?;
    let (moment, definition) = (draft.logs.moment()?, (options, sql));
    let counts = draft
        .enforcers(&source, |enforcer| enforcer.create_view(name, definition.clone(), moment))?;
    let [seen, taken, nameless] =
        std::array::from_fn(|place| counts.iter().map(|own| own[place]).sum::<u64>());
    let nameless = Some(nameless).filter(|&count| count > 0);
    let nameless = nameless.map(|count| format!("; {count} stay out for having no subject"));
    let warning = if taken == 0 && seen > 0 { "warning: " } else { "" };
    let source = draft.logs.state(&source)?.name.clone();
    draft.logs.notice(format!(
        "{warning}{name}: may use {taken} of the {} in {source}{}",
        counted(seen, "row"),
        nameless.unwrap_or_default()
    ));
    Ok(())
}

pub(super) fn alter_stream(
    draft: &mut Draft<impl Storage>,
    name: &str,
    alterations: Vec<Alteration>,
) -> Result<()> {
    let is_about_keeping = |alteration: &Alteration| matches!(alteration, Alteration::Set(option, value) if ["retention", "grace", "checkpoints"].contains(&option.as_str()) && !is_policy(option, value.as_ref()));
    if name.eq_ignore_ascii_case(AUDIT) && alterations.iter().all(is_about_keeping) {
        draft.logs.begin_trail()?;
    } else {
        draft.logs.require_source(name)?;
        // A restore must not bring back wider purposes or a longer retention.
        let restricts = |it: &Alteration| matches!(it, Alteration::Set(option, _) if ["purposes", "retention"].contains(&option.as_str()));
        draft.logs.outcome.restrictions.extend(
            alterations.iter().any(restricts).then(|| Restriction::Options(name.to_owned())),
        );
    }
    draft.enforcers(name, |enforcer| {
        let mut policy = Vec::new();
        for alteration in alterations.iter().cloned() {
            match alteration {
                Alteration::Set(option, value) if is_policy(&option, value.as_ref()) => {
                    policy.push((option, value))
                }
                alteration => enforcer.alter(alteration)?,
            }
        }
        enforcer.set_policy(&policy).and_then(|()| enforcer.tick())
    })?;
    end_public_links(draft, name)
}

pub(super) fn is_policy(option: &str, value: Option<&String>) -> bool {
    Policy::NAMES.contains(&option)
        || option == "retention"
            && value.is_some_and(|value| value.trim().eq_ignore_ascii_case("needed"))
}

/// Of some logs, the first partition of each stream, in order of name.
pub(super) fn by_name(mut logs: Vec<LogEntry>) -> impl Iterator<Item = LogEntry> {
    logs.sort_by_cached_key(|log| log.name.to_ascii_lowercase());
    logs.into_iter().filter(|log| !log.name.contains('.'))
}

/// Of some names of logs, that of the first partition of each stream, once.
pub(super) fn first_partitions(logs: impl Iterator<Item = String>) -> Vec<String> {
    let mut seen = BTreeSet::new();
    logs.filter(|log| !log.contains('.') && seen.insert(log.clone())).collect()
}
