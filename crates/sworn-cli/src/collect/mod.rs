//! The commands that collect web events, and what joins them to a publisher.

mod app;
mod devices;
mod estimate;
mod reconcile;
mod visit;
mod wiring;

pub(crate) use self::app::{App, give};
pub(crate) use self::devices::{Aggregator, Edge, Sidecar, Switch};
pub(crate) use self::estimate::Estimate;
pub(crate) use self::visit::Visit;
pub(crate) use self::wiring::start_within_publisher;
