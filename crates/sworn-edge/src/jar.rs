//! Opening sealed cookies. Many visitors hold each one, so a period opens it only once.

use foldhash::HashMap;
use hyper::header::HeaderValue;
use sworn_cookie::{Day, Envelope, Flaw, Visitor, describe};

use crate::config::Rules;

const MAX_KEPT: usize = 4096;

/// The valid cookies that have come under one config, by their text.
#[derive(Default)]
pub(crate) struct Jar(HashMap<Vec<u8>, Opened>);

/// A valid cookie, in terms of the version that it would be written in now.
#[derive(Clone)]
pub(crate) struct Opened {
    pub(crate) visitor: Visitor,
    /// Its `Sworn-Features`.
    pub(crate) header: Option<HeaderValue>,
    pub(crate) version: u64,
    /// Whether it was of an older version,
    pub(crate) is_old: bool,
    /// and whether all its features are still in range.
    pub(crate) is_whole: bool,
}

/// A cookie that does not count.
pub(crate) struct Ignored {
    pub(crate) flaw: Flaw,
    /// Whether it may be of a version that this edge has not been told of yet.
    pub(crate) may_be_new: bool,
}

impl Jar {
    pub(crate) fn open(
        &mut self,
        text: &[u8],
        rules: &Rules,
        today: Day,
    ) -> Result<Opened, Ignored> {
        if let Some(opened) = self.0.get(text) {
            return Ok(opened.clone());
        }
        let cookie = Envelope::parse(text).map_err(|flaw| Ignored { flaw, may_be_new: false })?;
        let opened = Opened::of(&cookie, rules, today)
            .map_err(|flaw| Ignored { flaw, may_be_new: cookie.version > rules.live.number })?;
        if self.0.len() < MAX_KEPT {
            self.0.insert(text.to_vec(), opened.clone());
        }
        Ok(opened)
    }
}

impl Opened {
    fn of(cookie: &Envelope, rules: &Rules, today: Day) -> Result<Self, Flaw> {
        let (own, next) = (rules.version(cookie.version)?, rules.successor(cookie.version));
        let (old_schema, schema) = (own.app.sealed_features(), next.app.sealed_features());
        let mut visitor = Visitor::open(cookie, old_schema, &own.keys.cookies()?.sealed)?;
        let mut is_whole = true;
        let days = own.app.lifetime.as_secs().div_ceil(86_400);
        let is_old = own.number != next.number;
        if visitor.last_seen.is_some_and(|day| u64::from(today.0.saturating_sub(day.0)) > days) {
            return Err(Flaw::Expired);
        } else if is_old {
            (visitor.features, is_whole) = visitor.features.carry(old_schema, schema);
        }
        let header = HeaderValue::try_from(describe(&visitor.features, schema)).ok();
        Ok(Self { visitor, header, version: next.number, is_old, is_whole })
    }
}
