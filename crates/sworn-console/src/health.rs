//! The calls of the health page: what the controller says of devices, and how mirrors answer.

use std::sync::mpsc;
use std::time::{Duration, Instant};

use serde::de::IgnoredAny;
use serde_json::{Value as Json, json};
use sworn_client::{Client, Error};
use sworn_edge::AppCommand;
use sworn_query::Directive;

use super::access::Access;
use super::privacy::directives;
use crate::access::Reader;
use crate::reply::{describe, legible};

/// One silent mirror must not hold up the news of the others.
const PATIENCE: Duration = Duration::from_secs(6);

/// What `sworn app list` prints of each application.
pub(super) fn devices(access: &Access, _: IgnoredAny) -> Result<Json, Error> {
    Ok(access.run_app_command(AppCommand::List)?.shown.iter().map(|text| legible(text)).collect())
}

/// Asks each mirror for its signed heads.
pub(super) fn mirrors(access: &Access, _: IgnoredAny) -> Result<Json, Error> {
    let probes = Vec::from_iter(known(access)?.into_iter().map(|(url, client)| {
        let (sender, receiver) = mpsc::channel();
        std::thread::spawn(move || drop(sender.send(client.and_then(|client| probe(&client)))));
        (url, receiver)
    }));
    let deadline = Instant::now() + PATIENCE;
    let report = |(url, probe): (String, mpsc::Receiver<_>)| {
        let silent = |_| Err(Error::failed(format!("it gave no answer within {PATIENCE:?}")));
        let left = deadline.saturating_duration_since(Instant::now());
        match probe.recv_timeout(left).unwrap_or_else(silent) {
            Ok::<Json, _>(heads) => json!({ "url": legible(&url), "heads": heads }),
            Err(failure) => json!({ "url": legible(&url), "problem": describe(&failure) }),
        }
    };
    Ok(probes.into_iter().map(report).collect())
}

/// A mirror's address, and a reader of it alone.
type Known = (String, Result<Client, Error>);

/// A reader's own servers, or else the mirrors that have users at the publisher.
fn known(access: &Access) -> Result<Vec<Known>, Error> {
    if let Some(Reader { client, dir: None, .. }) = access.reader() {
        return Ok(client.each_server().map(|(url, own)| (url.into(), Ok(own))).collect());
    }
    let options = directives(access)?.0.into_iter().flat_map(|directive| match directive {
        Directive::CreateUser { options, .. } => options,
        _ => Vec::new(),
    });
    let reader = |(_, url): (String, String)| {
        let builder = Client::builder(access.key().clone()).server(&url);
        let builder =
            access.authorities().into_iter().fold(builder, |all, pem| all.tls_authorities(pem));
        (url, builder.build())
    };
    Ok(options.filter(|(option, _)| option == "mirror").map(reader).collect())
}

fn probe(client: &Client) -> Result<Json, Error> {
    let start = Instant::now();
    let answer = client.query("SHOW STREAMS")?;
    Ok(json!({
        "streams": answer.rows().len(),
        "age_ms": answer.quality().delay().as_millis(),
        "took_ms": start.elapsed().as_millis(),
        "warning": legible(&answer.warnings().join("\n")),
    }))
}
