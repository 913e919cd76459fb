//! Chatting with an agent, and deciding on the calls that it wants to make.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use synapse_base::words::{list, quote};
use synapse_base::{Result, refuse};
use synapse_engine::chats::{self, Say};
use synapse_engine::runs::{Answerer, RunView};
use synapse_engine::schedules;
use synapse_memory::Ids;

use super::chat_result::{ChatOrRun, ChatResult};
use crate::operation::Call;

const TURNS_SHOWN: u32 = 30;
const DEFAULT_WAIT_SECONDS: f64 = 120.0;
const LONGEST_WAIT_SECONDS: f64 = 600.0;

#[derive(Clone, Copy, Deserialize, JsonSchema)]
struct Wait {
    /// Default 120, at most 600.
    #[serde(
        default,
        deserialize_with = "synapse_base::numbers::optional_float",
        skip_serializing_if = "Option::is_none"
    )]
    wait_seconds: Option<f64>,
}

impl Wait {
    fn patience(self) -> Duration {
        Duration::from_secs_f64(self.wait_seconds.unwrap_or(DEFAULT_WAIT_SECONDS).clamp(0.0, LONGEST_WAIT_SECONDS))
    }

    async fn for_run(self, call: &Call, run_id: &str, as_saved: Option<RunView>) -> Result<RunView> {
        call.engine.run_after_saving(call.workspace(), run_id, self.patience(), as_saved).await
    }
}

fn given(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.is_empty())
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Chat {
    /// Its id or name. Default: the session's.
    agent: Option<String>,
    message: String,
    session_id: Option<String>,
    /// Whose chat it is, for an agent with memory.
    user_id: Option<String>,
    customer_id: Option<String>,
    #[serde(flatten)]
    wait: Wait,
}

pub(super) async fn chat(
    call: Call,
    Chat { agent, message, session_id, user_id, customer_id, wait }: Chat,
) -> Result<ChatResult> {
    let say = Say { agent: given(agent), message, session_id: given(session_id), ids: Ids { user_id, customer_id } };
    let (run, warning) = call.engine.chat(&call.caller, &call.pins, say).await?;
    Ok(ChatResult::new(wait.for_run(&call, &run.head.id.clone(), Some(run)).await?, warning))
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Session {
    session_id: String,
}

async fn last_run_of(call: &Call, session_id: &str) -> Result<String> {
    match chats::last_turn(call.store(), call.workspace(), session_id).await? {
        Some(turn) if super::runs::is_visible(call, &turn.run_id).await? => Ok(turn.run_id),
        _ => refuse!(NotFound, "There is no session {}. list_waiting shows those that wait.", quote(session_id)),
    }
}

pub(super) async fn get(call: Call, Session { session_id }: Session) -> Result<ChatResult> {
    let run_id = last_run_of(&call, &session_id).await?;
    Ok(ChatResult::new(call.engine.run(call.workspace(), &run_id).await?, None))
}

pub(super) async fn list_turns(call: Call, Session { session_id }: Session) -> Result<Turns> {
    last_run_of(&call, &session_id).await?;
    let turns = chats::turns(call.store(), call.workspace(), &session_id, TURNS_SHOWN).await?;
    Ok(Turns { turns: turns.into_iter().map(|turn| Turn { run_id: turn.run_id, message: turn.message }).collect() })
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Turns {
    turns: Vec<Turn>,
}

#[derive(Serialize, JsonSchema)]
struct Turn {
    run_id: String,
    message: String,
}

pub(super) async fn cancel(call: Call, Session { session_id }: Session) -> Result<ChatResult> {
    let run_id = last_run_of(&call, &session_id).await?;
    call.engine.cancel(&call.caller, &run_id).await?;
    Ok(ChatResult::new(call.engine.run(call.workspace(), &run_id).await?, None))
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Decision {
    approve: bool,
    session_id: Option<String>,
    schedule_id: Option<String>,
    /// Needed when several calls are held, and always safer.
    approval_id: Option<String>,
    /// For a no. The agent is told.
    reason: Option<String>,
    #[schemars(skip)]
    question_id: Option<String>,
    #[serde(flatten)]
    wait: Wait,
}

pub(super) async fn answer_tool_approval(call: Call, decision: Decision) -> Result<ChatOrRun> {
    let Decision { approve, session_id, schedule_id, approval_id, reason, question_id, wait } = decision;
    let run_id = match (given(session_id), given(schedule_id)) {
        (Some(session_id), None) => last_run_of(&call, &session_id).await?,
        (None, Some(schedule_id)) => {
            match schedules::get(call.store(), call.workspace(), &schedule_id).await?.last_run_id {
                Some(run_id) => run_id,
                None => refuse!(WrongStatus, "The schedule has not run yet, so it holds no call."),
            }
        }
        _ => refuse!(
            InvalidArguments,
            "Give `session_id` or `schedule_id`. For a call in any other run, use answer_run."
        ),
    };
    super::runs::ensure_visible(&call, &run_id).await?;
    let run = call.engine.run(call.workspace(), &run_id).await?;
    let (held, others): (Vec<_>, Vec<_>) = run.questions.iter().partition(|open| open.question.held.is_some());
    let answer = json!({"approve": approve, "reason": reason});
    let id = match (given(approval_id).or(given(question_id)), &held[..]) {
        (Some(id), _) if others.iter().all(|open| open.id != id) => id,
        (None, [only]) => {
            call.engine.ensure_no_repeat(&call.caller, &run_id, only, &answer, "approval_id").await?;
            only.id.clone()
        }
        (None, [_, _, ..]) => {
            let ids = list(held.iter().map(|open| &open.id));
            refuse!(InvalidAnswer, "Several calls are held: {ids}. Say which one with `approval_id`.")
        }
        _ if !others.is_empty() => refuse!(
            InvalidAnswer,
            "What {run_id} asks is no held call. get_run shows it, and the tool that answers it."
        ),
        _ => refuse!(
            WrongStatus,
            "No call is held: {run_id} is {}. It may have been answered already.",
            run.head.status.0.name()
        ),
    };
    call.engine.answer(&call.caller, &run_id, Some(&id), Answerer::Person, answer).await?;
    Ok(wait.for_run(&call, &run_id, None).await?.into())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_wait_has_a_default_and_a_ceiling() {
        let waits =
            [None, Some(999.0), Some(-1.0)].map(|wait_seconds| super::Wait { wait_seconds }.patience().as_secs());
        assert_eq!(waits, [120, 600, 0]);
    }
}
