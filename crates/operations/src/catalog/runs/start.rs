//! Starting and cancelling a run.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use synapse_accounts::Role;
use synapse_base::ids::RunId;
use synapse_base::json::Object;
use synapse_base::{Result, refuse};
use synapse_definitions::workflows::{self, Workflow};
use synapse_engine::start::{self, DryRun, Start, Subject};
use synapse_engine::{control, settling};
use synapse_memory::Ids;

use super::result::{RunResult, with_offer_of_repair};
use super::version::at_version;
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
    /// A draft or an older version. Default: the live one.
    pub version: Option<u32>,
    /// Send no write and notify nobody; the result's `writes` lists them. Reads and model calls are real.
    #[serde(default)]
    pub dry_run: bool,
    /// In a dry run: step id → the result, or the answer, to use in its place.
    #[serde(default)]
    pub step_results: Object,
    /// Wait for a pause or the end. Default 30, at most 120.
    pub wait_seconds: Option<f64>,
}

async fn run_workflow(context: OperationContext, arguments: RunWorkflow) -> Result<RunResult> {
    let workflow = workflows::get(context.store(), context.workspace_id(), &arguments.orchestration_id).await?;
    let workflow = at_version(&context, workflow, arguments.version).await?;
    start_and_wait(&context, &workflow, arguments).await
}

/// `workflow` is the one that `arguments` name.
pub(crate) async fn start_and_wait(
    context: &OperationContext,
    workflow: &Workflow,
    arguments: RunWorkflow,
) -> Result<RunResult> {
    if !arguments.dry_run && !arguments.step_results.is_empty() {
        refuse!(InvalidArguments, "`step_results` needs `dry_run`, so that no real write rests on a made-up result.");
    }
    refuse_recalling_past_fixed_ids(context, workflow).await?;
    let start = Start {
        dry_run: arguments.dry_run.then_some(DryRun { step_results: arguments.step_results, only_step: None }),
        message: arguments.message,
        inputs: arguments.inputs,
        idempotency_key: non_empty(arguments.idempotency_key),
        meter: context.meter_of_starts(),
    };
    let started = start::start(context.engine(), context.workspace(), &context.caller.actor, workflow, start).await?;
    context.awaited_run.note(&started.run.head.id);
    let timeout = RUN_WAIT.timeout(arguments.wait_seconds);
    Ok(started.wait(context.engine(), context.workspace_id(), timeout).await?.into())
}

/// Through a workflow's inputs, a model could name someone whom its connection may not.
pub(super) async fn refuse_recalling_past_fixed_ids(context: &OperationContext, workflow: &Workflow) -> Result<()> {
    if *context.fixed_ids.ids() == Ids::default() {
        return Ok(());
    }
    let subject = Subject::workflow(&context.engine().definitions, context.workspace(), workflow).await?;
    if subject.recalls(context.engine(), context.workspace_id()).await? {
        refuse!(
            InvalidScope,
            "This workflow chooses whose memory it reads, but this connection's headers fix that. Run it without them."
        );
    }
    Ok(())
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
    with_offer_of_repair(context, run).await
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
