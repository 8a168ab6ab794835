//! `sworn demo`: the whole path on generated trades, by the commands that a user would type.

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use clap::Args;

use crate::failure::Failure;
use crate::{report, trades};

const TRADES: u64 = 500_000;
const QUERIES: [&str; 3] = [
    "SELECT symbol, count(*), round(avg(price), 2) AS average FROM trades WHERE price > 400 GROUP BY symbol WINDOW SIZE 5000",
    "SELECT window_start, first(price) AS open, max(price) AS high, min(price) AS low, last(price) AS close \
     FROM TUMBLE(trades, time, INTERVAL '6 hours') WHERE symbol = 'ACCX' GROUP BY window_start",
    "EXPLAIN SELECT sum(size) FROM trades WHERE price BETWEEN 100 AND 200",
];
const SAVED: &str = "SELECT count(*), sum(size) FROM trades WHERE price BETWEEN 100 AND 200";

#[derive(Args)]
pub(crate) struct Demo {}

impl Demo {
    pub(crate) fn run(self) -> Result<(), Failure> {
        let scratch =
            tempfile::Builder::new().prefix("sworn-demo-").tempdir().map_err(Failure::failed)?;
        let mut shell = Shell {
            program: std::env::current_exe().map_err(Failure::failed)?,
            dir: scratch.path(),
            key: String::new(),
            servers: Vec::new(),
        };
        let csv = shell.dir.join("trades.csv");
        File::create(&csv)
            .and_then(|file| trades::write_csv(TRADES, &mut BufWriter::new(file)))
            .map_err(Failure::at(&csv))?;

        heading("A publisher seals and signs a file of generated trades.");
        shell.run(
            &[
                "ingest",
                "trades.csv",
                "--stream",
                "trades",
                "--index",
                "price",
                "--public",
                "--data",
                "pub",
            ],
            0,
        )?;
        shell.export_key()?;
        let publisher = shell.start(&["serve", "--data", "pub", "--listen", "127.0.0.1:0"])?;

        heading("A mirror copies the stream. It has no signing key, and nobody has to trust it.");
        let mirror = shell.start(&[
            "mirror",
            "--data",
            "mir",
            "--listen",
            "127.0.0.1:0",
            "--from",
            &publisher,
        ])?;

        heading("A reader asks the mirror, and checks each answer against the publisher's key.");
        for sql in QUERIES {
            shell.run(&["query", "--server", &mirror, sql], 0)?;
        }

        heading("A proof can be saved, and checked by anyone with both servers gone.");
        shell.run(&["query", "--server", &mirror, "--proof", "answer.proof", SAVED], 0)?;
        shell.servers.clear();
        shell.run(&["verify", "answer.proof"], 0)?;

        heading("With one bit of it changed, there is no answer.");
        let (honest, forged) = (shell.dir.join("answer.proof"), shell.dir.join("forged.proof"));
        let mut proof = std::fs::read(&honest).map_err(Failure::at(&honest))?;
        proof.last_mut().into_iter().for_each(|byte| *byte ^= 1);
        std::fs::write(&forged, proof).map_err(Failure::at(&forged))?;
        shell.run(&["verify", "forged.proof"], 3)?;

        heading("To do the same with a file of your own, start from `sworn ingest --help`.");
        Ok(())
    }
}

fn heading(text: &str) {
    report::note(format_args!("\n# {text}"));
}

/// Runs this program in a scratch directory, and shows each command first.
struct Shell<'a> {
    program: PathBuf,
    dir: &'a Path,
    key: String,
    servers: Vec<Background>,
}

/// A server that is stopped when this is dropped.
struct Background(Child);

impl Drop for Background {
    fn drop(&mut self) {
        // These fail only if it has ended already.
        let _ = (self.0.kill(), self.0.wait());
    }
}

impl Shell<'_> {
    fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(&self.program);
        command.args(args).current_dir(self.dir).stdin(Stdio::null());
        command.env("SWORN_KEY", &self.key).env("XDG_STATE_HOME", self.dir);
        command
    }

    fn show(args: &[&str], suffix: &str) {
        let quote =
            |arg: &&str| if arg.contains(' ') { format!("\"{arg}\"") } else { (*arg).to_owned() };
        report::note(format_args!(
            "\n$ sworn {}{suffix}",
            args.iter().map(quote).collect::<Vec<_>>().join(" ")
        ));
    }

    fn run(&self, args: &[&str], expected: i32) -> Result<(), Failure> {
        Self::show(args, "");
        match self.command(args).status().map_err(Failure::failed)? {
            status if status.code() == Some(expected) => Ok(()),
            status => Err(Failure::failed(format!(
                "that command was to end with exit code {expected}, and had {status}"
            ))),
        }
    }

    fn export_key(&mut self) -> Result<(), Failure> {
        report::note("\n$ export SWORN_KEY=$(sworn key --data pub)");
        let output = self.command(&["key", "--data", "pub"]).output().map_err(Failure::failed)?;
        self.key = String::from_utf8_lossy(&output.stdout).trim().to_owned();
        Ok(())
    }

    /// Starts a server, and returns the address that it logs.
    fn start(&mut self, args: &[&str]) -> Result<String, Failure> {
        Self::show(args, " &");
        let mut server =
            Background(self.command(args).stderr(Stdio::piped()).spawn().map_err(Failure::failed)?);
        let mut line = String::new();
        server
            .0
            .stderr
            .as_mut()
            .map(|log| BufReader::new(log).read_line(&mut line))
            .transpose()
            .map_err(Failure::failed)?;
        report::note(line.trim_end());
        let url = line
            .split_whitespace()
            .find(|word| word.starts_with("http://"))
            .ok_or(Failure::failed("the server did not start"))?;
        self.servers.push(server);
        Ok(url.to_owned())
    }
}
