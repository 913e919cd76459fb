//! Who a key or a pass stands for, and with what role. It is worked out for each call, so a change holds at once.

use std::time::Duration;

use synapse_base::token::sha256_hex;
use synapse_base::{Result, Timestamp, refuse};
use synapse_store::{Db, Joined, Store, WorkspaceId, install_sql, row, sql};

use crate::workspaces::{WORKSPACE_COLUMNS, select_workspaces};
use crate::{Actor, Caller, Role, Workspace};

/// How stale a key's time of last use may be, so that a call need not write.
const LAST_USE_STEP: Duration = Duration::from_secs(60);

row! {
    struct Rights {
        actor_id: String,
        actor_name: String,
        actor_kind: String,
        member_role: Option<Role>,
        key_id: Option<String>,
        key_role: Option<Role>,
        last_used_at: Option<Timestamp>,
    }
}

type Found = Joined<WORKSPACE_COLUMNS, Workspace, Rights>;

macro_rules! select_callers {
    ($rest:literal) => {
        concat!(
            select_workspaces!(),
            ", a.id, a.name, a.kind, m.role, k.id, k.role, k.last_used_at FROM actors a
             JOIN workspaces w ON w.id = a.workspace_id
             LEFT JOIN members m ON m.workspace_id = a.workspace_id AND m.actor_id = a.id ",
            $rest
        )
    };
}

fn caller(Joined(workspace, rights): Found) -> Option<Caller> {
    let role = match rights.actor_kind.as_str() {
        "person" => rights.member_role?.min(rights.key_role.unwrap_or(Role::Operator)),
        _ => rights.key_role?,
    };
    let actor = Actor { id: rights.actor_id, name: rights.actor_name };
    Some(Caller { workspace, actor, key_id: rights.key_id.unwrap_or_default(), role })
}

pub async fn by_key(store: &Store, secret: &str) -> Result<Caller> {
    let select = install_sql!(
        select_callers!(
            "JOIN api_keys k ON k.workspace_id = a.workspace_id AND k.actor_id = a.id WHERE k.secret_hash = $1 AND k.revoked_at IS NULL"
        ),
        sha256_hex(secret),
    );
    let (found, now) = (store.first::<Found>(select).await?, Timestamp::now());
    let last_used_at = found.as_ref().and_then(|found| found.1.last_used_at);
    let Some(caller) = found.and_then(caller) else {
        refuse!(
            Unauthorized,
            "This API key is not known, or was revoked. Make one with `synapse keys create --name NAME`."
        );
    };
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
    Ok(caller)
}

/// Someone who called earlier, with the rights that they have now. `None` if they have left, or their key is revoked.
pub async fn again(db: &Db, workspace: &WorkspaceId, actor_id: &str, key_id: &str) -> Result<Option<Caller>> {
    let select = sql!(
        workspace,
        select_callers!(
            "LEFT JOIN api_keys k ON k.workspace_id = a.workspace_id AND k.id = $3 AND k.revoked_at IS NULL
             WHERE a.workspace_id = $1 AND a.id = $2"
        ),
        actor_id,
        key_id,
    );
    Ok(db.first(select).await?.and_then(caller).filter(|caller| caller.key_id == key_id))
}
