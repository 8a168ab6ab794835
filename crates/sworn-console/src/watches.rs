//! The call on which live pages wait, until a stream that they show has changed.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::Bytes;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::routing::post;
use serde::Deserialize;
use serde_json::json;
use sworn_client::{Client, Error, ErrorKind};
use sworn_types::schema::is_word;
use tokio::sync::watch;

use crate::access::Access;
use crate::login::{Call, Sessions};
use crate::reply::{Problem, blocking, parse, respond};

/// How long a call waits. The next one finds out if its session or its grant has ended.
const PATIENCE: Duration = Duration::from_secs(5);
/// A stream is watched for this long after the last call that named it.
const LINGER: Duration = Duration::from_secs(10);
/// The least time between two steps of a watch, after one that failed, and after a refusal, which
/// is audited.
const PAUSE: Duration = Duration::from_millis(200);
const FAILURE_PAUSE: Duration = Duration::from_secs(1);
const REFUSAL_PAUSE: Duration = Duration::from_secs(30);
/// Each takes a thread.
const MAX_WATCHES: usize = 128;

/// A reader's watches, by stream. All the pages that show a stream share one.
#[derive(Clone, Default)]
struct Watches(watch::Sender<HashMap<String, Watch>>);

struct Watch {
    wanted: Instant,
    last: Step,
}

/// What a watch last found.
#[derive(Clone, Copy)]
enum Step {
    Opening,
    /// The sum of the sizes of the stream's logs.
    Size(u64),
    /// The page then asks its query again, and so either learns why or gets by without the watch.
    Failed,
}

#[derive(Deserialize)]
struct Request {
    /// The `sizes` of the answers that the page shows.
    seen: BTreeMap<String, u64>,
}

/// The route that names those of some streams that have changed, once there are any.
pub(super) fn route() -> Call {
    let watches = Watches::default();
    post(move |State(sessions): State<Arc<Sessions>>, headers: HeaderMap, body: Bytes| async move {
        let changed = async {
            let access = blocking(move || sessions.find(&headers)).await?;
            let Request { seen } = parse(&body)?;
            if seen.len() > MAX_WATCHES || !seen.keys().all(|name| is_word(name)) {
                let why = format!("a page can watch the names of up to {MAX_WATCHES} streams");
                return Err(Problem::from(Error::invalid(why)));
            }
            Ok(match access {
                Access::Reader(reader) => watches.await_change(&reader.client, &seen).await,
                Access::User(publisher, token) => {
                    publisher.await_change(&token, &seen, PATIENCE).await?
                }
            })
        };
        respond(changed.await.map(|changed| json!({ "changed": changed })))
    })
}

impl Watches {
    async fn await_change(&self, client: &Client, seen: &BTreeMap<String, u64>) -> Vec<String> {
        self.0.send_modify(|watches| seen.keys().for_each(|name| self.want(watches, client, name)));
        let changed = |watches: &HashMap<String, Watch>| {
            let has_changed = |(name, seen): &(&String, &u64)| match watches
                .get(*name)
                .map_or(Step::Failed, |watch| watch.last)
            {
                Step::Opening => false,
                Step::Size(size) => size != **seen,
                Step::Failed => true,
            };
            Vec::from_iter(seen.iter().filter(has_changed).map(|(name, _)| name.clone()))
        };
        let mut news = self.0.subscribe();
        let any = async { news.wait_for(|watches| !changed(watches).is_empty()).await.is_ok() };
        // If the time runs out, the list is empty.
        let _ = tokio::time::timeout(PATIENCE, any).await;
        changed(&self.0.borrow())
    }

    fn want(&self, watches: &mut HashMap<String, Watch>, client: &Client, stream: &str) {
        if let Some(watch) = watches.get_mut(stream) {
            watch.wanted = Instant::now();
        } else if watches.len() < MAX_WATCHES {
            watches.insert(stream.into(), Watch { wanted: Instant::now(), last: Step::Opening });
            let (this, client, stream) = (self.clone(), client.clone(), stream.to_owned());
            std::thread::spawn(move || this.follow(&client, &stream));
        }
    }

    fn follow(&self, client: &Client, stream: &str) {
        let (mut sizes, mut is_wanted) = (Vec::new(), true);
        while is_wanted {
            let (start, heads) = (Instant::now(), client.await_change(stream, &sizes));
            sizes = heads.iter().flatten().map(|head| head.claim.checkpoint.size).collect();
            let (last, pause) = match heads.map_err(|error| error.kind()) {
                Ok(_) => (Step::Size(sizes.iter().sum()), PAUSE),
                Err(ErrorKind::Refused) => (Step::Failed, REFUSAL_PAUSE),
                Err(_) => (Step::Failed, FAILURE_PAUSE),
            };
            self.0.send_modify(|watches| {
                if let Some(watch) =
                    watches.get_mut(stream).filter(|it| it.wanted.elapsed() < LINGER)
                {
                    watch.last = last;
                } else {
                    watches.remove(stream);
                    is_wanted = false;
                }
            });
            std::thread::sleep(pause.saturating_sub(start.elapsed()));
        }
    }
}
