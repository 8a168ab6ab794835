//! The JetStream stream that is a cluster's log, and the compare-and-swap that adds to it.
//!
//! JetStream is asked to compare the subject's last number, and not the stream's. nats-server 2.9
//! compares the stream's after replication, and its replicas count such refusals each on their
//! own. A restart or a second election loses that count, and they then drop entries in silence.
//! It compares the subject's before replication, where two entries that race can both pass. So
//! each entry also names the number that it expects, and one that is stored at any other is void.

use std::time::{Duration, Instant};

use async_nats::HeaderMap;
use async_nats::header::NATS_EXPECTED_LAST_SUBJECT_SEQUENCE;
use async_nats::jetstream::context::PublishErrorKind;
use async_nats::jetstream::stream::{Config, Stream};
use axum::body::Bytes;
use sworn_store::Membership;
use tokio::time::timeout;

use crate::nats::{Broker, Error, failed, stored_message};

/// What a new log keeps. Its operator can change that.
const KEPT_BYTES: i64 = 1 << 30;
const MAX_ENTRY_BYTES: usize = 512 << 10;
/// How long one attempt to add an entry waits, and how long all of them take.
const ATTEMPT: Duration = Duration::from_secs(1);
const PATIENCE: Duration = Duration::from_secs(10);
const PAUSE: Duration = Duration::from_millis(50);

pub(super) struct SharedLog {
    pub(super) stream: Stream,
    pub(super) subject: String,
    /// Where followers say how far they have got. JetStream keeps none of that.
    pub(super) progress_subject: String,
}

/// The last entry that a node knows, and its directory as of that.
pub(super) struct End {
    pub(super) number: u64,
    pub(super) membership: Membership,
}

impl SharedLog {
    /// Finds the log, or makes it if that is for this node to do.
    pub(super) fn open(broker: &Broker, membership: &Membership) -> Result<Self, Error> {
        let Membership { cluster, founds, .. } = membership;
        let (name, subject) = (format!("SWORN_{cluster}"), format!("sworn.{cluster}.log"));
        let config = Config {
            name: name.clone(),
            subjects: vec![subject.clone()],
            max_bytes: KEPT_BYTES,
            num_replicas: if broker.client.server_info().cluster.is_some() { 3 } else { 1 },
            deny_delete: true,
            deny_purge: true,
            ..Config::default()
        };
        let stream = broker.run(async {
            let unfound = |why: &dyn std::fmt::Display| {
                failed(format!("cannot open the JetStream stream {name}: {why}"))
            };
            match founds {
                true => {
                    broker.jetstream.get_or_create_stream(config).await.map_err(|it| unfound(&it))
                }
                false => broker.jetstream.get_stream(&name).await.map_err(|it| unfound(&it)),
            }
        })?;
        Ok(Self { stream, subject, progress_subject: format!("sworn.{cluster}.progress") })
    }

    /// How many bytes it keeps before it drops its oldest entries.
    pub(super) fn kept_bytes(&self) -> u64 {
        u64::try_from(self.stream.cached_info().config.max_bytes).unwrap_or(u64::MAX)
    }

    pub(super) fn entry_bytes(broker: &Broker) -> usize {
        MAX_ENTRY_BYTES.min(broker.client.server_info().max_payload)
    }

    pub(super) async fn last_number(&self) -> Result<u64, Error> {
        Ok(self.stream.get_info().await.map_err(failed)?.state.last_sequence)
    }

    /// Adds `entry` if only void ones have come after number `last`, and gives its number. After an
    /// error, it is not known whether it went in.
    pub(super) fn append(
        &self,
        broker: &Broker,
        mut last: u64,
        entry: &[u8],
    ) -> Result<Option<u64>, Error> {
        let start = Instant::now();
        loop {
            let attempt = async { timeout(ATTEMPT, self.swap(broker, &mut last, entry)).await };
            match broker.runtime.block_on(attempt).map_err(failed).flatten() {
                Err(_) if start.elapsed() < PATIENCE => std::thread::sleep(PAUSE),
                outcome => return outcome.map(|is_in| is_in.then_some(last + 1)),
            }
        }
    }

    /// Moves `last` past void entries, and says whether the one after it is `entry`.
    async fn swap(&self, broker: &Broker, last: &mut u64, entry: &[u8]) -> Result<bool, Error> {
        while !self.offer(broker, *last, entry).await? {
            let refused = *last;
            while let Some(stored) = stored_message(&self.stream, *last + 1).await? {
                match entry_at(*last + 1, &stored.payload) {
                    // It may be an earlier attempt, whose reply was lost.
                    Some(rival) => return Ok(rival == entry),
                    None => *last += 1,
                }
            }
            if *last == refused {
                return Err(failed(format!("the log does not end at entry {last}, or after it")));
            }
        }
        Ok(true)
    }

    async fn offer(&self, broker: &Broker, last: u64, entry: &[u8]) -> Result<bool, Error> {
        let mut headers = HeaderMap::new();
        // That a subject is empty would be compared after replication.
        if last > 0 {
            headers.insert(NATS_EXPECTED_LAST_SUBJECT_SEQUENCE, last.to_string());
        }
        let message = Bytes::from([&(last + 1).to_be_bytes(), entry].concat());
        let sent = broker.jetstream.publish_with_headers(self.subject.clone(), headers, message);
        match sent.await.map_err(failed)?.await {
            Ok(stored) => Ok(stored.sequence == last + 1),
            Err(error) if error.kind() == PublishErrorKind::WrongLastSequence => Ok(false),
            Err(error) => Err(failed(error)),
        }
    }
}

/// The entry in the message that is stored at `number`, unless it is void.
pub(super) fn entry_at(number: u64, message: &[u8]) -> Option<&[u8]> {
    message.strip_prefix(&number.to_be_bytes())
}
