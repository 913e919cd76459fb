//! The workspace's default model, and its webhook for announcements.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use synapse_accounts::{Role, Workspace, workspaces};
use synapse_base::words::{name_fault, quote};
use synapse_base::{Code, Problem, Result};

use super::common::{NoArguments, trimmed};
use crate::pipeline::{AuditTarget, Audited, Change, Effect, Existing, Operation, OperationContext, define, non_empty};

#[derive(Clone, Serialize, JsonSchema)]
pub struct WorkspaceSettings {
    pub knowledge: bool,
    /// The model that is in use.
    pub default_model: String,
    /// The model that the workspace chose, if it did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub chosen_model: Option<String>,
    /// The host of the webhook.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub announces_to: Option<String>,
    /// Why the last announcement failed, if it did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub announcement_problem: Option<String>,
}

impl WorkspaceSettings {
    fn of(context: &OperationContext, workspace: &Workspace) -> Self {
        let announcer = workspace.announcer.as_ref().map(|announcer| &announcer.0);
        Self {
            knowledge: workspace.has_knowledge,
            default_model: context.services.models.default_model(workspace).into(),
            chosen_model: workspace.default_model.clone(),
            announces_to: announcer.map(|announcer| announcer.host.clone()),
            announcement_problem: announcer.and_then(|announcer| announcer.problem.clone()),
        }
    }
}

pub static GET_SETTINGS: Operation<NoArguments, WorkspaceSettings> =
    define("get_settings", Role::Viewer, Effect::Reads, "Read the workspace's settings.")
        .not_over_mcp()
        .calls(&get_settings);

async fn get_settings(context: OperationContext, _: NoArguments) -> Result<WorkspaceSettings> {
    Ok(WorkspaceSettings::of(&context, context.workspace()))
}

pub static SET_DEFAULT_MODEL: Operation<SetDefaultModel, WorkspaceSettings> =
    define("set_default_model", Role::Admin, Effect::Writes, "Choose the model for steps and agents that name none.")
        .not_over_mcp()
        .changes(&set_default_model);

#[derive(Clone, Default, Deserialize, JsonSchema)]
pub struct SetDefaultModel {
    /// PROVIDER/NAME or `caller`. Left out, the server chooses.
    pub model: Option<String>,
}

async fn set_default_model(context: OperationContext, arguments: SetDefaultModel) -> Result<Change<WorkspaceSettings>> {
    let model = trimmed(arguments.model);
    if let Some(model) = &model {
        let problem = name_fault(model)
            .map(Problem::from)
            .or_else(|| context.services.models.problem(context.workspace(), model));
        if let Some(problem) = problem {
            return Err(problem.in_sentence("`model` cannot be used: ").into_error(Code::InvalidArguments));
        }
    }
    Ok(Change::new(move |tx| async move {
        workspaces::set_default_model(&tx, context.workspace_id(), model.as_deref()).await?;
        let workspace = workspaces::get(&tx, context.workspace_id()).await?;
        Ok(Audited::new(WorkspaceSettings::of(&context, &workspace), AuditTarget::DefaultModel { model }))
    }))
}

pub static SET_ANNOUNCEMENTS: Operation<SetAnnouncements, AnnouncementSecret> = define(
    "set_announcements",
    Role::Admin,
    Effect::Replaces,
    "Have each new question and failed run announced to a webhook, with a new signing secret.",
)
.not_over_mcp()
.changes(&set_announcements);

#[derive(Clone, Default, Deserialize, JsonSchema)]
pub struct SetAnnouncements {
    /// Left out, announcing stops.
    pub url: Option<String>,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct AnnouncementSecret {
    /// The receiver checks signatures with this. It is shown only this once.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret: Option<String>,
}

async fn set_announcements(
    context: OperationContext,
    arguments: SetAnnouncements,
) -> Result<Change<AnnouncementSecret>> {
    // A form without an address says that it stops announcing, so its sender need not be asked.
    let may_surprise = arguments.url.is_some();
    let new =
        non_empty(arguments.url).map(|url| context.services.announcements.new_announcer(context.workspace(), &url));
    let (announcer, secret) = new.transpose()?.unzip();
    Ok(Change::new(move |tx| async move {
        if may_surprise
            && let Some(guard) = &context.replace_guard
            && let Some(current) = workspaces::get(&tx, context.workspace_id()).await?.announcer
        {
            let host = &current.0.host;
            guard.note(Existing {
                key: Existing::key_by_name("announcements", host),
                loss: format!("The announcements to {}, with their secret", quote(host)),
            });
        }
        workspaces::set_announcer(&tx, context.workspace_id(), announcer.as_ref()).await?;
        let target = AuditTarget::Announcements { host: announcer.map(|announcer| announcer.host) };
        Ok(Audited::new(AnnouncementSecret { secret }, target))
    }))
}
