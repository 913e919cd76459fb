//! API keys: a service's, a person's own, and those that stand for connected clients. None of these is an MCP tool.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use synapse_accounts::keys::{self, Key, NewKey};
use synapse_accounts::{Role, workspaces};
use synapse_base::ids::{ActorId, KeyId};
use synapse_base::{Result, refuse};
use synapse_store::{Db, WorkspaceId};

use super::common::{PageInWorkspace, resolve_workspace};
use crate::pipeline::{
    AuditTarget, Audited, Change, Effect, Operation, OperationContext, Page, PageBuilder, PageRequest, Time, define,
};

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct CreatedKey {
    pub id: KeyId,
    /// The secret, which is shown only this once.
    pub key: String,
    pub role: Role,
}

fn audited(new: NewKey, name: String, role: Role) -> Audited<CreatedKey> {
    let created = CreatedKey { id: new.id, key: new.secret, role };
    let target = AuditTarget::Key { id: created.id.clone(), name, role: Some(role) };
    Audited::new(created, target)
}

pub static CREATE_KEY: Operation<CreateKey, CreatedKey> =
    define("create_key", Role::Admin, Effect::Writes, "Make an API key for a service. Its secret is shown this once.")
        .not_over_mcp()
        .changes(&create_key);

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct CreateKey {
    pub name: String,
    /// Default: builder; in a workspace with a plan, runner.
    pub role: Option<Role>,
    /// Makes the default builder.
    #[serde(default)]
    pub can_build: bool,
    /// Another workspace than the key's own, by id or name. For the operator only.
    pub workspace: Option<String>,
}

async fn create_key(context: OperationContext, arguments: CreateKey) -> Result<Change<CreatedKey>> {
    let workspace = resolve_workspace(&context, arguments.workspace).await?;
    let role = match arguments.role {
        Some(role) => role,
        None if arguments.can_build => Role::Builder,
        None => workspaces::get(context.store(), &workspace).await?.usual_key_role(),
    };
    let highest = context.caller.role.min(Role::Owner);
    if role > highest {
        refuse!(Forbidden, "This key can make keys up to the role {highest}, not {role}.");
    }
    if arguments.can_build && role < Role::Builder {
        refuse!(InvalidArguments, "The role {role} does not build. Give `role` or `can_build`, not both.");
    }
    Ok(Change::in_workspace(workspace, move |tx, workspace| async move {
        let new = keys::create_service_key(&tx, &workspace, &context.caller, &arguments.name, role).await?;
        Ok(audited(new, arguments.name, role))
    }))
}

pub static CREATE_OWN_KEY: Operation<CreateOwnKey, CreatedKey> =
    define("create_own_key", Role::Viewer, Effect::Writes, "Make a key that acts as oneself.")
        .only_in_person()
        .changes(&create_own_key);

#[derive(Clone, Default, Deserialize, JsonSchema)]
pub struct CreateOwnKey {
    pub name: String,
    #[serde(default)]
    pub can_build: bool,
}

async fn create_own_key(context: OperationContext, arguments: CreateOwnKey) -> Result<Change<CreatedKey>> {
    let wanted = if arguments.can_build { Role::Builder } else { Role::Runner };
    let role = wanted.min(context.caller.role);
    Ok(Change::new(move |tx| async move {
        let new = keys::create_personal_key(&tx, &context.caller, &arguments.name, role).await?;
        Ok(audited(new, arguments.name, role))
    }))
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct KeySummary {
    pub id: KeyId,
    pub name: String,
    pub role: Role,
    /// The person whom it acts as. A service's key has none.
    pub person: Option<String>,
    /// The first characters of its secret. A connected client has none.
    pub starts_with: Option<String>,
    /// The tools of a connected client. Any other key has none.
    pub granted: Option<Vec<String>>,
    pub created_at: Time,
    pub last_used_at: Option<Time>,
    pub revoked_at: Option<Time>,
}

impl From<Key> for KeySummary {
    fn from(key: Key) -> Self {
        Self {
            id: key.id,
            name: key.name,
            role: key.role,
            person: key.person,
            starts_with: key.granted.is_none().then_some(key.secret_start),
            granted: key.granted.map(|granted| granted.0),
            created_at: Time(key.created_at),
            last_used_at: key.last_used_at.map(Time),
            revoked_at: key.revoked_at.map(Time),
        }
    }
}

pub static LIST_KEYS: Operation<PageInWorkspace, Page<KeySummary>> =
    define("list_keys", Role::Admin, Effect::Reads, "List API keys and connected clients, without their secrets.")
        .not_over_mcp()
        .calls(&list_keys);

async fn list_keys(context: OperationContext, arguments: PageInWorkspace) -> Result<Page<KeySummary>> {
    let workspace = resolve_workspace(&context, arguments.workspace).await?;
    let request = PageRequest { cursor: arguments.cursor, limit: arguments.limit };
    page_of_keys(context.store(), &workspace, None, request).await
}

pub static LIST_OWN_KEYS: Operation<PageRequest, Page<KeySummary>> =
    define("list_own_keys", Role::Viewer, Effect::Reads, "List one's own keys.").only_in_person().calls(&list_own_keys);

async fn list_own_keys(context: OperationContext, request: PageRequest) -> Result<Page<KeySummary>> {
    page_of_keys(context.store(), context.workspace_id(), Some(&context.caller.actor.id), request).await
}

async fn page_of_keys(
    db: &Db,
    workspace: &WorkspaceId,
    only_of_actor: Option<&ActorId>,
    request: PageRequest,
) -> Result<Page<KeySummary>> {
    let after = request.cursor.unwrap_or_default();
    let mut page = PageBuilder::new(request.limit, 100);
    for key in keys::list(db, workspace, only_of_actor, &after, page.rows_to_fetch()).await? {
        page.push(key.id.to_string(), KeySummary::from(key));
    }
    Ok(page.finish())
}

pub static REVOKE_KEY: Operation<RevokeKey, RevokedKey> = define(
    "revoke_key",
    Role::Admin,
    Effect::Replaces,
    "Revoke an API key or cut off a connected client, at once and for good.",
)
.not_over_mcp()
.changes(&revoke_key);

pub static REVOKE_OWN_KEY: Operation<RevokeKey, RevokedKey> =
    define("revoke_own_key", Role::Viewer, Effect::Replaces, "Revoke one of one's own keys.")
        .only_in_person()
        .changes(&revoke_key);

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct RevokeKey {
    /// Its id or name.
    pub key: String,
    /// Another workspace than the key's own, by id or name. For the operator only.
    pub workspace: Option<String>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct RevokedKey {
    pub id: KeyId,
    pub name: String,
}

/// This serves both operations, because `keys::revoke` itself decides whose keys the caller may revoke.
async fn revoke_key(context: OperationContext, arguments: RevokeKey) -> Result<Change<RevokedKey>> {
    let workspace = resolve_workspace(&context, arguments.workspace).await?;
    Ok(Change::in_workspace(workspace, move |tx, workspace| async move {
        let (id, name) = keys::revoke(&tx, &workspace, &arguments.key, &context.caller).await?;
        let revoked = RevokedKey { id: id.clone(), name: name.clone() };
        Ok(Audited::new(revoked, AuditTarget::Key { id, name, role: None }))
    }))
}
