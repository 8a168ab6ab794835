//! The sets of trades, from the usual to the unkind.

use std::fs::File;
use std::io::BufWriter;
use std::path::Path;

use sworn_types::time::{DAY, HOUR};

use crate::Outcome;
use crate::trades::{self, SYMBOLS, Trade};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Data {
    Usual,
    Large,
    Small,
    /// The usual trades, with each engine's files put out of the page cache before it starts.
    Cold,
    /// A few symbols, the start of the day and the smallest sizes have most of the trades.
    Skewed,
    /// Each trade comes up to an hour late.
    Disordered,
    /// A price says nothing of its symbol.
    Unrelated,
}

impl Data {
    pub(super) const ALL: [Self; 7] = [
        Self::Usual,
        Self::Large,
        Self::Small,
        Self::Cold,
        Self::Skewed,
        Self::Disordered,
        Self::Unrelated,
    ];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Usual => "10 million",
            Self::Large => "100 million",
            Self::Small => "1 million",
            Self::Cold => "Cold cache",
            Self::Skewed => "Skewed",
            Self::Disordered => "Out of order",
            Self::Unrelated => "Random prices",
        }
    }

    pub(super) fn rows(self) -> u64 {
        match self {
            Self::Large => 100_000_000,
            Self::Small => 1_000_000,
            _ => 10_000_000,
        }
    }

    pub(super) fn write(self, csv: &Path) -> Outcome {
        let (mut rng, mut prices) = (fastrand::Rng::with_seed(11), [None; SYMBOLS]);
        let vary = |trade: Trade| match self {
            Self::Usual | Self::Large | Self::Small | Self::Cold => trade,
            Self::Skewed => {
                prices[trade.symbol] = Some(trade.cents);
                let symbol = ((SYMBOLS + 1) as f64).powf(rng.f64()) as usize - 1;
                let elapsed = trade.micros as f64 / (DAY / 1000) as f64;
                Trade {
                    micros: (trade.micros as f64 * elapsed * elapsed) as i64,
                    symbol,
                    cents: prices[symbol].unwrap_or(trade.cents),
                    size: 1_000_000 / rng.u32(1..=1_000_000),
                }
            }
            Self::Disordered => {
                Trade { micros: trade.micros - rng.i64(0..HOUR as i64 / 1000), ..trade }
            }
            Self::Unrelated => Trade { cents: rng.i64(2_000..50_000), ..trade },
        };
        let mut file = BufWriter::new(File::create(csv)?);
        trades::write_csv(trades::generate(self.rows()).map(vary), &mut file)?;
        // Writing it back would otherwise slow whichever engine goes first.
        Ok(file.get_ref().sync_all()?)
    }
}
