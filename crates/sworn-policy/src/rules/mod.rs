//! What each statement and each kind of input may do, across a stream's partitions.
//!
//! This file hands each statement of `sworn sql` to its rule, and puts it in the audit trail.

mod applications;
mod consent_files;
mod consents;
mod erasure;
mod grants;
mod linking;
mod receipts;
mod restore;
mod rollups;
mod rows;
mod show;
mod streams;
mod users;

use sworn_engine::Definition;
use sworn_query::{Directive, Refusal, redact};

pub use self::applications::{is_aggregator, require_writer};
pub use self::consent_files::{Consents, split_consents, take_consents};
use self::consents::change_consent;
use self::erasure::{
    delete, erase_from_dropped, erase_subject, note_dropping, report_unsearched, streams_to_search,
};
use self::grants::change_grant;
pub use self::grants::{held_grant, may_read, prune_grants, require_producer};
pub use self::linking::separate_old_readers;
pub use self::restore::{catch_up, why_closed};
pub use self::rows::{append, check_refusals, limit_refusals};
use self::show::show_policy;
pub use self::streams::create_stream;
use self::streams::{alter_stream, create_view, is_policy};
use self::users::{alter_user, create_user, drop_user};
use crate::audit::{Action, Event};
use crate::draft::Draft;
use crate::enforcer::subject_report;
use crate::error::{Error, Result};
use crate::storage::Storage;
use crate::user::User;

/// Runs the statements that were parsed from `sql` in the name of `user`,
/// and puts each in the audit trail.
pub fn run_script(
    draft: &mut Draft<impl Storage>,
    directives: Vec<(Directive, &str)>,
    sql: &str,
    user: &User,
) -> Result<()> {
    for (directive, text) in directives {
        let (action, stream) = match &directive {
            Directive::Consent { stream, .. } => (Action::Consent, Some(stream)),
            Directive::Delete { stream, .. } => (Action::Erasure, Some(stream)),
            Directive::EraseSubject { stream, .. } => (Action::Erasure, stream.as_ref()),
            Directive::ShowSubject { stream, .. } => (Action::Export, stream.as_ref()),
            Directive::Grant(grant) => (Action::Policy, Some(&grant.stream)),
            Directive::CreateStream { name, .. }
            | Directive::AlterStream { name, .. }
            | Directive::CreateRollup { stream: name, .. }
            | Directive::DropStream { name, .. }
            | Directive::CreateView { name, .. }
            | Directive::DropView { name, .. } => (Action::Policy, Some(name)),
            _ => (Action::Policy, None),
        };
        let event = Event::new(&user.name, action, draft.logs.now()?);
        let mut event = Event { stream: stream.cloned(), ..event };
        let is_change = !matches!(directive, Directive::ShowPolicy | Directive::ShowRollups);
        match direct(draft, directive, user, sql) {
            // Every word of a statement that ran is a keyword or a name.
            Ok(outcome) => {
                let statement = Some(redact(text, &|_| true));
                draft.logs.outcome.events.extend(is_change.then_some(Event {
                    statement,
                    outcome,
                    ..event
                }));
            }
            Err(Error::Refused(refusal)) => {
                event.stream.take_if(|name| !draft.logs.exists(name).unwrap_or(false));
                event.statement = Some(redact(text, &|_| false));
                event.outcome = Some(refusal.rule.to_owned());
                draft.logs.outcome.refusal = Some(Event { action: Action::Refusal, ..event });
                return Err(refusal.into());
            }
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// Returns what the audit trail should say came of it. It is a part of `script`.
fn direct(
    draft: &mut Draft<impl Storage>,
    directive: Directive,
    user: &User,
    script: &str,
) -> Result<Option<String>> {
    match directive {
        Directive::Grant(grant) => change_grant(draft, &grant, user)?,
        Directive::Consent { stream, change } => {
            return change_consent(draft, &stream, change, user).map(Some);
        }
        _ if !user.is_superuser => {
            let why = "only a superuser may run this statement; see CREATE USER … SUPERUSER";
            return Err(Refusal::new("superuser", why).into());
        }
        Directive::CreateStream { name, if_absent: true, .. } if draft.logs.exists(&name)? => {}
        Directive::CreateStream { name, columns, options, .. } => {
            let (policy, options): (Vec<_>, _) =
                options.into_iter().partition(|(option, value)| is_policy(option, Some(value)));
            create_stream(draft, &name, Definition::declare(&columns, &options)?)?;
            let policy =
                Vec::from_iter(policy.into_iter().map(|(option, value)| (option, Some(value))));
            draft.enforcers(&name, |enforcer| enforcer.set_policy(&policy))?;
        }
        Directive::AlterStream { name, alterations } => alter_stream(draft, &name, alterations)?,
        Directive::DropStream { name, if_present: true }
        | Directive::DropView { name, if_present: true }
            if !draft.logs.exists(&name)? => {}
        Directive::DropStream { name, .. } => {
            draft.logs.require_source(&name)?;
            note_dropping(draft, &name)?;
            // An enforcer needs the first partition, so that goes last.
            for log in draft.logs.logs_of(&name)?.into_iter().rev() {
                draft.enforcer(&log)?.drop_stream()?;
                draft.governed.remove(&log.to_ascii_lowercase());
            }
        }
        Directive::CreateView { name, options, sql } => create_view(draft, &name, options, sql)?,
        Directive::DropView { name, .. } => {
            let source = draft.logs.logs_of(&name).and_then(|_| draft.logs.source_of(&name))?;
            draft.enforcers(&source, |enforcer| enforcer.drop_view(&name))?;
        }
        Directive::CreateUser { name, is_superuser, options } => {
            let token = create_user(draft.logs.catalogue(), &name, is_superuser)?;
            draft.logs.outcome.report.tokens.push(token);
            let options = options.into_iter().map(|(option, value)| (option, Some(value)));
            alter_user(draft, &name, &Vec::from_iter(options), user)?
        }
        Directive::AlterUser { name, options } => alter_user(draft, &name, &options, user)?,
        Directive::DropUser { name, if_present } => drop_user(draft, &name, if_present)?,
        Directive::Delete { stream, condition } => {
            return delete(draft, &stream, &condition, script).map(Some);
        }
        Directive::EraseSubject { subject, stream, is_exact } => {
            let is_everywhere = stream.is_none();
            let names = streams_to_search(draft, &subject, stream, is_exact)?;
            if is_everywhere {
                erase_from_dropped(draft, &subject, &names)?;
            }
            return erase_subject(draft, &subject, &names, script).map(Some);
        }
        Directive::ShowSubject { subject, stream, is_exact } => {
            let names = streams_to_search(draft, &subject, stream, is_exact)?;
            for name in &names {
                let reports =
                    draft.enforcers(name, |enforcer| subject_report(enforcer, &subject))?;
                for report in reports.iter().flatten() {
                    let report = receipts::add_to_report(draft, (name, &subject), report)?;
                    draft.logs.outcome.report.shown.push(report);
                }
            }
            report_unsearched(draft, &names)?;
        }
        Directive::ShowPolicy => show_policy(draft)?,
        Directive::CreateRollup { name, stream, sql, if_absent } => {
            rollups::create_rollup(draft, &name, &stream, sql, if_absent)?
        }
        Directive::DropRollup { name, if_present } => {
            rollups::drop_rollup(draft, &name, if_present)?
        }
        Directive::ShowRollups => rollups::show_rollups(draft)?,
    }
    Ok(None)
}
