//! Making, listing and deleting HTTP tools.

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use synapse_base::json::Object;
use synapse_base::words::quote;
use synapse_base::{Result, refuse};
use synapse_engine::tool_use;
use synapse_tools::{HttpTool, stored};
use synapse_workflow::text::text_of;

use crate::confirm::{Deletable, Deletion};
use crate::operation::{Call, Change};
use crate::paging::{PageRequest, page};

const HIDDEN: &str = "[hidden]";

#[derive(Deserialize, JsonSchema)]
pub(super) struct Create {
    /// Letters, digits, _ and -.
    name: String,
    #[serde(default)]
    description: String,
    /// Such as https://api.example.com/tickets/{{id}}. The host is fixed.
    url: String,
    /// GET (default), POST, PUT, PATCH or DELETE.
    method: Option<String>,
    /// Such as {"Authorization": "Bearer {{global.CRM_TOKEN}}"}.
    #[serde(default)]
    headers: Object,
    /// A JSON Schema that the arguments must fit.
    #[serde(default)]
    input_schema: Object,
    /// The JSON to send, such as {"text": "{{message}}"}. Default: the arguments.
    #[serde(default)]
    #[schemars(schema_with = "object_or_text")]
    body: Option<Value>,
}

fn object_or_text(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": ["object", "string"]})
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Created {
    name: String,
    version: u32,
    warnings: Vec<String>,
}

pub(super) async fn create(call: Call, new: Create) -> Result<Change<Created>> {
    let Create { name, description, url, method, headers, input_schema, body } = new;
    let method = method.filter(|method| !method.is_empty()).unwrap_or("GET".into());
    if let Some((header, _)) = headers.iter().find(|(_, value)| *value == HIDDEN) {
        refuse!(
            InvalidArguments,
            "{HIDDEN} only stands for the value of the header {}. Give the value itself.",
            quote(header)
        );
    }
    let headers = headers.into_iter().map(|(name, value)| (name, text_of(&value).into_owned())).collect();
    let tool = HttpTool { name, description, url, method, headers, input_schema, body }.checked()?;
    let warnings = call.engine.tools.obstacles(call.store(), &call.caller.workspace, &tool).await?;
    Ok(Change::new(move |tx| async move {
        let version = stored::save(&tx, call.workspace(), &tool).await?;
        let audited = described(&tool.name, version);
        Ok((Created { name: tool.name, version, warnings }, audited))
    }))
}

fn described(name: &str, version: u32) -> Value {
    json!({"type": "custom_tool", "id": name, "name": name, "version": version})
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Listing {
    #[schemars(with = "Vec<Object>")]
    tools: Vec<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
}

pub(super) async fn list(call: Call, request: PageRequest) -> Result<Listing> {
    let rows = request.rows(50);
    let current = stored::list(call.store(), call.workspace(), request.cursor().unwrap_or_default(), rows).await?;
    let listed = current.into_iter().map(|stored::Current { version, tool }| {
        let tool = tool.0.with_fixed_headers_as(HIDDEN);
        let mut listed = json!(tool);
        listed["version"] = version.into();
        (tool.name, listed)
    });
    let (tools, next_cursor) = page(rows, listed);
    Ok(Listing { tools, next_cursor })
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Named {
    name: String,
}

impl Deletable for Named {
    async fn find(self, call: &Call) -> Result<Deletion> {
        let (workspace, name) = (call.workspace().clone(), self.name);
        let Some(stored::Current { version, .. }) = stored::find(call.store(), &workspace, &name).await? else {
            refuse!(NotFound, "There is no tool {}. list_tools shows them.", quote(&name));
        };
        tool_use::ensure_unused(call.store(), &workspace, &name).await?;
        let target = described(&name, version);
        let change = Change::new(move |tx| async move {
            tool_use::ensure_unused(&tx, &workspace, &name).await?;
            if !stored::retire(&tx, &workspace, &name, version).await? {
                refuse!(VersionConflict, "{} was changed meanwhile. Ask for a new preview.", quote(&name));
            }
            Ok(((), described(&name, version)))
        });
        Ok(Deletion {
            will_delete: target.clone(),
            note: "Runs that have begun can still call it.",
            identity: target,
            change,
        })
    }
}
