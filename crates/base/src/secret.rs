//! Random secrets, and the digests under which they are stored.

use sha2::{Digest, Sha256};

/// Returns `prefix` followed by 256 random bits in hex.
pub fn new_secret(prefix: &str) -> String {
    format!("{prefix}{}", hex::encode(rand::random::<[u8; 32]>()))
}

pub fn sha256_hex(text: &(impl AsRef<[u8]> + ?Sized)) -> String {
    hex::encode(Sha256::digest(text))
}
