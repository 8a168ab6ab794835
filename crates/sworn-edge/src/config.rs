//! What the controller tells a device: the versions in use, with only the keys of its role.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sworn_cookie::blind::{PrivateKey, PublicKey};
use sworn_cookie::{App, Flaw, Secret};

use crate::error::Error;

pub(crate) const HELLO: &[u8] = b"hello";

/// What a device does, in the order in which a new version reaches them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[expect(missing_docs, reason = "each is its namesake")]
pub enum Role {
    Aggregator,
    Switch,
    Edge,
    Sidecar,
}

/// The config of an edge or a switch.
pub(crate) type Rules = Arc<Config<CounterKeys>>;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct AggregatorKeys {
    /// From which each edge's [`report_key`] is derived.
    pub(crate) reports: Secret,
    pub(crate) private: Option<PrivateKey>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct CounterKeys {
    pub(crate) report: Secret,
    pub(crate) token: Secret,
    /// A switch has none.
    pub(crate) cookies: Option<CookieKeys>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct CookieKeys {
    pub(crate) sealed: Secret,
    pub(crate) tag: Secret,
    pub(crate) public: Option<PublicKey>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct SidecarKeys {
    pub(crate) own: Secret,
    pub(crate) tag: Secret,
    pub(crate) public: Option<PublicKey>,
}

/// A config, whose versions are their files' text on the way and [`App`]s at work.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Config<K, A = App> {
    /// The IDs of the application and of this device.
    pub(crate) app: u64,
    pub(crate) device: u64,
    /// It grows with each change.
    pub(crate) edition: u64,
    /// The version that new cookies get.
    pub(crate) live: Version<K, A>,
    /// Those whose cookies still count, and any that is about to go live.
    pub(crate) others: Vec<Version<K, A>>,
    /// For an aggregator, the devices that may report.
    pub(crate) reporters: Vec<Reporter>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Reporter {
    pub(crate) id: u64,
    pub(crate) name: String,
    pub(crate) region: String,
    pub(crate) is_switch: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Version<K, A = App> {
    pub(crate) number: u64,
    pub(crate) app: A,
    pub(crate) keys: K,
}

/// What a device asks, about once a second.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Hello {
    /// The reply is bound to it, so an old one cannot be played again.
    pub(crate) nonce: u64,
    pub(crate) role: Role,
    /// That of the config that it works by.
    pub(crate) edition: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Reply {
    /// Whether a version is on its way, so that the device should ask again soon.
    pub(crate) ask_soon: bool,
    /// A config as JSON, if there is a newer one.
    pub(crate) config: Option<String>,
}

pub(crate) fn report_key(reports: &Secret, device: u64) -> Secret {
    reports.derive(&format!("device {device}"))
}

impl<K: DeserializeOwned> Config<K> {
    pub(crate) fn parse(json: &str) -> Result<Self, Error> {
        let Config::<K, String> { app, device, edition, live, others, reporters } =
            serde_json::from_str(json)?;
        let parse = |Version { number, app, keys }: Version<K, String>| {
            App::parse(&app).map(|app| Version { number, app, keys })
        };
        let others = others.into_iter().map(parse).collect::<Result<_, _>>()?;
        Ok(Self { app, device, edition, live: parse(live)?, others, reporters })
    }

    pub(crate) fn versions(&self) -> impl Iterator<Item = &Version<K>> {
        [&self.live].into_iter().chain(&self.others)
    }

    /// The version with this number. One that is gone has been retired.
    pub(crate) fn version(&self, number: u64) -> Result<&Version<K>, Flaw> {
        let flaw =
            if (1..self.live.number).contains(&number) { Flaw::Expired } else { Flaw::Forged };
        self.versions().find(|version| version.number == number).ok_or(flaw)
    }

    /// The version in which a cookie of this one is written again. Another device may have heard
    /// sooner that a newer one is live, and no cookie goes back.
    pub(crate) fn successor(&self, number: u64) -> &Version<K> {
        self.version(number.max(self.live.number)).unwrap_or(&self.live)
    }
}

impl CounterKeys {
    pub(crate) fn cookies(&self) -> Result<&CookieKeys, Flaw> {
        self.cookies.as_ref().ok_or(Flaw::Forged)
    }

    pub(crate) fn public(&self) -> Option<&PublicKey> {
        self.cookies.as_ref()?.public.as_ref()
    }
}

impl Role {
    pub(crate) const ALL: [Self; 4] = [Self::Aggregator, Self::Switch, Self::Edge, Self::Sidecar];
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["aggregator", "switch", "edge", "sidecar"][*self as usize])
    }
}

impl FromStr for Role {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let found = Self::ALL.into_iter().find(|role| role.to_string() == text);
        found.ok_or_else(|| {
            format!("a role is one of {}", Self::ALL.map(|role| role.to_string()).join(", "))
        })
    }
}

/// What the controller keeps of a token. Its ID is the device's.
pub(crate) fn link_key(token: &Secret) -> Secret {
    token.derive("link")
}
