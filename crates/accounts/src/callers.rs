//! Finds who a key or a token stands for, and with what role. Each request does this, so a change applies at once.

use std::time::Duration;

use synapse_base::ids::{ActorId, KeyId, PersonId};
use synapse_base::secret::sha256_hex;
use synapse_base::{Result, Timestamp, refuse};
use synapse_store::{Db, Joined, Json, Store, WorkspaceId, install_sql, row, sql};

use crate::purpose::Purpose;
use crate::workspace::{WORKSPACE_COLUMNS, select_workspaces};
use crate::{Actor, Caller, Role, Workspace};

/// How stale a key's time of last use may be, so that a call need not write.
const LAST_USE_STEP: Duration = Duration::from_secs(60);

row! {
    struct Rights {
        actor_id: ActorId,
        actor_name: String,
        actor_kind: String,
        email: Option<String>,
        member_role: Option<Role>,
        key_id: Option<KeyId>,
        key_role: Option<Role>,
        granted: Option<Json<Vec<String>>>,
        last_used_at: Option<Timestamp>,
    }
}

type Found = Joined<WORKSPACE_COLUMNS, Workspace, Rights>;

macro_rules! select_callers {
    ($rest:literal) => {
        concat!(
            select_workspaces!(),
            ", a.id, a.name, a.kind, a.email, m.role, k.id, k.role, k.granted, k.last_used_at FROM actors a
             JOIN workspaces w ON w.id = a.workspace_id
             LEFT JOIN members m ON m.workspace_id = a.workspace_id AND m.actor_id = a.id ",
            $rest
        )
    };
}

/// Returns `None` for a person who is no longer a member, and for a service that has no live key.
fn into_caller(found: Found) -> Option<Caller> {
    let Joined(workspace, rights) = found;
    let role = match rights.actor_kind.as_str() {
        "person" => rights.member_role?.min(rights.key_role.unwrap_or(Role::Operator)),
        _ => rights.key_role?,
    };
    Some(Caller {
        workspace,
        actor: Actor { id: rights.actor_id, name: rights.actor_name },
        email: rights.email,
        key_id: rights.key_id.unwrap_or_else(Caller::no_key),
        role,
        granted: rights.granted.map(|Json(granted)| granted),
        via: "server",
    })
}

pub async fn by_key(store: &Store, secret: &str) -> Result<Caller> {
    let select = install_sql!(
        select_callers!(
            "JOIN api_keys k ON k.workspace_id = a.workspace_id AND k.actor_id = a.id
             WHERE k.secret_hash = $1 AND k.revoked_at IS NULL"
        ),
        sha256_hex(secret),
    );
    match record_use(store, store.shared().first(select).await?).await {
        Some(caller) => Ok(caller),
        None => refuse!(
            Unauthorized,
            "This API key is not known, or was revoked. Make one with `synapse keys create --name NAME`."
        ),
    }
}

/// Finds the connected client whose access token this is, if the token was issued for `resource`.
pub async fn by_token(store: &Store, token: &str, resource: &str) -> Result<Caller> {
    let select = install_sql!(
        select_callers!(
            "JOIN passes p ON p.workspace_id = a.workspace_id AND p.actor_id = a.id
             JOIN api_keys k ON k.workspace_id = p.workspace_id AND k.id = p.key_id
             WHERE p.secret_hash = $1 AND p.kind = $2 AND p.details = $3 AND p.expires_at > $4 AND k.revoked_at IS NULL"
        ),
        sha256_hex(token),
        Purpose::Access,
        Json(resource),
        Timestamp::now(),
    );
    match record_use(store, store.first(select).await?).await {
        Some(caller) => Ok(caller),
        None => refuse!(
            Unauthorized,
            "This access token has expired, was revoked, or is for another address. Refresh it, or connect again."
        ),
    }
}

async fn record_use(store: &Store, found: Option<Found>) -> Option<Caller> {
    let found = found?;
    let Joined(_, Rights { last_used_at, .. }) = found;
    let caller = into_caller(found)?;
    let now = Timestamp::now();
    if last_used_at.is_none_or(|used| used.plus(LAST_USE_STEP) < now) {
        let touch = sql!(
            caller.workspace.id,
            "UPDATE api_keys SET last_used_at = $3 WHERE workspace_id = $1 AND id = $2",
            &caller.key_id,
            now
        );
        // A full disk must not keep anyone from reading.
        _ = store.write(|tx| async move { tx.execute(touch).await }).await;
    }
    Some(caller)
}

/// Finds someone who called earlier, with the rights that they have now. Returns `None` if they have left, or if their
/// key is revoked.
pub async fn again(db: &Db, workspace: &WorkspaceId, actor_id: &ActorId, key_id: &KeyId) -> Result<Option<Caller>> {
    let select = sql!(
        workspace,
        select_callers!(
            "LEFT JOIN api_keys k ON k.workspace_id = a.workspace_id AND k.id = $3 AND k.revoked_at IS NULL
             WHERE a.workspace_id = $1 AND a.id = $2"
        ),
        actor_id,
        key_id,
    );
    let caller = db.first(select).await?.and_then(into_caller);
    Ok(caller.filter(|caller| caller.key_id == *key_id))
}

/// Finds a member as the caller that they are when they sign in with their password.
pub async fn in_person(db: &Db, workspace: &WorkspaceId, person_id: &PersonId) -> Result<Option<Caller>> {
    again(db, workspace, &ActorId::new(person_id.as_str()), &Caller::no_key()).await
}
