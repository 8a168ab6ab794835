//! Bodies that stream through, and fail if they stall.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use http_body_util::{BodyExt, Limited};
use hyper::body::{Buf, Bytes, Frame, Incoming, SizeHint};
use hyper::header::{CACHE_CONTROL, CONTENT_TYPE, HeaderValue};
use hyper::{Response, StatusCode};
use tokio::sync::oneshot;
use tokio::time::Sleep;

use super::origin::Lease;

type Error = Box<dyn std::error::Error + Send + Sync>;

/// How long a body may take, if it is for the proxy itself.
const WHOLE_TIMEOUT: Duration = Duration::from_secs(10);

/// A body as a peer sends it.
pub(crate) enum Inbound {
    Tcp(Incoming),
    /// With how many bytes are still to come, if the request said.
    Quic(Box<h3::server::RequestStream<h3_quinn::RecvStream, Bytes>>, Option<u64>),
}

/// The body of a request or of a response, as it is passed on.
pub(crate) enum Body {
    /// The proxy's own words, or none.
    Whole(Bytes),
    /// A peer's.
    Streamed {
        body: Inbound,
        patience: Duration,
        /// Runs while the peer is silent.
        silence: Option<Pin<Box<Sleep>>>,
        _guard: Guard,
    },
}

/// What lives as long as a body streams.
#[expect(dead_code, reason = "each is there to be dropped")]
pub(crate) enum Guard {
    /// Tells that the whole request has gone to the origin.
    Upload(oneshot::Sender<()>),
    /// The connection that the response is coming on.
    Download(Lease),
}

/// A response of the proxy's own.
pub(crate) fn text(status: StatusCode, text: impl Into<Bytes>) -> Response<Body> {
    let mut response = Response::new(Body::Whole(text.into()));
    *response.status_mut() = status;
    let headers = response.headers_mut();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
    headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}

impl Body {
    pub(super) const EMPTY: Self = Self::Whole(Bytes::new());

    pub(super) fn streamed(body: Inbound, patience: Duration, guard: Guard) -> Self {
        Self::Streamed { body, patience, silence: None, _guard: guard }
    }
}

impl hyper::body::Body for Body {
    type Data = Bytes;
    type Error = Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Error>>> {
        Poll::Ready(match self.get_mut() {
            Self::Whole(bytes) => {
                (!bytes.is_empty()).then(|| Ok(Frame::data(std::mem::take(bytes))))
            }
            Self::Streamed { body, patience, silence, .. } => match Pin::new(body).poll_frame(cx) {
                Poll::Ready(frame) => {
                    *silence = None;
                    frame
                }
                Poll::Pending => {
                    let sleep = || Box::pin(tokio::time::sleep(*patience));
                    ready!(silence.get_or_insert_with(sleep).as_mut().poll(cx));
                    Some(Err("the body stalled".into()))
                }
            },
        })
    }

    fn is_end_stream(&self) -> bool {
        match self {
            Self::Whole(bytes) => bytes.is_empty(),
            Self::Streamed { body, .. } => body.is_end_stream(),
        }
    }

    fn size_hint(&self) -> SizeHint {
        match self {
            Self::Whole(bytes) => SizeHint::with_exact(bytes.len() as u64),
            Self::Streamed { body, .. } => body.size_hint(),
        }
    }
}

impl Inbound {
    /// All of it, unless it has more than `most` bytes, or fails or stalls.
    pub(crate) async fn whole(self, most: usize) -> Option<Bytes> {
        let body = tokio::time::timeout(WHOLE_TIMEOUT, Limited::new(self, most).collect());
        Some(body.await.ok()?.ok()?.to_bytes())
    }
}

impl hyper::body::Body for Inbound {
    type Data = Bytes;
    type Error = Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Error>>> {
        let (stream, left) = match self.get_mut() {
            Self::Tcp(body) => return Pin::new(body).poll_frame(cx).map_err(Error::from),
            Self::Quic(stream, left) => (stream, left),
        };
        let bytes = ready!(stream.poll_recv_data(cx))?
            .map(|mut chunk| chunk.copy_to_bytes(chunk.remaining()));
        if let Some(left) = left {
            let fits = |length: &u64| *length <= *left && (bytes.is_some() || *left == 0);
            *left -= Some(bytes.as_ref().map_or(0, Bytes::len) as u64)
                .filter(fits)
                .ok_or("the body is not of its stated length")?;
        }
        Poll::Ready(bytes.map(|bytes| Ok(Frame::data(bytes))))
    }

    fn is_end_stream(&self) -> bool {
        match self {
            Self::Tcp(body) => body.is_end_stream(),
            Self::Quic(_, left) => *left == Some(0),
        }
    }

    fn size_hint(&self) -> SizeHint {
        match self {
            Self::Tcp(body) => body.size_hint(),
            Self::Quic(_, left) => left.map(SizeHint::with_exact).unwrap_or_default(),
        }
    }
}
