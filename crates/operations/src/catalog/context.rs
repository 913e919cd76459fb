//! The memory API's recall.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use synapse_base::json::Object;
use synapse_base::words::{list, prefix, quote};
use synapse_base::{Result, refuse};
use synapse_memory::conversations::Conversation;
use synapse_memory::text::dates::Moment;
use synapse_memory::{Ids, Kind, Recall, Recalled, Search};

use super::conversations::{RECENT_MESSAGES, as_prompt, turn};
use super::memories::{Owner, reply};
use crate::operation::Call;

const MOST_RESULTS: usize = 100;
const MOST_QUERIES: usize = 10;

/// No memory is an emotion, but clients look for the bucket.
const BUCKETS: [(&str, Option<Kind>); 5] = [
    ("facts", Some(Kind::Fact)),
    ("preferences", Some(Kind::Preference)),
    ("episodes", Some(Kind::Episode)),
    ("emotions", None),
    ("temporal_events", Some(Kind::TemporalEvent)),
];

#[derive(Deserialize, JsonSchema)]
pub(super) struct Fetch {
    /// user, customer, client or conversation.
    level: String,
    /// With none, the newest memories, or what was prepared for a conversation's next turn.
    #[serde(default)]
    search_query: Vec<String>,
    max_results: Option<usize>,
    max_results_per_query: Option<usize>,
    /// Bucket names, or `all`.
    #[serde(default)]
    types: Vec<String>,
    /// The day that "yesterday" is counted from.
    query_date: Option<String>,
    conversation_id: Option<String>,
    include_conversation_context: Option<bool>,
    context_mode: Option<String>,
    #[serde(flatten)]
    owner: Owner,
}

pub(super) async fn fetch(call: Call, mut fetch: Fetch) -> Result<Object> {
    let (search, workspace) = (fetch.search()?, &call.caller.workspace);
    let ids = std::mem::take(&mut fetch.owner).ids(&call)?;
    check_route(&call, &fetch, &ids)?;
    let conversation = match &fetch.conversation_id {
        Some(id) if fetch.level == "conversation" => {
            Conversation::find(call.store(), workspace, id, &ids, &call.pins).await?
        }
        // On the other routes the ids alone say whose memories these are, so only their own conversation is added.
        Some(id) => Some(Conversation::new(ids.clone().scope_in(workspace)?, id.clone())?),
        None => None,
    };
    let scope =
        conversation.as_ref().map_or_else(|| ids.scope_in(workspace), |conversation| Ok(conversation.scope.clone()))?;
    let mut recall = Recall::default();
    if let Some(conversation) =
        conversation.as_ref().filter(|_| search.queries.is_empty() && fetch.level == "conversation")
    {
        recall.memories =
            call.memory.recall_by_id(&scope, &conversation.anticipated(call.store()).await?, &search).await?;
    }
    if recall.memories.is_empty() {
        recall = call.memory.recall(&scope, search).await?;
    }
    let bucket = |(name, kind): (&str, Option<Kind>)| {
        let of_kind = recall.memories.iter().enumerate().filter(|(_, memory)| Some(memory.record.shown_kind()) == kind);
        (name.to_owned(), of_kind.map(item).collect())
    };
    let mut history = None;
    if let Some(conversation) = conversation.filter(|_| fetch.include_conversation_context != Some(false)) {
        let (recent, _) = conversation.recent(call.store(), RECENT_MESSAGES).await?;
        let turns: Vec<_> = recent.iter().map(turn).collect();
        history = (!turns.is_empty()).then(|| json!({"conversation_id": conversation.id, "recent_turns": turns, "formatted_context": as_prompt(&recent)}));
    }
    Ok(reply(json!({
        "context": BUCKETS.into_iter().map(bucket).collect::<Object>(),
        // The SDK's cache ignores `customer_id` and outlives deletes. Only a negative time turns it off.
        "ttl_seconds": -1,
        "conversation_context": history,
        "retrieval": recall.warning.as_ref().map(|warning| json!({"degraded": true, "level": "partial", "code": "unavailable", "warnings": [warning]})),
    })))
}

impl Fetch {
    fn search(&self) -> Result<Search> {
        let queries = self.search_query.iter().filter(|query| !query.trim().is_empty());
        let queries: Vec<_> = queries.cloned().collect();
        if queries.len() > MOST_QUERIES {
            refuse!(LimitExceeded, "`search_query` is limited to {MOST_QUERIES} queries. Send fewer at once.");
        }
        let count = |given: Option<usize>, usual| given.filter(|count| *count > 0).unwrap_or(usual).min(MOST_RESULTS);
        let mut search = Search::new(queries, count(self.max_results, 10));
        search.most_a_query = count(self.max_results_per_query, search.most);
        if !self.types.is_empty() && self.types.iter().all(|name| name != "all") {
            search.kinds.clear();
            for name in &self.types {
                let Some((_, kind)) =
                    BUCKETS.iter().find(|(bucket, _)| bucket.starts_with(name.as_str()) && name.len() > 3)
                else {
                    refuse!(
                        InvalidArguments,
                        "`types` has {}. Use `all`, or some of {}.",
                        quote(name),
                        list(BUCKETS.map(|(name, _)| name))
                    );
                };
                search.kinds.extend(kind);
            }
        }
        // Clients spell it loosely, and often put the weekday or the time after it.
        if let Some(date) = &self.query_date {
            search.today = Moment::parse("query_date", &prefix(date.trim(), 10).replace('/', "-"))?.day;
        }
        Ok(search)
    }
}

/// A route must not be answered from another scope than the one that it names.
fn check_route(call: &Call, fetch: &Fetch, ids: &Ids) -> Result<()> {
    let pinned = call.pins.ids();
    let named = |id: &Option<String>, pin: &Option<String>| id.is_some() && pin.is_none();
    match fetch.level.as_str() {
        _ if fetch.context_mode.as_deref() == Some("conversation-summary") => {
            refuse!(NotSupported, "Not supported: this server has no conversation summaries. Leave `context_mode` out.")
        }
        "user" if ids.user_id.is_none() => {
            refuse!(InvalidScope, "This route reads one user's memories. Send `user_id`.")
        }
        "customer" if ids.customer_id.is_none() => {
            Ids { customer_id: Some(String::new()), user_id: None }.refuse_customer(call.caller.workspace.isolation)?;
            refuse!(InvalidScope, "This route reads one customer's memories. Send `customer_id`.")
        }
        "customer" | "client" if named(&ids.user_id, &pinned.user_id) => {
            refuse!(InvalidScope, "This route takes no `user_id`. Use /v1/context/user/fetch.")
        }
        "client" if named(&ids.customer_id, &pinned.customer_id) => {
            refuse!(InvalidScope, "This route takes no `customer_id`. Use /v1/context/customer/fetch.")
        }
        "conversation" if fetch.conversation_id.is_none() => {
            refuse!(InvalidArguments, "This route needs `conversation_id`.")
        }
        "user" | "customer" | "client" | "conversation" => Ok(()),
        other => refuse!(NotFound, "There is no scope {}. Use user, customer, client or conversation.", quote(other)),
    }
}

fn item((place, Recalled { record, level }): (usize, &Recalled)) -> Value {
    let mut metadata = record.metadata.as_ref().map(|metadata| Object::clone(&metadata.0)).unwrap_or_default();
    metadata.insert("rank_score".into(), (1.0 / (place as f64 + 1.0)).into());
    metadata.insert("dated_content".into(), true.into());
    let item = reply(json!({
        "id": record.id,
        "content": record.line(),
        "confidence": 1.0,
        "source": level.name(),
        "extracted_at": record.stored_at.to_string(),
        "said_at": record.said_at.to_string(),
        "event_date": (record.kind == Kind::TemporalEvent).then(|| format!("{}T00:00:00Z", record.day.0)),
        "metadata": metadata,
    }));
    item.into()
}
