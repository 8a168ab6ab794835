//! Loading `xdp.c`, and filling and reading its maps. The arrays here have its structures' layouts.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use aya::maps::{Array, HashMap, Map, MapData, MapError, PerCpuArray, PerCpuHashMap, RingBuf};
use aya::programs::{TestRun, TestRunOptions, Xdp, XdpMode};
use aya::{Ebpf, include_bytes_aligned};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::thread::{MembarrierCommand, membarrier};
use sworn_cookie::{App, Counter, MAX_MEASURES, Token, TokenKey, Visits};
use sworn_query::Partial;
use sworn_types::sync::hold;

use super::filter::{MOST_TOKENS, Rotation};
use super::{Counts, Tap};
use crate::config::Rules;
use crate::error::{Error, Trouble};

const PROGRAM: &str = "sworn_switch";
/// A key of the table is a half, 15 bits of a version's number, and 48 of features.
const VERSION_MASK: u64 = (1 << 15) - 1;
const FEATURES_MASK: u64 = (1 << 48) - 1;
const TICK: Timespec = Timespec { tv_sec: 0, tv_nsec: 10_000_000 };

type Version = [u32; 48 + 3 * MAX_MEASURES];
type Control = [u32; 2 + 5 * 256];
type Group = [u64; 1 + 4 * MAX_MEASURES];

/// The program and its maps.
pub struct Kernel {
    ebpf: Ebpf,
    versions: HashMap<MapData, u32, Version>,
    control: (Array<MapData, Control>, Box<Control>),
    groups: PerCpuHashMap<MapData, u64, Group>,
    /// Tokens, repeats, tokens that went into the table, and those that it had no room for.
    totals: PerCpuArray<MapData, [u64; 4]>,
}

fn failed(error: impl std::error::Error + 'static) -> Error {
    let causes =
        std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    Error::Failed(Vec::from_iter(causes.map(ToString::to_string)).join(": "))
}

fn missing(name: &str) -> Error {
    Error::Failed(format!("the kernel's program has no {name}"))
}

fn take<M: TryFrom<Map, Error = MapError>>(ebpf: &mut Ebpf, name: &str) -> Result<M, Error> {
    ebpf.take_map(name).ok_or_else(|| missing(name))?.try_into().map_err(failed)
}

impl Kernel {
    /// Makes the maps, with no version in them.
    pub fn load() -> Result<Self, Error> {
        let mut ebpf = Ebpf::load(include_bytes_aligned!(concat!(env!("OUT_DIR"), "/xdp.o")))
            .map_err(failed)?;
        let mut control = Box::new([0; 2 + 5 * 256]);
        control[2..].copy_from_slice(TokenKey::round_tables().as_flattened());
        let (versions, groups, totals) =
            (take(&mut ebpf, "versions")?, take(&mut ebpf, "groups")?, take(&mut ebpf, "totals")?);
        let control = (take(&mut ebpf, "control")?, control);
        let mut this = Self { ebpf, versions, control, groups, totals };
        this.steer(|_| {}).map(|()| this)
    }

    fn program(&mut self, name: &str) -> Result<&mut Xdp, Error> {
        let program = self.ebpf.program_mut(name).ok_or_else(|| missing(name))?;
        let program: &mut Xdp = program.try_into().map_err(failed)?;
        if program.fd().is_err() {
            program.load().map_err(failed)?;
        }
        Ok(program)
    }

    /// Changes the half of the table, or the generation of the filter. The tables of the cipher
    /// are written over with themselves.
    fn steer(&mut self, edit: impl FnOnce(&mut [u32])) -> Result<(), Error> {
        edit(&mut self.control.1[..2]);
        self.control.0.set(0, *self.control.1, 0).map_err(failed)
    }

    /// Has the program count the tokens of these versions, each with its number, and no others.
    pub fn install<'a>(
        &mut self,
        versions: impl IntoIterator<Item = (u64, &'a App, TokenKey)>,
        is_per_packet: bool,
    ) -> Result<(), Error> {
        let mut stale = self.versions.keys().collect::<Result<Vec<_>, _>>().map_err(failed)?;
        for (number, app, key) in versions {
            let (mask, tag) = (app.packing.group_mask(), u32::from_le_bytes(key.tag));
            let number = (number & VERSION_MASK) as u32;
            let head = [number, is_per_packet.into(), mask as u32, (mask >> 32) as u32];
            let measures = app.packing.measures.iter().map(|it| [it.presence, it.shift, it.mask]);
            let measures = measures.chain(std::iter::repeat([63, 0, 0]));
            let mut words = key.round_keys().into_iter().chain(head).chain(measures.flatten());
            let version = std::array::from_fn(|_| words.next().unwrap_or(0));
            self.versions.insert(tag, version, 0).map_err(failed)?;
            stale.retain(|other| *other != tag);
        }
        stale.iter().try_for_each(|tag| self.versions.remove(tag)).map_err(failed)
    }

    fn totals(&self) -> Result<[u64; 4], Error> {
        let of_cpus = self.totals.get(&0, 0).map_err(failed)?;
        Ok(std::array::from_fn(|place| of_cpus.iter().map(|totals| totals[place]).sum()))
    }

    /// Takes the groups that have been counted, each with its key.
    pub fn take_groups(&mut self) -> Result<Vec<(u64, Visits)>, Error> {
        self.steer(|control| control[0] ^= 1)?;
        // This returns when every packet that saw the old half is done.
        membarrier(MembarrierCommand::Global)
            .unwrap_or_else(|_| std::thread::sleep(Duration::from_millis(20)));
        let mut keys = self.groups.keys().collect::<Result<Vec<_>, _>>().map_err(failed)?;
        keys.retain(|key| key >> 63 != u64::from(self.control.1[0]));
        let take = |key: u64| {
            let (of_cpus, mut visits) = (self.groups.get(&key, 0)?, Visits::default());
            self.groups.remove(&key)?;
            for group in of_cpus.iter() {
                let partial = |&[count, sum, min, max]: &[u64; 4]| Partial {
                    count,
                    sum: sum.into(),
                    bounds: (count > 0).then_some((min as i64, max as i64)),
                };
                let measures = std::array::from_fn(|it| partial(&group[1..].as_chunks().0[it]));
                visits.merge(&Visits { count: group[0], measures });
            }
            Ok((key, visits))
        };
        keys.into_iter().map(take).collect::<Result<_, MapError>>().map_err(failed)
    }

    /// Runs the program on one frame, and returns its verdict and the frame as it left it.
    pub fn try_frame(&mut self, frame: &[u8]) -> Result<(u32, Vec<u8>), Error> {
        let mut after = vec![0; frame.len()];
        let options = TestRunOptions {
            data_in: Some(frame),
            data_out: Some(&mut after),
            ..TestRunOptions::default()
        };
        let verdict = self.program(PROGRAM)?.test_run(options).map_err(failed)?.return_value;
        Ok((verdict, after))
    }

    /// Gives [`time`](Self::time) its tokens, of which it takes one generation of the filter.
    pub fn stock(&mut self, tokens: impl IntoIterator<Item = Token>) -> Result<(), Error> {
        let map = self.ebpf.map_mut("stock").ok_or_else(|| missing("stock"))?;
        let mut stock: Array<_, Token> = map.try_into().map_err(failed)?;
        let mut places = (0..stock.len()).zip(tokens);
        places.try_for_each(|(place, token)| stock.set(place, token, 0)).map_err(failed)
    }

    /// The kernel's own time for one IPv4 frame, over the whole stock and with an empty filter.
    /// Unless it `counts`, the program stops when it has opened the token.
    pub fn time(&mut self, frame: &[u8], counts: bool) -> Result<Duration, Error> {
        self.steer(|control| control[1] += 2)?;
        let options = TestRunOptions {
            data_in: Some(frame),
            repeat: MOST_TOKENS as u32,
            ..TestRunOptions::default()
        };
        let program = self.program(if counts { "trial_count" } else { "trial_open" })?;
        Ok(program.test_run(options).map_err(failed)?.duration)
    }
}

/// The program on an interface. The kernel detaches it when the process ends, however that is.
pub(super) struct Attached {
    counts: Arc<Counts>,
    state: Mutex<State>,
}

struct State {
    kernel: Kernel,
    ring: RingBuf<MapData>,
    rotation: Rotation,
    /// As they were when they were last taken.
    totals: [u64; 4],
    trouble: Trouble,
}

impl Attached {
    pub(super) fn start(interface: &str, counts: &Arc<Counts>) -> Result<Arc<Self>, Error> {
        let attach = || {
            let mut kernel = Kernel::load()?;
            // Not every driver has XDP of its own, or allows it with its settings.
            let program = kernel.program(PROGRAM)?;
            program
                .attach(interface, XdpMode::Default)
                .or_else(|_| program.attach(interface, XdpMode::Skb))
                .map_err(failed)?;
            Ok((take::<RingBuf<_>>(&mut kernel.ebpf, "visits")?, kernel))
        };
        let is_root = rustix::process::geteuid().is_root();
        let hint = if is_root { "" } else { "; it needs root, and --to relays without" };
        let (ring, kernel) = attach().map_err(|why: Error| {
            Error::Failed(format!("cannot attach XDP to {interface:?}: {why}{hint}"))
        })?;
        let ring_fd = std::os::fd::AsFd::as_fd(&ring).try_clone_to_owned()?;
        let (rotation, trouble) = (Rotation::new(), Trouble::default());
        let state = State { kernel, ring, rotation, totals: [0; 4], trouble };
        let this = Arc::new(Self { counts: Arc::clone(counts), state: Mutex::new(state) });
        let own = Arc::clone(&this);
        std::thread::spawn(move || {
            loop {
                // Whatever woke it, it looks.
                let _ = poll(&mut [PollFd::new(&ring_fd, PollFlags::IN)], Some(&TICK));
                own.with_state(|state| own.listen(state));
            }
        });
        Ok(this)
    }

    fn with_state(&self, work: impl FnOnce(&mut State) -> Result<(), Error>) {
        let mut state = hold(&self.state);
        let outcome = work(&mut state);
        state.trouble.note("use the kernel's maps", outcome);
    }

    /// The version whose number ends in the bits that a key has.
    fn version(&self, key: u64) -> u64 {
        let rules = self.counts.meter.rules();
        let mut numbers =
            rules.iter().flat_map(|rules| rules.versions()).map(|version| version.number);
        let bits = key >> 48 & VERSION_MASK;
        numbers.find(|number| number & VERSION_MASK == bits).unwrap_or(bits)
    }

    /// Takes the visits that the program reports one by one, and rotates the filter.
    fn listen(&self, state: &mut State) -> Result<(), Error> {
        while let Some(visit) =
            state.ring.next().and_then(|item| item.first_chunk().copied().map(u64::from_le_bytes))
        {
            let (version, features) = (self.version(visit), visit & FEATURES_MASK);
            self.counts.meter.with_tally(0, |tally| tally.add_token(version, features));
        }
        let [tokens, repeats, ..] = state.kernel.totals()?;
        self.counts.repeats.store(repeats, Ordering::Relaxed);
        match state.rotation.generation(tokens) {
            generation if generation == state.kernel.control.1[1] => Ok(()),
            generation => state.kernel.steer(|control| control[1] = generation),
        }
    }
}

impl Tap for Attached {
    fn install(&self, rules: Option<&Rules>) {
        let versions = rules.into_iter().flat_map(|rules| rules.versions());
        let versions = versions
            .map(|version| (version.number, &version.app, TokenKey::new(&version.keys.token)));
        let is_per_packet = rules.is_some_and(|rules| rules.live.app.forward.is_none());
        self.with_state(|state| state.kernel.install(versions, is_per_packet));
    }

    fn drain(&self, last: bool) {
        last.then(|| self.install(None));
        self.with_state(|state| {
            let (totals, [.., tabled, lost]) = (state.kernel.totals()?, state.totals);
            if last || totals[2..] != [tabled, lost] {
                let split = |(key, visits)| (self.version(key), key & FEATURES_MASK, visits);
                let groups = Vec::from_iter(state.kernel.take_groups()?.into_iter().map(split));
                self.counts.meter.with_tally(0, |tally| {
                    groups.iter().for_each(|(version, key, visits)| {
                        tally.add_visits(*version, *key, visits)
                    });
                    tally.counters[Counter::Lost] += totals[3] - lost;
                });
                state.totals = totals;
            }
            self.listen(state)
        });
    }
}
