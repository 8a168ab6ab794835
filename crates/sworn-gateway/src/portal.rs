//! A statement with its parameters, and then with its rows. A cursor is one too.

use std::rc::Rc;

use pgwire::error::ErrorInfo;
use pgwire::messages::data::DataRow;
use sworn_client::{Answer, verdict};
use sworn_query::{Question, Zone};
use sworn_types::Value;
use sworn_verify::Partitions;

use super::catalogue::Catalogue;
use super::cursor::Motion;
use super::error::{Error, State};
use super::prepared::Prepared;
use super::settings::Settings;
use super::statement::{self, Statement};
use super::template::Argument;
use super::types::Column;
use super::values::{self, Formats};
use super::{Source, describe};

pub(super) struct Portal {
    pub(super) prepared: Rc<Prepared>,
    pub(super) formats: Formats,
    pub(super) life: Life,
    arguments: Vec<Argument>,
    answer: Option<(Vec<Column>, Rows)>,
    /// The number of the row that it is on, from 1.
    position: usize,
}

/// How long a portal lasts.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Life {
    Transaction,
    /// A cursor `WITH HOLD` outlives its transaction only if that is committed.
    ToBeHeld,
    Held,
}

enum Rows {
    Verified(Box<Answer>),
    /// Settings, the catalogue, or what was fetched from a cursor.
    Own(Vec<Vec<Value>>),
}

impl Rows {
    fn all(&self) -> &[Vec<Value>] {
        match self {
            Self::Verified(answer) => &answer.verified().table.rows,
            Self::Own(rows) => rows,
        }
    }
}

impl Portal {
    pub(super) fn new(prepared: Rc<Prepared>, arguments: Vec<Argument>, formats: Formats) -> Self {
        Self { prepared, formats, life: Life::Transaction, arguments, answer: None, position: 0 }
    }

    /// A portal for the query within this one's statement, with the same arguments.
    pub(super) fn inner(&self, query: Rc<Statement>, formats: Formats) -> Result<Self, Error> {
        Ok(Self::new(Prepared::new(query, &[])?.into(), self.arguments.clone(), formats))
    }

    /// Gets the whole answer, unless it has it or has none to get. Returns the notices that go with it.
    pub(super) fn open(
        &mut self,
        source: &Source,
        settings: &mut Settings,
    ) -> Result<Vec<ErrorInfo>, Error> {
        let (columns, rows) = match &*self.prepared.statement {
            _ if self.answer.is_some() => return Ok(Vec::new()),
            Statement::Show(name) => {
                let (column, value) = settings.show(name)?;
                (vec![column], Rows::Own(vec![vec![value]]))
            }
            Statement::Catalogue(template) => {
                let sql = template.fill(&self.arguments, settings)?;
                let (columns, rows) = Catalogue::new(source, settings)?.query(&sql)?;
                for (name, value, is_local) in statement::configured(&sql)? {
                    (!rows.is_empty())
                        .then(|| settings.set(&name, Some(&value), is_local))
                        .transpose()?;
                }
                (columns, Rows::Own(rows))
            }
            Statement::Question(template) => {
                ask(&template.fill(&self.arguments, settings)?, source)?
            }
            _ => return Ok(Vec::new()),
        };
        let values = || rows.all().iter().flatten();
        // Most clients would end the text there, and show what is left as the value.
        if values().any(|it| matches!(it, Value::Text(text) if text.contains('\0'))) {
            let why = "the answer has text with a zero byte, which PostgreSQL's cannot hold; read it with `sworn query`";
            return Err(State::DATA_EXCEPTION.because(why));
        }
        let warning = |text: &str| State::WARNING.because(text).with_severity("WARNING");
        let mut notices = Vec::new();
        if let Rows::Verified(answer) = &rows {
            notices.extend(answer.warnings().iter().map(|text| warning(text)));
            if settings.wants_notices() {
                let verdict = verdict::of_answer(answer, &source.key);
                notices.push(State::SUCCESSFUL_COMPLETION.because(verdict).with_severity("NOTICE"));
            }
        }
        if values().any(values::is_too_fine) {
            notices.push(warning(
                "times are rounded down to microseconds; cast them to text for all their digits",
            ));
        }
        self.hold(columns, rows).map(|()| notices)
    }

    fn hold(&mut self, columns: Vec<Column>, rows: Rows) -> Result<(), Error> {
        self.formats.check(columns.len())?;
        let told = self.prepared.description.get().and_then(|told| told.columns.as_deref());
        let types = |columns: &[Column]| Vec::from_iter(columns.iter().map(Column::postgres));
        if told.is_some_and(|told| types(told) != types(&columns)) {
            let why =
                "the columns have changed since the statement was described; prepare it again";
            return Err(State::FEATURE_NOT_SUPPORTED.because(why));
        }
        self.answer = Some((columns, rows));
        Ok(())
    }

    pub(super) fn columns(&self) -> Option<&[Column]> {
        self.answer.as_ref().map(|(columns, _)| &**columns)
    }

    fn rows(&self) -> &[Vec<Value>] {
        self.answer.as_ref().map_or(&[], |(_, rows)| rows.all())
    }

    /// Moves, and returns the places of the rows that it meets.
    pub(super) fn go(&mut self, motion: Motion) -> Vec<usize> {
        let rows = self.rows().len();
        motion.apply(&mut self.position, rows)
    }

    /// Takes as its own answer the rows that a cursor meets.
    pub(super) fn fetch(&mut self, cursor: &mut Self, motion: Motion) -> Result<(), Error> {
        let rows =
            cursor.go(motion).into_iter().map(|place| cursor.rows()[place].clone()).collect();
        self.hold(cursor.columns().unwrap_or_default().to_vec(), Rows::Own(rows))
    }

    /// The row at a place that [`go`](Self::go) gave.
    pub(super) fn encode(&self, place: usize, zone: Zone) -> Result<DataRow, Error> {
        self.formats.encode(&self.rows()[place], self.columns().unwrap_or_default(), zone)
    }
}

fn ask(sql: &str, source: &Source) -> Result<(Vec<Column>, Rows), Error> {
    let question = Question::parse(sql).map_err(|why| State::SYNTAX_ERROR.because(why))?;
    let answer = source.query(sql)?;
    let (fields, heads) = (&answer.verified().table.fields, &answer.verified().heads);
    let columns = match question.statement() {
        sworn_query::Statement::Select(query) => {
            describe::columns(query, fields, &Partitions::horizons(&Partitions::of(heads)))?
        }
        _ => Column::all(fields, &[]),
    };
    Ok((columns, Rows::Verified(answer.into())))
}
