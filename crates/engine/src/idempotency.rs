//! A request with an idempotency key takes effect once. Its repeats get what the first one got.

use serde_json::Value;
use synapse_base::words::{name_fault, quote};
use synapse_base::{Result, json, refuse};

#[derive(Clone)]
pub(crate) struct Idempotency {
    pub(crate) key: String,
    pub(crate) request_digest: String,
}

impl Idempotency {
    pub(crate) fn new(key: String, request: Value) -> Result<Self> {
        if let Some(fault) = name_fault(&key) {
            refuse!(InvalidArguments, "`idempotency_key` {fault}.");
        }
        Ok(Self { key, request_digest: json::fingerprint(request) })
    }

    /// Refuses if the key was first used for another request. That has `done` something, and made a `thing`.
    pub(crate) fn ensure_is_a_repeat(&self, first_digest: &str, done: &str, thing: &str) -> Result<()> {
        if first_digest != self.request_digest {
            let key = quote(&self.key);
            refuse!(IdempotencyConflict, "The key {key} {done} with other arguments. Use a new key for a new {thing}.");
        }
        Ok(())
    }
}
