//! A workspace's own keys to model providers. None of these is an MCP tool.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use synapse_accounts::Role;
use synapse_accounts::workspaces::{self, OwnProvider};
use synapse_base::words::{name_fault, quote};
use synapse_base::{Result, refuse};
use synapse_engine::OwnAccess;
use synapse_store::WorkspaceId;

use super::administration::{NamedIn, Page, PageIn};
use crate::operation::{Call, Change};

const KEY_BYTES: usize = 4_096;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Set {
    #[serde(flatten)]
    provider: NamedIn,
    key: Option<String>,
    /// In place of its public address, until the provider is deleted. For the operator only.
    url: Option<String>,
    /// Makes this model of the provider the workspace's default.
    model: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Changed {
    name: String,
    default_model: String,
}

pub(super) async fn set(call: Call, Set { provider, key, url, model }: Set) -> Result<Change<Changed>> {
    let (workspace, name) = (provider.place.resolve(&call).await?, provider.name.to_lowercase());
    let [key, url, model] =
        [key, url, model].map(|text| text.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty()));
    // Calls to models do not pass the guard, so only the operator aims them.
    if url.is_some() && call.caller.role < Role::Operator {
        refuse!(Forbidden, "Only the operator can give a provider another address. Leave `url` out.");
    }
    if key.as_ref().is_some_and(|key| key.len() > KEY_BYTES || !key.bytes().all(|byte| byte.is_ascii_graphic())) {
        refuse!(InvalidArguments, "A key is one word of at most {KEY_BYTES} ASCII characters. Paste the key alone.");
    }
    if let Some(fault) = model.as_deref().and_then(name_fault) {
        refuse!(InvalidArguments, "`model` {fault}.");
    }
    // A new key for a gateway must not go to the provider's public address.
    let earlier = workspaces::get(call.store(), &workspace).await?.providers.0.remove(&name).filter(|_| key.is_some());
    let url = url.or(earlier.and_then(|earlier| earlier.url));
    let own = call.engine.models.seal(&workspace, OwnAccess { provider: &name, key, url: url.as_deref() })?;
    let model = model.map(|model| format!("{name}/{}", model.trim_start_matches(&format!("{name}/"))));
    Ok(change(call, workspace, name, Some(own), model))
}

pub(super) async fn delete(call: Call, NamedIn { name, place }: NamedIn) -> Result<Change<Changed>> {
    let workspace = place.resolve(&call).await?;
    Ok(change(call, workspace, name.to_lowercase(), None, None))
}

fn change(
    call: Call,
    id: WorkspaceId,
    name: String,
    new: Option<OwnProvider>,
    model: Option<String>,
) -> Change<Changed> {
    let within = id.clone();
    let change = Change::new(move |tx| async move {
        let mut workspace = workspaces::get(&tx, &id).await?;
        let providers = &mut workspace.providers.0;
        let audited = json!({"type": "provider", "name": name, "host": new.as_ref().and_then(|new| new.url.as_deref()).map(super::apps::host_of)});
        match (providers.remove(&name), new) {
            (None, None) => {
                refuse!(NotFound, "The workspace has no provider {}. See `synapse providers list`.", quote(&name))
            }
            (_, None) => _ = workspace.default_model.take_if(|model| model.starts_with(&format!("{name}/"))),
            (_, Some(new)) => _ = providers.insert(name.clone(), new),
        }
        workspace.default_model = model.or(workspace.default_model);
        workspaces::set_default_model(&tx, &id, workspace.default_model.as_deref()).await?;
        let default_model = call.engine.models.default_model(&workspace).into();
        workspaces::set_providers(&tx, &id, workspace.providers.0).await?;
        Ok((Changed { name, default_model }, audited))
    });
    change.within(within)
}

pub(super) async fn list(call: Call, PageIn { place, .. }: PageIn) -> Result<Page> {
    let workspace = workspaces::get(call.store(), &place.resolve(&call).await?).await?;
    let item = |(name, own): (&String, &OwnProvider)| {
        let default_model = workspace.default_model.as_ref().and_then(|model| model.strip_prefix(&format!("{name}/")));
        let url = own.url.clone().or_else(|| call.engine.models.lent_origin(&workspace, name));
        json!({"id": name, "name": name, "url": url, "default_model": default_model, "has_key": own.sealed_key.is_some()})
    };
    Ok(Page::whole(workspace.providers.0.iter().map(item)))
}
