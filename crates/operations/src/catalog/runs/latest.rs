//! Reading a workflow's past runs, for the operations that work on many of them.

use synapse_base::Result;
use synapse_base::ids::RunId;
use synapse_engine::runs::{self, RunFilter, RunHead, RunKind};

use crate::pipeline::OperationContext;

const RUNS_A_READ: u32 = 500;

/// Returns the newest first, and leaves dry runs out.
pub async fn latest_runs(context: &OperationContext, filter: RunFilter<'_>, most: u32) -> Result<Vec<RunHead>> {
    let mut found = Vec::new();
    let mut before: Option<RunId> = None;
    while found.len() < most as usize {
        let filter = RunFilter { before: before.as_deref(), ..filter };
        let page = runs::list(context.store(), context.workspace_id(), filter, most.min(RUNS_A_READ)).await?;
        let Some(last) = page.last() else { break };
        before = Some(last.head.id.clone());
        found.extend(page.into_iter().map(|listed| listed.head).filter(|run| run.kind == RunKind::Workflow));
    }
    found.truncate(most as usize);
    Ok(found)
}
