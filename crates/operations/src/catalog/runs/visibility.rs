//! Which runs of its workspace a caller may know about.

use synapse_base::Result;
use synapse_engine::{assistant, chats, runs};
use synapse_memory::Ids;

use crate::pipeline::{OperationContext, Transport};

/// A chat with the assistant is only for its own person, in the console. A connection whose headers name an end user
/// sees nobody else's chats.
pub(crate) async fn is_visible(context: &OperationContext, run_id: &str) -> Result<bool> {
    if assistant::owns(run_id) {
        if context.transport != Transport::Console {
            return Ok(false);
        }
        let starter = runs::starter(context.store(), context.workspace_id(), run_id).await?;
        return Ok(starter == context.caller.actor.id);
    }
    if *context.fixed_ids.ids() == Ids::default() {
        return Ok(true);
    }
    let turn = chats::turn_of_run(context.store(), context.workspace_id(), run_id).await?;
    Ok(turn.is_none_or(|turn| context.fixed_ids.allow_ids(&turn.ids())))
}

pub(crate) async fn ensure_visible(context: &OperationContext, run_id: &str) -> Result<()> {
    if !is_visible(context, run_id).await? {
        return Err(runs::no_such_run(run_id));
    }
    Ok(())
}
