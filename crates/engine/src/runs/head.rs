//! The small columns of a run's row, with which most queries about runs begin.

use synapse_base::ids::{ActorId, RunId, SessionId};
use synapse_base::words::quote;
use synapse_base::{Code, Error, NextStep, Result, Timestamp};
use synapse_definitions::pins::Pins;
use synapse_store::{Db, FromRow, FromValue, Joined, Json, Value, WorkspaceId, next_column, sql};
use synapse_workflow::machine::Status;

use super::RunKind;

#[derive(Clone)]
pub struct RunHead {
    pub id: RunId,
    pub kind: RunKind,
    /// The definition is the run's workflow, or in a turn its agent.
    pub definition_id: String,
    pub definition_name: String,
    pub definition_version: u32,
    pub status: Status,
    pub starter_id: ActorId,
    /// The name that the starter had then.
    pub started_by: String,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    pub history_length: u32,
    /// The chat that a turn belongs to.
    pub session_id: Option<SessionId>,
}

const HEAD_COLUMNS: usize = 12;

pub(crate) type HeadAnd<T> = Joined<HEAD_COLUMNS, RunHead, T>;

macro_rules! select_heads {
    ($rest:literal) => {
        concat!(
            "SELECT id, kind, workflow_id, workflow_name, workflow_version, r.status, actor_id, actor_name, created_at,
                    updated_at, history_length, session_id",
            $rest
        )
    };
}

pub(crate) use select_heads;

impl FromRow for RunHead {
    fn from_row(row: Vec<Value>) -> Result<Self> {
        let mut columns = row.into_iter();
        let mut next = || next_column(&mut columns);
        Ok(Self {
            id: FromValue::from_value(next()?)?,
            kind: FromValue::from_value(next()?)?,
            definition_id: FromValue::from_value(next()?)?,
            definition_name: FromValue::from_value(next()?)?,
            definition_version: FromValue::from_value(next()?)?,
            status: StatusColumn::from_value(next()?)?.0,
            starter_id: FromValue::from_value(next()?)?,
            started_by: FromValue::from_value(next()?)?,
            created_at: FromValue::from_value(next()?)?,
            updated_at: FromValue::from_value(next()?)?,
            history_length: FromValue::from_value(next()?)?,
            session_id: FromValue::from_value(next()?)?,
        })
    }
}

/// The machine does not know the store, so its `Status` needs this wrapper to be a column.
pub(crate) struct StatusColumn(pub(crate) Status);

impl FromValue for StatusColumn {
    fn from_value(value: Value) -> Result<Self> {
        serde_json::from_value(String::from_value(value)?.into()).map(Self).map_err(Error::internal)
    }
}

pub fn no_such_run(run_id: &RunId) -> Error {
    Error::new(Code::NotFound, format!("There is no run {}.", quote(run_id))).then(NextStep::ListRuns)
}

pub async fn find_head(db: &Db, workspace: &WorkspaceId, run_id: &RunId) -> Result<Option<RunHead>> {
    db.first(sql!(workspace, select_heads!(" FROM runs r WHERE workspace_id = $1 AND id = $2"), run_id)).await
}

pub async fn head(db: &Db, workspace: &WorkspaceId, run_id: &RunId) -> Result<RunHead> {
    find_head(db, workspace, run_id).await?.ok_or_else(|| no_such_run(run_id))
}

pub async fn find_pins(db: &Db, workspace: &WorkspaceId, run_id: &RunId) -> Result<Option<Pins>> {
    let select = sql!(workspace, "SELECT pins FROM runs WHERE workspace_id = $1 AND id = $2", run_id);
    Ok(db.first(select).await?.map(|Json(pins)| pins))
}
