//! `sworn console`.

use std::net::SocketAddr;
use std::path::PathBuf;

use clap::Args;
use sworn_client::Error;
use sworn_console::Admin;
use sworn_edge::AppCommand;
use sworn_protocol::OutcomeBody;

use crate::failure::Failure;
use crate::listen::{Tls, address};
use crate::target::{ReadFlags, Reader, WriteTarget};
use crate::{collect, report, sql};

#[derive(Args)]
pub(crate) struct Console {
    #[command(flatten)]
    target: ReadFlags,
    /// HOST:PORT, or a port on loopback
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7400", value_parser = address)]
    listen: SocketAddr,
    #[command(flatten)]
    tls: Tls,
}

impl Console {
    pub(crate) fn run(self) -> Result<(), Failure> {
        let reader = reader(self.target)?;
        let listener = self.tls.bind(self.listen)?;
        let (routes, link) = sworn_console::stand_alone(reader, &listener, None)?;
        // The link holds the secret, so it is a result, and stays out of the log.
        report::line(&link)?;
        tracing::info!(
            "console listening on {} and open to whoever has the link on standard output",
            listener.url()
        );
        listener.serve(routes, || {}).map_err(Failure::failed)
    }
}

/// The reader that some flags describe, with its way to make changes.
pub(crate) fn reader(flags: ReadFlags) -> Result<sworn_console::Reader, Failure> {
    let Reader { client, key, dir } = flags.resolve()?;
    let admin: Box<dyn Admin> = match &dir {
        Some(dir) => Box::new(Owner(dir.clone())),
        None => Box::new(client.clone()),
    };
    Ok(sworn_console::Reader { client, key, dir, admin })
}

/// The owner of this data directory.
struct Owner(PathBuf);

impl Admin for Owner {
    fn execute(&self, script: &str) -> Result<OutcomeBody, Error> {
        Ok(sql::execute(&WriteTarget::Data(self.0.clone()), script, Ok)?)
    }

    fn run_app_command(&self, command: AppCommand) -> Result<OutcomeBody, Error> {
        Ok(collect::execute(command, &WriteTarget::Data(self.0.clone()))?)
    }
}
