//! What the owner's operations share: naming a workspace, and a page of items.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use synapse_accounts::{Role, workspaces};
use synapse_base::words::quote;
use synapse_base::{Result, refuse};
use synapse_store::WorkspaceId;

use crate::operation::Call;
use crate::paging::{PageRequest, page};

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Where {
    /// Another workspace than the key's own, by id or name. For the operator only.
    workspace: Option<String>,
}

impl Where {
    pub(super) async fn resolve(&self, call: &Call) -> Result<WorkspaceId> {
        let own = &call.caller.workspace;
        match self.workspace.as_deref().filter(|named| *named != own.name && *named != own.id.to_string()) {
            None => Ok(own.id.clone()),
            Some(_) if call.caller.role < Role::Operator => {
                refuse!(Forbidden, "Only the operator can act on another workspace.")
            }
            Some(named) => match workspaces::find(call.store(), named).await? {
                Some(workspace) => Ok(workspace.id),
                None => refuse!(NotFound, "There is no workspace {}. See `synapse workspaces list`.", quote(named)),
            },
        }
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct PageIn {
    #[serde(flatten)]
    pub(super) place: Where,
    #[serde(flatten)]
    pub(super) page: PageRequest,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct NamedIn {
    pub(super) name: String,
    #[serde(flatten)]
    pub(super) place: Where,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Page {
    items: Vec<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
}

impl Page {
    pub(crate) fn whole(items: impl Iterator<Item = Value>) -> Self {
        Self { items: items.collect(), next_cursor: None }
    }

    /// Each item's `id` is its cursor.
    pub(crate) fn of(rows: u32, items: impl Iterator<Item = Value>) -> Self {
        let (items, next_cursor) =
            page(rows, items.map(|item| (item["id"].as_str().unwrap_or_default().to_owned(), item)));
        Self { items, next_cursor }
    }
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Done {
    pub(super) name: String,
}
