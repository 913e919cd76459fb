//! Import and export.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use synapse_base::Result;
use synapse_base::json::Object;

use super::workflow_edits::Version;
use crate::operation::{Call, Change};

#[derive(Deserialize, JsonSchema)]
pub(super) struct Import {
    bundle: Object,
    /// Skip workflows that the workspace has, or has had.
    #[serde(default)]
    only_new: bool,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Imported {
    orchestrations: Vec<Version>,
    tools: Vec<String>,
    warnings: Vec<String>,
}

pub(super) async fn import(call: Call, Import { bundle, only_new }: Import) -> Result<Change<Imported>> {
    let mut import = call.engine.read_bundle(&call.caller.workspace, bundle).await?;
    Ok(Change::new(move |tx| async move {
        if only_new {
            import = import.only_new(&tx, call.workspace()).await?;
        }
        let warnings = std::mem::take(&mut import.left_out);
        let tools: Vec<_> = import.tools.iter().map(|tool| tool.name.clone()).collect();
        let orchestrations: Vec<_> = import.save(&tx, &call.caller).await?.into_iter().map(Version::from).collect();
        let tools_audited = tools.iter().map(|name| json!({"type": "custom_tool", "id": name, "name": name}));
        let audited: Vec<_> = orchestrations.iter().map(Version::audited).chain(tools_audited).collect();
        let audited = if audited.is_empty() { Value::Null } else { audited.into() };
        Ok((Imported { orchestrations, tools, warnings }, audited))
    }))
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Export {
    /// Ids or exact names. Default: every workflow.
    #[serde(default)]
    orchestration_ids: Vec<String>,
}

pub(super) async fn export(call: Call, Export { orchestration_ids }: Export) -> Result<Object> {
    call.engine.export_bundle(call.workspace(), &orchestration_ids).await
}
