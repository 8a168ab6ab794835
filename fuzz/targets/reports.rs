//! Reports and acknowledgements.

#![no_main]

use sworn_fuzz::{reports, sow};

libfuzzer_sys::fuzz_target!(init: sow(reports::seeds), |input: &[u8]| reports::run(input));
