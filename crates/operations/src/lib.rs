//! The catalog of operations, and the one pipeline that runs them.
//!
//! An operation is defined once, in [`catalog`]: its name, description, argument and result types, least role and
//! effect. Every door lists and calls operations through [`Operations`], and decides nothing itself.

mod arguments;
mod assistant;
mod attended;
mod catalog;
mod confirm;
mod content;
mod door;
mod following;
mod gateway;
mod links;
mod listing;
mod memory_tools;
mod oauth;
mod offered;
mod operation;
mod operator;
mod paging;
mod replacing;
mod schema;
mod sessions;
mod size;

use std::sync::Arc;

use serde_json::Value;
use synapse_accounts::meters::Meter;
use synapse_accounts::tokens::ACCESS_PREFIX;
use synapse_accounts::{Caller, Role, callers};
use synapse_base::ids::time_of;
use synapse_base::json::Object;
use synapse_base::words::{quote, suggest};
use synapse_base::{Code, Error, Result, refuse};
use synapse_engine::webhooks::Webhook;
use synapse_engine::{Engine, knowledge, workflows};
use synapse_memory::Memory;
use synapse_telemetry::metrics::CALLS;
use synapse_workflow::machine::ToolCard;
use tracing::Instrument;

pub use attended::{Abilities, Attended, Forms, Responses, Task, TaskState};
pub use catalog::INSTRUCTIONS;
pub use following::{Following, News};
pub use gateway::{Gateway, GatewaySettings};

pub use door::{MCP_PATH, MEMORY_MCP_PATH, Transport};
pub use listing::{Entry, ToolPage, signatures};
pub use memory_tools::{MEMORY_INSTRUCTIONS, MemorySettings};
pub use oauth::{Denial, TokenRequest};
use operation::{Call, Operation};
pub use operation::{Effect, RequestContext, Signature};
pub use replacing::{Existing, Sent};
pub use sessions::SESSION_LIFE;
pub use synapse_engine::keyed_providers;

pub const WEBHOOKS_PATH: &str = "/hooks";
pub const APP_CALLBACK_PATH: &str = "/apps/callback";

pub struct Operations {
    engine: Arc<Engine>,
    memory: Arc<Memory>,
    memory_settings: MemorySettings,
    catalog: Arc<[Operation]>,
    assistants_tools: Vec<(String, Arc<dyn ToolCard>)>,
}

impl Operations {
    pub fn new(engine: Arc<Engine>, memory: Arc<Memory>, memory_settings: MemorySettings) -> Arc<Self> {
        let catalog = catalog::all();
        let operations = Arc::new(Self {
            assistants_tools: assistant::tools_among(&catalog),
            engine,
            memory,
            memory_settings,
            catalog: catalog.into(),
        });
        operations.engine.lend_catalog(Arc::<Self>::downgrade(&operations));
        operations
    }

    /// With no slash at its end.
    pub fn public_url(&self) -> &str {
        &self.engine.public_url
    }

    pub fn allows(&self, visit: &RequestContext, name: &str) -> bool {
        self.at(visit.door).any(|operation| operation.signature.name == name && operation.is_for(&visit.caller))
    }

    pub async fn embeddings_status(&self) -> &'static str {
        match self.memory.embeddings_status().await {
            "ready" if self.engine.knowledge.is_indexing().await => "loading",
            status => status,
        }
    }

    /// Whether the visitor may send a request as large as a document: to the operation `name`, or with none to any.
    pub fn takes_a_document(&self, visit: &RequestContext, name: Option<&str>) -> bool {
        let mut taking =
            self.at(visit.door).filter(|operation| operation.takes_a_document && operation.is_for(&visit.caller));
        taking.any(|operation| name.is_none_or(|name| operation.signature.name == name))
    }

    pub async fn authenticate(&self, secret: &str, door: Transport) -> Result<Caller> {
        let found = match secret.starts_with(ACCESS_PREFIX) {
            true => callers::by_token(&self.engine.store, secret, door.resource().unwrap_or_default()).await,
            false => callers::by_key(&self.engine.store, secret).await,
        };
        found.map_err(without_internals)
    }

    pub async fn webhook(&self, secret: &str) -> Result<Webhook> {
        self.engine.webhook(secret).await.map_err(without_internals)
    }

    /// Returns the run's id.
    pub async fn start_by_webhook(&self, hook: Webhook, body: String, delivery_id: Option<&str>) -> Result<String> {
        self.engine.start_by_webhook(hook, body, delivery_id).await.map_err(without_internals)
    }

    /// The pipeline: find the operation, check the role, read the arguments, do it.
    /// Confirming a delete and auditing a change are part of how such operations are built; see [`Operation`].
    pub async fn call(&self, visit: RequestContext, name: &str, arguments: Object) -> Result<Value> {
        self.call_as(self.call_by(visit), name, arguments).await
    }

    async fn call_as(&self, call: Call, name: &str, arguments: Object) -> Result<Value> {
        let (via, known) = (call.door.name(), self.catalog.iter().any(|operation| operation.signature.name == name));
        // The names of offered workflows, and of what is no operation, are users' text.
        let operation = if known { name } else { "other" };
        let run_id =
            arguments.get("run_id").and_then(Value::as_str).filter(|id| id.len() < 64 && time_of(id).is_some());
        let span = tracing::error_span!("call", operation, via, run_id);
        let span = synapse_telemetry::in_trace_of(run_id.unwrap_or_default(), span);
        let result = Box::pin(self.carry_out(call, name, arguments)).instrument(span).await;
        CALLS.with_label_values(&[via, result.as_ref().map_or_else(|error| error.code.name(), |_| "ok")]).inc();
        result
    }

    async fn carry_out(&self, call: Call, name: &str, arguments: Object) -> Result<Value> {
        let result = match self.at(call.door).find(|operation| operation.signature.name == name) {
            Some(operation) if !operation.allows(&call.caller) => Err(forbidden(&call.caller, operation.role, name)),
            Some(operation) => {
                if operation.is_knowledge {
                    knowledge::ensure_on(&call.caller.workspace)?;
                }
                let arguments = arguments::tidy(&operation.signature, operation.others, arguments)?;
                if operation.is_a_search
                    && let Some(meter) = Meter::of_searches(&call.caller.workspace, || call.caller.sender())
                {
                    call.store().write(|tx| async move { meter.count(&tx).await }).await?;
                }
                let result = (operation.handler)(call, arguments).await;
                result.inspect(|result| debug_assert_eq!(operation.signature.misfit(result), None, "{name}: {result}"))
            }
            None => self.call_offered(call, name, arguments).await,
        };
        result.map_err(without_internals)
    }

    /// Follows a run from its start, or with `from_now` from where it stands.
    pub async fn follow(&self, visit: RequestContext, run_id: &str, from_now: bool) -> Result<Following> {
        let call = self.call_by(visit);
        if call.caller.role < Role::Viewer {
            return Err(forbidden(&call.caller, Role::Viewer, "Following a run"));
        }
        let found = async {
            catalog::runs::ensure_visible(&call, run_id).await?;
            self.engine.run(call.workspace(), run_id).await
        };
        let head = found.await.map_err(without_internals)?.head;
        let seen = if from_now { head.history_length } else { 0 };
        Ok(Following { follower: self.engine.follow(call.workspace(), run_id, seen), seen })
    }

    fn call_by(&self, RequestContext { caller, door, pins }: RequestContext) -> Call {
        Call {
            engine: self.engine.clone(),
            catalog: self.catalog.clone(),
            memory: self.memory.clone(),
            memory_settings: self.memory_settings,
            caller: Caller { via: door.name(), ..caller },
            door,
            pins,
            rehearsal: None,
            watch: None,
        }
    }

    async fn call_offered(&self, call: Call, name: &str, arguments: Object) -> Result<Value> {
        let offered = workflows::offered_as(call.store(), call.workspace(), name).await?;
        let Some(workflow) = offered.filter(|_| !matches!(call.door, Transport::MemoryMcp | Transport::Assistant))
        else {
            let allowed = self.at(call.door).filter(|operation| operation.is_for(&call.caller));
            let hint = suggest(name, allowed.map(|operation| operation.signature.name.as_str()));
            refuse!(NotFound, "There is no tool {}.{hint} List the tools to see what there is.", quote(name));
        };
        if call.caller.role < offered::ROLE || !call.caller.is_granted(&workflow.id) {
            return Err(forbidden(&call.caller, offered::ROLE, name));
        }
        offered::run(call, workflow, arguments).await
    }

    fn at(&self, door: Transport) -> impl Iterator<Item = &Operation> {
        self.catalog.iter().filter(move |operation| operation.is_at(door))
    }
}

fn forbidden(caller: &Caller, least: Role, name: &str) -> Error {
    let (role, is_an_app) = (caller.role, caller.granted.is_some());
    let message = match role >= least {
        true if is_an_app => format!("This app was not granted {name}. An admin can connect it again with that tool."),
        true => format!("{name} is for someone who signed in with their password."),
        false if is_an_app || caller.is_in_person() => {
            format!("{name} needs the role {least}, and you have {role}. Ask an admin for that role.")
        }
        false => {
            format!("{name} needs the role {least}, and this key has {role}. Ask the owner for a key with that role.")
        }
    };
    Error::new(Code::Forbidden, message)
}

/// A tool's result as the text that a model reads. It is cut first if it is too large.
pub fn result_text(tool: &str, result: &mut Value) -> String {
    match result["result"].as_str().filter(|_| memory_tools::NAMES.contains(&tool)) {
        Some(prose) => prose.into(),
        None => size::fit(tool, result),
    }
}

/// The cause of a fault in the server goes to its log, not to the caller.
fn without_internals(error: Error) -> Error {
    if error.code != Code::Internal {
        return error;
    }
    tracing::error!("{error}");
    Error::new(
        Code::Internal,
        "The server met a fault of its own. Its log has the cause; try again, or tell its operator.",
    )
}
