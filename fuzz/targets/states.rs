//! States that a dishonest publisher signs.

#![no_main]

use sworn_fuzz::{sow, states};

libfuzzer_sys::fuzz_target!(init: sow(states::seeds), |input: &[u8]| states::run(input));
