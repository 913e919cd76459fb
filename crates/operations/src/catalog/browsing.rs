//! Looking through people and their memories.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use synapse_base::Result;
use synapse_base::json::Object;
use synapse_memory::{Ids, Level, Record, Scope, Search, browse};

use super::administration::Page;
use super::memories::memory_reply;
use crate::operation::Call;
use crate::paging::{PageRequest, page};

const RECALLED: usize = 20;

fn described(scope: &Scope) -> Value {
    let Ids { user_id, customer_id } = scope.ids();
    let level = match scope.level {
        Level::Unnamed | Level::CustomerUnnamed => "unnamed",
        level => level.name(),
    };
    json!({"scope": scope.digest(), "level": level, "user_id": user_id, "customer_id": customer_id})
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Scopes {
    /// Start at this user id.
    #[serde(default)]
    from: String,
    #[serde(flatten)]
    page: PageRequest,
}

pub(super) async fn scopes(call: Call, Scopes { from, page }: Scopes) -> Result<Page> {
    let (rows, from) = (page.rows(50), page.cursor().and_then(|cursor| cursor.rsplit_once(':')).unwrap_or((&from, "")));
    let item = |(scope, memories): (Scope, u32)| {
        let mut item = described(&scope);
        (item["id"], item["memories"]) =
            (format!("{}:{}", scope.ids().user_id.unwrap_or_default(), scope.digest()).into(), memories.into());
        item
    };
    let found = browse::scopes(call.store(), call.workspace(), from, rows).await?;
    Ok(Page::of(rows, found.into_iter().filter(|(scope, _)| call.pins.allow(scope)).map(item)))
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Memories {
    /// From list_memory_scopes.
    scope: String,
    /// What a recall with this query would give, the shared memories too.
    query: Option<String>,
    #[serde(flatten)]
    page: PageRequest,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Listing {
    #[schemars(with = "Object")]
    of: Value,
    memories: Vec<Object>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    warning: Option<String>,
}

pub(super) async fn memories(call: Call, Memories { scope, query, page: request }: Memories) -> Result<Listing> {
    let (scope, rows) =
        (Scope::with_digest(call.store(), call.workspace(), &call.pins, &scope).await?, request.rows(50));
    let (mut listed, mut warning) = (Vec::new(), None);
    if let Some(query) = query.filter(|query| !query.trim().is_empty()) {
        let recall = call.memory.recall(&scope, Search::new(vec![query], RECALLED)).await?;
        for memory in recall.memories {
            listed.push((None, with_history(&call, &scope, memory.level, &memory.record).await?));
        }
        warning = recall.warning;
    } else {
        let cursor = request.cursor().and_then(|cursor| cursor.split_once(':'));
        let before = cursor.and_then(|(place, id)| Some((place.parse().ok()?, id))).unwrap_or((i64::MAX, ""));
        for (record, place) in scope.records(call.store(), before, rows).await? {
            listed.push((
                Some(format!("{place}:{}", record.id)),
                with_history(&call, &scope, scope.level, &record).await?,
            ));
        }
    }
    let (memories, next_cursor) =
        page(rows, listed.into_iter().map(|(cursor, memory)| (cursor.unwrap_or_default(), memory)));
    Ok(Listing {
        of: described(&scope),
        memories,
        next_cursor: next_cursor.filter(|cursor| !cursor.is_empty()),
        warning,
    })
}

async fn with_history(call: &Call, scope: &Scope, level: Level, record: &Record) -> Result<Object> {
    let mut memory = memory_reply(record, level);
    memory.extend(record.source(call.store(), scope).await?.map(|turn| ("source".into(), turn.line().into())));
    memory.insert("history".into(), record.predecessors(call.store(), scope).await?.iter().map(Record::line).collect());
    Ok(memory)
}
