//! The commands that collect web events, and what joins them to a publisher.

mod app;
mod devices;
mod reconcile;
mod wiring;

pub(crate) use self::app::App;
pub(crate) use self::devices::{Aggregator, Edge, Sidecar};
pub(crate) use self::wiring::start_within_publisher;
