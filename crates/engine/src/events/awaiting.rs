//! The rows of the steps that wait for an event, from the commit that begins a wait to the one that ends it.

use serde_json::Value;
use synapse_base::ids::{EventId, RunId};
use synapse_base::limits::EVENT_KEPT;
use synapse_base::{Result, Timestamp};
use synapse_store::jobs::{self, PARKED};
use synapse_store::{Db, Json, Store, Tx, WorkspaceId, row, sql};
use synapse_workflow::machine::{AwaitedEvent, Event, EventEffect, Ticket};

use super::sending::hand_to_open_waits;
use crate::queues::{DUE_NOW, subject_of_wait};
use crate::waits::Wait;

row! {
    /// A step whose event has not come.
    pub struct OpenWait {
        pub step_id: String,
        pub name: String,
        /// This is empty if the step waits for an event without a key.
        pub key: String,
        pub deadline: Option<Timestamp>,
    }
}

/// Lists the oldest first.
pub(crate) async fn open_waits(db: &Db, workspace: &WorkspaceId, run_id: &RunId) -> Result<Vec<OpenWait>> {
    let select = sql!(
        workspace,
        "SELECT step_id, name, event_key, deadline FROM event_waits
         WHERE workspace_id = $1 AND run_id = $2 AND event_id IS NULL ORDER BY ticket",
        run_id
    );
    db.all(select).await
}

/// The caller has the lock of the workspace's waits.
pub(crate) async fn save_effect(tx: &Tx, workspace: &WorkspaceId, run_id: &RunId, effect: EventEffect) -> Result<()> {
    match effect {
        EventEffect::Await(ticket, awaited) => begin(tx, workspace, run_id, ticket, awaited).await,
        EventEffect::Taken(ticket) => note_as_taken(tx, workspace, run_id, ticket).await,
        EventEffect::Stop(ticket) => stop(tx, workspace, run_id, ticket).await,
    }
}

async fn begin(tx: &Tx, workspace: &WorkspaceId, run_id: &RunId, ticket: Ticket, awaited: AwaitedEvent) -> Result<()> {
    let AwaitedEvent { step_id, name, key, deadline } = awaited;
    let take_oldest_kept = sql!(
        workspace,
        "UPDATE events SET status = 'handed' WHERE workspace_id = $1 AND id =
           (SELECT id FROM events WHERE workspace_id = $1 AND name = $2 AND event_key = $3 AND status = 'kept'
              AND sent_at > $4 ORDER BY id LIMIT 1)
         RETURNING id",
        &name,
        key.as_str(),
        Timestamp::now().minus(EVENT_KEPT),
    );
    let kept: Option<EventId> = tx.first(take_oldest_kept).await?;
    let insert = sql!(
        workspace,
        "INSERT INTO event_waits (workspace_id, run_id, ticket, step_id, name, event_key, deadline, event_id)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8)",
        run_id,
        ticket,
        step_id,
        name,
        key.as_str(),
        deadline,
        kept.as_ref(),
    );
    tx.execute(insert).await?;
    let due_at = if kept.is_some() { DUE_NOW } else { deadline.unwrap_or(PARKED) };
    Wait::Event(ticket).enqueue(tx, workspace, &subject_of_wait(run_id, ticket), due_at).await
}

/// Says what ends a wait whose job is due. If that is its deadline, the wait is closed first, so that an event which is
/// sent just then is kept for another.
pub(crate) async fn outcome(store: &Store, workspace: &WorkspaceId, run_id: &RunId, ticket: Ticket) -> Result<Event> {
    let mut data = handed_data(store, workspace, run_id, ticket).await?;
    if data.is_none() {
        let close = sql!(
            workspace,
            "DELETE FROM event_waits WHERE workspace_id = $1 AND run_id = $2 AND ticket = $3 AND event_id IS NULL",
            run_id,
            ticket
        );
        store.write(|tx| async move { tx.execute(close).await }).await?;
        data = handed_data(store, workspace, run_id, ticket).await?;
    }
    Ok(data.map_or(Event::Due(ticket), |data| Event::Arrived(ticket, data)))
}

async fn handed_data(db: &Db, workspace: &WorkspaceId, run_id: &RunId, ticket: Ticket) -> Result<Option<Value>> {
    let select = sql!(
        workspace,
        "SELECT e.data FROM event_waits w JOIN events e ON e.workspace_id = w.workspace_id AND e.id = w.event_id
         WHERE w.workspace_id = $1 AND w.run_id = $2 AND w.ticket = $3",
        run_id,
        ticket
    );
    Ok(db.first(select).await?.map(|Json(data)| data))
}

/// Removes a wait. Returns the event that was handed to it, if one was.
async fn remove(tx: &Tx, workspace: &WorkspaceId, run_id: &RunId, ticket: Ticket) -> Result<Option<EventId>> {
    let delete = sql!(
        workspace,
        "DELETE FROM event_waits WHERE workspace_id = $1 AND run_id = $2 AND ticket = $3 RETURNING event_id",
        run_id,
        ticket
    );
    Ok(tx.first::<Option<EventId>>(delete).await?.flatten())
}

async fn note_as_taken(tx: &Tx, workspace: &WorkspaceId, run_id: &RunId, ticket: Ticket) -> Result<()> {
    let Some(event_id) = remove(tx, workspace, run_id, ticket).await? else { return Ok(()) };
    let update = sql!(
        workspace,
        "UPDATE events SET status = 'taken' WHERE workspace_id = $1 AND id = $2 AND status = 'handed'",
        &event_id
    );
    tx.execute(update).await?;
    let_go_of(tx, workspace, &event_id).await
}

async fn stop(tx: &Tx, workspace: &WorkspaceId, run_id: &RunId, ticket: Ticket) -> Result<()> {
    jobs::drop_jobs_of(tx, workspace, &subject_of_wait(run_id, ticket)).await?;
    let Some(event_id) = remove(tx, workspace, run_id, ticket).await? else { return Ok(()) };
    let_go_of(tx, workspace, &event_id).await
}

/// The caller has the lock of the workspace's waits.
pub(crate) async fn stop_waits_of(tx: &Tx, workspace: &WorkspaceId, run_id: &RunId) -> Result<()> {
    let select = sql!(workspace, "SELECT ticket FROM event_waits WHERE workspace_id = $1 AND run_id = $2", run_id);
    for ticket in tx.all(select).await? {
        stop(tx, workspace, run_id, ticket).await?;
    }
    Ok(())
}

row! {
    struct UnheldEvent {
        name: String,
        key: String,
        is_taken: bool,
    }
}

/// Once no wait holds the event, its data is dropped, or it is offered again if no run has taken it.
async fn let_go_of(tx: &Tx, workspace: &WorkspaceId, event_id: &EventId) -> Result<()> {
    let select = sql!(
        workspace,
        "SELECT name, event_key, CASE WHEN status = 'taken' THEN 1 ELSE 0 END FROM events
         WHERE workspace_id = $1 AND id = $2
           AND NOT EXISTS (SELECT 1 FROM event_waits WHERE workspace_id = $1 AND event_id = $2)",
        event_id
    );
    let Some(UnheldEvent { name, key, is_taken }) = tx.first(select).await? else { return Ok(()) };
    if is_taken {
        tx.execute(sql!(workspace, "UPDATE events SET data = NULL WHERE workspace_id = $1 AND id = $2", event_id))
            .await?;
    } else if hand_to_open_waits(tx, workspace, event_id, &name, &key).await?.is_empty() {
        tx.execute(sql!(workspace, "UPDATE events SET status = 'kept' WHERE workspace_id = $1 AND id = $2", event_id))
            .await?;
    }
    Ok(())
}
