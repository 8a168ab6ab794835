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
//! Calls block. From async code, use your runtime's way of running blocking work.

mod answer;
mod client;
mod error;
mod memory;
mod transport;
mod value;

pub use answer::{Answer, PublicKey, Row, verify};
pub use client::{Client, ClientBuilder};
pub use error::{Error, ErrorKind};
pub use value::{Decimal, Value};

/// For Sworn's own crates. Nothing here is stable.
#[doc(hidden)]
pub mod internal {
    pub use crate::client::check_age;
    pub use crate::transport::{BEHIND_HEADER, Reply, Server, tls_provider};

    /// The verifier's own form of an answer.
    pub fn verified(answer: &crate::Answer) -> &sworn_proof::Verified<sworn_proof::Answer> {
        &answer.verified
    }

    /// The verifier's own form of a key.
    pub fn key(key: &crate::PublicKey) -> &sworn_proof::PublicKey {
        &key.0
    }

    /// The public form of a key.
    pub fn public_key(key: sworn_proof::PublicKey) -> crate::PublicKey {
        crate::PublicKey(key)
    }
}
