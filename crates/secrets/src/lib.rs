//! The key that encrypts stored secrets: variables, tools' headers, apps' secrets and providers' keys.

use std::str::FromStr;

use chacha20poly1305::aead::{Aead, Payload};
use chacha20poly1305::{KeyInit, XChaCha20Poly1305};
use serde::Serialize;
use serde::de::DeserializeOwned;
use synapse_base::secret::sha256_hex;
use synapse_base::{Error, Result, json};
use synapse_store::{Db, Store, install_sql};

const NONCE_BYTES: usize = 24;

#[derive(Clone)]
pub struct SecretKey {
    cipher: XChaCha20Poly1305,
    /// The database stores this, so that it can recognise its key.
    digest: String,
}

impl FromStr for SecretKey {
    type Err = &'static str;

    fn from_str(digits: &str) -> Result<Self, Self::Err> {
        let key = hex::decode(digits.trim()).unwrap_or_default();
        let cipher = XChaCha20Poly1305::new_from_slice(&key)
            .map_err(|_| "it must be 64 hex digits, as `openssl rand -hex 32` prints")?;
        Ok(Self { cipher, digest: sha256_hex(&[b"synapse secret key ", &key[..]].concat()) })
    }
}

impl SecretKey {
    /// Whether this is the database's key. A database that has no key adopts this one.
    pub async fn fits(&self, store: &Store) -> Result<bool> {
        let adopt = install_sql!("INSERT INTO secret_key VALUES (1, $1) ON CONFLICT DO NOTHING", &self.digest);
        store.write(|tx| async move { tx.execute(adopt).await }).await?;
        self.is_known_to(store).await
    }

    pub async fn is_known_to(&self, db: &Db) -> Result<bool> {
        let stored = db.first::<String>(install_sql!("SELECT digest FROM secret_key")).await?;
        Ok(stored.is_some_and(|digest| digest == self.digest))
    }

    /// Whether the database has a key already, so that a new one would be the wrong one.
    pub async fn is_chosen(db: &Db) -> Result<bool> {
        Ok(db.first::<i64>(install_sql!("SELECT id FROM secret_key")).await?.is_some())
    }

    /// After this the database takes any key. What was sealed stays, and opens only with the key that sealed it.
    pub async fn forget(store: &Store) -> Result<()> {
        let delete = install_sql!("DELETE FROM secret_key");
        store.write(|tx| async move { tx.execute(delete).await }).await?;
        Ok(())
    }

    /// Whether anything is sealed. A connected client counts, because its id is sealed.
    pub async fn is_needed(db: &Db) -> Result<bool> {
        let any = install_sql!(
            r#"SELECT 1 FROM variables
               UNION ALL SELECT 1 FROM apps
               UNION ALL SELECT 1 FROM messengers
               UNION ALL SELECT 1 FROM api_keys WHERE granted IS NOT NULL
               UNION ALL SELECT 1 FROM workspaces WHERE providers <> '{}' OR announcer IS NOT NULL
               UNION ALL SELECT 1 FROM definitions WHERE kind = 'tool' AND document LIKE '%"sealed_headers":{"%'
               LIMIT 1"#
        );
        Ok(db.first::<i64>(any).await?.is_some())
    }

    /// Encrypts `value`. It opens only with the same `binding`, which says what the value belongs to.
    pub fn seal(&self, value: &str, binding: &str) -> Result<String> {
        let nonce: [u8; NONCE_BYTES] = rand::random();
        let payload = Payload { msg: value.as_bytes(), aad: binding.as_bytes() };
        let ciphertext = self.cipher.encrypt(&nonce.into(), payload).map_err(Error::internal)?;
        Ok(hex::encode([&nonce[..], &ciphertext].concat()))
    }

    /// Returns `None` if the value was sealed with another key or another binding.
    pub fn open(&self, sealed: &str, binding: &str) -> Option<String> {
        let bytes = hex::decode(sealed).ok()?;
        let (nonce, ciphertext) = bytes.split_first_chunk::<NONCE_BYTES>()?;
        let payload = Payload { msg: ciphertext, aad: binding.as_bytes() };
        let plaintext = self.cipher.decrypt(&(*nonce).into(), payload).ok()?;
        String::from_utf8(plaintext).ok()
    }

    pub fn seal_json(&self, value: &impl Serialize, binding: &str) -> Result<String> {
        self.seal(&json::to_text(value), binding)
    }

    pub fn open_json<T: DeserializeOwned>(&self, sealed: &str, binding: &str) -> Option<T> {
        serde_json::from_str(&self.open(sealed, binding)?).ok()
    }
}
