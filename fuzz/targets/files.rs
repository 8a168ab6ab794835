//! Files, as `ingest` reads them.

#![no_main]

use sworn_fuzz::{files, sow};

libfuzzer_sys::fuzz_target!(init: sow(files::seeds), |input: &[u8]| files::run(input));
