//! Internal to Sworn: the publisher, the mirror and the witness.
//!
//! A publisher and a mirror are each a [`Node`], and [`serve`] the same reads from a data
//! directory. A publisher also takes rows and seals them in groups, and a mirror follows its upstream.

mod acme;
mod committer;
mod cosigning;
mod error;
mod follow;
mod http;
mod lag;
mod latest;
mod lessons;
mod listen;
mod load;
mod metrics;
mod node;
mod receive;
mod reconcile;
mod refusal;
mod round;
mod survey;
mod tuner;
mod upkeep;
mod witness;

pub use acme::Acme;
pub use cosigning::WitnessAddress;
pub use error::Error;
pub use http::{Allowance, Api, Limits, credential, read_consents, serve, survey_options};
pub use listen::{Certificate, Listener, TlsFiles, accept_until_stopped, stop_signal, tune};
pub use node::Node;
pub use reconcile::{Reference, reconcile, take_back_later_streams};
pub use round::Selection;
pub use witness::Witness;
