//! The JetStream stream that is a cluster's log.

use std::time::{Duration, Instant};

use async_nats::HeaderMap;
use async_nats::header::NATS_EXPECTED_LAST_SEQUENCE;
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

    /// Adds `entry` if the last is still number `last`, and says whether it did. After an error,
    /// that is not known.
    pub(super) fn append(&self, broker: &Broker, last: u64, entry: &Bytes) -> Result<bool, Error> {
        let start = Instant::now();
        loop {
            let attempt = async { timeout(ATTEMPT, self.try_append(broker, last, entry)).await };
            match broker.runtime.block_on(attempt).map_err(failed).flatten() {
                Err(_) if start.elapsed() < PATIENCE => std::thread::sleep(PAUSE),
                outcome => return outcome,
            }
        }
    }

    async fn try_append(&self, broker: &Broker, last: u64, entry: &Bytes) -> Result<bool, Error> {
        let mut headers = HeaderMap::new();
        headers.insert(NATS_EXPECTED_LAST_SEQUENCE, last.to_string());
        let sent =
            broker.jetstream.publish_with_headers(self.subject.clone(), headers, entry.clone());
        match sent.await.map_err(failed)?.await {
            Ok(stored) if stored.sequence == last + 1 => Ok(true),
            Ok(stored) => {
                Err(failed(format!("entry {} was stored as {}", last + 1, stored.sequence)))
            }
            // What came first may be an earlier attempt, whose reply was lost.
            Err(error) if error.kind() == PublishErrorKind::WrongLastSequence => {
                let rival = stored_message(&self.stream, last + 1).await?;
                Ok(rival.ok_or_else(|| failed(error))?.payload == entry)
            }
            Err(error) => Err(failed(error)),
        }
    }
}
