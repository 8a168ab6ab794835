//! Sharing answers with people who have only a browser.

mod campaign;
mod link;
pub(crate) mod page;

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};
use sworn_client::Error;
use sworn_client::transport::{Server, is_loopback};
use sworn_protocol::route;
use sworn_query::{Question, script};
use sworn_types::Timestamp;
use sworn_types::schema::is_word;
use sworn_types::time::SECOND;
use url::Url;

pub use self::campaign::Campaign;
use self::link::Link;
use crate::access::Access;

/// How long a link to private streams lasts, unless its maker says.
const LIFETIME: Duration = Duration::from_secs(7 * 86_400);
/// The name of a link's user starts with this.
const USER_PREFIX: &str = "link_";
/// The page has the same limit.
const MAX_QUERIES: usize = 32;

/// What to share.
#[derive(Deserialize)]
pub struct Sharing {
    /// Each has one query or, between semicolons, several. A comment before one is its heading.
    #[serde(default)]
    pub queries: Vec<String>,
    /// With this, the queries are those of its report.
    pub campaign: Option<Campaign>,
    /// The heading of them all.
    pub title: Option<String>,
    /// Whether private streams may be granted to the link.
    pub may_grant: bool,
    /// Where a copy of the page is, if the publisher's is not to be used.
    #[serde(skip)]
    pub page: Option<Url>,
    /// How long any grant lasts.
    #[serde(skip)]
    pub lifetime: Option<Duration>,
}

/// What came of it.
#[derive(Default, Serialize)]
pub struct Shared {
    /// The address to send, unless it needs a grant that was not allowed.
    pub link: Option<String>,
    /// HTML for any page, if all the streams are public.
    pub embed: Option<String>,
    /// The user whose token the link carries, if some are not.
    pub user: Option<String>,
    /// What its maker should know.
    pub notices: Vec<String>,
}

impl Sharing {
    /// Verifies each query, grants the link any private streams that they read, and makes it.
    pub fn share(&self, access: &Access) -> Result<Shared, Error> {
        let (servers, verifier) = access.way_in()?;
        let mut notices = Vec::new();
        let report = match &self.campaign {
            Some(Campaign { name, .. }) if !self.may_grant => {
                let notice = format!(
                    "anyone who has such a link can read the figures of {name:?}, and no others"
                );
                return Ok(Shared { notices: vec![notice], ..Shared::default() });
            }
            Some(campaign) => Some(campaign.report(access, &mut notices)?),
            None => None,
        };
        let texts = report.as_ref().unwrap_or(&self.queries);
        let queries = texts.iter().map(|text| split(text)).collect::<Result<Vec<_>, _>>()?.concat();
        if !(1..=MAX_QUERIES).contains(&queries.len()) {
            return Err(Error::invalid(format!("a link takes from 1 to {MAX_QUERIES} queries")));
        }
        let mut private = BTreeSet::new();
        for sql in &queries {
            if Question::parse(sql).map_err(Error::invalid)?.streams().is_empty() {
                return Err(Error::invalid(
                    "a query that reads no stream has nothing signed to show",
                ));
            }
            let answer = access.query(sql, false)?;
            let states = answer.verified().heads.iter().map(|signed| &signed.claim.state);
            private.extend(states.filter(|it| !it.public).map(|it| it.stream().to_owned()));
        }

        if !private.is_empty() && !self.may_grant {
            let notice = format!(
                "anyone who has such a link can read all of {}, and not just these answers",
                names(&private)
            );
            return Ok(Shared { notices: vec![notice], ..Shared::default() });
        }
        let page = match &self.page {
            Some(page) => refuse_mirrors_page(access, page).map(|()| page.clone())?,
            None => publishers_page(access, &servers, &mut notices)?,
        };
        let mut urls = servers.iter().map(String::as_str).chain([page.as_str()]);
        if urls.clone().any(is_loopback) {
            notices.push("this link works only on this machine; give the publisher --url, and share through a server that others can reach".into());
        }
        if page.scheme() == "https" && servers.iter().all(|url| !is_private(url)) {
            return Err(Error::invalid("a browser lets a page on https ask only servers on https"));
        }
        let grant = match urls.find(|url| !is_private(url)) {
            _ if private.is_empty() => None,
            None => Some(self.grant(access, &private, &mut notices)?),
            Some(url) => {
                let why = format!(
                    "a link to private streams needs https, as anyone on the way to {url} could take its token"
                );
                return Err(Error::refused(why));
            }
        };
        let (user, token) = grant.unzip();
        let named =
            self.campaign.as_ref().map(|it| format!("The campaign {} at {}", it.name, it.app));
        let (token, title) = (token.as_deref(), self.title.as_deref().or(named.as_deref()));
        let link = Link {
            page: &page,
            verifier: &verifier,
            servers: &servers,
            token,
            title,
            queries: &queries,
        };
        Ok(Shared { link: Some(link.url()), embed: link.embed(), user, notices })
    }

    /// The name and the token of a new user, who may read `streams` for a while.
    fn grant(
        &self,
        access: &Access,
        streams: &BTreeSet<String>,
        notices: &mut Vec<String>,
    ) -> Result<(String, String), Error> {
        let user = format!("{USER_PREFIX}{:08x}", getrandom::u32().map_err(Error::failed)?);
        let end = Timestamp::from(SystemTime::now()).nanos()
            + self.lifetime.unwrap_or(LIFETIME).as_nanos() as i128;
        let until = Timestamp::clamped(end - end % SECOND);
        let grant = |stream| format!("; GRANT SELECT ON \"{stream}\" TO {user} UNTIL '{until}'");
        let mut outcome = access.execute(&format!(
            "CREATE USER {user}{}",
            String::from_iter(streams.iter().map(grant))
        ))?;
        let scope = match &self.campaign {
            Some(Campaign { name, .. }) => format!("the figures of {name:?} in {}", names(streams)),
            None => format!("all of {}, and not just these answers,", names(streams)),
        };
        notices.push(format!(
            "anyone who has this link can read {scope} until {until}; DROP USER {user} revokes it"
        ));
        Ok((user, outcome.tokens.pop().ok_or(Error::failed("the publisher gave no token"))?))
    }
}

/// The page at the address that the publisher signed. A mirror's could show anything.
fn publishers_page(
    access: &Access,
    servers: &[String],
    notices: &mut Vec<String>,
) -> Result<Url, Error> {
    let found = |server: &Server| {
        Some((server.publisher_urls(access.key()).ok()?.into_iter().next()?, server.clone()))
    };
    let (url, server) = match access.reader() {
        Some(reader) => reader.client.servers().find_map(found).ok_or(Error::failed(
            "the publisher has signed no address for its page; give `sworn serve` --url, or name a copy with --page",
        ))?,
        None => (servers[0].clone(), Server::new(&servers[0], access.authorities())?),
    };
    if let Err(why) = server.check_page(&url) {
        notices.push(format!("warning: the link's page does not open from here: {why}"));
    }
    format!("{url}{}", route::PAGE).parse().map_err(Error::invalid)
}

/// Whoever serves a page can read its link's token, and show anything as verified.
fn refuse_mirrors_page(access: &Access, page: &Url) -> Result<(), Error> {
    let serves_it = |url: &str| Url::parse(url).is_ok_and(|url| url.origin() == page.origin());
    let is_mirror = |server: &Server| {
        let signed = || server.publisher_urls(access.key()).unwrap_or_default();
        serves_it(server.url()) && !signed().iter().any(|url| serves_it(url))
    };
    match access.reader().is_some_and(|reader| reader.client.servers().any(is_mirror)) {
        true => Err(Error::refused(format!(
            "{page} is at a server that is not the publisher, and visitors must trust the page's host; put it elsewhere"
        ))),
        false => Ok(()),
    }
}

fn names(streams: &BTreeSet<String>) -> String {
    Vec::from_iter(streams.iter().map(String::as_str)).join(" and ")
}

fn is_private(url: &str) -> bool {
    url.starts_with("https://") || is_loopback(url)
}

/// Each query in `text`, with the comments before it.
fn split(text: &str) -> Result<Vec<&str>, Error> {
    let text = text.trim_start_matches('\u{feff}');
    let (lexemes, mut after) = (script::lexemes(text).map_err(Error::invalid)?, 0);
    let queries = script::statements(&lexemes).map(|own| {
        let extent = script::extent(own);
        let gap = std::mem::replace(&mut after, extent.end);
        let before = text[gap..extent.start].trim_end();
        let line = gap + before.rfind('\n').map_or(0, |end| end + 1);
        let headed = text[line..extent.end].trim_start();
        // What follows a semicolon on its line is about the query before.
        if headed.starts_with("--") { headed } else { &text[extent] }
    });
    Ok(queries.collect())
}

pub(crate) fn share(access: &Access, sharing: Sharing) -> Result<Json, Error> {
    Ok(json!(sharing.share(access)?))
}

#[derive(Deserialize)]
pub(crate) struct Revocation {
    user: String,
}

pub(crate) fn revoke(access: &Access, Revocation { user }: Revocation) -> Result<Json, Error> {
    if !(user.starts_with(USER_PREFIX) && is_word(&user)) {
        return Err(Error::invalid("that is not the user of a link"));
    }
    access.execute(&format!("DROP USER {user}")).map(|_| json!({}))
}
