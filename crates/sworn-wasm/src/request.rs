//! What the host can ask.

use std::collections::BTreeMap;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Deserialize;
use sworn_query::Question;
use sworn_types::Timestamp;
use sworn_types::codec::{Malformed, Reader};
use sworn_types::format::Record;
use sworn_verify::log::Extension;
use sworn_verify::watch::{self, Watch};
use sworn_verify::{Context, ErrorKind, Head, PublicKey, Quorum, Rejection, SignedHead, Verifier};

use crate::failure::Failure;
use crate::reply::{self, Reply};

/// The continuous queries that are open, by the numbers that the host gave them.
#[derive(Default)]
pub(crate) struct Watches(BTreeMap<u32, (Watch, Verifier)>);

/// `web/src/protocol.js` has the same. A time is in milliseconds since the epoch.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
enum Request {
    /// The streams that a question names.
    Streams {
        trust: Trust,
        sql: String,
    },
    /// The bytes are a proof. With no `sql`, it answers the question that it holds.
    Verify {
        trust: Trust,
        sql: Option<String>,
        known: Known,
    },
    /// The bytes are the publisher's signed address, and the `token` must be that publisher's.
    Addresses {
        trust: Trust,
        token: Option<String>,
        now: i64,
    },
    Open {
        watch: u32,
        trust: Trust,
        sql: String,
        from_start: bool,
    },
    /// The bytes are a server's reply to the watch's last request.
    Step {
        watch: u32,
        known: Known,
    },
    Close {
        watch: u32,
    },
}

/// What a reader trusts and demands.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Trust {
    key: String,
    witnesses: Vec<String>,
    quorum: Option<std::num::NonZeroUsize>,
    /// In seconds.
    max_age: Option<f64>,
}

/// A [`Context`], with its bytes in base64.
#[derive(Deserialize)]
struct Known {
    now: i64,
    seen: Vec<String>,
    extensions: Vec<String>,
}

impl Watches {
    pub(crate) fn serve(&mut self, request: &[u8], bytes: &[u8]) -> Vec<u8> {
        let request = serde_json::from_slice(request).map_err(Failure::invalid);
        serde_json::to_vec(&request.and_then(|it| self.reply(it, bytes))).unwrap_or_default()
    }

    fn reply(&mut self, request: Request, bytes: &[u8]) -> Result<Reply, Failure> {
        Ok(match request {
            Request::Streams { trust, sql } => {
                trust.verifier()?;
                Reply::Names(lower_case(Question::parse(&sql)?.streams()))
            }
            Request::Verify { trust, sql, known } => {
                let (verifier, asked) =
                    (trust.verifier()?, sql.as_deref().map(Question::parse).transpose()?);
                let verify =
                    |context: Context<'_>| Ok(verifier.verify(bytes, asked.as_ref(), context)?);
                Reply::Answer(reply::Answer::new(
                    &known.with(&verifier.key, Vec::new(), verify)?,
                    &verifier.key,
                ))
            }
            Request::Addresses { trust, token, now } => {
                let key = trust.verifier()?.key;
                if let Some(own) =
                    token.as_deref().and_then(PublicKey::of_token).filter(|own| *own != key)
                {
                    let why = format!(
                        "the token is from the publisher {}, and the key is {}",
                        own.label(),
                        key.label()
                    );
                    return Err(Failure::new(ErrorKind::Refused, why));
                }
                Reply::Names(sworn_verify::publisher_addresses(
                    &String::from_utf8_lossy(bytes),
                    &key,
                    time(now),
                )?)
            }
            Request::Open { watch, trust, sql, from_start } => {
                let (query, verifier) = (
                    sworn_protocol::continuous(&sql).map_err(Failure::invalid)?,
                    trust.verifier()?,
                );
                let (streams, opened) =
                    (lower_case(query.streams()), Watch::new(query, verifier.clone(), from_start));
                let request = opened.request().to_hex();
                self.0.insert(watch, (opened, verifier));
                Reply::Opened { streams, request }
            }
            Request::Step { watch, known } => {
                let gone = || {
                    Failure::new(ErrorKind::Failed, "the verifier has started afresh; watch again")
                };
                let (watch, verifier) = self.0.get_mut(&watch).ok_or_else(gone)?;
                Reply::Step(step(watch, &verifier.key, &known, bytes)?)
            }
            Request::Close { watch } => {
                self.0.remove(&watch);
                Reply::Closed
            }
        })
    }
}

fn step(
    watch: &mut Watch,
    key: &PublicKey,
    known: &Known,
    bytes: &[u8],
) -> Result<reply::Step, Failure> {
    let watch::Reply { extensions, proof } = watch::Reply::parse(bytes)?;
    let extensions = extensions.into_iter().flatten().collect();
    let step = known.with(key, extensions, |context| Ok(watch.verify(proof, context)?))?;
    let (request, mut warnings) = (watch.request(), step.warnings().to_vec());
    let is_idle =
        request.until.is_some() && !request.has_news(step.heads().iter().map(|it| &it.claim));
    watch.advance(step)?;
    let mut updates = Vec::new();
    while let Some(update) = watch.next_update()? {
        updates.push(reply::Update::new(&update, watch.query().sql(), key, time(known.now)));
    }
    warnings.extend(watch.next_warning());
    Ok(reply::Step {
        updates,
        warnings,
        is_idle,
        as_of: reply::as_of(watch.heads()),
        heads: reply::heads(watch.heads()),
        request: watch.request().to_hex(),
    })
}

impl Trust {
    fn verifier(&self) -> Result<Verifier, Failure> {
        let witnesses = self.witnesses.iter().map(|key| key.parse().map_err(Failure::invalid));
        let needed = self.quorum.map_or(self.witnesses.len(), usize::from);
        let max_age = self.max_age.map(Duration::try_from_secs_f64).transpose();
        Ok(Verifier {
            max_age: max_age.map_err(Failure::invalid)?,
            quorum: Quorum::new(witnesses.collect::<Result<_, _>>()?, needed)
                .map_err(Failure::invalid)?,
            ..Verifier::new(self.key.parse().map_err(Failure::invalid)?)
        })
    }
}

impl Known {
    /// Runs `check` with what is known, and with some more `extensions`.
    fn with<T>(
        &self,
        key: &PublicKey,
        mut extensions: Vec<Extension>,
        check: impl FnOnce(Context<'_>) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let recall = |text: &String| {
            let head =
                decode(text, |r| r.version(Record::REMEMBERED_HEAD).and_then(|_| Head::decode(r)));
            head.map_err(Rejection::from).and_then(|head| SignedHead::new(head, key)).map_err(|why| {
                Failure::new(ErrorKind::Failed, format!("cannot use a remembered checkpoint: {why}; clear this site's storage to forget it"))
            })
        };
        let seen = &self.seen.iter().map(recall).collect::<Result<Vec<_>, _>>()?;
        for text in &self.extensions {
            extensions.push(decode(text, Extension::decode)?);
        }
        check(Context { now: time(self.now), seen, extensions: &extensions, after: None })
    }
}

fn decode<T>(
    text: &str,
    read: impl FnOnce(&mut Reader<'_>) -> Result<T, Malformed>,
) -> Result<T, Malformed> {
    Reader::whole(&BASE64_STANDARD.decode(text).or(Err(Malformed::Invalid("base64")))?, read)
}

fn time(milliseconds: i64) -> Timestamp {
    Timestamp::clamped(i128::from(milliseconds) * 1_000_000)
}

fn lower_case(streams: Vec<&str>) -> Vec<String> {
    streams.into_iter().map(str::to_lowercase).collect()
}
