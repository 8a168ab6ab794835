//! Stored trees, and copies to a mirror.

#![no_main]

use sworn_fuzz::{segments, sow};

libfuzzer_sys::fuzz_target!(init: sow(segments::seeds), |input: &[u8]| segments::run(input));
