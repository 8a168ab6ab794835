//! Messages in and out of one connection.

use std::io::{self, Read, Write};

use bytes::BytesMut;
use pgwire::messages::{
    DecodeContext, PgWireBackendMessage as Reply, PgWireFrontendMessage as Request,
    ProtocolVersion, SslNegotiationMetaMessage,
};

use super::error::{Error, State};

/// Room for the longest query many times over. The protocol itself allows a gigabyte.
const MAX_MESSAGE_BYTES: usize = 1 << 20;
const CHUNK_BYTES: usize = 16 << 10;

/// A socket, with or without TLS.
pub(super) trait Stream: Read + Write {}

impl<T: Read + Write> Stream for T {}

pub(super) struct Wire {
    stream: Box<dyn Stream>,
    context: DecodeContext,
    unread: BytesMut,
    unsent: BytesMut,
}

impl Wire {
    pub(super) fn new(stream: impl Stream + 'static) -> Self {
        let context = DecodeContext::new(ProtocolVersion::PROTOCOL3_0);
        Self { stream: Box::new(stream), context, unread: BytesMut::new(), unsent: BytesMut::new() }
    }

    /// The socket, to start TLS on. Bytes that came in the clear are dropped with the rest, so
    /// they cannot pass for encrypted ones.
    pub(super) fn into_stream(mut self) -> io::Result<Box<dyn Stream>> {
        self.flush().map(|()| self.stream)
    }

    /// The next message. Replies go out before it waits for one.
    pub(super) fn receive(&mut self) -> io::Result<Request> {
        loop {
            match Request::decode(&mut self.unread, &self.context) {
                Ok(Some(Request::SslNegotiation(SslNegotiationMetaMessage::None))) => {
                    self.context.awaiting_frontend_ssl = false;
                }
                Ok(Some(request)) => {
                    self.context.awaiting_frontend_startup &=
                        !matches!(request, Request::Startup(_));
                    return Ok(request);
                }
                Ok(None) if self.unread.len() > MAX_MESSAGE_BYTES => {
                    let why = format!("a message can have at most {MAX_MESSAGE_BYTES} bytes");
                    return Err(self.hang_up(State::PROGRAM_LIMIT_EXCEEDED.because(why)));
                }
                Ok(None) => {
                    let mut chunk = [0; CHUNK_BYTES];
                    match self.flush().and_then(|()| self.stream.read(&mut chunk)) {
                        Ok(0) => return Err(io::ErrorKind::UnexpectedEof.into()),
                        Ok(length) => self.unread.extend_from_slice(&chunk[..length]),
                        Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                        Err(error) => return Err(error),
                    }
                }
                Err(why) => return Err(self.hang_up(State::PROTOCOL_VIOLATION.because(why))),
            }
        }
    }

    pub(super) fn send(&mut self, reply: Reply) -> io::Result<()> {
        reply.encode(&mut self.unsent).map_err(io::Error::other)?;
        if self.unsent.len() < CHUNK_BYTES { Ok(()) } else { self.flush() }
    }

    pub(super) fn flush(&mut self) -> io::Result<()> {
        self.stream.write_all(&self.unsent.split())?;
        self.stream.flush()
    }

    /// Tells the client why the connection ends, and returns the error that ends it.
    pub(super) fn hang_up(&mut self, why: Error) -> io::Error {
        let told = self.send(Reply::ErrorResponse(why.with_severity("FATAL").into()));
        told.and_then(|()| self.flush()).err().unwrap_or(io::ErrorKind::ConnectionAborted.into())
    }
}
