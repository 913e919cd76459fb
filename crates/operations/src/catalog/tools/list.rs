//! Listing and reading tools, with no more of their secrets than the caller's role may see.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use synapse_accounts::Role;
use synapse_base::ids::RunId;
use synapse_base::json::Object;
use synapse_base::words::quote;
use synapse_base::{Result, refuse};
use synapse_engine::runs;
use synapse_store::Versioned;
use synapse_tools::{Flow, HIDDEN, HttpTool, TOOLS, Tool};
use synapse_workflow::machine::PinnedTool;

use super::edit::{SavedTool, ToolRef, warnings_about};
use crate::catalog::runs::visible_run;
use crate::pipeline::{Effect, Operation, OperationContext, PageBuilder, PageRequest, define, paged_result, to_object};

pub use synapse_workflow::format::agent::Risk;

pub static LIST_TOOLS: Operation<PageRequest, ToolList> = define(
    "list_tools",
    Role::Viewer,
    Effect::Reads,
    "List the tools that agents and tool steps can call, those of connected apps too.",
)
.calls(&list_tools);

#[derive(Clone, Serialize, JsonSchema)]
pub struct ToolList {
    pub tools: Vec<ToolSummary>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_cursor: Option<String>,
}

paged_result!(ToolList, tools, ToolSummary);

#[derive(Clone, Serialize, JsonSchema)]
pub struct ToolSummary {
    pub name: String,
    pub description: String,
    #[serde(flatten)]
    pub details: ToolDetails,
    #[serde(rename = "type")]
    pub kind: ToolKind,
    /// Some of destructive, additive, open_world and undeclared.
    #[schemars(with = "Vec<String>")]
    pub risks: Vec<Risk>,
    pub version: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ToolKind {
    Http,
    Python,
    App,
}

#[derive(Clone, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum ToolDetails {
    Http(Box<HttpToolDetails>),
    Python { input_schema: Object, code: String },
    App { input_schema: Object, app: String },
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct HttpToolDetails {
    pub url: String,
    pub method: String,
    pub headers: Object,
    pub input_schema: Object,
    pub body: Option<Value>,
    /// The arguments that go in the query whatever the method, each with the way in which it is written.
    #[serde(skip_serializing_if = "Object::is_empty")]
    pub query: Object,
    /// The other arguments that are not written in the usual way.
    #[serde(skip_serializing_if = "Object::is_empty")]
    pub styles: Object,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub auth: Option<Object>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub paginate: Option<Object>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parse_xml: Option<Object>,
    #[serde(flatten)]
    pub flow: Flow,
    /// The arguments that its placeholders take, whether or not its schema has them.
    #[serde(skip)]
    pub placeholders: Vec<String>,
}

impl ToolDetails {
    pub fn input_schema(&self) -> &Object {
        match self {
            Self::Http(http) => &http.input_schema,
            Self::Python { input_schema, .. } | Self::App { input_schema, .. } => input_schema,
        }
    }

    fn kind(&self) -> ToolKind {
        match self {
            Self::Http(_) => ToolKind::Http,
            Self::Python { .. } => ToolKind::Python,
            Self::App { .. } => ToolKind::App,
        }
    }
}

async fn list_tools(context: OperationContext, arguments: PageRequest) -> Result<ToolList> {
    let mut after = arguments.cursor.unwrap_or_default();
    let mut page = PageBuilder::new(arguments.limit, 50);
    // A few imported tools can fill a page, so reading a whole page's rows at once would waste most of them.
    for rows in (1..).map(|round| 1 << round) {
        let batch = TOOLS.list(context.store(), context.workspace_id(), &after, rows).await?;
        let is_the_last = batch.len() < rows as usize;
        for stored in batch {
            after.clone_from(&stored.name);
            page.push(stored.name.clone(), summary_of(&context, stored)?);
        }
        if is_the_last || page.is_full() {
            break;
        }
    }
    let page = page.finish();
    Ok(ToolList { tools: page.items, next_cursor: page.next_cursor })
}

pub static GET_TOOL: Operation<GetTool, ToolSummary> =
    define("get_tool", Role::Viewer, Effect::Reads, "Read one tool, or an earlier version of it.")
        .not_over_mcp()
        .calls(&get_tool);

#[derive(Clone, Default, Deserialize, JsonSchema)]
pub struct GetTool {
    pub name: String,
    /// Default: the current one.
    pub version: Option<u32>,
}

async fn get_tool(context: OperationContext, GetTool { name, version }: GetTool) -> Result<ToolSummary> {
    summary_of(&context, TOOLS.get_at(context.store(), context.workspace_id(), &name, version).await?)
}

pub static GET_TOOL_OF_RUN: Operation<GetToolOfRun, ToolSummary> =
    define("get_tool_of_run", Role::Viewer, Effect::Reads, "Read a tool in the version that a run calls.")
        .only_in_the_console()
        .calls(&get_tool_of_run);

#[derive(Clone, Deserialize, JsonSchema)]
pub struct GetToolOfRun {
    pub run_id: RunId,
    pub name: String,
}

async fn get_tool_of_run(
    context: OperationContext,
    GetToolOfRun { run_id, name }: GetToolOfRun,
) -> Result<ToolSummary> {
    visible_run(&context, &run_id).await?;
    let pins = runs::find_pins(context.store(), context.workspace_id(), &run_id).await?;
    let Some(version) = pins.and_then(|pins| pins.tool_version(&name)) else {
        refuse!(NotFound, "The run has no tool {}.", quote(&name));
    };
    get_tool(context, GetTool { name, version: Some(version) }).await
}

pub(super) fn summary_of(context: &OperationContext, stored: Versioned<Tool>) -> Result<ToolSummary> {
    let risks = stored.definition.risks();
    let (description, details) = match stored.definition {
        Tool::Http(tool) => (tool.description.clone(), ToolDetails::Http(http_details(context, tool)?.into())),
        Tool::Python(tool) => {
            (tool.description, ToolDetails::Python { input_schema: tool.input_schema, code: tool.code })
        }
        Tool::App(tool) => (tool.description, ToolDetails::App { input_schema: tool.input_schema, app: tool.app }),
    };
    Ok(ToolSummary { name: stored.name, description, kind: details.kind(), details, risks, version: stored.version })
}

fn http_details(context: &OperationContext, tool: HttpTool) -> Result<HttpToolDetails> {
    let shown = if context.caller.role < Role::Builder {
        tool.for_a_viewer()
    } else {
        tool.for_a_builder(context.secret_key(), context.workspace_id(), HIDDEN)
    };
    Ok(HttpToolDetails {
        placeholders: shown.arguments(),
        url: shown.url,
        method: shown.method,
        headers: to_object(&shown.headers)?,
        input_schema: shown.input_schema,
        body: shown.body,
        query: to_object(&shown.query)?,
        styles: to_object(&shown.styles)?,
        auth: shown.auth.as_ref().map(to_object).transpose()?,
        paginate: shown.paginate.as_ref().map(to_object).transpose()?,
        parse_xml: shown.parse_xml.as_ref().map(to_object).transpose()?,
        flow: shown.flow,
    })
}

pub static CHECK_TOOL: Operation<ToolRef, SavedTool> =
    define("check_tool", Role::Builder, Effect::Reads, "What would stop a call to a tool, as things stand now.")
        .not_over_mcp()
        .calls(&check_tool);

async fn check_tool(context: OperationContext, ToolRef { name }: ToolRef) -> Result<SavedTool> {
    let tool = TOOLS.get(context.store(), context.workspace_id(), &name).await?;
    let warnings = warnings_about(&context, &tool.definition).await?;
    Ok(SavedTool { name: tool.name, version: tool.version, warnings })
}
