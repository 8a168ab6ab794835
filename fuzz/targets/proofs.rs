//! Proofs and steps from a lying mirror.

#![no_main]

use sworn_fuzz::{proofs, sow};

libfuzzer_sys::fuzz_target!(init: sow(proofs::seeds), |input: &[u8]| proofs::run(input));
