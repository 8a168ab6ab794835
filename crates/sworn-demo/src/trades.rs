//! Made-up trades, for the demo and the benchmarks.

use std::io::{self, Write};

use sworn_types::Timestamp;
use sworn_types::time::DAY;

/// How many there are.
pub const SYMBOLS: usize = 50;
/// 2026-01-05T00:00:00Z.
pub const START: i128 = 20_458 * DAY;

/// One trade.
#[expect(missing_docs, reason = "the names say it")]
pub struct Trade {
    /// Since [`START`].
    pub micros: i64,
    pub symbol: usize,
    pub cents: i64,
    pub size: u32,
}

/// `count` trades in order of time, spread over one day. Each symbol's price wanders around its
/// own level. The same count always gives the same trades.
pub fn generate(count: u64) -> impl Iterator<Item = Trade> {
    let mut rng = fastrand::Rng::with_seed(7);
    let mut prices = [(); SYMBOLS].map(|()| rng.i64(2_000..50_000));
    let step = (DAY / 1000) as u64 / count.max(1);
    (0..count).map(move |trade| {
        let micros = (trade * step + rng.u64(..step.max(1))) as i64;
        let symbol = rng.usize(..SYMBOLS);
        prices[symbol] = (prices[symbol] + rng.i64(-5..=5)).max(100);
        Trade { micros, symbol, cents: prices[symbol], size: rng.u32(1..=1000) }
    })
}

/// The symbols are `AAAX`, `ABBX` and so on.
pub fn write_csv(trades: impl Iterator<Item = Trade>, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "time,symbol,price,size")?;
    for Trade { micros, symbol, cents, size } in trades {
        let time = Timestamp::clamped(START + i128::from(micros) * 1000);
        let [group, letter] = [symbol / 25, symbol % 25].map(|it| char::from(b'A' + it as u8));
        writeln!(out, "{time},{group}{letter}{letter}X,{}.{:02},{size}", cents / 100, cents % 100)?;
    }
    out.flush()
}
