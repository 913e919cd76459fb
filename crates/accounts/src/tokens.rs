//! Tokens: secrets that stand for their issuer, for one purpose and a limited time. Only their hashes are stored, in
//! the table `passes`.
//!
//! A token never has more rights than its issuer has now, and it ends with their key or their membership.

use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use synapse_base::ids::{ActorId, KeyId, PersonId};
use synapse_base::secret::{new_secret, sha256_hex};
use synapse_base::{Result, Timestamp};
use synapse_store::{Db, Json, Tx, WorkspaceId, install_sql, row, sql};

pub use crate::purpose::Purpose;
use crate::{Caller, callers};

/// This prefix tells an access token from a key.
pub const ACCESS_PREFIX: &str = "syn-oat-";

pub struct Token<T> {
    pub caller: Caller,
    pub details: T,
    pub expires_at: Timestamp,
}

row! {
    struct StoredToken {
        workspace: WorkspaceId,
        actor_id: ActorId,
        key_id: KeyId,
        expires_at: Timestamp,
        details: String,
    }
}

/// Returns the new token's secret.
pub async fn issue(tx: &Tx, by: &Caller, purpose: Purpose, details: impl Serialize, life: Duration) -> Result<String> {
    let prefix = if matches!(purpose, Purpose::Access) { ACCESS_PREFIX } else { "" };
    let secret = new_secret(prefix);
    let now = Timestamp::now();
    let insert = sql!(
        by.workspace.id,
        "INSERT INTO passes (workspace_id, secret_hash, kind, actor_id, key_id, expires_at, details)
         VALUES ($1, $2, $3, $4, $5, $6, $7)",
        sha256_hex(&secret),
        purpose,
        &by.actor.id,
        &by.key_id,
        now.plus(life),
        Json(details),
    );
    tx.execute(sql!(by.workspace.id, "DELETE FROM passes WHERE workspace_id = $1 AND expires_at <= $2", now)).await?;
    tx.execute(insert).await?;
    Ok(secret)
}

pub async fn find<T: DeserializeOwned>(db: &Db, purpose: Purpose, secret: &str) -> Result<Option<Token<T>>> {
    let Some(Token { caller, details, expires_at }) = find_unparsed(db, purpose, secret).await? else {
        return Ok(None);
    };
    let Json(details) = synapse_store::FromValue::from_value(details.into())?;
    Ok(Some(Token { caller, details, expires_at }))
}

/// The token's details are still JSON text, so that this is compiled only once.
async fn find_unparsed(db: &Db, purpose: Purpose, secret: &str) -> Result<Option<Token<String>>> {
    let select = install_sql!(
        "SELECT workspace_id, actor_id, key_id, expires_at, details FROM passes
         WHERE secret_hash = $1 AND kind = $2 AND expires_at > $3",
        sha256_hex(secret),
        purpose,
        Timestamp::now(),
    );
    let Some(stored) = db.first::<StoredToken>(select).await? else { return Ok(None) };
    let caller = callers::again(db, &stored.workspace, &stored.actor_id, &stored.key_id).await?;
    Ok(caller.map(|caller| Token { caller, details: stored.details, expires_at: stored.expires_at }))
}

/// Finds a token and deletes it. If two callers try at once, only one gets it.
pub async fn spend<T: DeserializeOwned>(tx: &Tx, purpose: Purpose, secret: &str) -> Result<Option<Token<T>>> {
    let token = find(tx, purpose, secret).await?;
    let delete = install_sql!("DELETE FROM passes WHERE secret_hash = $1 AND kind = $2", sha256_hex(secret), purpose);
    let was_first = tx.execute(delete).await? == 1;
    Ok(if was_first { token } else { None })
}

/// Marks a token as [`Purpose::Spent`], and returns whether this caller may use it. Only the first caller may, except
/// that later ones may too for as long as `grace`.
pub async fn use_up(tx: &Tx, purpose: Purpose, secret: &str, grace: Option<Duration>) -> Result<bool> {
    let now = Timestamp::now();
    let mark = install_sql!(
        "UPDATE passes SET kind = $3, grace_until = $4 WHERE secret_hash = $1 AND kind = $2",
        sha256_hex(secret),
        purpose,
        Purpose::Spent,
        grace.map(|grace| now.plus(grace)),
    );
    if tx.execute(mark).await? == 1 {
        return Ok(true);
    }
    let in_grace =
        install_sql!("SELECT kind FROM passes WHERE secret_hash = $1 AND grace_until > $2", sha256_hex(secret), now);
    Ok(grace.is_some() && tx.first::<String>(in_grace).await?.is_some())
}

pub async fn end_grace(tx: &Tx, secret_hash: &str) -> Result<()> {
    tx.execute(install_sql!("UPDATE passes SET grace_until = NULL WHERE secret_hash = $1", secret_hash)).await?;
    Ok(())
}

/// Ends a person's sessions and links in every workspace, also those made with a key, and the links that set their
/// password. A connected client is a key, so its tokens stay.
pub(crate) async fn end_all_of(tx: &Tx, person_id: &PersonId) -> Result<()> {
    let delete = install_sql!(
        "DELETE FROM passes
         WHERE (actor_id = $1 AND kind NOT IN ('code', 'access', 'refresh', 'spent')) OR (kind = $2 AND details = $3)",
        person_id,
        Purpose::NewPassword,
        Json(person_id),
    );
    tx.execute(delete).await?;
    Ok(())
}
