//! Making, listing and deleting bases, and turning knowledge on or off.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use synapse_accounts::workspaces;
use synapse_base::Result;
use synapse_engine::in_use;
use synapse_knowledge::{Base, bases};
use synapse_store::{Db, Tx, WorkspaceId};

use super::Kb;
use crate::catalog::administration::Where;
use crate::confirm::{Deletable, Deletion};
use crate::operation::{Call, Change};
use crate::paging::{PageRequest, page};

#[derive(Serialize, JsonSchema)]
pub(crate) struct Shown {
    id: String,
    name: String,
    description: String,
    active: bool,
    documents: u32,
    /// Those that are found by their words, and not yet by their meaning.
    pending_documents: u32,
    /// Those that an older reader read. Adding their files again reads them anew.
    outdated_documents: u32,
    passages: u32,
}

async fn shown(db: &Db, workspace: &WorkspaceId, base: Base) -> Result<Shown> {
    let (documents, pending_documents) = base.counts(db, workspace).await?;
    let outdated_documents = base.count_outdated(db, workspace).await?;
    let Base { id, name, description, is_active, passages, .. } = base;
    Ok(Shown { id, name, description, active: is_active, documents, pending_documents, outdated_documents, passages })
}

fn described(base: &Base) -> Value {
    json!({"type": "knowledge_base", "id": base.id, "name": base.name, "active": base.is_active})
}

async fn save(tx: &Tx, workspace: &WorkspaceId, base: Base) -> Result<(Shown, Value)> {
    base.save(tx, workspace).await?;
    let audited = described(&base);
    Ok((shown(tx, workspace, base).await?, audited))
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Create {
    name: String,
    /// What is in it, so that a model knows when to search it.
    #[serde(default)]
    description: String,
}

pub(crate) async fn create(call: Call, Create { name, description }: Create) -> Result<Change<Shown>> {
    Ok(Change::new(move |tx| async move { save(&tx, call.workspace(), Base::new(name, description)).await }))
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Update {
    #[serde(flatten)]
    kb: Kb,
    name: Option<String>,
    description: Option<String>,
    /// An inactive base keeps its documents, and is not searched.
    active: Option<bool>,
}

pub(crate) async fn update(call: Call, Update { kb, name, description, active }: Update) -> Result<Change<Shown>> {
    Ok(Change::new(move |tx| async move {
        let mut base = bases::get(&tx, call.workspace(), &kb.kb).await?;
        (base.name, base.description) = (name.unwrap_or(base.name), description.unwrap_or(base.description));
        base.is_active = active.unwrap_or(base.is_active);
        save(&tx, call.workspace(), base).await
    }))
}

pub(crate) async fn get(call: Call, kb: Kb) -> Result<Shown> {
    shown(call.store(), call.workspace(), kb.get(&call).await?).await
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Listing {
    knowledge_bases: Vec<Shown>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
}

pub(crate) async fn list(call: Call, request: PageRequest) -> Result<Listing> {
    let (rows, mut listed) = (request.rows(50), Vec::new());
    for base in bases::list(call.store(), call.workspace(), request.cursor().unwrap_or_default(), rows).await? {
        listed.push((base.name.clone(), shown(call.store(), call.workspace(), base).await?));
    }
    let (knowledge_bases, next_cursor) = page(rows, listed);
    Ok(Listing { knowledge_bases, next_cursor })
}

impl Deletable for Kb {
    async fn find(self, call: &Call) -> Result<Deletion> {
        let (workspace, base) = (call.workspace().clone(), self.get(call).await?);
        in_use::refuse_for_base(call.store(), &workspace, &base).await?;
        let mut target = described(&base);
        target["documents"] = base.counts(call.store(), &workspace).await?.0.into();
        let change = Change::new(move |tx| async move {
            in_use::refuse_for_base(&tx, &workspace, &base).await?;
            base.delete(&tx, &workspace).await.map(|()| ((), described(&base)))
        });
        Ok(Deletion { will_delete: target.clone(), note: "All its documents go with it.", identity: target, change })
    }
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Switch {
    enabled: bool,
    #[serde(flatten)]
    place: Where,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Switched {
    enabled: bool,
}

pub(crate) async fn switch(call: Call, Switch { enabled, place }: Switch) -> Result<Change<Switched>> {
    let workspace = place.resolve(&call).await?;
    let within = workspace.clone();
    let change = Change::new(move |tx| async move {
        workspaces::set_knowledge(&tx, &workspace, enabled).await?;
        Ok((Switched { enabled }, json!({"type": "knowledge", "enabled": enabled})))
    });
    Ok(change.within(within))
}
