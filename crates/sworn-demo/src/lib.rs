//! Internal to Sworn: the demo, a live shop that is read through a mirror which can be made to lie.
//!
//! Every server is a thread of the caller's process, so none can outlive it.

mod forgery;
mod liar;
mod sales;
mod servers;
mod shop;
pub mod trades;
mod visitors;

pub use servers::Demo;
