//! The calls of the privacy page. Each is a statement of `sworn sql`, under its policy and audit.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value as Json, json};
use sworn_client::{Error, ErrorKind};
use sworn_query::script::quoted;
use sworn_query::{Alteration, Directive};
use sworn_verify::Attestation;

use super::access::Access;
use super::answer::{present, present_rows};
use crate::reply::legible;
use crate::subject::{SubjectReport, Whom};

/// What `SHOW POLICY` gives, which is the publisher's word: its statements read back, and the text of
/// any that cannot be, as when a stream is named like a keyword.
pub(super) fn directives(access: &Access) -> Result<(Vec<Directive>, Vec<String>), Error> {
    let (mut directives, mut unread) = (Vec::new(), Vec::new());
    for line in access.execute("SHOW POLICY")?.shown {
        match Directive::parse_all(&line) {
            Ok(parsed) => directives.extend(parsed.into_iter().map(|(directive, _)| directive)),
            Err(_) => unread.push(legible(&line)),
        }
    }
    Ok((directives, unread))
}

pub(super) fn policy(access: &Access, _: IgnoredAny) -> Result<Json, Error> {
    let [mut users, mut streams, mut views, mut grants] = [const { Vec::new() }; 4];
    let object = |options: Vec<(String, String)>| {
        Json::from_iter(options.into_iter().map(|(name, value)| (name, legible(&value))))
    };
    let (directives, unread) = directives(access)?;
    for directive in directives {
        match directive {
            Directive::CreateUser { name, is_superuser, options } => users.push(
                json!({ "name": name, "superuser": is_superuser, "options": object(options) }),
            ),
            Directive::AlterStream { name, alterations } => {
                let options = alterations.into_iter().filter_map(|alteration| match alteration {
                    Alteration::Set(option, value) => Some((option, value?)),
                    _ => None,
                });
                streams.push(json!({ "name": name, "options": object(options.collect()) }));
            }
            Directive::CreateView { name, options, sql } => views
                .push(json!({ "name": name, "options": object(options), "sql": legible(&sql) })),
            Directive::Grant(grant) => grants.push(json!({
                "privileges": Vec::from_iter(grant.privileges.iter().map(|own| own.word())),
                "stream": grant.stream,
                "users": grant.users,
                "until": grant.until.map(|until| until.to_string()),
                "may_grant": grant.may_grant,
            })),
            _ => {}
        }
    }
    Ok(
        json!({ "users": users, "streams": streams, "views": views, "grants": grants, "unread": unread }),
    )
}

fn reports(access: &Access, whom: &Whom) -> Result<Vec<SubjectReport>, Error> {
    let shown = access.execute(&whom.statement("SHOW")?)?.shown;
    shown.iter().map(|text| SubjectReport::parse(text)).collect()
}

/// Each stream's report, with the subject's first rows there and the reads that may have reached any.
pub(super) fn subject(access: &Access, whom: Whom) -> Result<Json, Error> {
    let ask = |sql: &str| access.query(sql, true);
    let look_up = |report: SubjectReport| {
        let (trail, reads) = report.reads(&ask)?;
        let rows = report.row_queries().first().map(|sql| ask(sql)).transpose()?;
        Ok(json!({
            "rows": rows.map(|rows| present(&rows, access)),
            "reads": present_rows(&trail, &reads, access),
            "report": report.0,
        }))
    };
    reports(access, &whom)?.into_iter().map(look_up).collect()
}

/// What `sworn subject export` prints.
pub(super) fn export(access: &Access, whom: Whom) -> Result<Json, Error> {
    let mut text = String::new();
    for report in reports(access, &whom)? {
        report.export(&|sql| access.query(sql, true), &mut |line| {
            text.extend([&line, "\n"]);
            Ok(())
        })?;
    }
    Ok(json!({ "text": text }))
}

#[derive(Deserialize)]
pub(super) struct Consent {
    stream: String,
    subject: String,
    purpose: String,
    is_granted: bool,
    #[serde(default)]
    includes_past: bool,
    /// The limits of a consent that is given, as `GRANT CONSENT` takes them.
    until: Option<String>,
    retention: Option<String>,
    columns: Option<String>,
    #[serde(default)]
    exact: bool,
}

impl Consent {
    fn statement(&self) -> Result<String, Error> {
        sworn_engine::check_name(&self.stream).map_err(Error::invalid)?;
        let (purpose, subject) = (quoted(&self.purpose), quoted(&self.subject));
        let what = format!("CONSENT ON {} FOR {purpose} FROM {subject}", self.stream);
        if !self.is_granted {
            return Ok(format!("REVOKE {what}{}", if self.exact { " EXACTLY" } else { "" }));
        }
        let past = self.includes_past.then(|| " INCLUDING PAST".to_owned());
        let until = self.until.as_ref().map(|time| format!(" UNTIL {}", quoted(time)));
        let limits = [("retention", &self.retention), ("columns", &self.columns)];
        let limits = limits.map(|(name, value)| {
            value.as_ref().map(|value| format!(" WITH ({name} = {})", quoted(value)))
        });
        let terms = [past, until].into_iter().chain(limits).flatten();
        Ok(format!("GRANT {what}{}", String::from_iter(terms)))
    }
}

pub(super) fn consent(access: &Access, consent: Consent) -> Result<Json, Error> {
    let outcome = access.execute(&consent.statement()?)?;
    Ok(json!({ "notice": legible(&outcome.notices.join("\n")) }))
}

#[derive(Deserialize)]
pub(super) struct Erasure {
    #[serde(flatten)]
    whom: Whom,
    /// The subject, typed a second time.
    confirmation: String,
}

pub(super) fn erase(access: &Access, erasure: Erasure) -> Result<Json, Error> {
    if erasure.confirmation != erasure.whom.subject {
        return Err(Error::invalid("nothing is erased, as the confirmation is not the subject"));
    }
    let outcome = access.execute(&erasure.whom.statement("ERASE")?)?;
    if let Err(why) = Attestation::Receipt.open(&outcome.receipts.concat(), access.key()) {
        let why = format!("the publisher took the erasure, but its receipt is rejected: {why}");
        return Err(Error::new(ErrorKind::Rejected, why));
    }
    Ok(json!({ "notice": legible(&outcome.notices.join("\n")) }))
}
