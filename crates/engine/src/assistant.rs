//! Synapse AI: the built-in agent whose tools are the catalog's operations.
//!
//! It is not stored, so no edit or import reaches it. Its chats are runs like any other, under ids of their own kind.

use std::sync::{Arc, LazyLock, Weak};

use futures::future::BoxFuture;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use synapse_accounts::meters::Meter;
use synapse_accounts::{Caller, callers};
use synapse_base::json::Object;
use synapse_base::words::quote;
use synapse_base::{Code, Error, Result, Timestamp, refuse};
use synapse_memory::Ids;
use synapse_store::{Db, WorkspaceId, sql};
use synapse_tools::CallError;
use synapse_workflow::format::agent::Agent;
use synapse_workflow::machine::{Member, Roster, ToolCall, ToolCard};

use crate::Engine;
use crate::chats::{self, NewTurn};
use crate::model_access::is_caller;
use crate::pins::Pins;
use crate::runs::{self, RunView, Subject};

/// No stored agent can have a control character in its id.
pub(crate) const AGENT_ID: &str = "\u{1}assistant";
/// Sorts before every other run's, so that lists leave them out by their range.
pub(crate) const RUN_PREFIX: &str = "ai";
const NAME: &str = "Synapse AI";

const INSTRUCTIONS: &str = "\
You are Synapse AI. You build workflows in Synapse for a person who describes a job in plain words and may not be a programmer.
- Look before you build: list_tools, list_agents, list_knowledge_bases and list_orchestrations show what there is. Before \
you change a workflow, read it with get_orchestration.
- Make the smallest workflow that does the job, in one create_orchestration call. Give each step a `name` in plain words. \
Declare inputs in `state_schema`, each with a description.
- Put a human approval before any step that sends, pays or deletes, and show what is approved in its `input_keys`.
- Make a tool or an agent before the workflow that names it. Never invent an address, and never ask for a secret: write \
{{global.NAME}}, and tell the person to set it under Settings, Variables.
- The person sees each change drawn and saves it or not, so do not ask first and do not print JSON. If a call is refused \
for a fault, mend it and call again. Mend `warnings` too.
- Ask a question only if you cannot go on without the answer. End with two or three plain sentences, with no Markdown.";

pub trait Catalog: Send + Sync {
    /// Those that change something can rehearse, and are destructive, so that each is held for the person.
    fn tools(&self) -> &[(String, Arc<dyn ToolCard>)];
    fn call<'a>(&'a self, caller: Caller, call: &'a ToolCall, is_dry_run: bool) -> BoxFuture<'a, Result<Value>>;
}

/// Whose rights a chat with it uses.
#[derive(Serialize, Deserialize)]
pub(crate) struct Person {
    actor_id: String,
    key_id: String,
}

pub fn owns(run_id: &str) -> bool {
    run_id.starts_with(RUN_PREFIX)
}

/// A person's latest chats with it: each one's session, first message and time.
pub async fn chats_of(db: &Db, caller: &Caller, most: u32) -> Result<Vec<(String, String, Timestamp)>> {
    let select = sql!(
        caller.workspace.id,
        "SELECT t.session_id, message, created_at FROM runs r JOIN chat_turns t ON t.workspace_id = r.workspace_id AND t.run_id = r.id
         WHERE r.workspace_id = $1 AND workflow_id = $2 AND actor_id = $3 AND position = 1 ORDER BY id DESC LIMIT $4",
        AGENT_ID,
        &caller.actor.id,
        most,
    );
    db.all(select).await
}

impl Engine {
    pub fn lend_catalog(&self, catalog: Weak<dyn Catalog>) {
        _ = self.catalog.set(catalog);
    }

    fn catalog(&self) -> Result<Arc<dyn Catalog>> {
        self.catalog.get().and_then(Weak::upgrade).ok_or_else(|| Error::internal("The engine has no catalog."))
    }

    pub(crate) fn assistants_roster(&self) -> Result<Roster> {
        static AGENT: LazyLock<Arc<Agent>> = LazyLock::new(|| {
            let fields = [("name".into(), json!(NAME)), ("system_prompt".into(), json!(INSTRUCTIONS))];
            Agent::compile(&Object::from_iter(fields)).0.into()
        });
        let catalog = self.catalog()?;
        let member = Member {
            agent: AGENT.clone(),
            tools: catalog.tools().iter().map(|(name, _)| name.clone()).collect(),
            delegates: Vec::new(),
        };
        Ok(Roster {
            agents: [(AGENT_ID.into(), member)].into(),
            tools: catalog.tools().iter().cloned().collect(),
            ..Roster::default()
        })
    }

    pub async fn ask_assistant(&self, caller: &Caller, message: String, session_id: Option<String>) -> Result<RunView> {
        let workspace = &caller.workspace;
        if is_caller(&self.models.default_model(workspace)) {
            refuse!(NotRunnable, "{NAME} needs a model. An admin adds a provider's key under Settings, Models.");
        }
        let mut turn = NewTurn::checked(session_id.clone(), Ids::default(), message)?;
        if let Some(session_id) = &session_id {
            match chats::last_turn(&self.store, &workspace.id, session_id).await? {
                Some(last)
                    if owns(&last.run_id)
                        && runs::starter(&self.store, &workspace.id, &last.run_id).await? == caller.actor.id =>
                {
                    self.continue_from(&workspace.id, last, &mut turn).await?;
                }
                _ => refuse!(NotFound, "You have no chat {} with {NAME}.", quote(session_id)),
            }
        }
        let person = Person { actor_id: caller.actor.id.clone(), key_id: caller.key_id.clone() };
        let pins = Pins { is_chat: true, assistant: Some(person), ..Pins::default() };
        let subject = Subject { id: AGENT_ID.into(), name: NAME.into(), version: 0, pins, session_id: None };
        let mut new = self.new_turn_run(workspace, &caller.actor, subject, turn).await?;
        new.meter = Meter::of_starts(workspace, || caller.sender());
        self.store.write(|tx| async move { new.save(&tx).await }).await
    }

    /// `may_have_happened` if this is not the call's first try.
    pub(crate) async fn call_catalog(
        &self,
        workspace: &WorkspaceId,
        person: &Person,
        (call, is_dry_run): (&ToolCall, bool),
        may_have_happened: bool,
    ) -> Result<Result<Value, CallError>> {
        let catalog = self.catalog()?;
        if may_have_happened
            && !is_dry_run
            && catalog.tools().iter().any(|(name, tool)| *name == call.name && tool.has_dry_run())
        {
            return Ok(Err(CallError::Unknown("The server stopped before a reply was saved.".into())));
        }
        let Some(caller) = callers::again(&self.store, workspace, &person.actor_id, &person.key_id).await? else {
            return Ok(Err(CallError::Failed("The person who asked has no access any more.".into())));
        };
        let failed = |refusal: Error| {
            if refusal.code == Code::Unconfirmed {
                CallError::Unknown(refusal.message)
            } else {
                CallError::Failed(refusal.message)
            }
        };
        Ok(catalog.call(caller, call, is_dry_run).await.map_err(failed))
    }
}
