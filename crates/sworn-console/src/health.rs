//! The calls of the health page: what the controller says of devices, and how mirrors answer.

use std::sync::mpsc;
use std::time::{Duration, Instant, SystemTime};

use serde::de::IgnoredAny;
use serde_json::{Value as Json, json};
use sworn_client::transport::Server;
use sworn_client::{Client, Error, Holdings};
use sworn_edge::AppCommand;
use sworn_query::{Directive, Privilege};
use sworn_types::schema::same_name;
use sworn_verify::{Quality, SignedHead};

use super::access::Access;
use super::privacy::directives;
use crate::access::Reader;
use crate::reply::{describe, legible};

/// One silent mirror must not hold up the news of the others.
const PATIENCE: Duration = Duration::from_secs(6);
/// A reader's, unless it sets another.
const MAX_AGE: Duration = Duration::from_secs(60);

/// What `sworn app list` prints of each application.
pub(super) fn devices(access: &Access, _: IgnoredAny) -> Result<Json, Error> {
    Ok(access.run_app_command(AppCommand::List)?.shown.iter().map(|text| legible(text)).collect())
}

struct Mirror {
    url: String,
    /// A reader of it alone.
    client: Result<Client, Error>,
    /// The streams that are granted to its user.
    granted: Vec<String>,
    /// Whether that reader would be shown its private streams.
    sees_private: bool,
}

/// Asks each mirror for its signed heads.
pub(super) fn mirrors(access: &Access, _: IgnoredAny) -> Result<Json, Error> {
    let probes = Vec::from_iter(known(access)?.into_iter().map(|mirror| {
        let ((sender, receiver), client) = (mpsc::channel(), mirror.client.clone());
        std::thread::spawn(move || drop(sender.send(client.and_then(|it| it.holdings()))));
        (mirror, receiver)
    }));
    let deadline = Instant::now() + PATIENCE;
    let report = |(mirror, probe): (Mirror, mpsc::Receiver<_>)| {
        let silent = |_| Err(Error::failed(format!("it gave no answer within {PATIENCE:?}")));
        match probe
            .recv_timeout(deadline.saturating_duration_since(Instant::now()))
            .unwrap_or_else(silent)
        {
            Ok(holdings) => mirror.report(&holdings),
            Err(failure) => json!({ "url": legible(&mirror.url), "problem": describe(&failure) }),
        }
    };
    Ok(probes.into_iter().map(report).collect())
}

/// A reader's own servers, or else the mirrors that have users at the publisher.
fn known(access: &Access) -> Result<Vec<Mirror>, Error> {
    if let Some(Reader { client, dir: None, .. }) = access.reader() {
        let own = |(url, client): (&str, _)| Mirror {
            url: url.into(),
            client: Ok(client),
            granted: Vec::new(),
            sees_private: true,
        };
        return Ok(client.each_server().map(own).collect());
    }
    let (directives, _) = directives(access)?;
    let mirror = |directive: &Directive| {
        let Directive::CreateUser { name, options, .. } = directive else { return None };
        let (_, url) = options.iter().find(|(option, _)| option == "mirror")?;
        let granted = granted_to(name, &directives);
        let server = Server::new(url, access.authorities());
        let sees_private = server.as_ref().is_ok_and(|server| server.check_private(url).is_ok());
        let client = server.and_then(|server| {
            // A ticket is audited, so none is taken without need.
            let ticket =
                if sees_private && !granted.is_empty() { access.ticket(url)? } else { None };
            let server = ticket.iter().fold(server, |server, ticket| server.with_ticket(ticket));
            Ok(Client::own(server, access.key().clone(), Some(MAX_AGE)))
        });
        Some(Mirror { url: url.clone(), client, granted, sees_private })
    };
    Ok(directives.iter().filter_map(mirror).collect())
}

fn granted_to(user: &str, directives: &[Directive]) -> Vec<String> {
    let granted = |directive: &Directive| match directive {
        Directive::Grant(grant)
            if grant.privileges.contains(&Privilege::Select)
                && grant.users.iter().flatten().any(|own| same_name(own, user))
                && grant.until.is_none_or(|until| until > SystemTime::now().into()) =>
        {
            Some(grant.stream.clone())
        }
        _ => None,
    };
    let mut streams = Vec::from_iter(directives.iter().filter_map(granted));
    streams.dedup();
    streams
}

impl Mirror {
    fn report(&self, Holdings { streams, lag }: &Holdings) -> Json {
        let held = |(heads, fault): &(Vec<SignedHead>, Option<Error>)| {
            let states = heads.iter().map(|signed| &signed.claim.state);
            json!({
                "name": heads[0].claim.state.stream(),
                "rows": states.map(|state| state.row_count()).sum::<u64>(),
                "age_ms": Quality::of(heads, SystemTime::now().into()).delay().as_millis(),
                "problem": fault.as_ref().map(describe),
            })
        };
        let is_unseen = |name: &&String| {
            !streams.iter().any(|(heads, _)| same_name(heads[0].claim.state.stream(), name))
        };
        let unseen = Vec::from_iter(self.granted.iter().filter(is_unseen));
        json!({
            "url": legible(&self.url),
            "lag": lag.as_deref().map(legible),
            "streams": Vec::from_iter(streams.iter().map(held)),
            "unseen": unseen,
            "sees_private": self.sees_private,
        })
    }
}
