//! What the owner can tell the controller to do.

use std::time::SystemTime;

use rand_core::OsRng;
use serde::{Deserialize, Serialize};
use sworn_cookie::blind::PrivateKey;
use sworn_cookie::{App, Budget, Mode, Secret};
use sworn_protocol::OutcomeBody;
use sworn_store::Step;
use sworn_types::schema::same_name;
use sworn_types::time::SECOND;
use sworn_types::{Batch, Field, Timestamp};

use super::record::{Device, Record, Version};
use super::{Controller, DEFAULT_REGION};
use crate::config::{Role, link_key};
use crate::error::Error;

/// Every device is sent each version that is not retired.
const MAX_VERSIONS: usize = 128;
const MAX_DEVICES: usize = 4096;

/// One of the commands of `sworn app`.
#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "order", rename_all = "lowercase", deny_unknown_fields)]
#[expect(missing_docs, reason = "the command's help describes them")]
pub enum AppCommand {
    Apply { file: String },
    List,
    Show { app: String },
    Remove { app: String },
    Enrol { app: String, role: Role, region: Option<String>, device: Option<String> },
    Revoke { app: String, device: String },
    Rotate { app: String, retire: bool },
}

impl Controller {
    /// Gives an application that there is none of yet this file.
    pub fn apply_if_absent(&self, name: &str, file: &str) -> Result<Option<String>, Error> {
        self.find(&name.to_ascii_lowercase())?.is_none().then(|| self.apply(file)).transpose()
    }

    /// The newest version of an application.
    pub fn app(&self, name: &str) -> Result<App, Error> {
        Ok(App::parse(&self.require(&name.to_ascii_lowercase())?.1.newest().text)?)
    }

    /// Carries out a command.
    pub fn execute(&self, command: AppCommand) -> Result<OutcomeBody, Error> {
        let notice =
            |notice: String| OutcomeBody { notices: vec![notice], ..OutcomeBody::default() };
        let shown = |shown: Vec<String>| OutcomeBody { shown, ..OutcomeBody::default() };
        let name = |app: String| app.to_ascii_lowercase();
        match command {
            AppCommand::Apply { file } => self.apply(&file).map(notice),
            AppCommand::List => {
                let describe = |name: &String| describe(&self.require(name)?.1);
                self.names()?.iter().map(describe).collect::<Result<_, _>>().map(shown)
            }
            AppCommand::Show { app } => {
                Ok(shown(vec![self.require(&name(app))?.1.newest().text.clone()]))
            }
            AppCommand::Remove { app } => self.remove(&name(app)).map(notice),
            AppCommand::Enrol { app, role, region, device } => {
                self.enrol(&name(app), role, region, device)
            }
            AppCommand::Revoke { app, device } => self.revoke(&name(app), &device).map(notice),
            AppCommand::Rotate { app, retire } => self.rotate(&name(app), retire).map(notice),
        }
    }

    fn apply(&self, file: &str) -> Result<String, Error> {
        let app = App::parse(file)?;
        let (name, budget) = (&app.name, Budget::of(&app));
        budget.check()?;
        if app.aggregator.is_none() && !self.takes_reports()? {
            return Err(Error::Invalid(
                "a cluster's nodes take no reports; give the file a line aggregator = \"HOST:PORT\", and run `sworn aggregator` there".into(),
            ));
        }
        let version = fresh(&app, file);
        loop {
            let (old, now) = (self.find(name)?, SystemTime::now());
            let before =
                old.as_ref().map(|(_, record)| App::parse(&record.newest().text)).transpose()?;
            before.iter().try_for_each(|before| check_successor(before, &app))?;
            let (old, record) = match old {
                None => (None, Record::new(Secret::random(&mut OsRng), version.clone(), now)),
                Some((_, record)) if record.newest().text == file => {
                    let number = record.newest().number;
                    return Ok(format!("{name}: version {number} has this file already"));
                }
                Some((old, mut record)) => {
                    (Some(old), propose(&mut record, version.clone(), false).map(|()| record)?)
                }
            };
            // An aggregator that is elsewhere makes the streams at its own publisher.
            let steps = app.aggregator.is_none().then(|| make_streams(&app, before.as_ref()));
            if self.swap(
                name,
                [old, Some(serde_json::to_vec(&record)?)],
                steps.unwrap_or_default(),
            )? {
                let streams = Vec::from_iter(app.streams().into_iter().map(|it| it.0)).join(", ");
                let (progress, tokens) = (progress(&record), tokens(&app));
                let streams = format!("its streams are {streams}{tokens}");
                return Ok(format!("{name}: {progress}; {budget}\n{streams}"));
            }
        }
    }

    fn remove(&self, name: &str) -> Result<String, Error> {
        while !self.swap(name, [Some(self.require(name)?.0), None], Vec::new())? {}
        Ok(format!(
            "{name}: removed with its keys and its devices' tokens; its streams stay until DROP STREAM"
        ))
    }

    fn enrol(
        &self,
        name: &str,
        role: Role,
        region: Option<String>,
        device: Option<String>,
    ) -> Result<OutcomeBody, Error> {
        let is_word = |word: &String| {
            (1..=64).contains(&word.len())
                && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        if !region.iter().chain(&device).all(is_word) {
            return Err(Error::Invalid("the name of a device or a region has up to 64 letters, digits, dots, hyphens and underscores".into()));
        }
        let token = Secret::random(&mut OsRng);
        let region = region.as_deref().unwrap_or(DEFAULT_REGION).to_ascii_lowercase();
        let notice = self.change(name, |record| {
            let is_free = |name: &String| {
                !name.starts_with("local-") && record.devices.iter().all(|it| it.name != *name)
            };
            let numbered = || (1..).map(|number| format!("{role}-{number}")).find(is_free);
            let own = device.clone().or_else(numbered).filter(is_free);
            let own = has_room_for(record, role).and(own.ok_or("a device has that name already"));
            let own = own.map_err(|why| Error::Invalid(format!("{name}: {why}")))?;
            let notice = format!(
                "{name}: enrolled {own} in the region {region}; its token is not shown again"
            );
            let (region, key) = (region.clone(), link_key(&token));
            record.devices.push(Device::new(own, role, region, key));
            record.revise();
            Ok(notice)
        })?;
        let tokens = vec![token.reveal()];
        Ok(OutcomeBody { tokens, notices: vec![notice], ..OutcomeBody::default() })
    }

    fn revoke(&self, name: &str, device: &str) -> Result<String, Error> {
        self.change(name, |record| {
            let place = record.devices.iter().position(|other| other.name == device);
            let place = place.ok_or_else(|| Error::Invalid(format!("{name} has no device named {device:?}; `sworn app list` shows those that it has")))?;
            if device == "local-aggregator" {
                return Err(Error::Invalid("the aggregator inside `sworn serve` has no token to revoke".into()));
            }
            record.devices.remove(place);
            record.revise();
            Ok(format!("{name}: revoked {device}; it still knows the keys that it had, until `sworn app rotate {name} --retire`"))
        })
    }

    fn rotate(&self, name: &str, retires_older: bool) -> Result<String, Error> {
        let text = self.require(name)?.1.newest().text.clone();
        let version = fresh(&App::parse(&text)?, &text);
        self.change(name, |record| match record.newest().text == text {
            true => propose(record, version.clone(), retires_older)
                .map(|()| format!("{name}: {}", progress(record))),
            false => Err(Error::Failed("the application has just been changed; try again".into())),
        })
    }

    /// Rotates, unless another process has since `seen` was read.
    pub(super) fn rotate_when_due(&self, name: &str, seen: &Record) -> Result<(), Error> {
        let version = fresh(&App::parse(&seen.live.text)?, &seen.live.text);
        self.change(name, |record| match record.newest().secret == seen.live.secret {
            true => propose(record, version.clone(), false),
            false => Ok(()),
        })
    }
}

fn has_room_for(Record { live, devices, .. }: &Record, role: Role) -> Result<(), &'static str> {
    Err(match role {
        Role::Sidecar if live.paillier.is_none() => "only a blind application has a sidecar",
        Role::Switch if live.paillier.is_some() => {
            "a switch reads features, so a blind application has none"
        }
        Role::Aggregator if live.aggregator.is_none() => {
            "its aggregator is the one inside `sworn serve`, as its file has no line aggregator = \"HOST:PORT\""
        }
        _ if devices.len() == MAX_DEVICES => "it has as many devices as it can; revoke some",
        _ => return Ok(()),
    })
}

/// Makes or alters an application's streams, and checks that each then takes its columns.
fn make_streams(app: &App, before: Option<&App>) -> Vec<Step> {
    let probe = |(stream, fields): (String, Vec<Field>)| {
        let types = Vec::from_iter(fields.iter().map(|field| field.ty));
        Step::Counted(stream, fields, Batch::concat(&types, &[]))
    };
    let probes = app.streams().into_iter().map(probe);
    [Step::Script(app.script(before))].into_iter().chain(probes).collect()
}

/// A first version, with keys of its own.
fn fresh(app: &App, text: &str) -> Version {
    Version {
        number: 1,
        text: text.to_owned(),
        lifetime: app.lifetime,
        rotate: app.rotate,
        aggregator: app.aggregator.clone(),
        secret: Secret::random(&mut OsRng),
        paillier: (app.mode == Mode::Blind).then(|| PrivateKey::generate(&mut OsRng)),
    }
}

fn propose(record: &mut Record, version: Version, retires_older: bool) -> Result<(), Error> {
    if !retires_older && record.older_versions(false).count() >= MAX_VERSIONS {
        return Err(Error::Invalid(format!(
            "the cookies of {MAX_VERSIONS} versions still count; end them with `sworn app rotate --retire`"
        )));
    }
    record.propose(version, retires_older, SystemTime::now());
    record.advance(SystemTime::now());
    Ok(())
}

fn check_successor(before: &App, app: &App) -> Result<(), Error> {
    if (before.mode, before.aggregator.is_some()) != (app.mode, app.aggregator.is_some()) {
        return Err(Error::Invalid(format!(
            "{} cannot change its mode, or whether it has an aggregator of its own; remove it first",
            app.name
        )));
    }
    let pairs = before.all_tasks().flat_map(|old| app.all_tasks().map(move |new| (old, new)));
    for (old, new) in pairs.filter(|(old, new)| old.stream == new.stream) {
        let clashes = |new: &&Field| {
            old.fields.iter().any(|old| same_name(&old.name, &new.name) && old.ty != new.ty)
        };
        if let Some(field) = new.fields.iter().find(clashes) {
            return Err(Error::Invalid(format!(
                "{} has a column {:?} of another type than {}; give the new one another name",
                new.stream, field.name, field.ty
            )));
        }
    }
    Ok(())
}

/// Says what a switch can count, if anything.
fn tokens(app: &App) -> String {
    let streams = app.packing.tasks.iter().map(|&place| app.tasks[place].stream.as_str());
    let features = app.packing.features().into_iter().map(|it| app.features[it].name.as_str());
    let [streams, features] = [Vec::from_iter(streams), features.collect()].map(|it| it.join(", "));
    match (streams.is_empty(), features.is_empty()) {
        (true, _) => String::new(),
        (false, true) => format!("\na switch can count {streams} from tokens"),
        (false, false) => {
            format!("\na switch can count {streams} from tokens, which carry {features}")
        }
    }
}

fn progress(record: &Record) -> String {
    let awaited = Vec::from_iter(record.awaited().map(|device| device.name.as_str())).join(", ");
    match &record.rollout {
        Some(rollout) => {
            format!("version {} is on its way, and waits for {awaited}", rollout.version.number)
        }
        None => format!("version {} is live", record.live.number),
    }
}

fn describe(record: &Record) -> Result<String, Error> {
    let app = App::parse(&record.newest().text)?;
    let counting = record.older_versions(false).chain([&record.live]);
    let counting = Vec::from_iter(counting.map(|version| version.number.to_string())).join(", ");
    let device = |device: &Device| {
        let status = match (device.edition, device.heard.map(Timestamp::from)) {
            (0, _) => "has never asked".into(),
            (_, None) => "is silent".into(),
            (_, Some(heard)) if device.is_silent(SystemTime::now()) => {
                format!("is silent since {}", Timestamp::clamped(heard.nanos() / SECOND * SECOND))
            }
            _ if record.is_current(device) => "is up to date".into(),
            _ => "is behind".to_owned(),
        };
        format!("\n  {} ({} in {}) {status}", device.name, device.role, device.region)
    };
    let mode = if app.mode == Mode::Blind { "blind" } else { "sealed" };
    let (name, progress) = (&app.name, progress(record));
    let devices = String::from_iter(record.devices.iter().map(device));
    Ok(format!("{name} ({mode}): {progress}; cookies count from versions {counting}{devices}"))
}
