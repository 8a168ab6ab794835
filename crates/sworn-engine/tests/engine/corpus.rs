//! With `SWORN_CORPUS`, the proofs that these tests check go to that folder with their outcomes, for
//! `web/test/corpus.js` to hold the WebAssembly verifier to. Each test writes a file.

use std::cell::RefCell;
use std::fs::File;
use std::io::Write;
use std::path::Path;

use sworn_query::Table;
use sworn_types::Value;
use sworn_verify::VerifyError;

/// A test's later proofs are left out once it has written this many bytes.
const MOST_BYTES: u64 = 8 << 20;

thread_local! {
    static KEPT: RefCell<Option<(File, u64)>> = RefCell::new(std::env::var_os("SWORN_CORPUS").map(|dir| {
        let name = std::thread::current().name().unwrap_or("main").replace("::", "-");
        std::fs::create_dir_all(&dir).unwrap();
        (File::create(Path::new(&dir).join(name)).unwrap(), 0)
    }));
}

/// Writes the question, the proof and the outcome, each after its length in four bytes.
pub(crate) fn keep(proof: &[u8], sql: &str, outcome: &Result<Table, VerifyError>) {
    KEPT.with_borrow_mut(|kept| {
        let Some((file, size @ ..MOST_BYTES)) = kept else { return };
        let line = |row: &Vec<Value>| Vec::from_iter(row.iter().map(Value::to_string)).join("\t");
        let outcome = match outcome {
            Ok(table) => Vec::from_iter(table.rows.iter().map(line)).join("\n"),
            Err(error) => format!("error: {error}"),
        };
        for part in [sql.as_bytes(), proof, outcome.as_bytes()] {
            file.write_all(&[&(part.len() as u32).to_le_bytes(), part].concat()).unwrap();
            *size += part.len() as u64;
        }
    });
}
