//! Calling a tool. If its run pauses or takes long, a client that can take them gets forms or a task.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use synapse_base::ids::RunId;
use synapse_base::json::{self, Object};
use synapse_base::{Result, refuse};
use synapse_engine::runs::RunView;
use synapse_engine::settling;
use synapse_operations::catalog::runs::RunStatus;
use synapse_operations::pipeline::{Transport, without_internals};

use super::answers::Reaction;
use super::attachments::Attachment;
use super::forms::{FormResponses, Forms, Rejections};
use super::request::McpClient;
use super::results::current_result;
use super::tasks::{McpTask, goes_on_by_itself};

/// A task is safer than a long wait, so a client that takes one gets it soon.
const WAIT_BEFORE_A_TASK_SECONDS: u32 = 2;
const WAIT_AFTER_A_FORM: Duration = Duration::from_secs(30);
/// The official clients give up on a call after ten rounds of forms.
const MOST_ROUNDS: u32 = 8;

pub enum ToolOutcome {
    Result(Value),
    WithAttachments(Value, Vec<Attachment>),
    /// The client is to show the forms, and then repeat its call with a [`FormRound`].
    Forms {
        forms: Forms,
        state: String,
    },
    Task(McpTask),
}

/// What a client adds when it repeats a call to bring the responses to its forms.
pub struct FormRound {
    /// The `state` that came with the forms.
    pub state: String,
    pub responses: FormResponses,
}

/// The client keeps this for us between two rounds, sealed.
#[derive(Serialize, Deserialize)]
struct RoundState {
    run_id: RunId,
    round: u32,
}

/// Where a call stands after its tool was called, or after its responses were submitted.
enum Stage {
    Finished(Value),
    Open(Box<OpenCall>),
}

struct OpenCall {
    run: RunView,
    /// What the tool returned. A later round does not call the tool, and so has none.
    result: Option<Value>,
    round: u32,
    rejections: Rejections,
}

impl McpClient<'_> {
    pub async fn call_tool(&self, tool: &str, arguments: Object, round: Option<FormRound>) -> Result<ToolOutcome> {
        let result = match self.call_in_any_form(tool, arguments, round).await? {
            ToolOutcome::Result(result) if result.get("questions").is_some() => result,
            outcome => return Ok(outcome),
        };
        let attachments = Box::pin(self.attachments_of(&result)).await;
        Ok(ToolOutcome::WithAttachments(result, attachments))
    }

    async fn call_in_any_form(&self, tool: &str, arguments: Object, round: Option<FormRound>) -> Result<ToolOutcome> {
        let can_take_more = self.capabilities.forms || self.capabilities.tasks || round.is_some();
        if can_take_more && self.waits_for_a_run(tool) {
            return Box::pin(self.call_with_forms_or_a_task(tool, arguments, round)).await.map_err(without_internals);
        }
        Ok(ToolOutcome::Result(self.operations.call_json(self.context, tool, arguments).await?))
    }

    fn waits_for_a_run(&self, tool: &str) -> bool {
        let transport = self.context.transport;
        match self.operations.spec_of(tool) {
            Some(spec) if spec.is_served_over(transport) => spec.waits_for_a_run,
            // Any other tool is an offered workflow.
            _ => transport == Transport::Mcp,
        }
    }

    async fn call_with_forms_or_a_task(
        &self,
        tool: &str,
        arguments: Object,
        round: Option<FormRound>,
    ) -> Result<ToolOutcome> {
        // The state of a round opens only for the same caller and the same call.
        let binding = json::fingerprint(json!(["forms", self.context.caller.sender(), tool, arguments]));
        let stage = match round {
            None => self.first_round(tool, arguments).await?,
            Some(round) => self.later_round(tool, round, &binding).await?,
        };
        match stage {
            Stage::Finished(result) => Ok(ToolOutcome::Result(result)),
            Stage::Open(call) => self.outcome_of(tool, *call, &binding).await,
        }
    }

    async fn first_round(&self, tool: &str, mut arguments: Object) -> Result<Stage> {
        if self.capabilities.tasks && arguments.get("wait_seconds").is_none_or(Value::is_null) {
            arguments.insert("wait_seconds".into(), WAIT_BEFORE_A_TASK_SECONDS.into());
        }
        let result = self.operations.call_json(self.context, tool, arguments).await?;
        // The run exists by now, so from here on the plain result serves if nothing better can be had.
        let has_ended = json::text(&result["status"]).parse().is_ok_and(RunStatus::has_ended);
        if !has_ended
            && let Some(run_id) = result["run_id"].as_str()
            && let Ok(run) = self.run(&RunId::new(run_id)).await
        {
            let call = OpenCall { run, result: Some(result), round: 0, rejections: Rejections::new() };
            return Ok(Stage::Open(Box::new(call)));
        }
        Ok(Stage::Finished(result))
    }

    async fn later_round(&self, tool: &str, round: FormRound, binding: &str) -> Result<Stage> {
        let services = &self.operations.services;
        let Some(state) = services.tools.key.open_json::<RoundState>(&round.state, binding) else {
            refuse!(
                BadRequest,
                "This requestState is not from the same call and key, so nothing was done. list_waiting shows what is \
                 open."
            );
        };
        let mut rejections = Rejections::new();
        if self.submit_responses(&state.run_id, round.responses, &mut rejections).await? == Reaction::Dismissed {
            return Ok(Stage::Finished(current_result(tool, self.run(&state.run_id).await?)?));
        }
        let run =
            settling::wait_after_saving(&services.engine, self.workspace_id(), &state.run_id, WAIT_AFTER_A_FORM, None)
                .await?;
        Ok(Stage::Open(Box::new(OpenCall { run, result: None, round: state.round + 1, rejections })))
    }

    async fn outcome_of(&self, tool: &str, call: OpenCall, binding: &str) -> Result<ToolOutcome> {
        let OpenCall { run, result, round, rejections } = call;
        let forms = self.forms_for(&run, &rejections).await;
        if self.capabilities.tasks
            && (!forms.is_empty() || goes_on_by_itself(&run))
            && let Ok(task) = self.create_task(tool, &run, forms.clone()).await
        {
            return Ok(ToolOutcome::Task(task));
        }
        if forms.is_empty() || round >= MOST_ROUNDS {
            let result = match result {
                Some(result) => result,
                None => current_result(tool, run)?,
            };
            return Ok(ToolOutcome::Result(result));
        }
        let state = RoundState { run_id: run.head.id, round };
        Ok(ToolOutcome::Forms { forms, state: self.operations.services.tools.key.seal_json(&state, binding)? })
    }
}
