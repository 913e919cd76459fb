//! A task is a row beside its run, so it outlives a restart and any node serves it. It is its maker's alone.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use synapse_base::ids::{new_id, time_of};
use synapse_base::json::Object;
use synapse_base::words::quote;
use synapse_base::{Code, Result, Timestamp, refuse};
use synapse_engine::runs::RunView;
use synapse_store::{Json, Query, row, sql};
use synapse_workflow::machine::{QuestionKind, Status};

use super::forms::Misfits;
use super::{Abilities, Forms, Responses, result_of};
use crate::{Operations, RequestContext, without_internals};

const USUAL_POLL: Duration = Duration::from_secs(1);
const SLOWEST_POLL: Duration = Duration::from_secs(60);

pub struct Task {
    pub id: String,
    /// The one whose call it stands for.
    pub tool: String,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    pub message: String,
    pub poll_after: Duration,
    pub state: TaskState,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TaskState {
    Working,
    Asking(Forms),
    /// The run has ended, or waits for what no form can bring.
    Done(Value),
    Cancelled,
}

row! {
    struct Stored {
        id: String,
        run_id: String,
        tool: String,
        updated_at: Timestamp,
        misfits: Json<Misfits>,
        outcome: Option<Json<TaskState>>,
    }
}

pub(super) fn goes_on_by_itself(run: &RunView) -> bool {
    !run.is_settled() && run.questions.iter().all(|open| open.question.kind != QuestionKind::Model)
}

impl Stored {
    fn shown(self, run: Option<&RunView>, state: TaskState) -> Task {
        let wakes_at = run.and_then(|run| run.summary.wakes_at);
        let doing = match (run.map(|run| run.head.status.0), wakes_at, &state) {
            (_, _, TaskState::Asking(_)) => " waits for an answer".into(),
            (_, Some(time), _) => format!(" sleeps until {time}"),
            (status, ..) => status.map(|status| format!(" is {}", status.name())).unwrap_or_default(),
        };
        Task {
            created_at: time_of(&self.id).unwrap_or(self.updated_at),
            updated_at: run.map_or(self.updated_at, |run| run.head.updated_at.max(self.updated_at)),
            message: format!("Run {}{doing}.", self.run_id),
            poll_after: wakes_at
                .map_or(USUAL_POLL, |time| Timestamp::now().time_until(time).clamp(USUAL_POLL, SLOWEST_POLL)),
            id: self.id,
            tool: self.tool,
            state,
        }
    }
}

impl Operations {
    pub(super) async fn create_task(
        &self,
        visit: &RequestContext,
        tool: &str,
        run: &RunView,
        forms: Forms,
    ) -> Result<Task> {
        let (id, run_id, updated_at) = (new_id("task"), run.head.id.clone(), Timestamp::now());
        self.save(sql!(
            visit.caller.workspace.id,
            "INSERT INTO tasks (workspace_id, id, run_id, sender, tool, updated_at, misfits) VALUES ($1, $2, $3, $4, $5, $6, '{}')",
            &id,
            &run_id,
            visit.caller.sender(),
            tool,
            updated_at,
        ))
        .await?;
        let stored = Stored { id, run_id, tool: tool.into(), updated_at, misfits: Json(Misfits::new()), outcome: None };
        Ok(stored.shown(Some(run), if forms.is_empty() { TaskState::Working } else { TaskState::Asking(forms) }))
    }

    pub async fn task(&self, visit: &RequestContext, id: &str, able: Abilities) -> Result<Task> {
        let look = async {
            loop {
                let mut stored = self.stored_task(visit, id).await?;
                if let Some(Json(outcome)) = stored.outcome.take() {
                    return Ok(stored.shown(None, outcome));
                }
                let run = self.engine.run(&visit.caller.workspace.id, &stored.run_id).await?;
                let forms = self.forms_of(visit, &run, able, &stored.misfits.0).await;
                let outcome = match run.head.status.0 {
                    _ if !forms.is_empty() => return Ok(stored.shown(Some(&run), TaskState::Asking(forms))),
                    _ if goes_on_by_itself(&run) => return Ok(stored.shown(Some(&run), TaskState::Working)),
                    Status::Cancelled => TaskState::Cancelled,
                    _ => TaskState::Done(result_of(&stored.tool, run)),
                };
                self.end_task(visit, id, outcome).await?;
            }
        };
        look.await.map_err(without_internals)
    }

    pub async fn answer_task(&self, visit: &RequestContext, id: &str, responses: Responses) -> Result<()> {
        let answer = async {
            let Stored { run_id, tool, misfits: Json(mut misfits), outcome: None, .. } =
                self.stored_task(visit, id).await?
            else {
                return Ok(());
            };
            let workspace = &visit.caller.workspace.id;
            if self.take_responses(visit, &run_id, responses, &mut misfits).await? {
                return self
                    .end_task(visit, id, TaskState::Done(result_of(&tool, self.engine.run(workspace, &run_id).await?)))
                    .await;
            }
            if misfits.is_empty() {
                return Ok(());
            }
            self.save(sql!(
                workspace,
                "UPDATE tasks SET misfits = $3, updated_at = $4 WHERE workspace_id = $1 AND id = $2",
                id,
                Json(misfits),
                Timestamp::now()
            ))
            .await
        };
        answer.await.map_err(without_internals)
    }

    /// Cancels its run too, if the caller may.
    pub async fn cancel_task(&self, visit: &RequestContext, id: &str) -> Result<()> {
        let cancel = async {
            let Stored { run_id, outcome: None, .. } = self.stored_task(visit, id).await? else { return Ok(()) };
            match self.call(visit.clone(), "cancel_run", Object::from_iter([("run_id".into(), run_id.into())])).await {
                // It has ended, and the task will say how.
                Err(error) if error.code == Code::WrongStatus => Ok(()),
                Err(error) if error.code != Code::Forbidden => Err(error),
                _ => self.end_task(visit, id, TaskState::Cancelled).await,
            }
        };
        cancel.await.map_err(without_internals)
    }

    async fn stored_task(&self, visit: &RequestContext, id: &str) -> Result<Stored> {
        let select = sql!(
            visit.caller.workspace.id,
            "SELECT id, run_id, tool, updated_at, misfits, outcome FROM tasks WHERE workspace_id = $1 AND id = $2 AND sender = $3",
            id,
            visit.caller.sender(),
        );
        match self.engine.store.first::<Stored>(select).await? {
            Some(stored) if crate::catalog::runs::is_visible(&self.call_by(visit.clone()), &stored.run_id).await? => {
                Ok(stored)
            }
            _ => refuse!(NotFound, "This key has no task {}. list_runs shows the recent runs.", quote(id)),
        }
    }

    /// The first outcome stands.
    async fn end_task(&self, visit: &RequestContext, id: &str, outcome: TaskState) -> Result<()> {
        self.save(sql!(
            visit.caller.workspace.id,
            "UPDATE tasks SET outcome = $3, updated_at = $4 WHERE workspace_id = $1 AND id = $2 AND outcome IS NULL",
            id,
            Json(outcome),
            Timestamp::now(),
        ))
        .await
    }

    async fn save(&self, change: Query) -> Result<()> {
        self.engine.store.write(|tx| async move { tx.execute(change).await.map(drop) }).await
    }
}
