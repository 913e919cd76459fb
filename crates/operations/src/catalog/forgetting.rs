//! Forgetting and erasure. The audit log gets counts, and neither the text nor whose it was.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use synapse_accounts::Role;
use synapse_base::ids::new_uuid;
use synapse_base::json::Object;
use synapse_base::words::{quote, shorten};
use synapse_base::{Result, Timestamp, refuse};
use synapse_engine::chats::Turns;
use synapse_memory::conversations::Conversation;
use synapse_memory::erase::{self, Counts};
use synapse_memory::{Ids, Level, Recalled, Record, Scope, Search};
use synapse_store::{Db, Tx};

use super::memories::{Named, Owner, instance_id, reply};
use crate::confirm::{Deletable, Deletion, LEFTOVERS};
use crate::memory_tools::Whose;
use crate::operation::{Call, Change};

const MOST_IDS: usize = 100;
const SAMPLE_MEMORIES: usize = 5;

/// Adds to an erase's result that SQLite's files still hold the text.
pub(super) fn tell_of_leftovers(result: &mut Object) {
    result.insert("still_present_in".into(), json!(["synapse.db", "synapse.db-wal"]));
    result.insert("warning".into(), LEFTOVERS.into());
    if let Some(is_fully_removed) = result.get_mut("fully_removed") {
        *is_fully_removed = false.into();
    }
}

async fn chats_of(db: &Db, scope: &Scope) -> Result<Turns> {
    Turns::of(db, &scope.workspace, &scope.ids()).await
}

async fn count_everything(db: &Db, scope: &Scope) -> Result<Counts> {
    Ok(chats_of(db, scope).await?.added_to(erase::count(db, scope).await?))
}

async fn erase_everything(tx: &Tx, scope: &Scope) -> Result<Counts> {
    let turns = chats_of(tx, scope).await?;
    turns.erase(tx, &scope.workspace).await?;
    Ok(turns.added_to(erase::everything(tx, scope).await?))
}

/// Removes `ids` from whichever of the scope's own parts holds them.
async fn remove(tx: &Tx, scope: &Scope, ids: &[String]) -> Result<(Vec<String>, Value)> {
    let mut removed = Vec::new();
    for scope in scope.owned() {
        let erased = erase::memories(tx, &scope, ids).await?;
        if erased.ids.is_empty() {
            continue;
        }
        let turns = chats_of(tx, &scope).await?.that_hold(tx, &scope.workspace, &erased.topic, &scope.ids()).await?;
        turns.erase(tx, &scope.workspace).await?;
        removed.extend(erased.ids);
    }
    let audited = json!({"type": "memories", "scope": scope.level.name(), "count": removed.len()});
    Ok((removed, audited))
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Forget {
    #[serde(flatten)]
    whose: Whose,
    /// Only the memories that fit this description.
    query: Option<String>,
    /// Only these, from recall_context.
    memory_ids: Option<Vec<String>>,
}

impl Deletable for Forget {
    async fn find(self, call: &Call) -> Result<Deletion> {
        let scope = self.whose.under(&call.pins)?.scope_in(&call.caller.workspace)?;
        let chosen = match (self.query, self.memory_ids) {
            (None, None) => return all_of(call, scope).await,
            (Some(query), None) if !query.trim().is_empty() => {
                call.memory.matching(&scope, &query, true).await?.memories
            }
            (None, Some(ids)) if (1..=MOST_IDS).contains(&ids.len()) => call.memory.own_by_id(&scope, &ids).await?,
            _ => refuse!(
                InvalidArguments,
                "Send a `query` that is not empty, or 1 to {MOST_IDS} `memory_ids`, but not both."
            ),
        };
        if chosen.is_empty() {
            refuse!(
                NotFound,
                "No memory of theirs fits, so there is nothing to erase. recall_context shows what there is."
            );
        }
        let mut ids: Vec<_> = chosen.iter().map(|memory| memory.record.id.clone()).collect();
        ids.sort();
        let identity = json!([scope.ids().user_id, scope.ids().customer_id, ids]);
        Ok(Deletion {
            will_delete: json!({"type": "memories", "count": chosen.len(), "memories": shown(&chosen)}),
            note: "The turns that they came from, the facts drawn from them, their history, the assistant's replies about them and their copies in conversations go too.",
            identity,
            change: Change::new(move |tx| async move { Ok(((), remove(&tx, &scope, &ids).await?.1)) }),
        })
    }
}

fn shown(memories: &[Recalled]) -> Value {
    memories.iter().map(|memory| json!({"id": memory.record.id, "text": shorten(&memory.record.line(), 160)})).collect()
}

async fn all_of(call: &Call, scope: Scope) -> Result<Deletion> {
    let Ids { user_id, customer_id } = scope.ids();
    if scope.level < Level::Customer {
        refuse!(
            InvalidArguments,
            "Say whose memories, with `user_id`; or, for shared ones, which, with `query` or `memory_ids`."
        );
    }
    let counts = count_everything(call.store(), &scope).await?;
    if counts == Counts::default() {
        refuse!(NotFound, "Nothing is kept under these ids, so there is nothing to erase. Ids are exact text.");
    }
    let mut newest = call.memory.recall(&scope, Search::new(Vec::new(), SAMPLE_MEMORIES)).await?.memories;
    newest.retain(|memory| memory.level >= scope.level);
    let level = scope.level;
    let change = Change::new(move |tx| async move {
        Ok(((), json!({"type": level.name(), "counts": erase_everything(&tx, &scope).await?})))
    });
    Ok(Deletion {
        will_delete: json!({"type": level.name(), "user_id": user_id, "customer_id": customer_id, "counts": counts, "newest": shown(&newest)}),
        note: if level == Level::User {
            "All that is kept of this person goes."
        } else {
            "All of this customer goes, with each of its users."
        },
        identity: json!([user_id, customer_id]),
        change,
    })
}

pub(super) async fn delete(call: Call, Named { memory_id }: Named) -> Result<Change<Object>> {
    let (scope, _) = Record::get(call.store(), call.workspace(), &call.pins, &memory_id).await?;
    let change = Change::new(move |tx| async move {
        let (_, audited) = remove(&tx, &scope, std::slice::from_ref(&memory_id)).await?;
        Ok((reply(json!({"memory_id": memory_id, "deleted_at": Timestamp::now().to_string()})), audited))
    });
    Ok(change.erasing(tell_of_leftovers))
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct ForgetMatching {
    description: String,
    /// preview (the default) lists the matches; direct erases them.
    mode: Option<String>,
    #[serde(flatten)]
    owner: Owner,
}

pub(super) async fn forget_matching(
    call: Call,
    ForgetMatching { description, mode, owner }: ForgetMatching,
) -> Result<Change<Object>> {
    let scope = owner.scope(&call)?;
    let erases = match mode.as_deref() {
        _ if scope.level != Level::User => {
            refuse!(InvalidScope, "Forgetting is for one person at a time. Send `user_id`.")
        }
        _ if !(3..=500).contains(&description.trim().chars().count()) => {
            refuse!(InvalidArguments, "`description` takes 3 to 500 characters.")
        }
        None | Some("preview") => false,
        Some("direct") => true,
        Some(other) => refuse!(InvalidArguments, "`mode` must be preview or direct, not {}.", quote(other)),
    };
    let found = call.memory.matching(&scope, &description, !erases).await?;
    let candidate = |Recalled { record, .. }: &Recalled| json!({"memory_id": record.id, "content": record.line(), "memory_type": record.shown_kind()});
    let mut result = reply(json!({
        "status": if found.memories.is_empty() { "nothing_matches" } else { "preview" },
        "candidates": found.memories.iter().map(candidate).collect::<Vec<_>>(),
        "deleted_ids": [],
        "failed_ids": [],
        "still_present_in": [],
        "may_be_incomplete": found.warning.is_some(),
    }));
    if !erases || found.memories.is_empty() {
        return Ok(Change::none(result));
    }
    let ids: Vec<_> = found.memories.into_iter().map(|memory| memory.record.id).collect();
    let change = Change::new(move |tx| async move {
        let (removed, audited) = remove(&tx, &scope, &ids).await?;
        (result["status"], result["deleted_ids"]) = ("deleted".into(), removed.into());
        Ok((result, audited))
    });
    Ok(change.erasing(tell_of_leftovers))
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct EraseData {
    /// user, customer or conversation.
    scope: String,
    #[serde(flatten)]
    whose: Whose,
    conversation_id: Option<String>,
    instance_id: Option<String>,
    #[serde(default)]
    dry_run: bool,
    /// The id that is being erased, once more.
    confirm: Option<String>,
}

pub(super) async fn erase_data(call: Call, request: EraseData) -> Result<Change<Object>> {
    let EraseData { scope: what, whose, conversation_id, instance_id: instance, dry_run, confirm } = request;
    if instance.is_some_and(|instance| !instance.is_empty() && instance != instance_id(&call)) {
        refuse!(InvalidArguments, "`instance_id` is not this key's instance, so nothing was erased. Leave it out.");
    }
    let ids = whose.under(&call.pins)?;
    let scope = ids.clone().scope_in(&call.caller.workspace)?;
    let (named, conversation) = match (what.as_str(), scope.level, conversation_id) {
        ("user", Level::User, None) => (ids.user_id, None),
        ("conversation", Level::User, Some(id)) => (Some(id.clone()), Some(Conversation::new(scope.clone(), id)?)),
        ("customer", Level::Customer, None) if call.caller.role >= Role::Builder => (ids.customer_id, None),
        ("customer", Level::Customer, None) => {
            refuse!(Forbidden, "This key cannot erase a whole customer. Use one of the role builder or above.")
        }
        _ => refuse!(
            InvalidScope,
            "The ids do not fit `scope`, so nothing was erased. `user` takes `user_id`; `conversation` takes that and \
             `conversation_id`; `customer` takes `customer_id` alone."
        ),
    };
    if !dry_run && confirm != named {
        refuse!(
            InvalidArguments,
            "Nothing was erased. Set `confirm` to the id of the {what}, or `dry_run` to see what would go."
        );
    }
    let keeps_memories = conversation.is_some();
    let receipt = move |counts: Counts| {
        reply(json!({
            "deletion_id": (!dry_run).then(new_uuid),
            "status": if dry_run { "dry_run" } else { "complete" },
            "scope": what,
            "dry_run": dry_run,
            "found": counts != Counts::default(),
            "counts": counts,
            "fully_removed": !dry_run,
            "continue": false,
            "memories_kept": keeps_memories,
            "note": keeps_memories.then_some("The memories drawn from the conversation are kept."),
        }))
    };
    if dry_run {
        return Ok(Change::none(receipt(match &conversation {
            Some(conversation) => {
                let (_, messages) = conversation.recent(call.store(), 0).await?;
                let turns = chats_of(call.store(), &scope).await?.in_session(&conversation.id);
                turns.added_to(Counts { conversations: messages.min(1), messages, ..Counts::default() })
            }
            None => count_everything(call.store(), &scope).await?,
        })));
    }
    let change = Change::new(move |tx| async move {
        let receipt = receipt(match conversation {
            Some(conversation) => {
                let turns = chats_of(&tx, &scope).await?.in_session(&conversation.id);
                turns.erase(&tx, &scope.workspace).await?;
                turns.added_to(erase::conversation(&tx, &scope, &conversation.id).await?)
            }
            None => erase_everything(&tx, &scope).await?,
        });
        let audited = json!({"type": receipt["scope"], "counts": receipt["counts"]});
        erase::save_receipt(&tx, &scope, receipt["deletion_id"].as_str().unwrap_or_default(), &receipt).await?;
        Ok((receipt, audited))
    });
    Ok(change.erasing(tell_of_leftovers))
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Erasure {
    deletion_id: String,
}

pub(super) async fn get_erasure(call: Call, Erasure { deletion_id }: Erasure) -> Result<Object> {
    let Some(mut receipt) = erase::receipt(call.store(), call.workspace(), &deletion_id).await? else {
        refuse!(NotFound, "There is no erasure {}.", quote(&deletion_id));
    };
    if !call.store().finish_scrubbing().await {
        tell_of_leftovers(&mut receipt);
    }
    Ok(receipt)
}
