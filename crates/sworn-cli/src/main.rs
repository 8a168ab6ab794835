//! Internal to Sworn: the `sworn` binary, which wires the other crates to a command line.

mod admin;
mod clock;
mod cluster;
mod collect;
mod compare;
mod completions;
mod config;
mod consent;
mod console;
mod demo;
mod directory;
mod failure;
mod gateway;
mod ingest;
mod listen;
mod nats;
mod output;
mod printer;
mod query;
mod report;
mod scratch;
mod serve;
mod share;
mod shell;
mod sql;
mod subject;
mod target;
mod watch;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::failure::Failure;
use crate::target::Data;

/// A proxied request makes dozens of small allocations, and the system's allocator showed in its profile.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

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
    /// Open the console on a live shop, whose mirror can be made to lie
    #[command(after_help = "Example: sworn demo")]
    Demo(demo::Demo),
    /// Add rows to a stream from files, a pipe, a growing file or a NATS subject
    #[command(
        after_help = "Example: sworn ingest trades.csv --stream trades --index price --public --data pub"
    )]
    Ingest(Box<ingest::Ingest>),
    /// Answer a SQL query, and verify the answer
    #[command(
        after_help = "Example: sworn query \"SELECT symbol, avg(price) FROM trades GROUP BY symbol\" --data pub"
    )]
    Query(query::Query),
    /// Follow a windowed query, and verify each update
    #[command(
        after_help = "Example: sworn watch \"SELECT max(price) FROM trades WINDOW SIZE 1000, SLIDE EVERY 100\" --data pub"
    )]
    Watch(watch::Watch),
    /// Print a link with which a browser verifies some answers, and HTML that embeds them
    #[command(
        after_help = "Example: sworn share \"SELECT count(*) FROM trades\" --server https://mirror.example --key \"$KEY\""
    )]
    Share(share::Share),
    /// Change streams, views, users, grants and consent, or erase rows; with no statement, open a shell
    #[command(
        after_help = "Examples: sworn sql \"CREATE USER feed; GRANT INSERT ON trades TO feed\" --data pub\n          sworn sql --data pub"
    )]
    Sql(shell::Sql),
    /// Give or withdraw consents from a file
    #[command(after_help = "Example: sworn consent consents.csv --stream sales --data pub")]
    Consent(consent::Consent),
    /// Export or erase all that is held on one subject
    #[command(subcommand, after_help = "Example: sworn subject export c17 --data pub")]
    Subject(subject::Subject),
    /// Compare what a stream kept with the files that it came from
    #[command(after_help = "Example: sworn compare sales.csv --stream sales --data pub")]
    Compare(compare::Compare),
    /// Check a saved proof or an erasure receipt offline, and show what it says
    #[command(after_help = "Example: sworn verify answer.proof --key \"$(sworn key --data pub)\"")]
    Verify(query::Verify),
    /// Print the public key that readers and mirrors need
    #[command(after_help = "Example: sworn key --data pub")]
    Key(admin::Key),
    /// Serve a publisher's streams to those who may read them, and take producers' rows
    #[command(after_help = "Example: sworn serve --data pub --listen 127.0.0.1:7401")]
    Serve(serve::Serve),
    /// Make the directories of publishers that stand in for one another over NATS
    #[command(subcommand, after_help = "Example: sworn cluster add second --data pub")]
    Cluster(cluster::Cluster),
    /// Serve a console for the browser that verifies what a server answers
    #[command(after_help = "Example: sworn console --server http://127.0.0.1:7402 --key \"$KEY\"")]
    Console(console::Console),
    /// Copy and check a publisher's streams, and serve them
    #[command(
        after_help = "Example: sworn mirror --data mir --listen 127.0.0.1:7402 --from http://127.0.0.1:7401 --key \"$KEY\""
    )]
    Mirror(serve::Mirror),
    /// Cosign checkpoints, so that a publisher cannot show two histories
    #[command(
        after_help = "Example: sworn witness --data wit --listen 127.0.0.1:7403 --key \"$KEY\""
    )]
    Witness(serve::Witness),
    /// Give verified answers to psql, pandas, Grafana and other PostgreSQL clients
    #[command(
        after_help = "Example: sworn gateway --server http://127.0.0.1:7402 --key \"$KEY\" --listen 127.0.0.1:7432"
    )]
    Gateway(gateway::Gateway),
    /// Manage the applications that edges count for
    #[command(subcommand, after_help = "Example: sworn app apply --preset blog --data pub")]
    App(collect::App),
    /// Count a site's visits with no identifier, by a script or as its proxy
    #[command(
        after_help = "Examples: sworn edge --host example.org --domain stats.example.org --data pub\n          sworn edge --app blog --origin http://127.0.0.1:8080 --listen 127.0.0.1:7480 --data pub"
    )]
    Edge(collect::Edge),
    /// Stand between an edge and its origin, and make and read blind cookies
    #[command(
        after_help = "Example: sworn sidecar --app shop --origin http://127.0.0.1:8080 --server http://127.0.0.1:7401 --token \"$TOKEN\""
    )]
    Sidecar(collect::Sidecar),
    /// Count visits from the tokens in their first QUIC packets
    #[command(
        after_help = "Example: sworn switch --app shop --interface eth0 --server http://127.0.0.1:7401 --token \"$TOKEN\""
    )]
    Switch(collect::Switch),
    /// Load a page over HTTP/3, with a transport cookie
    #[command(after_help = "Example: sworn visit https://shop.example/ --count 3")]
    Visit(collect::Visit),
    /// Work out how much sooner results would come from an edge or a switch
    #[command(after_help = "Example: sworn estimate --edge-origin 80 --analytics-time 2000")]
    Estimate(collect::Estimate),
    /// Merge edges' reports into streams, apart from the controller
    #[command(
        after_help = "Example: sworn aggregator --app shop --controller https://controller.example --device-token \"$TOKEN\" --data pub"
    )]
    Aggregator(collect::Aggregator),
    /// Audit a data directory against its checksums and signatures
    #[command(after_help = "Example: sworn check --data pub")]
    Check(Data),
    /// Replace what is damaged in a data directory, from a backup or a mirror
    #[command(after_help = "Example: sworn repair --data pub --backup monday")]
    Repair(admin::Repair),
    /// Say whether a publisher believes its machine's clock, or confirm a time that it doubts
    #[command(after_help = "Example: sworn clock --confirm --data pub")]
    Clock(clock::Clock),
    /// Copy a data directory while it is in use
    #[command(after_help = "Example: sworn backup monday --data pub")]
    Backup(admin::Backup),
    /// Let a publisher that was restored from a backup sign again
    #[command(after_help = "Example: sworn reconcile --data pub --mirror http://127.0.0.1:7402")]
    Reconcile(admin::Reconcile),
    /// Print a script with which a shell completes commands and flags
    #[command(
        after_help = "Example: sworn completions bash > ~/.local/share/bash-completion/completions/sworn"
    )]
    Completions(completions::Completions),
}

fn main() -> ExitCode {
    // Each watcher takes a descriptor, and so does each segment of a backup. Without more, the
    // command still runs, and says so when it has none left.
    let limit = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });
    run().inspect_err(report::failure).map_or_else(|it| it.exit_code(), |()| ExitCode::SUCCESS)
}

fn run() -> Result<(), Failure> {
    let describe = || config::offer(Arguments::command());
    let mut described = describe();
    let line = config::expand(&described, std::env::args_os().collect())?;
    let matches = described.try_get_matches_from_mut(line).unwrap_or_else(|error| error.exit());
    match Arguments::from_arg_matches(&matches).map_err(Failure::invalid)?.command {
        Command::Demo(demo) => demo.run(),
        Command::Ingest(ingest) => ingest.run(),
        Command::Query(query) => query.run(),
        Command::Verify(verify) => verify.run(),
        Command::Watch(watch) => watch.run(),
        Command::Share(share) => share.run(),
        Command::Sql(sql) => sql.run(),
        Command::Consent(consent) => consent.run(),
        Command::Subject(subject) => subject.run(),
        Command::Compare(compare) => compare.run(),
        Command::Key(key) => key.run(),
        Command::Serve(serve) => serve.run(),
        Command::Cluster(cluster) => cluster.run(),
        Command::Console(console) => console.run(),
        Command::Mirror(mirror) => mirror.run(),
        Command::Witness(witness) => witness.run(),
        Command::Gateway(gateway) => gateway.run(),
        Command::App(app) => app.run(),
        Command::Edge(edge) => edge.run(),
        Command::Sidecar(sidecar) => sidecar.run(),
        Command::Switch(switch) => switch.run(),
        Command::Visit(visit) => visit.run(),
        Command::Estimate(estimate) => estimate.run(),
        Command::Aggregator(aggregator) => aggregator.run(),
        Command::Check(data) => admin::check(data),
        Command::Repair(repair) => repair.run(),
        Command::Clock(clock) => clock.run(),
        Command::Backup(backup) => backup.run(),
        Command::Reconcile(reconcile) => reconcile.run(),
        Command::Completions(completions) => completions.run(describe()),
    }
}
