//! Reads and checks a bundle.
//!
//! A plain bundle may come from another product, so its unknown fields are ignored. A portable one is edited by hand,
//! so there they are faults.

use serde_json::Value;
use synapse_accounts::Role;
use synapse_base::ids::{AgentId, WorkflowId};
use synapse_base::json::{self, Object};
use synapse_base::words::quote;
use synapse_base::{Code, Error, Result, refuse};
use synapse_definitions::agents::AGENTS;
use synapse_definitions::checked::{CheckedAgent, CheckedWorkflow};
use synapse_definitions::naming::{self, Arriving};
use synapse_definitions::references::Kind;
use synapse_definitions::{Definitions, separate_refusal, workflows};
use synapse_store::WorkspaceId;
use synapse_tools::{TOOLS, apps, bundle};
use synapse_triggers::schedules::TargetType;
use synapse_workflow::format::agent::{self, Skill};
use synapse_workflow::format::document;

use super::Import;
use crate::entries::{Entry, Faults};
use crate::portable;
use crate::schedules::ArrivingSchedule;

const SKILL_FIELDS: &[&str] = &["name", "description", "body"];
const APP_FIELDS: &[&str] = &["name", "label", "server_type", "command", "args", "env", "url", "token", "headers"];

impl Import {
    /// A workflow or an agent that comes without an id gets the id of the stored one with its name.
    pub async fn read(definitions: &Definitions, workspace: &WorkspaceId, bundle: Object) -> Result<Self> {
        let is_marked = |mark: &str| bundle.get(mark) == Some(&Value::Bool(true));
        if !is_marked("synapse_export") {
            refuse!(
                InvalidBundle => Export,
                "This is not a bundle: it lacks \"synapse_export\": true."
            );
        }
        let is_portable = is_marked("portable");
        let mut reader = Reader {
            definitions,
            workspace,
            bundle,
            is_portable,
            arriving: Arriving::default(),
            import: Self::default(),
            faults: Faults::default(),
        };
        reader.read_all().await?;
        reader.faults.ensure_none()?;
        Ok(reader.import)
    }
}

struct Reader<'a> {
    definitions: &'a Definitions,
    workspace: &'a WorkspaceId,
    bundle: Object,
    is_portable: bool,
    arriving: Arriving,
    import: Import,
    faults: Faults,
}

impl Reader<'_> {
    async fn read_all(&mut self) -> Result<()> {
        let workflows = self.take("orchestrations", "Workflow")?;
        let agents = self.take("agents", "Agent")?;
        let workflow_ids = self.choose_ids(Kind::Workflow, &workflows, || WorkflowId::generate().into()).await?;
        let agent_ids = self.choose_ids(Kind::Agent, &agents, || AgentId::generate().into()).await?;
        for (entry, id) in workflows.iter().zip(workflow_ids) {
            self.read_workflow(entry, WorkflowId::new(id)).await?;
        }
        for (entry, id) in agents.iter().zip(agent_ids) {
            self.read_agent(entry, AgentId::new(id)).await?;
        }
        // Older files call the list `tools`.
        for key in ["custom_tools", "tools"] {
            for entry in self.take(key, "Tool")? {
                self.read_tool(&entry).await?;
            }
        }
        for entry in self.take("skills", "Skill")? {
            self.read_skill(&entry);
        }
        for entry in self.take("mcp_servers", "App")? {
            self.read_app(&entry).await?;
        }
        if self.is_portable {
            for entry in self.take("schedules", "Schedule")? {
                self.read_schedule(&entry).await?;
            }
        }
        Ok(())
    }

    fn take(&mut self, key: &str, kind: &str) -> Result<Vec<Entry>> {
        if self.is_portable {
            self.faults.take_named_entries(&mut self.bundle, key, kind)
        } else {
            self.faults.take_entries(&mut self.bundle, key, kind)
        }
    }

    /// Chooses the id of each entry, and notes how the others may name it.
    async fn choose_ids(&mut self, kind: Kind, entries: &[Entry], new_id: fn() -> String) -> Result<Vec<String>> {
        let mut ids = Vec::new();
        for entry in entries {
            let id = match entry.id() {
                Some(id) => id,
                None => {
                    let stored = naming::find(&self.definitions.store, self.workspace, kind, entry.name()).await?;
                    stored.map_or_else(new_id, |stored| stored.id)
                }
            };
            if self.is_portable {
                self.arriving.set_id(kind, entry.name(), id.clone());
            } else {
                self.arriving.leave_as_written(entry.name().into());
                self.arriving.leave_as_written(id.clone());
            }
            ids.push(id);
        }
        Ok(ids)
    }

    async fn read_workflow(&mut self, entry: &Entry, id: WorkflowId) -> Result<()> {
        let mut document = entry.document();
        document::tidy(&mut document);
        if self.is_portable {
            document = self.stored_workflow_or(&id, portable::workflow_in_order(document)).await?;
        } else {
            document::drop_unknown_fields(&mut document);
        }
        let checked = CheckedWorkflow::examine(self.definitions, self.workspace, document, &self.arriving).await?;
        self.faults.add_those_of_document(entry, &id, checked.faults());
        if self.import.workflows.insert(id, checked).is_some() {
            self.faults.add_repeated_id(entry);
        }
        Ok(())
    }

    /// Returns the live document if an export of it is just `written`, so that importing that makes no new version.
    async fn stored_workflow_or(&self, id: &WorkflowId, written: Object) -> Result<Object> {
        let db = &self.definitions.store;
        let current = workflows::find(db, self.workspace, id).await?.filter(|current| current.id == *id);
        let Some(version) = current.and_then(|current| current.live_version()) else { return Ok(written) };
        let stored = workflows::document(db, self.workspace, id, version).await?;
        let exported = portable::workflow(db, self.workspace, stored.clone()).await?;
        Ok(if json::to_text(&exported) == json::to_text(&written) { stored } else { written })
    }

    async fn read_agent(&mut self, entry: &Entry, id: AgentId) -> Result<()> {
        let mut document = entry.document();
        if self.is_portable {
            document = self.stored_agent_or(&id, portable::agent_in_order(document)).await?;
        } else {
            agent::drop_unknown_fields(&mut document);
        }
        let db = &self.definitions.store;
        let checked = CheckedAgent::examine(db, self.workspace, id.clone(), document, &self.arriving).await?;
        self.faults.add_those_of_document(entry, &id, &checked.faults);
        if self.import.agents.insert(id, checked).is_some() {
            self.faults.add_repeated_id(entry);
        }
        Ok(())
    }

    async fn stored_agent_or(&self, id: &AgentId, written: Object) -> Result<Object> {
        let db = &self.definitions.store;
        let Some(stored) = AGENTS.find(db, self.workspace, id).await? else { return Ok(written) };
        let exported = portable::agent(db, self.workspace, stored.definition.clone()).await?;
        Ok(if json::to_text(&exported) == json::to_text(&written) { stored.definition } else { written })
    }

    async fn read_tool(&mut self, entry: &Entry) -> Result<()> {
        if bundle::is_withheld(&entry.value) {
            self.import.warnings.push(entry.warning_that_it_is_left_out("a builder"));
            return Ok(());
        }
        let key = &self.definitions.tools.key;
        let current = TOOLS.find(&self.definitions.store, self.workspace, entry.name()).await?;
        let current = current.as_ref().map(|current| &current.definition);
        let plain = self.is_portable.then(|| portable::plain_tool(&entry.value));
        let read = bundle::read_tool(plain.as_ref().unwrap_or(&entry.value), current, key, self.workspace);
        let Some((tool, warnings)) = self.faults.unless_refused(entry, read) else { return Ok(()) };
        if self.is_portable {
            // A field that was understood comes out again.
            let written = bundle::write_tool(tool.clone(), Role::Builder, key, self.workspace).unwrap_or_default();
            let fields = written.as_object().into_iter().flat_map(Object::keys).map(String::as_str);
            let known = fields.map(|field| if field == "inputSchema" { "input_schema" } else { field });
            self.faults.add_unknown_fields(entry, &Vec::from_iter(known));
        }
        self.import.warnings.extend(warnings);
        if self.import.tools.insert(entry.name().into(), tool).is_some() {
            self.faults.add_repeated_name(entry);
        }
        Ok(())
    }

    fn read_skill(&mut self, entry: &Entry) {
        if self.is_portable {
            self.faults.add_unknown_fields(entry, SKILL_FIELDS);
        }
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
        if self.is_portable {
            self.faults.add_unknown_fields(entry, APP_FIELDS);
        }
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

    async fn read_schedule(&mut self, entry: &Entry) -> Result<()> {
        let read = ArrivingSchedule::read(entry.document());
        let Some(mut schedule) = self.faults.unless_refused(entry, read) else { return Ok(()) };
        let (kind, word) = match schedule.target_type {
            TargetType::Orchestration => (Kind::Workflow, "workflow"),
            TargetType::Agent => (Kind::Agent, "agent"),
        };
        let id = match self.arriving.id_of(kind, &schedule.target) {
            Some(id) => Some(id.to_owned()),
            None => {
                naming::find(&self.definitions.store, self.workspace, kind, &schedule.target).await?.map(|it| it.id)
            }
        };
        let found = id.ok_or_else(|| {
            let target = quote(&schedule.target);
            Error::new(Code::InvalidBundle, format!("there is no {word} {target}, here or among what is imported."))
        });
        let Some(id) = self.faults.unless_refused(entry, found) else { return Ok(()) };
        schedule.target = id;
        if let Err(why) = separate_refusal(self.check_inputs(&schedule).await)? {
            self.import.warnings.push(format!("{} could not start its {word}. {why}", entry.place()));
        }
        self.import.schedules.insert(schedule.name.clone(), schedule);
        Ok(())
    }

    async fn check_inputs(&self, schedule: &ArrivingSchedule) -> Result<()> {
        let ArrivingSchedule { target, settings, .. } = schedule;
        if schedule.target_type == TargetType::Agent {
            return settings.check_for_an_agent();
        }
        if let Some(arriving) = self.import.workflows.get(target.as_str()) {
            return settings.check_for_workflow(target, arriving.program());
        }
        let stored = workflows::get(&self.definitions.store, self.workspace, target).await?;
        let program = self.definitions.program(self.workspace, &stored.id, stored.version).await?;
        settings.check_for_workflow(target, &program)
    }
}
