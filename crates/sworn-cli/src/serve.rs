//! `sworn serve`, `sworn mirror` and `sworn witness`.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use clap::Args;
use clap::builder::ArgPredicate;
use sworn_client::PublicKey;
use sworn_console::{Auth, Hosts, Publisher};
use sworn_server::{Allowance, Limits, Node};
use sworn_store::{Store, Stream, WitnessStore, WriteLock};
use sworn_types::schema::same_name;

use crate::cluster::NodeFlags;
use crate::failure::Failure;
use crate::listen::{Https, PUBLIC, Tls, address};
use crate::target::{Authorities, Data, age};

/// Their cosignatures must fit in a checkpoint's note.
const MAX_WITNESSES: usize = 16;

#[derive(Args)]
pub(crate) struct Serve {
    #[command(flatten)]
    data: Data,
    /// HOST:PORT, or a port on loopback; with --domain, the default is port 443 of every interface
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7401", value_parser = address)]
    #[arg(default_value_if("domains", ArgPredicate::IsPresent, PUBLIC))]
    listen: SocketAddr,
    /// An address at which readers reach it, and so may send tokens to; repeat for more [default: the one that it listens on]
    #[arg(long = "url", value_name = "URL")]
    urls: Vec<String>,
    /// Have every checkpoint of a public stream or a view cosigned by this witness; repeat for more
    #[arg(long = "witness", value_name = "KEY@URL")]
    witnesses: Vec<String>,
    /// Refuse rows while this many MiB of them are waiting to be sealed
    #[arg(long, value_name = "MIB", default_value_t = 256, value_parser = clap::value_parser!(u16).range(1..))]
    max_queue: u16,
    #[command(flatten)]
    readers: ReaderLimits,
    #[command(flatten)]
    tls: Https,
    #[command(flatten)]
    authorities: Authorities,
    #[command(flatten)]
    cluster: NodeFlags,
}

#[derive(Args)]
pub(crate) struct Mirror {
    #[command(flatten)]
    data: Data,
    /// HOST:PORT, or a port on loopback; with --domain, the default is port 443 of every interface
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7402", value_parser = address)]
    #[arg(default_value_if("domains", ArgPredicate::IsPresent, PUBLIC))]
    listen: SocketAddr,
    /// The publisher, or another mirror
    #[arg(long, value_name = "URL")]
    from: String,
    /// The publisher's public key, from `sworn key`
    #[arg(long, env = "SWORN_KEY")]
    key: PublicKey,
    /// The mirror's own token, with which it also copies what was granted to it
    #[arg(long, value_name = "T", env = "SWORN_MIRROR_TOKEN", hide_env_values = true)]
    token: Option<String>,
    /// Copy only these streams [default: every one that it is offered]
    #[arg(long = "stream", value_name = "NAME", num_args = 1.., value_delimiter = ',')]
    streams: Vec<String>,
    /// Of streams that have several partitions, copy only these, counted from 0
    #[arg(long = "partition", value_name = "N", value_delimiter = ',', value_parser = clap::value_parser!(u32).range(..i64::from(sworn_types::Partition::MAX)))]
    partitions: Vec<u32>,
    #[command(flatten)]
    readers: ReaderLimits,
    #[command(flatten)]
    tls: Https,
    #[command(flatten)]
    authorities: Authorities,
}

#[derive(Args)]
pub(crate) struct Witness {
    #[command(flatten)]
    data: Data,
    /// HOST:PORT, or a port on loopback
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7403", value_parser = address)]
    listen: SocketAddr,
    /// A publisher's public key, or another log's key named as its origin; repeat for more
    #[arg(long = "key", value_name = "KEY", env = "SWORN_KEY", required = true)]
    keys: Vec<PublicKey>,
    /// The name in the witness's key, when that is first made
    #[arg(long, default_value = "witness")]
    name: String,
    #[command(flatten)]
    tls: Tls,
}

#[derive(Args)]
struct ReaderLimits {
    /// Refuse a watcher while this many are waiting
    #[arg(long, value_name = "N", default_value_t = 10_000)]
    max_watchers: u32,
    /// Stop a query that has run for this long
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = age)]
    max_query_time: Duration,
    /// How many MiB all queries and their unsent proofs may take between them
    #[arg(long, value_name = "MIB", default_value_t = 1280, value_parser = clap::value_parser!(u32).range(32..1 << 20))]
    max_query_memory: u32,
}

impl ReaderLimits {
    fn limits(&self, queue_bytes: usize) -> Limits {
        let query =
            Allowance { time: self.max_query_time, memory: (self.max_query_memory as usize) << 20 };
        Limits { watchers: self.max_watchers as usize, queue_bytes, query }
    }
}

impl Serve {
    pub(crate) fn run(self) -> Result<(), Failure> {
        let witnesses = self.witnesses.iter().map(|text| self.authorities.witness(text));
        let witnesses = witnesses.collect::<Result<Vec<_>, _>>()?;
        if witnesses.len() > MAX_WITNESSES {
            return Err(Failure::invalid(format!(
                "a publisher can have at most {MAX_WITNESSES} witnesses"
            )));
        }
        let listener = self.tls.bind(self.listen)?;
        let lock = lock(&Store::publisher(&self.data.dir)?)?;
        let key = lock.store().key().to_string();
        let urls = self.urls.iter().map(|url| Ok(self.authorities.server(url)?.url().to_owned()));
        let mut urls = urls.collect::<Result<Vec<_>, Failure>>()?;
        urls.extend(listener.own_urls());
        let hosts = Hosts::new(listener.address(), &urls);
        if let Some(part) = self.cluster.part(lock.store(), &listener)? {
            tracing::info!("node listening on {} with the key {key}", listener.url());
            part.await_lease(&lock, &listener)?;
        }
        let (store, node) = (Arc::clone(lock.store()), Node::publisher(lock, witnesses, urls)?);
        tracing::info!("publisher listening on {} with the key {key}", listener.url());
        let limits = self.readers.limits(usize::from(self.max_queue) << 20);
        let controller = sworn_edge::start_within_publisher(&store, listener.address());
        let (key, authorities) = (PublicKey::from(store.key().clone()), self.authorities.read()?);
        Ok(sworn_server::serve(node, listener, limits, |routes, api| {
            let routes = routes.merge(controller.routes()).merge(sworn_console::page_routes());
            let auth = Auth::Token(Publisher::new(api, controller, key, authorities));
            routes.merge(sworn_console::routes(auth, hosts, None))
        })?)
    }
}

impl Mirror {
    pub(crate) fn run(self) -> Result<(), Failure> {
        self.streams.iter().try_for_each(|name| sworn_engine::check_name(name))?;
        let upstream = self.authorities.server(&self.from)?;
        self.token.iter().try_for_each(|_| upstream.check_private(upstream.url()))?;
        let listener = self.tls.bind(self.listen)?;
        let lock = lock(&Store::mirror(&self.data.dir, &self.key)?)?;
        tracing::info!("mirror listening on {} and following {}", listener.url(), upstream.url());
        let limits = self.readers.limits(0);
        let selection =
            sworn_server::Selection { streams: self.streams, partitions: self.partitions };
        let node = Node::mirror(lock, upstream, selection, self.token)?;
        // No console: nobody could trust the verdicts on a page that a mirror served.
        Ok(sworn_server::serve(node, listener, limits, |routes, _| routes)?)
    }
}

impl Witness {
    pub(crate) fn run(self) -> Result<(), Failure> {
        let listener = self.tls.bind(self.listen)?;
        let store = WitnessStore::open(&self.data.dir, &self.name)?;
        let cosigner = WitnessStore::cosigner(&self.data.dir)?
            .ok_or(Failure::failed("the witness's key is gone"))?;
        tracing::info!(
            "witness listening on {} with the key {}",
            listener.url(),
            cosigner.public()
        );
        let keys = self.keys.iter().map(|key| sworn_verify::PublicKey::clone(key)).collect();
        Ok(sworn_server::Witness::new(store, cosigner, keys).serve(listener)?)
    }
}

/// The key of each log of `stream`, by which a witness that knows nothing of Sworn checks it.
pub(crate) fn log_keys(store: &Arc<Store>, stream: &str) -> Result<String, Failure> {
    let mut logs = store.snapshot()?.streams()?;
    logs.retain(|log| !log.claim.state.is_dropped && same_name(log.claim.state.stream(), stream));
    if logs.is_empty() {
        return Err(Failure::invalid(format!("there is no stream or view named {stream:?}")));
    }
    let key = |log: &Stream| {
        let key = store.key().of_log(&log.claim.state.origin.to_string(), &log.head.certificate);
        key.map(|key| key.to_string()).map_err(Failure::failed)
    };
    Ok(logs.iter().map(key).collect::<Result<Vec<_>, _>>()?.join("\n"))
}

pub(crate) fn lock(store: &Arc<Store>) -> Result<WriteLock, Failure> {
    Ok(WriteLock::take(store, || tracing::info!("waiting for another command to finish writing"))?)
}
