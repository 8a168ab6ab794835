//! The rows of an answer, gathered into columns as they are verified.

use std::cell::RefCell;
use std::collections::HashSet;
use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchIterator, RecordBatchOptions, RecordBatchReader};
use arrow_schema::{DataType, Schema};
use sworn_client::{Answer, Error, Outlets};
use sworn_query::{Kind, Query, Question, Statement};
use sworn_types::{Field, Value};
use sworn_verify::{Partitions, Prefix, SignedHead, Verified};

use crate::column::{Column, Consumer};

/// Columns with distinct names. Once it is whole, each has at least one chunk.
#[derive(Default)]
pub(crate) struct Frame {
    pub(crate) columns: Vec<Column>,
    /// The number of rows in each chunk.
    chunks: Vec<usize>,
}

impl Frame {
    /// The answer that `ask` gets, with all its rows. A long scan's are packed as they arrive, so
    /// the verifier's limit on the rows that it holds does not apply to them.
    pub(crate) fn gather(
        outlets: Outlets<'_>,
        ask: impl FnOnce(Outlets<'_>) -> Result<Answer, Error>,
    ) -> Result<(Self, Answer), Error> {
        let frame = RefCell::new(Self::default());
        let mut rows = |prefix: Verified<Prefix>| {
            frame.borrow_mut().push(&prefix.0.fields, &prefix.0.rows);
            Ok(())
        };
        let (Outlets { proof, stop, .. }, restart) = (outlets, &|| drop(frame.take()));
        let (rows, restart) = (Some(&mut rows as _), Some(restart as _));
        let answer = ask(Outlets { proof, stop, rows, restart, progress: None })?;

        let (mut frame, verified) = (frame.take(), answer.verified());
        frame.push(&verified.table.fields, &verified.table.rows);
        let question = Question::parse(&verified.sql).map_err(Error::invalid)?;
        if let Statement::Select(query) = question.statement() {
            frame.learn_kinds(query, &verified.heads)?;
        }
        Ok((frame, answer))
    }

    /// Some rows that `query` gave at these states.
    pub(crate) fn of(
        (query, heads): (&Query, &[SignedHead]),
        fields: &[Field],
        rows: &[Vec<Value>],
    ) -> Result<Self, Error> {
        let mut frame = Self::default();
        frame.push(fields, rows);
        frame.learn_kinds(query, heads).map(|()| frame)
    }

    fn push(&mut self, fields: &[Field], rows: &[Vec<Value>]) {
        if self.chunks.is_empty() {
            let column = |(name, field): (_, &Field)| Column::new(name, field.ty, Kind::Plain);
            self.columns = distinct(fields).into_iter().zip(fields).map(column).collect();
        }
        for (place, column) in self.columns.iter_mut().enumerate() {
            column.push(&Vec::from_iter(rows.iter().map(|row| &row[place])));
        }
        self.chunks.push(rows.len());
    }

    /// Tells dates, local times and arrays from the types that they are held as.
    fn learn_kinds(&mut self, query: &Query, heads: &[SignedHead]) -> Result<(), Error> {
        let kinds = query.kinds(&Partitions::horizons(&Partitions::of(heads)));
        for (column, kind) in self.columns.iter_mut().zip(kinds.map_err(Error::invalid)?) {
            column.kind = kind;
        }
        Ok(())
    }

    pub(crate) fn len(&self) -> usize {
        self.chunks.iter().sum()
    }

    pub(crate) fn to_batches(
        &self,
        consumer: Consumer,
    ) -> Result<impl RecordBatchReader + Send + use<>, Error> {
        let (mut fields, mut columns) = (Vec::new(), Vec::new());
        for column in &self.columns {
            // Arrow's C interface ends a name there.
            if column.name.contains('\0') {
                let why =
                    format!("Arrow cannot name a column {:?}; rename it with AS", column.name);
                return Err(Error::invalid(why));
            }
            let arrays = column.to_arrays(consumer)?;
            let ty = arrays.first().map_or(DataType::Null, |array| array.data_type().clone());
            fields.push(arrow_schema::Field::new(&column.name, ty, true));
            columns.push(arrays.into_iter());
        }
        let schema = Arc::new(Schema::new(fields));
        let batches = Vec::from_iter(self.chunks.iter().map(|&rows| {
            let arrays = columns.iter_mut().filter_map(Iterator::next).collect();
            let options = RecordBatchOptions::new().with_row_count(Some(rows));
            RecordBatch::try_new_with_options(Arc::clone(&schema), arrays, &options)
        }));
        Ok(RecordBatchIterator::new(batches, schema))
    }
}

/// As in the command's files, the second `a` is `a_2`, unless that is taken.
fn distinct(fields: &[Field]) -> Vec<String> {
    let mut taken = HashSet::<String>::from_iter(fields.iter().map(|field| field.name.clone()));
    let mut seen = HashSet::new();
    let name = |Field { name, .. }: &Field| match seen.insert(name.clone()) {
        true => name.clone(),
        false => (2..)
            .map(|number| format!("{name}_{number}"))
            .find(|name| taken.insert(name.clone()))
            .unwrap_or_default(),
    };
    fields.iter().map(name).collect()
}
