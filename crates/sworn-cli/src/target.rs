//! The flags that say where a command's streams are.

use std::path::PathBuf;

use clap::Args;
use sworn_client::PublicKey;

use crate::failure::Failure;

#[derive(Args)]
pub(crate) struct Data {
    /// The data directory
    #[arg(long = "data", value_name = "DIR", env = "SWORN_DATA")]
    pub(crate) dir: PathBuf,
}

/// A data directory or some servers. A flag wins over either environment variable.
#[derive(Args)]
pub(crate) struct TargetFlags {
    /// Read this data directory, as its owner [env: SWORN_DATA]
    #[arg(long, value_name = "DIR", conflicts_with = "server")]
    data: Option<PathBuf>,
    /// Ask this publisher or mirror; repeat for failover [env: SWORN_SERVER]
    #[arg(long, value_name = "URL")]
    server: Vec<String>,
    /// The publisher's public key, from `sworn key` [env: SWORN_KEY]
    #[arg(long)]
    key: Option<PublicKey>,
}

pub(crate) enum Target {
    /// With the key that it must have, if `--key` gave one.
    Data(PathBuf, Option<PublicKey>),
    Servers(Vec<String>, PublicKey),
}

impl TargetFlags {
    pub(crate) fn resolve(self) -> Result<Target, Failure> {
        let (data, servers) = match (self.data, self.server) {
            (None, servers) if servers.is_empty() => {
                let servers = variable("SWORN_SERVER").unwrap_or_default();
                (
                    variable("SWORN_DATA").map(PathBuf::from),
                    servers
                        .split(',')
                        .filter(|url| !url.is_empty())
                        .map(|url| url.trim().to_owned())
                        .collect(),
                )
            }
            flags => flags,
        };
        match (data, servers.is_empty(), self.key) {
            (Some(dir), true, key) => Ok(Target::Data(dir, key)),
            (Some(_), false, _) => Err(Failure::invalid(
                "SWORN_DATA and SWORN_SERVER are both set; choose with --data or --server",
            )),
            (None, true, _) => Err(Failure::invalid(
                "say where the stream is: --data DIR, or --server URL --key KEY",
            )),
            (None, false, Some(key)) => Ok(Target::Servers(servers, key)),
            (None, false, None) => {
                let missing = || {
                    Failure::invalid(
                        "--server needs --key, which the publisher gets from `sworn key`",
                    )
                };
                let key = variable("SWORN_KEY").ok_or_else(missing)?.parse();
                Ok(Target::Servers(
                    servers,
                    key.map_err(|why| Failure::invalid(format!("SWORN_KEY: {why}")))?,
                ))
            }
        }
    }
}

#[derive(Args)]
pub(crate) struct Authorities {
    /// For https, trust the certificate authorities in this PEM file instead of the public ones
    #[arg(long, value_name = "FILE")]
    tls_ca: Option<PathBuf>,
}

impl Authorities {
    pub(crate) fn read(&self) -> Result<Option<Vec<u8>>, Failure> {
        self.tls_ca
            .as_deref()
            .map(|path| std::fs::read(path).map_err(Failure::at(path)))
            .transpose()
    }
}

/// Where remembered checkpoints live.
pub(crate) fn state_dir() -> Option<PathBuf> {
    let stated = variable("XDG_STATE_HOME").map(PathBuf::from).filter(|dir| dir.is_absolute());
    Some(stated.or_else(|| Some(std::env::home_dir()?.join(".local/state")))?.join("sworn"))
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}
