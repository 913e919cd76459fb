//! Making, changing, exporting and deleting a workspace. None of these is an MCP tool.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use synapse_accounts::credits::{Balance, in_credits};
use synapse_accounts::workspaces::{self, DEFAULT_NAME};
use synapse_accounts::{Isolation, Workspace, plans};
use synapse_base::json::{self, Object};
use synapse_base::{Result, refuse};
use synapse_engine::runs;
use synapse_knowledge::bases;
use synapse_memory::erase;
use synapse_store::{Db, tables};
use synapse_tools::apps;

use super::administration::{Page, Where};
use crate::confirm::{Deletable, Deletion};
use crate::operation::{Call, Change};
use crate::paging::PageRequest;

#[derive(Serialize, JsonSchema)]
pub(super) struct Shown {
    id: String,
    name: String,
    isolation: Isolation,
    lend_providers: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    plan: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    credits_left: Option<f64>,
}

pub(super) async fn shown(db: &Db, workspace: Workspace) -> Result<Shown> {
    let credits_left = Balance::of(db, &workspace.id).await?.left(&workspace).map(in_credits);
    let Workspace { id, name, isolation, lent_providers, plan_name, .. } = workspace;
    Ok(Shown { id: id.to_string(), name, isolation, lend_providers: lent_providers, plan: plan_name, credits_left })
}

fn with_audit(shown: Shown) -> (Shown, Value) {
    let audited = json!({"type": "workspace", "id": shown.id, "name": shown.name, "plan": shown.plan, "lend_providers": shown.lend_providers});
    (shown, audited)
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Create {
    name: String,
    #[serde(default)]
    isolation: Isolation,
    /// Default: none, and so no quota.
    plan: Option<String>,
    /// Let it use the provider keys and private hosts of the server's environment.
    #[serde(default)]
    lend_providers: bool,
}

pub(super) async fn create(_: Call, new: Create) -> Result<Change<Shown>> {
    Ok(Change::new(move |tx| async move {
        let id = workspaces::create(&tx, new.name, new.isolation, new.lend_providers).await?.id;
        plans::assign(&tx, &id, new.plan.as_deref().unwrap_or(plans::NONE)).await?;
        shown(&tx, workspaces::get(&tx, &id).await?).await.map(with_audit)
    }))
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Update {
    #[serde(flatten)]
    place: Where,
    /// A plan's name, or `none`.
    plan: Option<String>,
    lend_providers: Option<bool>,
}

pub(super) async fn update(call: Call, Update { place, plan, lend_providers }: Update) -> Result<Change<Shown>> {
    let id = place.resolve(&call).await?;
    let within = id.clone();
    let change = Change::new(move |tx| async move {
        if let Some(plan) = plan {
            plans::assign(&tx, &id, &plan).await?;
            runs::admit(&tx, &id).await?;
        }
        if let Some(is_lent) = lend_providers {
            workspaces::set_lent(&tx, &id, is_lent).await?;
        }
        shown(&tx, workspaces::get(&tx, &id).await?).await.map(with_audit)
    });
    Ok(change.within(within))
}

pub(super) async fn list(call: Call, page: PageRequest) -> Result<Page> {
    let (rows, mut items) = (page.rows(100), Vec::new());
    for workspace in workspaces::list(call.store(), page.cursor().unwrap_or_default(), rows).await? {
        items.push(json!(shown(call.store(), workspace).await?));
    }
    Ok(Page::of(rows, items.into_iter()))
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Export {
    #[serde(flatten)]
    place: Where,
    /// The `next_cursor` of the page before.
    cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Exported {
    items: Vec<Object>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
}

/// The first page has the settings and a bundle, and is what the audit log records. Cursors are sealed, so
/// that it cannot be skipped.
pub(super) async fn export(call: Call, Export { place, cursor }: Export) -> Result<Exported> {
    let id = place.resolve(&call).await?;
    let (key, binding) = (&call.engine.tools.key, format!("export {id}"));
    let after = |last: Option<Object>| key.seal(&json::to_text(&last), &binding);
    let Some(cursor) = cursor.filter(|cursor| !cursor.is_empty()) else {
        let workspace = workspaces::get(call.store(), &id).await?;
        let bundle = call.engine.export_bundle(&id, &[], call.caller.role).await?;
        let (default_model, (shown, audited)) =
            (workspace.default_model.clone(), with_audit(shown(call.store(), workspace).await?));
        let first = [
            ("table", "workspace".into()),
            ("settings", json!(shown)),
            ("default_model", default_model.into()),
            ("bundle", bundle.into()),
        ];
        let items = vec![first.into_iter().map(|(name, value)| (name.into(), value)).collect()];
        let first = Exported { items, next_cursor: Some(after(None)?) };
        return call.commit("export_workspace", Change::new(|_| async { Ok((first, audited)) }).within(id)).await;
    };
    let Some(last) = key.open(&cursor, &binding).and_then(|text| serde_json::from_str::<Option<Object>>(&text).ok())
    else {
        refuse!(InvalidArguments, "`cursor` is not a `next_cursor` of this export. Leave it out to start over.");
    };
    let items = tables::export(call.store(), &id, last.as_ref()).await?;
    let next_cursor = items.last().map(|row| after(Some(tables::place_of(row)))).transpose()?;
    Ok(Exported { items, next_cursor })
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Doomed {
    #[serde(flatten)]
    place: Where,
}

impl Deletable for Doomed {
    async fn find(self, call: &Call) -> Result<Deletion> {
        let Workspace { id, name, .. } = workspaces::get(call.store(), &self.place.resolve(call).await?).await?;
        // Its own log goes with it, so the operator's says who deleted it.
        let Some(default) = workspaces::find(call.store(), DEFAULT_NAME).await?.filter(|default| default.id != id)
        else {
            refuse!(InUse, "`{DEFAULT_NAME}` is the operator's own workspace, and cannot be deleted.");
        };
        let target = json!({"type": "workspace", "id": id.to_string(), "name": name});
        let audited = target.clone();
        let change = Change::new(move |tx| async move {
            workspaces::lock(&tx, &id).await?;
            tx.wake(apps::CHANGED);
            let bases = bases::list(&tx, &id, "", u32::MAX).await?;
            workspaces::delete(&tx, &id).await?;
            erase::announce(&tx, &id.to_string());
            // Each leaves a job that drops its vector index.
            for base in bases {
                base.delete(&tx, &id).await?;
            }
            Ok(((), audited))
        });
        Ok(Deletion {
            will_delete: target.clone(),
            note: "All of it goes: workflows, runs, documents, memories, keys, members and the audit log. Export it first.",
            identity: target,
            change: change.within(default.id),
        })
    }
}
