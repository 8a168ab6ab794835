//! A token, which only the publisher ever sees.
//!
//! Before it sends a token, a client asks its server for the publisher's signed address. If that
//! is the server's own, the token goes there. If not, the server is a mirror: the token goes to the
//! publisher, with a write or for a ticket that is good only at that mirror.

use std::collections::HashMap;
use std::fmt;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use sworn_types::sync::hold;
use sworn_verify::{ADDRESS_LIFETIME, PublicKey};

use crate::error::{Error, ErrorKind};
use crate::transport::Server;

/// A ticket is renewed long before it runs out, so a revoked grant shows within this.
const TICKET_PERIOD: Duration = Duration::from_secs(2);

pub(crate) struct Credentials {
    bearer: String,
    /// The key that was stated, and the one in the token.
    keys: [Option<PublicKey>; 2],
    known: Mutex<Known>,
}

#[derive(Default)]
struct Known {
    /// The publisher's address, unless that is the server's, and since when.
    publisher: Option<(Option<String>, Instant)>,
    /// By the streams that each is for: the last ticket, why the last request for one failed, and when that was made.
    tickets: HashMap<String, (Pass, Instant)>,
}

/// What a request carries.
#[derive(Clone, Default)]
pub(crate) struct Pass {
    pub(crate) authorization: Option<String>,
    /// Why it carries nothing, or only an old ticket. A public stream can be read all the same.
    pub(crate) failure: Option<Error>,
}

impl Pass {
    pub(crate) fn of_ticket(ticket: &[u8]) -> Self {
        let authorization = Some(format!("Ticket {}", BASE64_STANDARD.encode(ticket)));
        Self { authorization, failure: None }
    }
}

/// The header that carries a token.
fn bearer(token: &str) -> Result<String, Error> {
    match !token.trim().is_empty() && token.trim().chars().all(|c| c.is_ascii_graphic()) {
        true => Ok(format!("Bearer {}", token.trim())),
        false => Err(Error::invalid("this is not a token; CREATE USER prints one")),
    }
}

impl Credentials {
    pub(crate) fn new(token: &str, key: Option<PublicKey>) -> Result<Self, Error> {
        let keys = [key, PublicKey::of_token(token)];
        Ok(Self { bearer: bearer(token)?, keys, known: Mutex::default() })
    }

    /// The same token, for the publisher that has `key`.
    pub(crate) fn with_key(&self, key: PublicKey) -> Self {
        Self { keys: [Some(key), self.keys[1].clone()], ..self.fresh() }
    }

    /// The same token, for another server.
    fn fresh(&self) -> Self {
        Self { bearer: self.bearer.clone(), keys: self.keys.clone(), known: Mutex::default() }
    }

    /// The key of the token's publisher.
    pub(crate) fn key(&self) -> Result<&PublicKey, Error> {
        let refuse = |why: String| Err(Error::refused(why));
        match &self.keys {
            [Some(stated), Some(own)] if stated != own => refuse(format!(
                "the token is not sent, as it is from the publisher {} and the key is {}",
                own.label(),
                stated.label()
            )),
            [Some(key), _] | [_, Some(key)] => Ok(key),
            [None, None] => refuse(
                "the token is not sent, as it does not name its publisher; give that one's key, \
                 with --key, SWORN_KEY or `Producer::key`"
                    .into(),
            ),
        }
    }

    /// Has the publisher's address asked for again, as another node may lead by now.
    pub(crate) fn forget_address(&self) {
        hold(&self.known).publisher = None;
    }

    /// The pass with which to read these streams, or with none to list them, at `server`.
    pub(crate) fn pass(&self, server: &Server, streams: &[&str]) -> Pass {
        let mut known = hold(&self.known);
        let private = server.check_private(server.url());
        let publisher = match private.and_then(|()| self.publisher(server, &mut known)) {
            Ok(None) => return Pass { authorization: Some(self.bearer.clone()), failure: None },
            Ok(Some(publisher)) => publisher,
            Err(failure) => return Pass { authorization: None, failure: Some(failure) },
        };
        let streams = streams.join(",");
        let old = match known.tickets.remove(&streams) {
            Some((pass, since)) if since.elapsed() < TICKET_PERIOD => {
                return known.tickets.entry(streams).or_insert((pass, since)).0.clone();
            }
            old => old.and_then(|(pass, _)| pass.authorization),
        };
        let pass = match server.ticket(&publisher, &self.bearer, &streams) {
            Ok(ticket) => Pass::of_ticket(&ticket),
            Err(failure) => Pass {
                authorization: old.filter(|_| failure.kind() != ErrorKind::Refused),
                failure: Some(failure),
            },
        };
        known.tickets.insert(streams, (pass.clone(), Instant::now()));
        pass
    }

    /// The pass with which a mirror copies from `server`. Only a publisher hands out private streams.
    pub(crate) fn own_pass(&self, server: &Server) -> Result<Pass, Error> {
        let Some(publisher) = self.publisher(server, &mut hold(&self.known))? else {
            return Ok(Pass { authorization: Some(self.bearer.clone()), failure: None });
        };
        let why = format!("the token is not used, as the publisher is at {publisher} and not here");
        Ok(Pass { authorization: None, failure: Some(Error::refused(why)) })
    }

    /// The publisher behind `server`, at an address that it signed, and the header with the token.
    pub(crate) fn destination(&self, server: &Server) -> Result<(Server, String), Error> {
        let mut known = hold(&self.known);
        let publisher = match self.publisher(server, &mut known)? {
            None => server.clone(),
            Some(url) => server.moved(&url, self.fresh()),
        };
        Ok((publisher, self.bearer.clone()))
    }

    fn publisher(&self, server: &Server, known: &mut Known) -> Result<Option<String>, Error> {
        if let Some((publisher, _)) =
            known.publisher.as_ref().filter(|(_, since)| since.elapsed() < ADDRESS_LIFETIME)
        {
            return Ok(publisher.clone());
        }
        let urls = server.publisher_urls(self.key()?).map_err(|error| match error.kind() {
            ErrorKind::Rejected | ErrorKind::Stale => {
                Error::new(error.kind(), format!("the token is not sent: {error}"))
            }
            _ => error,
        })?;
        let is_here = urls.iter().any(|url| url.eq_ignore_ascii_case(server.url()));
        let address = if is_here { Some(server.url()) } else { urls.first().map(String::as_str) }.ok_or_else(|| {
            let why = "the publisher has signed no address that a token can be sent to; it needs `sworn serve --url`";
            Error::refused(why)
        })?;
        server.check_private(address)?;
        let publisher = (!is_here).then(|| address.to_owned());
        Ok(known.publisher.insert((publisher, Instant::now())).0.clone())
    }
}

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Credentials(..)")
    }
}
