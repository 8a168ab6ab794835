//! The streams that a session may read, from their signed states. A list spends no quota.

use serde::Deserialize;
use serde_json::{Value as Json, json};
use sworn_client::{Answer, Error, ErrorKind};
use sworn_query::Question;
use sworn_types::schema::same_name;
use sworn_verify::{Partitions, Rejection, Retention};

use crate::access::Access;
use crate::reply::Problem;

const MAX_NEAR: usize = 5;

#[derive(Deserialize)]
pub(super) struct Place {
    #[serde(default)]
    at_publisher: bool,
}

pub(super) fn streams(access: &Access, Place { at_publisher }: Place) -> Result<Json, Error> {
    let listed = list(access, at_publisher)?;
    let streams = listed.iter().flat_map(|it| Partitions::listed(&it.verified().heads));
    Ok(streams.map(|stream| describe(&stream)).collect())
}

/// Nothing if a server lists none, which no signature can vouch for.
fn list(access: &Access, at_publisher: bool) -> Result<Option<Answer>, Error> {
    let nothing = Rejection::NothingSigned.to_string();
    match access.query("SHOW STREAMS", at_publisher) {
        Err(why) if why.kind() == ErrorKind::Failed && why.to_string().contains(&nothing) => {
            Ok(None)
        }
        listed => listed.map(Some),
    }
}

fn describe(stream: &Partitions<'_>) -> Json {
    let (state, schema) = (stream.first(), &stream.first().schema);
    let columns = schema.names().iter().zip(schema.types()).enumerate().map(|(id, (name, ty))| {
        json!({ "name": name, "type": ty.to_string(), "is_system": schema.is_system(id) })
    });
    let since = if state.settings.ages_by_event { "event time" } else { "arrival" };
    let retention = match state.settings.retention {
        Retention::Forever => None,
        Retention::Rows(count) => Some(format!("the newest {count} rows")),
        Retention::Age(age) => Some(format!("each row for {age} from its {since}")),
    };
    json!({
        "name": state.stream(),
        "columns": Vec::from_iter(columns),
        "time": schema.names()[schema.time()],
        "partitions": state.partitions,
        "first_row": state.rows.start,
        "is_view": state.view.is_some(),
        "application": state.application.as_ref().map(|application| &application.name),
        "retention": retention,
    })
}

/// Why a query failed, in a user's terms if that is for a stream which is not listed. A server
/// tells nobody whether such a stream exists, and nor does this.
pub(super) fn explain(access: &Access, sql: &str, at_publisher: bool, error: Error) -> Problem {
    let (Ok(question), message) = (Question::parse(sql), error.to_string().to_lowercase()) else {
        return error.into();
    };
    let is_blamed = |name: &&str| message.contains(&format!("{:?}", name.to_lowercase()));
    let blamed = Vec::from_iter(question.streams().into_iter().filter(is_blamed));
    if blamed.is_empty() || matches!(error.kind(), ErrorKind::Rejected | ErrorKind::Stale) {
        return error.into();
    }
    let Ok(listed) = list(access, at_publisher) else { return error.into() };
    let streams = listed.iter().flat_map(|it| Partitions::listed(&it.verified().heads));
    let names = Vec::from_iter(streams.map(|stream| stream.first().stream()));
    match blamed.into_iter().find(|name| !names.iter().any(|own| same_name(own, name))) {
        Some(name) => Problem::Unlisted { stream: name.into(), near: near(name, &names), error },
        None => error.into(),
    }
}

/// Those of `names` that are a few slips from `typed`, or hold it or are held in it, nearest first.
fn near(typed: &str, names: &[&str]) -> Vec<String> {
    let typed = typed.to_lowercase();
    let rank = |name: &&str| {
        let own = name.to_lowercase();
        let slips = strsim::osa_distance(&typed, &own);
        let is_near = slips <= 1 + own.len() / 4 || own.contains(&typed) || typed.contains(&own);
        is_near.then(|| (slips, (*name).to_owned()))
    };
    let mut ranked = Vec::from_iter(names.iter().filter_map(rank));
    ranked.sort();
    ranked.into_iter().take(MAX_NEAR).map(|(_, name)| name).collect()
}
