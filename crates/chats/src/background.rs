//! What a chat's model knows beyond its turn: the earlier turns, and what is remembered of the user.
//!
//! Both are read for each model call and never copied into the run, so what is erased is gone from later turns too.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use synapse_accounts::Workspace;
use synapse_base::conversation::{Conversation, Message};
use synapse_base::ids::{AgentId, RunId};
use synapse_base::{Result, refuse};
use synapse_definitions::Definitions;
use synapse_definitions::agents::AGENTS;
use synapse_engine::extensions::{ChatSupport, ExtraWrite};
use synapse_engine::runs::{self, RunHead, RunKind};
use synapse_memory::{Ids, Memory, Scope};
use synapse_store::{Json, Store, Tx, WorkspaceId};
use synapse_workflow::format::agent::Kind;
use synapse_workflow::machine::{MemoryQuery, Whose, offer_to_read_files};

use crate::turns::{self, Turn};
use crate::{given_history, remembered};

/// Gives the engine what a run needs because it is a turn of a chat.
pub struct ChatBackground {
    store: Store,
    definitions: Arc<Definitions>,
    memory: Arc<Memory>,
}

impl ChatBackground {
    pub fn new(definitions: Arc<Definitions>, memory: Arc<Memory>) -> Arc<Self> {
        Arc::new(Self { store: definitions.store.clone(), definitions, memory })
    }

    async fn add_to(&self, workspace: &Workspace, run_id: &RunId, conversation: &mut Conversation) -> Result<()> {
        let Some(mut turn) = turns::of_run(&self.store, &workspace.id, run_id).await? else { return Ok(()) };
        let given_history = turn.given_history.take();
        let earlier = turns::transcripts_before(&self.store, &workspace.id, &turn).await?;
        let remembered = match self.memory_scope(workspace, &turn).await? {
            Some(scope) => remembered::sections(&self.memory, &scope, &turn.message).await?,
            None => String::new(),
        };
        conversation.earlier = earlier;
        if let Some(Json(history)) = given_history {
            history.add_to(conversation);
        }
        offer_to_read_files(conversation);
        // A provider refuses tool calls in a conversation that has no tools.
        if conversation.tools.is_empty() {
            for messages in &mut conversation.earlier {
                messages.retain(is_only_words);
            }
        }
        conversation.instructions += &remembered;
        Ok(())
    }

    async fn recall_for(&self, workspace: &Workspace, run_id: &RunId, query: &MemoryQuery) -> Result<String> {
        let ids = match query.whose.clone() {
            Whose::User { user_id, customer_id } => Ids { user_id: Some(user_id), customer_id },
            Whose::UserOfChat => {
                turns::of_run(&self.store, &workspace.id, run_id).await?.map(|turn| turn.ids()).unwrap_or_default()
            }
        };
        if ids.user_id.is_none() {
            return Ok(String::new());
        }
        remembered::sections(&self.memory, &ids.scope_in(workspace)?, &query.text).await
    }

    /// Says whose memories the turn reads and writes. It has none without a user, or if its agent has no memory.
    async fn memory_scope(&self, workspace: &Workspace, turn: &Turn) -> Result<Option<Scope>> {
        let ids = turn.ids();
        if ids.user_id.is_none() {
            return Ok(None);
        }
        let run = runs::head(&self.store, &workspace.id, &turn.run_id).await?;
        let agent_id = AgentId::new(run.definition_id);
        let agent = self.definitions.agent(&workspace.id, &agent_id, run.definition_version).await?;
        if !agent.memory || matches!(agent.kind, Kind::Orchestrator { .. }) {
            return Ok(None);
        }
        Ok(Some(ids.scope_in(workspace)?))
    }

    async fn writes_on_completion(
        &self,
        workspace: &Workspace,
        run_id: &RunId,
        response: &str,
    ) -> Result<Option<ExtraWrite>> {
        let Some(turn) = turns::of_run(&self.store, &workspace.id, run_id).await? else { return Ok(None) };
        let remember = match self.memory_scope(workspace, &turn).await? {
            Some(scope) => remembered::exchange(scope, &turn, response).await?,
            None => None,
        };
        if turn.given_history.is_none() {
            return Ok(remember);
        }
        let workspace = workspace.id.clone();
        let run_id = run_id.clone();
        let both = async move |tx: Tx| {
            given_history::discard(&tx, &workspace, &run_id).await?;
            match remember {
                Some(remember) => remember(tx).await,
                None => Ok(()),
            }
        };
        Ok(Some(Box::new(move |tx| both(tx).boxed())))
    }

    async fn check_retry(&self, workspace: &WorkspaceId, run: &RunHead) -> Result<()> {
        if let Some(session_id) = &run.session_id
            && let Some(last) = turns::last(&self.store, workspace, session_id).await?
            && last.run_id != run.id
        {
            refuse!(WrongStatus, "The chat has gone on since this turn. Send the message again instead.");
        }
        // A stored agent may have been deleted.
        if run.kind == RunKind::Chat {
            AGENTS.get(&self.store, workspace, &run.definition_id).await?;
        }
        Ok(())
    }
}

fn is_only_words(message: &Message) -> bool {
    match message {
        Message::User(_) | Message::Files(_) => true,
        Message::Assistant(reply) => reply.calls.is_empty(),
        Message::Tool { .. } => false,
    }
}

impl ChatSupport for ChatBackground {
    fn add_background<'a>(
        &'a self,
        workspace: &'a Workspace,
        run_id: &'a RunId,
        conversation: &'a mut Conversation,
    ) -> BoxFuture<'a, Result<()>> {
        self.add_to(workspace, run_id, conversation).boxed()
    }

    fn recall<'a>(
        &'a self,
        workspace: &'a Workspace,
        run_id: &'a RunId,
        query: &'a MemoryQuery,
    ) -> BoxFuture<'a, Result<String>> {
        self.recall_for(workspace, run_id, query).boxed()
    }

    fn on_completion<'a>(
        &'a self,
        workspace: &'a Workspace,
        run_id: &'a RunId,
        response: &'a str,
    ) -> BoxFuture<'a, Result<Option<ExtraWrite>>> {
        self.writes_on_completion(workspace, run_id, response).boxed()
    }

    fn ensure_may_retry<'a>(&'a self, workspace: &'a WorkspaceId, run: &'a RunHead) -> BoxFuture<'a, Result<()>> {
        self.check_retry(workspace, run).boxed()
    }
}
