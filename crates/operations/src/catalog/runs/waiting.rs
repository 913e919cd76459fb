//! Listing all the questions that wait for an answer.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use synapse_accounts::Role;
use synapse_base::Result;
use synapse_base::ids::{RunId, ScheduleId, SessionId};
use synapse_engine::questions::OpenQuestion;
use synapse_engine::runs::{self, RunHead, WaitingRun};
use synapse_triggers::schedules;

use super::question::{AnswerTool, QuestionResult};
use super::visibility::is_visible;
use crate::pipeline::{Effect, Operation, OperationContext, Page, PageBuilder, PageRequest, define, numeric_cursor};

pub static LIST_WAITING: Operation<PageRequest, Page<WaitingQuestion>> = define(
    "list_waiting",
    Role::Viewer,
    Effect::Reads,
    "List all that waits for an answer, oldest first. Each item names the tool and the arguments that answer it.",
)
.calls(&list_waiting);

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct WaitingQuestion {
    pub run_id: RunId,
    pub orchestration_name: String,
    pub started_by: String,
    /// Pass these to `tool`, with the answer.
    pub arguments: AnswerAddress,
    #[serde(flatten)]
    pub question: QuestionResult,
}

/// The arguments that name a question. A held call is named by its schedule or its chat, if it has one.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum AnswerAddress {
    Run { run_id: RunId, question_id: String },
    Schedule { schedule_id: ScheduleId, approval_id: String },
    Chat { session_id: SessionId, approval_id: String },
}

async fn list_waiting(context: OperationContext, arguments: PageRequest) -> Result<Page<WaitingQuestion>> {
    // A cursor is the run's id and the question's ticket, with a colon between them.
    let cursor = arguments.cursor.as_deref().unwrap_or_default();
    let (run_id, ticket) = cursor.split_once(':').unwrap_or(("", cursor));
    let ticket = numeric_cursor(Some(ticket), 0)?;
    let mut page = PageBuilder::new(arguments.limit, 20);
    let waiting = runs::waiting(context.store(), context.workspace_id(), run_id, ticket, page.rows_to_fetch()).await?;
    for WaitingRun { head: run, question: open } in waiting {
        let cursor = format!("{}:{}", run.id, open.ticket);
        if is_visible(&context, &run).await? {
            page.push(cursor, waiting_question(&context, run, open).await?);
        } else {
            page.skip(cursor);
        }
    }
    Ok(page.finish())
}

async fn waiting_question(context: &OperationContext, run: RunHead, open: OpenQuestion) -> Result<WaitingQuestion> {
    let mut question = QuestionResult::from(open);
    let arguments = address_of(context, &run, &question).await?;
    if !matches!(arguments, AnswerAddress::Run { .. }) {
        question.tool = AnswerTool::AnswerToolApproval;
    }
    Ok(WaitingQuestion {
        run_id: run.id,
        orchestration_name: run.definition_name,
        started_by: run.started_by,
        arguments,
        question,
    })
}

async fn address_of(context: &OperationContext, run: &RunHead, question: &QuestionResult) -> Result<AnswerAddress> {
    let id = question.id.clone();
    if question.held {
        if let Some(schedule_id) = schedules::that_started(context.store(), context.workspace_id(), &run.id).await? {
            return Ok(AnswerAddress::Schedule { schedule_id, approval_id: id });
        }
        if let Some(session_id) = &run.session_id {
            return Ok(AnswerAddress::Chat { session_id: session_id.clone(), approval_id: id });
        }
    }
    Ok(AnswerAddress::Run { run_id: run.id.clone(), question_id: id })
}
