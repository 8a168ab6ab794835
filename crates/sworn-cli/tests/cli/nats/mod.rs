//! Sworn with real NATS servers.

mod access;
mod brokers;
mod cluster;
mod failover;
mod nodes;
mod sink;
mod source;

pub(crate) use self::brokers::Brokers;
pub(crate) use self::nodes::Nodes;
use crate::scene::{Run, Scene};

const TOTALS: &str = "SELECT count(*), count(DISTINCT total), sum(total) FROM sales";

/// Sale number `n`, whose total is that number.
fn sale(n: u64) -> String {
    format!(r#"{{"ts":"2026-03-01T09:00:00Z","item":"tea","total":{n}}}"#)
}

/// What [`TOTALS`] gives for the first `count` sales, each taken once.
fn totals(count: u64) -> String {
    format!("{count},{count},{}", count * (count - 1) / 2)
}

fn ingest(scene: &Scene, brokers: &Brokers, flags: &str) -> Run {
    scene.run(&format!("ingest --stream sales --data pub --nats {} {flags}", brokers.urls()))
}
