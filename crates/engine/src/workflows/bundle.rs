//! Bundles: workflows and their tools as one JSON file, to import and export.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use serde_json::{Value, json};
use synapse_accounts::{Caller, Workspace};
use synapse_base::json::{self, Object};
use synapse_base::token::new_id;
use synapse_base::words::{list, name_fault, quote};
use synapse_base::{Code, Error, Result, Timestamp, refuse};
use synapse_store::{Tx, WorkspaceId};
use synapse_tools::{HttpTool, stored};
use synapse_workflow::format::document;

use super::draft::Arriving;
use super::plans::with_reasons;
use super::{Draft, Saved};
use crate::Engine;

/// The parts of the format that this server does not read.
const OTHER_PARTS: &[(&str, &str)] = &[("agents", "agents"), ("mcp_servers", "apps")];
/// Older files have the second.
const TOOL_LISTS: [&str; 2] = ["custom_tools", "tools"];

/// A bundle whose workflows have no faults.
pub struct Import {
    drafts: Vec<(String, Draft)>,
    pub tools: Vec<HttpTool>,
    /// What the file holds that is not taken in.
    pub left_out: Vec<String>,
}

impl Engine {
    pub async fn read_bundle(&self, workspace: &Workspace, mut bundle: Object) -> Result<Import> {
        if bundle.get("synapse_export") != Some(&Value::Bool(true)) {
            refuse!(
                InvalidBundle,
                "This is not a bundle: it lacks \"synapse_export\": true. `synapse export` writes one."
            );
        }
        let workflows = match bundle.remove("orchestrations").unwrap_or_default() {
            Value::Array(workflows) => workflows,
            Value::Null => Vec::new(),
            other => refuse!(
                InvalidBundle,
                "`orchestrations` must be a list, but is {}. Nothing was imported.",
                json::kind(&other)
            ),
        };
        let references = workflows.iter().flat_map(|workflow| [&workflow["id"], &workflow["name"]]);
        let (mut drafts, mut faults, mut left_out) = (IndexMap::new(), Vec::new(), left_out(&bundle));
        let tools = self.read_tools(workspace, &bundle, &mut faults, &mut left_out).await?;
        let arriving = Arriving {
            workflows: references.filter_map(Value::as_str).map(String::from).collect(),
            tools: tools.iter().map(|tool| tool.name.clone()).collect(),
        };
        for (position, workflow) in workflows.into_iter().enumerate() {
            let place = format!("Workflow {}", workflow["name"].as_str().map_or((position + 1).to_string(), quote));
            let Value::Object(mut document) = workflow else {
                faults.push(format!("{place}: it must be an object."));
                continue;
            };
            let id = self.id_for(&workspace.id, &document).await?;
            faults.extend(name_fault(&id).map(|fault| format!("{place}: `id` {fault}.")));
            document::tidy(&mut document);
            document::drop_unknown_fields(&mut document);
            let draft = self.examine(workspace, document, &arriving).await?;
            faults.extend(draft.findings.faults.iter().map(|fault| format!("{place}. {fault}")));
            if drafts.insert(id, draft).is_some() {
                faults.push(format!("{place}: another workflow in the file has its `id`. Give each its own."));
            }
        }
        if !faults.is_empty() {
            return Err(with_reasons(Code::InvalidBundle, "Nothing was imported. Mend these in the file:", &faults));
        }
        Ok(Import { drafts: drafts.into_iter().collect(), tools, left_out })
    }

    async fn read_tools(
        &self,
        workspace: &Workspace,
        bundle: &Object,
        faults: &mut Vec<String>,
        warnings: &mut Vec<String>,
    ) -> Result<Vec<HttpTool>> {
        let mut tools = IndexMap::new();
        let entries: Vec<_> = TOOL_LISTS.iter().filter_map(|key| bundle.get(*key)?.as_array()).flatten().collect();
        for entry in entries {
            let name = entry["name"].as_str().unwrap_or("unnamed");
            if !synapse_tools::bundle::is_http(entry) {
                warnings.push(format!("This server has only HTTP tools, so {} was left out.", quote(name)));
                continue;
            }
            let current = stored::find(&self.store, &workspace.id, name).await?.map(|current| current.tool.0);
            match synapse_tools::bundle::read(entry, current.as_ref()) {
                Err(error) => faults.push(format!("Tool {}: {}", quote(name), error.message.replace("\n-", "\n  -"))),
                Ok(_) if tools.contains_key(name) => {
                    faults.push(format!("Tool {}: it is in the file twice.", quote(name)))
                }
                Ok((tool, own)) => {
                    let obstacles = self.tools.obstacles(&self.store, workspace, &tool).await?;
                    warnings.extend(own);
                    warnings.extend(
                        obstacles.iter().map(|why| format!("The tool {} cannot be called. {why}", quote(name))),
                    );
                    tools.insert(name, tool);
                }
            }
        }
        Ok(tools.into_values().collect())
    }

    /// A workflow that comes without an id replaces the one of its name.
    async fn id_for(&self, workspace: &WorkspaceId, document: &Object) -> Result<String> {
        match document.get("id").filter(|id| !id.is_null() && *id != "") {
            Some(id) => Ok(synapse_workflow::text::text_of(id).into_owned()),
            None => {
                let name = document.get("name").and_then(Value::as_str).unwrap_or_default();
                Ok(super::find(&self.store, workspace, name).await?.map_or_else(|| new_id("orch"), |found| found.id))
            }
        }
    }

    /// The named workflows with the children and tools that they use; with no names, everything.
    pub async fn export_bundle(&self, workspace: &WorkspaceId, references: &[String]) -> Result<Object> {
        let mut ahead = Vec::new();
        if references.is_empty() {
            ahead = super::list_after(&self.store, workspace, "", u32::MAX).await?;
        }
        for reference in references {
            ahead.push(super::get(&self.store, workspace, reference).await?);
        }
        let mut ahead = std::collections::VecDeque::from(ahead);
        let (mut exported, mut called) = (IndexMap::new(), BTreeSet::new());
        while let Some(workflow) = ahead.pop_front() {
            if exported.contains_key(&workflow.id) {
                continue;
            }
            let plan = self.plan(workspace, &workflow.id, workflow.version).await?;
            called.extend(plan.tool_calls().map(|(_, name, _)| name.to_owned()));
            for child in plan.children() {
                ahead.extend(super::find(&self.store, workspace, child).await?);
            }
            let mut document = Object::from_iter([("id".to_owned(), workflow.id.as_str().into())]);
            document.extend(super::document(&self.store, workspace, &workflow.id, workflow.version).await?);
            for step in document::steps_mut(&mut document) {
                // Optional here, but the format requires it.
                let id = step["id"].clone();
                step.entry("name").or_insert(id);
            }
            document.insert("created_at".into(), workflow.created_at.to_string().into());
            document.insert("updated_at".into(), workflow.updated_at.to_string().into());
            exported.insert(workflow.id, document);
        }
        let tools = stored::list(&self.store, workspace, "", u32::MAX).await?.into_iter().map(|current| current.tool.0);
        let tools = tools.filter(|tool| references.is_empty() || called.contains(&tool.name));
        let bundle = json!({
            "synapse_export": true,
            "version": "1.1",
            "exported_at": Timestamp::now().to_string(),
            "exported_from": concat!("synapse ", env!("CARGO_PKG_VERSION")),
            "has_python_tools": false,
            "orchestrations": exported.into_values().collect::<Vec<_>>(),
            "agents": [],
            "mcp_servers": [],
            "custom_tools": tools.map(synapse_tools::bundle::write).collect::<Vec<_>>(),
        });
        serde_json::from_value(bundle).map_err(Error::internal)
    }
}

impl Import {
    /// Leaves out the workflows that the workspace has had before, and whatever has a name that it uses.
    pub async fn only_new(mut self, tx: &Tx, workspace: &WorkspaceId) -> Result<Self> {
        for (id, draft) in std::mem::take(&mut self.drafts) {
            if super::last_version(tx, workspace, &id).await? == 0
                && super::find(tx, workspace, &draft.plan.name).await?.is_none()
            {
                self.drafts.push((id, draft));
            }
        }
        for tool in std::mem::take(&mut self.tools) {
            if stored::find(tx, workspace, &tool.name).await?.is_none() {
                self.tools.push(tool);
            }
        }
        Ok(self)
    }

    /// Replaces workflows by id, and tools by name.
    pub async fn save(self, tx: &Tx, caller: &Caller) -> Result<Vec<Saved>> {
        for tool in &self.tools {
            stored::save(tx, &caller.workspace.id, tool).await?;
        }
        let mut saved = Vec::new();
        for (id, draft) in self.drafts {
            let explain = |error: Error| Error { message: format!("Nothing was imported. {error}"), ..error };
            saved.push(draft.save(tx, caller, &id, None).await.map_err(explain)?);
        }
        Ok(saved)
    }
}

fn left_out(bundle: &Object) -> Vec<String> {
    let named = |(key, what): &(&str, &str)| {
        let items = bundle.get(*key)?.as_array().filter(|items| !items.is_empty())?;
        let names = list(items.iter().map(|item| item["name"].as_str().unwrap_or("unnamed")));
        Some(format!("This server does not import {what}, so these were left out: {names}."))
    };
    OTHER_PARTS.iter().filter_map(named).collect()
}
