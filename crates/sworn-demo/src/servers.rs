//! The demo's publisher, mirror and edge: the real ones, on loopback, each on a thread.

use std::fmt::Display;
use std::io::Write;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use sworn_client::transport::Server;
use sworn_client::{Client, Producer, PublicKey};
use sworn_console::{Call, Reader};
use sworn_edge::{AppCommand, Controller, Edge, EdgeOptions, Link, Origin, Proxy, Role};
use sworn_server::{Allowance, Limits, Listener, Node};
use sworn_store::{Step, Store, WriteLock, Writer};

use crate::liar::Liar;
use crate::{sales, shop, trades, visitors};

const APP: &str = include_str!("app.toml");
const POLICY: &str = include_str!("policy.sql");
const TRADES: u64 = 300_000;
/// Far below the default, so that nobody waits a minute to see a frozen mirror caught.
const MAX_AGE: Duration = Duration::from_secs(5);
const COPY_PATIENCE: Duration = Duration::from_secs(60);
const ORIGIN_TIMEOUT: Duration = Duration::from_secs(10);

/// The running demo.
pub struct Demo {
    /// A superuser who reads through the mirror.
    pub reader: Reader,
    /// The console's call that makes the mirror lie.
    pub switch: Call,
    /// Where its servers are, and the publisher's key, for a person to read.
    pub addresses: String,
}

type Failure = Box<dyn std::error::Error + Send + Sync>;

impl Demo {
    /// Starts every server, with its files in `dir`.
    pub fn start(dir: &Path) -> Result<Self, Failure> {
        let liar = &Liar::default();
        let (publisher, mirror, edge) = (bind()?, bind()?, bind()?);
        let (publisher_url, mirror_url, edge_url) = (publisher.url(), mirror.url(), edge.url());
        let data = dir.join("pub");
        let users = format!(
            "CREATE USER officer SUPERUSER; CREATE USER cdn WITH (mirror = '{mirror_url}')"
        );
        let tokens =
            Writer::open(&Store::publisher(&data)?, || {})?.write(Step::Script(users))?.tokens;
        let [officer, cdn] = tokens.try_into().or(Err("a user has no token"))?;

        let (key, controller) = start_publisher(&data, publisher, liar)?;
        let producer = Producer::new(&publisher_url, &officer)?;
        controller.execute(AppCommand::Apply { file: APP.into() })?;
        producer.execute(POLICY)?;
        let mut csv = Vec::new();
        trades::write_csv(trades::generate(TRADES), &mut csv)?;
        producer.send("trades", &csv)?;
        let till = sales::open(producer)?;

        let upstream = Server::new(&publisher_url, None)?;
        let lock = WriteLock::take(&Store::mirror(&dir.join("mir"), &key)?, || {})?;
        let node = Node::mirror(lock, upstream.clone(), Default::default(), Some(cdn))?;
        let own = liar.clone();
        spawn("mirror", move || {
            sworn_server::serve(node, mirror, limits(), |routes, _| own.corrupt(routes))
        });

        let origin = shop::open(till)?;
        let shop = start_edge(dir, edge, &controller, upstream, origin)?;
        std::thread::spawn(move || visitors::browse(shop));

        let addresses = format!(
            "  shop       {edge_url}, behind an edge\n  publisher  {publisher_url}\n  \
         mirror     {mirror_url}\n  key        {key}"
        );
        let client =
            Client::builder(key.clone()).server(mirror_url).token(officer).max_age(MAX_AGE);
        let client = client.build()?;
        await_copies(&client)?;
        let reader = Reader { admin: Box::new(client.clone()), client, key, dir: None };
        Ok(Self { reader, switch: liar.switch(), addresses })
    }
}

/// The page lays itself out from the first list of streams that it gets, so that must be whole.
fn await_copies(client: &Client) -> Result<(), Failure> {
    let (listed, start) = (client.at_publisher()?.0.query("SHOW STREAMS")?, Instant::now());
    let states = listed.verified().heads.iter().map(|signed| &signed.claim.state);
    for state in
        states.filter(|state| state.public || state.view.is_some() || state.application.is_some())
    {
        while let Err(error) = client.query(&format!("DESCRIBE {}", state.stream())) {
            if start.elapsed() > COPY_PATIENCE {
                return Err(error.into());
            }
            std::thread::sleep(Duration::from_millis(100));
        }
    }
    Ok(())
}

fn start_publisher(
    data: &Path,
    listener: Listener,
    liar: &Liar,
) -> Result<(PublicKey, Controller), Failure> {
    let lock = WriteLock::take(&Store::publisher(data)?, || {})?;
    let store = Arc::clone(lock.store());
    let node = Node::publisher(lock, Vec::new(), listener.own_urls())?;
    let controller = sworn_edge::start_within_publisher(&store, listener.address());
    let (commands, liar) = (controller.routes(), liar.clone());
    spawn("publisher", move || {
        sworn_server::serve(node, listener, limits(), |routes, _| {
            liar.starve(routes).merge(commands).merge(sworn_console::page_routes())
        })
    });
    Ok((PublicKey::from(store.key().clone()), controller))
}

/// Returns where visitors reach it, once it counts them.
fn start_edge(
    dir: &Path,
    listener: Listener,
    controller: &Controller,
    publisher: Server,
    origin: SocketAddr,
) -> Result<SocketAddr, Failure> {
    let enrol =
        AppCommand::Enrol { app: "shop".into(), role: Role::Edge, region: None, device: None };
    let link = Link::remote(publisher, "shop", &controller.execute(enrol)?.tokens.concat())?;
    let mut edge = Edge::new(EdgeOptions::default());
    edge.add(link, &[], &dir.join("edge"))?;
    let origin = Some(Origin::new(&format!("http://{origin}"), None, ORIGIN_TIMEOUT)?);
    let (address, (ready, is_ready)) = (listener.address(), mpsc::channel());
    spawn("edge", move || edge.serve(Proxy { listener, origin }, |_| None, || _ = ready.send(())));
    is_ready.recv().or(Err("the edge did not start"))?;
    Ok(address)
}

fn bind() -> Result<Listener, Failure> {
    Ok(Listener::bind((Ipv4Addr::LOCALHOST, 0).into(), None)?)
}

fn spawn<E: Display>(name: &'static str, serve: impl FnOnce() -> Result<(), E> + Send + 'static) {
    std::thread::spawn(move || {
        if let Err(why) = serve() {
            let _ = writeln!(std::io::stderr(), "warning: the {name} has stopped: {why}");
        }
    });
}

fn limits() -> Limits {
    Limits { watchers: 100, queue_bytes: 64 << 20, query: Allowance::default() }
}
