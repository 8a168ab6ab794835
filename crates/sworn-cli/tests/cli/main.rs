//! The `sworn` binary and `sworn-client`, over real files, sockets and signals.

#![allow(clippy::unwrap_used, clippy::panic, reason = "a test fails by panicking")]

mod durability;
mod files;
mod hostile;
mod scene;
mod servers;
