//! Reading a subject's messages in order, from a place that the reader keeps.
//!
//! JetStream is told of no progress. The place is stored with the rows, so it cannot disagree with
//! them, and a consumer that fails is simply replaced by one that starts there.

use std::collections::VecDeque;
use std::time::{Duration, UNIX_EPOCH};

use async_nats::jetstream::consumer::{AckPolicy, DeliverPolicy, PullConsumer, pull};
use async_nats::jetstream::stream::{RawMessageErrorKind, RetentionPolicy, Stream};
use axum::body::Bytes;
use futures_util::StreamExt;

use super::place::{Holding, Place, Resumption};
use super::{Broker, Error, Subject, Warn, failed};

const BATCH_MESSAGES: usize = 8192;
/// Twice the largest message, if that is more.
const BATCH_BYTES: usize = 4 << 20;
/// How long one request waits for a message.
const WAIT: Duration = Duration::from_secs(1);
/// JetStream removes a consumer that has been left for this long.
const CONSUMER_LIFE: Duration = Duration::from_secs(30);
/// How long the servers may fail, if the reader is not following.
const PATIENCE: Duration = Duration::from_secs(30);

/// The messages of a subject that JetStream keeps.
pub struct Source {
    broker: Broker,
    warn: Warn,
    reading: Reading,
    /// Received, and not yet given out.
    backlog: VecDeque<(Place, Bytes)>,
}

/// Messages that follow one another.
pub struct Parcel {
    /// Each with its number in JetStream.
    pub messages: Vec<(u64, Bytes)>,
    /// Where they end. [`Source::start_after`] can go on from there.
    pub position: String,
}

struct Reading {
    subject: Subject,
    stream: Stream,
    /// The last message that was received.
    place: Option<Place>,
    /// With how many messages it has delivered. There is none after a failure.
    consumer: Option<(PullConsumer, u64)>,
    /// Unless the reader follows, the number of the last message that it wants.
    end: Option<u64>,
    /// Whether the user has been told that messages were removed unread.
    has_told_of_gap: bool,
}

impl Source {
    /// Reads the messages that `subject` has now or, if it is to `follow`, for good.
    pub fn new(broker: Broker, subject: Subject, follow: bool, warn: Warn) -> Result<Self, Error> {
        let stream = broker.persist(PATIENCE, &warn, async || keeper(&broker, &subject).await)?;
        let end = (!follow).then_some(stream.cached_info().state.last_sequence);
        let reading =
            Reading { subject, stream, place: None, consumer: None, end, has_told_of_gap: false };
        Ok(Self { broker, warn, reading, backlog: VecDeque::new() })
    }

    /// The subject.
    pub fn subject(&self) -> &Subject {
        &self.reading.subject
    }

    /// The name of the JetStream stream that keeps it.
    pub fn keeper(&self) -> &str {
        &self.reading.stream.cached_info().config.name
    }

    /// Leaves out the messages up to the position of an earlier [`Parcel`].
    pub fn start_after(&mut self, position: &str) -> Result<(), Error> {
        let unreadable = || Error::Invalid(format!("{position:?} is no place in a NATS subject"));
        self.reading.place = Some(Place::parse(position).ok_or_else(unreadable)?);
        Ok(())
    }

    /// Waits for a message, and gives those that are ready, up to about `most_bytes`.
    pub fn next_parcel(&mut self, most_bytes: usize) -> Result<Option<Parcel>, Error> {
        let Self { broker, warn, reading, backlog } = self;
        let patience = if reading.end.is_some() { PATIENCE } else { Duration::MAX };
        while backlog.is_empty() {
            match broker.persist(patience, warn, async || reading.receive(broker, warn).await)? {
                Some(messages) => backlog.extend(messages),
                None => return Ok(None),
            }
        }
        let (mut messages, mut bytes, mut position) = (Vec::new(), 0, String::new());
        while bytes < most_bytes
            && let Some((place, payload)) = backlog.pop_front()
        {
            bytes += payload.len();
            if bytes >= most_bytes || backlog.is_empty() {
                position = place.to_string();
            }
            messages.push((place.number, payload));
        }
        Ok(Some(Parcel { messages, position }))
    }
}

/// The one JetStream stream that has the messages of `subject`, and lets them be read again.
async fn keeper(broker: &Broker, subject: &Subject) -> Result<Stream, Error> {
    let stream = match broker.keepers(subject).await?.as_slice() {
        [name] => broker.jetstream.get_stream(name).await.map_err(failed)?,
        [] => {
            return Err(Error::Invalid(format!(
                "no JetStream stream keeps {subject}, so its messages could not be read again after a failure; \
                 make one, as with `nats stream add NAME --subjects '{subject}'`"
            )));
        }
        names => {
            return Err(Error::Invalid(format!(
                "{subject} is spread over the JetStream streams {}; read each one's part with a command of its own",
                names.join(", ")
            )));
        }
    };
    let config = &stream.cached_info().config;
    match config.retention {
        RetentionPolicy::Limits => Ok(stream),
        _ => Err(Error::Invalid(format!(
            "the JetStream stream {} deletes a message once it is read, so a failure would lose it; \
             use one whose retention is `limits`",
            config.name
        ))),
    }
}

impl Reading {
    /// The next messages, or none if there were none for a while. `None` at the end.
    ///
    /// It can be cancelled at any point, as it changes its place only when it has finished.
    async fn receive(
        &mut self,
        broker: &Broker,
        warn: &Warn,
    ) -> Result<Option<Vec<(Place, Bytes)>>, Error> {
        let (consumer, mut delivered) = match self.consumer.take() {
            Some(consumer) => consumer,
            None => (self.start(warn).await?, 0),
        };
        let most_bytes = BATCH_BYTES.max(2 * broker.client.server_info().max_payload);
        let ready = consumer.fetch().max_messages(BATCH_MESSAGES).max_bytes(most_bytes);
        let mut messages =
            collect(ready.expires(WAIT / 200).messages().await, &mut delivered).await?;
        if messages.is_empty() && self.end.is_none() {
            let next = consumer.batch().max_messages(1).expires(WAIT).messages().await;
            messages = collect(next, &mut delivered).await?;
        }

        let Some(&(first, _)) = messages.first() else {
            // Silence is also how it looks when the last messages were lost on their way.
            let info = consumer.get_info().await.map_err(failed)?;
            if info.delivered.consumer_sequence != delivered {
                return Err(lost());
            }
            self.consumer = Some((consumer, delivered));
            return Ok((self.end.is_none() || info.num_pending > 0).then(Vec::new));
        };
        if let Some(place) = self.place.filter(|it| first.number > it.number + 1) {
            self.check_gap(place, warn).await?;
        }
        messages.retain(|(place, _)| self.end.is_none_or(|end| place.number <= end));
        let Some(&(last, _)) = messages.last() else { return Ok(None) };
        (self.place, self.consumer) = (Some(last), Some((consumer, delivered)));
        Ok(Some(messages))
    }

    /// A consumer that starts after the place.
    async fn start(&mut self, warn: &Warn) -> Result<PullConsumer, Error> {
        let deliver_policy = match self.place {
            None => DeliverPolicy::All,
            Some(place) => match place.resume(self.holding(place).await?) {
                Resumption::AtNumber(start_sequence) => {
                    self.check_gap(place, warn).await?;
                    DeliverPolicy::ByStartSequence { start_sequence }
                }
                Resumption::AfterTime(time) => {
                    warn(&format!(
                        "JetStream no longer has message {} of {}, the last that was read, under that number; \
                         going on with those that it stored later",
                        place.number, self.subject
                    ));
                    let since_1970 = Duration::from_nanos((time + 1) as u64);
                    DeliverPolicy::ByStartTime { start_time: (UNIX_EPOCH + since_1970).into() }
                }
            },
        };
        let config = pull::Config {
            deliver_policy,
            filter_subject: self.subject.to_string(),
            ack_policy: AckPolicy::None,
            inactive_threshold: CONSUMER_LIFE,
            memory_storage: true,
            num_replicas: 1,
            ..pull::Config::default()
        };
        self.stream.create_consumer(config).await.map_err(failed)
    }

    async fn holding(&self, place: Place) -> Result<Holding, Error> {
        let state = self.stream.get_info().await.map_err(failed)?.state;
        let time_there = match self.stream.get_raw_message(place.number).await {
            Ok(message) => Some(message.time.unix_timestamp_nanos()),
            Err(error) if error.kind() == RawMessageErrorKind::NoMessageFound => None,
            Err(error) => return Err(failed(error)),
        };
        Ok(Holding { first: state.first_sequence, last: state.last_sequence, time_there })
    }

    /// Warns if JetStream has removed messages that came after `place`.
    async fn check_gap(&mut self, place: Place, warn: &Warn) -> Result<(), Error> {
        if self.has_told_of_gap {
            return Ok(());
        }
        let first = self.stream.get_info().await.map_err(failed)?.state.first_sequence;
        if first > place.number + 1 {
            self.has_told_of_gap = true;
            warn(&format!(
                "JetStream removed messages {} to {} before they were read; the rows of any on {} are missing",
                place.number + 1,
                first - 1,
                self.subject
            ));
        }
        Ok(())
    }
}

/// The messages of one request, which must go on from the `delivered` ones with none missing.
async fn collect(
    batch: Result<pull::Batch, pull::BatchError>,
    delivered: &mut u64,
) -> Result<Vec<(Place, Bytes)>, Error> {
    let (mut batch, mut messages) = (batch.map_err(failed)?, Vec::new());
    while let Some(message) = batch.next().await {
        let message = match message {
            Ok(message) => message,
            // That is also how a request ends when it reaches its bytes.
            Err(_) if !messages.is_empty() => break,
            Err(error) => return Err(failed(error)),
        };
        let info = message.info().map_err(failed)?;
        *delivered += 1;
        if info.consumer_sequence != *delivered {
            return Err(lost());
        }
        let time = info.published.unix_timestamp_nanos();
        messages.push((Place { number: info.stream_sequence, time }, message.payload.clone()));
    }
    Ok(messages)
}

fn lost() -> Error {
    failed("some messages did not arrive")
}
