//! Retrying stopped runs, as they are or repaired.

use std::collections::BTreeSet;

use futures::StreamExt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use synapse_accounts::Role;
use synapse_base::ids::RunId;
use synapse_base::json::Object;
use synapse_base::words::{list, quote};
use synapse_base::{Code, Result, refuse};
use synapse_definitions::workflows::{self, Workflow};
use synapse_engine::control;
use synapse_engine::repair::{self, Target};
use synapse_engine::runs::{self, RunFilter, RunHead};
use synapse_workflow::machine::Status;

use super::latest::latest_runs;
use super::result::RunResult;
use super::start::wait_for;
use super::version::{Version, at_version};
use super::visibility::visible_run;
use crate::pipeline::forbidden;
use crate::pipeline::{Effect, Operation, OperationContext, define};

const RETRIES_AT_ONCE: usize = 16;
const RUNS_NAMED: usize = 20;

pub static RETRY_RUN: Operation<RetryRun, RunResult> = define(
    "retry_run",
    Role::Runner,
    Effect::Writes,
    "Take up a failed or cancelled run at the step where it stopped. Finished steps are not repeated.",
)
.waiting_for_a_run()
.calls(&retry_run)
.traced_in(|arguments| &arguments.run_id);

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct RetryRun {
    pub run_id: RunId,
    /// "latest" goes on with the live workflow, agents and tools. Default: those that it began with.
    pub version: Option<Version>,
    /// State key → its corrected value.
    #[serde(default)]
    pub state_patch: Object,
    /// Default 30, at most 120.
    pub wait_seconds: Option<f64>,
}

async fn retry_run(context: OperationContext, arguments: RetryRun) -> Result<RunResult> {
    let RetryRun { run_id, version, state_patch, wait_seconds } = arguments;
    let run = visible_run(&context, &run_id).await?.head;
    if version.is_none() && state_patch.is_empty() {
        control::retry(context.engine(), &context.caller, &run).await?;
    } else {
        if run.kind.is_a_turn() {
            refuse!(InvalidArguments, "A turn of a chat takes no `version` or `state_patch`. Send the message again.");
        }
        let workflow = workflows::get(context.store(), context.workspace_id(), &run.definition_id).await?;
        let target = target_of(&context, workflow, version, &state_patch).await?;
        repair::retry(context.engine(), &context.caller, &run, target, state_patch).await?;
    }
    wait_for(&context, &run_id, wait_seconds).await
}

/// A corrected value can steer a run as an edit of its workflow could, so it takes a builder.
async fn target_of(
    context: &OperationContext,
    live: Workflow,
    version: Option<Version>,
    state_patch: &Object,
) -> Result<Option<Target>> {
    if !state_patch.is_empty() && context.caller.role < Role::Builder {
        return Err(forbidden(&context.caller, Role::Builder, "`state_patch`"));
    }
    let workflow = match version {
        None => return Ok(None),
        Some(Version::Latest) => live,
        Some(Version::Number(number)) => at_version(context, live, Some(number)).await?,
    };
    Target::of(context.engine(), context.workspace(), workflow).await.map(Some)
}

pub static RETRY_RUNS: Operation<RetryRuns, RetriedRuns> = define(
    "retry_runs",
    Role::Runner,
    Effect::Writes,
    "As retry_run, for all of a workflow's runs that failed at one step. It does not wait for them.",
)
.calls(&retry_runs);

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct RetryRuns {
    pub orchestration_id: String,
    pub step_id: String,
    pub version: Option<Version>,
    #[serde(default)]
    pub state_patch: Object,
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct RetriedRuns {
    pub retried: u32,
    /// The first 20 of those.
    pub run_ids: Vec<RunId>,
    pub refused: u32,
    /// The first 20 of those, each with its reason.
    pub warnings: Vec<String>,
}

async fn retry_runs(context: OperationContext, arguments: RetryRuns) -> Result<RetriedRuns> {
    let RetryRuns { orchestration_id, step_id, version, state_patch } = arguments;
    let workflow = workflows::get(context.store(), context.workspace_id(), &orchestration_id).await?;
    let failed = failed_at(&context, &workflow, &step_id).await?;
    let target = target_of(&context, workflow, version, &state_patch).await?;
    let (context, target, state_patch) = (&context, &target, &state_patch);
    let retry = |run: RunHead| async move {
        let retried = repair::retry(context.engine(), &context.caller, &run, target.clone(), state_patch.clone()).await;
        (run.id, retried)
    };
    let mut retries = futures::stream::iter(failed).map(retry).buffered(RETRIES_AT_ONCE);
    let mut result = RetriedRuns::default();
    while let Some((run_id, retried)) = retries.next().await {
        match retried {
            Ok(()) => {
                result.retried += 1;
                result.run_ids.push(run_id);
            }
            Err(error) if error.code == Code::Internal => return Err(error),
            Err(error) => {
                result.refused += 1;
                result.warnings.push(format!("{run_id}: {}", error.told_to(context.reader())));
            }
        }
        result.run_ids.truncate(RUNS_NAMED);
        result.warnings.truncate(RUNS_NAMED);
    }
    Ok(result)
}

/// Returns the oldest first. Refuses if there is none.
async fn failed_at(context: &OperationContext, workflow: &Workflow, step_id: &str) -> Result<Vec<RunHead>> {
    let mut found = Vec::new();
    let mut other_steps = BTreeSet::new();
    let filter = RunFilter { definition_id: Some(&workflow.id), status: Some(Status::Failed), ..RunFilter::default() };
    for run in latest_runs(context, filter, u32::MAX).await? {
        let summary = runs::find_summary(context.store(), context.workspace_id(), &run.id).await?;
        match summary.and_then(|summary| summary.failure) {
            Some(failure) if failure.step_id == step_id => found.push(run),
            failure => other_steps.extend(failure.map(|failure| failure.step_id)),
        }
    }
    if found.is_empty() {
        let others =
            if other_steps.is_empty() { String::new() } else { format!(" Others failed at {}.", list(&other_steps)) };
        refuse!(NotFound, "No run of {} has failed at {}.{others}", quote(&workflow.name), quote(step_id));
    }
    found.reverse();
    Ok(found)
}
