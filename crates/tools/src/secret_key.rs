//! The key that encrypts what is stored of variables, apps' secrets and providers' keys.

use std::str::FromStr;

use chacha20poly1305::aead::{Aead, Payload};
use chacha20poly1305::{KeyInit, XChaCha20Poly1305};
use synapse_base::{Error, Result};

const NONCE_BYTES: usize = 24;

#[derive(Clone)]
pub struct SecretKey(XChaCha20Poly1305);

impl FromStr for SecretKey {
    type Err = &'static str;

    fn from_str(digits: &str) -> Result<Self, Self::Err> {
        let cipher = hex::decode(digits.trim()).ok().and_then(|key| XChaCha20Poly1305::new_from_slice(&key).ok());
        cipher.map(Self).ok_or("it must be 64 hex digits, as `openssl rand -hex 32` prints")
    }
}

impl SecretKey {
    /// The value opens only with the same `binding`.
    pub fn seal(&self, value: &str, binding: &str) -> Result<String> {
        let nonce: [u8; NONCE_BYTES] = rand::random();
        let sealed = self.0.encrypt(&nonce.into(), Payload { msg: value.as_bytes(), aad: binding.as_bytes() });
        Ok(hex::encode([&nonce[..], &sealed.map_err(Error::internal)?].concat()))
    }

    pub fn open(&self, sealed: &str, binding: &str) -> Option<String> {
        let bytes = hex::decode(sealed).ok()?;
        let (nonce, msg) = bytes.split_first_chunk::<NONCE_BYTES>()?;
        String::from_utf8(self.0.decrypt(&(*nonce).into(), Payload { msg, aad: binding.as_bytes() }).ok()?).ok()
    }
}
