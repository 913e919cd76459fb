//! Which runs of its workspace a caller may know about.

use synapse_base::Result;
use synapse_base::ids::RunId;
use synapse_chats::turns;
use synapse_engine::runs::{self, RunHead, RunKind, RunView};
use synapse_memory::Ids;

use crate::pipeline::{OperationContext, Transport};

pub async fn is_visible(context: &OperationContext, run: &RunHead) -> Result<bool> {
    match run.kind {
        RunKind::Workflow | RunKind::DryRun => Ok(true),
        // A connection whose headers name an end user sees nobody else's chats.
        RunKind::Chat if *context.fixed_ids.ids() == Ids::default() => Ok(true),
        RunKind::Chat => {
            let turn = turns::of_run(context.store(), context.workspace_id(), &run.id).await?;
            Ok(turn.is_none_or(|turn| context.fixed_ids.allow_ids(&turn.ids())))
        }
        // A chat with the assistant is only for its own person, in the console.
        RunKind::Assistant => Ok(context.transport == Transport::Console && run.starter_id == context.caller.actor.id),
    }
}

/// Reads a run. One that the caller may not see is refused as if it did not exist.
pub(crate) async fn visible_run(context: &OperationContext, run_id: &RunId) -> Result<RunView> {
    if_visible(context, runs::get(context.store(), context.workspace_id(), run_id).await?).await
}

pub(super) async fn if_visible(context: &OperationContext, run: RunView) -> Result<RunView> {
    if !is_visible(context, &run.head).await? {
        return Err(runs::no_such_run(&run.head.id));
    }
    Ok(run)
}
