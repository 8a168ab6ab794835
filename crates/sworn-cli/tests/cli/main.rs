//! The `sworn` binary and `sworn-client`, over real files, sockets and signals.

#![allow(clippy::unwrap_used, clippy::panic, reason = "a test fails by panicking")]

mod clocks;
mod collecting;
mod console;
mod converting;
mod crashes;
mod durability;
mod examples;
mod exporting;
mod files;
mod forensics;
mod gateway;
mod governing;
mod hostile;
mod ingesting;
mod loading;
mod long_files;
mod manners;
mod manual;
mod nats;
mod openapi;
mod partitions;
mod producers;
mod restoring;
mod retention;
mod rollups;
mod scene;
mod servers;
mod sharing;
mod shell;
mod site;
mod skew;
mod stress;
mod watchers;
mod witnesses;
