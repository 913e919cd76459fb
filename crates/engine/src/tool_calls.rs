//! Makes a run's call to a tool, unless it is a write that may have been sent before.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::Value;
use synapse_accounts::Workspace;
use synapse_base::secret::sha256_hex;
use synapse_base::words::quote;
use synapse_base::{Error, Result, Timestamp};
use synapse_store::jobs::Job;
use synapse_store::{Json, WorkspaceId, row, sql};
use synapse_tasks::retry_transient;
use synapse_tools::{CallError, Tool};
use synapse_workflow::machine::{Event, Output, Returned, Ticket, ToolCall, ToolCard, Usage};
use tracing::Instrument;

use crate::Engine;
use crate::pins::Pins;

/// After an error nothing was sent.
pub(crate) async fn make(
    engine: &Engine,
    workspace: &Workspace,
    job: &Job,
    ticket: Ticket,
    call: ToolCall,
    is_dry_run: bool,
) -> Result<Event> {
    retry_transient(|| try_to_make(engine, workspace, job, ticket, &call, is_dry_run)).await
}

async fn try_to_make(
    engine: &Engine,
    workspace: &Workspace,
    job: &Job,
    ticket: Ticket,
    call: &ToolCall,
    is_dry_run: bool,
) -> Result<Event> {
    let started = Instant::now();
    let Some(CallingRun { pins: Json(pins), restored_at }) = last_look(engine, workspace, job).await? else {
        return Ok(Event::Lost(ticket, "The run was cancelled, or is another node's.".into()));
    };
    if let Some(restored_at) = restored_at.filter(|time| call.past_restore != Some(*time))
        && !was_cut_off(job, call)
        && engine.is_a_write(&workspace.id, &pins, &call.name).await?
    {
        return Ok(Event::Restored(ticket, restored_at));
    }
    let reply = call_tool(engine, workspace, job, &pins, call, is_dry_run).await?;
    let returned =
        |result| Returned { result, usage: Usage::default(), elapsed_ms: started.elapsed().as_millis() as u64 };
    let failed = |why| returned(Err(format!("The call to {} failed. {why}", quote(&call.name))));
    Ok(match reply {
        Ok(reply) => Event::Returned(ticket, returned(Ok(Output::Tool(reply)))),
        Err(CallError::Failed(why)) => Event::Returned(ticket, failed(why)),
        Err(CallError::ServerFault(why)) => Event::ServerFault(ticket, failed(why)),
        Err(CallError::Unknown(why)) => Event::Lost(ticket, why),
    })
}

row! {
    struct CallingRun {
        pins: Json<Pins>,
        restored_at: Option<Timestamp>,
    }
}

/// `None` if the job is no longer this attempt's. A call cannot be fenced once it has left, so this is asked last.
async fn last_look(engine: &Engine, workspace: &Workspace, job: &Job) -> Result<Option<CallingRun>> {
    let select = sql!(
        workspace.id,
        "SELECT pins, restored_at FROM jobs j JOIN runs r ON r.workspace_id = j.workspace_id AND r.id = j.subject
         WHERE j.workspace_id = $1 AND j.id = $2 AND j.attempt = $3",
        &job.id,
        job.attempt,
    );
    engine.store.first(select).await
}

fn was_cut_off(job: &Job, call: &ToolCall) -> bool {
    call.is_repeat || job.attempt > 1
}

impl Engine {
    async fn pinned_tool(&self, workspace: &WorkspaceId, pins: &Pins, name: &str) -> Result<Arc<Tool>> {
        let version = pins.tools.get(name).ok_or_else(|| Error::internal("A run calls a tool that it did not pin."))?;
        self.tool(workspace, name, *version).await
    }

    /// What the assistant changes is in the database, and so is restored with it.
    async fn is_a_write(&self, workspace: &WorkspaceId, pins: &Pins, name: &str) -> Result<bool> {
        Ok(pins.assistant.is_none() && !self.pinned_tool(workspace, pins, name).await?.only_reads())
    }
}

/// It is spelt as a UUID, since some APIs take nothing else.
fn idempotency_key(run_id: &str, write_id: &str) -> String {
    let hex = sha256_hex(&format!("{run_id}/{write_id}"));
    format!("{}-{}-4{}-8{}-{}", &hex[..8], &hex[8..12], &hex[12..15], &hex[15..18], &hex[18..30])
}

async fn call_tool(
    engine: &Engine,
    workspace: &Workspace,
    job: &Job,
    pins: &Pins,
    call: &ToolCall,
    is_dry_run: bool,
) -> Result<Result<Value, CallError>> {
    let may_have_happened = was_cut_off(job, call);
    if let Some(person) = &pins.assistant {
        return engine.call_catalog(&workspace.id, person, (call, is_dry_run), may_have_happened).await;
    }
    let tool = engine.pinned_tool(&workspace.id, pins, &call.name).await?;
    if !tool.only_reads() && may_have_happened {
        let what = if call.is_repeat { "run" } else { "server" };
        return Ok(Err(CallError::Unknown(format!("The {what} stopped before a reply was saved."))));
    }
    let _passed =
        if matches!(*tool, Tool::Python(_)) { Some(engine.sandbox_gates.pass(&workspace.id).await) } else { None };
    let key = call.write_id.as_ref().map(|write_id| idempotency_key(&job.subject, write_id));
    let time = Duration::from_secs(call.timeout_seconds.into());
    engine
        .tools
        .call(&engine.store, workspace, &tool, &call.arguments, key.as_deref(), time)
        .instrument(tracing::info_span!("tool", tool = call.name))
        .await
}
