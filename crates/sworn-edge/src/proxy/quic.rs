//! HTTP/3, on the port that the proxy has for TLS.

use std::sync::{Arc, Mutex};

use h3::error::Code;
use h3::server::RequestResolver;
use http_body_util::BodyExt;
use hyper::body::Bytes;
use hyper::header::CONTENT_LENGTH;
use hyper::{Method, Response};
use quinn::crypto::rustls::QuicServerConfig;
use quinn::{Endpoint, EndpointConfig, Incoming, ServerConfig, TokioRuntime};
use tokio::sync::watch;
use tokio::time::timeout;

use super::body::Inbound;
use super::{GREETING_TIMEOUT, Handler, MAX_HEAD_BYTES, Peer, Pool, route};

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// How many sessions can be resumed. Each ticket works once, so 0-RTT cannot be replayed.
const SESSIONS: usize = 1 << 14;

/// Binds the endpoint, within a runtime.
pub(super) fn bind(
    address: std::net::SocketAddr,
    mut tls: rustls::ServerConfig,
) -> Outcome<Endpoint> {
    (tls.alpn_protocols, tls.max_early_data_size) = (vec![b"h3".to_vec()], u32::MAX);
    tls.session_storage = rustls::server::ServerSessionMemoryCache::new(SESSIONS);
    let config = ServerConfig::with_crypto(Arc::new(QuicServerConfig::try_from(tls)?));
    Ok(Endpoint::new(
        EndpointConfig::default(),
        Some(config),
        std::net::UdpSocket::bind(address)?,
        Arc::new(TokioRuntime),
    )?)
}

/// Serves until the runtime ends.
pub(super) async fn serve(
    endpoint: Endpoint,
    thread: usize,
    pool: Arc<Pool>,
    handler: Arc<impl Handler>,
) {
    while let Some(incoming) = endpoint.accept().await {
        let peer = Peer {
            address: incoming.remote_address().ip().to_canonical(),
            is_tls: true,
            first_id: Mutex::new(incoming.orig_dst_cid()[..].try_into().ok()),
            alternative: None,
            thread,
            pool: Arc::clone(&pool),
        };
        tokio::spawn(converse(incoming, Arc::new(peer), Arc::clone(&handler)));
    }
}

async fn converse(incoming: Incoming, peer: Arc<Peer>, handler: Arc<impl Handler>) -> Outcome {
    let mut connecting = incoming.accept()?;
    // A hello can span packets, and no stream can be opened before all of it has come.
    connecting.handshake_data().await?;
    let (quic, handshake) =
        connecting.into_0rtt().or(Err("a server can always take early data"))?;
    let ((announce, is_shaken), own) = (watch::channel(false), quic.clone());
    tokio::spawn(async move {
        handshake.await;
        announce.send(own.close_reason().is_none())
    });
    // aioquic misses the end of a response whose last frame is grease.
    let mut builder = h3::server::builder();
    let mut connection = builder
        .send_grease(false)
        .max_field_section_size(MAX_HEAD_BYTES as u64)
        .build(h3_quinn::Connection::new(quic))
        .await?;
    while let Some(request) = connection.accept().await? {
        tokio::spawn(answer(request, is_shaken.clone(), Arc::clone(&peer), Arc::clone(&handler)));
    }
    Ok(())
}

async fn answer(
    request: RequestResolver<h3_quinn::Connection, Bytes>,
    mut is_shaken: watch::Receiver<bool>,
    peer: Arc<Peer>,
    handler: Arc<impl Handler>,
) -> Outcome {
    let (request, stream) = timeout(GREETING_TIMEOUT, request.resolve_request()).await??;
    // Until the handshake is done, the visitor's address is only a claim.
    if !request.method().is_safe() {
        is_shaken.wait_for(|&is_shaken| is_shaken).await?;
    }
    let ((mut sending, receiving), is_head) = (stream.split(), request.method() == Method::HEAD);
    let length = request
        .headers()
        .get(CONTENT_LENGTH)
        .map(|length| Outcome::Ok(length.to_str()?.parse()?))
        .transpose()?;
    let left = length.or(request.method().is_safe().then_some(0));
    let (head, mut body) =
        route(request.map(|()| Inbound::Quic(Box::new(receiving), left)), &peer, &*handler)
            .await
            .into_parts();
    let patience = peer.pool.origin.patience;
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
