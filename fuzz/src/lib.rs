//! Internal to Sworn: what each fuzz target runs, and the seeds that it starts from.
//!
//! A signature or a tag would stop a fuzzer at the door. So each target plays an adversary who
//! holds some keys, and signs or seals with them whatever the fuzzer makes. `scripts/fuzz` runs them.

mod case;
pub mod cookies;
pub mod files;
mod hashes;
mod log;
mod openings;
pub mod proofs;
mod questions;
pub mod reports;
mod samples;
pub mod segments;
mod shop;
pub mod sql;
mod statements;
pub mod states;
mod stream;

/// Writes seeds into the folder that `SWORN_SEEDS` names, if it is set.
pub fn sow(seeds: fn() -> Vec<Vec<u8>>) {
    let Some(folder) = std::env::var_os("SWORN_SEEDS") else { return };
    for (number, seed) in seeds().into_iter().enumerate() {
        std::fs::write(std::path::Path::new(&folder).join(format!("seed-{number}")), seed).unwrap();
    }
}
