//! The start of a connection: TLS, the password, and the probes of whoever runs the gateway.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::sync::Arc;
use std::time::Duration;

use pgwire::api::auth::Password;
use pgwire::api::auth::sasl::SCRAM_SHA_256_METHOD;
use pgwire::api::auth::sasl::scram::{
    SCRAM_ITERATIONS, ScramServerAuth, gen_salted_password, random_nonce,
};
use pgwire::messages::response::{GssEncResponse, SslResponse};
use pgwire::messages::startup::{
    Authentication, BackendKeyData, NegotiateProtocolVersion, PasswordMessageFamily, Startup,
};
use pgwire::messages::{
    PgWireBackendMessage as Reply, PgWireFrontendMessage as Request,
    SslNegotiationMetaMessage as Negotiation,
};
use pgwire::tokio::tokio_rustls::rustls::{ServerConfig, ServerConnection, StreamOwned};

use super::error::State;
use super::settings::Settings;
use super::wire::Wire;

/// How long a client may be silent before it is in.
const GREETING_TIMEOUT: Duration = Duration::from_secs(10);
/// A client that takes no bytes for this long is cut off.
const STALL_TIMEOUT: Duration = Duration::from_secs(60);
/// Version 3.0, as the protocol writes it.
const PROTOCOL: i32 = 3 << 16;

/// What a client must do to be let in.
pub(super) struct Admission {
    tls: Option<Arc<ServerConfig>>,
    password: Option<Password>,
}

impl Admission {
    pub(super) fn new(tls: Option<ServerConfig>, password: Option<&str>) -> Self {
        Self { tls: tls.map(Arc::new), password: password.map(salted) }
    }

    /// The connection and its settings, unless it came for something other than a session.
    pub(super) fn admit(
        &self,
        socket: TcpStream,
        metrics: impl FnOnce() -> String,
    ) -> io::Result<Option<(Wire, Settings)>> {
        socket.set_nodelay(true)?;
        socket.set_write_timeout(Some(STALL_TIMEOUT))?;
        // A write that has taken some bytes returns at its timeout, and the next waits as long again.
        rustix::net::sockopt::set_tcp_user_timeout(&socket, STALL_TIMEOUT.as_millis() as u32)?;
        socket.set_read_timeout(Some(GREETING_TIMEOUT))?;
        rustix::net::sockopt::set_socket_keepalive(&socket, true)?;
        // PostgreSQL's first byte is the top of a small length, so it is never a letter.
        let mut first = [0];
        if socket.peek(&mut first)? == 1 && first == *b"G" {
            return answer_probe(socket, metrics).map(|()| None);
        }
        let Some((mut wire, startup)) = self.negotiate(Wire::new(socket.try_clone()?))? else {
            return Ok(None);
        };
        let extensions = startup.parameters.keys().filter(|name| name.starts_with("_pq_."));
        let extensions = Vec::from_iter(extensions.cloned());
        if startup.protocol_number_minor > 0 || !extensions.is_empty() {
            let offer = NegotiateProtocolVersion::new(PROTOCOL, extensions);
            wire.send(Reply::NegotiateProtocolVersion(offer))?;
        }
        if let Some(password) = &self.password {
            demand(password, &mut wire)?;
        }
        wire.send(Reply::Authentication(Authentication::Ok))?;
        let settings = Settings::new(&startup.parameters).map_err(|why| wire.hang_up(why))?;
        wire.send(Reply::BackendKeyData(BackendKeyData::new(settings.pid, Default::default())))?;
        socket.set_read_timeout(None)?;
        Ok(Some((wire, settings)))
    }

    fn negotiate(&self, mut wire: Wire) -> io::Result<Option<(Wire, Startup)>> {
        let mut owed = self.tls.clone();
        loop {
            match wire.receive()? {
                Request::SslNegotiation(Negotiation::PostgresSsl(_)) => match owed.take() {
                    Some(tls) => {
                        wire.send(Reply::SslResponse(SslResponse::Accept))?;
                        let tls = ServerConnection::new(tls).map_err(io::Error::other)?;
                        wire = Wire::new(StreamOwned::new(tls, wire.into_stream()?));
                    }
                    None => wire.send(Reply::SslResponse(SslResponse::Refuse))?,
                },
                Request::SslNegotiation(_) => {
                    wire.send(Reply::GssEncResponse(GssEncResponse::Refuse))?;
                }
                Request::Startup(_) if owed.is_some() => {
                    let why = "this gateway demands TLS; connect with sslmode=verify-full";
                    return Err(wire.hang_up(State::INVALID_AUTHORIZATION.because(why)));
                }
                Request::Startup(startup) => return Ok(Some((wire, startup))),
                // A request to cancel, which a query that is being verified cannot heed.
                _ => return Ok(None),
            }
        }
    }
}

fn salted(password: &str) -> Password {
    let salt = random_nonce().into_bytes();
    let salted = gen_salted_password(password, &salt, SCRAM_ITERATIONS);
    Password::new(Some(salt), salted)
}

/// SCRAM, in which the password itself never travels.
fn demand(password: &Password, wire: &mut Wire) -> io::Result<()> {
    let refuse = |wire: &mut Wire| {
        wire.hang_up(State::INVALID_PASSWORD.because("password authentication failed"))
    };
    let reply = challenge(wire, Authentication::SASL(vec![SCRAM_SHA_256_METHOD.into()]))?;
    let begun = reply.into_sasl_initial_response().and_then(|first| {
        ScramServerAuth::new()
            .on_client_first_message(&first.data.unwrap_or_default(), password.clone())
    });
    let (nonce, waiting) = begun.map_err(|_| refuse(wire))?;
    let reply = challenge(wire, Authentication::SASLContinue(nonce.into()))?;
    let signature =
        reply.into_sasl_response().and_then(|last| waiting.on_client_final_message(&last.data));
    let signature = signature.map_err(|_| refuse(wire))?;
    wire.send(Reply::Authentication(Authentication::SASLFinal(signature.into())))
}

fn challenge(wire: &mut Wire, challenge: Authentication) -> io::Result<PasswordMessageFamily> {
    wire.send(Reply::Authentication(challenge))?;
    match wire.receive()? {
        Request::PasswordMessageFamily(reply) => Ok(reply),
        _ => Err(wire.hang_up(State::PROTOCOL_VIOLATION.because("expected a password"))),
    }
}

/// Every server answers `GET /healthz` and `GET /metrics` where it listens.
fn answer_probe(mut socket: TcpStream, metrics: impl FnOnce() -> String) -> io::Result<()> {
    let mut head = Vec::new();
    for byte in io::BufReader::new(&socket).take(8 << 10).bytes() {
        head.push(byte?);
        if head.ends_with(b"\r\n\r\n") {
            break;
        }
    }
    let (status, body) = match head.split(|byte| b" ?".contains(byte)).nth(1) {
        Some(b"/healthz") => ("200 OK", "ok\n".into()),
        Some(b"/metrics") => ("200 OK", metrics()),
        _ => ("404 Not Found", "this port speaks PostgreSQL's protocol\n".into()),
    };
    let headers = "Content-Type: text/plain; charset=utf-8\r\nConnection: close";
    let length = body.len();
    let response =
        format!("HTTP/1.1 {status}\r\n{headers}\r\nContent-Length: {length}\r\n\r\n{body}");
    socket.write_all(response.as_bytes())
}

/// Ends a connection for which there is no room.
pub(super) fn turn_away(socket: TcpStream) -> io::Result<()> {
    let why = format!("the gateway has its limit of {} connections", super::MAX_CONNECTIONS);
    Wire::new(socket).hang_up(State::TOO_MANY_CONNECTIONS.because(&why));
    Err(io::Error::other(why))
}
