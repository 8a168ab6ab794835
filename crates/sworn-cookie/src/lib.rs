//! Internal to Sworn: applications, cookies, reports and the anonymity budget.
//!
//! An [`App`] says which features a cookie holds and which tasks count requests. An edge opens a
//! [`Visitor`] from a sealed cookie, or adds a [`blind`] one without reading it. It sends
//! [`Report`]s of its [`Groups`] to the aggregator.
//!
//! This crate does no I/O and reads no clock.
//!
//! # Bytes
//!
//! `seal(key, context, message)` is AES-128-SIV with one header. Keys are derived with HMAC-SHA256
//! from a random secret of each version, by region and by use.
//!
//! | Of | Bytes |
//! |---|---|
//! | A cookie | `1`, the version as a `uint`, and a body, in base64url with no padding. The context of each seal is all that comes before it. |
//! | A sealed body | The seal of the last-seen day since 1970, or 0, in two bytes, and then the features |
//! | Features | In order of name, each one's place among its values from 1, or 0 for null, in the fewest bytes that hold any. These and the day are little-endian. |
//! | A blind body | Ciphertexts of 512 bytes, big-endian; the features, sealed for the sidecar; and the seal of nothing, for the edge |
//! | A token | A tag of four bytes, and the AES-128 *decryption* of six bytes of features, six of nonce and four of zeros. From their lowest bit, the features are a presence bit for each in order of name, then each one's place among its values from 0, in the fewest bits. |
//! | A datagram | `1`; the IDs of the application and the device, and the version of the key, as `uint`s; a flag for an acknowledgement; and the seal of a report or an acknowledgement |
//! | A device's keys and tasks | JSON both ways, sealed under a key from the device's token. The context of the reply is the request, which has a nonce. |
//!
//! A plaintext has 2,046 bits of slots, from the lowest. A count takes 16 bits, and a sum 16 more
//! than its feature's range.

#![cfg_attr(not(test), deny(clippy::disallowed_methods, clippy::disallowed_types))]

mod agent;
mod app;
pub mod blind;
mod budget;
mod counters;
mod dimension;
mod envelope;
mod feature;
mod file;
mod groups;
mod head;
mod headers;
mod identifier;
mod packing;
mod paillier;
mod report;
mod row;
mod sealed;
mod secret;
pub mod site;
mod slots;
mod task;
#[cfg(test)]
mod tests;
mod token;

pub use agent::Device;
pub use app::{App, IMPORTED, Mode};
pub use budget::Budget;
pub use counters::{Counter, Counters};
pub use dimension::Dimension;
pub use envelope::{Envelope, Flaw};
pub use feature::{Code, Feature, Features};
pub use file::{InvalidApp, MAX_NAME_BYTES, preset};
pub use groups::{Group, Groups};
pub use head::{Answer, Head};
pub use headers::{Change, FEATURES_HEADER, SET_HEADER, describe};
pub use identifier::{
    cookie_could_identify, mask_path, mask_value, referrer_host, site as site_host,
};
pub use packing::{MAX_MEASURES, Packing, Place, Visits};
pub use report::{Ack, Address, Entry, Report};
pub use row::{Row, decode_row, encode_row, encode_text, encode_value};
pub use sealed::{Day, Visitor};
pub use secret::Secret;
pub use task::{Fact, Hold, NamedTask, TIME_COLUMN};
pub use token::{TOKENS_HEADER, Token, TokenKey, initial_id};
