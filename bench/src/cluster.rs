//! `cluster`: what three nodes on three NATS servers cost, and how soon writes go on after a failure.
//!
//! By arithmetic on its figures, and not by measurement, a million rows a second would take 20
//! separate clusters and about 17 cores. No query could span two of them.

use std::net::TcpListener;
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::sleep;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use sworn_client::{Client, ErrorKind, Producer, PublicKey};

use crate::Outcome;
use crate::load::{Deployment, ROWS_PER_WRITE, found, offer, trades};
use crate::process::{Running, output, sworn};
use crate::scorecard::Scorecard;

const SECONDS: u32 = 10;
const ROWS_PER_SECOND: u32 = 50_000;
const QUERIES: u32 = 2000;
const QUERY: &str = "SELECT symbol, count(*), sum(size), sum(price) FROM trades GROUP BY symbol";
/// How many partitions, and any column that chooses among them.
const PARTITIONS: [(u32, Option<&str>); 6] =
    [(1, None), (2, None), (4, None), (16, None), (4, Some("symbol")), (16, Some("symbol"))];
/// Each of three producers waits this long between its writes, while servers fail.
const WRITE_PAUSE: Duration = Duration::from_millis(30);
/// How long a server stays down at least, and how long the rest then has to settle.
const OUTAGE: Duration = Duration::from_secs(4);
const SETTLING: Duration = Duration::from_secs(4);
const GIVE_UP: Duration = Duration::from_secs(90);

/// Three nodes, and then three NATS servers.
struct Rig {
    commands: Vec<Command>,
    running: Vec<Running>,
    urls: Vec<String>,
    token: String,
    key: PublicKey,
    dir: tempfile::TempDir,
}

/// The load while servers fail.
#[derive(Default)]
struct Traffic {
    /// When each write was acknowledged, and its rows.
    writes: Mutex<Vec<(Instant, Vec<u8>)>>,
    is_over: AtomicBool,
}

pub(crate) fn run(scorecard: &mut Scorecard) -> Outcome {
    cost(scorecard)?;
    endure(scorecard)
}

fn cost(scorecard: &mut Scorecard) -> Outcome {
    // In microseconds, of each process: for a row, and for a query.
    let measure = |processes: &[&Running], producer: &Producer, reader: &Client| {
        let each = |count: u32, work: &dyn Fn() -> Outcome| {
            let cpu = || processes.iter().map(|it| it.cpu_seconds()).collect::<Outcome<Vec<_>>>();
            let (before, (), after) = (cpu()?, work()?, cpu()?);
            let spent = after.iter().zip(before).map(|(after, before)| after - before);
            Outcome::Ok(Vec::from_iter(spent.map(|seconds| seconds * 1e6 / f64::from(count))))
        };
        let rows = each(SECONDS * ROWS_PER_SECOND, &|| {
            offer(producer, SECONDS, ROWS_PER_SECOND).map(drop)
        })?;
        sleep(SETTLING);
        let ask = || (0..QUERIES).try_for_each(|_| Ok(reader.query(QUERY).map(drop)?));
        Outcome::Ok([rows, each(QUERIES, &ask)?])
    };
    let Deployment { mirror, publisher, publisher_url, producer, key, dir: _dir, .. } =
        Deployment::new("")?;
    drop(mirror);
    let alone =
        measure(&[&publisher], &producer, &Client::builder(key).server(publisher_url).build()?)?;
    drop(publisher);
    println!(
        "{ROWS_PER_SECOND} trades a second in writes of {ROWS_PER_WRITE}, and then queries, at the leader"
    );
    println!("one process: {:.2} µs of CPU for a row, {:.0} for a query", alone[0][0], alone[1][0]);
    for (count, key) in PARTITIONS {
        let by = key.map(|key| format!(", partition_by = {key}")).unwrap_or_default();
        let rig = Rig::start(&format!(", partitions = {count}{by}"))?;
        let shared = measure(&Vec::from_iter(&rig.running), &rig.producer(0)?, &rig.reader(0)?)?;
        println!("\npartitions = {count}{by}");
        for ((what, alone), shared) in ["row", "query"].into_iter().zip(&alone).zip(shared) {
            let [leader, followers, nats] =
                [0..1, 1..3, 3..6].map(|it| shared[it].iter().sum::<f64>());
            println!(
                "µs of CPU for a {what}: {leader:.2} in the leader, {followers:.2} in the two followers, {nats:.2} in NATS"
            );
            let label =
                format!("CPU for a {what}, {count}{}", if key.is_some() { " by key" } else { "" });
            scorecard.under(&format!("{label}, leader to one"), leader / alone[0], 2.0, "times");
            let all = leader + followers + nats;
            scorecard.under(&format!("{label}, all six to one"), all / alone[0], 2.0, "times");
        }
    }
    Ok(())
}

fn endure(scorecard: &mut Scorecard) -> Outcome {
    let (mut rig, traffic) = (Rig::start(", partitions = 4")?, Traffic::default());
    let clients = (0..3).map(|place| Ok((place, rig.producer(place)?, rig.reader(place)?)));
    let clients = clients.collect::<Outcome<Vec<_>>>()?;
    let answers = std::thread::scope(|scope| {
        let (traffic, mut threads) = (&traffic, Vec::new());
        for (place, producer, reader) in &clients {
            threads.push(scope.spawn(move || traffic.write(producer, *place as u64).map(|()| 0)));
            threads.push(scope.spawn(move || traffic.read(reader)));
        }
        let outcome = fail_each(&mut rig, traffic, scorecard);
        traffic.is_over.store(true, Relaxed);
        let answers = threads.into_iter().map(|it| it.join().or(Err("a client panicked"))?);
        outcome.and(answers.sum::<Outcome<u64>>())
    })?;

    let (single, writes) = (Deployment::new("")?, traffic.writes.into_inner().or(Err("poisoned"))?);
    let mut last = None;
    for (_, rows) in &writes {
        last = Some(single.producer.send("trades", rows)?);
    }
    let wanted = single.reader()?.query_after(QUERY, last.ok_or("no write went in")?.id())?;
    for (place, _, reader) in &clients {
        if !reader
            .query(QUERY)?
            .rows()
            .map(|it| format!("{it:?}"))
            .eq(wanted.rows().map(|it| format!("{it:?}")))
        {
            return Err(format!("the totals through node {place} are not a single node's").into());
        }
    }
    println!(
        "\n{} writes give a single node's totals, and {answers} answers verified as one history",
        writes.len()
    );
    Ok(())
}

/// Each of three is hit in turn, so whichever leads is hit at least once.
fn fail_each(rig: &mut Rig, traffic: &Traffic, scorecard: &mut Scorecard) -> Outcome {
    for (kind, places) in [("node", 0..3), ("NATS server", 3..6)] {
        for (verb, signal) in [("killed", Signal::KILL), ("paused", Signal::STOP)] {
            let start = Instant::now();
            for place in places.clone() {
                rig.signal(place, signal)?;
                sleep(OUTAGE);
                traffic.await_write().map_err(|why| format!("{why} while a {kind} was {verb}"))?;
                match signal == Signal::KILL {
                    true => rig.running[place] = Running(rig.commands[place].spawn()?),
                    false => rig.signal(place, Signal::CONT)?,
                }
                sleep(SETTLING);
                traffic.await_write().map_err(|why| format!("{why} after a {kind} was {verb}"))?;
            }
            let gap = traffic.longest_gap(start)?.as_secs_f64();
            scorecard.under(&format!("longest time with no write, {kind} {verb}"), gap, 10.0, "s");
        }
    }
    Ok(())
}

impl Rig {
    /// The first node leads, and the stream has these further options.
    fn start(options: &str) -> Outcome<Self> {
        let (dir, token, key) = found(options)?;
        let sockets =
            (0..9).map(|_| TcpListener::bind("127.0.0.1:0")).collect::<Result<Vec<_>, _>>()?;
        let addresses = sockets
            .iter()
            .map(|it| Ok(it.local_addr()?.to_string()))
            .collect::<Outcome<Vec<_>>>()?;
        drop(sockets);
        let list = |range: std::ops::Range<usize>| {
            Vec::from_iter(addresses[range].iter().map(|it| format!("nats://{it}"))).join(",")
        };
        let mut commands = Vec::new();
        for (name, address) in ["pub", "second", "third"].into_iter().zip(&addresses) {
            if name != "pub" {
                output(sworn(dir.path(), &["cluster", "add", name, "--data", "pub"]))?;
            }
            commands.push(sworn(
                dir.path(),
                &["serve", "--data", name, "--listen", address, "--nats", &list(3..6)],
            ));
        }
        for (place, address) in (3..6).zip(&addresses[3..]) {
            let (port, name) =
                (address.rsplit(':').next().unwrap_or_default(), format!("nats{place}"));
            let mut command = Command::new("nats-server");
            command.current_dir(dir.path()).args([
                "--jetstream",
                "--store_dir",
                &name,
                "--name",
                &name,
            ]);
            command.args(["--addr", "127.0.0.1", "--port", port, "--cluster_name", "bench"]);
            command.args(["--cluster", &list(place + 3..place + 4), "--routes", &list(6..9)]);
            commands.push(command);
        }
        commands.iter_mut().for_each(|command| _ = command.stderr(Stdio::null()));

        let mut spawn = |place: usize| {
            commands[place]
                .spawn()
                .map(Running)
                .map_err(|why| format!("cannot start {:?}: {why}", commands[place].get_program()))
        };
        let urls = Vec::from_iter(addresses[..3].iter().map(|it| format!("http://{it}")));
        let (key, mut running) = (
            key.parse::<PublicKey>()?,
            [0, 3, 4, 5].map(&mut spawn).into_iter().collect::<Result<Vec<_>, _>>()?,
        );
        let (reader, start) =
            (Client::builder(key.clone()).server(&urls[0]).build()?, Instant::now());
        while let Err(error) = reader.query(QUERY) {
            if start.elapsed() > GIVE_UP {
                return Err(error.into());
            }
            sleep(WRITE_PAUSE);
        }
        running.splice(1..1, [spawn(1)?, spawn(2)?]);
        sleep(SETTLING);
        Ok(Self { commands, running, urls, token, key, dir })
    }

    fn producer(&self, place: usize) -> Outcome<Producer> {
        Ok(Producer::new(&self.urls[place], &self.token)?.patience(GIVE_UP))
    }

    /// Readers share one memory, so each answer must continue whatever any node said before.
    fn reader(&self, place: usize) -> Outcome<Client> {
        let builder = Client::builder(self.key.clone()).state_dir(self.dir.path().join("reader"));
        Ok(builder.server(&self.urls[place]).build()?)
    }

    fn signal(&self, place: usize, signal: Signal) -> Outcome {
        Ok(kill_process(Pid::from_child(&self.running[place].0), signal)?)
    }
}

impl Traffic {
    fn write(&self, producer: &Producer, seed: u64) -> Outcome {
        let mut rng = fastrand::Rng::with_seed(seed);
        while !self.is_over.load(Relaxed) {
            let rows = trades(ROWS_PER_WRITE, &mut rng);
            producer.send("trades", &rows)?;
            self.writes.lock().or(Err("poisoned"))?.push((Instant::now(), rows));
            sleep(WRITE_PAUSE);
        }
        Ok(())
    }

    /// Returns how many answers verified. A node may fail to answer, or be behind, and no more.
    fn read(&self, reader: &Client) -> Outcome<u64> {
        let mut answers = 0;
        while !self.is_over.load(Relaxed) {
            match reader.query(QUERY) {
                Ok(_) => answers += 1,
                Err(error) if matches!(error.kind(), ErrorKind::Failed | ErrorKind::Stale) => {}
                Err(error) => return Err(error.into()),
            }
            sleep(4 * WRITE_PAUSE);
        }
        Ok(answers)
    }

    fn times(&self, since: Instant) -> Outcome<Vec<Instant>> {
        let writes = self.writes.lock().or(Err("poisoned"))?;
        Ok(writes.iter().map(|(time, _)| *time).filter(|time| *time > since).collect())
    }

    fn await_write(&self) -> Outcome {
        let start = Instant::now();
        while self.times(start)?.is_empty() {
            if start.elapsed() > GIVE_UP {
                return Err("writes did not go on".into());
            }
            sleep(WRITE_PAUSE);
        }
        Ok(())
    }

    fn longest_gap(&self, since: Instant) -> Outcome<Duration> {
        let times = [vec![since], self.times(since)?].concat();
        Ok(times.windows(2).map(|pair| pair[1] - pair[0]).max().unwrap_or_default())
    }
}
