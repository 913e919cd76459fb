//! Keys, variables, workspaces and the audit log. None of these is an MCP tool.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use synapse_accounts::{Isolation, Role, Workspace, audit, keys, workspaces};
use synapse_base::words::quote;
use synapse_base::{Result, Timestamp, refuse};
use synapse_store::WorkspaceId;
use synapse_tools::variables::{self, Variable};

use crate::operation::{Call, Change};
use crate::paging::{PageRequest, page};

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Where {
    /// Another workspace than the key's own, by id or name. For the operator only.
    workspace: Option<String>,
}

impl Where {
    pub(super) async fn resolve(&self, call: &Call) -> Result<WorkspaceId> {
        let own = &call.caller.workspace;
        match self.workspace.as_deref().filter(|named| *named != own.name && *named != own.id.to_string()) {
            None => Ok(own.id.clone()),
            Some(_) if call.caller.role < Role::Operator => {
                refuse!(Forbidden, "Only the operator can act on another workspace.")
            }
            Some(named) => match workspaces::find(call.store(), named).await? {
                Some(workspace) => Ok(workspace.id),
                None => refuse!(NotFound, "There is no workspace {}. See `synapse workspaces list`.", quote(named)),
            },
        }
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct PageIn {
    #[serde(flatten)]
    pub(super) place: Where,
    #[serde(flatten)]
    pub(super) page: PageRequest,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct NamedIn {
    pub(super) name: String,
    #[serde(flatten)]
    pub(super) place: Where,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Page {
    items: Vec<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
}

impl Page {
    /// Each item's `id` is its cursor.
    pub(crate) fn of(rows: u32, items: impl Iterator<Item = Value>) -> Self {
        let (items, next_cursor) =
            page(rows, items.map(|item| (item["id"].as_str().unwrap_or_default().to_owned(), item)));
        Self { items, next_cursor }
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct CreateKey {
    name: String,
    /// Default: builder.
    role: Option<Role>,
    #[serde(flatten)]
    place: Where,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct CreatedKey {
    id: String,
    key: String,
    role: Role,
}

pub(super) async fn create_key(call: Call, CreateKey { name, role, place }: CreateKey) -> Result<Change<CreatedKey>> {
    let (workspace, role) = (place.resolve(&call).await?, role.unwrap_or(Role::Builder));
    let most = call.caller.role.min(Role::Owner);
    if role > most {
        refuse!(Forbidden, "This key can make keys up to the role {most}, not {role}.");
    }
    let within = workspace.clone();
    let change = Change::new(move |tx| async move {
        let key = keys::create_service_key(&tx, &workspace, &name, role).await?;
        let audited = json!({"type": "key", "id": key.id, "name": name, "role": role});
        Ok((CreatedKey { id: key.id, key: key.secret, role }, audited))
    });
    Ok(change.within(within))
}

pub(super) async fn list_keys(call: Call, PageIn { place, page }: PageIn) -> Result<Page> {
    let rows = page.rows(100);
    let keys = keys::list(call.store(), &place.resolve(&call).await?, page.cursor().unwrap_or_default(), rows).await?;
    let time = |time: Option<Timestamp>| time.map(|time| time.to_string());
    let items = keys.into_iter().map(|key| {
        json!({
            "id": key.id,
            "name": key.name,
            "role": key.role,
            "starts_with": key.secret_start,
            "created_at": key.created_at.to_string(),
            "last_used_at": time(key.last_used_at),
            "revoked_at": time(key.revoked_at),
        })
    });
    Ok(Page::of(rows, items))
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct RevokeKey {
    /// Its id or name.
    key: String,
    #[serde(flatten)]
    place: Where,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct RevokedKey {
    id: String,
    name: String,
}

pub(super) async fn revoke_key(call: Call, RevokeKey { key, place }: RevokeKey) -> Result<Change<RevokedKey>> {
    let workspace = place.resolve(&call).await?;
    let within = workspace.clone();
    let change = Change::new(move |tx| async move {
        let (id, name) = keys::revoke(&tx, &workspace, &key, &call.caller).await?;
        let audited = json!({"type": "key", "id": id, "name": name});
        Ok((RevokedKey { id, name }, audited))
    });
    Ok(change.within(within))
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct SetVariable {
    name: String,
    value: String,
    /// Where it may be sent: host names or addresses, each perhaps with a port.
    hosts: Vec<String>,
    #[serde(flatten)]
    place: Where,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct ChangedVariable {
    name: String,
}

pub(super) async fn set_variable(call: Call, set: SetVariable) -> Result<Change<ChangedVariable>> {
    let workspace = set.place.resolve(&call).await?;
    let variable = Variable::seal(&call.engine.tools.key, &workspace, set.name.clone(), &set.value, &set.hosts)?;
    let (within, audited) =
        (workspace.clone(), json!({"type": "variable", "name": set.name, "hosts": variable.hosts.0}));
    let change = Change::new(move |tx| async move {
        variable.save(&tx, &workspace).await.map(|()| (ChangedVariable { name: set.name }, audited))
    });
    Ok(change.within(within))
}

pub(super) async fn list_variables(call: Call, PageIn { place, page }: PageIn) -> Result<Page> {
    let (workspace, rows) = (place.resolve(&call).await?, page.rows(100));
    let variables = variables::list(call.store(), &workspace, page.cursor().unwrap_or_default(), rows).await?;
    let item = |Variable { name, hosts, updated_at, .. }| json!({"id": name, "name": name, "hosts": hosts.0, "updated_at": updated_at.to_string()});
    Ok(Page::of(rows, variables.into_iter().map(item)))
}

pub(super) async fn delete_variable(call: Call, NamedIn { name, place }: NamedIn) -> Result<Change<ChangedVariable>> {
    let workspace = place.resolve(&call).await?;
    let (within, audited) = (workspace.clone(), json!({"type": "variable", "name": name}));
    let change = Change::new(move |tx| async move {
        variables::delete(&tx, &workspace, &name).await.map(|()| (ChangedVariable { name }, audited))
    });
    Ok(change.within(within))
}

pub(super) async fn list_audit_log(call: Call, PageIn { place, page }: PageIn) -> Result<Page> {
    let rows = page.rows(50);
    let entries = audit::list(call.store(), &place.resolve(&call).await?, page.cursor(), rows).await?;
    let items = entries.into_iter().map(|entry| {
        json!({
            "id": entry.id,
            "at": entry.at.to_string(),
            "actor": {"id": entry.actor_id, "name": entry.actor_name, "key_id": entry.key_id},
            "action": entry.action,
            "metadata": entry.metadata.0,
        })
    });
    Ok(Page::of(rows, items))
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct CreateWorkspace {
    name: String,
    #[serde(default)]
    isolation: Isolation,
    /// Let it use the provider keys and private hosts of the server's environment.
    #[serde(default)]
    lend_providers: bool,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct WorkspaceResult {
    id: String,
    name: String,
    isolation: Isolation,
    lend_providers: bool,
}

impl From<Workspace> for WorkspaceResult {
    fn from(Workspace { id, name, isolation, lent_providers, .. }: Workspace) -> Self {
        Self { id: id.to_string(), name, isolation, lend_providers: lent_providers }
    }
}

pub(super) async fn create_workspace(_: Call, new: CreateWorkspace) -> Result<Change<WorkspaceResult>> {
    Ok(Change::new(move |tx| async move {
        let created =
            WorkspaceResult::from(workspaces::create(&tx, new.name, new.isolation, new.lend_providers).await?);
        let audited = json!({"type": "workspace", "id": created.id, "name": created.name});
        Ok((created, audited))
    }))
}

pub(super) async fn list_workspaces(call: Call, page: PageRequest) -> Result<Page> {
    let rows = page.rows(100);
    let workspaces = workspaces::list(call.store(), page.cursor().unwrap_or_default(), rows).await?;
    Ok(Page::of(rows, workspaces.into_iter().map(|workspace| json!(WorkspaceResult::from(workspace)))))
}
