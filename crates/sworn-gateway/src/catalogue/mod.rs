//! PostgreSQL's catalogue, in which clients look streams up as tables.
//!
//! Its queries run on Sworn's own evaluator, over constant tables. All that those hold of streams
//! is from a verified `SHOW STREAMS`.

mod tables;

use std::cell::OnceCell;
use std::rc::Rc;
use std::sync::LazyLock;
use std::time::{Duration, Instant, SystemTime};

use sworn_client::Answer;
use sworn_query::{
    Environment, EvalError, Macros, Query, Question, SqlError, Standalone, Statement, Unanswered,
    budget,
};
use sworn_types::Value;

pub(super) use self::tables::has;
use super::Source;
use super::error::{Error, State};
use super::settings::Settings;
use super::types::{self, Column};

pub(super) const ASYNCPG_TYPES: &str = include_str!("asyncpg.sql");

/// What one query may spend.
const MAX_TIME: Duration = Duration::from_secs(10);
const MAX_BYTES: usize = 256 << 20;

static MACROS: LazyLock<Result<Macros, SqlError>> =
    LazyLock::new(|| Macros::parse(include_str!("functions.sql")));

/// The catalogue as one statement sees it.
pub(super) struct Catalogue<'a> {
    source: &'a Source,
    settings: &'a Settings,
    /// With the tables that have been read so far.
    environment: Environment,
    listing: OnceCell<Answer>,
}

impl<'a> Catalogue<'a> {
    pub(super) fn new(source: &'a Source, settings: &'a Settings) -> Result<Self, Error> {
        let macros = MACROS.clone().map_err(|why| State::SYSTEM_ERROR.because(why))?;
        let named = || types::names().map(|(oid, name)| (oid.to_string(), name));
        let spelled =
            types::names().chain(types::aliases()).map(|(oid, name)| (name, oid.to_string()));
        let values = settings.all().map(|(name, value)| (name.to_lowercase(), value.to_owned()));
        let facts = settings.facts().into_iter().chain([
            ("_pid", settings.pid.to_string()),
            ("_settings", object(values)),
            ("_type_names", object(named())),
            ("_type_oids", object(spelled)),
        ]);
        let failures = [
            ("_no_such_setting", Err("there is no setting of that name")),
            ("_no_such_object", Err("there is no table, type or schema of that name")),
        ];
        let constants = facts.map(|(name, text)| (name, Ok(text))).chain(failures).collect();
        let environment = Environment { macros, constants, ..Environment::default() };
        Ok(Self { source, settings, environment, listing: OnceCell::new() })
    }

    /// The columns of a query's answer.
    pub(super) fn describe(&mut self, sql: &str) -> Result<Vec<Column>, Error> {
        self.plan(sql).map(|plan| columns(&plan))
    }

    pub(super) fn query(&mut self, sql: &str) -> Result<(Vec<Column>, Vec<Vec<Value>>), Error> {
        let plan = self.plan(sql)?;
        Ok((columns(&plan), evaluate(&plan)?))
    }

    fn plan(&mut self, sql: &str) -> Result<Standalone, Error> {
        let question = Question::parse(sql).map_err(|why| State::SYNTAX_ERROR.because(why))?;
        let Statement::Select(query) = question.statement() else {
            return Err(State::FEATURE_NOT_SUPPORTED.because("the catalogue only takes queries"));
        };
        if let Some(name) = query.streams().into_iter().find(|name| !has(name)) {
            return Err(State::FEATURE_NOT_SUPPORTED.because(format!(
                "the gateway's catalogue does not have {name:?}, and a stream cannot be read together with it"
            )));
        }
        // Other queries, such as a pool's `SELECT 1`, need no server.
        if ["regclass", "_privilege"].iter().any(|word| sql.to_lowercase().contains(word)) {
            let classes = self.classes()?;
            let oids = classes.iter().map(|(oid, name)| (name.to_lowercase(), oid.clone()));
            let maps = [("_class_oids", Ok(object(oids))), ("_class_names", Ok(object(classes)))];
            self.environment.constants.extend(maps);
        }
        self.bind(query)
    }

    fn bind(&mut self, query: &Query) -> Result<Standalone, Error> {
        for name in query.streams() {
            if !self.environment.tables.contains_key(name) {
                let table = self.table(name)?;
                self.environment.tables.insert(name.into(), table.into());
            }
        }
        let plan = query.over(&self.environment, SystemTime::now().into());
        plan.map_err(|why| State::SYNTAX_ERROR_OR_ACCESS_RULE_VIOLATION.because(why))
    }
}

fn columns(plan: &Standalone) -> Vec<Column> {
    Column::all(plan.fields(), plan.kinds())
}

fn evaluate(plan: &Standalone) -> Result<Vec<Vec<Value>>, Error> {
    let start = Instant::now();
    let allows = Rc::new(move |bytes| bytes <= MAX_BYTES && start.elapsed() <= MAX_TIME);
    match budget::within(allows, || plan.evaluate()) {
        Ok(Ok(table)) => Ok(table.rows),
        Ok(Err(Unanswered::Failed(why @ EvalError::TooLarge(..), _))) => {
            Err(State::PROGRAM_LIMIT_EXCEEDED.because(why))
        }
        Ok(Err(Unanswered::Failed(why, _))) => Err(State::DATA_EXCEPTION.because(why)),
        Ok(Err(Unanswered::Unjustified(_))) | Err(_) => {
            Err(State::PROGRAM_LIMIT_EXCEEDED.because("the query of the catalogue is too large"))
        }
    }
}

/// JSON, in which functions look names up.
fn object(entries: impl IntoIterator<Item = (String, String)>) -> String {
    serde_json::Value::from_iter(entries).to_string()
}
