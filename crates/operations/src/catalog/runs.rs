//! Starting, answering and reading runs.

use std::time::Duration;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use synapse_accounts::meters::Meter;
use synapse_base::json::Object;
use synapse_base::words::{list as quoted_list, quote};
use synapse_base::{Result, refuse};
use synapse_engine::runs::{self, Answerer, OpenQuestion, RunFilter, RunHead, Sleeper, Start};
use synapse_engine::schedules::{self, Target};
use synapse_engine::workflows::{self, Workflow};
use synapse_engine::{assistant, chats};
use synapse_memory::Ids;
use synapse_workflow::machine::Status;

use super::run_result::{QuestionResult, RunResult, RunSummary, StepResult};
use crate::Transport;
use crate::operation::Call;
use crate::paging::{PageRequest, page};
use crate::size::{PartRequest, WholeOrPart};

const DEFAULT_WAIT_SECONDS: f64 = 30.0;
const LONGEST_WAIT_SECONDS: f64 = 120.0;
const STEPS_A_PAGE: u32 = 100;

#[derive(Clone, Copy, Deserialize, JsonSchema)]
struct Wait {
    /// Wait for a pause or the end. Default 30, at most 120.
    #[serde(
        default,
        deserialize_with = "synapse_base::numbers::optional_float",
        skip_serializing_if = "Option::is_none"
    )]
    wait_seconds: Option<f64>,
}

impl Wait {
    fn patience(self) -> Duration {
        Duration::from_secs_f64(self.wait_seconds.unwrap_or(DEFAULT_WAIT_SECONDS).clamp(0.0, LONGEST_WAIT_SECONDS))
    }

    async fn for_run(self, call: &Call, run_id: &str) -> Result<RunResult> {
        Ok(call.engine.run_after_saving(call.workspace(), run_id, self.patience(), None).await?.into())
    }
}

/// A connection whose headers name an end user sees nobody else's chats. The assistant's are for their own person, in the console.
pub(crate) async fn is_visible(call: &Call, run_id: &str) -> Result<bool> {
    if assistant::owns(run_id) {
        return Ok(call.door == Transport::Console
            && runs::starter(call.store(), call.workspace(), run_id).await? == call.caller.actor.id);
    }
    if *call.pins.ids() == Ids::default() {
        return Ok(true);
    }
    let turn = chats::turn_of_run(call.store(), call.workspace(), run_id).await?;
    Ok(turn.is_none_or(|turn| call.pins.allow_ids(&turn.ids())))
}

pub(crate) async fn ensure_visible(call: &Call, run_id: &str) -> Result<()> {
    if is_visible(call, run_id).await? { Ok(()) } else { Err(runs::no_such_run(run_id)) }
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct RunOptions {
    /// The request, in words. Steps read it as state.user_input.
    #[serde(default)]
    message: String,
    /// A repeat with the same key returns the first run instead of starting another.
    idempotency_key: Option<String>,
    #[serde(flatten)]
    wait: Wait,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Run {
    /// Its id or exact name.
    orchestration_id: String,
    /// Values for the keys of its state_schema.
    #[serde(default)]
    inputs: Object,
    #[serde(flatten)]
    options: RunOptions,
}

pub(super) async fn run(call: Call, Run { orchestration_id, inputs, options }: Run) -> Result<RunResult> {
    let workflow = workflows::get(call.store(), call.workspace(), &orchestration_id).await?;
    start_and_wait(&call, &workflow, inputs, options).await
}

pub(crate) async fn start_and_wait(
    call: &Call,
    workflow: &Workflow,
    inputs: Object,
    RunOptions { message, idempotency_key, wait }: RunOptions,
) -> Result<RunResult> {
    let meter = Meter::of_starts(&call.caller.workspace, || call.caller.sender());
    let start = Start { message, inputs, idempotency_key: idempotency_key.filter(|key| !key.is_empty()), meter };
    let started = call.engine.start(&call.caller.workspace, &call.caller.actor, workflow, start).await?;
    if started.is_settled() {
        return Ok(started.into());
    }
    let run_id = started.head.id.clone();
    Ok(call.engine.run_after_saving(call.workspace(), &run_id, wait.patience(), Some(started)).await?.into())
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Answer<T> {
    run_id: String,
    #[serde(flatten)]
    given: T,
    /// The question's id. Needed when several are open, and always safer.
    question_id: Option<String>,
    #[serde(flatten)]
    wait: Wait,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct FromPerson {
    /// An object keyed by the question's field names, or text. An approval takes {"approve": true} or {"approve": false}, and "corrections": {key: text} for its `editable` keys.
    #[schemars(schema_with = "text_or_object")]
    answer: Value,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct FromModel {
    /// Your reply, in the form that the prompt asks for.
    #[schemars(schema_with = "text_or_object")]
    answer: Value,
}

fn text_or_object(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": ["string", "object"]})
}

pub(super) async fn answer_run(call: Call, answer: Answer<FromPerson>) -> Result<RunResult> {
    answer.deliver(call, Answerer::Person, |given| given.answer).await
}

pub(super) async fn answer_model(call: Call, answer: Answer<FromModel>) -> Result<RunResult> {
    answer.deliver(call, Answerer::Model, |given| given.answer).await
}

impl<T> Answer<T> {
    async fn deliver(self, call: Call, by: Answerer, value: fn(T) -> Value) -> Result<RunResult> {
        ensure_visible(&call, &self.run_id).await?;
        let question_id = self.question_id.as_deref().filter(|id| !id.is_empty());
        call.engine.answer(&call.caller, &self.run_id, question_id, by, value(self.given)).await?;
        self.wait.for_run(&call, &self.run_id).await
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Cancel {
    run_id: String,
}

pub(super) async fn cancel(call: Call, Cancel { run_id }: Cancel) -> Result<RunResult> {
    ensure_visible(&call, &run_id).await?;
    call.engine.cancel(&call.caller, &run_id).await?;
    Wait { wait_seconds: Some(0.0) }.for_run(&call, &run_id).await
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Retry {
    run_id: String,
    #[serde(flatten)]
    wait: Wait,
}

pub(super) async fn retry(call: Call, Retry { run_id, wait }: Retry) -> Result<RunResult> {
    ensure_visible(&call, &run_id).await?;
    call.engine.retry(&call.caller, &run_id).await?;
    wait.for_run(&call, &run_id).await
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Get {
    run_id: String,
    /// How long to wait for it to pause or end. Default 0, at most 120.
    #[serde(default)]
    wait_seconds: f64,
    /// Also give the state, the steps so far with their outputs, and agents' calls.
    #[serde(default)]
    include_steps: bool,
    /// The `next_cursor` of the page before, for more steps.
    cursor: Option<String>,
    #[serde(flatten)]
    part: PartRequest,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct RunInDetail {
    #[serde(flatten)]
    run: RunResult,
    #[serde(skip_serializing_if = "Option::is_none")]
    steps: Option<Vec<StepResult>>,
    /// What agents did within those steps.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(skip)]
    calls: Vec<StepResult>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    state: Option<Object>,
}

pub(super) async fn get(call: Call, get: Get) -> Result<WholeOrPart<RunInDetail>> {
    ensure_visible(&call, &get.run_id).await?;
    let patience = Wait { wait_seconds: Some(get.wait_seconds) }.patience();
    let run = call.engine.settled_run(call.workspace(), &get.run_id, patience, Sleeper::WaitOut).await?.into();
    let mut detail = RunInDetail { run, steps: None, calls: Vec::new(), next_cursor: None, state: None };
    let is_wanted = |part: &str| get.part.part.as_ref().is_some_and(|wanted| wanted.starts_with(part));
    let cursor = get.cursor.as_deref().filter(|cursor| !cursor.is_empty());
    if get.include_steps || cursor.is_some() || is_wanted("/steps") || is_wanted("/calls") {
        let skip: u32 = cursor.map_or(Ok(0), parse_cursor)?;
        let records = runs::history(call.store(), call.workspace(), &get.run_id, skip, STEPS_A_PAGE + 1).await?;
        let numbered = (u64::from(skip) + 1..)
            .zip(records)
            .map(|(number, record)| (number.to_string(), StepResult::new(number, record)));
        let (steps, next_cursor) = page(STEPS_A_PAGE + 1, numbered);
        let (calls, steps) = steps.into_iter().partition(StepResult::is_agents_call);
        (detail.steps, detail.calls, detail.next_cursor) = (Some(steps), calls, next_cursor);
    }
    if (get.include_steps && cursor.is_none()) || is_wanted("/state") {
        detail.state = call.engine.state(call.workspace(), &get.run_id).await?;
    }
    get.part.apply(detail)
}

pub(super) fn parse_cursor(cursor: &str) -> Result<u32> {
    match cursor.parse() {
        Ok(number) => Ok(number),
        Err(_) => refuse!(
            InvalidArguments,
            "{} is not a `next_cursor` of this tool. Leave it out to start over.",
            quote(cursor)
        ),
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct List {
    /// Only this workflow's or agent's, by id or exact name.
    orchestration_id: Option<String>,
    /// queued, running, paused, completed, failed or cancelled.
    status: Option<String>,
    #[serde(flatten)]
    page: PageRequest,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Listing {
    runs: Vec<RunSummary>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
}

pub(super) async fn list(call: Call, list: List) -> Result<Listing> {
    let status = list.status.as_deref().filter(|status| !status.is_empty());
    // No run is ever seen `resuming` here, but clients may ask.
    let known = Status::ALL.map(Status::name);
    if let Some(unknown) = status.filter(|status| !known.contains(status) && *status != "resuming") {
        refuse!(InvalidArguments, "`status` must be one of {}, not {}.", quoted_list(known), quote(unknown));
    }
    let workflow_id = match list.orchestration_id.filter(|reference| !reference.is_empty()) {
        Some(id) if workflows::last_version(call.store(), call.workspace(), &id).await? > 0 => Some(id),
        Some(name) => Some(Target::get(call.store(), call.workspace(), None, &name).await?.key().1),
        None => None,
    };
    let (filter, rows) =
        (RunFilter { workflow_id: workflow_id.as_deref(), status, before: list.page.cursor() }, list.page.rows(10));
    let heads = runs::list(call.store(), call.workspace(), filter, rows).await?;
    let mut listed = Vec::new();
    for head in heads {
        listed.push((head.id.clone(), is_visible(&call, &head.id).await?.then(|| head.into())));
    }
    let (runs, next_cursor) = page(rows, listed);
    Ok(Listing { runs: runs.into_iter().flatten().collect(), next_cursor })
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Waiting {
    items: Vec<WaitingItem>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct WaitingItem {
    run_id: String,
    orchestration_name: String,
    started_by: String,
    /// Pass these to `tool`, with the answer.
    arguments: Value,
    #[serde(flatten)]
    question: QuestionResult,
}

pub(super) async fn list_waiting(call: Call, request: PageRequest) -> Result<Waiting> {
    let (run_id, ticket) = request.cursor().map_or(("", "0"), |cursor| cursor.split_once(':').unwrap_or(("", cursor)));
    let rows = request.rows(20);
    let open = runs::waiting(call.store(), call.workspace(), (run_id, parse_cursor(ticket)?), rows).await?;
    let mut items = Vec::new();
    for (run, open) in open {
        let cursor = format!("{}:{}", run.id, open.ticket);
        items.push((
            cursor,
            if is_visible(&call, &run.id).await? { Some(waiting_item(&call, run, open).await?) } else { None },
        ));
    }
    let (items, next_cursor) = page(rows, items);
    Ok(Waiting { items: items.into_iter().flatten().collect(), next_cursor })
}

/// A held call is answered by its schedule or its session, if it has one.
async fn waiting_item(call: &Call, run: RunHead, open: OpenQuestion) -> Result<WaitingItem> {
    let mut held_by = None;
    if open.question.held.is_some() {
        let schedule = schedules::that_started(call.store(), call.workspace(), &run.id).await?;
        held_by = schedule.map(|id| ("schedule_id", id)).or(run.session_id.map(|id| ("session_id", id)));
    }
    let mut arguments = json!({"run_id": run.id, "question_id": open.id});
    let (approval_id, mut question) = (open.id.clone(), QuestionResult::from(open));
    if let Some((holder, id)) = held_by {
        (question.tool, arguments) = ("answer_tool_approval", json!({holder: id, "approval_id": approval_id}));
    }
    Ok(WaitingItem {
        run_id: run.id,
        orchestration_name: run.workflow_name,
        started_by: run.started_by,
        arguments,
        question,
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_wait_has_a_default_and_a_ceiling() {
        let waits =
            [None, Some(999.0), Some(-1.0)].map(|wait_seconds| super::Wait { wait_seconds }.patience().as_secs());
        assert_eq!(waits, [30, 120, 0]);
    }
}
