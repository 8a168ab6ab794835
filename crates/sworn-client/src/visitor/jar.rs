//! What a visitor keeps of each site: Sworn's cookies, and the tokens that it has not yet spent.

use std::collections::BTreeMap;
use std::fs::{File, OpenOptions};
use std::io::{self, Read};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};
use ureq::http::HeaderMap;

use super::TOKENS;

const MAX_KEPT: usize = 16;
const NO_JAR: &str = "it holds something other than a visitor's cookies";

/// Sites by their host and port.
pub(super) enum Jar {
    Memory(BTreeMap<String, Site>),
    /// The same as JSON, which processes can share.
    File(PathBuf),
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Site {
    /// By name, each one's value and the second at which it expires.
    cookies: BTreeMap<String, (String, u64)>,
    /// In base64.
    tokens: Vec<String>,
}

impl Jar {
    /// Has `edit` change one site. In a file, the change is written before this returns.
    pub(super) fn with<T>(
        &mut self,
        site: &str,
        edit: impl FnOnce(&mut Site) -> T,
    ) -> io::Result<T> {
        match self {
            Self::Memory(sites) => Ok(edit(sites.entry(site.to_owned()).or_default())),
            Self::File(path) => Self::in_file(path, site, edit)
                .map_err(|why| io::Error::other(format!("{}: {why}", path.display()))),
        }
    }

    fn in_file<T>(path: &Path, site: &str, edit: impl FnOnce(&mut Site) -> T) -> io::Result<T> {
        let (mut file, mut text) = (open(path)?, String::new());
        file.read_to_string(&mut text)?;
        let mut sites: BTreeMap<String, Site> = match text.is_empty() {
            true => BTreeMap::new(),
            false => serde_json::from_str(&text).map_err(|_| io::Error::other(NO_JAR))?,
        };
        let outcome = edit(sites.entry(site.to_owned()).or_default());
        sites.retain(|_, site| !site.cookies.is_empty());
        let text = serde_json::to_vec(&sites)?;
        file.write_all_at(&text, 0)?;
        file.set_len(text.len() as u64).map(|()| outcome)
    }
}

fn open(path: &Path) -> io::Result<File> {
    path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
    let mut options = OpenOptions::new();
    let file =
        options.read(true).write(true).create(true).truncate(false).mode(0o600).open(path)?;
    file.lock().map(|()| file)
}

impl Site {
    /// The value of `Cookie`, if there is any.
    pub(super) fn cookies(&mut self, now: u64) -> Option<String> {
        self.cookies.retain(|_, (_, expiry)| *expiry > now);
        let pairs =
            Vec::from_iter(self.cookies.iter().map(|(name, (value, _))| format!("{name}={value}")));
        (!pairs.is_empty()).then(|| pairs.join("; "))
    }

    /// Spends a token. None outlives the consent that the cookies stand for.
    pub(super) fn take_token(&mut self) -> Option<[u8; 20]> {
        let token = self.tokens.pop().filter(|_| !self.cookies.is_empty())?;
        BASE64_STANDARD.decode(token).ok()?.try_into().ok()
    }

    /// Takes in a response. Its tokens replace all older ones, whose features may be out of date.
    pub(super) fn learn(&mut self, headers: &HeaderMap, now: u64) {
        let lines = |name: &str| headers.get_all(name).iter().filter_map(|line| line.to_str().ok());
        for line in lines("set-cookie").filter(|line| line.starts_with("sworn-")).take(MAX_KEPT) {
            let mut pairs = line.split(';').filter_map(|pair| pair.trim().split_once('='));
            let Some((name, value)) = pairs.next() else { continue };
            let lifetime = pairs.find(|(key, _)| key.eq_ignore_ascii_case("max-age"));
            let lifetime = lifetime.and_then(|(_, seconds)| seconds.parse().ok()).unwrap_or(0);
            self.cookies.insert(name.to_owned(), (value.to_owned(), now.saturating_add(lifetime)));
        }
        self.cookies.retain(|_, (_, expiry)| *expiry > now);
        let tokens = lines(TOKENS)
            .flat_map(|line| line.split(','))
            .map(|token| token.trim().trim_matches(':').to_owned());
        self.tokens = tokens.take(MAX_KEPT).collect();
    }
}
