//! `sworn visit`.

use std::io::{IsTerminal, Write};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use clap::Args;
use sworn_client::Visitor;
use sworn_files::printable;

use crate::failure::Failure;
use crate::listen::address;
use crate::report;
use crate::target::{Authorities, age, state_dir};

#[derive(Args)]
pub(crate) struct Visit {
    /// The page, on a site whose edge has TLS
    url: String,
    /// POST this text, and do not GET
    #[arg(long, value_name = "BODY")]
    post: Option<String>,
    /// Add a header; repeat for more
    #[arg(long = "header", value_name = "'NAME: VALUE'")]
    headers: Vec<String>,
    /// Visit this many times, each on a new connection
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    count: u32,
    /// Wait this long between visits
    #[arg(long, value_name = "AGE", default_value = "0s", value_parser = age)]
    pause: Duration,
    /// Send packets to this address, such as a switch's that relays
    #[arg(long, value_name = "ADDR", value_parser = address)]
    via: Option<SocketAddr>,
    /// Keep cookies and tokens in this file [default: $XDG_STATE_HOME/sworn/jar.json]
    #[arg(long, value_name = "FILE")]
    jar: Option<PathBuf>,
    /// Send only the HTTP cookie
    #[arg(long)]
    no_tokens: bool,
    /// Make a full handshake each time
    #[arg(long = "no-0rtt")]
    no_early_data: bool,
    #[command(flatten)]
    authorities: Authorities,
}

impl Visit {
    pub(crate) fn run(self) -> Result<(), Failure> {
        // No session outlasts the command, so a lone visit has no use for one.
        let resumes = !self.no_early_data && self.count > 1;
        let mut visitor = Visitor::new()?.tokens(!self.no_tokens).early_data(resumes);
        if let Some(pem) = self.authorities.read()? {
            visitor = visitor.tls_authorities(&pem)?;
        }
        let jar = self.jar.or_else(|| Some(state_dir()?.join("jar.json")));
        visitor = jar.into_iter().fold(visitor, Visitor::jar);
        visitor = self.via.into_iter().fold(visitor, Visitor::via);
        for line in &self.headers {
            let (name, value) =
                line.split_once(':').ok_or(Failure::invalid("write a header as 'Name: value'"))?;
            visitor = visitor.header(name.trim(), value.trim())?;
        }
        for number in 0..self.count {
            std::thread::sleep(if number > 0 { self.pause } else { Duration::ZERO });
            let start = Instant::now();
            let page = match &self.post {
                Some(body) => visitor.post(&self.url, body.as_bytes())?,
                None => visitor.get(&self.url)?,
            };
            let took = start.elapsed();
            let is_read = report::output(|out| match std::io::stdout().is_terminal() {
                true => String::from_utf8_lossy(page.body())
                    .lines()
                    .try_for_each(|line| writeln!(out, "{}", printable(line))),
                false => out.write_all(page.body()),
            })?;
            let (status, rounds) = (page.status(), u8::from(!page.was_early()));
            let token = if page.had_token() { "a token" } else { "no token" };
            report::note(format_args!("HTTP/3 {status} in {took:.1?}, {rounds}-RTT, with {token}"));
            if status >= 400 {
                return Err(Failure::failed(format!("the site answered with status {status}")));
            } else if !is_read {
                break;
            }
        }
        Ok(())
    }
}
