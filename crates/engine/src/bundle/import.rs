//! Reads a bundle, and saves all of it or nothing.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use serde_json::Value;
use synapse_accounts::Caller;
use synapse_base::ids::new_id;
use synapse_base::json::{self, Object};
use synapse_base::words::{name_fault, quote, with_reasons};
use synapse_base::{Code, Error, Result, refuse};
use synapse_secrets::SecretKey;
use synapse_store::{Shelved, Tx, WorkspaceId};
use synapse_tools::apps::{self, App};
use synapse_tools::{TOOLS, Tool, bundle};
use synapse_workflow::format::agent::{self, Skill};
use synapse_workflow::format::document;

use crate::Engine;
use crate::agents::{AGENTS, SKILLS};
use crate::workflows::{self, Draft, Saved};

/// A bundle that has no faults.
#[derive(Default)]
pub struct Import {
    workflows: IndexMap<String, Draft>,
    agents: IndexMap<String, Shelved<Object>>,
    tools: IndexMap<String, Tool>,
    skills: IndexMap<String, Skill>,
    apps: IndexMap<String, App>,
    warnings: Vec<String>,
}

#[derive(Default)]
pub struct Imported {
    pub workflows: Vec<Saved>,
    pub agents: Vec<Shelved<Object>>,
    pub tools: Vec<Tool>,
    pub skills: Vec<String>,
    pub apps: Vec<String>,
    pub warnings: Vec<String>,
}

/// One object of one of a bundle's lists.
struct Entry {
    /// How messages name it.
    place: String,
    value: Value,
}

impl Entry {
    fn name(&self) -> &str {
        self.value["name"].as_str().unwrap_or_default()
    }

    fn id(&self) -> Option<String> {
        Some(&self.value["id"]).filter(|id| !id.is_null() && *id != "").map(json::plain)
    }

    fn left_out(&self, who_sees_it: &str) -> String {
        format!("{} was left out, as the file hides its settings. An export by {who_sees_it} has them.", self.place)
    }

    fn document(&self) -> Object {
        self.value.as_object().cloned().unwrap_or_default()
    }
}

#[derive(Default)]
struct Faults(Vec<String>);

impl Faults {
    fn entries(&mut self, bundle: &mut Object, key: &str, kind: &str) -> Result<Vec<Entry>> {
        let values = match bundle.remove(key).unwrap_or_default() {
            Value::Array(values) => values,
            Value::Null => Vec::new(),
            other => {
                refuse!(InvalidBundle, "`{key}` must be a list, but is {}. Nothing was imported.", json::kind(&other))
            }
        };
        let entry = |(position, value): (usize, Value)| {
            let place = format!("{kind} {}", value["name"].as_str().map_or((position + 1).to_string(), quote));
            self.0.extend((!value.is_object()).then(|| format!("{place}: it must be an object.")));
            value.is_object().then_some(Entry { place, value })
        };
        Ok(values.into_iter().enumerate().filter_map(entry).collect())
    }

    fn note<T>(&mut self, entry: &Entry, read: Result<T>) -> Option<T> {
        read.map_err(|error| self.0.push(format!("{}: {}", entry.place, error.message.replace("\n-", "\n  -")))).ok()
    }

    fn add_by_id<T>(&mut self, entry: &Entry, all: &mut IndexMap<String, T>, id: String, draft: T, own: &[String]) {
        let place = &entry.place;
        self.0.extend(name_fault(&id).map(|fault| format!("{place}: `id` {fault}.")));
        self.0.extend(own.iter().map(|fault| format!("{place}. {fault}")));
        self.0.extend(
            all.insert(id, draft).map(|_| format!("{place}: another in the file has its `id`. Give each its own.")),
        );
    }

    fn add_by_name<T>(&mut self, entry: &Entry, all: &mut IndexMap<String, T>, read: Result<T>) {
        if self.note(entry, read).and_then(|read| all.insert(entry.name().into(), read)).is_some() {
            self.0.push(format!("{}: it is in the file twice.", entry.place));
        }
    }
}

impl Engine {
    /// What comes without an id replaces the one of its name.
    pub async fn read_bundle(&self, workspace: &WorkspaceId, mut bundle: Object) -> Result<Import> {
        if bundle.get("synapse_export") != Some(&Value::Bool(true)) {
            refuse!(
                InvalidBundle,
                "This is not a bundle: it lacks \"synapse_export\": true. `synapse export` writes one."
            );
        }
        let (mut import, mut faults, db) = (Import::default(), Faults::default(), &self.store);
        let workflows = faults.entries(&mut bundle, "orchestrations", "Workflow")?;
        let agents = faults.entries(&mut bundle, "agents", "Agent")?;
        let references =
            workflows.iter().chain(&agents).flat_map(|entry| entry.id().into_iter().chain([entry.name().into()]));
        let arriving: BTreeSet<_> = references.collect();
        for entry in &workflows {
            let namesake = workflows::find(db, workspace, entry.name()).await?.map(|found| found.id);
            let mut document = entry.document();
            document::tidy(&mut document);
            document::drop_unknown_fields(&mut document);
            let draft = self.examine(workspace, document, &arriving).await?;
            let (id, own) = (entry.id().or(namesake).unwrap_or_else(|| new_id("orch")), draft.findings.faults.clone());
            faults.add_by_id(entry, &mut import.workflows, id, draft, &own);
        }
        for entry in &agents {
            let namesake = AGENTS.find(db, workspace, entry.name()).await?.map(|found| found.id);
            let (id, mut document) = (entry.id().or(namesake).unwrap_or_else(|| new_id("agent")), entry.document());
            agent::drop_unknown_fields(&mut document);
            let (draft, findings) = self.examine_agent(workspace, id.clone(), document, &arriving).await?;
            faults.add_by_id(entry, &mut import.agents, id, draft, &findings.faults);
        }
        // Older files have the second.
        for key in ["custom_tools", "tools"] {
            for entry in faults.entries(&mut bundle, key, "Tool")? {
                let current = TOOLS.find(db, workspace, entry.name()).await?.map(|current| current.definition);
                if bundle::is_withheld(&entry.value) {
                    import.warnings.push(entry.left_out("a builder"));
                    continue;
                }
                let read = bundle::read_tool(&entry.value, current.as_ref(), &self.tools.key, workspace).map(
                    |(tool, warnings)| {
                        import.warnings.extend(warnings);
                        tool
                    },
                );
                faults.add_by_name(&entry, &mut import.tools, read);
            }
        }
        for entry in faults.entries(&mut bundle, "skills", "Skill")? {
            let skill = serde_json::from_value::<Skill>(entry.value.clone())
                .map_err(|why| Error::new(Code::InvalidBundle, format!("{why}.")));
            faults.add_by_name(&entry, &mut import.skills, skill.and_then(Skill::checked));
        }
        for entry in faults.entries(&mut bundle, "mcp_servers", "App")? {
            if bundle::is_withheld(&entry.value) {
                if apps::find(db, workspace, entry.name()).await?.is_none() {
                    let is_program = entry.value["server_type"] == "stdio";
                    import.warnings.push(entry.left_out(if is_program { "the operator" } else { "an admin" }));
                }
                continue;
            }
            let app = bundle::read_app(&entry.value).and_then(|app| app.seal(&self.tools.key, workspace));
            faults.add_by_name(&entry, &mut import.apps, app);
        }
        if !faults.0.is_empty() {
            return Err(with_reasons(Code::InvalidBundle, "Nothing was imported. Mend these in the file:", &faults.0));
        }
        Ok(import)
    }
}

impl Import {
    /// Replaces workflows and agents by id, and tools and skills by name. An app that is there is left alone. With
    /// `only_new`, so is all that the workspace has or has had.
    pub async fn save(self, tx: &Tx, caller: &Caller, key: &SecretKey, only_new: bool) -> Result<Imported> {
        let explain = |error: Error| Error { message: format!("Nothing was imported. {error}"), ..error };
        self.save_each(tx, caller, key, only_new).await.map_err(explain)
    }

    async fn save_each(self, tx: &Tx, caller: &Caller, key: &SecretKey, only_new: bool) -> Result<Imported> {
        let (workspace, mut saved) =
            (&caller.workspace.id, Imported { warnings: self.warnings, ..Imported::default() });
        for (name, app) in self.apps {
            if apps::find(tx, workspace, &name).await?.is_none() {
                app.save(tx, workspace, None).await?;
                saved.apps.push(name);
            }
        }
        for (name, tool) in self.tools {
            if !only_new || !TOOLS.has_had(tx, workspace, (&name, &name)).await? {
                tool.save(tx, workspace, key).await?;
                saved.tools.push(tool);
            }
        }
        for (name, skill) in self.skills {
            if !only_new || !SKILLS.has_had(tx, workspace, (&name, &name)).await? {
                SKILLS.save(tx, workspace, (&name, &name), &skill).await?;
                saved.skills.push(name);
            }
        }
        for (id, agent) in self.agents {
            if !only_new || !AGENTS.has_had(tx, workspace, (&id, &agent.name)).await? {
                let version = AGENTS.save(tx, workspace, (&id, &agent.name), &agent.definition).await?;
                saved.agents.push(Shelved { version, ..agent });
            }
        }
        for (id, draft) in self.workflows {
            let has_had = workflows::last_version(tx, workspace, &id).await? > 0
                || workflows::find(tx, workspace, &draft.plan.name).await?.is_some();
            if !only_new || !has_had {
                saved.workflows.push(draft.save(tx, caller, &id, None).await?);
            }
        }
        Ok(saved)
    }
}
