//! API keys. Only a key's hash is stored; a key has 256 random bits, so a fast hash is enough.

use synapse_base::ids::{ActorId, KeyId};
use synapse_base::secret::{new_secret, sha256_hex};
use synapse_base::words::{name_fault, quote};
use synapse_base::{Result, Timestamp, refuse};
use synapse_store::{Db, Json, Tx, WorkspaceId, row, sql};

use crate::{Caller, Role, names};

pub(crate) const OPERATOR_ID: &str = "act_operator";
/// This many characters of a secret are stored in the clear.
const SECRET_START_CHARS: usize = 12;

row! {
    pub struct Key {
        pub id: KeyId,
        pub name: String,
        pub role: Role,
        /// The first characters of the secret, to recognise it by.
        pub secret_start: String,
        pub created_at: Timestamp,
        pub last_used_at: Option<Timestamp>,
        pub revoked_at: Option<Timestamp>,
        /// The person that the key acts as. A service's key has none.
        pub person: Option<String>,
        pub granted: Option<Json<Vec<String>>>,
    }
}

pub struct NewKey {
    pub id: KeyId,
    pub secret: String,
}

row! {
    struct LiveKey {
        id: KeyId,
        name: String,
        role: Role,
    }
}

/// Creates a key that acts as a new service, which is named like the key.
pub async fn create_service_key(
    tx: &Tx,
    workspace: &WorkspaceId,
    maker: &Caller,
    name: &str,
    role: Role,
) -> Result<NewKey> {
    let actor_id = ActorId::generate();
    let insert = sql!(
        workspace,
        "INSERT INTO actors (workspace_id, id, kind, name, maker_id, created_at)
         VALUES ($1, $2, 'service', $3, $4, $5)",
        &actor_id,
        name,
        &maker.actor.id,
        Timestamp::now(),
    );
    tx.execute(insert).await?;
    add_key(tx, workspace, &actor_id, name, role).await
}

/// Creates a key that acts as `owner`. It never has more rights than they have at the time of its use.
pub async fn create_personal_key(tx: &Tx, owner: &Caller, name: &str, role: Role) -> Result<NewKey> {
    add_key(tx, &owner.workspace.id, &owner.actor.id, name, role).await
}

/// Returns the caller that the client is from now on. Nobody learns the secret of its key.
pub async fn connect_client(tx: &Tx, by: &Caller, name: &str, granted: Vec<String>) -> Result<Caller> {
    let NewKey { id, .. } = create_personal_key(tx, by, name, Role::Builder).await?;
    let grant = sql!(
        by.workspace.id,
        "UPDATE api_keys SET granted = $3 WHERE workspace_id = $1 AND id = $2",
        &id,
        Json(&granted)
    );
    tx.execute(grant).await?;
    Ok(Caller { key_id: id, role: Role::Builder, granted: Some(granted), ..by.clone() })
}

/// Creates the key that the command line uses on the server's own machine.
pub async fn create_operator_key(tx: &Tx, workspace: &WorkspaceId) -> Result<NewKey> {
    let actor = sql!(
        workspace,
        "INSERT INTO actors (workspace_id, id, kind, name, created_at) VALUES ($1, $2, 'person', 'operator', $3)
         ON CONFLICT DO NOTHING",
        OPERATOR_ID,
        Timestamp::now(),
    );
    tx.execute(actor).await?;
    let join = sql!(
        workspace,
        "INSERT INTO members (workspace_id, actor_id, role) VALUES ($1, $2, 'operator') ON CONFLICT DO NOTHING",
        OPERATOR_ID
    );
    tx.execute(join).await?;
    add_key(tx, workspace, &ActorId::new(OPERATOR_ID), "command line", Role::Operator).await
}

async fn add_key(tx: &Tx, workspace: &WorkspaceId, actor_id: &ActorId, name: &str, role: Role) -> Result<NewKey> {
    if let Some(fault) = name_fault(name) {
        refuse!(InvalidArguments, "A key's name {fault}.");
    }
    let prefix = if role == Role::Memory { "synap_" } else { "sk-syn-" };
    let key = NewKey { id: KeyId::generate(), secret: new_secret(prefix) };
    let insert = sql!(
        workspace,
        "INSERT INTO api_keys (workspace_id, id, actor_id, name, role, secret_hash, secret_start, created_at)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8)",
        &key.id,
        actor_id,
        name,
        role,
        sha256_hex(&key.secret),
        &key.secret[..SECRET_START_CHARS],
        Timestamp::now(),
    );
    tx.execute(insert).await?;
    Ok(key)
}

/// With an `actor_id`, this lists only the keys that act as that actor.
pub async fn list(
    db: &Db,
    workspace: &WorkspaceId,
    actor_id: Option<&ActorId>,
    after: &str,
    most: u32,
) -> Result<Vec<Key>> {
    // For a join, PostgreSQL would pass over the workspace's actors once for each key.
    macro_rules! page {
        ($condition:literal $(, $argument:expr)?) => {
            sql!(
                workspace,
                concat!(
                    "SELECT id, name, role, secret_start, created_at, last_used_at, revoked_at,
                            (SELECT name FROM actors WHERE workspace_id = $1 AND id = k.actor_id AND kind = 'person'),
                            granted
                     FROM api_keys k WHERE workspace_id = $1 AND id > $2 ",
                    $condition,
                    " ORDER BY id LIMIT $3"
                ),
                after,
                most
                $(, $argument)?
            )
        };
    }
    let select = match actor_id {
        Some(id) => page!("AND actor_id = $4", id),
        None => page!(""),
    };
    db.all(select).await
}

/// Revokes the live key with this id or name, if it has no more rights than `by`. Someone below an admin can revoke
/// only their own keys. Returns the key's id and name.
pub async fn revoke(tx: &Tx, workspace: &WorkspaceId, reference: &str, by: &Caller) -> Result<(KeyId, String)> {
    let is_admin = by.role >= Role::Admin;
    let owner_id = if is_admin { None } else { Some(&by.actor.id) };
    let matching = live_keys_called(tx, workspace, reference, owner_id).await?;
    let key = match &matching[..] {
        [] => refuse!(NotFound => ListKeys, "No live key has the id or name {}.", quote(reference)),
        [key] => key,
        _ => refuse!(
            InvalidArguments => ListKeys,
            "Several keys are named {}, or have a name that looks the same. Give an id.",
            quote(reference)
        ),
    };
    if is_admin && key.role > by.role {
        refuse!(Forbidden, "A key of role {} cannot revoke one of role {}.", by.role, key.role);
    }
    let update = sql!(
        workspace,
        "UPDATE api_keys SET revoked_at = $3 WHERE workspace_id = $1 AND id = $2",
        &key.id,
        Timestamp::now()
    );
    tx.execute(update).await?;
    Ok((key.id.clone(), key.name.clone()))
}

/// Finds the key with this id. Otherwise, if a key has this name, it finds all keys whose names look like it.
async fn live_keys_called(
    db: &Db,
    workspace: &WorkspaceId,
    reference: &str,
    owner_id: Option<&ActorId>,
) -> Result<Vec<LiveKey>> {
    let by_id = sql!(
        workspace,
        "SELECT id, name, role FROM api_keys
         WHERE workspace_id = $1 AND id = $2 AND revoked_at IS NULL AND actor_id = COALESCE($3, actor_id)",
        reference,
        owner_id,
    );
    if let Some(key) = db.first(by_id).await? {
        return Ok(vec![key]);
    }
    let all = sql!(
        workspace,
        "SELECT id, name, role FROM api_keys
         WHERE workspace_id = $1 AND revoked_at IS NULL AND actor_id = COALESCE($2, actor_id)",
        owner_id,
    );
    let mut keys: Vec<LiveKey> = db.all(all).await?;
    if keys.iter().all(|key| key.name != reference) {
        return Ok(Vec::new());
    }
    keys.retain(|key| names::look_alike(&key.name, reference));
    Ok(keys)
}
