//! Making, reading and deleting agents.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use synapse_base::ids::new_id;
use synapse_base::json::Object;
use synapse_base::words::{quote, shorten};
use synapse_base::{Result, refuse};
use synapse_engine::agents::AGENTS;
use synapse_engine::in_use;
use synapse_store::Shelved;
use synapse_workflow::format::agent;
use synapse_workflow::format::fields::{self, Detail};

use super::workflow_edits::Version;
use crate::confirm::{Deletable, Deletion};
use crate::operation::{Call, Change};
use crate::paging::{PageRequest, page};
use crate::size::{PartRequest, WholeOrPart};

/// So that what `get_agent` gives can be sent back.
#[rustfmt::skip]
pub(super) const UNADVERTISED: &[&str] = &[
    "id", "version", "avatar", "provider", "repos", "db_configs", "browser", "boards", "planning",
    "helper_model", "turn_limit_mode", "skip_default_tools", "system",
];

/// An agent's own fields, left as JSON so that the check can report all their faults together.
#[derive(Deserialize)]
pub(super) struct Fields<const NEW: bool>(Object);

impl<const NEW: bool> JsonSchema for Fields<NEW> {
    fn schema_name() -> Cow<'static, str> {
        format!("AgentFields{NEW}").into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let (detail, required) = if NEW { (Detail::Explained, vec!["name"]) } else { (Detail::TypesOnly, vec![]) };
        json_schema!({"type": "object", "properties": fields::properties(fields::AGENT, detail), "required": required})
    }
}

pub(super) async fn create(call: Call, Fields(mut document): Fields<true>) -> Result<Change<Version>> {
    document.retain(|name, _| name != "id" && name != "version");
    save(call, new_id("agent"), None, document).await
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Update {
    /// Its id or exact name.
    agent_id: String,
    expected_version: Option<u32>,
    #[serde(flatten)]
    fields: Fields<false>,
}

pub(super) async fn update(
    call: Call,
    Update { agent_id, expected_version, fields: Fields(mut given) }: Update,
) -> Result<Change<Version>> {
    let Shelved { id, version, definition: mut document, .. } =
        AGENTS.get(call.store(), call.workspace(), &agent_id).await?;
    if let Some(expected) = expected_version.filter(|expected| *expected != version) {
        refuse!(
            VersionConflict,
            "{} is at version {version}, not {expected}. Read it again with get_agent.",
            quote(&agent_id)
        );
    }
    if given.shift_remove("id").is_some_and(|given| given != *id) {
        refuse!(InvalidArguments, "`id` cannot be changed, so nothing was saved. Name the agent in `agent_id`.");
    }
    given.shift_remove("version");
    document.extend(given);
    save(call, id, Some(version), document).await
}

async fn save(call: Call, id: String, based_on: Option<u32>, document: Object) -> Result<Change<Version>> {
    let (Shelved { id, name, definition, .. }, warnings) =
        call.engine.draft_agent(&call.caller.workspace, id, document).await?;
    Ok(Change::new(move |tx| async move {
        if AGENTS.find(&tx, call.workspace(), &id).await?.map(|current| current.version) != based_on {
            refuse!(VersionConflict, "{} was changed meanwhile. Read it again with get_agent.", quote(&name));
        }
        let version = AGENTS.save(&tx, call.workspace(), (&id, &name), &definition).await?;
        let saved = Version { id, name, version, tool: None, warnings };
        let audited = saved.audited("agent");
        Ok((saved, audited))
    }))
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Listing {
    #[schemars(with = "Vec<Object>")]
    agents: Vec<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
}

pub(super) async fn list(call: Call, request: PageRequest) -> Result<Listing> {
    let rows = request.rows(50);
    let found = AGENTS.list(call.store(), call.workspace(), request.cursor().unwrap_or_default(), rows).await?;
    let listed = found.into_iter().map(|Shelved { id, name, definition, .. }| {
        let full = Value::from(agent::in_full(&id, definition));
        let description = shorten(full["description"].as_str().unwrap_or_default(), 300);
        let listed = json!({"id": id, "name": name, "description": description, "type": full["type"], "model": full["model"], "tools": full["tools"]});
        (name, listed)
    });
    let (agents, next_cursor) = page(rows, listed);
    Ok(Listing { agents, next_cursor })
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Named {
    /// Its id or exact name.
    agent_id: String,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Get {
    #[serde(flatten)]
    agent: Named,
    #[serde(flatten)]
    part: PartRequest,
}

pub(super) async fn get(call: Call, Get { agent, part }: Get) -> Result<WholeOrPart<Object>> {
    let Shelved { id, version, definition, .. } = AGENTS.get(call.store(), call.workspace(), &agent.agent_id).await?;
    let mut full = agent::in_full(&id, definition);
    full.insert("version".into(), version.into());
    part.apply(full)
}

impl Deletable for Named {
    async fn find(self, call: &Call) -> Result<Deletion> {
        let workspace = call.workspace().clone();
        let agent = AGENTS.get(call.store(), &workspace, &self.agent_id).await?;
        in_use::refuse_for_agent(call.store(), &workspace, &agent).await?;
        let target = described("agent", &agent);
        let change = Change::new(move |tx| async move {
            in_use::refuse_for_agent(&tx, &workspace, &agent).await?;
            AGENTS.retire(&tx, &workspace, &agent).await.map(|()| ((), described("agent", &agent)))
        });
        Ok(Deletion {
            will_delete: target.clone(),
            note: "Its finished chats stay readable.",
            identity: target,
            change,
        })
    }
}

/// For a preview and for the audit log.
pub(super) fn described<T>(kind: &str, Shelved { id, name, version, .. }: &Shelved<T>) -> Value {
    json!({"type": kind, "id": id, "name": name, "version": version})
}
