//! `sworn query` and `sworn verify`.

use std::fs::File;
use std::io::{Cursor, Read};
use std::path::PathBuf;

use clap::Args;
use sworn_client::{Outlets, PublicKey, WriteId};
use sworn_query::Question;
use sworn_types::codec::Malformed;
use sworn_verify::fork::Evidence;
use sworn_verify::{Attestation, Rejection, Verifier};

use crate::failure::Failure;
use crate::output::Output;
use crate::printer::Printer;
use crate::report;
use crate::target::{ReadFlags, Witnesses};

const MAX_SHORT_BYTES: u64 = 16 << 20;

#[derive(Args)]
pub(crate) struct Query {
    /// SELECT, EXPLAIN, DESCRIBE, SHOW STREAMS or SHOW ROLLUPS
    sql: String,
    #[command(flatten)]
    target: ReadFlags,
    #[command(flatten)]
    output: Output,
    /// Write the rows to this file, which appears only if all of them are verified
    #[arg(long = "output", short = 'o', value_name = "FILE")]
    file: Option<PathBuf>,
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
        let format = self
            .file
            .as_deref()
            .map_or_else(|| self.output.format(), |path| self.output.format_of(path))?;
        let (reader, printer) = (
            self.target.resolve()?,
            Printer { format, rows: self.file.as_deref(), proof: self.proof.as_deref() },
        );
        printer
            .print(&reader.key, |outlets| {
                reader.client.query_into(&self.sql, self.after.as_ref(), outlets)
            })
            .map(drop)
    }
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
        let (mut file, mut start) =
            (File::open(&self.proof).map_err(Failure::at(&self.proof))?, Vec::new());
        // Evidence and receipts are short, and a proof can be of any size.
        (&mut file)
            .take(MAX_SHORT_BYTES)
            .read_to_end(&mut start)
            .map_err(Failure::at(&self.proof))?;
        if self.fork {
            return verify_fork(&start, &self.key);
        } else if Attestation::Receipt.is_claimed_by(&start) {
            return verify_receipt(&String::from_utf8_lossy(&start), &self.key);
        }
        let quorum = self.witnesses.quorum()?.into();
        let verifier = Verifier { quorum, ..Verifier::new((*self.key).clone()) };
        let printer = Printer { format: self.output.format()?, rows: None, proof: None };
        let proof = Cursor::new(start).chain(file);
        let verify = |outlets: Outlets<'_>| {
            let answer = sworn_client::verify_from(proof, &verifier, self.sql.as_deref(), outlets)?;
            // The question is the prover's text, so every line of it is marked as such.
            answer
                .question()
                .lines()
                .for_each(|line| report::note(format_args!("question: {line}")));
            Ok(answer)
        };
        printer.print(&self.key, verify).map(drop)
    }
}

/// A script's receipts come one after another.
fn verify_receipt(text: &str, key: &sworn_verify::PublicKey) -> Result<(), Failure> {
    let is_start = |&start: &usize| Attestation::Receipt.is_claimed_by(&text.as_bytes()[start..]);
    let starts = Vec::from_iter((0..text.len()).filter(is_start).chain([text.len()]));
    let open = |span: &[usize]| Attestation::Receipt.open(&text[span[0]..span[1]], key);
    let receipts = starts.windows(2).map(open).collect::<Result<Vec<_>, _>>();
    let receipts = receipts.map_err(|why| rejection("receipt", why))?;
    for (name, value) in receipts.iter().flat_map(|receipt| &receipt.lines) {
        report::line(sworn_files::printable(&format!("{name} {value}")))?;
    }
    report::note(format_args!("verified: an erasure receipt, signed by {}", key.label()));
    Ok(())
}

fn rejection(what: &str, why: Rejection) -> Failure {
    match why {
        Rejection::Malformed(Malformed::Later(later)) => Failure::failed(later),
        why => Failure::rejected(format!("the {what} is rejected: {why}")),
    }
}

fn verify_fork(bytes: &[u8], key: &sworn_verify::PublicKey) -> Result<(), Failure> {
    let fork = Evidence::parse(bytes).map_err(Into::into).and_then(|evidence| evidence.verify(key));
    let fork = fork.map_err(|why| rejection("evidence", why))?;
    let origin = sworn_files::printable(&fork.origin);
    let [shorter, longer] = fork.logs.map(|log| log.size);
    report::line(format_args!(
        "{} signed two histories of {origin}: its logs of {shorter} and {longer} entries conflict",
        key.label()
    ))
}
