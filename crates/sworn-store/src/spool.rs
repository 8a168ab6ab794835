//! Where audit events wait to be sealed.
//!
//! Any process adds its event to the file `audit/spool` before it answers, and so needs neither
//! the write lock nor a commit. A write gives that file a number and seals what it holds, and the
//! catalogue records the number, so that no event is sealed twice.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use sworn_policy::{Action, Event};
use sworn_record::Codec;
use sworn_types::Timestamp;
use sworn_types::codec::Writer;

use crate::catalogue::Catalogue;
use crate::error::{Result, at};
use crate::{files, lines};

const DIRECTORY: &str = "audit";
const SPOOL: &str = "spool";

/// Records an event. It outlasts a crash of the process, though not one of the machine.
pub(crate) fn record(data: &Path, event: &Event) -> Result<()> {
    let path = data.join(DIRECTORY).join(SPOOL);
    loop {
        let file = match lines::open(&path) {
            Err(error) if error.is_missing_file() => {
                files::create_private_dir(&data.join(DIRECTORY))
                    .and_then(|()| lines::open(&path))?
            }
            file => file?,
        };
        let own = file.lock_shared().and_then(|()| file.metadata()).map_err(at(&path))?;
        // A write may have taken the file since it was opened.
        if path.metadata().is_ok_and(|named| named.ino() == own.ino()) {
            let line = lines::line(&Writer::collect(|w| event.encode(w)));
            return (&file).write_all(line.as_bytes()).map_err(at(&path));
        }
    }
}

/// How many bytes of events are waiting.
pub(crate) fn waiting_bytes(data: &Path) -> u64 {
    let entries = std::fs::read_dir(data.join(DIRECTORY)).into_iter().flatten().flatten();
    entries.filter_map(|entry| Some(entry.metadata().ok()?.len())).sum()
}

/// Takes the events that are waiting, for a write to seal. Returns them with their files, which it
/// must delete once it is durable.
pub(crate) fn drain(catalogue: &Catalogue, now: Timestamp) -> Result<(Vec<Event>, Vec<PathBuf>)> {
    let (dir, mut events) = (catalogue.dir().join(DIRECTORY), Vec::new());
    let numbered = |path: PathBuf| Some((path.file_name()?.to_str()?.parse().ok()?, path));
    let entries = std::fs::read_dir(&dir).into_iter().flatten().flatten();
    let mut taken: Vec<(u64, PathBuf)> =
        entries.filter_map(|entry| numbered(entry.path())).collect();
    let sealed = catalogue.spooled()?;
    if dir.join(SPOOL).exists() {
        let number = taken.iter().map(|(number, _)| *number).fold(sealed, u64::max) + 1;
        let path = dir.join(number.to_string());
        std::fs::rename(dir.join(SPOOL), &path).map_err(at(&path))?;
        taken.push((number, path));
    }
    for (number, path) in &taken {
        if *number > sealed {
            // This waits for whoever is still adding to it.
            File::open(path).and_then(|file| file.lock()).map_err(at(path))?;
            let lines::Lines { whole, damaged, .. } = lines::read(path)?;
            // The trail itself says that it is not whole.
            if damaged > 0 {
                let loss = format!(
                    "{damaged} of the events in {DIRECTORY}/{SPOOL} were damaged, and are lost"
                );
                events.push(Event {
                    outcome: Some(loss),
                    ..Event::new("owner", Action::Policy, now)
                });
            }
            events.extend(Event::coalesce(lines::decodable(&whole, Event::decode)?));
            catalogue.note_spooled(*number)?;
        }
    }
    Ok((events, taken.into_iter().map(|(_, path)| path).collect()))
}
