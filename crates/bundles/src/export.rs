//! Writes a bundle. No secret goes into one.

use std::collections::{BTreeSet, VecDeque};

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::Value;
use synapse_accounts::Role;
use synapse_base::ids::{AgentId, WorkflowId};
use synapse_base::json::{self, Object};
use synapse_base::limits::{AGENT_BYTES, WORKFLOW_BYTES};
use synapse_base::words::quote;
use synapse_base::{Error, Result, Timestamp, refuse};
use synapse_definitions::agents::{AGENTS, SKILLS, StoredAgent};
use synapse_definitions::references::References;
use synapse_definitions::workflows::{self, Workflow};
use synapse_definitions::{Definitions, Runnable};
use synapse_store::{Db, WorkspaceId};
use synapse_tools::apps::{self, App};
use synapse_tools::{TOOLS, Tool, bundle};
use synapse_workflow::format::agent::{self, Agent, Skill};
use synapse_workflow::format::document;

use crate::text::ensure_importable;
use crate::{portable, schedules};

#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Plain,
    Portable,
}

#[derive(Serialize)]
struct Bundle {
    synapse_export: bool,
    version: &'static str,
    exported_at: String,
    exported_from: &'static str,
    has_python_tools: bool,
    orchestrations: Vec<Object>,
    agents: Vec<Object>,
    mcp_servers: Value,
    custom_tools: Value,
    skills: Vec<Skill>,
    #[serde(flatten)]
    portable: Option<OnlyIfPortable>,
}

#[derive(Serialize)]
struct OnlyIfPortable {
    portable: bool,
    schedules: Vec<Object>,
}

/// Exports the named workflows and agents with all that they use, or everything if none is named. The bundle holds no
/// more of a tool or an app than `role` may see. A workflow comes as its live version, so one that has none is left out.
pub async fn export(
    definitions: &Definitions,
    workspace: &WorkspaceId,
    references: &[String],
    role: Role,
    form: Form,
) -> Result<Object> {
    let mut export = Export { definitions, workspace, form, pending: VecDeque::new(), contents: Contents::default() };
    if references.is_empty() {
        export.include_everything().await?;
    }
    for reference in references {
        let named = Runnable::get(&definitions.store, workspace, reference).await?;
        if let Runnable::Workflow(workflow) = &named
            && workflow.live_version().is_none()
        {
            refuse!(
                WrongStatus,
                "{} has only a draft, and an export takes what is live. Publish it first.",
                quote(&workflow.name)
            );
        }
        export.pending.push_back(named);
    }
    while let Some(next) = export.pending.pop_front() {
        match next {
            Runnable::Workflow(workflow) => export.add_workflow(workflow).await?,
            Runnable::Agent(agent) => export.add_agent(agent).await?,
        }
    }
    let bundle = export.into_bundle(role).await?;
    let Value::Object(bundle) = serde_json::to_value(bundle).map_err(Error::internal)? else {
        return Err(Error::internal("A bundle is not an object."));
    };
    ensure_importable(&bundle)?;
    Ok(bundle)
}

struct Export<'a> {
    definitions: &'a Definitions,
    workspace: &'a WorkspaceId,
    form: Form,
    pending: VecDeque<Runnable>,
    contents: Contents,
}

/// The documents that have been written so far, and the tools and skills that they name.
#[derive(Default)]
struct Contents {
    workflows: IndexMap<WorkflowId, Object>,
    agents: IndexMap<AgentId, Object>,
    has_all_agents: bool,
    tools: BTreeSet<String>,
    has_all_tools: bool,
    skills: BTreeSet<String>,
    has_all_skills: bool,
}

impl Contents {
    async fn apps(&self, db: &Db, workspace: &WorkspaceId) -> Result<Vec<App>> {
        if self.has_all_tools {
            return apps::list(db, workspace, "", u32::MAX).await;
        }
        // An app that is off has no tools, so it is known only by the names. Its own name may have `__` in it too.
        let mut names = BTreeSet::new();
        for tool in &self.tools {
            let ends = tool.match_indices('_').map(|(at, _)| at).filter(|&at| tool[at..].starts_with("__"));
            names.extend(ends.map(|end| &tool[..end]));
        }
        let mut found = Vec::new();
        for name in names {
            found.extend(apps::find(db, workspace, name).await?);
        }
        Ok(found)
    }
}

/// A stored document is written just like this if the fields that the format requires would take it past its limit.
fn with_id(id: &str, stored: Object) -> Object {
    let mut document = Object::from_iter([("id".to_owned(), id.into())]);
    document.extend(stored);
    document
}

fn workflow_in_full(workflow: &Workflow, stored: Object) -> Object {
    let mut document = with_id(&workflow.id, stored.clone());
    for step in document::steps_mut(&mut document) {
        // A step's name is optional here, but the format requires it.
        let id = step["id"].clone();
        step.entry("name").or_insert(id);
    }
    document.entry("created_at").or_insert(workflow.created_at.to_string().into());
    document.entry("updated_at").or_insert(workflow.updated_at.to_string().into());
    if json::byte_size(&document) > WORKFLOW_BYTES { with_id(&workflow.id, stored) } else { document }
}

fn agent_in_full(id: &str, stored: Object) -> Object {
    let document = agent::in_full(id, stored.clone());
    if json::byte_size(&document) > AGENT_BYTES { with_id(id, stored) } else { document }
}

impl Export<'_> {
    async fn include_everything(&mut self) -> Result<()> {
        let db = &self.definitions.store;
        let workflows = workflows::list_after(db, self.workspace, "", u32::MAX).await?;
        self.pending.extend(workflows.into_iter().map(Runnable::Workflow));
        self.contents.has_all_tools = true;
        self.contents.has_all_skills = true;
        self.include_all_agents().await
    }

    async fn include_all_agents(&mut self) -> Result<()> {
        if !self.contents.has_all_agents {
            self.contents.has_all_agents = true;
            let agents = AGENTS.all(&self.definitions.store, self.workspace).await?;
            self.pending.extend(agents.into_iter().map(Runnable::Agent));
        }
        Ok(())
    }

    async fn include_members(&mut self, references: &[&str]) -> Result<()> {
        if self.contents.has_all_agents {
            return Ok(());
        }
        let mut members = Vec::new();
        for reference in references {
            members.extend(AGENTS.find(&self.definitions.store, self.workspace, reference).await?);
        }
        members.sort_by(|a, b| a.name.cmp(&b.name));
        self.pending.extend(members.into_iter().map(Runnable::Agent));
        Ok(())
    }

    async fn add_workflow(&mut self, workflow: Workflow) -> Result<()> {
        if self.contents.workflows.contains_key(&workflow.id) || workflow.live_version().is_none() {
            return Ok(());
        }
        let db = &self.definitions.store;
        let program = self.definitions.program(self.workspace, &workflow.id, workflow.version).await?;
        let references = References::of_workflow(&program);
        self.include_all_but_agents(&references).await?;
        for reference in references.agents {
            self.pending.extend(AGENTS.find(db, self.workspace, reference).await?.map(Runnable::Agent));
        }

        let stored = workflows::document(db, self.workspace, &workflow.id, workflow.version).await?;
        let document = match self.form {
            Form::Plain => workflow_in_full(&workflow, stored),
            Form::Portable => portable::workflow(db, self.workspace, stored).await?,
        };
        self.contents.workflows.insert(workflow.id, document);
        Ok(())
    }

    async fn add_agent(&mut self, stored: StoredAgent) -> Result<()> {
        if self.contents.agents.contains_key(&stored.id) {
            return Ok(());
        }
        let (agent, _) = Agent::compile(&stored.definition);
        let references = References::of_agent(&agent);
        self.include_all_but_agents(&references).await?;
        if references.has_all_agents {
            self.include_all_agents().await?;
        }
        self.include_members(&references.agents).await?;
        let document = match self.form {
            Form::Plain => agent_in_full(&stored.id, stored.definition),
            Form::Portable => portable::agent(&self.definitions.store, self.workspace, stored.definition).await?,
        };
        self.contents.agents.insert(stored.id, document);
        Ok(())
    }

    /// The callers add the agents, because a workflow's follow the order of its steps, and a team's that of their
    /// names. A bundle has no knowledge bases.
    async fn include_all_but_agents(&mut self, references: &References<'_>) -> Result<()> {
        self.contents.tools.extend(references.tools.iter().map(|&name| name.into()));
        self.contents.has_all_tools |= references.has_all_tools;
        self.contents.skills.extend(references.skills.iter().map(|&name| name.into()));
        for reference in &references.workflows {
            let workflow = workflows::find(&self.definitions.store, self.workspace, reference).await?;
            self.pending.extend(workflow.map(Runnable::Workflow));
        }
        Ok(())
    }

    async fn into_bundle(self, role: Role) -> Result<Bundle> {
        let Self { definitions, workspace, form, contents, .. } = self;
        let db = &definitions.store;
        let tools = if contents.has_all_tools {
            TOOLS.all(db, workspace).await?
        } else {
            TOOLS.find_each(db, workspace, &contents.tools).await?
        };
        let skills = if contents.has_all_skills {
            SKILLS.all(db, workspace).await?
        } else {
            SKILLS.find_each(db, workspace, &contents.skills).await?
        };
        let apps = contents.apps(db, workspace).await?;
        let key = &definitions.tools.key;
        let mut portable = None;
        if form == Form::Portable {
            let schedules = schedules::write_those_of(db, workspace, &contents.workflows, &contents.agents).await?;
            portable = Some(OnlyIfPortable { portable: true, schedules });
        }
        Ok(Bundle {
            synapse_export: true,
            version: "1.1",
            exported_at: Timestamp::now().to_string(),
            exported_from: concat!("synapse ", env!("CARGO_PKG_VERSION")),
            has_python_tools: tools.iter().any(|tool| matches!(tool.definition, Tool::Python(_))),
            orchestrations: contents.workflows.into_values().collect(),
            agents: contents.agents.into_values().collect(),
            mcp_servers: apps.into_iter().map(|app| bundle::write_app(app, role)).collect(),
            custom_tools: tools
                .into_iter()
                .filter_map(|tool| bundle::write_tool(tool.definition, role, key, workspace))
                .map(|tool| if form == Form::Portable { portable::tool(tool) } else { tool })
                .collect(),
            skills: skills.into_iter().map(|skill| skill.definition).collect(),
            portable,
        })
    }
}
