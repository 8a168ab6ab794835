//! Declaring, dropping and showing roll-ups.

use sworn_engine::{Command, check_name};
use sworn_query::Alteration;
use sworn_types::schema::same_name;
use sworn_verify::{Author, State};

use super::streams::by_name;
use crate::audit::AUDIT;
use crate::draft::Draft;
use crate::error::{Error, Result};
use crate::storage::Storage;

/// A roll-up's name is its own among those of every stream and view.
pub(super) fn create_rollup(
    draft: &mut Draft<impl Storage>,
    name: &str,
    stream: &str,
    sql: String,
    if_absent: bool,
) -> Result<()> {
    check_name(name)?;
    if stream.eq_ignore_ascii_case(AUDIT) {
        draft.logs.require_source(stream)?;
    } else if let Some(stream) = stream_with(draft, name)? {
        let exists = Error::RollupExists { name: name.to_owned(), stream };
        return if if_absent { Ok(()) } else { Err(exists) };
    }
    alter(draft, stream, Alteration::Rollup(name.to_owned(), Some(sql)))
}

pub(super) fn drop_rollup(
    draft: &mut Draft<impl Storage>,
    name: &str,
    if_present: bool,
) -> Result<()> {
    match stream_with(draft, name)? {
        Some(stream) => alter(draft, &stream, Alteration::Rollup(name.to_owned(), None)),
        None if if_present => Ok(()),
        None => Err(Error::NoSuchRollup(name.to_owned())),
    }
}

/// Shows each as the statement that would declare it or, if none did, as a comment.
pub(super) fn show_rollups(draft: &mut Draft<impl Storage>) -> Result<()> {
    for row in sworn_verify::rollups(states(draft)?.iter()).rows {
        let [name, _, kind, sql] = std::array::from_fn(|place| row[place].to_string());
        draft.logs.outcome.report.shown.push(match kind.as_str() {
            "declared" => format!("CREATE ROLLUP {name} AS {sql};"),
            _ => format!("-- {kind}: {sql}"),
        });
    }
    Ok(())
}

fn alter(draft: &mut Draft<impl Storage>, stream: &str, alteration: Alteration) -> Result<()> {
    draft
        .logs
        .logs_of(stream)?
        .iter()
        .try_for_each(|log| draft.arrange(log, Command::Alter(alteration.clone())))
}

fn stream_with(draft: &mut Draft<impl Storage>, name: &str) -> Result<Option<String>> {
    let is_it = |author: &Author| matches!(author, Author::Declared(own) if same_name(own, name));
    let has_it = |state: &State| state.layout.rollups.iter().any(|it| is_it(&it.author));
    Ok(states(draft)?.into_iter().find(has_it).map(|state| state.name))
}

/// That of the first partition of each stream and view.
fn states(draft: &mut Draft<impl Storage>) -> Result<Vec<State>> {
    draft.logs.catalogue().await_all_logs()?;
    let mut states = Vec::new();
    for log in by_name(draft.logs.catalogue().logs()?) {
        if log.name != AUDIT && draft.logs.exists(&log.name)? {
            states.push(draft.logs.stream(&log.name)?.1.clone());
        }
    }
    Ok(states)
}
