//! What waits for an answer, as the console shows it: counted, filtered, and with the oldest question first.

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use synapse_accounts::Role;
use synapse_base::ids::RunId;
use synapse_base::limits::NAME_CHARS;
use synapse_base::words::prefix;
use synapse_base::{Result, Timestamp, json, refuse};
use synapse_engine::answers;
use synapse_engine::inbox::{self, Filter, Place};
use synapse_engine::runs::WaitingRun;

use super::list::workflow_or_agent_id;
use super::question::QuestionResult;
use crate::pipeline::{Effect, Operation, OperationContext, define, non_empty};

const QUESTIONS_A_PAGE: usize = 20;
/// A page ends early once its questions are this large.
const PAGE_BYTES: usize = 512 * 1024;

pub static READ_INBOX: Operation<ReadInbox, Inbox> = define(
    "read_inbox",
    Role::Viewer,
    Effect::Reads,
    "Count the open questions, and list those that fit, oldest first.",
)
.only_in_the_console()
.calls(&read_inbox);

#[derive(Clone, Default, Deserialize, JsonSchema)]
pub struct ReadInbox {
    /// A part of what the question shows.
    pub query: Option<String>,
    /// Only this workflow's or agent's.
    pub orchestration_id: Option<String>,
    pub cursor: Option<String>,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct Inbox {
    /// The workflows and agents that have open questions, by name. No filter changes these.
    pub sources: Vec<InboxSource>,
    /// How many questions fit the filters.
    pub fitting: u32,
    pub items: Vec<InboxItem>,
    pub next_cursor: Option<String>,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct InboxSource {
    pub id: String,
    pub name: String,
    pub questions: u32,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct InboxItem {
    pub run_id: RunId,
    pub orchestration_name: String,
    pub started_by: String,
    pub question: QuestionResult,
}

async fn read_inbox(context: OperationContext, arguments: ReadInbox) -> Result<Inbox> {
    let db = context.store();
    let workspace = context.workspace_id();
    let text = arguments.query.as_deref().unwrap_or_default().trim();
    if prefix(text, NAME_CHARS) != text {
        refuse!(LimitExceeded, "A search is limited to {NAME_CHARS} characters. Give a few words of the question.");
    }
    let definition_id = match non_empty(arguments.orchestration_id) {
        Some(reference) => Some(workflow_or_agent_id(&context, reference).await?),
        None => None,
    };
    let filter = Filter { definition_id: definition_id.as_deref(), text };
    let after = place_in(arguments.cursor.as_deref())?;
    let waiting = inbox::list(db, workspace, filter, after, QUESTIONS_A_PAGE as u32 + 1).await?;
    let (items, next_cursor) = first_page(&context, waiting).await?;

    let all = inbox::count_all(db, workspace).await?;
    let fitting = if text.is_empty() {
        let chosen = all.iter().filter(|count| filter.definition_id.is_none_or(|id| id == count.definition_id));
        chosen.map(|count| count.questions).sum()
    } else if arguments.cursor.is_none() && next_cursor.is_none() {
        items.len() as u32
    } else {
        inbox::count(db, workspace, filter).await?
    };
    let mut sources = Vec::from_iter(all.into_iter().map(|count| InboxSource {
        id: count.definition_id,
        name: count.name,
        questions: count.questions,
    }));
    sources.sort_by_cached_key(|source| source.name.to_lowercase());
    Ok(Inbox { sources, fitting, items, next_cursor })
}

/// Returns as many of `waiting` as a page holds, and the cursor of the rest.
async fn first_page(context: &OperationContext, waiting: Vec<WaitingRun>) -> Result<(Vec<InboxItem>, Option<String>)> {
    let mut items = Vec::new();
    let mut bytes = 0;
    let mut cursor = String::new();
    let mut is_the_caller = HashMap::new();
    for WaitingRun { head: run, question: open } in waiting {
        if items.len() == QUESTIONS_A_PAGE || bytes > PAGE_BYTES {
            return Ok((items, Some(cursor)));
        }
        cursor = format!("{}.{}.{}", open.asked_at.0, open.ticket, run.id);
        let mut question = QuestionResult::from(open);
        if question.other_approver {
            if !is_the_caller.contains_key(&run.starter_id) {
                let is_it = answers::counts_as_starter(context.store(), &context.caller, &run).await?;
                is_the_caller.insert(run.starter_id.clone(), is_it);
            }
            question.is_for_someone_else = is_the_caller[&run.starter_id];
        }
        bytes += json::byte_size(&question);
        items.push(InboxItem {
            run_id: run.id,
            orchestration_name: run.definition_name,
            started_by: run.started_by,
            question,
        });
    }
    Ok((items, None))
}

/// A cursor is a question's time, its ticket and its run's id, with dots between them.
fn place_in(cursor: Option<&str>) -> Result<Place> {
    let mut parts = non_empty(cursor).unwrap_or("0.0.").splitn(3, '.');
    let mut read = || {
        let asked_at = Timestamp(parts.next()?.parse().ok()?);
        let ticket = parts.next()?.parse().ok()?;
        Some(Place { asked_at, ticket, run_id: RunId::new(parts.next()?) })
    };
    match read() {
        Some(place) => Ok(place),
        None => refuse!(InvalidArguments => ListWaiting, "This is not the address of a page of questions."),
    }
}
