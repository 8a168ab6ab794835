//! HTTP/3, on the port that the proxy has for TLS.

use std::net::SocketAddr;
use std::pin::pin;
use std::sync::{Arc, Mutex};

use h3::error::Code;
use h3::server::RequestResolver;
use http_body_util::BodyExt;
use hyper::body::Bytes;
use hyper::header::{CONTENT_LENGTH, HeaderValue};
use hyper::{Method, Response};
use quinn::crypto::rustls::QuicServerConfig;
use quinn::{
    Endpoint, EndpointConfig, Incoming, ServerConfig, TokioRuntime, TransportConfig, VarInt,
};
use tokio::sync::watch;
use tokio::time::timeout;

use super::body::Inbound;
use super::hop::EARLY_DATA;
use super::{GREETING_TIMEOUT, Handler, MAX_HEAD_BYTES, Peer, Pool, patience, route};

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// How many sessions can be resumed. Each ticket works once, so 0-RTT cannot be replayed.
const SESSIONS: usize = 1 << 14;

/// A proxy's QUIC endpoint.
pub(super) struct Quic {
    endpoint: Endpoint,
    is_stopping: watch::Sender<bool>,
}

impl Quic {
    /// Binds the endpoint, and serves on the runtime that this is called in.
    pub(super) fn start(
        address: SocketAddr,
        mut tls: rustls::ServerConfig,
        thread: usize,
        pool: Option<Arc<Pool>>,
        handler: &Arc<impl Handler>,
    ) -> Outcome<Self> {
        (tls.alpn_protocols, tls.max_early_data_size) = (vec![b"h3".to_vec()], u32::MAX);
        tls.session_storage = rustls::server::ServerSessionMemoryCache::new(SESSIONS);
        let mut config = ServerConfig::with_crypto(Arc::new(QuicServerConfig::try_from(tls)?));
        let mut transport = TransportConfig::default();
        transport.max_idle_timeout(Some((patience(pool.as_ref()) + GREETING_TIMEOUT).try_into()?));
        config.transport_config(Arc::new(transport));
        let (socket, runtime) = (std::net::UdpSocket::bind(address)?, Arc::new(TokioRuntime));
        let endpoint = Endpoint::new(EndpointConfig::default(), Some(config), socket, runtime)?;
        let ((is_stopping, stop), own, handler) =
            (watch::channel(false), endpoint.clone(), Arc::clone(handler));
        tokio::spawn(async move {
            while let Some(incoming) = own.accept().await {
                let peer = Peer {
                    address: incoming.remote_address().ip().to_canonical(),
                    is_tls: true,
                    first_id: Mutex::new(incoming.orig_dst_cid()[..].try_into().ok()),
                    alternative: None,
                    thread,
                    pool: pool.clone(),
                };
                tokio::spawn(converse(incoming, peer.into(), handler.clone(), stop.clone()));
            }
        });
        Ok(Self { endpoint, is_stopping })
    }

    /// Tells visitors to finish, and returns whether any has not. What they have not acknowledged
    /// is in no kernel's buffer, as it is with TCP.
    pub(super) fn is_draining(&self) -> bool {
        self.is_stopping.send_if_modified(|is_stopping| !std::mem::replace(is_stopping, true));
        self.endpoint.open_connections() > 0
    }

    pub(super) fn close(&self) {
        self.endpoint.close(VarInt::from_u32(Code::H3_NO_ERROR.value() as u32), b"");
    }
}

async fn converse(
    incoming: Incoming,
    peer: Arc<Peer>,
    handler: Arc<impl Handler>,
    mut stop: watch::Receiver<bool>,
) -> Outcome {
    let mut connecting = incoming.accept()?;
    connecting.handshake_data().await?;
    let (quic, handshake) =
        connecting.into_0rtt().or(Err("a server can always take early data"))?;
    let ((announce, mut is_shaken), own) = (watch::channel(false), quic.clone());
    tokio::spawn(async move {
        handshake.await;
        announce.send(own.close_reason().is_none())
    });
    // aioquic misses the end of a response whose last frame is grease.
    let mut builder = h3::server::builder();
    let mut building = pin!(
        builder
            .send_grease(false)
            .max_field_section_size(MAX_HEAD_BYTES as u64)
            .build(h3_quinn::Connection::new(quic.clone()))
    );
    // After a second hello, nothing wakes whoever waits to open a stream, so the handshake's end does.
    let mut connection = tokio::select! {
        built = &mut building => built,
        _ = is_shaken.changed() => building.await,
    }?;
    loop {
        tokio::select! {
            request = connection.accept() => match request? {
                Some(request) => drop(tokio::spawn(answer(request, is_shaken.clone(), Arc::clone(&peer), Arc::clone(&handler)))),
                None => break,
            },
            Ok(()) = stop.changed() => connection.shutdown(1).await?,
        }
    }
    // To drop the connection now would cut off what is still on its way.
    Err(quic.closed().await.into())
}

async fn answer(
    request: RequestResolver<h3_quinn::Connection, Bytes>,
    mut is_shaken: watch::Receiver<bool>,
    peer: Arc<Peer>,
    handler: Arc<impl Handler>,
) -> Outcome {
    let (mut request, stream) = timeout(GREETING_TIMEOUT, request.resolve_request()).await??;
    // Until the handshake is done, the visitor's address is only a claim.
    if !request.method().is_safe() {
        is_shaken.wait_for(|&is_shaken| is_shaken).await?;
    } else if !*is_shaken.borrow() {
        request.headers_mut().insert(EARLY_DATA, HeaderValue::from_static("1"));
    }
    let ((mut sending, receiving), is_head) = (stream.split(), request.method() == Method::HEAD);
    let length = request.headers().get(CONTENT_LENGTH);
    let length = length.map(|length| Outcome::Ok(length.to_str()?.parse()?)).transpose()?;
    let left = length.or(request.method().is_safe().then_some(0));
    let request = request.map(|()| Inbound::Quic(Box::new(receiving), left));
    let (head, mut body) = route(request, &peer, &*handler).await.into_parts();
    let patience = patience(peer.pool.as_ref());
    let send = async {
        sending.send_response(Response::from_parts(head, ())).await?;
        while let Some(frame) = body.frame().await.filter(|_| !is_head) {
            if let Ok(bytes) = frame?.into_data() {
                timeout(patience, sending.send_data(bytes)).await??;
            }
        }
        Outcome::Ok(sending.finish().await?)
    };
    // A stream that is only dropped would pass for a whole response.
    send.await.inspect_err(|_| sending.stop_stream(Code::H3_INTERNAL_ERROR))
}
