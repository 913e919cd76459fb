//! Listing the people who have memories, and the memories of one of them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use synapse_accounts::Role;
use synapse_base::Result;
use synapse_memory::{Ids, Level, Record, Scope, Search, browse};
use synapse_store::Db;

use super::result::{MemoryResult, ProfileLine, ScopeLevel};
use crate::pipeline::{Effect, Operation, OperationContext, Page, PageBuilder, define, non_empty, paged_arguments};

const MOST_RECALLED: usize = 20;

#[derive(Clone, Serialize, JsonSchema)]
pub struct ScopeResult {
    /// What list_memories takes to name it.
    pub scope: String,
    pub level: ScopeLevel,
    pub user_id: Option<String>,
    pub customer_id: Option<String>,
}

impl From<&Scope> for ScopeResult {
    fn from(scope: &Scope) -> Self {
        let Ids { user_id, customer_id } = scope.ids();
        let level = match scope.level {
            Level::Unnamed | Level::CustomerUnnamed => ScopeLevel::Unnamed,
            named => named.into(),
        };
        Self { scope: scope.key().into(), level, user_id, customer_id }
    }
}

pub static LIST_MEMORY_SCOPES: Operation<ListMemoryScopes, Page<ScopeSummary>> = define(
    "list_memory_scopes",
    Role::Builder,
    Effect::Reads,
    "List the people, customers and shared scopes that have memories.",
)
.not_over_mcp()
.calls(&list_memory_scopes);

#[derive(Clone, Default, Deserialize, JsonSchema)]
pub struct ListMemoryScopes {
    /// Start at this user id.
    #[serde(default)]
    pub from: String,
    /// Only those with this in their user id or customer id.
    pub query: Option<String>,
    pub cursor: Option<String>,
    pub limit: Option<u32>,
}

paged_arguments!(ListMemoryScopes);

#[derive(Clone, Serialize, JsonSchema)]
pub struct ScopeSummary {
    #[serde(flatten)]
    pub of: ScopeResult,
    /// Its place in the list, which is its user id and its `scope`.
    pub id: String,
    /// How many memories it has.
    pub memories: u32,
}

async fn list_memory_scopes(context: OperationContext, arguments: ListMemoryScopes) -> Result<Page<ScopeSummary>> {
    let cursor = arguments.cursor.as_deref().and_then(|cursor| cursor.rsplit_once(':'));
    let start = cursor.unwrap_or((&arguments.from, ""));
    let text = arguments.query.as_deref().unwrap_or_default().trim();
    let mut page = PageBuilder::new(arguments.limit, 50);
    let most = page.rows_to_fetch();
    let scopes = browse::scopes(context.store(), context.workspace_id(), &context.fixed_ids, text, start, most).await?;
    for (scope, memories) in scopes {
        let of = ScopeResult::from(&scope);
        let id = format!("{}:{}", of.user_id.as_deref().unwrap_or_default(), of.scope);
        page.push(id.clone(), ScopeSummary { of, id, memories });
    }
    Ok(page.finish())
}

pub static LIST_MEMORIES: Operation<ListMemories, MemoryList> =
    define("list_memories", Role::Builder, Effect::Reads, "List one scope's memories, with their sources and history.")
        .not_over_mcp()
        .calls(&list_memories);

#[derive(Clone, Default, Deserialize, JsonSchema)]
pub struct ListMemories {
    /// From list_memory_scopes.
    pub scope: String,
    /// What a recall with this query would give, the shared memories too.
    pub query: Option<String>,
    pub cursor: Option<String>,
    pub limit: Option<u32>,
}

paged_arguments!(ListMemories);

#[derive(Clone, Serialize, JsonSchema)]
pub struct MemoryList {
    pub of: ScopeResult,
    /// What always holds of a user. Every recall gives it.
    pub profile: Vec<ProfileLine>,
    pub memories: Vec<MemoryWithHistory>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_cursor: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct MemoryWithHistory {
    #[serde(flatten)]
    pub memory: MemoryResult,
    /// The turn that it was drawn from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// The memories that it has replaced.
    pub history: Vec<String>,
}

async fn list_memories(context: OperationContext, arguments: ListMemories) -> Result<MemoryList> {
    let scope = Scope::with_key(context.store(), context.workspace_id(), &context.fixed_ids, &arguments.scope).await?;
    let mut page = PageBuilder::new(arguments.limit, 50);
    let mut warning = None;
    if let Some(query) = arguments.query.filter(|query| !query.trim().is_empty()) {
        let recall = context.memory.recall(&scope, Search::new(vec![query], MOST_RECALLED)).await?;
        for recalled in recall.memories {
            // A recall has no next page, so its memories have no cursors.
            page.push(String::new(), with_history(context.store(), &scope, recalled.level, &recalled.record).await?);
        }
        warning = recall.warning;
    } else {
        let before = arguments.cursor.as_deref().and_then(parse_cursor).unwrap_or((i64::MAX, ""));
        for (record, place) in scope.records(context.store(), before, page.rows_to_fetch()).await? {
            let memory = with_history(context.store(), &scope, scope.level, &record).await?;
            page.push(format!("{place}:{}", record.id), memory);
        }
    }
    let page = page.finish();
    let profile = context.memory.profile(&scope).await?.into_iter().map(ProfileLine::from).collect();
    Ok(MemoryList {
        of: (&scope).into(),
        profile,
        memories: page.items,
        next_cursor: non_empty(page.next_cursor),
        warning,
    })
}

/// A cursor is a memory's place and its id, with a colon between them.
fn parse_cursor(cursor: &str) -> Option<(i64, &str)> {
    let (place, id) = cursor.split_once(':')?;
    Some((place.parse().ok()?, id))
}

async fn with_history(db: &Db, scope: &Scope, level: Level, record: &Record) -> Result<MemoryWithHistory> {
    Ok(MemoryWithHistory {
        memory: MemoryResult::new(record, level),
        source: record.source(db, scope).await?.map(|turn| turn.line()),
        history: record.predecessors(db, scope).await?.iter().map(Record::line).collect(),
    })
}
