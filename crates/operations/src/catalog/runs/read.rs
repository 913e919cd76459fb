//! Reading one run, with its history and its state if they are asked for.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use synapse_accounts::Role;
use synapse_base::ids::RunId;
use synapse_base::json::Object;
use synapse_base::{Code, Result};
use synapse_engine::runs::RunView;
use synapse_engine::settling::{self, IfAsleep};
use synapse_engine::{answers, runs, state};

use super::result::{RunResult, with_offer_of_repair};
use super::step::StepResult;
use super::visibility::{if_visible, visible_run};
use super::wait::RUN_WAIT;
use crate::pipeline::{
    Effect, Operation, OperationContext, Page, PageBuilder, Transport, define, non_empty, numeric_cursor,
    paged_arguments,
};

const STEPS_A_PAGE: u32 = 100;

pub static GET_RUN: Operation<GetRun, RunDetails> = define(
    "get_run",
    Role::Viewer,
    Effect::Reads,
    "Read a run: its status, open questions and response. Can wait for it to pause or end.",
)
.readable_in_parts()
.calls(&get_run)
.traced_in(|arguments| &arguments.run_id);

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct GetRun {
    pub run_id: RunId,
    /// How long to wait for it to pause or end. Default 0, at most 120.
    #[serde(default)]
    pub wait_seconds: f64,
    /// Also give the state, the steps so far with their outputs, and agents' calls.
    #[serde(default)]
    pub include_steps: bool,
    /// The `next_cursor` of the page before, for more steps.
    pub cursor: Option<String>,
    /// The part that a JSON caller asks for. The pipeline picks it out, and here it only decides what is loaded.
    #[schemars(skip)]
    pub part: Option<String>,
}

impl GetRun {
    /// Asks for the run as it is now, without its steps.
    pub fn new(run_id: RunId) -> Self {
        Self { run_id, wait_seconds: 0.0, include_steps: false, cursor: None, part: None }
    }

    fn asks_for_part(&self, pointer: &str) -> bool {
        self.part.as_ref().is_some_and(|part| part.starts_with(pointer))
    }
}

paged_arguments!(GetRun);

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct RunDetails {
    #[serde(flatten)]
    pub run: RunResult,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub steps: Option<Vec<StepResult>>,
    /// What agents did within those steps.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<StepResult>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_cursor: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<Object>,
}

async fn get_run(context: OperationContext, arguments: GetRun) -> Result<RunDetails> {
    let run_id = &arguments.run_id;
    let run = wait_for_visible_run(&context, run_id, RUN_WAIT.timeout(Some(arguments.wait_seconds))).await?;
    let is_its_starter = context.transport == Transport::Console
        && run.questions.iter().any(|open| open.question.other_approver)
        && answers::counts_as_starter(context.store(), &context.caller, &run.head).await?;
    let mut details = RunDetails {
        run: with_offer_of_repair(&context, run).await?,
        steps: None,
        calls: Vec::new(),
        next_cursor: None,
        state: None,
    };
    for question in &mut details.run.questions {
        question.is_for_someone_else = question.other_approver && is_its_starter;
    }

    let cursor = non_empty(arguments.cursor.as_deref());
    let asks_for_history = arguments.asks_for_part("/steps") || arguments.asks_for_part("/calls");
    if arguments.include_steps || cursor.is_some() || asks_for_history {
        let history = history_page(&context, run_id, cursor).await?;
        let (calls, steps) = history.items.into_iter().partition(StepResult::is_agents_call);
        details.steps = Some(steps);
        details.calls = calls;
        details.next_cursor = history.next_cursor;
    }
    if (arguments.include_steps && cursor.is_none()) || arguments.asks_for_part("/state") {
        details.state = state::read(context.engine(), context.workspace_id(), run_id).await?;
    }
    Ok(details)
}

async fn wait_for_visible_run(context: &OperationContext, run_id: &RunId, timeout: Duration) -> Result<RunView> {
    let wait = || settling::wait(context.engine(), context.workspace_id(), run_id, timeout, IfAsleep::KeepWaiting);
    match visible_run(context, run_id).await {
        first_read if timeout.is_zero() => first_read,
        Ok(run) if !run.is_settled() => {
            context.awaited_run.note(run_id);
            wait().await
        }
        // The wait outlasts a restart of the database, also one that has begun already.
        Err(error) if error.code == Code::Unavailable => if_visible(context, wait().await?).await,
        first_read => first_read,
    }
}

/// The cursor is the number of records that the caller has read.
async fn history_page(context: &OperationContext, run_id: &RunId, cursor: Option<&str>) -> Result<Page<StepResult>> {
    let already_read = numeric_cursor(cursor, 0)?;
    let mut page = PageBuilder::new(None, STEPS_A_PAGE);
    let records =
        runs::history(context.store(), context.workspace_id(), run_id, already_read, page.rows_to_fetch()).await?;
    for (number, record) in (u64::from(already_read) + 1..).zip(records) {
        page.push(number.to_string(), StepResult::ended(number, record));
    }
    Ok(page.finish())
}
