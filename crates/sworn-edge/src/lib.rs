//! Internal to Sworn: the controller, the edge, the sidecar and the aggregator.
//!
//! The [`Controller`] keeps each application's versions, and briefs its devices over their
//! [`Link`]s. An [`Edge`] is a reverse proxy that counts requests and reports to an
//! [`Aggregator`], which hands rows to a publisher. For blind cookies, a [`Sidecar`] stands
//! between the edge and the origin.

mod aggregator;
mod briefing;
mod controller;
mod cookies;
mod edge;
mod error;
mod keep;
mod link;
mod proxy;
mod sidecar;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use aggregator::{Aggregator, Parcel, Shipment, Sink};
pub use briefing::Role;
pub use controller::{Controller, Order, Vault};
pub use edge::{Edge, EdgeOptions, OtherCookies};
pub use error::Error;
pub use link::Link;
pub use proxy::{Origin, Proxy};
pub use sidecar::Sidecar;

/// A thread that panicked must not take the pages of the others with it.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
