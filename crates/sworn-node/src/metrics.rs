//! Counters for `/metrics`. None holds a name, a query or a value from a row.

use std::sync::atomic::{AtomicU64, Ordering};

#[derive(Debug, Default)]
pub(crate) struct Metrics {
    pub(crate) proofs: Counter,
    pub(crate) proof_bytes: Counter,
    pub(crate) refusals: Counter,
    pub(crate) failures: Counter,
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
    pub(crate) fn render(&self, is_behind: bool) -> String {
        let counters = [
            ("proofs", "Proofs made.", &self.proofs),
            ("proof_bytes", "Bytes of proofs made.", &self.proof_bytes),
            (
                "requests_refused",
                "Requests that were invalid, or for a stream that is not served.",
                &self.refusals,
            ),
            ("requests_failed", "Requests that the server could not carry out.", &self.failures),
            (
                "states_copied",
                "New states that this mirror checked and stored.",
                &self.states_copied,
            ),
            ("copies_rejected", "Copies that failed this mirror's check.", &self.copies_rejected),
        ];
        let metric = |name: &str, kind, help, value: u64| {
            format!(
                "# HELP sworn_{name} {help}\n# TYPE sworn_{name} {kind}\nsworn_{name} {value}\n"
            )
        };
        let counters = counters.map(|(name, help, counter)| {
            metric(&format!("{name}_total"), "counter", help, counter.0.load(Ordering::Relaxed))
        });
        counters.concat()
            + &metric(
                "behind",
                "gauge",
                "Whether this mirror knows that it is behind.",
                is_behind.into(),
            )
    }
}
