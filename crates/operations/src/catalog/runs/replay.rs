//! Playing stored runs through a version of their workflow.

use std::time::{Duration, Instant};

use futures::StreamExt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use synapse_accounts::Role;
use synapse_base::ids::RunId;
use synapse_base::limits::REPLAYED_RUNS;
use synapse_base::words::quote;
use synapse_base::{Result, Timestamp, refuse};
use synapse_definitions::workflows::{self, Workflow};
use synapse_engine::replay::{Replayed, Replayer};
use synapse_engine::runs::RunFilter;
pub use synapse_workflow::replay::{
    Differences, Gap, PathDifference, ResponseDifference, ShownWrite, Verdict, WriteDifference,
};

use super::latest::latest_runs;
use super::period::Period;
use super::version::at_version;
use super::visibility::visible_run;
use crate::pipeline::{Effect, Operation, OperationContext, define};

const USUAL_RUNS: u32 = 100;
/// Replays wait only for Python and for models.
const REPLAYS_AT_ONCE: usize = 8;
/// No replay begins after this, so that a client which gives up after a minute has its answer.
const LONGEST_WAIT: Duration = Duration::from_secs(45);

pub static REPLAY_RUNS: Operation<ReplayRuns, ReplayReport> = define(
    "replay_runs",
    Role::Builder,
    Effect::Writes,
    "Before publishing, play stored runs through a version on their recorded replies and answers. Nothing is sent or \
     saved. Says where each run's path, writes or response would first differ.",
)
.calls(&replay_runs);

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct ReplayRuns {
    pub orchestration_id: String,
    /// Default: the newest.
    pub version: Option<u32>,
    #[serde(default)]
    pub run_ids: Vec<RunId>,
    /// Without run_ids, the latest so many. Default 100.
    pub limit: Option<u32>,
    /// As in list_runs.
    pub since: Option<String>,
    /// Call the model, at its cost, for prompts that changed.
    #[serde(default)]
    pub live_models: bool,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct ReplayReport {
    pub version: u32,
    pub same: usize,
    pub different: usize,
    pub incomplete: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
    /// Those that differ come first, then the incomplete ones.
    pub runs: Vec<ReplayedRun>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct ReplayedRun {
    pub run_id: RunId,
    pub outcome: Verdict,
    /// The start of its message or inputs, unless it is the same.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    pub differences: Differences,
    /// Where nothing recorded fits, if the replay did not get to the run's end.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stopped: Option<Gap>,
}

async fn replay_runs(context: OperationContext, arguments: ReplayRuns) -> Result<ReplayReport> {
    let live = workflows::get(context.store(), context.workspace_id(), &arguments.orchestration_id).await?;
    let version = match arguments.version {
        Some(version) => version,
        None => workflows::newest_version(context.store(), context.workspace_id(), &live.id).await?,
    };
    let workflow = at_version(&context, live, Some(version)).await?;
    let limit = arguments.limit.unwrap_or(USUAL_RUNS);
    if !(1..=REPLAYED_RUNS).contains(&limit) || arguments.run_ids.len() > REPLAYED_RUNS as usize {
        refuse!(
            LimitExceeded,
            "One call replays from 1 to {REPLAYED_RUNS} runs. Change `limit`, or give fewer `run_ids`."
        );
    }
    let run_ids = if arguments.run_ids.is_empty() {
        let Period { since, .. } = Period::read(arguments.since.as_deref(), None, Timestamp::now())?;
        let filter = RunFilter { definition_id: Some(&workflow.id), since, ..RunFilter::default() };
        latest_runs(&context, filter, limit).await?.into_iter().map(|run| run.id).collect()
    } else {
        checked_runs(&context, &workflow, arguments.run_ids).await?
    };
    let mut replayer = Replayer::new(context.engine(), context.workspace(), workflow).await?;
    replayer.calls_models = arguments.live_models;

    let asked_for = run_ids.len();
    let began = Instant::now();
    let replayer = &replayer;
    let replay = |run_id: RunId| async move {
        let Replayed { subject, report } = replayer.replay(&run_id).await?;
        let outcome = report.verdict();
        let message = if outcome == Verdict::Same { String::new() } else { subject };
        Ok(ReplayedRun { run_id, outcome, message, differences: report.differences, stopped: report.gap })
    };
    let in_time = run_ids.into_iter().take_while(|_| began.elapsed() < LONGEST_WAIT);
    // A model's call is paid for when it ends, so an error must not drop the replays that are under way.
    let replayed: Vec<Result<_>> = futures::stream::iter(in_time).map(replay).buffered(REPLAYS_AT_ONCE).collect().await;
    let mut runs = replayed.into_iter().collect::<Result<Vec<_>>>()?;
    runs.sort_by_key(|run| run.outcome);
    let count = |outcome| runs.iter().filter(|run| run.outcome == outcome).count();
    let warning = match runs.len() {
        0 => Some("The workflow has no runs to replay. Try it with a dry run.".into()),
        done if done < asked_for => Some(format!("There was time for only the first {done} of {asked_for} runs.")),
        _ => None,
    };
    Ok(ReplayReport {
        version,
        same: count(Verdict::Same),
        different: count(Verdict::Different),
        incomplete: count(Verdict::Incomplete),
        warning,
        runs,
    })
}

async fn checked_runs(context: &OperationContext, workflow: &Workflow, run_ids: Vec<RunId>) -> Result<Vec<RunId>> {
    for run_id in &run_ids {
        let run = visible_run(context, run_id).await?.head;
        if run.kind.is_a_turn() || run.definition_id != workflow.id.as_str() {
            refuse!(
                InvalidArguments,
                "{run_id} is a run of {}, and not of {}.",
                quote(&run.definition_name),
                quote(&workflow.name)
            );
        }
    }
    Ok(run_ids)
}
