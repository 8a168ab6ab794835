//! Cookies, tokens, headers and applications' files.

#![no_main]

use sworn_fuzz::{cookies, sow};

libfuzzer_sys::fuzz_target!(init: sow(cookies::seeds), |input: &[u8]| cookies::run(input));
