//! Carrying out the statements that make a change, as far as that needs no catalogue.

use std::sync::Arc;

use sworn_engine::{Command, Definition};
use sworn_policy::{Account, BoundView, Policy, Support, View};
use sworn_query::{Alteration, Condition, Directive, Question};
use sworn_types::schema::SEQ;
use sworn_types::{Batch, Partition, Value};
use sworn_verify::State;

use crate::log::{Log, now};
use crate::questions::QUESTIONS;
use crate::samples::{Sample, appending};
use crate::stream::{Stream, is_rejected};

/// Each further one only repeats the work, and signs more.
const MAX_PARTITIONS: u32 = 3;

pub(crate) const SEEDS: [&str; 15] = [
    "CREATE ROLLUP r AS SELECT item, floor(price / 2), count(*) FILTER (WHERE paid), sum(price * qty) FROM s GROUP BY 1, 2; \
     DROP ROLLUP IF EXISTS r; SHOW ROLLUPS",
    "CREATE STREAM IF NOT EXISTS s (ts TIMESTAMP(9), n INTEGER, d DECIMAL(38, 9), b BYTEA, \
     v DECIMAL(18, 2) GENERATED ALWAYS AS (d * n) STORED) WITH (index = 'n, d', block = '2', layout = 'emkd')",
    "CREATE STREAM s (a TEXT, t AS lower(a)) WITH (time = '_arrival', partitions = 2, retention = '30 days', \
     retention_by = 'event', lateness = '2 seconds', idle = '5 seconds', max_delay = '1s', grace = '1 hour')",
    "ALTER STREAM s ADD COLUMN IF NOT EXISTS half DOUBLE AS qty / 2.0, ALTER qty SET DATA TYPE DECIMAL(38, 2)",
    "ALTER STREAM s SET (retention = '4 rows', index = 'item', layout = 'dmkd', evolve = 'true'), RESET (idle)",
    "ALTER STREAM s SET (subject = 'item', purposes = 'essential.service (contract), analytics', collect = 'needed')",
    "CREATE VIEW v WITH (purpose = 'analytics', max_window = '7 days', max_sample = 0.5) AS \
     SELECT ts, hash(item) AS who, bucket(price, 10) AS band, blur(item, item) AS b FROM s WHERE qty < 5",
    "CREATE VIEW v WITH (purpose = 'analytics') AS SELECT *, qty + 1 AS more, hash(price) AS p FROM s",
    "CREATE VIEW v WITH (purpose = 'analytics', min_group = 2, counted_by = 'n') AS \
     SELECT item, count(*) AS n, avg(price) AS mean FROM TUMBLE(s, ts, INTERVAL '1 hour') GROUP BY window_start, item",
    "DELETE FROM s WHERE item IN ('tea', 'x') OR price * qty > 3 AND ts < now()",
    "CREATE USER a WITH (mirror = 'https://m.example', watches = 3); ALTER USER a RESET (queries); DROP USER a",
    "GRANT SELECT, INSERT ON s TO lab, PUBLIC UNTIL '2030-01-01' WITH GRANT OPTION; REVOKE SELECT ON s FROM lab",
    "GRANT CONSENT ON s FOR 'analytics' FROM 'c17', 18 INCLUDING PAST WITH (retention = '1 day')",
    "REVOKE CONSENT ON s FOR 'analytics' FROM 'é'; ERASE SUBJECT 'c17' ON s;\nSHOW SUBJECT 7; SHOW POLICY",
    "DROP STREAM IF EXISTS s; DROP VIEW v",
];

pub(crate) fn run(sample: &Sample, sql: &str) {
    let directives = match Directive::parse_all(sql) {
        Ok(directives) => directives,
        Err(error) => return drop(error.to_string()),
    };
    assert!(Directive::opens(sql), "{sql}");
    for (directive, text) in directives {
        // The audit trail has this text in place of the statement.
        assert_eq!(Directive::parse_all(text), Ok(vec![(directive.clone(), text)]), "{sql}");
        match directive {
            Directive::CreateStream { columns, options, .. } => {
                let definition = Definition::declare(&columns, &options).ok();
                let created = definition.filter(|it| it.partitions() <= MAX_PARTITIONS).and_then(
                    |definition| Stream::create(&definition, Arc::clone(&sample.stream.keys)).ok(),
                );
                created.into_iter().for_each(|stream| fill(stream, &Log::default()));
            }
            Directive::AlterStream { alterations, .. } => alter(sample, alterations),
            Directive::CreateRollup { name, sql, .. } => {
                alter(sample, vec![Alteration::Rollup(name, Some(sql))])
            }
            Directive::CreateView { options, sql, .. } => drop(view(sample, sql, options)),
            Directive::Delete { condition, .. } => drop(delete(sample, &condition)),
            Directive::CreateUser { options, .. } => {
                let mut account = Account::default();
                options.iter().for_each(|(name, value)| drop(account.set(name, Some(value))));
            }
            _ => {}
        }
    }
}

fn alter(sample: &Sample, alterations: Vec<Alteration>) {
    let (mut stream, mut commands, mut options) = (sample.stream.clone(), Vec::new(), Vec::new());
    for alteration in alterations {
        match alteration {
            Alteration::Set(name, value) if Policy::NAMES.contains(&name.as_str()) => {
                options.push((name, value))
            }
            alteration => commands.push(Command::Alter(alteration)),
        }
    }
    let state = stream.last().state();
    let _ = Policy::default().set(&options, &state.schema, (state.partition(), state.rows.end));
    if !commands.is_empty() && stream.write(&commands).is_ok() {
        fill(stream, sample.stream.last());
    }
}

/// A stream that takes rows must then convince a reader, and a mirror.
fn fill(mut stream: Stream, mirror: &Log) {
    let rows = appending(stream.last(), 0..5);
    if stream.write(&[rows, Command::Tick, Command::Cover]).is_ok() {
        let outcome = stream.verify(&stream.prove(&QUESTIONS[0]).unwrap(), &QUESTIONS[0]);
        assert!(!is_rejected(&outcome), "{outcome:?}");
        mirror.follow(stream.last(), &stream.keys).map(drop).unwrap();
    }
}

fn rows(sample: &Sample) -> (State, Batch) {
    (sample.stream.last().state(), sample.stream.last().rows())
}

/// A view gives the columns that it declares.
fn view(sample: &Sample, sql: String, options: Vec<(String, String)>) -> Option<()> {
    let ((State { schema, .. }, rows), policy) = (rows(sample), Policy::default());
    let view = View::new(sql, options, schema.types().len(), [7; 32]).ok()?;
    let bound = BoundView::new(view, &schema, &policy).ok()?;
    bound.projection.condition.test(&rows);
    let (fields, columns) = match &bound.statistics {
        None => (bound.projection.fields(), bound.show(&rows, &vec![None; rows.rows()])),
        Some(statistics) => {
            let mut evaluation = statistics.begin();
            statistics.add(&mut evaluation, &rows);
            let groups = statistics.finish(evaluation, 0..now().nanos()).ok()?;
            let mut support = Support::new(bound.view.min_group(&policy));
            statistics.divide(&rows, |group, subject, parts| support.add(group, subject, parts));
            let (released, _) = bound.view.releasable(statistics, groups, support).unwrap();
            (statistics.fields(), released.into_columns())
        }
    };
    let types = Vec::from_iter(columns.iter().map(|column| column.ty()));
    assert_eq!(Vec::from_iter(fields.iter().map(|field| field.ty)), types);
    Some(())
}

/// `DELETE` takes the rows that `SELECT` shows.
fn delete(sample: &Sample, text: &str) -> Option<()> {
    let (state, rows) = rows(sample);
    let condition = Condition::new(text, &state.schema, now()).ok()?;
    let (meets, None) = condition.test(&rows) else { return None };
    let taken = rows.filter(&meets);
    assert!(taken.rows() == 0 || condition.may_hold(&state.root.as_ref()?.commitment.summary));
    let question = Question::parse(&format!("SELECT _seq FROM s WHERE ({text}\n)")).ok()?;
    let stream = Some(&sample.stream).filter(|_| state.partition() == Partition::ONLY)?;
    let shown = stream.verify(&stream.prove(&question).unwrap(), &question).ok()?;
    let mut taken: Vec<Value> =
        (0..taken.rows()).map(|row| taken.columns()[SEQ].value(row)).collect();
    taken.sort();
    assert_eq!(shown.rows.concat(), taken, "{text}");
    Some(())
}
