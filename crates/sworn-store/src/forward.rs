//! Sending writes over a Unix socket to the server that holds the write lock.
//!
//! A client sends the stream's name, then one command a frame, then an empty frame to commit.
//! Each gets a reply: empty if it went well, or else a flag for bad input and a message.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use sworn_engine::Command;
use sworn_query::codec::{Reader, Writer};

use crate::error::{Error, at};
use crate::files;
use crate::frames::{read_frame, write_frame};
use crate::lock::WriteLock;
use crate::writer::Sealing;

/// In a directory of its own that only the owner can enter, so nobody else can ever connect.
const DIRECTORY: &str = "run";
const SOCKET: &str = "write.sock";
const VERSION: u8 = 1;

/// Runs `open` on the socket's address. A path that is too long for one is reached through a
/// descriptor of its directory, where the system allows that.
fn with_address<T>(
    data: &Path,
    open: impl FnOnce(&SocketAddr) -> io::Result<T>,
) -> Result<T, Error> {
    let dir = data.join(DIRECTORY);
    let path = dir.join(SOCKET);
    let opened = match SocketAddr::from_pathname(&path) {
        Ok(address) => open(&address),
        Err(_) => File::open(&dir).and_then(|dir| {
            open(&SocketAddr::from_pathname(format!("/proc/self/fd/{}/{SOCKET}", dir.as_raw_fd()))?)
        }),
    };
    opened.map_err(at(&path))
}

pub(crate) fn is_served(data: &Path) -> bool {
    with_address(data, UnixStream::connect_addr).is_ok()
}

/// Takes other processes' writes, on background threads, for as long as this process lives.
pub fn accept_writes(lock: WriteLock) -> Result<(), Error> {
    let data = lock.store().dir();
    files::create_private_dir(&data.join(DIRECTORY))?;
    // Whoever left a socket here no longer holds the lock.
    let _ = std::fs::remove_file(data.join(DIRECTORY).join(SOCKET));
    let listener = with_address(data, UnixListener::bind_addr)?;
    let lock = Arc::new(lock);
    std::thread::spawn(move || {
        for mut socket in listener.incoming().flatten() {
            let lock = Arc::clone(&lock);
            std::thread::spawn(move || {
                let reply =
                    serve(&lock, &mut socket).map_or_else(|error| refusal(&error), |()| Vec::new());
                // A client that has gone needs no reply: its write was rolled back.
                let _ = write_frame(&mut socket, &reply);
            });
        }
    });
    Ok(())
}

fn serve(lock: &WriteLock, socket: &mut UnixStream) -> Result<(), Error> {
    let failed = |error| at(Path::new(SOCKET))(error);
    let opening = read_frame(socket).map_err(failed)?;
    let name = Reader::whole(&opening, |r| r.version("write", VERSION).and_then(|()| r.text()))?;
    let mut sealing = Sealing::begin(lock, name)?;
    loop {
        match write_frame(socket, &[]).and_then(|()| read_frame(socket)).map_err(failed)?.as_slice()
        {
            [] => return sealing.commit(),
            command => sealing.apply(Reader::whole(command, Command::decode)?)?,
        }
    }
}

fn refusal(error: &Error) -> Vec<u8> {
    Writer::collect(|w| {
        w.flag(error.is_bad_input());
        w.text(&error.to_string());
    })
}

/// The client's end of one write.
pub(crate) struct Forwarded {
    socket: UnixStream,
    path: PathBuf,
}

impl Forwarded {
    pub(crate) fn begin(data: &Path, name: &str) -> Result<Self, Error> {
        let mut forwarded =
            Self { socket: with_address(data, UnixStream::connect_addr)?, path: data.to_owned() };
        forwarded.exchange(
            &Writer::collect(|w| {
                w.byte(VERSION);
                w.text(name);
            }),
            "nothing was written",
        )?;
        Ok(forwarded)
    }

    pub(crate) fn apply(&mut self, command: &Command) -> Result<(), Error> {
        self.exchange(&Writer::collect(|w| command.encode(w)), "nothing was written")
    }

    pub(crate) fn commit(mut self) -> Result<(), Error> {
        self.exchange(&[], "count the stream's rows to see whether the write went in")
    }

    /// Sends one frame and reads its reply. `if_lost` says what it means to get none.
    fn exchange(&mut self, frame: &[u8], if_lost: &str) -> Result<(), Error> {
        let reply = write_frame(&mut self.socket, frame)
            .and_then(|()| read_frame(&mut self.socket))
            .map_err(|error| Error::Forwarded {
                message: format!(
                    "the server of {} went away ({error}); {if_lost}",
                    self.path.display()
                ),
                is_bad_input: false,
            })?;
        if reply.is_empty() {
            return Ok(());
        }
        let r = &mut Reader::new(&reply);
        Err(Error::Forwarded { is_bad_input: r.flag()?, message: r.text()?.to_owned() })
    }
}
