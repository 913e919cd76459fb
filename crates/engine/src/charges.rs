//! Whether a run under a plan may call a model.

use synapse_accounts::Workspace;
use synapse_accounts::credits::{self, Charge};
use synapse_base::{Result, refuse};

use crate::Engine;

impl Engine {
    /// The charge for a call that is about to be made, still without its tokens.
    pub(crate) async fn open_charge(&self, workspace: &Workspace, run_id: &str, model: &str) -> Result<Charge> {
        credits::ensure_some_left(&self.store, workspace).await?;
        let run = self.run(&workspace.id, run_id).await?.head;
        if run.session_id.is_none()
            && let Some(most) = self.plan(&workspace.id, &run.workflow_id, run.workflow_version).await?.max_credits
            && credits::spent_by(&self.store, &workspace.id, run_id).await? >= most
        {
            refuse!(
                OutOfCredits,
                "The run has spent its `max_run_credits` of {most}. Raise that, and start a new run."
            );
        }
        let model = self.models.full_name(workspace, model);
        Ok(Charge::new(run.id, run.workflow_name, model))
    }
}
