//! `SHOW POLICY`.

use sworn_query::Privilege;

use crate::draft::Draft;
use crate::error::Result;
use crate::grants::PUBLIC;
use crate::storage::{LogEntry, Storage};
use crate::user::User;

/// Shows the users, and each stream's policy, views and grants, as statements.
pub(super) fn show_policy(draft: &mut Draft<impl Storage>) -> Result<()> {
    draft.logs.catalogue().await_all_logs()?;
    let users = draft.logs.catalogue().users()?;
    let mut shown = Vec::new();
    for User { name, is_superuser, account, .. } in &users {
        let kind = if *is_superuser { " SUPERUSER" } else { "" };
        shown.push(match account.describe().as_str() {
            "" => format!("CREATE USER {name}{kind};"),
            options => format!("CREATE USER {name}{kind} WITH ({options});"),
        });
    }
    let name_of =
        |id: i64| users.iter().find(|user| user.id == id).map_or("PUBLIC", |user| &user.name);
    for LogEntry { name, .. } in draft.logs.catalogue().logs()? {
        if name.contains('.') || !draft.logs.exists(&name)? {
            continue;
        }
        let (source, slot) = (draft.logs.source_of(&name)?, draft.logs.slot(&name)?);
        let each = draft.enforcers(&source, |enforcer| enforcer.describe(&name))?;
        let remark = match each.iter().map(|(_, nameless)| nameless).sum() {
            0u64 => String::new(),
            count => format!(" -- left out for having no subject: {count}"),
        };
        // A partition forgets the purposes under which it got no rows.
        let fullest = each.into_iter().map(|(lines, _)| lines).max_by_key(Vec::len);
        shown.extend(fullest.into_iter().flatten().map(|line| line + &remark));
        for privilege in [Privilege::Select, Privilege::Insert] {
            for grant in draft.logs.catalogue().grants(slot, privilege)? {
                let until =
                    grant.until.map(|until| format!(" UNTIL '{until}'")).unwrap_or_default();
                let option =
                    if grant.may_grant && grant.user != PUBLIC { " WITH GRANT OPTION" } else { "" };
                let grantor =
                    grant.grantor.map(|id| format!(" -- from {}", name_of(id))).unwrap_or_default();
                let privilege = privilege.word().to_ascii_uppercase();
                // After ON, these two words only say what kind of name follows.
                let is_kind = ["stream", "view"].iter().any(|kind| name.eq_ignore_ascii_case(kind));
                let kind = if is_kind { "STREAM " } else { "" };
                let user = name_of(grant.user);
                shown.push(format!(
                    "GRANT {privilege} ON {kind}{name} TO {user}{until}{option};{grantor}"
                ));
            }
        }
    }
    draft.logs.outcome.report.shown.extend(shown);
    Ok(())
}
