//! A mirror's loop: see what the upstream has, and copy whatever is newer.

use std::io::BufReader;
use std::sync::Arc;
use std::time::Duration;

use sworn_client::internal::Server;
use sworn_engine::copy::{self, CopyError, Received};
use sworn_proof::{Claim, StorageError};
use sworn_query::Question;
use sworn_query::schema::same_name;
use sworn_store::{Audience, WriteLock, read_frame};

use crate::metrics::Metrics;
use crate::standing::Standing;

const PAUSE: Duration = Duration::from_millis(200);
/// After a copy that failed, which may have been a large one.
const LONG_PAUSE: Duration = Duration::from_secs(2);

type Failure = Box<dyn std::error::Error>;

pub(crate) struct Follower {
    pub(crate) lock: WriteLock,
    pub(crate) upstream: Server,
    /// The streams to copy, or none for all.
    pub(crate) streams: Vec<String>,
    pub(crate) standing: Arc<Standing>,
    pub(crate) metrics: Arc<Metrics>,
}

impl Follower {
    pub(crate) fn run(self) {
        loop {
            let all_copied = self.round();
            self.standing.end_round();
            std::thread::sleep(if all_copied { PAUSE } else { LONG_PAUSE });
        }
    }

    /// Returns whether every copy that it tried went well.
    fn round(&self) -> bool {
        let listed = self.list();
        self.report(
            None,
            listed.as_ref().err().map(|why| format!("{}: {why}", self.upstream.url())),
        );
        let Ok(listed) = listed else { return true };

        let mut names = self.streams.clone();
        if names.is_empty() {
            let held = self.lock.store().names().unwrap_or_default();
            names = listed
                .iter()
                .map(|claim| claim.state.name.clone())
                .chain(held)
                .map(|name| name.to_ascii_lowercase())
                .collect();
            names.sort_unstable();
            names.dedup();
        }
        let mut all_copied = true;
        for name in &names {
            let trouble = match listed.iter().find(|claim| same_name(&claim.state.name, name)) {
                Some(offered) => self
                    .update(name, offered)
                    .inspect_err(|_| all_copied = false)
                    .err()
                    .map(|why| why.to_string()),
                None => Some("its upstream does not offer the stream".into()),
            };
            self.report(Some(name), trouble);
        }
        all_copied
    }

    /// The verified claim of each stream that the upstream offers.
    fn list(&self) -> Result<Vec<Claim>, Failure> {
        let question = Question::parse("SHOW STREAMS")?;
        let reply = self.upstream.query(question.sql())?;
        let answer = sworn_proof::verify(&reply.proof, self.lock.store().key(), Some(&question))
            .inspect_err(|_| self.metrics.copies_rejected.add(1))?;
        Ok(answer.claims.iter().map(|claim| (**claim).clone()).collect())
    }

    fn update(&self, name: &str, offered: &Claim) -> Result<(), Failure> {
        let held =
            self.lock.store().snapshot(name, Audience::Owner)?.map(|snapshot| snapshot.claim);
        let is_new = held.as_ref().is_none_or(|held| held.checkpoint != offered.checkpoint);
        if !is_new && held.as_ref().is_some_and(|held| held.as_of >= offered.as_of) {
            return Ok(());
        } else if is_new && self.standing.behind(Some(name)).is_none() {
            self.standing.report(Some(name), Some("it is still copying the newest state".into()));
        }

        let since = held.as_ref().map_or(0, |held| held.checkpoint.size);
        let mut frames = BufReader::new(self.upstream.copy(name, since)?);
        let mut next = || {
            read_frame(&mut frames)
                .map_err(|error| StorageError::Io(format!("the copy broke off: {error}").into()))
        };
        let mut transaction = self.lock.begin(name)?;
        let received = copy::receive(
            name,
            self.lock.store().key(),
            held.as_ref(),
            &mut transaction,
            &mut next,
        );
        if let Err(CopyError::Rejected(_)) = received {
            self.metrics.copies_rejected.add(1);
        }
        if let Received::Newer(head) = received? {
            transaction.commit(&head)?;
            let claim = head.trusted_claim()?;
            if claim.checkpoint.size > since {
                self.metrics.states_copied.add(1);
                tracing::info!(
                    "copied and checked {name}, which now has {} rows",
                    claim.state.row_count()
                );
            }
        }
        Ok(())
    }

    fn report(&self, stream: Option<&str>, trouble: Option<String>) {
        if self.standing.report(stream, trouble.clone())
            && let Some(trouble) = trouble
        {
            tracing::warn!("cannot follow {}: {trouble}", stream.unwrap_or("the upstream"));
        }
    }
}
