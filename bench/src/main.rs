//! The benchmarks that `scripts/bench NAME` runs.

mod browser;
mod cluster;
mod edge;
mod layouts;
mod live;
mod load;
mod peers;
mod policy;
mod process;
mod proofs;
mod python;
mod scorecard;
mod site;
mod stalls;
mod stress;
#[cfg(feature = "xdp")]
mod switch;

use std::process::ExitCode;

use sworn_demo::trades;

use crate::scorecard::Scorecard;

/// As in the binary, so that work in this process costs what it does there.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error + Send + Sync>>;
type Benchmark = fn(&mut Scorecard) -> Outcome;

const BENCHMARKS: &[(&str, Benchmark)] = &[
    ("peers", peers::run),
    ("layouts", layouts::run),
    ("proofs", proofs::run),
    ("browser", browser::run),
    ("live", live::run),
    ("policy", policy::run),
    ("stalls", stalls::run),
    ("stress", stress::run),
    ("edge", edge::run),
    ("site", site::run),
    ("cluster", cluster::run),
    #[cfg(feature = "xdp")]
    ("switch", switch::run),
];

fn main() -> Outcome<ExitCode> {
    let name = std::env::args().skip(1).find(|arg| !arg.starts_with('-')).unwrap_or_default();
    let Some((_, run)) = BENCHMARKS.iter().find(|(known, _)| *known == name) else {
        eprintln!(
            "usage: scripts/bench {}",
            Vec::from_iter(BENCHMARKS.iter().map(|(name, _)| *name)).join(" | ")
        );
        return Ok(ExitCode::from(2));
    };
    let mut scorecard = Scorecard::default();
    run(&mut scorecard)?;
    Ok(scorecard.print())
}
