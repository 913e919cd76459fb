//! Which models a workspace may use.

use std::time::Duration;

use synapse_accounts::Workspace;
use synapse_base::words::quote;
use synapse_models::{Models, Prices, Providers, Target};
use synapse_workflow::machine::Usage;
use synapse_workflow::{CALLER_MODEL, Plan};

pub struct ModelAccess {
    providers: Providers,
    prices: Prices,
    default_model: String,
    client: Models,
}

impl ModelAccess {
    /// Without a `default_model`, it is that of the first provider with a key, or else `caller`.
    pub fn new(providers: Providers, prices: Prices, default_model: Option<String>) -> Result<Self, String> {
        let default_model = default_model.or_else(|| providers.first_default_model()).unwrap_or(CALLER_MODEL.into());
        if !default_model.eq_ignore_ascii_case(CALLER_MODEL) {
            providers.resolve(&default_model).map_err(|why| format!("SYNAPSE_DEFAULT_MODEL cannot be used: {why}."))?;
        }
        Ok(Self { providers, prices, default_model, client: Models::default() })
    }

    pub fn default_model(&self, workspace: &Workspace) -> &str {
        if workspace.lent_providers { &self.default_model } else { CALLER_MODEL }
    }

    fn target(&self, workspace: &Workspace, model: &str) -> Result<Target, String> {
        if workspace.lent_providers { self.providers.resolve(model) } else { Providers::default().resolve(model) }
    }

    /// Why steps of `plan` could not call their models. A cost limit cannot be kept without a price.
    pub(crate) fn blockers(&self, workspace: &Workspace, plan: &Plan, cost_is_limited: bool) -> Vec<String> {
        let problem = |model: &str| match self.target(workspace, model) {
            _ if model.eq_ignore_ascii_case(CALLER_MODEL) => None,
            Ok(target) if cost_is_limited && self.prices.usd(&target, 0, 0).is_none() => Some(format!(
                "the cost limit needs the price of {}. Add it to SYNAPSE_MODEL_PRICES, or remove the limit",
                quote(model)
            )),
            resolved => resolved.err(),
        };
        let default_model = self.default_model(workspace);
        let steps = plan.steps().filter(|step| step.uses_model());
        steps
            .filter_map(|step| Some((step, problem(step.model.as_deref().unwrap_or(default_model))?)))
            .map(|(step, problem)| format!("Step {}: {problem}.", quote(&step.id)))
            .collect()
    }

    pub(crate) async fn complete(
        &self,
        workspace: &Workspace,
        model: &str,
        prompt: &str,
        time: Duration,
    ) -> Result<(Result<String, String>, Usage), String> {
        let target = self.target(workspace, model).map_err(|why| format!("The model cannot be called: {why}."))?;
        let reply = self.client.complete(&target, prompt, time).await?;
        let usd = self.prices.usd(&target, reply.input_tokens, reply.output_tokens).unwrap_or_default();
        Ok((reply.text, Usage { input_tokens: reply.input_tokens, output_tokens: reply.output_tokens, usd }))
    }
}
