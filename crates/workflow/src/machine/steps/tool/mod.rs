//! The `tool` step, and the one path on which every tool call leaves a run.
//!
//! A write waits for a person if it lacks its approval (`held`), or if it may have had its effect already
//! (`unknown_outcome`).

mod held;
mod unknown_outcome;

pub(crate) use held::Approval;
pub(super) use held::Hold;
use serde_json::{Value, json};
use synapse_base::files::File;
use synapse_base::json::{self, Object};
use synapse_base::limits::{MIB, TOOL_REPLY_BYTES};
use synapse_base::media::MediaType;
pub(crate) use unknown_outcome::{Doubt, ReportedOutcome};
pub use unknown_outcome::{HAPPENED, OUTCOME_FIELD, TRY_AGAIN};

use crate::format::steps::ToolStep;
use crate::format::{Action, Step};
use crate::machine::burst::{Burst, StepResult};
use crate::machine::dry_run::WITHHELD;
use crate::machine::finish::Finish;
use crate::machine::protocol::{Call, ToolCall, ToolResult};
use crate::machine::safety::FailedEffect;
use crate::machine::state::{CallPurpose, ThreadId};

/// A tool call as a person is shown it.
pub(crate) struct ShownCall {
    pub(crate) tool: String,
    pub(crate) arguments: Value,
}

impl ShownCall {
    fn into_context(self) -> Object {
        Object::from_iter([("tool".into(), self.tool.into()), ("arguments".into(), self.arguments)])
    }
}

/// Two calls have the same digest if they have the same tool and the same arguments.
pub(crate) fn digest_of(tool: &str, arguments: &Object) -> String {
    json::fingerprint(json!([tool, arguments]))
}

impl Burst<'_, '_> {
    pub(super) fn begin_tool_step(&mut self, id: ThreadId, tool: &ToolStep) -> StepResult {
        let step = self.step(id);
        let arguments = tool.arguments.fill(&self.view(id))?;
        self.check_is_filled_in(&arguments)?;
        let risks = self.context.resources.tools.get(&tool.name).map(|pinned| pinned.risks()).unwrap_or_default();
        let held_for = step.policy.for_given_arguments(&tool.name, &risks).held_for();
        self.call_tool(id, CallPurpose::Tool, ToolCall::new(&tool.name, arguments, step.timeout_seconds), held_for)
    }

    pub(crate) fn resume_tool_step(
        &mut self,
        id: ThreadId,
        result: StepResult<ToolResult>,
        if_failed: FailedEffect,
    ) -> StepResult {
        let only_reads = self.step(id).tool().is_some_and(|tool| !self.is_a_write(tool));
        let result = if only_reads { result.and_then(refuse_oversized_json) } else { result };
        let result = self.note_tool_result(id, result, if_failed)?;
        let answered_by = self.attempt(id).approved_by.clone();
        let warning =
            result.next_page.map(|_| "The reply has a next page. To get all, give the tool `paginate`.".into());
        self.finish(id, Finish { answered_by, warning, ..Finish::with(result.value) })
    }

    /// Makes the call, or asks a person first. If a policy holds the call, `policy_category` names its rule.
    pub(super) fn call_tool(
        &mut self,
        id: ThreadId,
        purpose: CallPurpose,
        mut call: ToolCall,
        policy_category: Option<&'static str>,
    ) -> StepResult {
        let digest = digest_of(&call.name, &call.arguments);
        let is_a_write = self.is_a_write(&call.name);
        let is_idempotent = self.context.resources.tools.get(&call.name).is_some_and(|pinned| pinned.is_idempotent());
        if is_a_write
            && !is_idempotent
            && let Some(why) = self.doubt_about(id, &digest)
        {
            self.run.thread_mut(id).unconfirmed = Some(digest);
            return self.ask_for_outcome(id, &Doubt::Other(why));
        }
        self.run.thread_mut(id).unconfirmed = None;
        if !self.is_approved(id, &digest) {
            let missed_approval = if is_a_write { self.missed_approval(id) } else { None };
            if policy_category.is_some() || missed_approval.is_some() {
                let call = ShownCall { tool: call.name, arguments: call.arguments.into() };
                return self.hold(id, Hold { call, digest, policy_category, missed_approval });
            }
        }
        if is_a_write && self.run.is_dry() {
            return self.pretend_to_write(id, call);
        }
        if is_a_write {
            call.write_id = Some(self.note_sent_write(id, &digest));
        }
        call.past_restore = self.past_restore(id);
        if self.run.thread(id).is_tool_call() {
            // The record of an agent's call shows how long the tool took, without the wait for an approval.
            self.attempt(id).since = self.context.now;
        }
        self.run.thread_mut(id).unconfirmed = Some(digest);
        self.call(id, purpose, Call::Tool(call));
        Ok(())
    }

    fn pretend_to_write(&mut self, id: ThreadId, call: ToolCall) -> StepResult {
        if let Some(tool) = self.context.resources.tools.get(&call.name) {
            tool.check(&call.arguments)?;
        }
        self.withhold(id, &call.name, call.arguments.into());
        let pretence = json!({"dry_run": true, "note": "This call was not sent. Go on as if it had succeeded."});
        if self.run.thread(id).is_tool_call() {
            self.end_agent_tool_call(id, Ok(pretence));
            return Ok(());
        }
        let result = self.stand_in(id).unwrap_or(pretence);
        let answered_by = self.attempt(id).approved_by.clone();
        self.finish(id, Finish { answered_by, warning: Some(WITHHELD.into()), ..Finish::with(result) })
    }

    /// Notes how the thread's call ended, and returns its result. An error says if the call may have had its effect.
    pub(super) fn note_tool_result(
        &mut self,
        id: ThreadId,
        result: StepResult<ToolResult>,
        if_failed: FailedEffect,
    ) -> StepResult<ToolResult> {
        let thread = self.run.thread_mut(id);
        let digest = thread.unconfirmed.clone().unwrap_or_default();
        let message = match result {
            Ok(mut result) => {
                // The call stays unconfirmed until its result is safely in the state.
                self.note_successful_write(&digest);
                for new in result.files.drain(..) {
                    self.save_file(new);
                }
                return Ok(result);
            }
            Err(message) => message,
        };
        thread.unconfirmed = None;
        if thread.write.number.is_some() || if_failed == FailedEffect::Unknown {
            self.note_failed_write(id, &digest, if_failed);
        }
        match if_failed {
            FailedEffect::None => Err(message),
            FailedEffect::Unknown => Err(format!("{} It may have had its effect all the same.", message.trim_end())),
        }
    }

    /// A tool that the run does not know counts as a write, which is the safe guess.
    pub(crate) fn is_a_write(&self, tool: &str) -> bool {
        self.context.resources.tools.get(tool).is_none_or(|pinned| !pinned.only_reads())
    }

    pub(crate) fn may_write(&self, step: &Step) -> bool {
        step.acts() && step.tool().is_none_or(|tool| self.is_a_write(tool))
    }

    /// The call that the thread makes, if it is an agent's tool call or is at a tool step.
    pub(crate) fn current_tool_call(&self, id: ThreadId) -> Option<ShownCall> {
        if self.run.thread(id).is_tool_call() {
            let call = self.requested_call(id);
            return Some(ShownCall { tool: call.name, arguments: call.arguments });
        }
        let Action::Tool(tool) = &self.step(id).action else { return None };
        let arguments = tool.arguments.fill(&self.view(id)).map(Value::Object).unwrap_or_default();
        Some(ShownCall { tool: tool.name.clone(), arguments })
    }
}

/// Such a reply comes as a file. An agent can read that in parts, but later steps would look for the reply's fields.
fn refuse_oversized_json(result: ToolResult) -> StepResult<ToolResult> {
    let is_oversized_json = |file: File| MediaType::of(&file.mime).is_json() && file.size > TOOL_REPLY_BYTES as u64;
    if File::of(&result.value).is_some_and(is_oversized_json) {
        return Err(format!("The reply is past the limit of {} MiB for JSON. Ask for less.", TOOL_REPLY_BYTES / MIB));
    }
    Ok(result)
}
