//! Lists runs by their definition, their status and their time.

use std::ops::Range;
use std::time::Duration;

use synapse_base::ids::{IdKind, OfRun, RunId, id_at};
use synapse_base::{Result, Timestamp};
use synapse_store::{Db, Joined, WorkspaceId, row, sql};
use synapse_workflow::machine::Status;

use super::{HeadAnd, RunHead, select_heads};
use crate::search;

/// A run gets its id first and its time a moment later.
const ID_LEAD: Duration = Duration::from_secs(1);

#[derive(Default, Clone, Copy)]
pub struct RunFilter<'a> {
    pub definition_id: Option<&'a str>,
    pub status: Option<Status>,
    pub before: Option<&'a str>,
    /// These bound the time of the run's start, and both are included.
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
}

impl RunFilter<'_> {
    /// Ids sort by age, so the runs that fit have theirs in this range.
    pub(crate) fn id_range(&self) -> Range<String> {
        let start = self.since.map(|since| id_at(OfRun::PREFIX, since.minus(ID_LEAD)));
        let after_until = self.until.map(|until| id_at(OfRun::PREFIX, Timestamp(until.0 + 1)));
        let end = after_until.into_iter().chain(self.before.map(String::from)).min();
        start.unwrap_or_default()..end.unwrap_or_else(|| "z".into())
    }

    /// Judges by all but the run's id.
    pub(crate) fn fits(&self, run: &RunHead) -> bool {
        self.definition_id.is_none_or(|id| id == run.definition_id)
            && self.status.is_none_or(|status| status == run.status)
            && self.since.is_none_or(|since| since <= run.created_at)
            && self.until.is_none_or(|until| run.created_at <= until)
    }
}

pub struct Listed {
    pub head: RunHead,
    pub message_start: String,
    /// The first of the values of its inputs.
    pub inputs_start: String,
}

row! {
    struct ListedColumns {
        message_start: Option<String>,
        /// Only a run of the first release has this, in place of the other two.
        snapshot: Option<String>,
        request_start: Option<String>,
    }
}

/// Lists the newest runs first, and no private ones.
pub async fn list(db: &Db, workspace: &WorkspaceId, filter: RunFilter<'_>, most: u32) -> Result<Vec<Listed>> {
    let ids = filter.id_range();
    macro_rules! newest {
        ($condition:literal $(, $argument:expr)*) => {
            sql!(
                workspace,
                concat!(
                    select_heads!(
                        ", message_start, CASE WHEN message_start IS NULL THEN snapshot END,
                           COALESCE(r.request, (SELECT SUBSTR(q.request, 1, 200) FROM run_requests q
                                                WHERE r.message_start = '' AND q.workspace_id = $1 AND q.run_id = r.id))
                         FROM runs r
                         WHERE workspace_id = $1 AND kind <> 'assistant' AND id BETWEEN $2 AND $3 AND id <> $3
                           AND created_at BETWEEN $4 AND $5 "
                    ),
                    $condition,
                    " ORDER BY id DESC LIMIT $6"
                ),
                ids.start,
                ids.end,
                filter.since.unwrap_or(Timestamp(i64::MIN)),
                filter.until.unwrap_or(Timestamp(i64::MAX)),
                most
                $(, $argument)*
            )
        };
    }
    // Each kind of filter has its own statement, so that each can use its index. With `>=` and `<` in place of
    // `BETWEEN`, SQLite passes over the index by workflow.
    let select = match (filter.definition_id, filter.status) {
        (None, None) => newest!(""),
        (None, Some(status)) => newest!("AND status = $7", status.name()),
        (Some(id), None) => newest!("AND workflow_id = $7", id),
        (Some(id), Some(status)) => newest!("AND workflow_id = $7 AND status = $8", id, status.name()),
    };
    let mut listed = Vec::new();
    for Joined(head, columns) in db.all::<HeadAnd<ListedColumns>>(select).await? {
        let message_start = match columns.snapshot {
            Some(snapshot) => search::message_start(db, workspace, &head.id, &snapshot).await?,
            None => columns.message_start.unwrap_or_default(),
        };
        let inputs_start = search::start_of_inputs(&columns.request_start.unwrap_or_default());
        listed.push(Listed { head, message_start, inputs_start });
    }
    Ok(listed)
}

/// Returns a few of the runs of a workflow or an agent that are not over.
pub async fn unfinished_of(db: &Db, workspace: &WorkspaceId, definition_id: &str) -> Result<Vec<RunId>> {
    let select = sql!(
        workspace,
        "SELECT id FROM runs WHERE workspace_id = $1 AND status IN ('queued', 'running', 'paused')
           AND workflow_id = $2 LIMIT 10",
        definition_id,
    );
    db.all(select).await
}
