//! Starting, cancelling and retrying a run.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use synapse_accounts::Role;
use synapse_accounts::meters::Meter;
use synapse_base::Result;
use synapse_base::ids::RunId;
use synapse_base::json::Object;
use synapse_definitions::workflows::{self, Workflow};
use synapse_engine::start::{self, Start};
use synapse_engine::{control, settling};

use super::result::RunResult;
use super::visibility::visible_run;
use super::wait::RUN_WAIT;
use crate::pipeline::{Effect, Operation, OperationContext, define, non_empty};

pub static RUN_ORCHESTRATION: Operation<RunWorkflow, RunResult> = define(
    "run_orchestration",
    Role::Runner,
    Effect::Writes,
    "Start a workflow and wait until it ends or asks a question. The result's `next` says what to do. The run \
     carries on if the wait runs out.",
)
.waiting_for_a_run()
.calls(&run_workflow);

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct RunWorkflow {
    /// Its id or exact name.
    pub orchestration_id: String,
    /// Values for the keys of its state_schema.
    #[serde(default)]
    pub inputs: Object,
    /// The request, in words. Steps read it as state.user_input.
    #[serde(default)]
    pub message: String,
    /// A repeat with the same key returns the first run instead of starting another.
    pub idempotency_key: Option<String>,
    /// Wait for a pause or the end. Default 30, at most 120.
    pub wait_seconds: Option<f64>,
}

async fn run_workflow(context: OperationContext, arguments: RunWorkflow) -> Result<RunResult> {
    let workflow = workflows::get(context.store(), context.workspace_id(), &arguments.orchestration_id).await?;
    start_and_wait(&context, &workflow, arguments).await
}

/// `workflow` is the one that `arguments` name.
pub(crate) async fn start_and_wait(
    context: &OperationContext,
    workflow: &Workflow,
    arguments: RunWorkflow,
) -> Result<RunResult> {
    let start = Start {
        message: arguments.message,
        inputs: arguments.inputs,
        idempotency_key: non_empty(arguments.idempotency_key),
        meter: Meter::of_starts(context.workspace(), || context.caller.sender()),
    };
    let started = start::start(context.engine(), context.workspace(), &context.caller.actor, workflow, start).await?;
    context.awaited_run.note(&started.run.head.id);
    let timeout = RUN_WAIT.timeout(arguments.wait_seconds);
    Ok(started.wait(context.engine(), context.workspace_id(), timeout).await?.into())
}

/// Waits for a run that the caller has just moved to pause again or end.
pub(super) async fn wait_for(
    context: &OperationContext,
    run_id: &RunId,
    wait_seconds: Option<f64>,
) -> Result<RunResult> {
    context.awaited_run.note(run_id);
    let timeout = RUN_WAIT.timeout(wait_seconds);
    let run = settling::wait_after_saving(context.engine(), context.workspace_id(), run_id, timeout, None).await?;
    Ok(run.into())
}

pub static CANCEL_RUN: Operation<CancelRun, RunResult> =
    define("cancel_run", Role::Runner, Effect::Writes, "Stop a running or paused run, and withdraw its questions.")
        .calls(&cancel_run)
        .traced_in(|arguments| &arguments.run_id);

#[derive(Clone, Deserialize, JsonSchema)]
pub struct CancelRun {
    pub run_id: RunId,
}

async fn cancel_run(context: OperationContext, CancelRun { run_id }: CancelRun) -> Result<RunResult> {
    visible_run(&context, &run_id).await?;
    control::cancel(context.engine(), &context.caller, &run_id).await?;
    wait_for(&context, &run_id, Some(0.0)).await
}

pub static RETRY_RUN: Operation<RetryRun, RunResult> = define(
    "retry_run",
    Role::Runner,
    Effect::Writes,
    "Take up a failed or cancelled run at the step where it stopped. Finished steps are not repeated. It keeps the \
     workflow version that it began with: after an edit, start a new run.",
)
.waiting_for_a_run()
.calls(&retry_run)
.traced_in(|arguments| &arguments.run_id);

#[derive(Clone, Deserialize, JsonSchema)]
pub struct RetryRun {
    pub run_id: RunId,
    /// Wait for a pause or the end. Default 30, at most 120.
    pub wait_seconds: Option<f64>,
}

async fn retry_run(context: OperationContext, RetryRun { run_id, wait_seconds }: RetryRun) -> Result<RunResult> {
    let run = visible_run(&context, &run_id).await?;
    control::retry(context.engine(), &context.caller, &run.head).await?;
    wait_for(&context, &run_id, wait_seconds).await
}
