//! What all edits of a workflow share. Each makes a whole new document, which is checked and saved as a version.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use synapse_base::ids::WorkflowId;
use synapse_base::json::Object;
use synapse_base::words::quote;
use synapse_base::{Result, refuse};
use synapse_definitions::checked::{self, CheckedWorkflow, Saving};
use synapse_definitions::workflows::{self, Workflow};
use synapse_triggers::schedules::{self, TargetType};
use synapse_triggers::webhooks;

use crate::pipeline::{AuditTarget, Audited, Change, DefinitionVersion, OperationContext, Transport};

/// `get_orchestration` gives these beside the document. They are ignored, so that its result can be sent back.
const NO_PART_OF_THE_DOCUMENT: [&str; 2] = ["live_version", "draft_version"];

/// Names a workflow.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct WorkflowRef {
    pub orchestration_id: String,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct SavedWorkflow {
    pub id: WorkflowId,
    pub name: String,
    pub version: u32,
    /// Whether this version is a draft, which is not live.
    #[serde(default)]
    pub draft: bool,
    /// It is null until the workflow is first published.
    pub live_version: Option<u32>,
    /// The name of its own tool, if its live version is offered to MCP clients.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    pub warnings: Vec<String>,
    /// What to do with a draft.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next: Option<String>,
}

impl From<checked::SavedWorkflow> for SavedWorkflow {
    fn from(saved: checked::SavedWorkflow) -> Self {
        let checked::SavedWorkflow { id, name, version, live_version, tool, warnings, .. } = saved;
        let draft = live_version != Some(version);
        let next = draft.then(|| {
            format!(
                "Version {version} is a draft, and later edits build on it. Try it with `version` in \
                 run_orchestration. publish_orchestration makes it live."
            )
        });
        Self { id, name, version, draft, live_version, tool, warnings, next }
    }
}

/// A document that is being written or changed.
pub(super) struct Edit {
    pub(super) id: WorkflowId,
    /// The version that the document was read from. A new workflow has none.
    based_on: Option<u32>,
    as_draft: bool,
    pub(super) document: Object,
}

impl Edit {
    pub(super) fn of_new(document: Object, as_draft: bool) -> Self {
        Self { id: WorkflowId::generate(), based_on: None, as_draft, document }
    }

    /// Reads the workflow's draft, or else its live version.
    pub(super) async fn begin(
        context: &OperationContext,
        reference: &str,
        expected_version: Option<u32>,
        asks_for_a_draft: bool,
    ) -> Result<Self> {
        let workflow = workflows::get(context.store(), context.workspace_id(), reference).await?;
        let version = workflow.edited_version();
        if let Some(expected) = expected_version
            && expected != version
        {
            let name = quote(&workflow.name);
            refuse!(
                VersionConflict => ReadWorkflowAgain,
                "{name} was changed meanwhile: it is at version {version}, not {expected}."
            );
        }
        let is_in_the_console = matches!(context.transport, Transport::Console | Transport::Assistant);
        let as_draft = asks_for_a_draft
            || workflow.draft_version.is_some()
            || (is_in_the_console && is_started_by_others(context, &workflow).await?);
        let document = workflows::document(context.store(), context.workspace_id(), &workflow.id, version).await?;
        Ok(Self { id: workflow.id, based_on: Some(version), as_draft, document })
    }

    pub(super) async fn finish(self, context: OperationContext) -> Result<Change<SavedWorkflow>> {
        let Self { id, based_on, as_draft, mut document } = self;
        document.retain(|name, _| !NO_PART_OF_THE_DOCUMENT.contains(&name.as_str()));
        if based_on.is_some() {
            // An imported file may have brought this, and the edit makes it untrue.
            document.shift_remove("updated_at");
        }
        let checked =
            CheckedWorkflow::new(context.definitions(), context.workspace(), &id, document, context.reader()).await?;
        Ok(Change::new(move |tx| async move {
            let saving = Saving::Edit { based_on, as_draft };
            let saved = SavedWorkflow::from(checked.save(&tx, &context.caller, &id, saving).await?);
            context.note_changed_workflow(&tx, &id, based_on, saved.version).await?;
            let version = DefinitionVersion::new(&saved.id, &saved.name, saved.version);
            let target = if saved.draft {
                AuditTarget::WorkflowDraft { saved: version, draft: true }
            } else {
                AuditTarget::Workflow(version)
            };
            Ok(Audited::new(saved, target))
        }))
    }
}

/// Whether it has a tool of its own, a schedule or a webhook. A person changes a workflow one form at a time, and none
/// of these may start it half changed.
async fn is_started_by_others(context: &OperationContext, workflow: &Workflow) -> Result<bool> {
    let db = context.store();
    let workspace = context.workspace_id();
    Ok(workflow.offered
        || !schedules::names_for(db, workspace, TargetType::Orchestration, &workflow.id).await?.is_empty()
        || !webhooks::list(db, workspace, Some(&workflow.id), 0, 1).await?.is_empty())
}
