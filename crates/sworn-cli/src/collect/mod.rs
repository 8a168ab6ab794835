//! The commands that collect web events.

mod app;
mod devices;
mod estimate;
mod reconcile;
mod visit;

pub(crate) use self::app::{App, execute};
pub(crate) use self::devices::{Aggregator, Edge, Sidecar, Switch};
pub(crate) use self::estimate::Estimate;
pub(crate) use self::visit::Visit;
