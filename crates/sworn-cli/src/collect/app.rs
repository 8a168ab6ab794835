//! `sworn app`.

use std::io::Read;
use std::path::PathBuf;

use clap::{Args, Subcommand};
use sworn_edge::{AppCommand, Controller, Role};
use sworn_protocol::OutcomeBody;
use sworn_store::Store;

use super::import::Import;
use super::reconcile::Reconcile;
use crate::failure::Failure;
use crate::sql;
use crate::target::{WriteFlags, WriteTarget};

/// Past the limit on an application's file, so that the error names that.
const MOST_BYTES: u64 = 128 << 10;

#[derive(Subcommand)]
pub(crate) enum App {
    /// Make an application from its TOML file, or roll out a new version of it
    #[command(
        after_help = "Examples: sworn app apply shop.toml --data pub\n          sworn app apply --preset blog --data pub"
    )]
    Apply {
        /// The application's file
        #[arg(required_unless_present = "preset", conflicts_with = "preset")]
        file: Option<PathBuf>,
        /// Count a site's usual figures, as an application of this name
        #[arg(long, value_name = "NAME")]
        preset: Option<String>,
        /// The preset's time zone, such as Europe/London
        #[arg(long, default_value = "UTC", conflicts_with = "file")]
        zone: String,
        #[command(flatten)]
        target: WriteFlags,
    },
    /// Show each application's versions and devices
    #[command(after_help = "Example: sworn app list --data pub")]
    List(WriteFlags),
    /// Print an application's file
    #[command(after_help = "Example: sworn app show blog --data pub > blog.toml")]
    Show(Named),
    /// Destroy an application's keys and end its devices' tokens; its streams stay
    #[command(after_help = "Example: sworn app remove shop --data pub")]
    Remove(Named),
    /// Print a token for a new device of an application
    #[command(after_help = "Example: sworn app enrol shop --region eu --data pub")]
    Enrol {
        #[command(flatten)]
        app: Named,
        /// edge, sidecar, switch or aggregator
        #[arg(long, default_value_t = Role::Edge)]
        role: Role,
        /// Devices share the keys of cookies only within a region [default: default]
        #[arg(long)]
        region: Option<String>,
        /// What to call it [default: its role and a number]
        #[arg(long, value_name = "NAME")]
        device: Option<String>,
    },
    /// End one device's token
    #[command(after_help = "Example: sworn app revoke shop edge-1 --data pub")]
    Revoke {
        #[command(flatten)]
        app: Named,
        /// The device, as `sworn app list` names it
        device: String,
    },
    /// Roll out new keys now
    #[command(after_help = "Example: sworn app rotate shop --data pub")]
    Rotate {
        #[command(flatten)]
        app: Named,
        /// Also end every cookie that the old keys made
        #[arg(long)]
        retire: bool,
    },
    /// Add a site's earlier figures to its dashboard, from access logs or from Plausible
    #[command(
        after_help = "Example: sworn app import blog access.log --host example.org --data pub"
    )]
    Import(Import),
    /// Compare the requests that edges counted with the origin's access log
    #[command(after_help = "Example: sworn app reconcile shop access.log --data pub")]
    Reconcile(Reconcile),
}

#[derive(Args)]
pub(crate) struct Named {
    /// The application
    name: String,
    #[command(flatten)]
    target: WriteFlags,
}

impl App {
    pub(crate) fn run(self) -> Result<(), Failure> {
        let (command, target) = match self {
            Self::Apply { file, preset, zone, target } => {
                let mut text =
                    preset.map(|it| sworn_cookie::preset(&it, &zone)).unwrap_or_default();
                if let Some(path) = &file {
                    let mut bytes = Vec::new();
                    std::fs::File::open(path)
                        .and_then(|file| file.take(MOST_BYTES).read_to_end(&mut bytes))
                        .map_err(Failure::at(path))?;
                    text = crate::config::decode(path, bytes)?;
                }
                // Before a directory is made for it.
                let place = file.map(|path| format!("{}: ", path.display())).unwrap_or_default();
                sworn_cookie::App::parse(&text)
                    .map_err(|why| Failure::invalid(format!("{place}{why}")))?;
                (AppCommand::Apply { file: text }, target)
            }
            Self::List(target) => (AppCommand::List, target),
            Self::Show(Named { name, target }) => (AppCommand::Show { app: name }, target),
            Self::Remove(Named { name, target }) => (AppCommand::Remove { app: name }, target),
            Self::Enrol { app: Named { name, target }, role, region, device } => {
                (AppCommand::Enrol { app: name, role, region, device }, target)
            }
            Self::Revoke { app: Named { name, target }, device } => {
                (AppCommand::Revoke { app: name, device }, target)
            }
            Self::Rotate { app: Named { name, target }, retire } => {
                (AppCommand::Rotate { app: name, retire }, target)
            }
            Self::Import(import) => return import.run(),
            Self::Reconcile(reconcile) => return reconcile.run(),
        };
        let mut outcome = execute(command, &target.resolve()?)?;
        // A tab would be printed as an escape, and a file that is shown must still be TOML.
        outcome.shown.iter_mut().for_each(|text| *text = text.replace('\t', " "));
        sql::print(outcome)
    }
}

/// Has the controller at `target` carry out a command.
pub(crate) fn execute(command: AppCommand, target: &WriteTarget) -> Result<OutcomeBody, Failure> {
    match target {
        WriteTarget::Server(producer) => {
            let command = serde_json::to_vec(&command).map_err(Failure::failed)?;
            Ok(OutcomeBody::from(producer.run_app_command(&command)?))
        }
        WriteTarget::Data(dir) => {
            let is_first = matches!(command, AppCommand::Apply { .. });
            let store = if is_first { Store::publisher(dir)? } else { Store::open(dir)? };
            Ok(Controller::new(store).execute(command)?)
        }
    }
}
