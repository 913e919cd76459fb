//! Writes a bundle. No secret goes into one.

use std::collections::{BTreeSet, VecDeque};

use indexmap::IndexMap;
use serde_json::{Value, json};
use synapse_accounts::Role;
use synapse_base::json::Object;
use synapse_base::{Error, Result, Timestamp};
use synapse_store::{Shelved, WorkspaceId};
use synapse_tools::{TOOLS, Tool, apps, bundle};
use synapse_workflow::format::agent::{self, Agent, Kind};
use synapse_workflow::format::document;

use crate::Engine;
use crate::agents::{AGENTS, SKILLS};
use crate::schedules::Target;
use crate::workflows::{self, Workflow};

/// What has been written so far, and the names in it.
#[derive(Default)]
struct Export {
    ahead: VecDeque<Target>,
    workflows: IndexMap<String, Object>,
    agents: IndexMap<String, Object>,
    tools: BTreeSet<String>,
    has_all_tools: bool,
    skills: BTreeSet<String>,
}

impl Engine {
    /// The named workflows and agents with all that they use; with no names, everything. It holds no more of
    /// a tool or an app than `role` may see.
    pub async fn export_bundle(&self, workspace: &WorkspaceId, references: &[String], role: Role) -> Result<Object> {
        let (db, is_whole) = (&self.store, references.is_empty());
        let mut export = Export { has_all_tools: is_whole, ..Export::default() };
        if is_whole {
            export
                .ahead
                .extend(workflows::list_after(db, workspace, "", u32::MAX).await?.into_iter().map(Target::Workflow));
            export.ahead.extend(AGENTS.all(db, workspace).await?.into_iter().map(Target::Agent));
        }
        for reference in references {
            export.ahead.push_back(Target::get(db, workspace, None, reference).await?);
        }
        while let Some(next) = export.ahead.pop_front() {
            match next {
                Target::Workflow(workflow) if !export.workflows.contains_key(&workflow.id) => {
                    self.export_workflow(workspace, workflow, &mut export).await?
                }
                Target::Agent(agent) if !export.agents.contains_key(&agent.id) => {
                    self.export_agent(workspace, agent, &mut export).await?
                }
                _ => {}
            }
        }
        let mut tools: Vec<_> = TOOLS.all(db, workspace).await?.into_iter().map(|tool| tool.definition).collect();
        tools.retain(|tool| export.has_all_tools || export.tools.contains(tool.name()));
        let mut apps = apps::list(db, workspace, "", u32::MAX).await?;
        apps.retain(|app| {
            export.has_all_tools || export.tools.iter().any(|tool| tool.starts_with(&format!("{}__", app.name)))
        });
        let skills = SKILLS
            .all(db, workspace)
            .await?
            .into_iter()
            .filter(|skill| is_whole || export.skills.contains(&skill.name));
        let write_tool = |tool| bundle::write_tool(tool, role, &self.tools.key, workspace);
        let bundle = json!({
            "synapse_export": true,
            "version": "1.1",
            "exported_at": Timestamp::now().to_string(),
            "exported_from": concat!("synapse ", env!("CARGO_PKG_VERSION")),
            "has_python_tools": tools.iter().any(|tool| matches!(tool, Tool::Python(_))),
            "orchestrations": export.workflows.into_values().collect::<Value>(),
            "agents": export.agents.into_values().collect::<Value>(),
            "mcp_servers": apps.into_iter().map(|app| bundle::write_app(app, role)).collect::<Value>(),
            "custom_tools": tools.into_iter().filter_map(write_tool).collect::<Value>(),
            "skills": skills.map(|skill| skill.definition).collect::<Vec<_>>(),
        });
        serde_json::from_value(bundle).map_err(Error::internal)
    }

    async fn export_workflow(&self, workspace: &WorkspaceId, workflow: Workflow, export: &mut Export) -> Result<()> {
        let plan = self.plan(workspace, &workflow.id, workflow.version).await?;
        export.tools.extend(plan.tools().map(String::from));
        for child in plan.children() {
            export.ahead.extend(workflows::find(&self.store, workspace, child).await?.map(Target::Workflow));
        }
        for agent in plan.agents() {
            export.ahead.extend(AGENTS.find(&self.store, workspace, agent).await?.map(Target::Agent));
        }
        let mut document = Object::from_iter([("id".to_owned(), workflow.id.as_str().into())]);
        document.extend(workflows::document(&self.store, workspace, &workflow.id, workflow.version).await?);
        for step in document::steps_mut(&mut document) {
            // Optional here, but the format requires it.
            let id = step["id"].clone();
            step.entry("name").or_insert(id);
        }
        document.entry("created_at").or_insert(workflow.created_at.to_string().into());
        document.entry("updated_at").or_insert(workflow.updated_at.to_string().into());
        export.workflows.insert(workflow.id, document);
        Ok(())
    }

    async fn export_agent(&self, workspace: &WorkspaceId, stored: Shelved<Object>, export: &mut Export) -> Result<()> {
        let Agent { kind, tools, has_all_tools, skills, .. } = Agent::compile(&stored.definition).0;
        export.tools.extend(tools);
        export.has_all_tools |= has_all_tools;
        export.skills.extend(skills);
        match kind {
            Kind::Conversational => {}
            Kind::Orchestrator { workflow_id } => {
                export.ahead.extend(workflows::find(&self.store, workspace, &workflow_id).await?.map(Target::Workflow))
            }
            Kind::Delegate { members, .. } => {
                let all = AGENTS.all(&self.store, workspace).await?.into_iter();
                let own = all
                    .filter(|agent| members.is_empty() || members.contains(&agent.id) || members.contains(&agent.name));
                export.ahead.extend(own.map(Target::Agent));
            }
        }
        export.agents.insert(stored.id.clone(), agent::in_full(&stored.id, stored.definition));
        Ok(())
    }
}
