//! `sworn query` and `sworn verify`.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;
use sworn_client::{Answer, Client, PublicKey, internal};
use sworn_formats::Format;
use sworn_proof::wire::MAX_PROOF_BYTES;
use sworn_query::{Interval, Question};
use sworn_store::{Audience, Store};

use crate::failure::Failure;
use crate::report;
use crate::target::{self, Authorities, Target, TargetFlags};

#[derive(Args)]
pub(crate) struct Query {
    /// SELECT, EXPLAIN, DESCRIBE or SHOW STREAMS
    sql: String,
    #[command(flatten)]
    target: TargetFlags,
    /// table, csv or jsonl
    #[arg(long, default_value_t = Format::Table)]
    format: Format,
    /// Also save the proof, which `sworn verify` checks offline
    #[arg(long, value_name = "FILE")]
    proof: Option<PathBuf>,
    /// Refuse an answer older than this [default: 60s from a server, any age from a directory]
    #[arg(long, value_name = "AGE", value_parser = age)]
    max_age: Option<Duration>,
    #[command(flatten)]
    authorities: Authorities,
}

fn age(text: &str) -> Result<Duration, &'static str> {
    let nanos = Interval::parse(text).and_then(|age| u128::try_from(age.nanos()).ok());
    nanos.map(Duration::from_nanos_u128).ok_or("write an age with its unit, such as 60s, 5m or 2h")
}

impl Query {
    pub(crate) fn run(self) -> Result<(), Failure> {
        let (answer, key) = match self.target.resolve()? {
            Target::Data(dir, key) => ask_directory(&dir, key, &self.sql, self.max_age)?,
            Target::Servers(urls, key) => {
                let mut builder = urls
                    .into_iter()
                    .fold(Client::builder(key.clone()), |builder, url| builder.server(url));
                builder =
                    self.max_age.into_iter().fold(builder, |builder, age| builder.max_age(age));
                builder = target::state_dir()
                    .into_iter()
                    .fold(builder, |builder, dir| builder.state_dir(dir));
                builder = self
                    .authorities
                    .read()?
                    .into_iter()
                    .fold(builder, |builder, pem| builder.tls_authorities(pem));
                (builder.build()?.query(&self.sql)?, key)
            }
        };
        if let Some(path) = &self.proof {
            std::fs::write(path, answer.proof()).map_err(Failure::at(path))?;
        }
        report::answer(&answer, &key, self.format)
    }
}

/// A directory's owner gets a proof and checks it like any other reader.
fn ask_directory(
    dir: &Path,
    key: Option<PublicKey>,
    sql: &str,
    max_age: Option<Duration>,
) -> Result<(Answer, PublicKey), Failure> {
    let question = Question::parse(sql).map_err(Failure::invalid)?;
    let store = Store::open(dir)?;
    let key = key.unwrap_or_else(|| internal::public_key(store.key().clone()));
    let answer = sworn_client::verify(store.prove(&question, Audience::Owner)?, &key, Some(sql))?;
    max_age.map_or(Ok(()), |max_age| internal::check_age(&answer, max_age))?;
    Ok((answer, key))
}

#[derive(Args)]
pub(crate) struct Verify {
    /// A file that `sworn query --proof` wrote
    proof: PathBuf,
    /// The publisher's public key, from `sworn key`
    #[arg(long, env = "SWORN_KEY")]
    key: PublicKey,
    /// Reject the proof unless it answers this question
    #[arg(long)]
    sql: Option<String>,
    /// table, csv or jsonl
    #[arg(long, default_value_t = Format::Table)]
    format: Format,
}

impl Verify {
    pub(crate) fn run(self) -> Result<(), Failure> {
        let mut proof = Vec::new();
        let read = File::open(&self.proof)
            .and_then(|file| file.take(MAX_PROOF_BYTES as u64 + 1).read_to_end(&mut proof));
        read.map_err(Failure::at(&self.proof))?;
        let answer = sworn_client::verify(proof, &self.key, self.sql.as_deref())?;
        // The question is the prover's text, so every line of it is marked as such.
        answer.question().lines().for_each(|line| report::note(format_args!("question: {line}")));
        report::answer(&answer, &self.key, self.format)
    }
}
