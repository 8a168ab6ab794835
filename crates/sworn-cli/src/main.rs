//! Internal to Sworn: the `sworn` binary, which wires the other crates to a command line.

mod demo;
mod failure;
mod ingest;
mod query;
mod report;
mod serve;
mod target;
mod trades;

use std::io::Write;
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use sworn_store::Store;

use crate::failure::Failure;
use crate::target::Data;

const EXIT_CODES: &str = "Exit codes: 0 done, 1 failed, 2 bad usage, SQL or input, 3 proof rejected, 4 stale, 5 refused by policy.";

/// Streaming analytics that nobody has to take on trust.
#[derive(Parser)]
#[command(name = "sworn", version, after_help = EXIT_CODES)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a publisher, a mirror and verified queries on generated trades
    Demo(demo::Demo),
    /// Add CSV or JSON Lines files to a stream
    #[command(
        after_help = "Example: sworn ingest trades.csv --stream trades --index price --public --data pub"
    )]
    Ingest(ingest::Ingest),
    /// Answer a SQL query, and verify the answer
    #[command(
        after_help = "Example: sworn query \"SELECT symbol, avg(price) FROM trades GROUP BY symbol\" --data pub"
    )]
    Query(query::Query),
    /// Check a saved proof offline, and show its question and answer
    #[command(after_help = "Example: sworn verify answer.proof --key \"$(sworn key --data pub)\"")]
    Verify(query::Verify),
    /// Print the public key that readers and mirrors need
    #[command(after_help = "Example: sworn key --data pub")]
    Key(Data),
    /// Serve a publisher's public streams
    #[command(after_help = "Example: sworn serve --data pub --listen 127.0.0.1:7401")]
    Serve(serve::Serve),
    /// Copy and check a publisher's streams, and serve them
    #[command(
        after_help = "Example: sworn mirror --data mir --listen 127.0.0.1:7402 --from http://127.0.0.1:7401 --key \"$KEY\""
    )]
    Mirror(serve::Mirror),
}

fn main() -> ExitCode {
    let outcome = match Arguments::parse().command {
        Command::Demo(demo) => demo.run(),
        Command::Ingest(ingest) => ingest.run(),
        Command::Query(query) => query.run(),
        Command::Verify(verify) => verify.run(),
        Command::Key(data) => print_key(&data),
        Command::Serve(serve) => serve.run(),
        Command::Mirror(mirror) => mirror.run(),
    };
    outcome.map_or_else(Failure::report, |()| ExitCode::SUCCESS)
}

fn print_key(data: &Data) -> Result<(), Failure> {
    let store = Store::open(&data.dir)?;
    report::output(|out| writeln!(out, "{}", store.key()))
}
