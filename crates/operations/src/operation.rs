//! The three ways to define an operation. What a kind of operation must always do is done here, so none can forget.

use std::convert::Infallible;
use std::sync::{Arc, LazyLock};

use futures::FutureExt;
use futures::future::BoxFuture;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use synapse_accounts::{Caller, Role, audit, workspaces};
use synapse_base::json::{self, Object};
use synapse_base::{Code, Error, Result};
use synapse_engine::Engine;
use synapse_memory::{FixedIds, Memory};
use synapse_store::{Store, Tx, WorkspaceId};

use crate::arguments::{self, Others};
use crate::assistant::{self, DryRun};
use crate::confirm::{self, Deletable};
use crate::replacing::Watch;
use crate::{MemorySettings, Transport, schema};

/// How often an edit starts over when others keep saving first.
const EDIT_TRIES: usize = 100;

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Effect {
    Reads,
    Writes,
    Replaces,
    Deletes,
}

/// What a client is told of an operation.
#[derive(Debug, Clone, Serialize)]
pub struct Signature {
    pub name: String,
    pub description: String,
    pub effect: Effect,
    pub input_schema: Arc<Object>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output_schema: Option<Arc<Object>>,
}

impl Signature {
    pub(crate) fn of<A: JsonSchema, R: JsonSchema>(name: &str, description: &str, effect: Effect) -> Self {
        let (input_schema, output_schema) = (schema::of_arguments::<A>().into(), Some(schema::of_result::<R>().into()));
        Self { name: name.into(), description: description.into(), effect, input_schema, output_schema }
    }

    /// Without the arguments that the connection's headers fix, so that a model is not tempted to send them.
    pub(crate) fn under(&self, pins: &FixedIds) -> Self {
        let mut signature = self.clone();
        for fixed in ["user_id", "customer_id"].into_iter().filter(|name| pins.fixes(name)) {
            Arc::make_mut(&mut signature.input_schema)["properties"].as_object_mut().map(|all| all.shift_remove(fixed));
        }
        signature
    }

    /// The tool list has no room to spell out every result. The plain API's listing does.
    pub(crate) fn with_any_result(mut self, is_brief: bool) -> Self {
        static ANY_OBJECT: LazyLock<Arc<Object>> = LazyLock::new(|| {
            Object::from_iter([("type".into(), "object".into()), ("properties".into(), Object::new().into())]).into()
        });
        if is_brief {
            self.output_schema = Some(ANY_OBJECT.clone());
        }
        self
    }

    /// The field of `result` that is not of its declared type. Debug builds ask, so every test checks the schemas.
    pub(crate) fn misfit(&self, result: &Value) -> Option<String> {
        let validator = jsonschema::validator_for(&json!(self.output_schema)).expect("a result has a schema");
        validator.validate(result).err().map(|fault| fault.instance_path().to_string())
    }

    /// An upper bound, also for clients that print JSON with spaces.
    pub(crate) fn chars(&self) -> usize {
        let text = json::to_text(self);
        text.len() + text.matches("\":").count() + text.matches(",\"").count()
    }
}

/// Who calls, and how.
#[derive(Clone)]
pub struct RequestContext {
    pub caller: Caller,
    pub door: Transport,
    pub pins: FixedIds,
}

#[derive(Clone)]
pub(crate) struct Call {
    pub(crate) engine: Arc<Engine>,
    pub(crate) catalog: Arc<[Operation]>,
    pub(crate) memory: Arc<Memory>,
    pub(crate) memory_settings: MemorySettings,
    pub(crate) caller: Caller,
    pub(crate) door: Transport,
    pub(crate) pins: FixedIds,
    pub(crate) rehearsal: Option<DryRun>,
    /// For a person in the console, who is asked before anything is replaced.
    pub(crate) watch: Option<Arc<Watch>>,
}

impl Call {
    pub(crate) fn store(&self) -> &Store {
        &self.engine.store
    }

    pub(crate) fn workspace(&self) -> &WorkspaceId {
        &self.caller.workspace.id
    }

    /// Commits `change` and its audit row together, under the workspace's lock.
    pub(crate) async fn commit<T: Send + 'static>(&self, action: &'static str, mut change: Change<T>) -> Result<T> {
        let caller = self.caller.clone();
        let workspace = change.workspace.unwrap_or_else(|| caller.workspace.id.clone());
        if let Some(watch) = self.watch.clone() {
            change.work = watch.over(action, workspace.clone(), change.work);
        }
        if let Some(rehearsal) = &self.rehearsal {
            return self.try_and_undo(workspace, change.work, rehearsal.clone()).await;
        }
        let work = move |tx: Tx| async move {
            workspaces::lock(&tx, &workspace).await?;
            let (result, target) = (change.work)(tx.clone()).await?;
            if !target.is_null() {
                // The operator's own log keeps what they did elsewhere, also once that workspace is gone.
                if caller.role == Role::Operator && workspace != caller.workspace.id && target.is_object() {
                    let mut elsewhere = target.clone();
                    elsewhere["workspace"] = workspaces::get(&tx, &workspace).await?.name.into();
                    audit::record(&tx, &caller.workspace.id, &caller, action, elsewhere).await?;
                }
                audit::record(&tx, &workspace, &caller, action, target).await?;
            }
            Ok(result)
        };
        let mut result = self.store().write(work).await?;
        if let Some(tell_of_leftovers) = change.tell_of_leftovers
            && !self.store().finish_scrubbing().await
        {
            tell_of_leftovers(&mut result);
        }
        Ok(result)
    }

    async fn try_and_undo<T: Send + 'static>(
        &self,
        workspace: WorkspaceId,
        work: Work<T>,
        rehearsal: DryRun,
    ) -> Result<T> {
        let (keep, kept) = tokio::sync::oneshot::channel();
        let undone = self.store().write(move |tx| async move {
            workspaces::lock(&tx, &workspace).await?;
            let (result, target) = work(tx.clone()).await?;
            let change = assistant::before_and_after(&tx, &workspace, &target).await?;
            *rehearsal.lock() = change;
            _ = keep.send(result);
            Err::<Infallible, _>(Error::internal("A rehearsal is never committed."))
        });
        let Err(refusal) = undone.await;
        kept.await.map_err(|_| refusal)
    }
}

pub(crate) type Work<T> = Box<dyn FnOnce(Tx) -> BoxFuture<'static, Result<(T, Value)>> + Send>;

/// A checked change that has yet to be committed.
pub(crate) struct Change<T> {
    work: Work<T>,
    workspace: Option<WorkspaceId>,
    tell_of_leftovers: Option<fn(&mut T)>,
}

impl<T> Change<T> {
    /// `work` returns the result, and what was changed for the audit log: null if nothing was.
    pub(crate) fn new<F>(work: impl FnOnce(Tx) -> F + Send + 'static) -> Self
    where
        F: Future<Output = Result<(T, Value)>> + Send + 'static,
    {
        Self { work: Box::new(|tx| work(tx).boxed()), workspace: None, tell_of_leftovers: None }
    }

    /// For a call that turns out to be a preview.
    pub(crate) fn none(result: T) -> Self
    where
        T: Send + 'static,
    {
        Self::new(|_| async { Ok((result, Value::Null)) })
    }

    /// The same change, which is made only if `check` passes in its transaction.
    pub(crate) fn after<F>(self, check: impl FnOnce(Tx) -> F + Send + 'static) -> Self
    where
        T: 'static,
        F: Future<Output = Result<()>> + Send,
    {
        let work = self.work;
        let checked = move |tx: Tx| async move {
            check(tx.clone()).await?;
            work(tx).await
        };
        Self { work: Box::new(|tx| checked(tx).boxed()), ..self }
    }

    /// For a change that erases text. Its result waits until that has left the files, or else is made to say so.
    pub(crate) fn erasing(self, tell_of_leftovers: fn(&mut T)) -> Self {
        Self { tell_of_leftovers: Some(tell_of_leftovers), ..self }
    }

    /// For the operator's changes to another workspace than their own.
    pub(crate) fn within(self, workspace: WorkspaceId) -> Self {
        Self { workspace: Some(workspace), ..self }
    }
}

type Handler = Box<dyn Fn(Call, Object) -> BoxFuture<'static, Result<Value>> + Send + Sync>;

pub(crate) struct Operation {
    pub(crate) signature: Signature,
    pub(crate) role: Role,
    doors: &'static [Transport],
    /// All that it changes, it changes in the pipeline's commit.
    is_a_change: bool,
    /// A key of the `memory` role may call it, though that role is below all others.
    pub(crate) is_memory: bool,
    /// It is there only while the workspace has knowledge on.
    pub(crate) is_knowledge: bool,
    /// It counts toward a plan's searches.
    pub(crate) is_a_search: bool,
    /// It is for someone who signed in with their password. A key must not make what would outlive it.
    needs_a_person: bool,
    /// Its request may be as large as a document.
    pub(crate) takes_a_document: bool,
    /// It moves a run, and waits for it to pause or end.
    pub(crate) waits_for_a_run: bool,
    /// Its output schema is in the MCP tool list, and not only in the API's.
    pub(crate) shows_its_result: bool,
    pub(crate) others: Others,
    pub(crate) handler: Handler,
}

/// The first half of a row of the catalog.
pub(crate) struct Definition {
    name: &'static str,
    role: Role,
    effect: Effect,
    description: &'static str,
}

pub(crate) fn define(name: &'static str, role: Role, effect: Effect, description: &'static str) -> Definition {
    Definition { name, role, effect, description }
}

impl Definition {
    /// A read, or an act on a run, which records its own actor.
    pub(crate) fn calls<A, R, F>(self, function: fn(Call, A) -> F) -> Operation
    where
        A: DeserializeOwned + JsonSchema + Send + 'static,
        R: Serialize + JsonSchema,
        F: Future<Output = Result<R>> + Send + 'static,
    {
        self.handled::<A, R>(Box::new(move |call, given| {
            async move { to_json(function(call, arguments::read(given)?).await?) }.boxed()
        }))
    }

    /// A build: `prepare` checks it, and the pipeline commits it with its audit row.
    /// If another change came between the two, it is prepared again.
    pub(crate) fn changes<A, R, F>(self, prepare: fn(Call, A) -> F) -> Operation
    where
        A: DeserializeOwned + JsonSchema + Send + 'static,
        R: Serialize + JsonSchema + Send + 'static,
        F: Future<Output = Result<Change<R>>> + Send + 'static,
    {
        let name = self.name;
        let handler = move |call: Call, given: Object| async move {
            let mut tries = 0;
            loop {
                tries += 1;
                let change = prepare(call.clone(), arguments::read(given.clone())?).await?;
                match call.commit(name, change).await {
                    Err(error) if error.code == Code::VersionConflict && tries < EDIT_TRIES => {}
                    settled => return to_json(settled?),
                }
            }
        };
        Operation {
            is_a_change: true,
            ..self.handled::<A, R>(Box::new(move |call, given| handler(call, given).boxed()))
        }
    }

    /// A delete, which takes two calls.
    pub(crate) fn deletes<D: Deletable>(self) -> Operation {
        let name = self.name;
        let handler = move |call, given| async move { to_json(confirm::delete::<D>(call, name, given).await?) }.boxed();
        self.handled::<confirm::Arguments<D>, confirm::Outcome>(Box::new(handler))
    }

    fn handled<A: JsonSchema, R: JsonSchema>(self, handler: Handler) -> Operation {
        let signature = Signature::of::<A, R>(self.name, self.description, self.effect);
        Operation {
            signature,
            role: self.role,
            doors: &[Transport::Mcp, Transport::Api, Transport::Cli, Transport::Console],
            is_a_change: false,
            is_memory: false,
            is_knowledge: false,
            is_a_search: false,
            needs_a_person: false,
            takes_a_document: false,
            waits_for_a_run: false,
            shows_its_result: false,
            others: Others::NONE,
            handler,
        }
    }
}

impl Operation {
    pub(crate) fn not_over_mcp(self) -> Self {
        Self { doors: &[Transport::Api, Transport::Cli, Transport::Console, Transport::Server], ..self }
    }

    pub(crate) fn only_in_the_console(self) -> Self {
        Self { doors: &[Transport::Console], ..self }
    }

    /// The assistant has those MCP tools that only look, or that can be rehearsed. So it neither runs nor deletes.
    pub(crate) fn is_at(&self, door: Transport) -> bool {
        match door {
            Transport::Assistant => self.is_at(Transport::Mcp) && (self.is_a_change || self.role == Role::Viewer),
            door => self.doors.contains(&door),
        }
    }

    pub(crate) fn also_taking(self, names: &'static [&'static str]) -> Self {
        Self { others: Others::Taken(names), ..self }
    }

    pub(crate) fn showing_its_result(self) -> Self {
        Self { shows_its_result: true, ..self }
    }

    pub(crate) fn waiting_for_a_run(self) -> Self {
        Self { waits_for_a_run: true, ..self }
    }

    pub(crate) fn knowledge(self) -> Self {
        Self { is_knowledge: true, ..self }
    }

    pub(crate) fn taking_a_document(self) -> Self {
        Self { takes_a_document: true, ..self }
    }

    pub(crate) fn is_for(&self, caller: &Caller) -> bool {
        self.allows(caller) && (caller.workspace.has_knowledge || !self.is_knowledge)
    }

    pub(crate) fn search(self) -> Self {
        Self { is_a_search: true, ..self.knowledge() }
    }

    pub(crate) fn in_person(self) -> Self {
        Self { needs_a_person: true, ..self.only_in_the_console() }
    }

    pub(crate) fn memory_tool(self) -> Self {
        Self {
            doors: &[Transport::Mcp, Transport::MemoryMcp, Transport::Api, Transport::Cli, Transport::Console],
            is_memory: true,
            ..self.showing_its_result()
        }
    }

    pub(crate) fn memory_route(self) -> Self {
        Self { is_memory: true, others: Others::IgnoredUnlessIds, ..self.not_over_mcp() }
    }

    pub(crate) fn allows(&self, caller: &Caller) -> bool {
        let has_the_role = caller.role >= self.role || (self.is_memory && caller.role == Role::Memory);
        has_the_role && caller.is_granted(&self.signature.name) && (caller.is_in_person() || !self.needs_a_person)
    }
}

pub(crate) fn to_json(result: impl Serialize) -> Result<Value> {
    serde_json::to_value(result).map_err(Error::internal)
}
