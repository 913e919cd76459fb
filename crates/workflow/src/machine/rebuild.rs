//! Builds a call that is under way once more, so that its job need not hold a copy of it.

use super::burst::{Burst, StepResult};
use super::context::Context;
use super::protocol::{Call, Ticket};
use super::state::{CallPurpose, Run, ThreadId, Wait};

impl Run {
    /// Returns `None` if no thread waits for this call any longer. The run is left as it is.
    ///
    /// The call must be one for which [`Call::can_be_rebuilt`] holds.
    pub fn rebuild_call(&mut self, ticket: Ticket, context: Context<'_>) -> Option<Result<Call, String>> {
        let (id, Wait::Call(_, purpose)) = self.waiter(ticket)? else { return None };
        Some(Burst::new(self, context).rebuild_call(id, purpose))
    }
}

impl Burst<'_, '_> {
    fn rebuild_call(&self, id: ThreadId, purpose: CallPurpose) -> StepResult<Call> {
        match purpose {
            CallPurpose::Llm | CallPurpose::Evaluator => self.prompt_call(id),
            CallPurpose::AgentModel => self.conversation_call(id),
            CallPurpose::Code => Ok(self.code_call(id)),
            CallPurpose::Tool
            | CallPurpose::Retrieve
            | CallPurpose::Ingest
            | CallPurpose::Read
            | CallPurpose::AgentRead
            | CallPurpose::AgentTool
            | CallPurpose::AgentDryRun
            | CallPurpose::AgentSearch => {
                Err("The call was not stored. This is an error in Synapse; please report it.".into())
            }
        }
    }

    /// The model that was chosen when the call was first built. The workspace's default may have changed since.
    pub(super) fn chosen_model(&self, id: ThreadId) -> String {
        let chosen = self.run.thread(id).attempt.as_ref().and_then(|attempt| attempt.model.as_deref());
        chosen.unwrap_or(self.context.default_model).to_owned()
    }
}
