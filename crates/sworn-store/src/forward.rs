//! Sending writes over a Unix socket to the server that holds the write lock.
//!
//! A client sends its version, then one step a frame, then an empty frame to commit. Each gets a
//! reply: a flag for success, and then a report, or else whose fault it was and a message.

use std::io;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use sworn_policy::Report;
use sworn_record::Codec;
use sworn_types::codec::{Reader, Writer};
use sworn_types::format::Record;

use crate::error::{Error, Fault, Result, at};
use crate::files;
use crate::frames::{read_frame, write_frame};
use crate::sealing::Sealing;
use crate::socket::{self, SOCKET, with_address};
use crate::step::Step;
use crate::transaction::WriteLock;

/// A client that stalls holds up every other write, so it is given up after this long.
const STALL_TIMEOUT: Duration = Duration::from_secs(60);

/// Takes other processes' writes, on background threads, for as long as this process lives.
pub fn accept_writes(lock: Arc<WriteLock>) -> Result<()> {
    let data = lock.store().dir();
    files::create_private_dir(&data.join(socket::DIRECTORY))?;
    // Whoever left a socket here no longer holds the lock.
    let _ = std::fs::remove_file(data.join(socket::DIRECTORY).join(SOCKET));
    let listener = with_address(data, UnixListener::bind_addr)?;
    std::thread::spawn(move || {
        for mut socket in listener.incoming().flatten() {
            let lock = Arc::clone(&lock);
            std::thread::spawn(move || {
                let reply = serve(&lock, &mut socket)
                    .map_or_else(|error| refusal(&error), |report| success(&report));
                // A client that has gone needs no reply: its write was rolled back.
                let _ = write_frame(&mut socket, &reply);
            });
        }
    });
    Ok(())
}

fn serve(lock: &WriteLock, socket: &mut UnixStream) -> Result<Report> {
    let failed = |error| at(Path::new(SOCKET))(error);
    socket.set_read_timeout(Some(STALL_TIMEOUT)).map_err(failed)?;
    let format = Reader::whole(&read_frame(socket).map_err(failed)?, |r| {
        r.version(Record::FORWARDED_WRITE)
    })?;
    if format != Record::FORWARDED_WRITE.version() {
        return Err(failed(io::Error::other("the server is of a later release; upgrade Sworn")));
    }
    let mut sealing = Sealing::begin(lock)?;
    loop {
        write_frame(socket, &success(&Report::default())).map_err(failed)?;
        match read_frame(socket).map_err(failed)?.as_slice() {
            [] => return sealing.commit(),
            step => sealing.take(Reader::whole(step, Step::decode)?)?,
        }
    }
}

fn success(report: &Report) -> Vec<u8> {
    Writer::collect(|w| {
        w.flag(true);
        report.encode(w);
    })
}

fn refusal(error: &Error) -> Vec<u8> {
    Writer::collect(|w| {
        w.flag(false);
        w.byte(error.fault() as u8);
        w.text(&error.to_string());
    })
}

/// The client's end of one write.
pub(crate) struct Forwarded {
    socket: UnixStream,
    path: PathBuf,
}

impl Forwarded {
    pub(crate) fn begin(data: &Path) -> Result<Self> {
        let mut forwarded =
            Self { socket: with_address(data, UnixStream::connect_addr)?, path: data.to_owned() };
        forwarded.exchange(&[Record::FORWARDED_WRITE.version()], "nothing was written")?;
        Ok(forwarded)
    }

    pub(crate) fn take(&mut self, step: &Step) -> Result<()> {
        self.exchange(&Writer::collect(|w| step.encode(w)), "nothing was written").map(drop)
    }

    pub(crate) fn commit(mut self) -> Result<Report> {
        self.exchange(&[], "query the stream to see whether the write went in")
    }

    /// Sends one frame and reads its reply. `if_lost` says what it means to get none.
    fn exchange(&mut self, frame: &[u8], if_lost: &str) -> Result<Report> {
        let reply =
            write_frame(&mut self.socket, frame).and_then(|()| read_frame(&mut self.socket));
        let reply = reply.map_err(|error| {
            let path = self.path.display();
            let message = format!("the server of {path} went away ({error}); {if_lost}");
            Error::Forwarded { message, fault: Fault::Machine }
        })?;
        let r = &mut Reader::new(&reply);
        if r.flag()? {
            return Ok(Report::decode(r)?);
        }
        let fault = [Fault::Machine, Fault::Input, Fault::Policy].into_iter().nth(r.byte()?.into());
        let fault = fault.unwrap_or(Fault::Machine);
        Err(Error::Forwarded { fault, message: r.text()?.to_owned() })
    }
}
