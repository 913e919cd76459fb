//! What uses what. Nothing is deleted while something else names it.

use std::collections::BTreeSet;

use synapse_base::json::Object;
use synapse_base::words::{list, quote};
use synapse_base::{Result, refuse};
use synapse_knowledge::Base;
use synapse_store::{Db, Shelved, Tx, WorkspaceId, sql};
use synapse_workflow::Program;
use synapse_workflow::format::agent::{Agent, Kind};

use crate::agents::AGENTS;
use crate::schedules::{self, TargetType};
use crate::workflows::Workflow;

pub(crate) async fn note_uses(tx: &Tx, workspace: &WorkspaceId, workflow_id: &str, plan: &Program) -> Result<()> {
    macro_rules! replace {
        ($table:literal, $column:literal, $names:expr) => {
            tx.execute(sql!(
                workspace,
                concat!("DELETE FROM ", $table, " WHERE workspace_id = $1 AND workflow_id = $2"),
                workflow_id
            ))
            .await?;
            for name in $names.collect::<BTreeSet<_>>() {
                let insert = sql!(
                    workspace,
                    concat!("INSERT INTO ", $table, " (workspace_id, workflow_id, ", $column, ") VALUES ($1, $2, $3)"),
                    workflow_id,
                    name
                );
                tx.execute(insert).await?;
            }
        };
    }
    replace!("workflow_children", "child", plan.children());
    replace!("workflow_tools", "tool", plan.tools());
    replace!("workflow_agents", "agent", plan.agents());
    replace!("workflow_bases", "base", plan.bases());
    Ok(())
}

/// The names of the workflows whose row in `$table` holds `$id` or `$name`.
macro_rules! workflows_naming {
    ($db:expr, $workspace:expr, $table:literal, $column:literal, $id:expr, $name:expr) => {
        $db.all::<String>(sql!(
            $workspace,
            concat!(
                "SELECT DISTINCT w.name FROM ",
                $table,
                " u JOIN workflows w ON w.workspace_id = u.workspace_id AND w.id = u.workflow_id
                 WHERE u.workspace_id = $1 AND u.",
                $column,
                " IN ($2, $3) ORDER BY w.name"
            ),
            $id,
            $name,
        ))
    };
}

async fn agents_that(db: &Db, workspace: &WorkspaceId, uses_it: impl Fn(&Agent) -> bool) -> Result<Vec<String>> {
    let agents = AGENTS.all(db, workspace).await?.into_iter().map(|stored| Agent::compile(&stored.definition).0);
    Ok(agents.filter(uses_it).map(|agent| agent.name).collect())
}

/// `users` are the names of each kind of user, with the words for that kind.
fn refuse_if_used(name: &str, users: &[(&str, Vec<String>)]) -> Result<()> {
    let named: Vec<_> = users
        .iter()
        .filter(|(_, names)| !names.is_empty())
        .map(|(kind, names)| format!("{kind} {}", list(names)))
        .collect();
    if !named.is_empty() {
        refuse!(InUse, "{} is used by {}. Change or delete that first.", quote(name), named.join(", and by "));
    }
    Ok(())
}

async fn refuse_if_running(db: &Db, workspace: &WorkspaceId, id: &str, name: &str) -> Result<()> {
    let runs = crate::runs::unfinished_of(db, workspace, id).await?;
    if !runs.is_empty() {
        refuse!(InUse, "{} has runs that are not over: {}. Answer them, or use cancel_run.", quote(name), list(runs));
    }
    Ok(())
}

pub async fn refuse_for_workflow(db: &Db, workspace: &WorkspaceId, Workflow { id, name, .. }: &Workflow) -> Result<()> {
    let mut parents = workflows_naming!(db, workspace, "workflow_children", "child", id, name).await?;
    parents.retain(|parent| parent != name);
    let runs_it = |agent: &Agent| matches!(&agent.kind, Kind::Orchestrator { workflow_id } if workflow_id == id || workflow_id == name);
    let users = [
        ("a step of", parents),
        ("the agent", agents_that(db, workspace, runs_it).await?),
        ("the schedule", schedules::names_for(db, workspace, TargetType::Orchestration, id).await?),
    ];
    refuse_if_used(name, &users)?;
    refuse_if_running(db, workspace, id, name).await
}

pub async fn refuse_for_agent(
    db: &Db,
    workspace: &WorkspaceId,
    Shelved { id, name, .. }: &Shelved<Object>,
) -> Result<()> {
    let leads_it = |agent: &Agent| {
        agent.name != *name
            && matches!(&agent.kind, Kind::Delegate { members, .. } if members.contains(id) || members.contains(name))
    };
    let users = [
        ("a step of", workflows_naming!(db, workspace, "workflow_agents", "agent", id, name).await?),
        ("the agent", agents_that(db, workspace, leads_it).await?),
        ("the schedule", schedules::names_for(db, workspace, TargetType::Agent, id).await?),
    ];
    refuse_if_used(name, &users)?;
    refuse_if_running(db, workspace, id, name).await
}

/// An agent with all tools does not hold on to any one.
pub async fn refuse_for_tool(db: &Db, workspace: &WorkspaceId, name: &str) -> Result<()> {
    let has_it =
        |agent: &Agent| agent.tools.iter().map(String::as_str).chain(agent.tools_in_policy()).any(|tool| tool == name);
    let users = [
        ("a step of", workflows_naming!(db, workspace, "workflow_tools", "tool", name, name).await?),
        ("the agent", agents_that(db, workspace, has_it).await?),
    ];
    refuse_if_used(name, &users)
}

pub async fn refuse_for_skill(db: &Db, workspace: &WorkspaceId, name: &str) -> Result<()> {
    let has_it = |agent: &Agent| agent.skills.iter().any(|skill| skill == name);
    refuse_if_used(name, &[("the agent", agents_that(db, workspace, has_it).await?)])
}

pub async fn refuse_for_base(db: &Db, workspace: &WorkspaceId, Base { id, name, .. }: &Base) -> Result<()> {
    let searches_it = |agent: &Agent| agent.knowledge.contains(id) || agent.knowledge.contains(name);
    let users = [
        ("a step of", workflows_naming!(db, workspace, "workflow_bases", "base", id, name).await?),
        ("the agent", agents_that(db, workspace, searches_it).await?),
    ];
    refuse_if_used(name, &users)
}
