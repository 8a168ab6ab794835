//! Made-up trades, for the demo and the benchmarks.

use std::io::{self, Write};

use sworn_query::Timestamp;
use sworn_query::time::DAY;

const SYMBOLS: u8 = 50;
/// 2026-01-05T00:00:00Z.
const START: i128 = 20_458 * DAY;

/// `AAAX`, `ABBX` and so on.
fn symbol(number: u8) -> String {
    let (group, letter) = (char::from(b'A' + number / 25), char::from(b'A' + number % 25));
    format!("{group}{letter}{letter}X")
}

/// Writes `count` trades in 50 symbols as CSV, in order of time and spread over one day. Each
/// symbol's price wanders around its own level. The same count always gives the same bytes.
pub(crate) fn write_csv(count: u64, out: &mut impl Write) -> io::Result<()> {
    let mut rng = fastrand::Rng::with_seed(7);
    let mut symbols: Vec<(String, i64)> =
        (0..SYMBOLS).map(|number| (symbol(number), rng.i64(2_000..50_000))).collect();
    let step = (DAY / 1000) as u64 / count.max(1);
    writeln!(out, "time,symbol,price,size")?;
    for trade in 0..count {
        let time =
            Timestamp::clamped(START + i128::from(trade * step + rng.u64(..step.max(1))) * 1000);
        let (symbol, cents) = &mut symbols[rng.usize(..usize::from(SYMBOLS))];
        *cents = (*cents + rng.i64(-5..=5)).max(100);
        writeln!(
            out,
            "{time},{symbol},{}.{:02},{}",
            *cents / 100,
            *cents % 100,
            rng.u32(1..=1000)
        )?;
    }
    out.flush()
}
