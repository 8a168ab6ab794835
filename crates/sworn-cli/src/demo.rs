//! `sworn demo`: the console on a live shop, read through a mirror that can be made to lie.

use std::io::IsTerminal;
use std::net::SocketAddr;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use clap::Args;
use sworn_server::Listener;
use tokio::signal::unix::{SignalKind, signal};

use crate::failure::Failure;
use crate::listen::address;
use crate::report;
use crate::scratch::Scratch;

#[derive(Args)]
pub(crate) struct Demo {
    /// The console's HOST:PORT, or a port on loopback [default: any free one]
    #[arg(long, value_name = "ADDR", default_value = "0", hide_default_value = true, value_parser = address)]
    listen: SocketAddr,
}

impl Demo {
    pub(crate) fn run(self) -> Result<(), Failure> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(Failure::failed)?;
        let outcome = runtime.block_on(async {
            // Before there is anything to clean up.
            let listen = |kind| signal(kind).map_err(Failure::failed);
            let mut interrupt = listen(SignalKind::interrupt())?;
            let mut terminate = listen(SignalKind::terminate())?;
            let mut hangup = listen(SignalKind::hangup())?;
            let (listener, scratch) = (Listener::bind(self.listen, None)?, Scratch::new()?);
            let dir = scratch.path().to_owned();
            tokio::select! {
                biased;
                _ = interrupt.recv() => Ok(()),
                _ = terminate.recv() => Ok(()),
                _ = hangup.recv() => Ok(()),
                ended = tokio::task::spawn_blocking(move || serve(listener, &dir)) => {
                    ended.map_err(Failure::failed)?
                }
            }
        });
        runtime.shutdown_background();
        outcome
    }
}

fn serve(listener: Listener, dir: &Path) -> Result<(), Failure> {
    report::note(format_args!("Starting a shop with generated visitors, in {}", dir.display()));
    let demo = sworn_demo::Demo::start(dir).map_err(Failure::failed)?;
    report::note(demo.addresses);
    let (routes, link) = sworn_console::stand_alone(demo.reader, &listener, Some(demo.switch))?;
    report::note("\nOpen the console, and make the mirror lie. Ctrl-C ends it all.\n");
    report::line(&link)?;
    open_browser(&link);
    listener.serve(routes, || {}).map_err(Failure::failed)
}

/// Tries the user's browser, if a person is there to see it. The link is printed either way.
fn open_browser(link: &str) {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
    let desktop = variable("DISPLAY").or(variable("WAYLAND_DISPLAY")).map(|_| "xdg-open".into());
    let Some(program) = variable("BROWSER").or(desktop).filter(|_| std::io::stdout().is_terminal())
    else {
        return;
    };
    let mut command = Command::new(program);
    // In a group of its own, or Ctrl-C would close the user's browser too.
    command.arg(link).process_group(0);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    std::thread::spawn(move || command.status());
}
