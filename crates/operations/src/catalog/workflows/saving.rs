//! What all edits of a workflow share. Each makes a whole new document, which is checked and saved as a version.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use synapse_base::ids::WorkflowId;
use synapse_base::json::Object;
use synapse_base::words::quote;
use synapse_base::{Result, refuse};
use synapse_definitions::drafts::{self, WorkflowDraft};
use synapse_definitions::workflows;

use crate::pipeline::{AuditTarget, Audited, Change, DefinitionVersion, OperationContext};

/// Names a workflow.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct WorkflowRef {
    /// Its id or exact name.
    pub orchestration_id: String,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct SavedWorkflow {
    pub id: WorkflowId,
    pub name: String,
    pub version: u32,
    /// The name of its own tool, if it is offered to MCP clients.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    pub warnings: Vec<String>,
}

impl From<drafts::SavedWorkflow> for SavedWorkflow {
    fn from(drafts::SavedWorkflow { id, name, version, tool, warnings }: drafts::SavedWorkflow) -> Self {
        Self { id, name, version, tool, warnings }
    }
}

/// A document that is being written or changed.
pub(super) struct Edit {
    pub(super) id: WorkflowId,
    /// The version that the document was read from. A new workflow has none.
    based_on: Option<u32>,
    pub(super) document: Object,
}

impl Edit {
    pub(super) fn of_new(document: Object) -> Self {
        Self { id: WorkflowId::generate(), based_on: None, document }
    }

    pub(super) async fn begin(
        context: &OperationContext,
        reference: &str,
        expected_version: Option<u32>,
    ) -> Result<Self> {
        let workflow = workflows::get(context.store(), context.workspace_id(), reference).await?;
        let version = workflow.version;
        if let Some(expected) = expected_version
            && expected != version
        {
            let name = quote(&workflow.name);
            refuse!(
                VersionConflict,
                "{name} is at version {version}, not {expected}. Read it again with get_orchestration."
            );
        }
        let document = workflows::document(context.store(), context.workspace_id(), &workflow.id, version).await?;
        Ok(Self { id: workflow.id, based_on: Some(version), document })
    }

    pub(super) async fn finish(self, context: OperationContext) -> Result<Change<SavedWorkflow>> {
        let Self { id, based_on, mut document } = self;
        if based_on.is_some() {
            // An imported file may have brought this, and the edit makes it untrue.
            document.shift_remove("updated_at");
        }
        let draft = WorkflowDraft::checked(context.definitions(), context.workspace(), &id, document).await?;
        Ok(Change::new(move |tx| async move {
            let saved = SavedWorkflow::from(draft.save(&tx, &context.caller, &id, based_on).await?);
            let target = AuditTarget::Workflow(DefinitionVersion::new(&saved.id, &saved.name, saved.version));
            Ok(Audited::new(saved, target))
        }))
    }
}
