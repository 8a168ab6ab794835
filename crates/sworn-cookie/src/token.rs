//! Transport cookies: single-use tokens that a client sends as its first QUIC connection ID.
//!
//! A token is four bytes that name a version, then one AES-128 block. In the clear, that is six
//! bytes of [`Packing`](crate::Packing), six of nonce and four of zeros, which are the check.

use aes::cipher::{BlockCipherDecrypt, BlockCipherEncrypt};
use aes::{Aes128, Block};
use aes_siv::KeyInit;

use crate::secret::Secret;

/// In a request, asks for tokens. In a response, lists them.
pub const TOKENS_HEADER: &str = "sworn-tokens";
/// A client pads the datagrams of its Initial packets to this.
const MIN_INITIAL_BYTES: usize = 1200;

/// The longest connection ID that QUIC allows.
pub type Token = [u8; 20];

/// Makes and opens one version's tokens in one region.
///
/// Making runs the cipher backwards, so that a switch needs only its forward direction.
#[derive(Clone)]
pub struct TokenKey {
    /// The first four bytes of each token.
    pub tag: [u8; 4],
    key: [u8; 16],
    cipher: Aes128,
}

/// The connection ID of a datagram that opens a connection of QUIC version 1, if it could be a token.
pub fn initial_id(datagram: &[u8]) -> Option<&Token> {
    match datagram {
        // The second bit is fixed, unless RFC 9287 lets a resuming client draw it at random.
        [0x80..=0x8f | 0xc0..=0xcf, 0, 0, 0, 1, 20, rest @ ..]
            if datagram.len() >= MIN_INITIAL_BYTES =>
        {
            rest.first_chunk()
        }
        _ => None,
    }
}

impl TokenKey {
    /// The one that comes from `secret`.
    pub fn new(secret: &Secret) -> Self {
        let key = secret.derive("key").prefix();
        Self { tag: secret.derive("tag").prefix(), key, cipher: Aes128::new(&key.into()) }
    }

    /// The token of some packed features. The nonce must be random.
    pub fn issue(&self, packed: u64, nonce: [u8; 6]) -> Token {
        let (mut block, mut token) = (Block::default(), [0; 20]);
        block[..8].copy_from_slice(&packed.to_le_bytes());
        block[6..12].copy_from_slice(&nonce);
        self.cipher.decrypt_block(&mut block);
        token[..4].copy_from_slice(&self.tag);
        token[4..].copy_from_slice(&block);
        token
    }

    /// The packed features in a token, if this key made it.
    pub fn open(&self, token: &Token) -> Option<u64> {
        let mut block = Block::try_from(token.strip_prefix(&self.tag)?).ok()?;
        self.cipher.encrypt_block(&mut block);
        (block[12..] == [0; 4])
            .then(|| block[..6].iter().rfold(0, |packed, &byte| packed << 8 | u64::from(byte)))
    }

    /// The key schedule of FIPS 197, as little-endian words, for a switch that has no AES of its own.
    pub fn round_keys(&self) -> [u32; 44] {
        let (mut words, mut constant) = ([0; 44], 1);
        words
            .iter_mut()
            .zip(self.key.as_chunks().0)
            .for_each(|(word, bytes)| *word = u32::from_le_bytes(*bytes));
        for place in 4..words.len() {
            let mut word = words[place - 1];
            if place % 4 == 0 {
                word = u32::from_le_bytes(word.rotate_right(8).to_le_bytes().map(substitute))
                    ^ u32::from(constant);
                constant = double(constant);
            }
            words[place] = words[place - 4] ^ word;
        }
        words
    }

    /// The tables that go with it: a round's work on a byte in each row, and then the S-box.
    pub fn round_tables() -> [[u32; 256]; 5] {
        let entry = |table: usize, byte: usize| match (table, substitute(byte as u8)) {
            (4, byte) => byte.into(),
            (row, byte) => u32::from_le_bytes([double(byte), byte, byte, double(byte) ^ byte])
                .rotate_left(8 * row as u32),
        };
        std::array::from_fn(|table| std::array::from_fn(|byte| entry(table, byte)))
    }
}

/// The S-box. A round with no key does only that to a block of equal bytes.
fn substitute(byte: u8) -> u8 {
    let mut block = Block::from([byte; 16]);
    aes::hazmat::cipher_round(&mut block, &Block::default());
    block[0]
}

fn double(byte: u8) -> u8 {
    byte << 1 ^ ((byte >> 7) * 0x1b)
}
