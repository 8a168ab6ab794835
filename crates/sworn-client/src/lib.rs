//! Ask a Sworn publisher, or a mirror that you do not trust, and get only verified answers.
//!
//! An [`Answer`] exists only if its proof showed it to be correct and complete for a stream
//! that the publisher's key signed.
//!
//! ```no_run
//! use sworn_client::{Client, PublicKey};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let key: PublicKey = std::env::var("SWORN_KEY")?.parse()?;
//! let client = Client::builder(key.clone()).server("https://mirror.example").build()?;
//!
//! let answer = client.query("SELECT symbol, avg(price) FROM trades GROUP BY symbol")?;
//! for row in answer.rows() {
//!     println!("{:?}", row.values().collect::<Vec<_>>());
//! }
//!
//! // Anyone who has the key can check the same answer later, offline.
//! let again = sworn_client::verify(answer.proof().to_vec(), &key, None)?;
//! assert_eq!(again.question(), answer.question());
//! # Ok(())
//! # }
//! ```
//!
//! A [`Producer`] adds rows, and a [`Watch`] follows a query as its windows close.
//!
//! ```no_run
//! use sworn_client::{Client, Producer, Start};
//!
//! # fn run(client: Client, token: &str) -> Result<(), sworn_client::Error> {
//! let producer = Producer::new("https://publisher.example", token)?;
//! let receipt = producer.send("trades", b"time,symbol,price\n2026-01-05T09:30:00Z,ACME,10.25\n")?;
//! client.query_after("SELECT count(*) FROM trades", receipt.id())?;
//!
//! let sql = "SELECT max(price) FROM trades WINDOW SIZE INTERVAL '5 minutes', SLIDE EVERY INTERVAL '1 second'";
//! for update in client.watch(sql, Start::Latest)? {
//!     let update = update?;
//!     println!("{:?}: {:?}", update.window(), update.rows().next());
//! }
//! # Ok(())
//! # }
//! ```
//!
//! Calls block. From async code, use your runtime's way of running blocking work.

mod answer;
mod arrival;
mod ask;
mod client;
mod erasure;
mod error;
mod gather;
mod heads;
mod key;
mod memory;
mod outcome;
mod producer;
mod prover;
mod quorum;
mod reader;
mod receipt;
mod saved;
#[doc(hidden)]
pub mod tls;
#[doc(hidden)]
pub mod transport;
mod update;
mod value;
#[cfg(feature = "verdict")]
pub mod verdict;
#[cfg(feature = "visitor")]
mod visitor;
mod watch;

pub use answer::{Answer, Row};
#[doc(hidden)]
pub use arrival::Outlets;
pub use client::{Client, ClientBuilder};
pub use error::{Error, ErrorKind};
#[doc(hidden)]
pub use heads::Holdings;
pub use key::PublicKey;
#[doc(hidden)]
pub use memory::save_evidence;
pub use outcome::Outcome;
pub use producer::Producer;
#[doc(hidden)]
pub use prover::Prover;
pub use quorum::{Quorum, WitnessKey};
pub use receipt::{Receipt, WriteId};
pub use saved::verify;
#[doc(hidden)]
pub use saved::verify_from;
pub use sworn_verify::Quality;
pub use sworn_verify::watch::UpdateKind;
pub use update::Update;
pub use value::{Decimal, Value};
#[cfg(feature = "visitor")]
pub use visitor::{Page, Visitor};
pub use watch::{Start, Watch};
