//! Which models a workspace may use: those of its own providers, and those that it is lent.

use std::borrow::Cow;
use std::time::Duration;

use synapse_accounts::Workspace;
use synapse_accounts::credits::Used;
use synapse_accounts::workspaces::OwnProvider;
use synapse_base::conversation::{Conversation, Reply};
use synapse_base::words::quote;
use synapse_base::{Code, Error, Result, json};
use synapse_models::{Models, OwnAccess, Prices, Providers, Target, Tokens};
use synapse_secrets::SecretKey;
use synapse_store::WorkspaceId;
use synapse_workflow::CALLER_MODEL;

pub struct ModelAccess {
    lent: Providers,
    lent_default: Option<String>,
    prices: Prices,
    key: SecretKey,
    client: Models,
}

pub(crate) fn is_caller(model: &str) -> bool {
    model.eq_ignore_ascii_case(CALLER_MODEL)
}

/// A key opens only for the address that it was given for.
fn binding(workspace: &WorkspaceId, provider: &str, url: Option<&str>) -> String {
    json::to_text(&("provider", workspace.to_string(), provider, url))
}

impl ModelAccess {
    /// Without a `default_model`, it is that of the first provider with a key.
    pub fn new(lent: Providers, prices: Prices, default_model: Option<String>, key: SecretKey) -> Result<Self, String> {
        let lent_default = default_model.or_else(|| lent.first_default_model());
        if let Some(model) = lent_default.as_ref().filter(|model| !is_caller(model)) {
            lent.resolve(model).map_err(|why| format!("SYNAPSE_DEFAULT_MODEL cannot be used: {why}."))?;
        }
        Ok(Self { lent, lent_default, prices, key, client: Models::default() })
    }

    /// The one that the workspace chose, or the one that it is lent, or its first provider's, or `caller`.
    pub fn default_model(&self, workspace: &Workspace) -> Cow<'_, str> {
        let own = &workspace.providers.0;
        let chosen = workspace.default_model.clone();
        let lent = self.lent_default.as_deref().filter(|_| workspace.lent_providers);
        let first = || Providers::default_model_among(|name| own.contains_key(name));
        chosen.map(Cow::from).or(lent.map(Cow::from)).or_else(|| first().map(Cow::from)).unwrap_or(CALLER_MODEL.into())
    }

    /// Checks a workspace's own provider, and seals its key.
    pub fn seal(&self, workspace: &WorkspaceId, access: OwnAccess<'_>) -> Result<OwnProvider> {
        let (provider, url) = (access.provider, access.url);
        let sealed_key =
            access.key.as_ref().map(|key| self.key.seal(key, &binding(workspace, provider, url))).transpose()?;
        Providers::default().set(access).map_err(|why| Error::new(Code::InvalidArguments, why))?;
        Ok(OwnProvider { url: url.map(String::from), sealed_key })
    }

    /// Where the workspace's own key goes when it has no address of its own, if not to the public one.
    pub fn lent_origin(&self, workspace: &Workspace, provider: &str) -> Option<String> {
        self.lent.own_origin(provider).filter(|_| workspace.lent_providers)
    }

    fn target(&self, workspace: &Workspace, model: &str) -> Result<Target, String> {
        let mut providers = if workspace.lent_providers { Cow::Borrowed(&self.lent) } else { Cow::default() };
        for (provider, OwnProvider { url, sealed_key, .. }) in &workspace.providers.0 {
            let open = |sealed: &String| {
                let key = self.key.open(sealed, &binding(&workspace.id, provider, url.as_deref()));
                key.ok_or_else(|| {
                    format!("the key for {provider} was encrypted with another SYNAPSE_SECRET_KEY; set it again")
                })
            };
            providers.to_mut().set(OwnAccess {
                provider,
                key: sealed_key.as_ref().map(open).transpose()?,
                url: url.as_deref(),
            })?;
        }
        providers.resolve(model)
    }

    /// As PROVIDER/NAME, however it was written.
    pub(crate) fn full_name(&self, workspace: &Workspace, model: &str) -> String {
        self.target(workspace, model).map_or(model.into(), |target| target.full_name())
    }

    /// Why `model` could not be called. A cost limit cannot be kept without a price.
    pub fn problem(&self, workspace: &Workspace, model: &str, cost_is_limited: bool) -> Option<String> {
        match self.target(workspace, model) {
            _ if is_caller(model) => None,
            Ok(target) if cost_is_limited && self.prices.usd(&target, Tokens::default()).is_none() => Some(format!(
                "the cost limit needs the price of {}. Add it to SYNAPSE_MODEL_PRICES, or remove the limit",
                quote(model)
            )),
            resolved => resolved.err(),
        }
    }

    /// A reply that is of no use, or that never comes, adds to `spent` all the same.
    pub(crate) async fn complete(
        &self,
        workspace: &Workspace,
        model: &str,
        conversation: Conversation,
        time: Duration,
        spent: &mut Tokens,
    ) -> Result<Reply, String> {
        let target = self.target(workspace, model).map_err(|why| format!("The model cannot be called: {why}."))?;
        self.client.complete(&target, conversation, time, spent).await
    }

    pub(crate) fn priced(&self, workspace: &Workspace, model: &str, tokens: Tokens) -> Used {
        let usd = self.target(workspace, model).ok().and_then(|target| self.prices.usd(&target, tokens));
        Used { input_tokens: tokens.input, output_tokens: tokens.output, is_estimated: tokens.is_estimated, usd }
    }
}
