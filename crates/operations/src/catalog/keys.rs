//! API keys: a service's, a person's own, and those that stand for connected apps. None of these is an MCP tool.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use synapse_accounts::keys::{self, Key, NewKey};
use synapse_accounts::{Role, workspaces};
use synapse_base::{Result, Timestamp, refuse};

use super::administration::{Page, PageIn, Where};
use crate::operation::{Call, Change};
use crate::paging::PageRequest;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Create {
    name: String,
    /// Default: builder; in a workspace with a plan, runner.
    role: Option<Role>,
    /// Makes the default builder.
    #[serde(default)]
    can_build: bool,
    #[serde(flatten)]
    place: Where,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Created {
    id: String,
    key: String,
    role: Role,
}

fn created(NewKey { id, secret }: NewKey, name: &str, role: Role) -> (Created, Value) {
    let audited = json!({"type": "key", "id": id, "name": name, "role": role});
    (Created { id, key: secret, role }, audited)
}

pub(super) async fn create(call: Call, Create { name, role, can_build, place }: Create) -> Result<Change<Created>> {
    let workspace = workspaces::get(call.store(), &place.resolve(&call).await?).await?;
    let usual = if can_build { Role::Builder } else { workspace.usual_key_role() };
    let (role, most) = (role.unwrap_or(usual), call.caller.role.min(Role::Owner));
    if role > most {
        refuse!(Forbidden, "This key can make keys up to the role {most}, not {role}.");
    }
    if can_build && role < Role::Builder {
        refuse!(InvalidArguments, "The role {role} does not build. Give `role` or `can_build`, not both.");
    }
    let within = workspace.id.clone();
    let change = Change::new(move |tx| async move {
        Ok(created(keys::create_service_key(&tx, &workspace.id, &call.caller, &name, role).await?, &name, role))
    });
    Ok(change.within(within))
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct CreateOwn {
    name: String,
    #[serde(default)]
    can_build: bool,
}

pub(super) async fn create_own(call: Call, CreateOwn { name, can_build }: CreateOwn) -> Result<Change<Created>> {
    let role = call.caller.role.min(if can_build { Role::Builder } else { Role::Runner });
    Ok(Change::new(move |tx| async move {
        Ok(created(keys::create_personal_key(&tx, &call.caller, &name, role).await?, &name, role))
    }))
}

fn listed(key: Key) -> Value {
    let time = |time: Option<Timestamp>| time.map(|time| time.to_string());
    json!({
        "id": key.id,
        "name": key.name,
        "role": key.role,
        "person": key.person,
        "starts_with": key.granted.is_none().then_some(key.secret_start),
        "granted": key.granted.map(|granted| granted.0),
        "created_at": key.created_at.to_string(),
        "last_used_at": time(key.last_used_at),
        "revoked_at": time(key.revoked_at),
    })
}

pub(super) async fn list(call: Call, PageIn { place, page }: PageIn) -> Result<Page> {
    let (workspace, rows) = (place.resolve(&call).await?, page.rows(100));
    Ok(Page::of(
        rows,
        keys::list(call.store(), &workspace, None, page.cursor().unwrap_or_default(), rows)
            .await?
            .into_iter()
            .map(listed),
    ))
}

pub(super) async fn list_own(call: Call, page: PageRequest) -> Result<Page> {
    let (own, rows) = (Some(&*call.caller.actor.id), page.rows(100));
    Ok(Page::of(
        rows,
        keys::list(call.store(), call.workspace(), own, page.cursor().unwrap_or_default(), rows)
            .await?
            .into_iter()
            .map(listed),
    ))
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

pub(super) async fn revoke(call: Call, RevokeKey { key, place }: RevokeKey) -> Result<Change<RevokedKey>> {
    let workspace = place.resolve(&call).await?;
    let within = workspace.clone();
    let change = Change::new(move |tx| async move {
        let (id, name) = keys::revoke(&tx, &workspace, &key, &call.caller).await?;
        let audited = json!({"type": "key", "id": id, "name": name});
        Ok((RevokedKey { id, name }, audited))
    });
    Ok(change.within(within))
}
