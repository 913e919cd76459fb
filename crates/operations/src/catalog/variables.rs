//! The secrets that tools send. None of these is an MCP tool.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use synapse_base::Result;
use synapse_tools::variables::{self, Variable};

use super::administration::{Done, NamedIn, Page, PageIn, Where};
use crate::operation::{Call, Change};

#[derive(Deserialize, JsonSchema)]
pub(super) struct SetVariable {
    name: String,
    value: String,
    /// Where it may be sent: host names or addresses, each perhaps with a port.
    hosts: Vec<String>,
    #[serde(flatten)]
    place: Where,
}

pub(super) async fn set(call: Call, set: SetVariable) -> Result<Change<Done>> {
    let workspace = set.place.resolve(&call).await?;
    let variable = Variable::seal(&call.engine.tools.key, &workspace, set.name.clone(), &set.value, &set.hosts)?;
    let (within, audited) =
        (workspace.clone(), json!({"type": "variable", "name": set.name, "hosts": variable.hosts.0}));
    let change = Change::new(move |tx| async move {
        variable.save(&tx, &workspace).await.map(|()| (Done { name: set.name }, audited))
    });
    Ok(change.within(within))
}

pub(super) async fn list(call: Call, PageIn { place, page }: PageIn) -> Result<Page> {
    let (workspace, rows) = (place.resolve(&call).await?, page.rows(100));
    let variables = variables::list(call.store(), &workspace, page.cursor().unwrap_or_default(), rows).await?;
    let item = |Variable { name, hosts, updated_at, .. }| json!({"id": name, "name": name, "hosts": hosts.0, "updated_at": updated_at.to_string()});
    Ok(Page::of(rows, variables.into_iter().map(item)))
}

pub(super) async fn delete(call: Call, NamedIn { name, place }: NamedIn) -> Result<Change<Done>> {
    let workspace = place.resolve(&call).await?;
    let (within, audited) = (workspace.clone(), json!({"type": "variable", "name": name}));
    let change = Change::new(move |tx| async move {
        variables::delete(&tx, &workspace, &name).await.map(|()| (Done { name }, audited))
    });
    Ok(change.within(within))
}
