//! Making HTTP tools from an OpenAPI document.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use synapse_accounts::Role;
use synapse_base::json::{self, Object};
use synapse_base::words::quote;
use synapse_base::{Error, Result};
use synapse_deletion::ensure_tool_unused;
use synapse_store::{Db, WorkspaceId};
use synapse_tools::{TOOLS, Tool, openapi};

use super::edit::{object_or_text, read_headers};
use crate::catalog::imports::BeforeImport;
use crate::pipeline::{AuditTarget, Audited, Change, Effect, Operation, OperationContext, define, non_empty};

pub static IMPORT_OPENAPI: Operation<ImportOpenApi, ImportedTools> = define(
    "import_openapi",
    Role::Builder,
    Effect::Replaces,
    "Make an HTTP tool of each operation in an OpenAPI document, replacing tools of the same names. `warnings` name \
     the secrets that your user must set.",
)
.changes(&import_openapi);

#[derive(Clone, Default, Deserialize, JsonSchema)]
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
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct ImportedTools {
    pub tools: Vec<String>,
    pub warnings: Vec<String>,
}

async fn import_openapi(context: OperationContext, arguments: ImportOpenApi) -> Result<Change<ImportedTools>> {
    let ImportOpenApi { spec_text, base_url, name_prefix, tags, headers } = arguments;
    let options =
        openapi::Options { base_url: non_empty(base_url), name_prefix, only: tags, headers: read_headers(headers)? };
    let read = move || openapi::read(&json::plain(&spec_text), &options);
    let (tools, mut warnings) = synapse_tasks::run_blocking(read).await??;
    let tools: Vec<_> = tools.into_iter().map(Tool::Http).collect();
    for tool in &tools {
        for obstacle in context.services.tools.obstacles(context.store(), context.workspace(), tool).await? {
            if !warnings.contains(&obstacle) {
                warnings.push(obstacle);
            }
        }
    }
    Ok(Change::new(move |tx| async move {
        let before = BeforeImport::read(&context, &tx).await?;
        for tool in &tools {
            if let Some(warning) = check_replacement(&tx, context.workspace_id(), tool).await? {
                warnings.push(warning);
            }
            tool.save(&tx, context.workspace_id(), context.secret_key()).await?;
        }
        before.note_replaced(&context, &tx).await?;
        let names: Vec<_> = tools.iter().map(|tool| tool.name().to_owned()).collect();
        Ok(Audited::new(ImportedTools { tools: names.clone(), warnings }, AuditTarget::CustomTools { names }))
    }))
}

/// Returns a warning if `tool` replaces one that makes another request. Refuses if that one is in use, because
/// whoever calls it would then call something else without knowing.
async fn check_replacement(db: &Db, workspace: &WorkspaceId, tool: &Tool) -> Result<Option<String>> {
    let current = TOOLS.find(db, workspace, tool.name()).await?;
    if current.is_none_or(|current| is_same_request(&current.definition, tool)) {
        return Ok(None);
    }
    if let Err(in_use) = ensure_tool_unused(db, workspace, tool.name()).await {
        let message = format!(
            "Nothing was imported, as it would put another request under a name in use. {in_use} Or give `name_prefix`."
        );
        return Err(Error { message, ..in_use });
    }
    Ok(Some(format!("{} replaced a tool that made another request.", quote(tool.name()))))
}

/// Only the end of the path counts, because the host and the API's version may change between two imports.
fn is_same_request(current: &Tool, new: &Tool) -> bool {
    let (Tool::Http(current), Tool::Http(new)) = (current, new) else { return false };
    current.method == new.method && current.url.rsplit('/').next() == new.url.rsplit('/').next()
}
