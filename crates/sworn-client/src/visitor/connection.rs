//! One request on a QUIC connection of its own.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use bytes::{Buf, BufMut, Bytes};
use quinn::crypto::rustls::QuicClientConfig;
use quinn::{ClientConfig, Connection, ConnectionId, Endpoint, TokioRuntime, TransportConfig};
use rustls::client::Resumption;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};
use ureq::http::{Method, Request};

use super::Page;
use crate::error::Error;
use crate::tls::client_tls;

type Outcome<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

const MAX_BODY_BYTES: usize = 64 << 20;
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);
/// A page may take longer than a connection may be silent.
const KEEP_ALIVE: Duration = Duration::from_secs(10);
const CLOSING_TIMEOUT: Duration = Duration::from_millis(500);
const H3_NO_ERROR: u32 = 0x100;

/// The settings of a visitor that resumes no session, and of one that does.
pub(super) type Tls = [Arc<QuicClientConfig>; 2];

pub(super) struct Call<'a> {
    pub(super) tls: &'a Tls,
    pub(super) address: SocketAddr,
    pub(super) host: &'a str,
    pub(super) token: Option<[u8; 20]>,
    pub(super) request: Request<()>,
    pub(super) body: &'a [u8],
    pub(super) resumes: bool,
}

pub(super) fn tls(authorities: Option<&[u8]>) -> Result<Tls, Error> {
    let mut resuming = client_tls(authorities)?;
    (resuming.alpn_protocols, resuming.enable_early_data) = (vec![b"h3".to_vec()], true);
    let mut fresh = resuming.clone();
    fresh.resumption = Resumption::disabled();
    let convert = |tls| QuicClientConfig::try_from(tls).map(Arc::new).map_err(Error::failed);
    Ok([convert(fresh)?, convert(resuming)?])
}

impl Call<'_> {
    /// The page, and the task that closes its connection.
    pub(super) async fn make(&self) -> Outcome<(Page, JoinHandle<()>)> {
        // A new socket, so that the port links no two visits either.
        let socket = match self.address {
            SocketAddr::V4(_) => std::net::UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0))?,
            SocketAddr::V6(_) => std::net::UdpSocket::bind((Ipv6Addr::UNSPECIFIED, 0))?,
        };
        let endpoint = Endpoint::new(Default::default(), None, socket, Arc::new(TokioRuntime))?;
        let mut config = ClientConfig::new(self.tls[usize::from(self.resumes)].clone());
        let mut transport = TransportConfig::default();
        transport.keep_alive_interval(Some(KEEP_ALIVE));
        config.transport_config(Arc::new(transport));
        if let Some(token) = self.token {
            config.initial_dst_cid_provider(Arc::new(move || ConnectionId::new(&token)));
        }
        let connect = || endpoint.connect_with(config.clone(), self.address, self.host);
        let early = if self.request.method() == Method::GET {
            connect()?.into_0rtt()
        } else {
            Err(connect()?)
        };
        let connecting = match early {
            Ok((quic, is_accepted)) => match tokio::join!(self.ask(quic, &endpoint), is_accepted) {
                (outcome, true) => {
                    return outcome
                        .map(|(page, closing)| (Page { was_early: true, ..page }, closing));
                }
                // The edge has forgotten the session, and never saw the request. It is the same
                // visit, so it keeps its token, and a switch that has seen that counts it once.
                (_, false) => connect()?,
            },
            Err(connecting) => connecting,
        };
        let quic = timeout(HANDSHAKE_TIMEOUT, connecting)
            .await
            .or(Err("nothing answers HTTP/3 there"))??;
        self.ask(quic, &endpoint).await
    }

    async fn ask(&self, quic: Connection, endpoint: &Endpoint) -> Outcome<(Page, JoinHandle<()>)> {
        let (mut driver, mut sender) =
            h3::client::new(h3_quinn::Connection::new(quic.clone())).await?;
        let exchange = async {
            let mut stream = sender.send_request(self.request.clone()).await?;
            let mut body = Vec::new();
            // A site may answer before it has read all of a body.
            if self.body.is_empty()
                || stream.send_data(Bytes::copy_from_slice(self.body)).await.is_ok()
            {
                let _ = stream.finish().await;
            }
            let (head, ()) = stream.recv_response().await?.into_parts();
            while let Some(chunk) = stream.recv_data().await? {
                (body.len() + chunk.remaining() <= MAX_BODY_BYTES)
                    .then(|| body.put(chunk))
                    .ok_or("the page has over 64 MiB")?;
            }
            Outcome::Ok(Page {
                status: head.status.as_u16(),
                headers: head.headers,
                body,
                had_token: self.token.is_some(),
                was_early: false,
            })
        };
        let page = tokio::select! {
            biased;
            page = exchange => page?,
            why = driver.wait_idle() => return Err(why.into()),
        };
        let endpoint = endpoint.clone();
        let linger =
            if self.resumes { 2 * quic.rtt() + Duration::from_millis(5) } else { Duration::ZERO };
        let closing = tokio::spawn(async move {
            sleep(linger.min(CLOSING_TIMEOUT)).await;
            quic.close(H3_NO_ERROR.into(), b"");
            // Long enough for that to be sent, and no longer.
            let _ = timeout(Duration::from_millis(2), endpoint.wait_idle()).await;
            drop((driver, sender));
        });
        Ok((page, closing))
    }
}
