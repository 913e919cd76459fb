//! Sending an event to the runs that wait for it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use synapse_accounts::Role;
use synapse_base::ids::{EventId, RunId};
use synapse_base::{Code, Error, Result, json};
use synapse_engine::events::{self, EventKey, NewEvent, Receipt};

use crate::pipeline::schema::text_or_object;
use crate::pipeline::{
    AuditTarget, Audited, Change, Effect, Operation, OperationContext, Time, Transport, define, non_empty,
};

// It commits its own change, because Synapse AI has every tool that `changes`, and may not set runs going.
pub static SEND_EVENT: Operation<SendEvent, SentEvent> = define(
    "send_event",
    Role::Runner,
    Effect::Writes,
    "Wake the runs whose wait step has this event and key. If there is none, it is kept a week for the first.",
)
.calls(&send_event);

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct SendEvent {
    /// The step's `event`.
    pub event: String,
    /// The value of its `event_key`.
    pub key: Option<String>,
    /// Becomes the step's result.
    #[serde(default)]
    #[schemars(schema_with = "text_or_object")]
    pub data: Value,
    /// A repeat with the same key sends nothing.
    pub idempotency_key: Option<String>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct SentEvent {
    pub event_id: EventId,
    /// How many runs waited for it.
    pub woken_runs: usize,
    /// The first 100 of those runs. They go on by themselves.
    pub run_ids: Vec<RunId>,
    /// No run waited for it. Until this time, the first that does will get it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kept_until: Option<Time>,
}

impl From<Receipt> for SentEvent {
    fn from(Receipt { event_id, woken_runs, run_ids, kept_until }: Receipt) -> Self {
        Self { event_id, woken_runs, run_ids, kept_until: kept_until.map(Time) }
    }
}

async fn send_event(context: OperationContext, arguments: SendEvent) -> Result<SentEvent> {
    let key = arguments.key.map(|key| EventKey::of(&key.into())).transpose().map_err(|fault| {
        Error::new(
            Code::InvalidArguments,
            format!("`key` {fault}, so nothing was sent. Give the value that the step waits for."),
        )
    })?;
    let data = if context.transport == Transport::Mcp { unwrapped(arguments.data) } else { arguments.data };
    let event = NewEvent::new(&arguments.event, key.unwrap_or_default(), &data, non_empty(arguments.idempotency_key))?;
    let meter = context.meter_of_starts();
    let change = Change::in_workspace(context.workspace_id().clone(), |tx, workspace| async move {
        if let Some(meter) = meter {
            meter.count(&tx).await?;
        }
        let name = event.name().to_owned();
        let sent = events::send(&tx, &workspace, event).await?;
        let target = AuditTarget::Event { id: sent.receipt.event_id.clone(), name };
        let result = sent.receipt.into();
        Ok(if sent.is_a_repeat { Audited::unchanged(result) } else { Audited::new(result, target) })
    });
    context.commit(SEND_EVENT.name, change).await
}

/// Some MCP clients send an object or a list as its JSON text.
fn unwrapped(data: Value) -> Value {
    let parsed = data.as_str().and_then(|text| json::parse::<Value>(text).ok());
    parsed.filter(|parsed| parsed.is_object() || parsed.is_array()).unwrap_or(data)
}
