//! Makes a run's call to a tool, unless it is a write that may have been sent before.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::Value;
use synapse_base::secret::sha256_hex;
use synapse_base::words::quote;
use synapse_base::{Error, Result, Timestamp};
use synapse_definitions::pins::Pins;
use synapse_store::{Json, row, sql};
use synapse_tasks::retry_transient;
use synapse_tools::{CallError, Tool};
use synapse_workflow::machine::{Event, Output, PinnedTool, ToolCall};
use tracing::Instrument;

use super::attempt::{Attempt, CallingRun, Ending, JustCommitted, returned};
use super::deferrals::{after_failure, after_refusal};
use crate::extensions::ToolRequest;
use crate::runs::RunKind;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mode {
    Real,
    DryRun,
}

/// If this returns an error, nothing was sent.
pub(super) async fn call(attempt: Attempt<'_>, call: ToolCall, mode: Mode) -> Result<Ending> {
    let request = ToolRequest {
        call: &call,
        is_dry_run: mode == Mode::DryRun,
        may_have_happened: call.is_repeat || attempt.job.may_have_run(),
    };
    retry_transient(|| try_call(attempt, request)).await
}

async fn try_call(attempt: Attempt<'_>, request: ToolRequest<'_>) -> Result<Ending> {
    let started = Instant::now();
    let ticket = attempt.ticket;
    let Some(CallingRun { kind, pins, restored_at }) = run_if_job_is_current(attempt).await? else {
        return Ok(Event::Lost(ticket, "The run was cancelled, or is another node's.".into()).into());
    };
    let mut is_idempotent = false;
    let reply = match kind {
        // What the assistant changes is in the database, and so is restored with it.
        RunKind::Assistant => {
            let person = pins.person().ok_or_else(|| Error::internal("A run of the assistant has no person."))?;
            attempt.engine.extensions.assistant.call(&attempt.workspace.id, person, request).await?
        }
        RunKind::Workflow | RunKind::Chat => {
            let tool = pinned_tool(attempt, &pins, &request.call.name).await?;
            is_idempotent = tool.is_idempotent();
            if let Some(restored_at) = restored_at
                && request.call.past_restore != Some(restored_at)
                && (!request.may_have_happened || is_idempotent)
                && !tool.only_reads()
            {
                return Ok(Event::Restored(ticket, restored_at).into());
            }
            call_stored_tool(attempt, &tool, request).await?
        }
    };
    let failed = |why| returned(started, Err(format!("The call to {} failed. {why}", quote(&request.call.name))));
    let event = match reply {
        Ok(reply) => Event::Returned(ticket, returned(started, Ok(Output::Tool(reply)))),
        Err(CallError::Failed(why)) => Event::Returned(ticket, failed(why)),
        Err(CallError::ServerFault(why)) => Event::ServerFault(ticket, failed(why)),
        Err(CallError::Unknown(why)) if !is_idempotent => Event::Lost(ticket, why),
        Err(CallError::Unknown(why)) => match after_failure(attempt.job) {
            Ok(deferral) => return Ok(Ending::Deferred(deferral)),
            Err(enough) if request.call.write_id.is_none() => {
                Event::Returned(ticket, failed(format!("{why} {enough}")))
            }
            Err(enough) => Event::ServerFault(ticket, failed(format!("{why} {enough}"))),
        },
        Err(CallError::Busy(why, busy)) => match after_refusal(attempt.job, busy) {
            Ok(deferral) => return Ok(Ending::Deferred(deferral)),
            Err(enough) => Event::Returned(ticket, failed(format!("{}. {enough}", why.trim_end_matches('.')))),
        },
        Err(CallError::OutOfFiles(why)) => match after_failure(attempt.job) {
            Ok(deferral) => return Ok(Ending::Deferred(deferral)),
            Err(enough) => Event::Returned(ticket, failed(format!("{why} {enough}"))),
        },
    };
    Ok(event.into())
}

row! {
    struct RunColumns {
        kind: RunKind,
        pins: Json<Arc<Pins>>,
        restored_at: Option<Timestamp>,
    }
}

/// A call cannot be stopped once it has left, so the job is checked as late as possible.
async fn run_if_job_is_current(attempt: Attempt<'_>) -> Result<Option<CallingRun>> {
    if let Some(run) = attempt.known.and_then(JustCommitted::run) {
        return Ok(Some(run.clone()));
    }
    let select = sql!(
        attempt.workspace.id,
        "SELECT kind, pins, restored_at FROM jobs j JOIN runs r ON r.workspace_id = j.workspace_id AND r.id = j.subject
         WHERE j.workspace_id = $1 AND j.id = $2 AND j.attempt = $3",
        &attempt.job.id,
        attempt.job.attempt,
    );
    let run: Option<RunColumns> = attempt.engine.store.first(select).await?;
    Ok(run.map(|run| CallingRun { kind: run.kind, pins: run.pins.0, restored_at: run.restored_at }))
}

async fn pinned_tool(attempt: Attempt<'_>, pins: &Pins, name: &str) -> Result<Arc<Tool>> {
    let version = pins.tool_version(name).ok_or_else(|| Error::internal("A run calls a tool that it did not pin."))?;
    attempt.engine.definitions.tool(&attempt.workspace.id, name, version).await
}

async fn call_stored_tool(
    attempt: Attempt<'_>,
    tool: &Tool,
    request: ToolRequest<'_>,
) -> Result<Result<Value, CallError>> {
    let Attempt { engine, workspace, run_id, .. } = attempt;
    let call = request.call;
    if request.may_have_happened && !tool.only_reads() && !tool.is_idempotent() {
        let what = if call.is_repeat { "run" } else { "server" };
        return Ok(Err(CallError::Unknown(format!("The {what} stopped before a reply was saved."))));
    }
    let key = call.write_id.as_ref().map(|write_id| idempotency_key(run_id, write_id));
    let timeout = Duration::from_secs(call.timeout_seconds.into());
    let reply = engine.definitions.tools.call(&engine.store, workspace, tool, &call.arguments, key.as_deref(), timeout);
    reply.instrument(tracing::info_span!("tool", tool = call.name)).await
}

/// The key has the form of a UUID, because some APIs take nothing else.
fn idempotency_key(run_id: &str, write_id: &str) -> String {
    let hex = sha256_hex(&format!("{run_id}/{write_id}"));
    format!("{}-{}-4{}-8{}-{}", &hex[..8], &hex[8..12], &hex[12..15], &hex[15..18], &hex[18..30])
}
