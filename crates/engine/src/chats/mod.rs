//! Chats. Each turn is a run whose one step is the agent, so it has a run's durability, approvals and history.

mod background;
mod erase;

use synapse_accounts::meters::Meter;
use synapse_accounts::{Actor, Caller, Workspace};
use synapse_base::conversation::Message;
use synapse_base::ids::new_id;
use synapse_base::json::Object;
use synapse_base::words::{name_fault, quote};
use synapse_base::{Code, Error, Result, json, refuse};
use synapse_memory::{FixedIds, Ids};
use synapse_store::{Db, Shelved, Tx, WorkspaceId, row, sql};
use synapse_workflow::format::agent::{Agent, Kind};

use crate::agents::{self, AGENTS};
use crate::model_access::is_caller;
use crate::pinning::Pinning;
use crate::pins::Pins;
use crate::runs::{NewRun, RunHead, RunView, Subject};
use crate::{Engine, assistant};
pub use erase::Turns;

row! {
    pub struct Turn {
        session_id: String,
        position: u32,
        pub run_id: String,
        customer_id: Option<String>,
        user_id: Option<String>,
        pub message: String,
    }
}

macro_rules! select_turns {
    ($rest:literal) => {
        concat!("SELECT session_id, position, run_id, customer_id, user_id, message FROM chat_turns WHERE workspace_id = $1 AND ", $rest)
    };
}
use select_turns;

impl Turn {
    pub fn ids(&self) -> Ids {
        Ids { user_id: self.user_id.clone(), customer_id: self.customer_id.clone() }
    }
}

pub async fn last_turn(db: &Db, workspace: &WorkspaceId, session_id: &str) -> Result<Option<Turn>> {
    db.first(sql!(workspace, select_turns!("session_id = $2 ORDER BY position DESC LIMIT 1"), session_id)).await
}

/// Its latest turns, oldest first.
pub async fn turns(db: &Db, workspace: &WorkspaceId, session_id: &str, most: u32) -> Result<Vec<Turn>> {
    let newest = db
        .all(sql!(workspace, select_turns!("session_id = $2 ORDER BY position DESC LIMIT $3"), session_id, most))
        .await?;
    Ok(newest.into_iter().rev().collect())
}

pub async fn turn_of_run(db: &Db, workspace: &WorkspaceId, run_id: &str) -> Result<Option<Turn>> {
    db.first(sql!(workspace, select_turns!("run_id = $2"), run_id)).await
}

pub(crate) async fn check_retry(db: &Db, workspace: &WorkspaceId, session_id: &str, run: &RunHead) -> Result<()> {
    if last_turn(db, workspace, session_id).await?.is_some_and(|last| last.run_id != run.id) {
        refuse!(WrongStatus, "The chat has gone on since this turn. Send the message again instead.");
    }
    if assistant::owns(&run.id) { Ok(()) } else { AGENTS.get(db, workspace, &run.workflow_id).await.map(drop) }
}

pub struct Say {
    /// Default: the session's.
    pub agent: Option<String>,
    pub message: String,
    /// One that is not known yet starts a chat under that id.
    pub session_id: Option<String>,
    pub ids: Ids,
}

/// A turn that does not exist until its run is saved.
pub(crate) struct NewTurn {
    session_id: String,
    ids: Ids,
    message: String,
    /// The position and the transcript of the turn before.
    before: Option<(u32, Vec<Message>)>,
}

impl NewTurn {
    pub(crate) fn first(session_id: Option<String>, ids: Ids, message: String) -> Self {
        Self { session_id: session_id.unwrap_or_else(|| new_id("chat")), ids, message, before: None }
    }

    pub(crate) fn checked(session_id: Option<String>, ids: Ids, message: String) -> Result<Self> {
        if message.trim().is_empty() {
            refuse!(InvalidArguments, "`message` is empty. Send what to say to the agent.");
        }
        if let Some(fault) = session_id.as_deref().and_then(name_fault) {
            refuse!(InvalidArguments, "`session_id` {fault}.");
        }
        Ok(Self::first(session_id, ids, message))
    }

    pub(crate) async fn save(self, tx: &Tx, workspace: &WorkspaceId, run_id: &str) -> Result<()> {
        let insert = sql!(
            workspace,
            "INSERT INTO chat_turns (workspace_id, session_id, position, run_id, customer_id, user_id, message)
             VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT DO NOTHING",
            &self.session_id,
            self.before.as_ref().map_or(1, |(position, _)| position + 1),
            run_id,
            self.ids.customer_id.as_deref(),
            self.ids.user_id.as_deref(),
            self.message,
        );
        if tx.execute(insert).await? == 0 {
            refuse!(WrongStatus, "Another message has just come in this session. Send this one after its reply.");
        }
        let Some((position, transcript)) = self.before else { return Ok(()) };
        let update = sql!(
            workspace,
            "UPDATE chat_turns SET transcript = $4 WHERE workspace_id = $1 AND session_id = $2 AND position = $3",
            self.session_id,
            position,
            json::to_text(&transcript),
        );
        tx.execute(update).await.map(drop)
    }
}

impl Engine {
    /// Returns once the turn is on disk, with a warning if there is one.
    pub async fn chat(&self, caller: &Caller, pins: &FixedIds, say: Say) -> Result<(RunView, Option<&'static str>)> {
        let (workspace, mut agent) = (&caller.workspace, say.agent);
        let mut turn = NewTurn::checked(say.session_id, pins.apply(say.ids)?, say.message)?;
        if let Some(last) = last_turn(&self.store, &workspace.id, &turn.session_id).await? {
            if assistant::owns(&last.run_id) {
                refuse!(NotFound, "There is no session {}.", quote(&turn.session_id));
            }
            if turn.ids != Ids::default() && turn.ids != last.ids() {
                refuse!(
                    InvalidScope,
                    "This session was begun with another `user_id`, or with none. Leave `session_id` out to start a new one."
                );
            }
            agent.get_or_insert(self.continue_from(&workspace.id, last, &mut turn).await?);
        }
        if turn.ids != Ids::default() {
            turn.ids.clone().scope_in(workspace)?;
        }
        let agent = agents::pick(&self.store, &workspace.id, agent.as_deref()).await?;
        let forgets = turn.ids.user_id.is_none() && self.agent(&workspace.id, &agent.id, agent.version).await?.memory;
        let mut new = self.new_chat_run(workspace, &caller.actor, &agent, turn).await?;
        new.meter = Meter::of_starts(workspace, || caller.sender());
        let run = self.store.write(|tx| async move { new.save(&tx).await }).await?;
        Ok((run, forgets.then_some("The agent has `memory`, but with no `user_id` nothing is recalled or remembered.")))
    }

    /// Makes `turn` follow `last`. Returns the id of the agent that that was with.
    pub(crate) async fn continue_from(
        &self,
        workspace: &WorkspaceId,
        last: Turn,
        turn: &mut NewTurn,
    ) -> Result<String> {
        let run = self.run(workspace, &last.run_id).await?;
        refuse_unless_over(&run)?;
        (turn.ids, turn.before) = (last.ids(), Some((last.position, self.transcript(workspace, &last, &run).await?)));
        Ok(run.head.workflow_id)
    }

    /// Refuses, with every reason, if the agent cannot be chatted with.
    pub(crate) async fn chat_pins(&self, workspace: &Workspace, stored: &Shelved<Object>) -> Result<Pins> {
        let agent: &Agent = &*self.agent(&workspace.id, &stored.id, stored.version).await?;
        let default = self.models.default_model(workspace);
        if is_caller(agent.model.as_deref().unwrap_or(&default)) && !matches!(agent.kind, Kind::Orchestrator { .. }) {
            let cure = match is_caller(&default) {
                true => {
                    "Add one with `synapse providers set openai` (or anthropic, gemini…), or start the server with a key such as OPENAI_API_KEY."
                }
                false => "Take its `model` away with update_agent.",
            };
            let message = format!(
                "A chat needs a model provider, and {} is on `caller`. {cure} In a workflow, an agent step needs none.",
                quote(&stored.name)
            );
            return Err(Error::new(Code::NotRunnable, message));
        }
        Ok(Pins { is_chat: true, ..Pinning::of_agent(self, workspace, stored).await?.into_pins(&stored.name)? })
    }

    pub(crate) async fn new_chat_run(
        &self,
        workspace: &Workspace,
        actor: &Actor,
        agent: &Shelved<Object>,
        turn: NewTurn,
    ) -> Result<NewRun> {
        let pins = self.chat_pins(workspace, agent).await?;
        let subject =
            Subject { id: agent.id.clone(), name: agent.name.clone(), version: agent.version, pins, session_id: None };
        self.new_turn_run(workspace, actor, subject, turn).await
    }

    pub(crate) async fn new_turn_run(
        &self,
        workspace: &Workspace,
        actor: &Actor,
        mut subject: Subject,
        turn: NewTurn,
    ) -> Result<NewRun> {
        subject.session_id = Some(turn.session_id.clone());
        let mut new = self.new_run(workspace, actor, subject, (&turn.message, Object::new()), &None).await?;
        new.turn = Some(turn);
        Ok(new)
    }
}

fn refuse_unless_over(run: &RunView) -> Result<()> {
    let next = match run.questions.first() {
        _ if run.head.status.0.is_over() => return Ok(()),
        Some(open) if open.question.held.is_some() => "waits for an approval. Give it with answer_tool_approval",
        Some(_) => "waits for an answer. get_run shows the question",
        None => "is still under way. Wait for it with get_run",
    };
    refuse!(WrongStatus, "This session's last turn, {}, {next}; or end it with cancel_run.", run.head.id)
}
