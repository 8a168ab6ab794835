//! Internal to Sworn: the verifier as a WebAssembly module, for the package in `web/`.
//!
//! The module imports nothing, so it can reach no network, clock or storage. Its host hands it a
//! request in JSON with some bytes, and takes a reply in JSON. This crate is pure.

#![cfg_attr(not(test), deny(clippy::disallowed_methods, clippy::disallowed_types))]

mod exports;
mod failure;
mod reply;
mod request;
