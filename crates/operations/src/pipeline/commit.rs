//! Committing a change together with its audit row, or rolling it back for a dry run.

use std::convert::Infallible;
use std::sync::Arc;

use synapse_accounts::{Caller, Role, audit, workspaces};
use synapse_base::ids::WorkflowId;
use synapse_base::{Error, Result};
use synapse_definitions::workflows;
use synapse_store::{Db, Tx, WorkspaceId};

use super::audit_target::AuditTarget;
use super::change::{AnyChange, Audited, Change, Work};
use super::context::{ChangedWorkflow, OperationContext};
use super::erased::AnyValue;
use super::replacing::ReplaceGuard;
use super::results::to_json;

impl OperationContext {
    /// Commits `change` under the workspace's lock. `action` is what the audit log calls it.
    pub(crate) async fn commit<T: 'static>(&self, action: &'static str, change: Change<T>) -> Result<T> {
        let result = Box::pin(self.commit_any(action, change.inner)).await?;
        Ok(result.into_inner())
    }

    pub(super) async fn commit_any(&self, action: &'static str, change: AnyChange) -> Result<AnyValue> {
        let workspace = change.workspace.unwrap_or_else(|| self.workspace_id().clone());
        let work = match self.replace_guard.clone() {
            Some(guard) => guarded(guard, change.work),
            None => change.work,
        };
        if self.dry_run.is_some() {
            return self.try_and_roll_back(workspace, work).await;
        }
        let caller = self.caller.clone();
        let transaction = move |tx: Tx| async move {
            workspaces::lock(&tx, &workspace).await?;
            let Audited { result, target } = work(tx.clone()).await?;
            if let Some(target) = target {
                record(&tx, &workspace, &caller, action, &target).await?;
            }
            Ok(result)
        };
        let mut result = self.store().write(transaction).await?;
        if let Some(report_leftovers) = change.report_leftovers
            && !self.store().finish_scrubbing().await
        {
            report_leftovers(&mut result);
        }
        Ok(result)
    }

    /// Tells a dry run between which two versions of a workflow its change lies.
    pub(crate) async fn note_changed_workflow(
        &self,
        db: &Db,
        id: &WorkflowId,
        before: Option<u32>,
        after: u32,
    ) -> Result<()> {
        let Some(dry_run) = &self.dry_run else { return Ok(()) };
        let before = match before {
            Some(version) => Some(workflows::document(db, self.workspace_id(), id, version).await?),
            None => None,
        };
        let after = workflows::document(db, self.workspace_id(), id, after).await?;
        *dry_run.changed_workflow.lock() = Some(ChangedWorkflow { before, after });
        Ok(())
    }

    async fn try_and_roll_back(&self, workspace: WorkspaceId, work: Work) -> Result<AnyValue> {
        // Only an error rolls a transaction back, so the result has to leave it by another way.
        let (result_sender, result_receiver) = tokio::sync::oneshot::channel();
        let transaction = move |tx: Tx| async move {
            workspaces::lock(&tx, &workspace).await?;
            _ = result_sender.send(work(tx).await?.result);
            Err::<Infallible, _>(Error::internal("A dry run is never committed."))
        };
        let Err(error) = self.store().write(transaction).await;
        result_receiver.await.map_err(|_| error)
    }
}

/// Makes `work` fail if it replaces anything that the person has not agreed to lose.
fn guarded(guard: Arc<ReplaceGuard>, work: Work) -> Work {
    Box::new(|tx| {
        Box::pin(async move {
            guard.clear_notes();
            // The work comes first, so that nobody is asked about a change that would be refused anyway.
            let audited = work(tx).await?;
            if audited.target.is_some() {
                guard.check()?;
            }
            Ok(audited)
        })
    })
}

async fn record(tx: &Tx, workspace: &WorkspaceId, caller: &Caller, action: &str, target: &AuditTarget) -> Result<()> {
    let target = to_json(target)?;
    // The operator's own log keeps what they did in another workspace, also after that workspace is deleted.
    if caller.role == Role::Operator && *workspace != caller.workspace.id && target.is_object() {
        let mut with_workspace = target.clone();
        with_workspace["workspace"] = workspaces::get(tx, workspace).await?.name.into();
        audit::record(tx, &caller.workspace.id, caller, action, with_workspace).await?;
    }
    audit::record(tx, workspace, caller, action, target).await
}
