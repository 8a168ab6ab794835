//! Queries and statements.

#![no_main]

use sworn_fuzz::{sow, sql};

libfuzzer_sys::fuzz_target!(init: sow(sql::seeds), |input: &[u8]| sql::run(input));
