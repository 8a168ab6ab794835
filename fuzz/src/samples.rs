//! Small streams that have, between them, every layout, type and kind of history.

use std::ops::Range;
use std::sync::{Arc, LazyLock};

use sworn_engine::{Cause, Command, Definition};
use sworn_query::{Alteration, Directive};
use sworn_types::time::SECOND;
use sworn_types::{Batch, Decimal, Field, Timestamp, Type, Value};

use crate::log::{Keys, Log, now};
use crate::openings::Openings;
use crate::stream::Stream;

/// Those of the project's SQL cases, so that each of them is a seed.
const COLUMNS: &str =
    "ts TIMESTAMP, item TEXT, qty INTEGER, price DECIMAL(6, 2), weight DOUBLE, paid BOOLEAN";
const WIDENING: &str = "ALTER STREAM s ALTER price TYPE DECIMAL(30, 4), ALTER ts TYPE TIMESTAMP(9), \
    ADD tag BYTEA, ADD twice AS price * 2";

const ROLLUPS: [&str; 2] = [
    "SELECT item, paid, sum(price), stddev(weight), min(ts) FROM s GROUP BY 1, 2",
    "SELECT qty, date_trunc('hour', ts), sum(qty + 1), max(item) FROM s GROUP BY 1, 2",
];

/// A stream, with what an adversary and an oracle need of it.
pub(crate) struct Sample {
    pub(crate) stream: Stream,
    /// A mirror of its last partition, which stopped halfway.
    pub(crate) behind: Log,
    pub(crate) openings: Openings,
}

/// Each has keys of its own, or one's proof would be a true answer about another.
pub(crate) static SAMPLES: LazyLock<Vec<Sample>> = LazyLock::new(|| {
    let erase = Command::Remove([1..2, 8..16].into_iter().collect(), Cause::Erasure);
    let expire = alterations("ALTER STREAM s SET (retention = '25 rows', checkpoints = '2')");
    let rollups = ROLLUPS.iter().zip(["a", "b"]);
    let rollups = rollups
        .map(|(sql, name)| Command::Alter(Alteration::Rollup(name.into(), Some(sql.to_string()))));
    let rollups = Vec::from_iter(rollups.chain([erase.clone()]));
    vec![
        Sample::new(1, "layout = 'dmkd', index = 'price', block = '2'", 3, &[]),
        Sample::new(2, "index = 'qty'", 100, &[]),
        Sample::new(3, "layout = 'dmkd', index = 'item', block = '140'", 75, &[]),
        Sample::new(
            4,
            "layout = 'emkd', index = 'weight', block = '8'",
            18,
            &[alterations(WIDENING), vec![erase]].concat(),
        ),
        Sample::new(5, "layout = 'tm', index = 'qty', block = '8'", 20, &expire),
        Sample::new(6, "layout = 'tmkd', block = '16', partitions = '2'", 10, &[Command::Weigh]),
        Sample::new(
            7,
            "index = 'qty', block = '8', tuning = '1000%'",
            300,
            &[alterations(WIDENING), rollups].concat(),
        ),
    ]
});

impl Sample {
    /// Has `half` of its rows, then the `changes`, then the other half.
    fn new(secret: u8, options: &str, half: usize, changes: &[Command]) -> Self {
        let sql = format!("CREATE STREAM s ({COLUMNS}) WITH ({options})");
        let Directive::CreateStream { columns, options, .. } = directive(&sql) else {
            unreachable!()
        };
        let definition = Definition::declare(&columns, &options).unwrap();
        let mut stream = Stream::create(&definition, Arc::new(Keys::new(secret))).unwrap();
        stream.write(&[appending(stream.last(), 0..half), Command::Cover]).unwrap();
        let behind = Log::default().follow(stream.last(), &stream.keys).unwrap();
        stream.write(changes).unwrap();
        let rest = appending(stream.last(), half..2 * half);
        stream.write(&[rest, Command::Tick, Command::Cover]).unwrap();
        Self { openings: Openings::of(&stream), stream, behind }
    }
}

fn directive(sql: &str) -> Directive {
    Directive::parse_all(sql).unwrap().remove(0).0
}

fn alterations(sql: &str) -> Vec<Command> {
    let Directive::AlterStream { alterations, .. } = directive(sql) else { unreachable!() };
    alterations.into_iter().map(Command::Alter).collect()
}

/// The command that appends some rows, whatever columns `log` has.
pub(crate) fn appending(log: &Log, numbers: Range<usize>) -> Command {
    let fields = log.state().inputs();
    let types = Vec::from_iter(fields.iter().map(|field| field.ty));
    let row = |number| Vec::from_iter(fields.iter().map(|field| value(field, number)));
    let rows = Batch::from_rows(&types, &Vec::from_iter(numbers.map(row))).unwrap();
    Command::Append(fields, rows)
}

/// Values repeat, so that there are groups and ties, and a few are at the edges of their types.
fn value(Field { name, ty }: &Field, row: usize) -> Value {
    const TEXTS: [&str; 6] =
        ["tea", "coffee", "", "Café", "a name of over sixteen bytes", "a name of over sixty"];
    const DOUBLES: [f64; 8] = [1e16, 1.0, -1e16, 0.5, 0.25, 1e-300, f64::INFINITY, f64::NAN];
    let small = (row * 7 % 11) as i64 - 3;
    let value = match ty {
        _ if name == "_weight" => Value::Double((1 + row % 3) as f64),
        _ if (row + name.len()) % 9 == 8 => Value::Null,
        Type::Boolean => Value::Boolean(small > 2),
        Type::Integer => Value::Integer(if row == 33 { i64::MAX } else { small }),
        Type::Decimal { .. } => Value::Decimal(Decimal::new(small * 125 + row as i64 / 8, 2)),
        Type::Double => Value::Double(DOUBLES[row % if row < 32 { 5 } else { 8 }]),
        Type::Bytes => Value::Bytes(vec![0xff; row % 19]),
        Type::Timestamp(_) => {
            let seconds = if row == 5 { 1 << 31 } else { row as i64 * 12 + small * 5 - 3600 };
            Value::Timestamp(Timestamp::clamped(now().nanos() + i128::from(seconds) * SECOND))
        }
        _ => Value::Text(TEXTS[row / 2 % TEXTS.len()].into()),
    };
    value.with_cell(*ty, |_| ()).map_or(Value::Null, |()| value)
}
