//! Where workflows meet tools: what a plan needs of them, who uses one, and making a run's call.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use synapse_accounts::Workspace;
use synapse_base::words::{list, quote};
use synapse_base::{Error, Result, refuse};
use synapse_store::jobs::Job;
use synapse_store::{Db, Json, Tx, WorkspaceId, sql};
use synapse_tools::{CallError, stored};
use synapse_workflow::Plan;
use synapse_workflow::format::{Arguments, Step};
use synapse_workflow::machine::{Event, Returned, Ticket, ToolCall, Usage};

use crate::Engine;
use crate::workflows::Pins;

impl Engine {
    /// Adds the current versions of the called tools to `pins`, and returns why steps could not call them.
    pub(crate) async fn pin_tools(
        &self,
        workspace: &Workspace,
        calls: Vec<(&Step, &str, &Arguments)>,
        pins: &mut Pins,
    ) -> Result<Vec<String>> {
        let mut blockers = Vec::new();
        for (step, name, arguments) in calls {
            let place = format!("Step {}: the tool {}", quote(&step.id), quote(name));
            let Some(stored::Current { version, tool: Json(tool) }) =
                stored::find(&self.store, &workspace.id, name).await?
            else {
                blockers
                    .push(format!("{place} does not exist. Make it with create_http_tool, or change `forced_tool`."));
                continue;
            };
            let lacking = tool.lacks(&arguments.names());
            if !lacking.is_empty() {
                blockers.push(format!("{place} requires {}. Add that to `tool_arguments`.", list(lacking)));
            }
            if pins.tools.insert(name.into(), version).is_none() {
                let obstacles = self.tools.obstacles(&self.store, workspace, &tool).await?;
                blockers.extend(obstacles.iter().map(|why| format!("{place} cannot be called. {why}")));
            }
        }
        Ok(blockers)
    }

    /// What came of the call. After an error nothing was sent.
    pub(crate) async fn call_tool(
        &self,
        workspace: &Workspace,
        job: &Job,
        ticket: Ticket,
        call: &ToolCall,
    ) -> Result<Event> {
        let pins = sql!(
            workspace.id,
            "SELECT pins FROM runs WHERE workspace_id = $1 AND id = $2 AND status <> 'cancelled'",
            &job.subject
        );
        let Some(Json(pins)) = self.store.first::<Json<Pins>>(pins).await? else {
            return Ok(Event::Lost(ticket, "The run was cancelled.".into()));
        };
        let version =
            pins.tools.get(&call.name).ok_or_else(|| Error::internal("A run calls a tool that it did not pin."))?;
        let tool = stored::version(&self.store, &workspace.id, &call.name, *version).await?;
        if !tool.only_reads() && (call.is_repeat || job.attempt > 1) {
            let what = if call.is_repeat { "run" } else { "server" };
            return Ok(Event::Lost(ticket, format!("The {what} stopped before a reply was saved.")));
        }
        let (started, time) = (Instant::now(), Duration::from_secs(call.timeout_seconds.into()));
        let result = match self.tools.call(&self.store, workspace, &tool, &call.arguments, time).await? {
            Ok(reply) => Ok(reply),
            Err(CallError::Failed(why)) => Err(format!("The call to {} failed. {why}", quote(&call.name))),
            Err(CallError::Unknown(why)) => return Ok(Event::Lost(ticket, why)),
        };
        let elapsed_ms = started.elapsed().as_millis() as u64;
        Ok(Event::Returned(ticket, Returned { result, usage: Usage::default(), elapsed_ms }))
    }
}

pub(crate) async fn note_uses(tx: &Tx, workspace: &WorkspaceId, workflow_id: &str, plan: &Plan) -> Result<()> {
    tx.execute(sql!(workspace, "DELETE FROM workflow_tools WHERE workspace_id = $1 AND workflow_id = $2", workflow_id))
        .await?;
    for tool in plan.tool_calls().map(|(_, name, _)| name).collect::<BTreeSet<_>>() {
        let insert = sql!(
            workspace,
            "INSERT INTO workflow_tools (workspace_id, workflow_id, tool) VALUES ($1, $2, $3)",
            workflow_id,
            tool
        );
        tx.execute(insert).await?;
    }
    Ok(())
}

pub async fn ensure_unused(db: &Db, workspace: &WorkspaceId, tool: &str) -> Result<()> {
    let users = sql!(
        workspace,
        "SELECT w.name FROM workflow_tools t JOIN workflows w ON w.workspace_id = t.workspace_id AND w.id = t.workflow_id
         WHERE t.workspace_id = $1 AND t.tool = $2 ORDER BY w.name",
        tool,
    );
    let users: Vec<String> = db.all(users).await?;
    if !users.is_empty() {
        refuse!(InUse, "{} is called by a step of {}. Change or delete that first.", quote(tool), list(users));
    }
    Ok(())
}
