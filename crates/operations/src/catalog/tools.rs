//! Making, listing and deleting tools.

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use synapse_accounts::Role;
use synapse_base::json::Object;
use synapse_base::words::quote;
use synapse_base::{Error, Result, refuse};
use synapse_engine::in_use;
use synapse_tools::{HIDDEN, HttpTool, PythonTool, TOOLS, Tool, openapi};
use synapse_workflow::machine::ToolCard;
use synapse_workflow::text::text_of;

use super::agents::described;
use crate::confirm::{Deletable, Deletion};
use crate::operation::{Call, Change};
use crate::paging::{PageRequest, page};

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
    /// Such as {"text": "{{message}}"}, sent as Content-Type says. Default: the arguments.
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
    let tool = HttpTool {
        name,
        description,
        url,
        method,
        headers: read_headers(headers)?,
        input_schema,
        body,
        ..HttpTool::default()
    };
    save(call, Tool::Http(tool.checked()?)).await
}

fn read_headers<T: FromIterator<(String, String)>>(headers: Object) -> Result<T> {
    if let Some((header, _)) = headers.iter().find(|(_, value)| *value == HIDDEN) {
        refuse!(
            InvalidArguments,
            "{HIDDEN} only stands for the value of the header {}. Give the value itself.",
            quote(header)
        );
    }
    Ok(headers.into_iter().map(|(name, value)| (name, text_of(&value).into_owned())).collect())
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct CreatePython {
    name: String,
    #[serde(default)]
    description: String,
    #[serde(default)]
    input_schema: Object,
    code: String,
}

pub(super) async fn create_python(
    call: Call,
    CreatePython { name, description, input_schema, code }: CreatePython,
) -> Result<Change<Created>> {
    save(call, Tool::Python(PythonTool { name, description, input_schema, code, more: Object::new() }.checked()?)).await
}

async fn save(call: Call, tool: Tool) -> Result<Change<Created>> {
    let warnings = call.engine.tools.obstacles(call.store(), &call.caller.workspace, &tool).await?;
    Ok(Change::new(move |tx| async move {
        let (name, version) = (tool.name().to_owned(), tool.save(&tx, call.workspace(), &call.engine.tools.key).await?);
        let audited = json!({"type": "custom_tool", "id": name, "name": name, "version": version});
        Ok((Created { name, version, warnings }, audited))
    }))
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct ImportOpenApi {
    /// The document itself, as JSON or YAML.
    #[schemars(schema_with = "object_or_text")]
    spec_text: Value,
    /// Default: its first server.
    base_url: Option<String>,
    #[serde(default)]
    name_prefix: String,
    /// Only the operations with these tags or operationIds.
    #[serde(default)]
    tags: Vec<String>,
    /// For every tool, as in create_http_tool. Default: what its security asks for.
    #[serde(default)]
    headers: Object,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct ImportedTools {
    tools: Vec<String>,
    warnings: Vec<String>,
}

pub(super) async fn import_openapi(call: Call, import: ImportOpenApi) -> Result<Change<ImportedTools>> {
    let ImportOpenApi { spec_text, base_url, name_prefix, tags: only, headers } = import;
    let options = openapi::Options {
        base_url: base_url.filter(|url| !url.is_empty()),
        name_prefix,
        only,
        headers: read_headers(headers)?,
    };
    let read = tokio::task::spawn_blocking(move || openapi::read(&synapse_base::json::plain(&spec_text), &options));
    let (tools, mut warnings) = read.await.map_err(Error::internal)??;
    let tools: Vec<_> = tools.into_iter().map(Tool::Http).collect();
    for tool in &tools {
        for obstacle in call.engine.tools.obstacles(call.store(), &call.caller.workspace, tool).await? {
            warnings.extend((!warnings.contains(&obstacle)).then_some(obstacle));
        }
    }
    Ok(Change::new(move |tx| async move {
        for tool in &tools {
            // The host and the version in the path may change between two imports of one API.
            let place = |tool: &Tool| {
                if let Tool::Http(tool) = tool {
                    Some((tool.method.clone(), tool.url.rsplit('/').next().map(String::from)))
                } else {
                    None
                }
            };
            if TOOLS
                .find(&tx, call.workspace(), tool.name())
                .await?
                .is_some_and(|old| place(&old.definition) != place(tool))
            {
                // Whoever calls the old one would unknowingly call something else.
                let explain = |used: Error| Error {
                    message: format!(
                        "Nothing was imported, as it would put another request under a name in use. {used} Or give `name_prefix`."
                    ),
                    ..used
                };
                in_use::refuse_for_tool(&tx, call.workspace(), tool.name()).await.map_err(explain)?;
                warnings.push(format!("{} replaced a tool that made another request.", quote(tool.name())));
            }
            tool.save(&tx, call.workspace(), &call.engine.tools.key).await?;
        }
        let tools: Vec<_> = tools.iter().map(|tool| tool.name().to_owned()).collect();
        let audited = json!({"type": "custom_tools", "names": tools});
        Ok((ImportedTools { tools, warnings }, audited))
    }))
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
    let current = TOOLS.list(call.store(), call.workspace(), request.cursor().unwrap_or_default(), rows).await?;
    let listed = current.into_iter().map(|stored| {
        let risks = json!(stored.definition.risks());
        let (kind, mut listed) = match stored.definition {
            Tool::Http(tool) => ("http", json!(HttpTool { more: Object::new(), ..shown_to(&call, tool) })),
            Tool::Python(tool) => ("python", json!(PythonTool { more: Object::new(), ..tool })),
            Tool::App(tool) => ("app", json!({"name": tool.name, "description": tool.description, "input_schema": tool.input_schema, "app": tool.app})),
        };
        (listed["type"], listed["risks"], listed["version"]) = (kind.into(), risks, stored.version.into());
        (stored.name, listed)
    });
    let (tools, next_cursor) = page(rows, listed);
    Ok(Listing { tools, next_cursor })
}

fn shown_to(call: &Call, tool: HttpTool) -> HttpTool {
    if call.caller.role < Role::Builder {
        return tool.for_a_viewer();
    }
    tool.for_a_builder(&call.engine.tools.key, call.workspace(), HIDDEN)
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Named {
    name: String,
}

impl Deletable for Named {
    async fn find(self, call: &Call) -> Result<Deletion> {
        let workspace = call.workspace().clone();
        let tool = TOOLS.get(call.store(), &workspace, &self.name).await?;
        if let Some(app) = tool.definition.app() {
            refuse!(
                InUse,
                "{} is a tool of the app {}. An admin removes that with `synapse apps delete`.",
                quote(&tool.name),
                quote(app)
            );
        }
        in_use::refuse_for_tool(call.store(), &workspace, &tool.name).await?;
        let target = described("custom_tool", &tool);
        let change = Change::new(move |tx| async move {
            in_use::refuse_for_tool(&tx, &workspace, &tool.name).await?;
            TOOLS.retire(&tx, &workspace, &tool).await.map(|()| ((), described("custom_tool", &tool)))
        });
        Ok(Deletion {
            will_delete: target.clone(),
            note: "Runs that have begun can still call it.",
            identity: target,
            change,
        })
    }
}
