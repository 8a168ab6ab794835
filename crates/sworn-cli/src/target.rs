//! The flags that say where a command's streams are.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use clap::builder::BoolishValueParser;
use sworn_client::transport::Server;
use sworn_client::{Answer, Client, Producer, PublicKey, Quorum, WitnessKey};
use sworn_server::WitnessAddress;
use sworn_store::Store;
use sworn_types::Interval;

use crate::directory::Directory;
use crate::failure::Failure;

const NO_TOKEN: &str = "writing through a server needs --token, which CREATE USER prints";
const ONE_SERVER: &str = "a write goes to one server, so name the publisher alone with --server";

#[derive(Args)]
pub(crate) struct Data {
    /// The data directory
    #[arg(long = "data", value_name = "DIR", env = "SWORN_DATA")]
    pub(crate) dir: PathBuf,
}

/// Where to read: a data directory or some servers.
#[derive(Args, Clone)]
pub(crate) struct ReadFlags {
    /// Read this data directory, as its owner [env: SWORN_DATA]
    #[arg(long, value_name = "DIR", conflicts_with = "server")]
    data: Option<PathBuf>,
    /// Ask this publisher or mirror; repeat for failover [env: SWORN_SERVER]
    #[arg(long, value_name = "URL")]
    server: Vec<String>,
    /// The publisher's public key, from `sworn key` [env: SWORN_KEY]
    #[arg(long)]
    key: Option<PublicKey>,
    /// Read as the user with this token, which only the publisher sees [env: SWORN_TOKEN]
    #[arg(long, value_name = "T", conflicts_with = "data")]
    token: Option<String>,
    /// Refuse an answer older than this [default: 60s from a server, any age from a directory]
    #[arg(long, value_name = "AGE", value_parser = age)]
    max_age: Option<Duration>,
    #[command(flatten)]
    witnesses: Witnesses,
    #[command(flatten)]
    authorities: Authorities,
}

/// Where to read, and the key that answers must have.
pub(crate) struct Reader {
    pub(crate) client: Client,
    pub(crate) key: PublicKey,
    /// The data directory, unless it asks servers.
    pub(crate) dir: Option<PathBuf>,
}

impl Reader {
    pub(crate) fn query(&self, sql: &str) -> Result<Answer, Failure> {
        Ok(self.client.query(sql)?)
    }

    /// A client and a place to write, for what no mirror holds or may see.
    pub(crate) fn at_publisher(&self) -> Result<(Client, WriteTarget), Failure> {
        if let Some(dir) = &self.dir {
            return Ok((self.client.clone(), WriteTarget::Data(dir.clone())));
        }
        let (client, producer) = self.client.at_publisher()?;
        Ok((client, WriteTarget::Server(producer)))
    }
}

impl ReadFlags {
    /// The same place, to write to.
    pub(crate) fn for_writing(&self) -> Result<WriteTarget, Failure> {
        self.write_flags()?.resolve()
    }

    fn write_flags(&self) -> Result<WriteFlags, Failure> {
        if self.server.len() > 1 {
            return Err(Failure::invalid(ONE_SERVER));
        }
        let Self { data, mut server, token, key, authorities, .. } = self.clone();
        Ok(WriteFlags { data, server: server.pop(), token, key, authorities })
    }

    /// Checks that they name a place, which need not exist yet.
    pub(crate) fn check(&self) -> Result<(), Failure> {
        self.place().map(drop)
    }

    /// Whether they can read what the public cannot.
    pub(crate) fn is_privileged(&self) -> bool {
        matches!(self.place(), Ok(Place::Data(_))) || self.token().is_some()
    }

    fn place(&self) -> Result<Place, Failure> {
        place(self.data.clone(), self.server.clone(), "--server URL --key KEY")
    }

    fn token(&self) -> Option<String> {
        self.token.clone().or(variable("SWORN_TOKEN"))
    }

    /// The key that a server's answers must have.
    fn key(&self) -> Result<PublicKey, Failure> {
        let missing = "--server needs --key, which the publisher gets from `sworn key`";
        stated_key(&self.key)?.ok_or_else(|| Failure::invalid(missing))
    }

    pub(crate) fn resolve(self) -> Result<Reader, Failure> {
        let urls = match self.place()? {
            Place::Servers(urls) => urls,
            Place::Data(_) if !self.witnesses.keys.is_empty() => {
                let why = "only a server has cosignatures to give, so --witness goes with --server";
                return Err(Failure::invalid(why));
            }
            Place::Data(dir) => {
                let store = Store::open(&dir)?;
                let key = self.key.unwrap_or_else(|| PublicKey::from(store.key().clone()));
                let client = Client::own(Directory(store), key.clone(), self.max_age);
                return Ok(Reader { client, key, dir: Some(dir) });
            }
        };
        let (key, token) = (self.key()?, self.token());
        let mut builder = Client::builder(key.clone()).quorum(self.witnesses.quorum()?);
        builder = urls.into_iter().fold(builder, |builder, url| builder.server(url));
        builder = self.max_age.into_iter().fold(builder, |builder, age| builder.max_age(age));
        builder = state_dir().into_iter().fold(builder, |builder, dir| builder.state_dir(dir));
        if let Some(pem) = self.authorities.read()? {
            builder = builder.tls_authorities(pem);
        }
        builder = token.into_iter().fold(builder, |builder, token| builder.token(token));
        if self.authorities.allow_plain_http {
            builder = builder.allow_plain_http();
        }
        Ok(Reader { client: builder.build()?, key, dir: None })
    }
}

fn stated_key(flag: &Option<PublicKey>) -> Result<Option<PublicKey>, Failure> {
    let parse =
        |text: String| text.parse().map_err(|why| Failure::invalid(format!("SWORN_KEY: {why}")));
    flag.clone().map(Ok).or_else(|| variable("SWORN_KEY").map(parse)).transpose()
}

pub(crate) fn age(text: &str) -> Result<Duration, &'static str> {
    let nanos = Interval::parse(text).and_then(|age| u128::try_from(age.nanos()).ok());
    nanos.map(Duration::from_nanos_u128).ok_or("write an age with its unit, such as 60s, 5m or 2h")
}

/// Where to write: a data directory or its publisher.
#[derive(Args)]
pub(crate) struct WriteFlags {
    /// Write to this data directory, as its owner [env: SWORN_DATA]
    #[arg(long, value_name = "DIR", conflicts_with = "server")]
    data: Option<PathBuf>,
    /// Write through this publisher, or the one behind this mirror [env: SWORN_SERVER]
    #[arg(long, value_name = "URL")]
    server: Option<String>,
    /// The token that CREATE USER printed [env: SWORN_TOKEN]
    #[arg(long, value_name = "T")]
    token: Option<String>,
    /// Send the token only to the publisher that has this key [default: the token's own] [env: SWORN_KEY]
    #[arg(long)]
    key: Option<PublicKey>,
    #[command(flatten)]
    pub(crate) authorities: Authorities,
}

pub(crate) enum WriteTarget {
    Data(PathBuf),
    Server(Producer),
}

/// Where a device's controller is.
pub(crate) enum DeviceTarget {
    Data(PathBuf),
    /// With the device's token.
    Server(Server, String),
}

impl WriteFlags {
    pub(crate) fn resolve(&self) -> Result<WriteTarget, Failure> {
        let (server, token) = match self.locate(NO_TOKEN)? {
            DeviceTarget::Data(dir) => return Ok(WriteTarget::Data(dir)),
            DeviceTarget::Server(server, token) => (server, token),
        };
        let mut producer = Producer::new(server.url(), &token)?;
        if let Some(key) = stated_key(&self.key)? {
            producer = producer.key(key);
        }
        if self.authorities.allow_plain_http {
            producer = producer.allow_plain_http();
        }
        Ok(WriteTarget::Server(match self.authorities.read()? {
            Some(pem) => producer.tls_authorities(&pem)?,
            None => producer,
        }))
    }

    pub(crate) fn for_device(&self) -> Result<DeviceTarget, Failure> {
        self.locate("a device needs --token, which `sworn app enrol` prints")
    }

    fn locate(&self, if_no_token: &str) -> Result<DeviceTarget, Failure> {
        let servers = Vec::from_iter(self.server.clone());
        let urls = match place(self.data.clone(), servers, "--server URL --token T")? {
            Place::Data(dir) => return Ok(DeviceTarget::Data(dir)),
            Place::Servers(urls) => urls,
        };
        let [url] = urls.as_slice() else {
            return Err(Failure::invalid(ONE_SERVER));
        };
        let token =
            self.token.clone().or(variable("SWORN_TOKEN")).ok_or(Failure::refused(if_no_token))?;
        Ok(DeviceTarget::Server(self.authorities.server(url)?, token))
    }
}

enum Place {
    Data(PathBuf),
    Servers(Vec<String>),
}

/// A flag wins over either environment variable.
fn place(
    mut data: Option<PathBuf>,
    mut servers: Vec<String>,
    usage: &str,
) -> Result<Place, Failure> {
    if data.is_none() && servers.is_empty() {
        servers = list("SWORN_SERVER");
        data = variable("SWORN_DATA").map(PathBuf::from);
    }
    match (data, servers.is_empty()) {
        (Some(dir), true) => Ok(Place::Data(dir)),
        (None, false) => Ok(Place::Servers(servers)),
        (Some(_), false) => Err(Failure::invalid(
            "SWORN_DATA and SWORN_SERVER are both set; choose with --data or --server",
        )),
        (None, true) => {
            Err(Failure::invalid(format!("say where the stream is: --data DIR, or {usage}")))
        }
    }
}

#[derive(Args, Clone)]
pub(crate) struct Witnesses {
    /// Demand the cosignature of the witness with this key; repeat for more
    #[arg(long = "witness", value_name = "KEY")]
    keys: Vec<WitnessKey>,
    /// How many of those witnesses must have cosigned [default: all]
    #[arg(long, value_name = "N", requires = "keys", value_parser = clap::value_parser!(u8).range(1..))]
    quorum: Option<u8>,
}

impl Witnesses {
    pub(crate) fn quorum(self) -> Result<Quorum, Failure> {
        let needed = self.quorum.map_or(self.keys.len(), usize::from);
        Ok(Quorum::new(self.keys, needed)?)
    }
}

#[derive(Args, Clone)]
pub(crate) struct Authorities {
    /// For https, trust the certificate authorities in this PEM file instead of the public ones
    #[arg(long, value_name = "FILE")]
    tls_ca: Option<PathBuf>,
    /// Send tokens to http:// addresses beyond loopback, where anyone on the way can read them
    #[arg(long, env = "SWORN_ALLOW_PLAIN_HTTP", value_parser = BoolishValueParser::new())]
    allow_plain_http: bool,
}

impl Authorities {
    pub(crate) fn server(&self, url: &str) -> Result<Server, Failure> {
        Ok(Server::new(url, self.read()?.as_deref())?.allowing_plain_http(self.allow_plain_http))
    }

    /// The witness that `KEY@URL` names.
    pub(crate) fn witness(&self, text: &str) -> Result<WitnessAddress, Failure> {
        let usage =
            "write a witness as KEY@URL, with the key that `sworn key` prints for its directory";
        let (key, url) = text.split_at(text.rfind("@http").ok_or(Failure::invalid(usage))?);
        let key = key.parse().map_err(Failure::invalid)?;
        Ok(WitnessAddress { key, server: self.server(&url[1..])? })
    }

    pub(crate) fn read(&self) -> Result<Option<Vec<u8>>, Failure> {
        let read = |path: &PathBuf| std::fs::read(path).map_err(Failure::at(path));
        self.tls_ca.as_ref().map(read).transpose()
    }
}

/// Where remembered checkpoints and the state of devices live.
pub(crate) fn state_dir() -> Option<PathBuf> {
    let stated = variable("XDG_STATE_HOME").map(PathBuf::from).filter(|dir| dir.is_absolute());
    Some(stated.or_else(|| Some(std::env::home_dir()?.join(".local/state")))?.join("sworn"))
}

/// The items of an environment variable, which commas set apart.
pub(crate) fn list(name: &str) -> Vec<String> {
    let text = variable(name).unwrap_or_default();
    text.split(',').map(|item| item.trim().to_owned()).filter(|item| !item.is_empty()).collect()
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}
