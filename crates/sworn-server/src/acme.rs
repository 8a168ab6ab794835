//! Certificates that an authority gives and renews by ACME, for a TLS handshake on port 443.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::sync::Arc;

use futures_util::StreamExt;
use rustls::server::ResolvesServerCert;
use rustls_acme::caches::DirCache;
use rustls_acme::{AcmeConfig, EventOk};
use sworn_client::tls::client_tls;

use crate::error::Error;

/// What an authority offers when it comes to check a domain.
pub(crate) const CHALLENGE: &[u8] = rustls_acme::acme::ACME_TLS_ALPN_NAME;

/// Where to get a certificate, and what for.
#[derive(Clone, Debug)]
pub struct Acme {
    /// The names that it is to have.
    pub domains: Vec<String>,
    /// The address of the authority's directory.
    pub directory: String,
    /// Those to trust for that address, as PEM, if not the public ones.
    pub authorities: Option<Vec<u8>>,
    /// Where the account's key and the certificate are kept.
    pub dir: PathBuf,
}

impl Acme {
    /// Keeps a certificate at hand for as long as the process lives. Handshakes fail until the first.
    pub(crate) fn start(&self) -> Result<Arc<dyn ResolvesServerCert>, Error> {
        let made = DirBuilder::new().recursive(true).mode(0o700).create(&self.dir);
        made.map_err(|why| Error::Tls { path: self.dir.clone(), why: why.to_string() })?;
        let client = Arc::new(client_tls(self.authorities.as_deref())?);
        let config = AcmeConfig::new_with_client_config(&self.domains, client);
        let state =
            config.directory(&self.directory).cache(DirCache::new(self.dir.clone())).state();
        let (resolver, names) = (state.resolver(), self.domains.join(", "));
        let runtime = tokio::runtime::Builder::new_current_thread().build()?;
        let log = move |event| {
            match event {
                Ok(EventOk::DeployedNewCert) => tracing::info!("got a new certificate for {names}"),
                Ok(_) => {}
                Err(why) => tracing::warn!(
                    "cannot get a certificate for {names} yet; port 443 there must lead to this server: {why}"
                ),
            }
            std::future::ready(())
        };
        std::thread::spawn(move || runtime.block_on(state.for_each(log)));
        Ok(resolver)
    }
}
