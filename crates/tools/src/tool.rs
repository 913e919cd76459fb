//! The three kinds of tool, and what is true of all.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use synapse_base::conversation::ToolSpec;
use synapse_base::json::{self, Object};
use synapse_base::limits::TOOL_BYTES;
use synapse_base::words::{is_tool_name, quote};
use synapse_base::{Result, refuse};
use synapse_sandbox::Sandbox;
use synapse_secrets::SecretKey;
use synapse_store::{Shelf, Tx, WorkspaceId};
use synapse_workflow::format::agent::Risk;
use synapse_workflow::machine::ToolCard;

use crate::variables::Secrets;
use crate::{HttpTool, schema};

/// A tool's id is its name.
pub const TOOLS: Shelf<Tool> = Shelf::new("tool");

/// Each kind has a field that the others lack: `url`, `code` or `app`.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(untagged)]
#[expect(clippy::large_enum_variant, reason = "most tools are of the largest kind")]
pub enum Tool {
    Http(HttpTool),
    Python(PythonTool),
    App(AppTool),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PythonTool {
    pub name: String,
    pub description: String,
    pub input_schema: Object,
    pub code: String,
    /// What else a bundle said of it.
    #[serde(default, skip_serializing_if = "Object::is_empty")]
    pub more: Object,
}

/// As its app described it when it was turned on. An app cannot change what models are told of it afterwards.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct AppTool {
    pub name: String,
    pub description: String,
    pub input_schema: Object,
    pub app: String,
    pub name_in_app: String,
    pub annotations: Value,
}

impl Tool {
    fn common(&self) -> (&str, &str, &Object) {
        let (Self::Http(HttpTool { name, description, input_schema, .. })
        | Self::Python(PythonTool { name, description, input_schema, .. })
        | Self::App(AppTool { name, description, input_schema, .. })) = self;
        (name, description, input_schema)
    }

    pub fn name(&self) -> &str {
        self.common().0
    }

    pub fn app(&self) -> Option<&str> {
        if let Self::App(tool) = self { Some(&tool.app) } else { None }
    }

    fn hint(&self, name: &str) -> Option<bool> {
        match self {
            Self::Http(HttpTool { more, .. }) | Self::Python(PythonTool { more, .. }) => {
                more.get("annotations")?[name].as_bool()
            }
            Self::App(tool) => tool.annotations[name].as_bool(),
        }
    }

    /// The required arguments that are not among `given`.
    pub fn lacks(&self, given: &[&str]) -> Vec<&str> {
        schema::required(self.common().2).filter(|name| !given.contains(name)).collect()
    }

    /// Replaces the tool of this name, with its headers encrypted. Returns its version.
    pub async fn save(&self, tx: &Tx, workspace: &WorkspaceId, key: &SecretKey) -> Result<u32> {
        let Self::Http(tool) = self else { return self.store(tx, workspace).await };
        let current = match TOOLS.find(tx, workspace, &tool.name).await?.map(|current| current.definition) {
            Some(Self::Http(current)) => Some(current),
            _ => None,
        };
        Self::Http(tool.clone().sealed(key, workspace, current.as_ref())?).store(tx, workspace).await
    }

    /// Refuses if the tool of this name is another app's, or not an app's.
    pub(crate) async fn store(&self, tx: &Tx, workspace: &WorkspaceId) -> Result<u32> {
        let name = self.name();
        if let Some(other) = TOOLS.find(tx, workspace, name).await?.filter(|other| other.definition.app() != self.app())
        {
            let owner = other
                .definition
                .app()
                .map_or("a custom tool".into(), |app| format!("a tool of the app {}", quote(app)));
            refuse!(NameTaken, "The name {} belongs to {owner}. Remove that, or choose another name.", quote(name));
        }
        TOOLS.save(tx, workspace, (name, name), self).await
    }
}

impl ToolCard for Tool {
    fn spec(&self) -> ToolSpec {
        let (name, description, input_schema) = self.common();
        let needed = if let Self::Http(tool) = self { tool.arguments() } else { Vec::new() };
        ToolSpec {
            name: name.into(),
            description: description.into(),
            input_schema: schema::for_models(input_schema, &needed),
        }
    }

    fn only_reads(&self) -> bool {
        let says_it_destroys = self.hint("destructiveHint") == Some(true);
        match self {
            Self::Http(tool) => tool.only_reads() && !says_it_destroys && self.hint("readOnlyHint") != Some(false),
            Self::Python(_) => true,
            Self::App(_) => self.hint("readOnlyHint") == Some(true) && !says_it_destroys,
        }
    }

    fn risks(&self) -> Vec<Risk> {
        let harm = match (self, self.hint("readOnlyHint"), self.hint("destructiveHint")) {
            (_, _, Some(true)) => Some(Risk::Destructive),
            _ if self.only_reads() => None,
            (Self::App(_), None, None) => Some(Risk::Undeclared),
            (Self::App(_), _, Some(false)) => Some(Risk::Additive),
            // By MCP's defaults a tool that writes also destroys, unless it says otherwise.
            _ => Some(Risk::Destructive),
        };
        let reaches_outside = match self {
            Self::Http(_) => true,
            Self::Python(_) => false,
            Self::App(_) => self.hint("openWorldHint") != Some(false),
        };
        let mut risks = Vec::from_iter(harm);
        if reaches_outside {
            risks.push(Risk::OpenWorld);
        }
        risks
    }

    fn check(&self, arguments: &Object) -> Result<(), String> {
        schema::check(self.common().2, arguments)?;
        match self {
            Self::Http(tool) => tool.request(arguments, &Secrets::standing_in_for(tool.variables())).map(drop),
            _ => Ok(()),
        }
    }
}

impl PythonTool {
    pub fn checked(self) -> Result<Self> {
        check_size(&self)?;
        let blank = self.code.trim().is_empty().then(|| "`code` is empty.".into());
        refuse_faults(&self.name, &self.input_schema, blank.into_iter().collect()).map(|()| self)
    }

    pub(crate) async fn obstacle(&self, sandbox: &Sandbox) -> Option<String> {
        if self.more.get("globals").and_then(Value::as_array).is_some_and(|names| !names.is_empty()) {
            return Some("Python gets no variables here, as it could print them. Use an HTTP tool.".into());
        }
        sandbox.check(&self.code).await.err().map(|why| format!("In its code, {why}."))
    }
}

pub(crate) fn check_size(tool: &impl Serialize) -> Result<()> {
    if json::byte_size(tool) > TOOL_BYTES {
        refuse!(LimitExceeded, "The tool is past the limit of {} KiB. Shorten its schema.", TOOL_BYTES / 1024);
    }
    Ok(())
}

/// Refuses with `faults`, and with those that any tool can have.
pub(crate) fn refuse_faults(name: &str, input_schema: &Object, mut faults: Vec<String>) -> Result<()> {
    faults.extend((!is_tool_name(name)).then(|| "`name` must be 1 to 64 of a-z, A-Z, 0-9, `_` and `-`.".into()));
    faults.extend(schema::validator(input_schema).err());
    if !faults.is_empty() {
        refuse!(InvalidArguments, "The tool was not saved. Mend these and send it again:\n- {}", faults.join("\n- "));
    }
    Ok(())
}
