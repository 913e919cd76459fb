//! Making a tool of a pasted `curl` command.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use synapse_accounts::Role;
use synapse_base::Result;
use synapse_store::Db;
use synapse_tools::curl::{self, HeaderKeys, Imported, Key};
use synapse_tools::variables::{Keyring, Variable};
use synapse_tools::{TOOLS, Tool};

use super::edit::{note_replacing, warnings_about};
use crate::catalog::variables::SET_VARIABLE;
use crate::pipeline::{
    AuditTarget, Audited, Change, DefinitionVersion, Effect, Operation, OperationContext, define, non_empty,
};

pub static IMPORT_CURL: Operation<ImportCurl, ImportedTool> = define(
    "import_curl",
    Role::Builder,
    Effect::Replaces,
    "Make an HTTP tool of a curl command. Its values become arguments. For an admin, its keys become variables that \
     go only to its host.",
)
.not_over_mcp()
.calls(&import_curl);

#[derive(Clone, Default, Deserialize, JsonSchema)]
pub struct ImportCurl {
    pub command: String,
    /// It replaces the tool of this name. Default: a free name that is made from the address.
    pub name: Option<String>,
    #[serde(default)]
    pub description: String,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct ImportedTool {
    pub name: String,
    pub version: u32,
    /// The variables that were set to the command's keys.
    pub variables: Vec<String>,
    pub warnings: Vec<String>,
}

async fn import_curl(context: OperationContext, arguments: ImportCurl) -> Result<ImportedTool> {
    let may_set_variables = SET_VARIABLE.permits(&context.caller);
    let mut keyring = Keyring::empty(context.workspace_id(), context.secret_key());
    let Imported { mut tool, host, keys } =
        read_with_free_names(context.store(), &arguments.command, &mut keyring, may_set_variables).await?;
    tool.description = arguments.description;
    tool.name = match non_empty(arguments.name) {
        Some(name) => name,
        None => free_name(&context, &tool.name).await?,
    };
    let tool = Tool::Http(tool.checked()?);
    let mut new_variables = Vec::new();
    for key in keys.into_iter().filter(|key| may_set_variables && !keyring.has(&key.variable)) {
        let Some(value) = &key.value else { continue };
        let hosts = std::slice::from_ref(&host);
        new_variables.push(Variable::seal(context.secret_key(), context.workspace_id(), key.variable, value, hosts)?);
    }
    let mut imported = context.commit(IMPORT_CURL.name, save(context.clone(), tool.clone(), new_variables)).await?;
    imported.warnings = warnings_about(&context, &tool).await?;
    Ok(imported)
}

/// A name counts as free until it has been looked up. So the command is read again while it picks one that is not.
async fn read_with_free_names(
    db: &Db,
    command: &str,
    keyring: &mut Keyring<'_>,
    may_set_variables: bool,
) -> Result<Imported> {
    loop {
        let imported = read(command, keyring, may_set_variables)?;
        let unknown = Vec::from_iter(imported.keys.iter().map(|key| &key.variable).filter(|name| !keyring.has(name)));
        for name in &unknown {
            keyring.read(db, name).await?;
        }
        if !unknown.iter().any(|name| keyring.has(name)) {
            return Ok(imported);
        }
    }
}

/// A variable that is there is used again if it holds the same key. Only an admin may learn whether it does.
fn read(command: &str, keyring: &Keyring<'_>, may_set_variables: bool) -> Result<Imported> {
    let is_free = |key: &Key, host: &str| {
        let may_compare = may_set_variables || key.value.is_none();
        !keyring.has(&key.variable) || (may_compare && keyring.serves(&key.variable, host, key.value.as_deref()))
    };
    curl::import(command, if may_set_variables { HeaderKeys::ToVariables } else { HeaderKeys::Stay }, &is_free)
}

async fn free_name(context: &OperationContext, stem: &str) -> Result<String> {
    let mut name = stem.to_owned();
    let mut number = 1;
    while TOOLS.find(context.store(), context.workspace_id(), &name).await?.is_some() {
        number += 1;
        name = format!("{stem}_{number}");
    }
    Ok(name)
}

fn save(context: OperationContext, tool: Tool, variables: Vec<Variable>) -> Change<ImportedTool> {
    Change::new(move |tx| async move {
        let workspace = context.workspace_id();
        let name = tool.name().to_owned();
        note_replacing(&context, &tx, &name).await?;
        let names: Vec<_> = variables.iter().map(|variable| variable.name.clone()).collect();
        for variable in variables {
            variable.save_as_new(&tx, workspace).await?;
        }
        let version = tool.save(&tx, workspace, context.secret_key()).await?;
        let saved = DefinitionVersion::new(&name, &name, version);
        let target = AuditTarget::ToolWithVariables { saved, variables: names.clone() };
        let imported = ImportedTool { name, version, variables: names, warnings: Vec::new() };
        Ok(Audited::new(imported, target))
    })
}
