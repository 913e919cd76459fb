//! A workspace's own keys to model providers. None of these operations is an MCP tool.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use synapse_accounts::{Role, Workspace, workspaces};
use synapse_base::limits::PROVIDER_KEY_BYTES;
use synapse_base::words::{name_fault, quote};
use synapse_base::{Result, refuse};
use synapse_model_access::OwnAccess;
use synapse_store::Tx;

use super::common::{NameInWorkspace, PageInWorkspace, host_of, resolve_workspace, trimmed};
use crate::pipeline::{AuditTarget, Audited, Change, Effect, Existing, Operation, OperationContext, Page, define};

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct ChangedProvider {
    pub name: String,
    /// The workspace's default model after the change.
    pub default_model: String,
}

pub static SET_PROVIDER: Operation<SetProvider, ChangedProvider> = define(
    "set_provider",
    Role::Admin,
    Effect::Replaces,
    "Store the workspace's own key to a model provider. It is never shown again.",
)
.not_over_mcp()
.changes(&set_provider);

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct SetProvider {
    pub name: String,
    /// Another workspace than the key's own, by id or name. For the operator only.
    pub workspace: Option<String>,
    pub key: Option<String>,
    /// In place of its public address, until the provider is deleted. For the operator only.
    pub url: Option<String>,
    /// Makes this model of the provider the workspace's default.
    pub model: Option<String>,
}

async fn set_provider(context: OperationContext, arguments: SetProvider) -> Result<Change<ChangedProvider>> {
    let workspace = resolve_workspace(&context, arguments.workspace).await?;
    let name = arguments.name.to_lowercase();
    let key = trimmed(arguments.key);
    let mut url = trimmed(arguments.url);
    let model = trimmed(arguments.model);
    // Calls to models do not pass the guard, so only the operator may say where they go.
    if url.is_some() && context.caller.role < Role::Operator {
        refuse!(Forbidden, "Only the operator can give a provider another address. Leave `url` out.");
    }
    if let Some(key) = &key
        && (key.len() > PROVIDER_KEY_BYTES || !key.bytes().all(|byte| byte.is_ascii_graphic()))
    {
        refuse!(
            InvalidArguments,
            "A key is one word of at most {PROVIDER_KEY_BYTES} ASCII characters. Paste the key alone."
        );
    }
    if let Some(fault) = model.as_deref().and_then(name_fault) {
        refuse!(InvalidArguments, "`model` {fault}.");
    }
    // A new key for a gateway must not go to the provider's public address, so the earlier address stays.
    if key.is_some() && url.is_none() {
        let earlier = workspaces::get(context.store(), &workspace).await?.providers.0.remove(&name);
        url = earlier.and_then(|earlier| earlier.url);
    }
    let provider = context.services.models.seal(&workspace, OwnAccess { provider: &name, key, url: url.as_deref() })?;
    Ok(Change::in_workspace(workspace, move |tx, workspace_id| async move {
        let target = AuditTarget::Provider { name: name.clone(), host: provider.url.as_deref().map(host_of) };
        let mut workspace = workspaces::get(&tx, &workspace_id).await?;
        let replaced = workspace.providers.0.insert(name.clone(), provider);
        if let Some(guard) = &context.replace_guard
            && replaced.is_some_and(|replaced| replaced.sealed_key.is_some())
        {
            guard.note(Existing::named("provider", &name, "its key"));
        }
        if let Some(model) = model {
            let prefix = format!("{name}/");
            workspace.default_model = Some(if model.starts_with(&prefix) { model } else { prefix + &model });
        }
        Ok(Audited::new(save(&context, &tx, workspace, name).await?, target))
    }))
}

pub static DELETE_PROVIDER: Operation<NameInWorkspace, ChangedProvider> =
    define("delete_provider", Role::Admin, Effect::Deletes, "Delete the workspace's key to a provider, at once.")
        .not_over_mcp()
        .changes(&delete_provider);

async fn delete_provider(context: OperationContext, arguments: NameInWorkspace) -> Result<Change<ChangedProvider>> {
    let workspace = resolve_workspace(&context, arguments.workspace).await?;
    let name = arguments.name.to_lowercase();
    Ok(Change::in_workspace(workspace, move |tx, workspace_id| async move {
        let mut workspace = workspaces::get(&tx, &workspace_id).await?;
        if workspace.providers.0.remove(&name).is_none() {
            refuse!(NotFound => ListProviders, "The workspace has no provider {}.", quote(&name));
        }
        if default_model_of(&workspace, &name).is_some() {
            workspace.default_model = None;
        }
        let target = AuditTarget::Provider { name: name.clone(), host: None };
        Ok(Audited::new(save(&context, &tx, workspace, name).await?, target))
    }))
}

/// Saves the providers and the default model that `workspace` has now.
async fn save(context: &OperationContext, tx: &Tx, workspace: Workspace, name: String) -> Result<ChangedProvider> {
    workspaces::set_default_model(tx, &workspace.id, workspace.default_model.as_deref()).await?;
    let default_model = context.services.models.default_model(&workspace).into();
    workspaces::set_providers(tx, &workspace.id, workspace.providers.0).await?;
    Ok(ChangedProvider { name, default_model })
}

/// The name of the workspace's default model, if that is one of `provider`.
fn default_model_of<'w>(workspace: &'w Workspace, provider: &str) -> Option<&'w str> {
    workspace.default_model.as_deref()?.strip_prefix(provider)?.strip_prefix('/')
}

pub static LIST_PROVIDERS: Operation<PageInWorkspace, Page<ProviderSummary>> =
    define("list_providers", Role::Admin, Effect::Reads, "List the workspace's own providers, without their keys.")
        .not_over_mcp()
        .calls(&list_providers);

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct ProviderSummary {
    /// A provider's id is its name.
    pub id: String,
    pub name: String,
    pub url: Option<String>,
    /// The workspace's default model, if that is one of this provider.
    pub default_model: Option<String>,
    pub has_key: bool,
}

/// There are few providers, so they always fit one page.
async fn list_providers(context: OperationContext, arguments: PageInWorkspace) -> Result<Page<ProviderSummary>> {
    let workspace_id = resolve_workspace(&context, arguments.workspace).await?;
    let workspace = workspaces::get(context.store(), &workspace_id).await?;
    Ok(Page::whole(workspace.providers.0.iter().map(|(name, provider)| ProviderSummary {
        id: name.clone(),
        name: name.clone(),
        url: provider.url.clone().or_else(|| context.services.models.lent_origin(&workspace, name)),
        default_model: default_model_of(&workspace, name).map(String::from),
        has_key: provider.sealed_key.is_some(),
    })))
}
