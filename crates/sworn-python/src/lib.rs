//! The native half of the Python package `sworn-client`. The README beside this is its manual.
//!
//! Python can construct no `Answer`, `Update` or `Verdict`: each is made here, from what the
//! verifier gave. The package's Python half only turns arguments into those of `Reader`.

// Exceptions, and waiting without the GIL.
mod error;
mod job;

// Rows, between Sworn's values, Arrow's arrays and Python's objects.
mod arrays;
mod capsule;
mod column;
mod frame;
mod objects;
mod parts;

// What Python sees.
mod answer;
mod display;
mod reader;
mod receipt;
mod saved;
mod verdict;
mod watch;
mod zone;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::{
        answer::Answer,
        reader::Reader,
        receipt::Receipt,
        saved::verify,
        verdict::Verdict,
        watch::{Update, Watch},
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
