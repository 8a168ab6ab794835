//! What a server's queries show of its streams' needs, on its way to their publisher.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use sworn_client::transport::Server;
use sworn_engine::Lesson;
use sworn_types::codec::{Malformed, Reader, Writer};
use sworn_types::format::Record;
use sworn_types::sync::hold;

const PERIOD: Duration = Duration::from_secs(1);
/// The most lessons that wait: about one stream, and in all. Any more are dropped.
const MAX_OF_STREAM: usize = 64;
const MAX_IN_ALL: usize = 1024;
/// The most bytes of a report.
pub(crate) const MAX_REPORT_BYTES: usize = 64 << 10;

/// The lessons that have yet to be taken, by their stream's name in lower case.
#[derive(Default)]
pub(crate) struct Lessons(Mutex<BTreeMap<String, Vec<Lesson>>>);

impl Lessons {
    /// A shape counts once it has been seen twice, so no more than that is kept of one.
    pub(crate) fn note(&self, lessons: Vec<Lesson>) {
        for lesson in lessons {
            let mut waiting = hold(&self.0);
            if waiting.values().map(Vec::len).sum::<usize>() >= MAX_IN_ALL {
                return;
            }
            let own = waiting.entry(lesson.stream.to_ascii_lowercase()).or_default();
            let shape = |it: &Lesson| it.shape.clone().map(|(shape, _)| shape);
            let alike =
                own.iter().filter(|it| it.used == lesson.used && shape(it) == shape(&lesson));
            if own.len() < MAX_OF_STREAM && alike.count() < 2 {
                own.push(lesson);
            }
        }
    }

    /// Notes those of a report about a stream.
    pub(crate) fn note_report(&self, stream: &str, report: &[u8]) -> Result<(), Malformed> {
        let read = |r: &mut Reader<'_>| {
            r.version(Record::SHAPES)?;
            r.list(MAX_OF_STREAM, |r| Lesson::decode(stream, r))
        };
        Reader::whole(report, read).map(|lessons| self.note(lessons))
    }

    pub(crate) fn take(&self) -> BTreeMap<String, Vec<Lesson>> {
        std::mem::take(&mut hold(&self.0))
    }

    /// Passes a mirror's lessons on, for good. One that is lost only delays a roll-up.
    pub(crate) fn keep_reporting(&self, upstream: &Server) {
        loop {
            std::thread::sleep(PERIOD);
            for (stream, mut lessons) in self.take() {
                let mut room = MAX_REPORT_BYTES - 2;
                lessons.retain(|lesson| {
                    let left = room.checked_sub(Writer::collect(|w| lesson.encode(w)).len());
                    left.map(|left| room = left).is_some()
                });
                let report = Writer::collect(|w| {
                    w.version(Record::SHAPES);
                    w.list(&lessons, Lesson::encode);
                });
                let _ = upstream
                    .copying()
                    .and_then(|(upstream, _)| upstream.report_shapes(&stream, &report));
            }
        }
    }
}
