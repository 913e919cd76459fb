//! Reads a bundle, and saves all of it or nothing.

use indexmap::IndexMap;
use serde_json::Value;
use synapse_accounts::Caller;
use synapse_base::ids::{AgentId, WorkflowId};
use synapse_base::json::Object;
use synapse_base::{Code, Error, Result, refuse};
use synapse_definitions::agents::{AGENTS, SKILLS, StoredAgent};
use synapse_definitions::drafts::{AgentDraft, Arriving, SavedWorkflow, WorkflowDraft};
use synapse_definitions::{Definitions, workflows};
use synapse_secrets::SecretKey;
use synapse_store::{Tx, WorkspaceId};
use synapse_tools::apps::{self, App};
use synapse_tools::{TOOLS, Tool, bundle};
use synapse_workflow::format::agent::{self, Skill};
use synapse_workflow::format::document;

use crate::entries::{Entry, Faults};

/// A bundle that has no faults.
#[derive(Default)]
pub struct Import {
    workflows: IndexMap<WorkflowId, WorkflowDraft>,
    agents: IndexMap<AgentId, AgentDraft>,
    tools: IndexMap<String, Tool>,
    skills: IndexMap<String, Skill>,
    apps: IndexMap<String, App>,
    warnings: Vec<String>,
}

#[derive(Default)]
pub struct Imported {
    pub workflows: Vec<SavedWorkflow>,
    pub agents: Vec<StoredAgent>,
    pub tools: Vec<Tool>,
    pub skills: Vec<String>,
    pub apps: Vec<String>,
    pub warnings: Vec<String>,
}

/// What an import does about a definition that the workspace already has. An existing app is always left alone.
#[derive(Clone, Copy, PartialEq)]
pub enum Existing {
    /// Workflows and agents are replaced by id, and tools and skills by name.
    Replace,
    /// This also skips what the workspace once had and has deleted.
    Skip,
}

impl Import {
    /// A workflow or an agent that comes without an id gets the id of the stored one with its name.
    pub async fn read(definitions: &Definitions, workspace: &WorkspaceId, mut bundle: Object) -> Result<Self> {
        if bundle.get("synapse_export") != Some(&Value::Bool(true)) {
            refuse!(
                InvalidBundle,
                "This is not a bundle: it lacks \"synapse_export\": true. `synapse export` writes one."
            );
        }
        let mut reader = Reader { definitions, workspace, import: Self::default(), faults: Faults::default() };
        let workflows = reader.faults.take_entries(&mut bundle, "orchestrations", "Workflow")?;
        let agents = reader.faults.take_entries(&mut bundle, "agents", "Agent")?;
        let mut arriving = Arriving::default();
        for entry in workflows.iter().chain(&agents) {
            arriving.add(entry.name().into());
            if let Some(id) = entry.id() {
                arriving.add(id);
            }
        }
        for entry in &workflows {
            reader.read_workflow(entry, &arriving).await?;
        }
        for entry in &agents {
            reader.read_agent(entry, &arriving).await?;
        }
        // Older files call the list `tools`.
        for key in ["custom_tools", "tools"] {
            for entry in reader.faults.take_entries(&mut bundle, key, "Tool")? {
                reader.read_tool(&entry).await?;
            }
        }
        for entry in reader.faults.take_entries(&mut bundle, "skills", "Skill")? {
            reader.read_skill(&entry);
        }
        for entry in reader.faults.take_entries(&mut bundle, "mcp_servers", "App")? {
            reader.read_app(&entry).await?;
        }
        reader.faults.ensure_none()?;
        Ok(reader.import)
    }

    /// The caller holds the workspace's lock.
    pub async fn save(self, tx: &Tx, caller: &Caller, key: &SecretKey, existing: Existing) -> Result<Imported> {
        let saved = self.save_each(tx, caller, key, existing).await;
        saved.map_err(|error| Error { message: format!("Nothing was imported. {error}"), ..error })
    }

    async fn save_each(self, tx: &Tx, caller: &Caller, key: &SecretKey, existing: Existing) -> Result<Imported> {
        let workspace = &caller.workspace.id;
        let replaces = existing == Existing::Replace;
        let mut saved = Imported { warnings: self.warnings, ..Imported::default() };
        for (name, app) in self.apps {
            if apps::find(tx, workspace, &name).await?.is_none() {
                app.save(tx, workspace, None).await?;
                saved.apps.push(name);
            }
        }
        for (name, tool) in self.tools {
            if replaces || TOOLS.is_new(tx, workspace, &name, &name).await? {
                tool.save(tx, workspace, key).await?;
                saved.tools.push(tool);
            }
        }
        for (name, skill) in self.skills {
            if replaces || SKILLS.is_new(tx, workspace, &name, &name).await? {
                SKILLS.save(tx, workspace, &name, &name, &skill).await?;
                saved.skills.push(name);
            }
        }
        for (id, draft) in self.agents {
            if replaces || AGENTS.is_new(tx, workspace, &id, &draft.agent.name).await? {
                saved.agents.push(draft.save(tx, workspace).await?);
            }
        }
        for (id, draft) in self.workflows {
            if replaces || workflows::is_new(tx, workspace, &id, draft.name()).await? {
                saved.workflows.push(draft.save(tx, caller, &id, None).await?);
            }
        }
        Ok(saved)
    }
}

struct Reader<'a> {
    definitions: &'a Definitions,
    workspace: &'a WorkspaceId,
    import: Import,
    faults: Faults,
}

impl Reader<'_> {
    async fn read_workflow(&mut self, entry: &Entry, arriving: &Arriving) -> Result<()> {
        let id = match entry.id() {
            Some(id) => WorkflowId::new(id),
            None => match workflows::find(&self.definitions.store, self.workspace, entry.name()).await? {
                Some(stored) => stored.id,
                None => WorkflowId::generate(),
            },
        };
        let mut document = entry.document();
        document::tidy(&mut document);
        document::drop_unknown_fields(&mut document);
        let draft = WorkflowDraft::examine(self.definitions, self.workspace, document, arriving).await?;
        self.faults.add_those_of_draft(entry, &id, draft.faults());
        if self.import.workflows.insert(id, draft).is_some() {
            self.faults.add_repeated_id(entry);
        }
        Ok(())
    }

    async fn read_agent(&mut self, entry: &Entry, arriving: &Arriving) -> Result<()> {
        let db = &self.definitions.store;
        let id = match entry.id() {
            Some(id) => AgentId::new(id),
            None => match AGENTS.find(db, self.workspace, entry.name()).await? {
                Some(stored) => stored.id,
                None => AgentId::generate(),
            },
        };
        let mut document = entry.document();
        agent::drop_unknown_fields(&mut document);
        let draft = AgentDraft::examine(db, self.workspace, id.clone(), document, arriving).await?;
        self.faults.add_those_of_draft(entry, &id, &draft.faults);
        if self.import.agents.insert(id, draft).is_some() {
            self.faults.add_repeated_id(entry);
        }
        Ok(())
    }

    async fn read_tool(&mut self, entry: &Entry) -> Result<()> {
        if bundle::is_withheld(&entry.value) {
            self.import.warnings.push(entry.warning_that_it_is_left_out("a builder"));
            return Ok(());
        }
        let current = TOOLS.find(&self.definitions.store, self.workspace, entry.name()).await?;
        let current = current.as_ref().map(|current| &current.definition);
        let read = bundle::read_tool(&entry.value, current, &self.definitions.tools.key, self.workspace);
        let Some((tool, warnings)) = self.faults.unless_refused(entry, read) else { return Ok(()) };
        self.import.warnings.extend(warnings);
        if self.import.tools.insert(entry.name().into(), tool).is_some() {
            self.faults.add_repeated_name(entry);
        }
        Ok(())
    }

    fn read_skill(&mut self, entry: &Entry) {
        let read = match serde_json::from_value::<Skill>(entry.value.clone()) {
            Ok(skill) => skill.checked(),
            Err(why) => Err(Error::new(Code::InvalidBundle, format!("{why}."))),
        };
        let Some(skill) = self.faults.unless_refused(entry, read) else { return };
        if self.import.skills.insert(entry.name().into(), skill).is_some() {
            self.faults.add_repeated_name(entry);
        }
    }

    async fn read_app(&mut self, entry: &Entry) -> Result<()> {
        if bundle::is_withheld(&entry.value) {
            if apps::find(&self.definitions.store, self.workspace, entry.name()).await?.is_none() {
                let who_sees_it = if entry.value["server_type"] == "stdio" { "the operator" } else { "an admin" };
                self.import.warnings.push(entry.warning_that_it_is_left_out(who_sees_it));
            }
            return Ok(());
        }
        let read = bundle::read_app(&entry.value).and_then(|app| app.seal(&self.definitions.tools.key, self.workspace));
        let Some(app) = self.faults.unless_refused(entry, read) else { return Ok(()) };
        if self.import.apps.insert(entry.name().into(), app).is_some() {
            self.faults.add_repeated_name(entry);
        }
        Ok(())
    }
}
