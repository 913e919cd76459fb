//! `/api/import`, which imports the entries of a bundle that the request selects.
//!
//! The bundle stays JSON here, because the import itself checks it and reports all its faults together.

use std::collections::HashSet;

use axum::response::Response;
use serde::Serialize;
use serde_json::Value;
use synapse_base::json::{Object, items, plain, text};
use synapse_base::words::quote;
use synapse_base::{Result, refuse};
use synapse_http::json_response;
use synapse_operations::catalog::agents::SavedAgent;
use synapse_operations::catalog::bundles::{IMPORT_BUNDLE, ImportBundle, ImportedBundle};
use synapse_operations::catalog::workflows::SavedWorkflow;

use crate::request::Request;

/// One list of a bundle, and the fields of the request that are about it.
struct BundleList {
    name: &'static str,
    /// The field that selects entries.
    selection: &'static str,
    /// The key of an entry by which it is selected.
    selected_by: &'static str,
    secrets: &'static [SecretsField],
}

/// A bundle holds no secrets, so a request sends them beside it, under the names of their entries.
struct SecretsField {
    name: &'static str,
    /// The key of an entry that gets the secret.
    fills: &'static str,
}

const LISTS: [BundleList; 4] = [
    BundleList { name: "orchestrations", selection: "selected_orchestration_ids", selected_by: "id", secrets: &[] },
    BundleList { name: "agents", selection: "selected_agent_ids", selected_by: "id", secrets: &[] },
    BundleList {
        name: "mcp_servers",
        selection: "selected_mcp_server_names",
        selected_by: "name",
        secrets: &[
            SecretsField { name: "mcp_secrets", fills: "env" },
            SecretsField { name: "mcp_tokens", fills: "token" },
        ],
    },
    BundleList {
        name: "custom_tools",
        selection: "selected_custom_tool_names",
        selected_by: "name",
        secrets: &[SecretsField { name: "tool_secrets", fills: "headers" }],
    },
];

/// These parts of a bundle are imported without being selected.
const ALWAYS_IMPORTED: [&str; 2] = ["synapse_export", "skills"];

pub(crate) async fn import(mut request: Request) -> Result<Response> {
    let fields = Value::Object(request.take_fields(&field_names())?);
    let mut bundle = Object::new();
    for name in ALWAYS_IMPORTED {
        bundle.insert(name.into(), fields["bundle"][name].clone());
    }
    for list in &LISTS {
        bundle.insert(list.name.into(), list.selected_entries(&fields)?.into());
    }
    let arguments = ImportBundle { bundle, ..ImportBundle::default() };
    let imported = request.operations.call(&request.context, &IMPORT_BUNDLE, arguments).await?;
    Ok(json_response(&ImportReply::from(imported)))
}

fn field_names() -> Vec<&'static str> {
    let selections = LISTS.iter().map(|list| list.selection);
    let secrets = LISTS.iter().flat_map(|list| list.secrets).map(|field| field.name);
    selections.chain(secrets).chain(["bundle"]).collect()
}

impl BundleList {
    /// Returns the entries that the request's `fields` select, with their secrets filled in.
    fn selected_entries(&self, fields: &Value) -> Result<Vec<Value>> {
        let entries = &fields["bundle"][self.name];
        let selection = &fields[self.selection];
        let present: HashSet<&Value> = items(entries).map(|entry| &entry[self.selected_by]).collect();
        for wanted in items(selection) {
            if !present.contains(wanted) {
                let field = self.selection;
                let wanted = quote(&plain(wanted));
                refuse!(InvalidBundle, "`{field}` has {wanted}, which is not in the bundle. Nothing was imported.");
            }
        }
        let wanted: HashSet<&Value> = items(selection).collect();
        let mut selected = Vec::new();
        for entry in items(entries) {
            if entry.is_object() && wanted.contains(&entry[self.selected_by]) {
                selected.push(self.with_secrets(entry.clone(), fields));
            }
        }
        Ok(selected)
    }

    fn with_secrets(&self, mut entry: Value, fields: &Value) -> Value {
        for field in self.secrets {
            let secret = &fields[field.name][text(&entry["name"])];
            match (secret, &mut entry[field.fills]) {
                (Value::Null, _) => {}
                (Value::Object(secrets), Value::Object(blanks)) => blanks.extend(secrets.clone()),
                (secret, blank) => *blank = secret.clone(),
            }
        }
        entry
    }
}

#[derive(Serialize)]
struct ImportReply {
    status: &'static str,
    results: ImportResults,
    warnings: Vec<String>,
}

#[derive(Serialize)]
struct ImportResults {
    orchestrations: Vec<Imported<SavedWorkflow>>,
    agents: Vec<Imported<SavedAgent>>,
    mcp_servers: Vec<Imported<Named>>,
    custom_tools: Vec<Imported<Named>>,
}

#[derive(Serialize)]
struct Imported<T> {
    #[serde(flatten)]
    entry: T,
    status: &'static str,
}

#[derive(Serialize)]
struct Named {
    name: String,
}

impl<T> Imported<T> {
    fn new(entry: T) -> Self {
        Self { entry, status: "imported" }
    }
}

impl From<ImportedBundle> for ImportReply {
    fn from(imported: ImportedBundle) -> Self {
        let by_name = |name| Imported::new(Named { name });
        let results = ImportResults {
            orchestrations: imported.orchestrations.into_iter().map(Imported::new).collect(),
            agents: imported.agents.into_iter().map(Imported::new).collect(),
            mcp_servers: imported.apps.into_iter().map(by_name).collect(),
            custom_tools: imported.tools.into_iter().map(by_name).collect(),
        };
        Self { status: "success", results, warnings: imported.warnings }
    }
}
