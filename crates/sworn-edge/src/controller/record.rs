//! All that the controller keeps of one application, and how that changes with time.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use sworn_cookie::Secret;
use sworn_cookie::blind::PrivateKey;
use sworn_types::codec::Reader;
use sworn_types::format;

use crate::config::{
    self, AggregatorKeys, Config, CookieKeys, CounterKeys, Reporter, Role, SidecarKeys, report_key,
};
use crate::error::Error;

/// A new version waits this long for the devices of each role, and for an aggregator for good.
const PATIENCE: Duration = Duration::from_secs(30);
/// The aggregator keeps a retired version for at most this long, for reports that are on their way.
const GRACE: Duration = Duration::from_hours(24);
/// Devices ask every second, and the times of that are written this seldom.
const HEARD_PERIOD: Duration = Duration::from_secs(15);
/// A device whose last written request is older than this is silent.
const SILENCE: Duration = Duration::from_secs(45);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Record {
    format: u8,
    /// Its ID is the application's, and it gives the tokens of devices that share the directory.
    pub(super) secret: Secret,
    edition: u64,
    pub(super) live: Version,
    pub(super) live_since: SystemTime,
    older: Vec<Older>,
    pub(super) rollout: Option<Rollout>,
    pub(super) devices: Vec<Device>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Version {
    pub(super) number: u64,
    /// Its file.
    pub(super) text: String,
    /// These three are as the file says.
    pub(super) lifetime: Duration,
    pub(super) rotate: Duration,
    pub(super) aggregator: Option<String>,
    pub(super) secret: Secret,
    pub(super) paillier: Option<PrivateKey>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Older {
    version: Version,
    /// When its cookies stop counting.
    until: SystemTime,
    is_retired: bool,
}

/// A version on its way. Every device can read its cookies before any writes one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Rollout {
    pub(super) version: Version,
    /// The last role that has been told of it, with the edition and the time of that.
    pub(super) stage: Role,
    edition: u64,
    since: SystemTime,
    retires_older: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Device {
    pub(super) name: String,
    pub(super) role: Role,
    pub(super) region: String,
    pub(super) key: Secret,
    /// That of the config that it last said it works by, or 0.
    pub(super) edition: u64,
    /// When it last asked, to within [`HEARD_PERIOD`].
    #[serde(default)]
    pub(super) heard: Option<SystemTime>,
}

impl Device {
    pub(super) fn new(name: String, role: Role, region: String, key: Secret) -> Self {
        Self { name, role, region, key, edition: 0, heard: None }
    }

    pub(super) fn is_silent(&self, now: SystemTime) -> bool {
        self.heard.is_none_or(|heard| now > heard + SILENCE)
    }
}

impl Record {
    /// A first version goes live at once: no cookie has to be read, and edges keep their reports.
    pub(super) fn new(secret: Secret, live: Version, now: SystemTime) -> Self {
        Self {
            format: format::Record::APPLICATION.version(),
            secret,
            edition: 1,
            live,
            live_since: now,
            older: Vec::new(),
            rollout: None,
            devices: Vec::new(),
        }
    }

    pub(super) fn parse(bytes: &[u8]) -> Result<Self, Error> {
        /// A later format need have nothing else in common with this one.
        #[derive(Deserialize)]
        struct Opening {
            format: u8,
        }
        let Opening { format } = serde_json::from_slice(bytes)?;
        Reader::new(&[format]).version(format::Record::APPLICATION)?;
        Ok(serde_json::from_slice(bytes)?)
    }

    /// Those before the live one whose cookies still count or, `with_retired`, all of them.
    pub(super) fn older_versions(&self, with_retired: bool) -> impl Iterator<Item = &Version> {
        self.older.iter().filter(move |it| with_retired || !it.is_retired).map(|it| &it.version)
    }

    pub(super) fn newest(&self) -> &Version {
        self.rollout.as_ref().map_or(&self.live, |rollout| &rollout.version)
    }

    /// Starts a version on its way, in place of any that has not got there.
    pub(super) fn propose(&mut self, version: Version, retires_older: bool, now: SystemTime) {
        let retires_older =
            retires_older || self.rollout.as_ref().is_some_and(|rollout| rollout.retires_older);
        let version = Version { number: self.newest().number + 1, ..version };
        let edition = self.revise();
        self.rollout =
            Some(Rollout { version, stage: Role::Aggregator, edition, since: now, retires_older });
    }

    /// Begins a new edition.
    pub(super) fn revise(&mut self) -> u64 {
        self.edition += 1;
        self.edition
    }

    pub(super) fn is_due_to_rotate(&self, now: SystemTime) -> bool {
        self.rollout.is_none() && now >= self.live_since + self.live.rotate
    }

    /// The devices that the rollout is waiting for. One that has never asked has nothing to unlearn.
    pub(super) fn awaited(&self) -> impl Iterator<Item = &Device> {
        self.devices.iter().filter(|device| {
            self.rollout.as_ref().is_some_and(|rollout| {
                device.role == rollout.stage && (1..rollout.edition).contains(&device.edition)
            })
        })
    }

    /// Moves the rollout on as far as it can go, and retires the versions whose time has come.
    pub(super) fn advance(&mut self, now: SystemTime) {
        loop {
            let is_awaited = self.awaited().next().is_some();
            let is_ready = |rollout: &mut Rollout| {
                !is_awaited
                    || (rollout.stage != Role::Aggregator && now >= rollout.since + PATIENCE)
            };
            let Some(rollout) = self.rollout.take_if(is_ready) else { break };
            let edition = self.revise();
            match Role::ALL.into_iter().find(|role| *role > rollout.stage) {
                Some(stage) => {
                    self.rollout = Some(Rollout { stage, edition, since: now, ..rollout })
                }
                None => {
                    let version = std::mem::replace(&mut self.live, rollout.version);
                    let until = now + version.lifetime;
                    self.older.push(Older { until, version, is_retired: false });
                    if rollout.retires_older {
                        self.older.iter_mut().for_each(|older| older.until = older.until.min(now));
                    }
                    self.live_since = now;
                }
            }
        }
        let census =
            |older: &[Older]| (older.len(), older.iter().filter(|older| older.is_retired).count());
        let before = census(&self.older);
        self.older.iter_mut().for_each(|older| older.is_retired |= now >= older.until);
        self.older.retain(|older| now < older.until + GRACE.min(older.version.lifetime));
        if census(&self.older) != before {
            self.revise();
        }
    }

    /// A device's config as JSON, unless it has this one already.
    pub(super) fn config_for(
        &self,
        device: &Device,
        edition: u64,
    ) -> Result<Option<String>, Error> {
        let key = |version: &Version, label: &str| {
            version.secret.derive(&format!("{label} in {}", device.region))
        };
        let reports = |version: &Version| version.secret.derive("reports");
        let public = |version: &Version| version.paillier.as_ref().map(PrivateKey::public);
        let json = match device.role {
            _ if edition == self.edition => return Ok(None),
            Role::Aggregator => self.config(device, |version| AggregatorKeys {
                reports: reports(version),
                private: version.paillier.clone(),
            }),
            Role::Edge | Role::Switch => self.config(device, |version| CounterKeys {
                report: report_key(&reports(version), device.key.id()),
                token: key(version, "token"),
                cookies: (device.role == Role::Edge).then(|| CookieKeys {
                    sealed: key(version, "cookie"),
                    tag: key(version, "tag"),
                    public: public(version),
                }),
            }),
            Role::Sidecar => self.config(device, |version| SidecarKeys {
                own: key(version, "sidecar"),
                tag: key(version, "tag"),
                public: public(version),
            }),
        };
        json.map(Some)
    }

    fn config<K: Serialize>(
        &self,
        device: &Device,
        keys: impl Fn(&Version) -> K,
    ) -> Result<String, Error> {
        let is_aggregator = device.role == Role::Aggregator;
        let issue = |version: &Version| config::Version {
            number: version.number,
            app: version.text.clone(),
            keys: keys(version),
        };
        let coming = self.rollout.iter().filter(|rollout| rollout.stage >= device.role);
        let others = self.older_versions(is_aggregator).chain(coming.map(|it| &it.version));
        let reports = |it: &&Device| is_aggregator && matches!(it.role, Role::Edge | Role::Switch);
        let reporter = |other: &Device| Reporter {
            id: other.key.id(),
            name: other.name.clone(),
            region: other.region.clone(),
            is_switch: other.role == Role::Switch,
        };
        Ok(serde_json::to_string(&Config {
            app: self.secret.id(),
            device: device.key.id(),
            edition: self.edition,
            live: issue(&self.live),
            others: others.map(issue).collect(),
            reporters: self.devices.iter().filter(reports).map(reporter).collect(),
        })?)
    }

    /// Notes the edition that a device works by. One from after a backup was made says nothing.
    pub(super) fn confirm(&mut self, place: usize, edition: u64) {
        let device = &mut self.devices[place];
        device.edition =
            device.edition.max(if edition <= self.edition { edition } else { 0 }).max(1);
    }

    /// Takes the times at which devices last asked, by their IDs, once any of them is far from the
    /// one that it has. So all the devices share one write.
    pub(super) fn note_heard(&mut self, times: &HashMap<u64, SystemTime>) {
        let time = |device: &Device| times.get(&device.key.id()).copied();
        let is_due = |device: &Device| time(device) > device.heard.map(|it| it + HEARD_PERIOD);
        if self.devices.iter().any(is_due) {
            self.devices.iter_mut().for_each(|it| it.heard = it.heard.max(time(it)));
        }
    }

    pub(super) fn is_current(&self, device: &Device) -> bool {
        device.edition == self.edition
    }
}

#[cfg(test)]
mod tests {
    use rand_core::OsRng;

    use super::*;

    const HOUR: Duration = Duration::from_hours(1);

    fn version() -> Version {
        let secret = Secret::random(&mut OsRng);
        Version {
            number: 1,
            text: String::new(),
            lifetime: HOUR,
            rotate: HOUR,
            aggregator: None,
            secret,
            paillier: None,
        }
    }

    fn device(role: Role) -> Device {
        let key = Secret::random(&mut OsRng);
        Device { edition: 1, ..Device::new(String::new(), role, String::new(), key) }
    }

    /// The live version and the others, as the device at `place` is told of them.
    fn told(record: &Record, place: usize) -> (u64, Vec<u64>) {
        let json = record.config_for(&record.devices[place], 0).unwrap().unwrap();
        let config: Config<serde_json::Value, String> = serde_json::from_str(&json).unwrap();
        (config.live.number, config.others.iter().map(|version| version.number).collect())
    }

    #[test]
    fn a_record_of_a_later_release_asks_for_an_upgrade() {
        let why = Record::parse(br#"{"format": 9, "keys": []}"#).unwrap_err().to_string();
        assert!(why.ends_with("is in format 9, from a later release; upgrade Sworn"), "{why}");
    }

    #[test]
    fn devices_that_ask_every_second_share_a_few_writes_and_only_one_that_stops_is_silent() {
        let at = |second| SystemTime::UNIX_EPOCH + Duration::from_secs(second);
        let mut record = Record::new(Secret::random(&mut OsRng), version(), at(0));
        record.devices = [Role::Edge; 3].map(device).into();
        let (mut times, mut writes) = (HashMap::new(), 0);
        for second in 0..160 {
            let asking = record.devices.iter().take(if second <= 100 { 3 } else { 2 });
            times.extend(asking.map(|device| (device.key.id(), at(second))));
            let before = record.devices[0].heard;
            record.note_heard(&times);
            writes += u32::from(record.devices[0].heard != before);
            let silent = Vec::from_iter(record.devices.iter().map(|it| it.is_silent(at(second))));
            assert_eq!(silent, [false, false, second > 145]);
        }
        assert_eq!((writes, record.devices[2].heard), (10, Some(at(100))));
    }

    #[test]
    fn a_version_reaches_the_aggregator_then_every_edge_and_only_then_goes_live() {
        let start = SystemTime::UNIX_EPOCH;
        let mut record = Record::new(Secret::random(&mut OsRng), version(), start);
        record.devices = [Role::Aggregator, Role::Edge, Role::Edge].map(device).into();
        let step = |record: &mut Record, place: Option<usize>, after: Duration| {
            place.into_iter().for_each(|place| record.confirm(place, record.edition));
            record.advance(start + after);
            [told(record, 0), told(record, 1)]
        };
        record.propose(version(), false, start);
        assert_eq!(
            step(&mut record, Some(1), HOUR),
            [(1, vec![2]), (1, vec![])],
            "an aggregator is never passed over"
        );
        assert_eq!(step(&mut record, Some(0), HOUR), [(1, vec![2]), (1, vec![2])]);
        assert_eq!(step(&mut record, Some(1), HOUR), [(1, vec![2]), (1, vec![2])]);
        assert_eq!(step(&mut record, None, HOUR + PATIENCE), [(2, vec![1]), (2, vec![1])]);
        assert!(
            !record.is_due_to_rotate(start + 2 * HOUR)
                && record.is_due_to_rotate(start + 2 * HOUR + PATIENCE)
        );
        assert_eq!(step(&mut record, None, 2 * HOUR + PATIENCE), [(2, vec![1]), (2, vec![])]);
        assert_eq!(step(&mut record, None, 3 * HOUR + PATIENCE), [(2, vec![]), (2, vec![])]);
    }
}
