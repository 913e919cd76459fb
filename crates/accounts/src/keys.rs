//! API keys. Only a key's hash is stored; a key has 256 random bits, so a fast hash is enough.

use std::time::Duration;

use synapse_base::token::{new_id, new_secret, sha256_hex};
use synapse_base::words::{name_fault, quote};
use synapse_base::{Result, Timestamp, refuse};
use synapse_store::{Db, Json, Store, Tx, WorkspaceId, install_sql, row, sql};

use crate::workspaces::OwnProviders;
use crate::{Actor, Caller, Isolation, Role, Workspace};

/// How stale a key's time of last use may be, so that a call need not write.
const LAST_USE_STEP: Duration = Duration::from_secs(60);
const OPERATOR_ID: &str = "act_operator";

row! {
    pub struct Key {
        pub id: String,
        pub name: String,
        pub role: Role,
        /// The first characters of the secret, to recognise it by.
        pub secret_start: String,
        pub created_at: Timestamp,
        pub last_used_at: Option<Timestamp>,
        pub revoked_at: Option<Timestamp>,
    }
}

pub struct NewKey {
    pub id: String,
    pub secret: String,
}

pub async fn authenticate(store: &Store, secret: &str) -> Result<Caller> {
    row! {
        struct Found {
            workspace_id: WorkspaceId,
            workspace_name: String,
            isolation: Isolation,
            lent_providers: bool,
            providers: Json<OwnProviders>,
            has_knowledge: bool,
            actor_id: String,
            actor_name: String,
            key_id: String,
            role: Role,
            last_used_at: Option<Timestamp>,
        }
    }
    let select = install_sql!(
        "SELECT w.id, w.name, w.isolation, w.lent_providers, w.providers, w.knowledge, a.id, a.name,
                k.id, k.role, k.last_used_at
         FROM api_keys k
         JOIN workspaces w ON w.id = k.workspace_id
         JOIN actors a ON a.workspace_id = k.workspace_id AND a.id = k.actor_id
         WHERE k.secret_hash = $1 AND k.revoked_at IS NULL",
        sha256_hex(secret),
    );
    let Some(found) = store.first::<Found>(select).await? else {
        refuse!(
            Unauthorized,
            "This API key is not known, or was revoked. Make one with `synapse keys create --name NAME`."
        );
    };
    let now = Timestamp::now();
    if found.last_used_at.is_none_or(|used| used.plus(LAST_USE_STEP) < now) {
        let touch = sql!(
            found.workspace_id,
            "UPDATE api_keys SET last_used_at = $3 WHERE workspace_id = $1 AND id = $2",
            &found.key_id,
            now
        );
        // A full disk must not keep anyone from reading.
        _ = store.write(|tx| async move { tx.execute(touch).await }).await;
    }
    let Found {
        workspace_id: id,
        workspace_name: name,
        isolation,
        lent_providers,
        providers,
        has_knowledge,
        key_id,
        role,
        ..
    } = found;
    let actor = Actor { id: found.actor_id, name: found.actor_name };
    Ok(Caller {
        workspace: Workspace { id, name, isolation, lent_providers, providers, has_knowledge },
        actor,
        key_id,
        role,
    })
}

/// A key that acts as a service of its own, named like the key.
pub async fn create_service_key(tx: &Tx, workspace: &WorkspaceId, name: &str, role: Role) -> Result<NewKey> {
    if let Some(fault) = name_fault(name) {
        refuse!(InvalidArguments, "A key's name {fault}.");
    }
    let actor_id = new_id("act");
    add_actor(tx, workspace, &actor_id, "service", name).await?;
    add_key(tx, workspace, &actor_id, name, role).await
}

/// The key that the command line uses on the server's own machine.
pub async fn create_operator_key(tx: &Tx, workspace: &WorkspaceId) -> Result<NewKey> {
    add_actor(tx, workspace, OPERATOR_ID, "person", "operator").await?;
    add_key(tx, workspace, OPERATOR_ID, "command line", Role::Operator).await
}

async fn add_actor(tx: &Tx, workspace: &WorkspaceId, id: &str, kind: &str, name: &str) -> Result<()> {
    let insert = sql!(
        workspace,
        "INSERT INTO actors (workspace_id, id, kind, name, created_at) VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING",
        id,
        kind,
        name,
        Timestamp::now(),
    );
    tx.execute(insert).await.map(drop)
}

async fn add_key(tx: &Tx, workspace: &WorkspaceId, actor_id: &str, name: &str, role: Role) -> Result<NewKey> {
    let key = NewKey { id: new_id("key"), secret: new_secret(if role == Role::Memory { "synap_" } else { "sk-syn-" }) };
    let insert = sql!(
        workspace,
        "INSERT INTO api_keys (workspace_id, id, actor_id, name, role, secret_hash, secret_start, created_at)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8)",
        &key.id,
        actor_id,
        name,
        role,
        sha256_hex(&key.secret),
        &key.secret[..12],
        Timestamp::now(),
    );
    tx.execute(insert).await?;
    Ok(key)
}

pub async fn list(db: &Db, workspace: &WorkspaceId, after: &str, most: u32) -> Result<Vec<Key>> {
    let select = sql!(
        workspace,
        "SELECT id, name, role, secret_start, created_at, last_used_at, revoked_at FROM api_keys
         WHERE workspace_id = $1 AND id > $2 ORDER BY id LIMIT $3",
        after,
        most,
    );
    db.all(select).await
}

/// Revokes the live key with this id or name, if it has no more rights than `by`. Returns its id and name.
pub async fn revoke(tx: &Tx, workspace: &WorkspaceId, reference: &str, by: &Caller) -> Result<(String, String)> {
    let select = sql!(
        workspace,
        "SELECT id, name, role FROM api_keys WHERE workspace_id = $1 AND (id = $2 OR name = $2) AND revoked_at IS NULL",
        reference,
    );
    let matching: Vec<(String, String, Role)> = tx.all(select).await?;
    let (id, name) = match &matching[..] {
        [] => refuse!(NotFound, "No live key has the id or name {}. See `synapse keys list`.", quote(reference)),
        [(_, _, role)] if *role > by.role => {
            refuse!(Forbidden, "A key of role {} cannot revoke one of role {role}.", by.role)
        }
        [(id, name, _)] => (id.clone(), name.clone()),
        _ => refuse!(
            InvalidArguments,
            "Several keys are named {}. Give an id from `synapse keys list`.",
            quote(reference)
        ),
    };
    tx.execute(sql!(
        workspace,
        "UPDATE api_keys SET revoked_at = $3 WHERE workspace_id = $1 AND id = $2",
        &id,
        Timestamp::now()
    ))
    .await?;
    Ok((id, name))
}
