//! Ids, secrets and their digests.

use sha2::{Digest, Sha256};

use crate::Timestamp;

/// A new id such as `run_0199…`. Ids sort by age, which keeps inserts at the end of an index.
pub fn new_id(prefix: &str) -> String {
    format!("{prefix}_{}", uuid::Uuid::now_v7().simple())
}

/// `prefix` and 256 random bits in hex.
pub fn new_secret(prefix: &str) -> String {
    format!("{prefix}{}", hex::encode(rand::random::<[u8; 32]>()))
}

pub fn sha256_hex(text: &(impl AsRef<[u8]> + ?Sized)) -> String {
    hex::encode(Sha256::digest(text))
}

/// An id for an API that insists on UUIDs. These sort by age too.
pub fn new_uuid() -> String {
    uuid::Uuid::now_v7().to_string()
}

/// When an id was made.
pub fn time_of(id: &str) -> Option<Timestamp> {
    i64::from_str_radix(id.rsplit('_').next()?.get(..12)?, 16).ok().map(Timestamp)
}

/// Sorts after the ids that were made before `time`, and before the others.
pub fn id_at(prefix: &str, time: Timestamp) -> String {
    format!("{prefix}_{:012x}", time.0.max(0))
}
