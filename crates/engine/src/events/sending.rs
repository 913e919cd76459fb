//! Sends an event, within its sender's transaction.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use synapse_base::ids::{EventId, RunId};
use synapse_base::limits::{EVENT_KEPT, JSON_DEPTH};
use synapse_base::words::name_fault;
use synapse_base::{Result, Timestamp, json, refuse};
use synapse_store::{Json, Tx, WorkspaceId, row, sql};
use synapse_workflow::machine::{EventKey, Ticket};

use crate::idempotency::Idempotency;
use crate::queues::subject_of_wait;
use crate::waits;

const RUNS_NAMED: usize = 100;

/// An event that has been checked. Make it before the transaction, because on SQLite all of those share one thread.
pub struct NewEvent {
    name: String,
    key: EventKey,
    /// This is JSON.
    data: String,
    idempotency: Option<Idempotency>,
}

impl NewEvent {
    /// A repeat with the same `idempotency_key` gets the first receipt, and sends nothing.
    pub fn new(name: &str, key: EventKey, data: &Value, idempotency_key: Option<String>) -> Result<Self> {
        let name = name.trim();
        if let Some(fault) = name_fault(name) {
            refuse!(InvalidArguments, "`event` {fault}.");
        }
        if json::deeper_than(data, JSON_DEPTH) {
            refuse!(LimitExceeded, "The event's data nests deeper than the limit of {JSON_DEPTH} levels. Flatten it.");
        }
        let request = || json!([name, key.as_str(), data]);
        let idempotency = idempotency_key.map(|key| Idempotency::new(key, request())).transpose()?;
        Ok(Self { name: name.into(), key, data: json::to_text(data), idempotency })
    }

    pub fn name(&self) -> &str {
        &self.name
    }
}

/// What became of an event when it was sent. It is stored with the event.
#[derive(Serialize, Deserialize)]
pub struct Receipt {
    pub event_id: EventId,
    /// How many runs waited for it.
    pub woken_runs: usize,
    /// The first of those runs.
    pub run_ids: Vec<RunId>,
    /// This is set if no run waited for it.
    pub kept_until: Option<Timestamp>,
}

pub struct Sent {
    pub receipt: Receipt,
    /// An earlier request had the same idempotency key, so this one has changed nothing.
    pub is_a_repeat: bool,
}

/// Wakes the runs that wait for the event once `tx` is committed, or keeps the event for the first run that will.
///
/// It takes a lock that the commits of runs take last. So lock a workspace or count a meter before it, not after.
pub async fn send(tx: &Tx, workspace: &WorkspaceId, event: NewEvent) -> Result<Sent> {
    let NewEvent { name, key, data, idempotency } = event;
    waits::lock(tx, workspace).await?;
    if let Some(idempotency) = &idempotency
        && let Some(receipt) = earlier_receipt(tx, workspace, idempotency).await?
    {
        return Ok(Sent { receipt, is_a_repeat: true });
    }
    let event_id = EventId::generate();
    let now = Timestamp::now();
    let mut run_ids = hand_to_open_waits(tx, workspace, &event_id, &name, key.as_str()).await?;
    let woken_runs = run_ids.len();
    run_ids.truncate(RUNS_NAMED);
    let receipt =
        Receipt { event_id, woken_runs, run_ids, kept_until: (woken_runs == 0).then(|| now.plus(EVENT_KEPT)) };
    let insert = sql!(
        workspace,
        "INSERT INTO events (workspace_id, id, name, event_key, status, sent_at, idempotency_key, request_hash, receipt,
                             data)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)",
        &receipt.event_id,
        name,
        key.as_str(),
        if woken_runs == 0 { "kept" } else { "handed" },
        now,
        idempotency.as_ref().map(|idempotency| idempotency.key.as_str()),
        idempotency.as_ref().map(|idempotency| idempotency.request_digest.as_str()),
        Json(&receipt),
        data,
    );
    tx.execute(insert).await?;
    Ok(Sent { receipt, is_a_repeat: false })
}

/// Returns the runs of those waits, oldest first. A wait whose deadline is past gets nothing, although its job is late.
pub(super) async fn hand_to_open_waits(
    tx: &Tx,
    workspace: &WorkspaceId,
    event_id: &EventId,
    name: &str,
    key: &str,
) -> Result<Vec<RunId>> {
    let update = sql!(
        workspace,
        "UPDATE event_waits SET event_id = $2
         WHERE workspace_id = $1 AND name = $3 AND event_key = $4 AND event_id IS NULL
           AND (deadline IS NULL OR deadline > $5)
         RETURNING run_id, ticket",
        event_id,
        name,
        key,
        Timestamp::now(),
    );
    let handed: Vec<(RunId, Ticket)> = tx.all(update).await?;
    let subjects: Vec<_> = handed.iter().map(|(run_id, ticket)| subject_of_wait(run_id, *ticket)).collect();
    waits::make_due(tx, workspace, &subjects).await?;
    let mut run_ids: Vec<_> = handed.into_iter().map(|(run_id, _)| run_id).collect();
    run_ids.sort();
    run_ids.dedup();
    Ok(run_ids)
}

row! {
    struct EarlierEvent {
        request_digest: String,
        receipt: Json<Receipt>,
    }
}

async fn earlier_receipt(tx: &Tx, workspace: &WorkspaceId, idempotency: &Idempotency) -> Result<Option<Receipt>> {
    let select = sql!(
        workspace,
        "SELECT request_hash, receipt FROM events WHERE workspace_id = $1 AND idempotency_key = $2",
        &idempotency.key
    );
    let Some(EarlierEvent { request_digest, receipt: Json(receipt) }) = tx.first(select).await? else {
        return Ok(None);
    };
    idempotency.ensure_is_a_repeat(&request_digest, &format!("sent {}", receipt.event_id), "event")?;
    Ok(Some(receipt))
}
