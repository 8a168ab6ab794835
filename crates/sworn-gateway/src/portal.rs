//! A statement with its parameters, and then with its rows.

use std::rc::Rc;

use pgwire::error::ErrorInfo;
use pgwire::messages::data::DataRow;
use sworn_client::{Answer, verdict};
use sworn_query::{Question, Table};
use sworn_types::{Field, Value};

use super::error::{Error, State};
use super::prepared::Prepared;
use super::settings::Settings;
use super::statement::Statement;
use super::template::Argument;
use super::types::{self, Formats};
use super::{Source, catalogue};

pub(super) struct Portal {
    pub(super) prepared: Rc<Prepared>,
    pub(super) formats: Formats,
    arguments: Vec<Argument>,
    rows: Option<Rows>,
    sent: usize,
}

enum Rows {
    Verified(Box<Answer>),
    /// Settings and the catalogue, which hold no stream's rows.
    Own(Table),
}

impl Rows {
    fn table(&self) -> &Table {
        match self {
            Self::Verified(answer) => &answer.verified().table,
            Self::Own(table) => table,
        }
    }
}

impl Portal {
    pub(super) fn new(prepared: Rc<Prepared>, arguments: Vec<Argument>, formats: Formats) -> Self {
        Self { prepared, formats, arguments, rows: None, sent: 0 }
    }

    /// Gets the whole answer, unless it has it or has none to get. Returns the notices that go with it.
    pub(super) fn open(
        &mut self,
        source: &Source,
        settings: &Settings,
    ) -> Result<Vec<ErrorInfo>, Error> {
        let told = self.prepared.description.get().and_then(|told| told.fields.as_deref());
        let rows = match &self.prepared.statement {
            _ if self.rows.is_some() => return Ok(Vec::new()),
            Statement::Empty | Statement::Command(..) => return Ok(Vec::new()),
            Statement::Show(name) => Rows::Own(settings.show(name)?),
            Statement::Catalogue(template) => {
                let table = catalogue::query(&template.fill(&self.arguments)?, source, settings)?;
                Rows::Own(catalogue::conform(table, told.unwrap_or_default()))
            }
            Statement::Question(template) => {
                let sql = template.fill(&self.arguments)?;
                Question::parse(&sql).map_err(|why| State::SYNTAX_ERROR.because(why))?;
                Rows::Verified(source.query(&sql)?.into())
            }
        };
        let Table { fields, rows: values } = rows.table();
        self.formats.check(fields.len())?;
        if told.is_some_and(|told| !kinds(told).eq(kinds(fields))) {
            let why =
                "the columns have changed since the statement was described; prepare it again";
            return Err(State::FEATURE_NOT_SUPPORTED.because(why));
        }
        // Most clients would end the text there, and show what is left as the value.
        if values.iter().flatten().any(|it| matches!(it, Value::Text(text) if text.contains('\0')))
        {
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
        if values.iter().flatten().any(types::is_too_fine) {
            notices.push(warning(
                "times are rounded down to microseconds; cast them to text for all their digits",
            ));
        }
        self.rows = Some(rows);
        Ok(notices)
    }

    pub(super) fn fields(&self) -> Option<&[Field]> {
        self.rows.as_ref().map(|rows| &*rows.table().fields)
    }

    /// The next rows, up to this many.
    pub(super) fn take(&mut self, most: usize) -> impl ExactSizeIterator<Item = DataRow> {
        let rest = self.rows.as_ref().map_or(&[][..], |rows| &rows.table().rows[self.sent..]);
        let taken = &rest[..most.min(rest.len())];
        self.sent += taken.len();
        taken.iter().map(|row| self.formats.encode(row))
    }
}

fn kinds(fields: &[Field]) -> impl Iterator<Item = &'static str> {
    fields.iter().map(|field| types::postgres(field.ty).1)
}
