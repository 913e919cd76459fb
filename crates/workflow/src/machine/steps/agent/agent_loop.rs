//! The agent loop: call the model, act on its reply, and end with a result.

use serde_json::Value;
use synapse_base::conversation::{Message, Reply};
use synapse_base::json::{self, Object};
use synapse_base::limits::{JSON_DEPTH, TOOL_CALLS_A_REPLY};
use synapse_base::words::{quote, shorten};

use super::caller;
use crate::format::agent::Kind;
use crate::format::reply::ReplyFormat;
use crate::is_caller;
use crate::machine::burst::{Burst, StepResult};
use crate::machine::protocol::{Call, Record};
use crate::machine::state::{AgentToolCall, CallPurpose, Children, Key, QuestionPurpose, ROOT, ThreadId, ThreadKind};
use crate::machine::steps::model::unusable_twice;

const DEFAULT_MODEL_CALLS: u32 = 30;
/// This default is for a team's member, and for a model that only writes a tool's arguments.
const DEFAULT_MODEL_CALLS_FOR_SMALL_WORK: u32 = 15;
const DEEP_ARGUMENTS_CHARS: usize = 200;

/// What an agent loop does after a reply.
enum AfterReply {
    MakeCalls {
        message: u32,
        count: u32,
    },
    /// The model wants to finish, but has not heard from all of its members.
    AwaitReports,
    Conclude(Value),
    /// The reply could not be used, for this reason.
    AskAgain(String),
}

impl Burst<'_, '_> {
    /// The loop is ready: it has just begun, or has the results of all its tool calls.
    pub(crate) fn advance_agent_loop(&mut self, id: ThreadId) -> StepResult {
        if let Kind::Orchestrator { workflow_id } = &self.member(id).agent.kind
            && self.overspent_above(id).is_none()
        {
            return self.run_orchestrating_member(id, workflow_id);
        }
        let result = self.run.slots.get(id, Key::AgentResult).cloned();
        let reason_to_stop = self.reason_to_stop(id);
        match (result, reason_to_stop) {
            (None, None) => self.call_agents_model(id)?,
            // No member is left halfway through a call.
            _ if self.has_open_assignments(id) => self.run.wait_for_children(id, Children::Assignments),
            (Some(result), _) => self.conclude(id, result),
            (None, Some(why)) if self.step_settings(id).is_none() => self.report(id, Err(why)),
            (None, Some(why)) => self.give_up(id, format!("{why} Raise that; a retry gives it as many again.")),
        }
        Ok(())
    }

    fn reason_to_stop(&self, id: ThreadId) -> Option<String> {
        let settings = self.step_settings(id);
        let default =
            if self.is_the_steps_agent(id) { DEFAULT_MODEL_CALLS } else { DEFAULT_MODEL_CALLS_FOR_SMALL_WORK };
        let set_by_step = settings.and_then(|settings| settings.max_model_calls);
        let most = set_by_step.or(self.member(id).agent.max_model_calls).unwrap_or(default);
        if self.agent_loop(id).replies >= most {
            return Some(format!("{} used its `max_turns` of {most} without finishing.", quote(self.agent_name(id))));
        }
        self.overspent_above(id)
    }

    fn call_agents_model(&mut self, id: ThreadId) -> StepResult {
        let step = self.step(id);
        let set_by_step = if self.step_settings(id).is_some() { step.model.as_deref() } else { None };
        let model = set_by_step.or(self.member(id).agent.model.as_deref()).unwrap_or(self.context.default_model);
        self.attempt(id).model = Some(model.to_owned());
        // A model that is told how to cite may do so without a search.
        if !self.member(id).agent.knowledge.is_empty() {
            self.run.expect_citations();
        }
        if is_caller(model) {
            if self.memory_query(id)?.is_some() {
                return Err("An agent that recalls for a `user_id` cannot run on `caller`. Give it a model.".into());
            }
            return self.ask(id, QuestionPurpose::AgentModel, caller::question(&step.id, &self.conversation(id)?));
        }
        self.call(id, CallPurpose::AgentModel, self.conversation_call(id)?);
        Ok(())
    }

    pub(crate) fn conversation_call(&self, id: ThreadId) -> StepResult<Call> {
        Ok(Call::Agent {
            model: self.chosen_model(id),
            conversation: self.conversation(id)?.into(),
            timeout_seconds: self.step(id).timeout_seconds,
            is_chat: self.program(id).is_chat && self.run.parent_of(id) == ROOT,
            memory: self.memory_query(id)?,
        })
    }

    /// `answered_by` is set if the MCP client stood in for the model.
    pub(crate) fn resume_agent_loop(
        &mut self,
        id: ThreadId,
        mut reply: Reply,
        answered_by: Option<String>,
    ) -> StepResult {
        self.prepare_calls(id, &mut reply)?;
        let next = self.after_reply(id, &reply);
        self.run.control.is_reply_cut = reply.is_cut;
        let text = reply.text.clone();
        if matches!(next, AfterReply::Conclude(_)) {
            self.check_citations(id, &text);
        }
        let has_text = !text.trim().is_empty();
        let warning =
            reply.saw_less.then(|| "Earlier turns or long tool results were left out to fit the model.".into());
        if has_text || !reply.calls.is_empty() {
            self.append_message(id, &Message::Assistant(reply))?;
        }
        if let AfterReply::AskAgain(problem) = &next {
            self.correct_agent(id, problem, &text)?;
        } else {
            self.agent_loop_mut(id).was_corrected = false;
        }
        self.agent_loop_mut(id).replies += 1;
        // A final reply is recorded as the step's result, and not a second time here.
        let is_a_remark = has_text && matches!(next, AfterReply::MakeCalls { .. } | AfterReply::AwaitReports);
        let record = Record { warning, answered_by, ..self.end_attempt(id) };
        self.outcome.records.push(record.with_output(is_a_remark.then(|| text.into())));
        match next {
            AfterReply::MakeCalls { message, count } => self.spawn_tool_calls(id, message, count),
            AfterReply::AwaitReports => self.await_reports(id),
            AfterReply::Conclude(result) => self.conclude(id, result),
            AfterReply::AskAgain(_) => {}
        }
        Ok(())
    }

    /// Gives every call an id. Arguments so deep that the saved run could not be read back become text.
    fn prepare_calls(&self, id: ThreadId, reply: &mut Reply) -> StepResult {
        let count = reply.calls.len();
        if count > TOOL_CALLS_A_REPLY {
            return Err(format!("The model asked for {count} calls at once; the limit is {TOOL_CALLS_A_REPLY}."));
        }
        self.run.check_room_for_threads(count)?;
        for (position, call) in (self.agent_loop(id).messages..).zip(&mut reply.calls) {
            if call.id.is_empty() {
                call.id = format!("call{position:05}");
            }
            if json::deeper_than(&call.arguments, JSON_DEPTH) {
                call.arguments = shorten(&call.arguments.to_string(), DEEP_ARGUMENTS_CHARS).into();
                reply.verbatim = None;
            }
        }
        Ok(())
    }

    /// The reply has not been appended to the messages yet.
    fn after_reply(&self, id: ThreadId, reply: &Reply) -> AfterReply {
        if !reply.calls.is_empty() {
            return AfterReply::MakeCalls { message: self.agent_loop(id).messages, count: reply.calls.len() as u32 };
        }
        if self.has_unheard_assignments(id) {
            return AfterReply::AwaitReports;
        }
        // A model may have thought for all of its tokens. Asked again, it would do the same.
        if reply.is_cut {
            return AfterReply::Conclude(reply.text.as_str().into());
        }
        match self.read_final_reply(id, &reply.text) {
            Ok(result) => AfterReply::Conclude(result),
            Err(problem) => AfterReply::AskAgain(problem),
        }
    }

    /// Returns the result that a reply without calls stands for.
    fn read_final_reply(&self, id: ThreadId, text: &str) -> Result<Value, String> {
        let Some(settings) = self.step_settings(id) else { return ReplyFormat::Text.result_of(text) };
        if settings.agent.is_none() {
            return Err(format!("it must call {}", quote(&settings.finish_tools[0])));
        }
        match &settings.finish_fallback {
            Some(fallback) if !settings.finish_tools.is_empty() => Ok(fallback.clone()),
            _ => settings.reply.result_of(text),
        }
    }

    /// Tells the model why its reply could not be used. The second such reply in a row fails the step.
    fn correct_agent(&mut self, id: ThreadId, problem: &str, reply: &str) -> StepResult {
        self.append_message(id, &Message::User(format!("Your reply could not be used: {problem}. Reply again.")))?;
        let agent_loop = self.agent_loop_mut(id);
        if agent_loop.was_corrected {
            return Err(unusable_twice(problem, reply));
        }
        agent_loop.was_corrected = true;
        Ok(())
    }

    fn spawn_tool_calls(&mut self, id: ThreadId, message: u32, count: u32) {
        // Each result has its place kept, so the conversation does not depend on which call ends first.
        self.agent_loop_mut(id).messages += count;
        for index in 0..count {
            self.spawn_within_step(id, ThreadKind::ToolCall(AgentToolCall { message, index, ..Default::default() }));
        }
        self.run.wait_for_children(id, Children::ToolCalls);
    }

    /// A member reports its result to its lead. The step's own agent leaves it for the step.
    fn conclude(&mut self, id: ThreadId, result: Value) {
        if self.step_settings(id).is_none() {
            self.report(id, Ok(result));
        } else {
            self.run.slots.put(id, Key::AgentResult, result);
            self.run.make_done(id);
        }
    }

    /// A member that is an orchestrator calls no model. It runs its workflow on its assignment.
    fn run_orchestrating_member(&mut self, id: ThreadId, workflow_id: &str) -> StepResult {
        let Some(Message::User(assignment)) = self.messages(id).next().transpose()? else {
            return Err("The agent's saved conversation does not start with its task.".into());
        };
        self.spawn_workflow(id, workflow_id, Some(&assignment), Object::new())
    }

    pub(crate) fn resume_orchestrating_member(&mut self, id: ThreadId, child: ThreadId) {
        let result = self.child_result(child);
        self.run.remove_child(id, child);
        self.conclude(id, result);
    }
}
