//! Counters for `/metrics`. None holds a name, a query or a value from a row.

use std::sync::atomic::{AtomicU64, Ordering};

use sworn_protocol::metric;

#[derive(Debug, Default)]
pub(crate) struct Metrics {
    pub(crate) proofs: Counter,
    pub(crate) proof_bytes: Counter,
    pub(crate) refusals: Counter,
    pub(crate) failures: Counter,
    pub(crate) steps_shared: Counter,
    pub(crate) rows_written: Counter,
    pub(crate) commits: Counter,
    pub(crate) states_copied: Counter,
    pub(crate) copies_rejected: Counter,
}

#[derive(Debug, Default)]
pub(crate) struct Counter(AtomicU64);

impl Counter {
    pub(crate) fn add(&self, count: usize) {
        self.0.fetch_add(count as u64, Ordering::Relaxed);
    }
}

impl Metrics {
    /// The counters in Prometheus' text format.
    pub(crate) fn render(&self, is_behind: bool, watchers: usize, queue_bytes: usize) -> String {
        let counters = [
            ("proofs", "Proofs made.", &self.proofs),
            ("proof_bytes", "Bytes of proofs made.", &self.proof_bytes),
            (
                "requests_refused",
                "Requests that were invalid, or for a stream that is not served.",
                &self.refusals,
            ),
            ("steps_shared", "Watchers' requests that took another's proof.", &self.steps_shared),
            ("rows_written", "Rows that came over HTTP and are durable.", &self.rows_written),
            ("commits", "Groups in which those rows were sealed.", &self.commits),
            ("requests_failed", "Requests that the server could not carry out.", &self.failures),
            (
                "states_copied",
                "New states that this mirror checked and stored.",
                &self.states_copied,
            ),
            ("copies_rejected", "Copies that failed this mirror's check.", &self.copies_rejected),
        ];
        let gauges = [
            ("behind", "Whether this mirror knows that it is behind.", is_behind.into()),
            ("watchers", "Watchers that are waiting for a step.", watchers),
            ("queue_bytes", "Bytes of rows that are not yet durable.", queue_bytes),
        ];
        let gauges = gauges.map(|(name, help, value)| metric(name, "gauge", help, value as u64));
        render(&counters) + &gauges.concat()
    }
}

/// Counters, each with its name and its help, in Prometheus' text format.
pub(crate) fn render(counters: &[(&str, &str, &Counter)]) -> String {
    let render = |(name, help, counter): &(&str, &str, &Counter)| {
        metric(&format!("{name}_total"), "counter", help, counter.0.load(Ordering::Relaxed))
    };
    counters.iter().map(render).collect()
}
