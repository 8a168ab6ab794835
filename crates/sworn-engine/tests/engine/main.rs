//! Whole streams in memory: sealed, copied, proved and verified, on a fixed clock.

#![allow(clippy::unwrap_used, clippy::panic, reason = "a test fails by panicking")]

mod agreement;
mod anatomy;
mod clocks;
mod columns;
mod copying;
mod corpus;
mod defining;
mod erasing;
mod expiring;
mod following;
mod forging;
mod grammar;
mod joining;
mod large_rows;
mod lying;
mod model;
mod partitions;
mod planning;
mod postgres;
mod rolling;
mod scan;
mod sql;
mod stream;
mod tuning;
mod vectors;
mod watching;
