//! Making and deleting one tool.

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Number, Value};
use synapse_accounts::Role;
use synapse_base::json::Object;
use synapse_base::words::quote;
use synapse_base::{Result, refuse};
use synapse_deletion::ensure_tool_unused;
use synapse_store::Tx;
use synapse_tools::{Auth, Flow, HIDDEN, HttpTool, Paginate, ParseXml, PythonTool, Styles, TOOLS, Tool};
use synapse_workflow::text::text_of;

use crate::pipeline::{
    AuditTarget, Audited, Change, DefinitionVersion, Delete, DeleteOutcome, Deletion, Effect, Existing, Operation,
    OperationContext, define, non_empty,
};

#[derive(Clone, Serialize, JsonSchema)]
pub struct SavedTool {
    pub name: String,
    pub version: u32,
    pub warnings: Vec<String>,
}

pub static CREATE_HTTP_TOOL: Operation<CreateHttpTool, SavedTool> = define(
    "create_http_tool",
    Role::Builder,
    Effect::Replaces,
    "Define an HTTP request for agents and tool steps to call, or replace the one of this name. In url, headers and \
     body, {{name}} is an argument and {{global.KEY}} a secret, which your user sets with `synapse variables set \
     KEY --host HOST`: never ask for its value. Other arguments go in the query (GET, DELETE) or the body. A \
     step with tool_arguments asks nobody: put an approval before it.",
)
.changes(&create_http_tool);

#[derive(Clone, Default, Deserialize, JsonSchema)]
pub struct CreateHttpTool {
    /// Letters, digits, _ and -.
    pub name: String,
    #[serde(default)]
    pub description: String,
    /// Such as https://api.example.com/tickets/{{id}}. The host is fixed, or it starts with {{global.BASE_URL}}.
    pub url: String,
    /// GET (default), POST, PUT, PATCH or DELETE.
    pub method: Option<String>,
    /// Such as {"Authorization": "Bearer {{global.CRM_TOKEN}}"}.
    #[serde(default)]
    pub headers: Object,
    /// {type: "basic", username, password} or {type: "oauth2_client_credentials", token_url, client_id, client_secret, scope}.
    #[schemars(with = "Option<Object>")]
    pub auth: Option<Auth>,
    #[serde(default)]
    pub input_schema: Object,
    /// Such as {"text": "{{message}}"}, sent as Content-Type says. Default: the arguments.
    #[serde(default)]
    #[schemars(schema_with = "object_or_text")]
    pub body: Option<Value>,
    /// All pages' items: {items: PATH}, by Link header; or add next: PATH (a URL, or a cursor for argument: NAME), page: NAME or offset: NAME.
    #[schemars(with = "Option<Object>")]
    pub paginate: Option<Paginate>,
    /// An XML reply as JSON: {lists: [elements that repeat]}.
    #[schemars(with = "Option<Object>")]
    pub parse_xml: Option<ParseXml>,
    /// Lists in a form or query, such as {"expand": "brackets"}.
    #[schemars(with = "Option<Object>")]
    pub styles: Option<Styles>,
    #[schemars(with = "Option<Object>")]
    pub query: Option<Styles>,
    /// The API's limit, kept over all runs.
    pub requests_per_second: Option<Number>,
    /// Calls at once. Default: 256 to a host.
    pub max_concurrency: Option<u32>,
    /// A repeat is harmless, so an unknown outcome is retried.
    #[serde(default)]
    pub idempotent: bool,
}

pub(super) fn object_or_text(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": ["object", "string"]})
}

async fn create_http_tool(context: OperationContext, arguments: CreateHttpTool) -> Result<Change<SavedTool>> {
    refuse_hidden_values(&arguments.headers, arguments.auth.as_ref())?;
    save(context, Tool::Http(HttpTool::from(arguments).checked()?)).await
}

impl From<CreateHttpTool> for HttpTool {
    fn from(given: CreateHttpTool) -> Self {
        Self {
            name: given.name,
            description: given.description,
            url: given.url,
            method: non_empty(given.method).unwrap_or("GET".into()),
            headers: as_texts(given.headers),
            input_schema: given.input_schema,
            body: given.body,
            auth: given.auth,
            paginate: given.paginate,
            parse_xml: given.parse_xml,
            styles: given.styles.unwrap_or_default(),
            query: given.query.unwrap_or_default(),
            flow: Flow {
                requests_per_second: given.requests_per_second,
                max_concurrency: given.max_concurrency,
                idempotent: given.idempotent,
            },
            ..Self::default()
        }
    }
}

/// A listing shows [`HIDDEN`] for a credential, and a new tool has no earlier value to put in its place.
pub(super) fn refuse_hidden_values(headers: &Object, auth: Option<&Auth>) -> Result<()> {
    if auth.is_some_and(Auth::lacks_a_credential) {
        refuse!(InvalidArguments, "{HIDDEN} only stands for a credential in `auth`. Give a variable in its place.");
    }
    if let Some((name, _)) = headers.iter().find(|(_, value)| *value == HIDDEN) {
        refuse!(
            InvalidArguments,
            "{HIDDEN} only stands for the value of the header {}. Give the value itself.",
            quote(name)
        );
    }
    Ok(())
}

pub(super) fn as_texts<T: FromIterator<(String, String)>>(headers: Object) -> T {
    headers.into_iter().map(|(name, value)| (name, text_of(&value).into_owned())).collect()
}

pub static CREATE_PYTHON_TOOL: Operation<CreatePythonTool, SavedTool> = define(
    "create_python_tool",
    Role::Builder,
    Effect::Replaces,
    "Define a tool in Python, which reads `_args` and prints its result; or replace the one of this name.",
)
.not_over_mcp()
.changes(&create_python_tool);

#[derive(Clone, Default, Deserialize, JsonSchema)]
pub struct CreatePythonTool {
    pub name: String,
    #[serde(default)]
    pub description: String,
    #[serde(default)]
    pub input_schema: Object,
    pub code: String,
}

async fn create_python_tool(context: OperationContext, arguments: CreatePythonTool) -> Result<Change<SavedTool>> {
    let CreatePythonTool { name, description, input_schema, code } = arguments;
    let tool = PythonTool { name, description, input_schema, code, more: Object::new() };
    save(context, Tool::Python(tool.checked()?)).await
}

async fn save(context: OperationContext, tool: Tool) -> Result<Change<SavedTool>> {
    let warnings = warnings_about(&context, &tool).await?;
    Ok(Change::new(move |tx| async move {
        note_replacing(&context, &tx, tool.name()).await?;
        store(&context, &tx, &tool, warnings).await
    }))
}

pub(super) async fn note_replacing(context: &OperationContext, tx: &Tx, name: &str) -> Result<()> {
    if let Some(guard) = &context.replace_guard
        && TOOLS.find(tx, context.workspace_id(), name).await?.is_some()
    {
        guard.note(Existing::tool(name));
    }
    Ok(())
}

pub(crate) async fn warnings_about(context: &OperationContext, tool: &Tool) -> Result<Vec<String>> {
    Ok(context.warnings(context.services.tools.obstacles(context.store(), context.workspace(), tool).await?))
}

pub(super) async fn store(
    context: &OperationContext,
    tx: &Tx,
    tool: &Tool,
    warnings: Vec<String>,
) -> Result<Audited<SavedTool>> {
    let name = tool.name().to_owned();
    let version = tool.save(tx, context.workspace_id(), context.secret_key()).await?;
    let target = AuditTarget::CustomTool(DefinitionVersion::new(&name, &name, version));
    Ok(Audited::new(SavedTool { name, version, warnings }, target))
}

pub static DELETE_CUSTOM_TOOL: Operation<Delete<ToolRef>, DeleteOutcome> = define(
    "delete_custom_tool",
    Role::Builder,
    Effect::Deletes,
    "Delete a tool. Call twice: a preview gives the confirm_token.",
)
.deletes(&delete_custom_tool);

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct ToolRef {
    pub name: String,
}

async fn delete_custom_tool(context: OperationContext, ToolRef { name }: ToolRef) -> Result<Deletion> {
    let workspace = context.workspace_id().clone();
    let tool = TOOLS.get(context.store(), &workspace, &name).await?;
    if let Some(app) = tool.definition.app() {
        refuse!(
            InUse => DeleteApp,
            "{} is a tool of the app {}.",
            quote(&tool.name),
            quote(app)
        );
    }
    ensure_tool_unused(context.store(), &workspace, &tool.name).await?;
    let target = AuditTarget::CustomTool(DefinitionVersion::of(&tool));
    Deletion::of(target, "Runs that have begun can still call it.", |tx| async move {
        ensure_tool_unused(&tx, &workspace, &tool.name).await?;
        TOOLS.retire(&tx, &workspace, &tool).await
    })
}
