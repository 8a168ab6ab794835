//! Internal to Sworn: every decision on purposes, consent, views, grants and erasure.
//!
//! A stream's [`Policy`] declares why its rows are collected, and each subject's [`SubjectRecord`]
//! says what that subject allows. A [`View`] serves one purpose, and as a [`BoundView`] it turns
//! the rows that are allowed into those that its readers get. All of this happens before anything
//! is sealed.
//!
//! A write goes one way, and nothing on it calls what comes before:
//!
//! 1. The [`rules`] take statements and rows, and add to a [`Draft`].
//! 2. An enforcer for each partition decides which rows it keeps, and which each view holds.
//! 3. [`Logs`] hands those commands to the engine, which seals them into a [`storage::Storage`].
//! 4. [`Draft::finish`] returns an [`Outcome`], which the store commits.
//!
//! # Where to add a rule
//!
//! | A rule about | Goes in |
//! |---|---|
//! | a new option of a stream, or of a view | `policy.rs`, or `view.rs` |
//! | whether a row may serve a purpose | [`Policy::verdict`] |
//! | what a view shows of a row | `bound_view.rs` |
//! | what is kept of rows as they come | `enforcer/append.rs` |
//! | whether a view may be made | `enforcer/views.rs` |
//! | when statistics are released | `enforcer/release.rs` |
//! | who may run a statement, and what it may do | its file in `rules/`, such as `rules/grants.rs` |
//! | who may read, and what is audited | `reading.rs`, or `ticket.rs` at a mirror |
//! | what a restored backup may serve, and must repeat | `rules/restore.rs` |
//! | when the wall clock is believed | [`clock`] |
//!
//! What a reader can check too is in `sworn-query`: `sql/admission.rs` refuses queries that a view's
//! terms forbid, and `sql/statistics` says which aggregates a view of statistics may have.
//! The console and the controller of edges each keep some pages for superusers, and check that
//! themselves.
//!
//! A rule's test goes in `tests/write`, which runs whole writes in memory. This crate does no I/O and
//! reads no clock.

#![cfg_attr(not(test), deny(clippy::disallowed_methods, clippy::disallowed_types))]

mod audit;
mod blur;
mod bound_view;
pub mod clock;
mod consent;
mod consent_rows;
mod draft;
mod enforcer;
mod erasure;
mod error;
mod grants;
mod journal;
mod lead;
mod logs;
mod policy;
mod purpose;
mod reading;
mod report;
mod restriction;
mod revision;
pub mod rules;
mod secret;
pub mod storage;
mod subject;
mod support;
mod ticket;
mod user;
mod view;

pub use audit::{AUDIT, Action, Event};
pub use bound_view::{BoundView, VisibleRows, assemble};
pub use consent::{Answer, Consent, Giver, Preference, Released, Stated, SubjectRecord};
pub use consent_rows::{CONSENT_COLUMNS, read_consents};
pub use draft::Draft;
pub use erasure::{Erasure, Forgotten};
pub use error::{Error, Result};
pub use grants::{HeldGrant, PUBLIC};
pub use journal::Entry;
pub use logs::{Logs, Outcome};
pub use policy::{Policy, Spelling, Verdict};
pub use purpose::Purpose;
pub use reading::{Asked, Audience, has_outlived_window};
pub use report::{Report, Tally};
pub use restriction::Restriction;
pub use revision::{Change, Revision};
pub use secret::{Secret, Tag};
pub use subject::{FoldedHash, Subject, Subjects};
pub use support::{MinGroup, Support};
pub use ticket::Ticket;
pub use user::{Account, Quotas, User, token_hash};
pub use view::{Progress, View};
