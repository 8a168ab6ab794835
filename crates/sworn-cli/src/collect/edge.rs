//! `sworn edge`.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;

use clap::Args;
use clap::builder::ArgPredicate;
use sworn_cookie::site_host;
use sworn_edge::{
    Aggregator, Controller, Countries, EdgeOptions, Link, OtherCookies, Role, TrustedProxy,
};
use sworn_store::Store;
use sworn_types::schema::same_name;

use super::devices::Front;
use crate::failure::Failure;
use crate::listen::{PUBLIC, address};
use crate::report;
use crate::target::DeviceTarget;

#[derive(Args)]
pub(crate) struct Edge {
    /// Pass requests on to this server; with none, collect only by /.sworn/script.js
    #[arg(long, value_name = "URL", required_unless_present = "hosts")]
    origin: Option<String>,
    /// Collect for the site with this name, and for its www; repeat for more
    #[arg(long = "host", value_name = "NAME", value_parser = host)]
    hosts: Vec<String>,
    /// The application [default: with --data, the preset for each --host or else --domain]
    #[arg(long, value_name = "NAME")]
    app: Option<String>,
    /// The time zone of any application that it makes, such as Europe/London [default: UTC]
    #[arg(long, conflicts_with = "app")]
    zone: Option<String>,
    /// HOST:PORT, or a port on loopback; with --domain, the default is port 443 of every interface
    #[arg(long, value_name = "ADDR", value_parser = address, default_value = "127.0.0.1:7480")]
    #[arg(default_value_if("domains", ArgPredicate::IsPresent, PUBLIC))]
    listen: SocketAddr,
    #[command(flatten)]
    front: Front,
    /// Take countries from addresses with this MMDB file, and not from browsers' time zones
    #[arg(long, value_name = "FILE")]
    countries: Option<PathBuf>,
    /// Send reports here [default: where the application says, or else the host and port of --server]
    #[arg(long, value_name = "HOST:PORT", conflicts_with = "data")]
    aggregator: Option<String>,
    /// Tell the origin each visitor's address, in X-Forwarded-For
    #[arg(long)]
    forward_address: bool,
    /// Believe the X-Forwarded headers of the proxy at this address or network; repeat for more
    #[arg(long = "trusted-proxy", value_name = "ADDR")]
    trusted_proxies: Vec<TrustedProxy>,
    /// pass, flag or strip other cookies that look like identifiers
    #[arg(long, value_name = "HOW", default_value = "pass")]
    other_cookies: OtherCookies,
    /// Never flag or strip the cookie with this name; repeat for more
    #[arg(long = "keep-cookie", value_name = "NAME")]
    kept_cookies: Vec<String>,
}

/// A site's name, even if its whole address was pasted.
pub(super) fn host(text: &str) -> Result<String, &'static str> {
    let url = if text.contains("://") { text.to_owned() } else { format!("https://{text}") };
    let host = url::Url::parse(&url).ok().and_then(|url| url.host_str().map(site_host));
    host.filter(|it| !it.contains(['*', ','])).ok_or("write one site's name, such as example.org")
}

impl Edge {
    pub(crate) fn run(self) -> Result<(), Failure> {
        let (target, apps) = (self.front.controller.for_device()?, self.apps()?);
        let mut edge = sworn_edge::Edge::new(EdgeOptions {
            forwards_address: self.forward_address,
            trusted_proxies: self.trusted_proxies,
            other_cookies: self.other_cookies,
            kept_cookies: self.kept_cookies,
            countries: self.countries.as_deref().map(Countries::open).transpose()?,
        });
        let state = self.front.state.dir()?;
        let here = match (target, &self.app) {
            (DeviceTarget::Server(server, token), Some(app)) => {
                edge.add(Link::remote(server, app, &token)?, &self.hosts, &state)?;
                None
            }
            (DeviceTarget::Server(..), None) => {
                return Err(Failure::invalid(
                    "a token is for one application, so name it with --app",
                ));
            }
            (DeviceTarget::Data(dir), Some(_)) => Some(Controller::new(Store::open(&dir)?)),
            (DeviceTarget::Data(dir), None) => {
                let zone = self.zone.as_deref().unwrap_or("UTC");
                let files = Vec::from_iter(apps.keys().map(|it| sworn_cookie::preset(it, zone)));
                // Before a directory is made for them.
                files
                    .iter()
                    .try_for_each(|it| sworn_cookie::App::parse(it).map(drop))
                    .map_err(Failure::invalid)?;
                let controller = Controller::new(Store::publisher(&dir)?);
                for (name, file) in apps.keys().zip(&files) {
                    controller.apply_if_absent(name, file)?.iter().for_each(report::note);
                    if self.zone.is_some()
                        && controller.app(name)?.site.is_none_or(|site| site.zone_name != zone)
                    {
                        return Err(Failure::invalid(format!(
                            "{name} has another zone; drop --zone, or change its file with `sworn app show` and `sworn app apply`"
                        )));
                    }
                }
                Some(controller)
            }
        };
        let mut links = Vec::new();
        for (controller, (app, hosts)) in here.iter().cycle().zip(&apps) {
            links.push((app, edge.add(Link::here(controller, app, Role::Edge)?, hosts, &state)?));
        }
        let (proxy, on_ready) = self.front.bind(Role::Edge, self.listen, self.origin.as_deref())?;

        let mut aggregators = BTreeMap::from_iter(self.app.zip(self.aggregator));
        if let Some(controller) = here {
            controller.keep_up();
            let aggregated = controller.aggregated_here()?;
            links.retain(|(app, _)| aggregated.iter().any(|(name, _)| same_name(name, app)));
            for (app, dir) in links {
                let own =
                    Aggregator::start((Ipv4Addr::LOCALHOST, 0).into(), controller.store().clone())?;
                own.adopt(Link::here(&controller, app, Role::Aggregator)?, &dir)?;
                aggregators.insert(app.clone(), own.address()?.to_string());
            }
        }
        let aggregator =
            |app: &str| aggregators.iter().find(|it| same_name(it.0, app)).map(|it| it.1.clone());
        Ok(edge.serve(proxy, aggregator, on_ready)?)
    }

    /// The name of each application, with its hosts.
    fn apps(&self) -> Result<BTreeMap<String, Vec<String>>, Failure> {
        if let Some(app) = &self.app {
            return Ok([(app.clone(), self.hosts.clone())].into());
        }
        let hosts = if self.hosts.is_empty() { &self.front.https.domains } else { &self.hosts };
        let mut apps = BTreeMap::new();
        for host in hosts.iter().map(|host| site_host(host)) {
            let name = host.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
            let name =
                if name.starts_with(char::is_alphabetic) { name } else { format!("site_{name}") };
            let name = name[..name.len().min(sworn_cookie::MAX_NAME_BYTES)].to_owned();
            if apps.insert(name.clone(), vec![host.clone()]).is_some_and(|other| other != [host]) {
                return Err(Failure::invalid(format!(
                    "two sites would have the application {name}; give one an edge of its own, with --app"
                )));
            }
        }
        match apps.is_empty() {
            true => {
                Err(Failure::invalid("name the application with --app, or the site with --host"))
            }
            false => Ok(apps),
        }
    }
}
