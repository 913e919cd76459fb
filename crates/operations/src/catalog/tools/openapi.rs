//! Making HTTP tools from an OpenAPI document.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use synapse_accounts::Role;
use synapse_base::json::Object;
use synapse_base::words::list;
use synapse_base::{Error, NextStep, Result};
use synapse_deletion::ensure_tool_unused;
use synapse_store::{Db, Tx, WorkspaceId};
use synapse_tools::openapi::{self, Import};
use synapse_tools::{Auth, HttpTool, Needs, TOOLS, Tool, variables};

use super::edit::{as_texts, object_or_text, refuse_hidden_values};
use crate::pipeline::{
    AuditTarget, Audited, Change, Effect, Existing, Operation, OperationContext, Transport, define, non_empty,
};

/// A model is given the tools' names up to this many bytes, and this many of each kind of warning.
const NAMES_FOR_A_MODEL: usize = 14_000;
const WARNINGS_FOR_A_MODEL: usize = 10;

pub static IMPORT_OPENAPI: Operation<ImportOpenApi, ImportedTools> = define(
    "import_openapi",
    Role::Builder,
    Effect::Replaces,
    "Make an HTTP tool of each operation in an OpenAPI document, replacing tools of the same names. `warnings` name \
     the secrets that your user must set.",
)
.taking_a_document()
.changes(&import_openapi);

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct ImportOpenApi {
    /// The document itself, as JSON or YAML.
    #[schemars(schema_with = "object_or_text")]
    pub spec_text: Value,
    /// Default: its first server.
    pub base_url: Option<String>,
    #[serde(default)]
    pub name_prefix: String,
    /// Only the operations with these tags or operationIds.
    #[serde(default)]
    pub tags: Vec<String>,
    /// For every tool, as in create_http_tool. Default: what its security asks for.
    #[serde(default)]
    pub headers: Object,
    #[schemars(with = "Option<Object>")]
    pub auth: Option<Auth>,
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct ImportedTools {
    /// How many operations are now tools.
    pub imported: usize,
    /// How many of those tools were there already, just as they are.
    pub unchanged: usize,
    /// How many operations became no tool. `warnings` says why.
    pub left_out: usize,
    /// The variables that a person must still set. `warnings` says how.
    pub variables: Vec<String>,
    pub warnings: Vec<String>,
    /// The tools' names. Of very many, a model is given only the first.
    pub tools: Vec<String>,
}

async fn import_openapi(context: OperationContext, arguments: ImportOpenApi) -> Result<Change<ImportedTools>> {
    let Import { tools, left_out, notes } = read(&context, arguments).await?;
    let Needs { variables, obstacles } =
        context.services.tools.needs_of(context.store(), context.workspace(), &tools).await?;
    let is_for_a_model = matches!(context.transport, Transport::Mcp | Transport::Assistant);
    let most = if is_for_a_model { WARNINGS_FOR_A_MODEL } else { usize::MAX };
    let mut warnings = left_out.warnings(most);
    let untold = obstacles.len().saturating_sub(most);
    warnings.extend(context.warnings(obstacles).into_iter().take(most).chain(notes));
    if untold > 0 {
        warnings.push(format!("{untold} more things would stop a call. Import again when the above is done."));
    }
    let names: Vec<_> = tools.iter().map(|tool| tool.name.clone()).collect();
    let shown = if is_for_a_model { first_of(&names) } else { names.clone() };
    if shown.len() < names.len() {
        let step = NextStep::ListTools.words(context.reader());
        warnings.push(format!("`tools` has the first {} of {}. {step}", shown.len(), names.len()));
    }
    let left_out = left_out.count();
    let mut result = ImportedTools { imported: names.len(), unchanged: 0, left_out, variables, warnings, tools: shown };
    Ok(Change::new(move |tx| async move {
        save_all(&context, &tx, tools, &mut result).await?;
        Ok(Audited::new(result, AuditTarget::CustomTools { names }))
    }))
}

async fn read(context: &OperationContext, arguments: ImportOpenApi) -> Result<Import> {
    let ImportOpenApi { spec_text, base_url, name_prefix, tags, headers, auth } = arguments;
    refuse_hidden_values(&headers, auth.as_ref())?;
    let variables = variables::names(context.store(), context.workspace_id()).await?;
    let options = openapi::Options {
        base_url: non_empty(base_url),
        name_prefix,
        only: tags,
        headers: as_texts(headers),
        auth,
        variables: variables.into_iter().collect(),
    };
    let read = move || match spec_text {
        Value::String(text) => openapi::read(&text, &options),
        document => openapi::read(&document.to_string(), &options),
    };
    synapse_tasks::run_blocking(read).await?
}

fn first_of(names: &[String]) -> Vec<String> {
    let mut bytes = 0;
    let fits = |name: &&String| {
        bytes += name.len() + r#""","#.len();
        bytes <= NAMES_FOR_A_MODEL
    };
    names.iter().take_while(fits).cloned().collect()
}

async fn save_all(context: &OperationContext, tx: &Tx, tools: Vec<HttpTool>, result: &mut ImportedTools) -> Result<()> {
    let workspace = context.workspace_id();
    let mut displaced = Vec::new();
    for mut tool in tools {
        let name = tool.name.clone();
        let current = TOOLS.find(tx, workspace, &name).await?;
        match current.as_ref().map(|current| &current.definition) {
            None => {}
            Some(Tool::Http(current)) if tool.makes_the_request_of(current) => tool = tool.with_settings_of(current),
            Some(_) => {
                ensure_nobody_calls(tx, workspace, &name).await?;
                displaced.push(name.clone());
            }
        }
        let version = Tool::Http(tool).save(tx, workspace, context.secret_key()).await?;
        match (current, &context.replace_guard) {
            (Some(current), _) if current.version == version => result.unchanged += 1,
            (Some(_), Some(guard)) => guard.note(Existing::tool(&name)),
            _ => {}
        }
    }
    if !displaced.is_empty() {
        let start = if displaced.len() > 1 { "Each of " } else { "" };
        result.warnings.push(format!("{start}{} replaced a tool that made another request.", list(displaced)));
    }
    Ok(())
}

/// Whoever calls a tool must not come to make another request without knowing.
async fn ensure_nobody_calls(db: &Db, workspace: &WorkspaceId, name: &str) -> Result<()> {
    ensure_tool_unused(db, workspace, name).await.map_err(|in_use| {
        let message = format!(
            "Nothing was imported, as it would put another request under a name in use. {in_use} Or give `name_prefix`."
        );
        Error { message, ..in_use }
    })
}
