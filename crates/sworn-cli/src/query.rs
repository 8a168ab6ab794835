//! `sworn query` and `sworn verify`.

use std::fs::File;
use std::io::Read;
use std::path::PathBuf;

use clap::Args;
use sworn_client::{Answer, PublicKey, WriteId, verdict};
use sworn_files::Format;
use sworn_query::{Question, Table};
use sworn_types::codec::Malformed;
use sworn_verify::fork::Evidence;
use sworn_verify::wire::MAX_PROOF_BYTES;
use sworn_verify::{Attestation, Rejection, Verifier};

use crate::failure::Failure;
use crate::output::Output;
use crate::report;
use crate::target::{ReadFlags, Witnesses};

#[derive(Args)]
pub(crate) struct Query {
    /// SELECT, EXPLAIN, DESCRIBE or SHOW STREAMS
    sql: String,
    #[command(flatten)]
    target: ReadFlags,
    #[command(flatten)]
    output: Output,
    /// Also save the proof, which `sworn verify` checks offline
    #[arg(long, value_name = "FILE")]
    proof: Option<PathBuf>,
    /// Wait for a checkpoint that holds this write, as `ingest --receipt` names it
    #[arg(long, value_name = "WRITE")]
    after: Option<WriteId>,
}

impl Query {
    pub(crate) fn run(self) -> Result<(), Failure> {
        Question::parse(&self.sql).map_err(Failure::invalid)?;
        let (format, reader) = (self.output.format()?, self.target.resolve()?);
        let answer = match &self.after {
            Some(write) => reader.client.query_after(&self.sql, write)?,
            None => reader.client.query(&self.sql)?,
        };
        if let Some(path) = &self.proof {
            std::fs::write(path, answer.proof()).map_err(Failure::at(path))?;
        }
        print(&answer, &reader.key, format).map(drop)
    }
}

/// Prints an answer's rows, then its verdict. Returns whether anyone is still reading.
pub(crate) fn print(answer: &Answer, key: &PublicKey, format: Format) -> Result<bool, Failure> {
    let Table { fields, rows } = &answer.verified().table;
    let is_read = report::output(|out| sworn_files::write_rows(out, format, fields, rows))?;
    answer.warnings().iter().for_each(|warning| report::note(format_args!("warning: {warning}")));
    report::note(verdict::of_answer(answer, key));
    Ok(is_read)
}

#[derive(Args)]
pub(crate) struct Verify {
    /// A file that `sworn query --proof` wrote, or the receipt of an erasure
    proof: PathBuf,
    /// The publisher's public key, from `sworn key`
    #[arg(long, env = "SWORN_KEY")]
    key: PublicKey,
    /// Reject the proof unless it answers this question
    #[arg(long)]
    sql: Option<String>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    witnesses: Witnesses,
    /// The file is evidence that the publisher forked a stream; succeed if it shows that
    #[arg(long, conflicts_with_all = ["sql", "keys"])]
    fork: bool,
}

impl Verify {
    pub(crate) fn run(self) -> Result<(), Failure> {
        let mut proof = Vec::new();
        let read = File::open(&self.proof)
            .and_then(|file| file.take(MAX_PROOF_BYTES as u64 + 1).read_to_end(&mut proof));
        read.map_err(Failure::at(&self.proof))?;
        if self.fork {
            return verify_fork(&proof, &self.key);
        } else if Attestation::Receipt.is_claimed_by(&proof) {
            return verify_receipt(&String::from_utf8_lossy(&proof), &self.key);
        }
        let quorum = self.witnesses.quorum()?.into();
        let verifier = Verifier { quorum, ..Verifier::new((*self.key).clone()) };
        let answer = sworn_client::verify_with(proof, &verifier, self.sql.as_deref())?;
        // The question is the prover's text, so every line of it is marked as such.
        answer.question().lines().for_each(|line| report::note(format_args!("question: {line}")));
        print(&answer, &self.key, self.output.format()?).map(drop)
    }
}

/// A script's receipts come one after another.
fn verify_receipt(text: &str, key: &sworn_verify::PublicKey) -> Result<(), Failure> {
    let is_start = |&start: &usize| Attestation::Receipt.is_claimed_by(&text.as_bytes()[start..]);
    let starts = Vec::from_iter((0..text.len()).filter(is_start).chain([text.len()]));
    let open = |span: &[usize]| Attestation::Receipt.open(&text[span[0]..span[1]], key);
    let receipts = starts.windows(2).map(open).collect::<Result<Vec<_>, _>>();
    let receipts =
        receipts.map_err(|why| Failure::rejected(format!("the receipt is rejected: {why}")))?;
    for (name, value) in receipts.iter().flat_map(|receipt| &receipt.lines) {
        report::line(sworn_files::printable(&format!("{name} {value}")))?;
    }
    report::note(format_args!("verified: an erasure receipt, signed by {}", key.label()));
    Ok(())
}

fn verify_fork(bytes: &[u8], key: &sworn_verify::PublicKey) -> Result<(), Failure> {
    let fork = Evidence::parse(bytes).map_err(Into::into).and_then(|evidence| evidence.verify(key));
    let fork = fork.map_err(|why| match why {
        Rejection::Malformed(Malformed::Later(later)) => Failure::failed(later),
        why => Failure::rejected(format!("the evidence is rejected: {why}")),
    })?;
    let origin = sworn_files::printable(&fork.origin);
    let [shorter, longer] = fork.logs.map(|log| log.size);
    report::line(format_args!(
        "{} signed two histories of {origin}: its logs of {shorter} and {longer} entries conflict",
        key.label()
    ))
}
