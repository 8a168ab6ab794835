//! Reading the wall clock for policy to judge, and keeping the last mark in the file `clock`.

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant, SystemTime};

use sworn_policy::clock::{Mark, Verdict, ages};
use sworn_types::Timestamp;
use sworn_types::sync::hold;
use sworn_types::time::{DAY, MINUTE, SECOND};

use crate::catalogue::{Catalogue, Stream};
use crate::error::{Error, Result};
use crate::files;

const FILE: &str = "clock";
/// For how long a process ignores a step of the wall clock.
const HOLD: Duration = Duration::from_secs(300);
const READING_LIFE: Duration = Duration::from_secs(1);

/// What a process last made of the wall clock.
pub(crate) struct Clock {
    dir: PathBuf,
    last: Mutex<Option<Reading>>,
}

#[derive(Clone, Copy)]
struct Reading {
    taken: Instant,
    wall: Timestamp,
    /// When this process last saw no step.
    steady: Option<Instant>,
    verdict: Verdict,
}

/// What tells this boot of this machine from any other.
pub(crate) fn boot() -> String {
    std::fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default().trim().to_owned()
}

fn mark_here(wall: Timestamp) -> Mark {
    let uptime = std::fs::read_to_string("/proc/uptime").unwrap_or_default();
    let seconds = uptime.split('.').next().and_then(|it| it.parse().ok());
    Mark { wall, boot: boot(), uptime: seconds.unwrap_or(0i128) * SECOND, lead: 0 }
}

/// One that cannot be read explains no time.
fn load_mark(dir: &Path) -> Option<Mark> {
    let bytes = std::fs::read(dir.join(FILE)).ok()?;
    let text = String::from_utf8_lossy(&bytes);
    let mut lines = text.lines();
    Some(Mark {
        wall: lines.next().and_then(Timestamp::parse).unwrap_or_default(),
        boot: lines.next().unwrap_or_default().to_owned(),
        uptime: i128::from(lines.next().and_then(|it| it.parse::<u64>().ok()).unwrap_or(0)),
        lead: i128::from(lines.next().and_then(|it| it.parse::<i64>().ok()).unwrap_or(0)) * SECOND,
    })
}

fn store_mark(dir: &Path, Mark { wall, boot, uptime, lead }: Mark) -> Result<()> {
    let text = format!("{wall}\n{boot}\n{uptime}\n{}\n", lead / SECOND);
    files::replace(&dir.join(FILE), text.as_bytes())
}

impl Clock {
    pub(crate) fn new(dir: &Path) -> Self {
        Self { dir: dir.to_owned(), last: Mutex::default() }
    }

    /// The wall clock, and what to make of it.
    fn read(&self) -> (Timestamp, Verdict) {
        let mut last = hold(&self.last);
        let (wall, taken) = (Timestamp::from(SystemTime::now()), Instant::now());
        let is_recent = |last: &Reading| {
            taken - last.taken < READING_LIFE && (wall.nanos() - last.wall.nanos()).abs() < SECOND
        };
        if let Some(last) = last.filter(is_recent) {
            return (wall, last.verdict);
        }
        let steady = last.and_then(|last| last.steady);
        let was_steady = steady.is_some_and(|steady| taken - steady < HOLD);
        let (verdict, is_steady) = mark_here(wall).judge(load_mark(&self.dir).as_ref(), was_steady);
        *last =
            Some(Reading { taken, wall, steady: is_steady.then_some(taken).or(steady), verdict });
        (wall, verdict)
    }

    /// The time that this directory goes by.
    pub(crate) fn now(&self) -> Timestamp {
        match self.read() {
            (wall, Verdict::Ignored(step)) => Timestamp::clamped(wall.nanos() - step),
            (wall, _) => wall,
        }
    }

    /// What is wrong with the wall clock, if anything, and what to do.
    pub(crate) fn trouble(&self) -> Option<String> {
        match self.read() {
            (wall, Verdict::Ignored(step) | Verdict::Doubted(step)) => Some(explain(wall, step)),
            _ => None,
        }
    }

    /// Gives a directory that has no file the time of its last write.
    pub(crate) fn begin(&self, catalogue: &Catalogue) -> Result<()> {
        if !self.dir.join(FILE).exists() {
            let names = catalogue.names()?;
            let streams = names.iter().filter_map(|name| catalogue.stream(name).ok()?);
            if let Some(wall) = streams.map(|stream| stream.claim.state.sealed).max() {
                store_mark(&self.dir, Mark { wall, ..Mark::default() })?;
            }
        }
        Ok(())
    }

    /// Gives a copy of the directory the same file.
    pub(crate) fn copy(&self, to: &Path) -> Result<()> {
        load_mark(&self.dir).map_or(Ok(()), |mark| store_mark(to, mark))
    }

    /// Believes the wall clock as it stands.
    pub(crate) fn confirm(&self) -> Result<()> {
        self.mark(0)
    }

    fn mark(&self, lead: i128) -> Result<()> {
        store_mark(&self.dir, Mark { lead, ..mark_here(SystemTime::now().into()) })?;
        hold(&self.last).take();
        Ok(())
    }

    /// Keeps the file up to date, and says whether the time can be acted on. One in doubt is
    /// believed if no row could be lost by it.
    pub(crate) fn keep_time(&self, catalogue: &Catalogue) -> Result<bool> {
        let lead = match self.read().1 {
            Verdict::Believed { is_marked: true, .. } | Verdict::Ignored(_) => return Ok(true),
            Verdict::Believed { lead, .. } => lead,
            Verdict::Doubted(lead) => {
                let names = catalogue.names()?;
                if names.iter().any(|name| can_expire(catalogue, name).unwrap_or(true)) {
                    return Ok(false);
                }
                lead
            }
        };
        // Without the file a full disk costs only this check, and rows can still expire.
        let _ = self.mark(lead);
        Ok(true)
    }

    /// Refuses a write `after` which time takes rows from a log that had rows and lost none by it,
    /// unless the time was explained or confirmed.
    pub(crate) fn require_confirmed_time(&self, after: &Catalogue, name: &str) -> Result<()> {
        let (wall, verdict) = self.read();
        if let Some(lead) = verdict.unconfirmed()
            && can_expire(after, name)?
        {
            let before = after.pool.read()?;
            let had_rows = before.stream(name)?.is_some_and(|it| it.claim.state.row_count() > 0);
            if had_rows && !can_expire(&before, name)? {
                return Err(in_doubt(name, wall, lead));
            }
        }
        Ok(())
    }

    /// Whether the time is in doubt, and the log called `name` could lose rows by it.
    pub(crate) fn is_frozen(&self, catalogue: &Catalogue, name: &str) -> Result<bool> {
        Ok(matches!(self.read().1, Verdict::Doubted(_)) && can_expire(catalogue, name)?)
    }

    /// Refuses a log that is closed while the time is in doubt.
    pub(crate) fn require_sure_time(&self, catalogue: &Catalogue, name: &str) -> Result<()> {
        let (wall, verdict) = self.read();
        match verdict.closes(name) {
            Some(step) if can_expire(catalogue, name)? => Err(in_doubt(name, wall, step)),
            _ => Ok(()),
        }
    }
}

fn in_doubt(name: &str, wall: Timestamp, step: i128) -> Error {
    Error::TimeInDoubt { stream: name.to_owned(), why: explain(wall, step) }
}

fn explain(wall: Timestamp, step: i128) -> String {
    let (amount, unit) = match step.abs() {
        step if step >= 2 * DAY => ((step + DAY / 2) / DAY, "days"),
        step => (step / MINUTE, "minutes"),
    };
    format!(
        "the publisher's clock reads {}, which is {amount} {unit} {} than it can account for; \
        put it right or, if it is right, run `sworn clock --confirm`",
        Timestamp::clamped(wall.nanos() / SECOND * SECOND),
        if step > 0 { "later" } else { "earlier" }
    )
}

/// Whether time takes rows from this log, from its source or from a view of that.
fn can_expire(catalogue: &Catalogue, name: &str) -> Result<bool> {
    for name in catalogue.family(name)?.into_iter().filter_map(|(_, name)| name) {
        let Some(Stream { claim, id, .. }) = catalogue.stream(&name)? else { continue };
        if ages(&claim.state, catalogue.has_due_subject(id, None)?) {
            return Ok(true);
        }
    }
    Ok(false)
}
