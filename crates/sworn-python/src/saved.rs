//! Checking a saved proof.

use std::fs::File;
use std::io::{Cursor, Read};
use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use sworn_client::{Outlets, PublicKey};
use sworn_verify::Verifier;

use crate::answer::{Answer, Checked};
use crate::error::{of_file, raise};
use crate::job;
use crate::reader::Witnesses;

#[derive(FromPyObject)]
pub(crate) enum Proof {
    Bytes(PyBackedBytes),
    File(PathBuf),
}

/// `sworn_client.verify`, with plain arguments.
#[pyfunction]
pub(crate) fn verify(
    py: Python<'_>,
    proof: Proof,
    key: &str,
    sql: Option<String>,
    witnesses: Witnesses,
) -> PyResult<Answer> {
    let key: PublicKey = key.trim().parse().map_err(raise)?;
    let quorum = witnesses.quorum().map_err(raise)?.into();
    let verifier = Verifier { quorum, ..Verifier::new((*key).clone()) };
    let proof: Box<dyn Read + Send> = match proof {
        Proof::Bytes(bytes) => Box::new(Cursor::new(bytes.to_vec())),
        Proof::File(path) => {
            Box::new(py.detach(|| File::open(&path)).map_err(|why| of_file(&path, why))?)
        }
    };
    let checked = job::run(py, move |stop| {
        Checked::gather(&key, Outlets { stop: Some(stop), ..Outlets::default() }, |outlets| {
            sworn_client::verify_from(proof, &verifier, sql.as_deref(), outlets)
        })
    });
    checked?.into_answer(py)
}
