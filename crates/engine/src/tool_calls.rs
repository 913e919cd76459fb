//! Makes a run's call to a tool, unless it is a write that may have been sent before.

use std::time::{Duration, Instant};

use serde_json::Value;
use synapse_accounts::Workspace;
use synapse_base::token::sha256_hex;
use synapse_base::words::quote;
use synapse_base::{Error, Result};
use synapse_store::jobs::{Job, patiently};
use synapse_store::{Json, sql};
use synapse_tools::{CallError, Tool};
use synapse_workflow::machine::{Event, Returned, Ticket, ToolCall, ToolCard, Usage};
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
    is_rehearsal: bool,
) -> Result<Event> {
    let started = Instant::now();
    let reply = patiently(|| call_tool(engine, workspace, job, &call, is_rehearsal)).await?;
    let returned =
        |result| Returned { result, usage: Usage::default(), elapsed_ms: started.elapsed().as_millis() as u64 };
    let failed = |why| returned(Err(format!("The call to {} failed. {why}", quote(&call.name))));
    Ok(match reply {
        Ok(reply) => Event::Returned(ticket, returned(Ok(reply))),
        Err(CallError::Failed(why)) => Event::Returned(ticket, failed(why)),
        Err(CallError::ServerFault(why)) => Event::ServerFault(ticket, failed(why)),
        Err(CallError::Unknown(why)) => Event::Lost(ticket, why),
    })
}

/// It is spelt as a UUID, since some APIs take nothing else.
fn idempotency_key(run_id: &str, write_id: &str) -> String {
    let hex = sha256_hex(format!("{run_id}/{write_id}"));
    format!("{}-{}-4{}-8{}-{}", &hex[..8], &hex[8..12], &hex[12..15], &hex[15..18], &hex[18..30])
}

async fn call_tool(
    engine: &Engine,
    workspace: &Workspace,
    job: &Job,
    call: &ToolCall,
    is_rehearsal: bool,
) -> Result<Result<Value, CallError>> {
    // The last look before it leaves: a call cannot be fenced once it has.
    let pins = sql!(
        workspace.id,
        "SELECT pins FROM jobs j JOIN runs r ON r.workspace_id = j.workspace_id AND r.id = j.subject
         WHERE j.workspace_id = $1 AND j.id = $2 AND j.attempt = $3",
        &job.id,
        job.attempt,
    );
    let Some(Json(pins)) = engine.store.first::<Json<Pins>>(pins).await? else {
        return Ok(Err(CallError::Unknown("The run was cancelled, or is another node's.".into())));
    };
    let may_have_happened = call.is_repeat || job.attempt > 1;
    if let Some(person) = &pins.assistant {
        return engine.call_catalog(&workspace.id, person, (call, is_rehearsal), may_have_happened).await;
    }
    let version =
        pins.tools.get(&call.name).ok_or_else(|| Error::internal("A run calls a tool that it did not pin."))?;
    let tool = engine.tool(&workspace.id, &call.name, *version).await?;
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
