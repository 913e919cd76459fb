//! The key that encrypts what is stored of variables, tools' headers, apps' secrets and providers' keys.

use std::str::FromStr;

use chacha20poly1305::aead::{Aead, Payload};
use chacha20poly1305::{KeyInit, XChaCha20Poly1305};
use synapse_base::secret::sha256_hex;
use synapse_base::{Error, Result};
use synapse_store::{Db, Store, install_sql};

const NONCE_BYTES: usize = 24;

#[derive(Clone)]
pub struct SecretKey {
    cipher: XChaCha20Poly1305,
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
    /// Whether it is the database's key. A database that has none takes this one.
    pub async fn fits(&self, store: &Store) -> Result<bool> {
        let adopt = install_sql!("INSERT INTO secret_key VALUES (1, $1) ON CONFLICT DO NOTHING", &self.digest);
        store.write(|tx| async move { tx.execute(adopt).await }).await?;
        self.is_known_to(store).await
    }

    pub async fn is_known_to(&self, db: &Db) -> Result<bool> {
        Ok(db
            .first::<String>(install_sql!("SELECT digest FROM secret_key"))
            .await?
            .is_some_and(|known| known == self.digest))
    }

    /// Whether the database has a key already, so that a new one would be the wrong one.
    pub async fn is_chosen(db: &Db) -> Result<bool> {
        Ok(db.first::<i64>(install_sql!("SELECT id FROM secret_key")).await?.is_some())
    }

    /// After this the database takes any key. What was sealed stays, and opens only with the key that sealed it.
    pub async fn forget(store: &Store) -> Result<()> {
        store.write(|tx| async move { tx.execute(install_sql!("DELETE FROM secret_key")).await.map(drop) }).await
    }

    /// Whether anything is sealed. A connected app's client id is.
    pub async fn is_needed(db: &Db) -> Result<bool> {
        let any = install_sql!(
            r#"SELECT 1 FROM variables UNION ALL SELECT 1 FROM apps UNION ALL SELECT 1 FROM api_keys WHERE granted IS NOT NULL
             UNION ALL SELECT 1 FROM workspaces WHERE providers <> '{}' OR announcer IS NOT NULL
             UNION ALL SELECT 1 FROM definitions WHERE kind = 'tool' AND document LIKE '%"sealed_headers":{"%' LIMIT 1"#
        );
        Ok(db.first::<i64>(any).await?.is_some())
    }

    /// The value opens only with the same `binding`.
    pub fn seal(&self, value: &str, binding: &str) -> Result<String> {
        let nonce: [u8; NONCE_BYTES] = rand::random();
        let sealed = self.cipher.encrypt(&nonce.into(), Payload { msg: value.as_bytes(), aad: binding.as_bytes() });
        Ok(hex::encode([&nonce[..], &sealed.map_err(Error::internal)?].concat()))
    }

    pub fn open(&self, sealed: &str, binding: &str) -> Option<String> {
        let bytes = hex::decode(sealed).ok()?;
        let (nonce, msg) = bytes.split_first_chunk::<NONCE_BYTES>()?;
        String::from_utf8(self.cipher.decrypt(&(*nonce).into(), Payload { msg, aad: binding.as_bytes() }).ok()?).ok()
    }
}
