//! MCP's tasks. A task is a row beside its run, so it outlives a restart and any node serves it. Only the key that made
//! a task can see it.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use synapse_base::ids::{RunId, new_id, time_of};
use synapse_base::words::quote;
use synapse_base::{Code, Result, Timestamp, refuse};
use synapse_engine::runs::{self, RunView};
use synapse_operations::catalog::runs::{CANCEL_RUN, CancelRun, LoopProgress, is_visible};
use synapse_operations::pipeline::without_internals;
use synapse_store::{Json, Query, row, sql};
use synapse_workflow::machine::{QuestionKind, Status};

use super::answers::Reaction;
use super::forms::{FormResponses, Forms, Rejections};
use super::request::McpClient;
use super::results::current_result;

const USUAL_POLL: Duration = Duration::from_secs(1);
const SLOWEST_POLL: Duration = Duration::from_secs(60);

pub struct McpTask {
    pub id: String,
    /// The tool whose call it stands for.
    pub tool: String,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    pub message: String,
    pub poll_after: Duration,
    pub state: McpTaskState,
}

pub enum McpTaskState {
    Working,
    Asking(Forms),
    /// The run has ended, or waits for something that no form can bring.
    Done(Value),
    Cancelled,
}

/// How a task ended, as it is stored.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Outcome {
    Done(Value),
    Cancelled,
}

row! {
    struct TaskRow {
        id: String,
        run_id: RunId,
        tool: String,
        updated_at: Timestamp,
        /// The column for this is called `misfits`.
        rejections: Json<Rejections>,
        outcome: Option<Json<Outcome>>,
    }
}

pub(super) fn goes_on_by_itself(run: &RunView) -> bool {
    // An event may take days, and the caller may be the one who is to send it.
    let needs_an_event = run.only_awaits_events() && run.summary.wakes_at.is_none();
    !run.is_settled() && !needs_an_event && run.questions.iter().all(|open| open.question.kind != QuestionKind::Model)
}

impl TaskRow {
    fn into_ended_task(self, outcome: Outcome) -> McpTask {
        let state = match outcome {
            Outcome::Done(result) => McpTaskState::Done(result),
            Outcome::Cancelled => McpTaskState::Cancelled,
        };
        McpTask {
            created_at: time_of(&self.id).unwrap_or(self.updated_at),
            updated_at: self.updated_at,
            message: format!("Run {}.", self.run_id),
            poll_after: USUAL_POLL,
            id: self.id,
            tool: self.tool,
            state,
        }
    }

    fn into_open_task(self, run: &RunView, forms: Forms) -> McpTask {
        let wakes_at = run.summary.wakes_at;
        let doing = match wakes_at {
            _ if !forms.is_empty() => "waits for an answer".into(),
            Some(time) => format!("sleeps until {time}"),
            None => format!("is {}", run.head.status.name()),
        };
        let unfinished = run.summary.progress.iter().filter(|items| items.left > 0);
        let progress: String = unfinished.map(|items| format!(" {}.", LoopProgress::from(items.clone()))).collect();
        let time_asleep = wakes_at.map(|time| Timestamp::now().time_until(time)).unwrap_or_default();
        McpTask {
            created_at: time_of(&self.id).unwrap_or(self.updated_at),
            updated_at: run.head.updated_at.max(self.updated_at),
            message: format!("Run {} {doing}.{progress}", self.run_id),
            poll_after: time_asleep.clamp(USUAL_POLL, SLOWEST_POLL),
            id: self.id,
            tool: self.tool,
            state: if forms.is_empty() { McpTaskState::Working } else { McpTaskState::Asking(forms) },
        }
    }
}

impl McpClient<'_> {
    pub async fn task(&self, id: &str) -> Result<McpTask> {
        self.read_task(id).await.map_err(without_internals)
    }

    pub async fn answer_task(&self, id: &str, responses: FormResponses) -> Result<()> {
        self.submit_to_task(id, responses).await.map_err(without_internals)
    }

    /// Cancels the task's run too, if the caller may do that.
    pub async fn cancel_task(&self, id: &str) -> Result<()> {
        self.cancel_task_and_run(id).await.map_err(without_internals)
    }

    pub(super) async fn create_task(&self, tool: &str, run: &RunView, forms: Forms) -> Result<McpTask> {
        let row = TaskRow {
            id: new_id("task"),
            run_id: run.head.id.clone(),
            tool: tool.into(),
            updated_at: Timestamp::now(),
            rejections: Json(Rejections::new()),
            outcome: None,
        };
        let insert = sql!(
            self.workspace_id(),
            "INSERT INTO tasks (workspace_id, id, run_id, sender, tool, updated_at, misfits)
             VALUES ($1, $2, $3, $4, $5, $6, '{}')",
            &row.id,
            &row.run_id,
            self.context.caller.sender(),
            tool,
            row.updated_at,
        );
        self.write(insert).await?;
        Ok(row.into_open_task(run, forms))
    }

    async fn read_task(&self, id: &str) -> Result<McpTask> {
        // After the task is ended here, its row is read again, because another request may have ended it first.
        loop {
            let mut row = self.task_row(id).await?;
            if let Some(Json(outcome)) = row.outcome.take() {
                return Ok(row.into_ended_task(outcome));
            }
            let run = self.run(&row.run_id).await?;
            let forms = self.forms_for(&run, &row.rejections.0).await;
            if !forms.is_empty() || goes_on_by_itself(&run) {
                return Ok(row.into_open_task(&run, forms));
            }
            let outcome = match run.head.status {
                Status::Cancelled => Outcome::Cancelled,
                _ => Outcome::Done(current_result(&row.tool, run)?),
            };
            self.end_task(id, outcome).await?;
        }
    }

    async fn submit_to_task(&self, id: &str, responses: FormResponses) -> Result<()> {
        let row = self.task_row(id).await?;
        if row.outcome.is_some() {
            return Ok(());
        }
        let mut rejections = row.rejections.0;
        if self.submit_responses(&row.run_id, responses, &mut rejections).await? == Reaction::Dismissed {
            let result = current_result(&row.tool, self.run(&row.run_id).await?)?;
            return self.end_task(id, Outcome::Done(result)).await;
        }
        if rejections.is_empty() {
            return Ok(());
        }
        let update = sql!(
            self.workspace_id(),
            "UPDATE tasks SET misfits = $3, updated_at = $4 WHERE workspace_id = $1 AND id = $2",
            id,
            Json(rejections),
            Timestamp::now()
        );
        self.write(update).await
    }

    async fn cancel_task_and_run(&self, id: &str) -> Result<()> {
        let row = self.task_row(id).await?;
        if row.outcome.is_some() {
            return Ok(());
        }
        match self.operations.call(self.context, &CANCEL_RUN, CancelRun { run_id: row.run_id }).await {
            // The run has ended, and the task will say how.
            Err(error) if error.code == Code::WrongStatus => Ok(()),
            Err(error) if error.code != Code::Forbidden => Err(error),
            _ => self.end_task(id, Outcome::Cancelled).await,
        }
    }

    async fn task_row(&self, id: &str) -> Result<TaskRow> {
        let select = sql!(
            self.workspace_id(),
            "SELECT id, run_id, tool, updated_at, misfits, outcome FROM tasks
             WHERE workspace_id = $1 AND id = $2 AND sender = $3",
            id,
            self.context.caller.sender(),
        );
        let context = self.operations.operation_context(self.context);
        if let Some(row) = context.store().first::<TaskRow>(select).await?
            && let Some(run) = runs::find_head(context.store(), context.workspace_id(), &row.run_id).await?
            && is_visible(&context, &run).await?
        {
            return Ok(row);
        }
        refuse!(NotFound, "This key has no task {}. list_runs shows the recent runs.", quote(id))
    }

    /// Does nothing if the task has ended already.
    async fn end_task(&self, id: &str, outcome: Outcome) -> Result<()> {
        let update = sql!(
            self.workspace_id(),
            "UPDATE tasks SET outcome = $3, updated_at = $4 WHERE workspace_id = $1 AND id = $2 AND outcome IS NULL",
            id,
            Json(outcome),
            Timestamp::now()
        );
        self.write(update).await
    }

    async fn write(&self, query: Query) -> Result<()> {
        self.operations.services.store.write(|tx| async move { tx.execute(query).await }).await?;
        Ok(())
    }
}
