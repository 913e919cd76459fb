//! Trying one step of a workflow by itself.

use schemars::JsonSchema;
use serde::Deserialize;
use synapse_accounts::Role;
use synapse_base::Result;
use synapse_base::json::{self, Object};
use synapse_definitions::workflows;
use synapse_engine::control;
use synapse_engine::start::{self, DryRun, Start};
use synapse_workflow::keys::USER_INPUT;

use super::result::{RunResult, RunStatus};
use super::start::refuse_recalling_past_fixed_ids;
use super::version::at_version;
use super::wait::RUN_WAIT;
use crate::pipeline::{Effect, Operation, OperationContext, define};

pub static TRY_STEP: Operation<TryStep, RunResult> = define(
    "try_step",
    Role::Builder,
    Effect::Writes,
    "Make a dry run of one step, with the given values as its state. If the step asks a question, the result shows \
     that, and the run is cancelled.",
)
.not_over_mcp()
.calls(&try_step);

#[derive(Clone, Default, Deserialize, JsonSchema)]
pub struct TryStep {
    pub orchestration_id: String,
    /// Default: its draft, else the live one.
    pub version: Option<u32>,
    pub step_id: String,
    /// State keys and their values. `user_input` is the message.
    #[serde(default)]
    pub values: Object,
    /// Default 30, at most 120.
    pub wait_seconds: Option<f64>,
}

async fn try_step(context: OperationContext, arguments: TryStep) -> Result<RunResult> {
    let TryStep { orchestration_id, version, step_id, mut values, wait_seconds } = arguments;
    let workflow = workflows::get(context.store(), context.workspace_id(), &orchestration_id).await?;
    let version = version.unwrap_or(workflow.edited_version());
    let workflow = at_version(&context, workflow, Some(version)).await?;
    refuse_recalling_past_fixed_ids(&context, &workflow).await?;
    let start = Start {
        dry_run: Some(DryRun { only_step: Some(step_id), ..DryRun::default() }),
        message: values.shift_remove(USER_INPUT).as_ref().map(json::plain).unwrap_or_default(),
        inputs: values,
        idempotency_key: None,
        meter: context.meter_of_starts(),
    };
    let started = start::start(context.engine(), context.workspace(), &context.caller.actor, &workflow, start).await?;
    let run = started.wait(context.engine(), context.workspace_id(), RUN_WAIT.timeout(wait_seconds)).await?;
    let mut result = RunResult::from(run);
    // Nobody is meant to answer, and an open question would stay among the real ones.
    if result.summary.status == RunStatus::Paused {
        control::cancel(context.engine(), &context.caller, &result.summary.run_id).await?;
        result.summary.status = RunStatus::Cancelled;
    }
    result.next = None;
    Ok(result)
}
