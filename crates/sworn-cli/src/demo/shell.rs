//! Running this program as a user would, and showing each command.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use crate::failure::Failure;
use crate::report;

/// Runs this program in a scratch directory, and shows each command first.
pub(super) struct Shell<'a> {
    program: PathBuf,
    dir: &'a Path,
    /// What has been exported.
    variables: Vec<(&'static str, String)>,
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

impl<'a> Shell<'a> {
    pub(super) fn new(dir: &'a Path) -> Result<Self, Failure> {
        let program = std::env::current_exe().map_err(Failure::failed)?;
        Ok(Self { program, dir, variables: Vec::new(), servers: Vec::new() })
    }

    /// Has the server that was started last finish its work, and waits for it.
    pub(super) fn stop_last(&mut self) -> Result<(), Failure> {
        let Some(mut server) = self.servers.pop() else { return Ok(()) };
        kill_process(Pid::from_child(&server.0), Signal::TERM).map_err(Failure::failed)?;
        server.0.wait().map(drop).map_err(Failure::failed)
    }

    pub(super) fn stop_all(&mut self) {
        self.servers.clear();
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(&self.program);
        command.args(args).current_dir(self.dir).stdin(Stdio::null());
        ["SWORN_DATA", "SWORN_SERVER", "SWORN_TOKEN"]
            .into_iter()
            .for_each(|name| _ = command.env_remove(name));
        command.envs(self.variables.iter().cloned()).env("XDG_STATE_HOME", self.dir);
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

    pub(super) fn run(&self, args: &[&str], expected: i32) -> Result<(), Failure> {
        Self::show(args, "");
        match self.command(args).status().map_err(Failure::failed)? {
            status if status.code() == Some(expected) => Ok(()),
            status => Err(Failure::failed(format!(
                "that command was to end with exit code {expected}, and had {status}"
            ))),
        }
    }

    /// Gives a variable what a command prints.
    pub(super) fn export(&mut self, name: &'static str, args: &[&str]) -> Result<(), Failure> {
        report::note(format_args!("\n$ export {name}=$(sworn {})", args.join(" ")));
        let output = self.output(args)?;
        self.variables.push((name, output));
        Ok(())
    }

    pub(super) fn unset(&mut self, name: &str) {
        report::note(format_args!("$ unset {name}"));
        self.variables.retain(|(own, _)| *own != name);
    }

    /// What a command prints, with nothing shown.
    fn output(&self, args: &[&str]) -> Result<String, Failure> {
        match self.command(args).output().map_err(Failure::failed)? {
            output if output.status.success() => {
                Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
            }
            output => Err(Failure::failed(String::from_utf8_lossy(&output.stderr).trim())),
        }
    }

    /// Starts a server, and returns the address that it logs.
    pub(super) fn start(&mut self, args: &[&str]) -> Result<String, Failure> {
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
