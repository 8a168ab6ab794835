//! The commands that collect web events.

mod app;
mod devices;
mod edge;
mod estimate;
mod import;
mod reconcile;
mod visit;

pub(crate) use self::app::{App, execute};
pub(crate) use self::devices::{Aggregator, Sidecar, Switch};
pub(crate) use self::edge::Edge;
pub(crate) use self::estimate::Estimate;
pub(crate) use self::visit::Visit;
