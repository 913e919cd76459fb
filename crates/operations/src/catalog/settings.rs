//! The workspace's default model and its webhook for announcements.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use synapse_accounts::{Workspace, workspaces};
use synapse_base::words::name_fault;
use synapse_base::{Result, refuse};

use super::memories::Nothing;
use crate::operation::{Call, Change};

#[derive(Serialize, JsonSchema)]
pub(super) struct Settings {
    knowledge: bool,
    /// The one in use.
    default_model: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    chosen_model: Option<String>,
    /// The host of the webhook.
    #[serde(skip_serializing_if = "Option::is_none")]
    announces_to: Option<String>,
    /// Why the last announcement failed, if it did.
    #[serde(skip_serializing_if = "Option::is_none")]
    announcement_problem: Option<String>,
}

fn shown(call: &Call, workspace: Workspace) -> Settings {
    let default_model = call.engine.models.default_model(&workspace).into();
    let (announces_to, problem) = workspace.announcer.map(|to| (to.0.host, to.0.problem)).unzip();
    let (knowledge, chosen_model) = (workspace.has_knowledge, workspace.default_model);
    Settings { knowledge, default_model, chosen_model, announces_to, announcement_problem: problem.flatten() }
}

pub(super) async fn get(call: Call, _: Nothing) -> Result<Settings> {
    Ok(shown(&call, call.caller.workspace.clone()))
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Model {
    /// PROVIDER/NAME or `caller`. Left out, the server chooses.
    model: Option<String>,
}

pub(super) async fn set_default_model(call: Call, Model { model }: Model) -> Result<Change<Settings>> {
    let model = model.map(|model| model.trim().to_owned()).filter(|model| !model.is_empty());
    let problem =
        |model: &str| name_fault(model).or_else(|| call.engine.models.problem(&call.caller.workspace, model, false));
    if let Some(problem) = model.as_deref().and_then(problem) {
        refuse!(InvalidArguments, "`model` cannot be used: {problem}.");
    }
    Ok(Change::new(move |tx| async move {
        workspaces::set_default_model(&tx, call.workspace(), model.as_deref()).await?;
        Ok((
            shown(&call, workspaces::get(&tx, call.workspace()).await?),
            json!({"type": "default_model", "model": model}),
        ))
    }))
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Announce {
    /// Left out, announcing stops.
    url: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Announcing {
    /// For checking signatures. It is shown this once.
    #[serde(skip_serializing_if = "Option::is_none")]
    secret: Option<String>,
}

pub(super) async fn set_announcements(call: Call, Announce { url }: Announce) -> Result<Change<Announcing>> {
    let new =
        url.filter(|url| !url.is_empty()).map(|url| call.engine.tools.new_announcer(&call.caller.workspace, &url));
    let (announcer, secret) = new.transpose()?.unzip();
    Ok(Change::new(move |tx| async move {
        workspaces::set_announcer(&tx, call.workspace(), announcer.as_ref()).await?;
        Ok((Announcing { secret }, json!({"type": "announcements", "host": announcer.map(|to| to.host)})))
    }))
}
