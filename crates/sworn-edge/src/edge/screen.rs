//! Keeping from the origin the cookies of others that could identify a visitor.

use std::collections::BTreeSet;
use std::str::FromStr;
use std::sync::Mutex;

use sworn_cookie::{Counter, Counters, cookie_could_identify};
use sworn_types::sync::hold;

const MAX_LOGGED: usize = 32;

/// What becomes of a cookie that is not Sworn's and looks like an identifier.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OtherCookies {
    /// Nothing.
    #[default]
    Pass,
    /// It is counted, and its name is logged if the origin sets it.
    Flag,
    /// That, and it is removed in both directions.
    Strip,
}

pub(super) struct Screen {
    other_cookies: OtherCookies,
    kept_cookies: Vec<String>,
    logged: Mutex<BTreeSet<Vec<u8>>>,
}

impl Screen {
    pub(super) fn new(other_cookies: OtherCookies, kept_cookies: Vec<String>) -> Self {
        Self { other_cookies, kept_cookies, logged: Mutex::default() }
    }

    pub(super) fn looks_at_cookies(&self) -> bool {
        self.other_cookies != OtherCookies::Pass
    }

    /// Whether another's cookie passes. A visitor can put anything in a name, so only those that
    /// the origin sets are logged.
    pub(super) fn passes(
        &self,
        name: &[u8],
        value: &[u8],
        is_origins: bool,
        counters: &mut Counters,
    ) -> bool {
        let is_kept = || self.kept_cookies.iter().any(|kept| kept.as_bytes() == name);
        if !self.looks_at_cookies() || !cookie_could_identify(value) || is_kept() {
            return true;
        }
        counters[Counter::Identifiers] += 1;
        if let Some(mut logged) = is_origins.then(|| hold(&self.logged))
            && logged.len() < MAX_LOGGED
            && logged.insert(name.to_vec())
        {
            tracing::warn!(
                "the origin's cookie \"{}\" looks like an identifier",
                name[..name.len().min(64)].escape_ascii()
            );
        }
        self.other_cookies == OtherCookies::Flag
    }
}

impl FromStr for OtherCookies {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "pass" => Ok(Self::Pass),
            "flag" => Ok(Self::Flag),
            "strip" => Ok(Self::Strip),
            _ => Err("write pass, flag or strip"),
        }
    }
}
