//! The three ways to define an operation. What a kind of operation must always do is done here, so none can forget.

use std::sync::Arc;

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
use synapse_store::{Store, Tx, WorkspaceId};

use crate::confirm::{self, Deletable};
use crate::{arguments, schema};

/// How often an edit starts over when others keep saving first.
const EDIT_TRIES: usize = 100;

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Door {
    Mcp,
    /// The HTTP API, which the command line uses too.
    Api,
    /// The server itself, as it starts.
    Server,
}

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
    /// An upper bound, also for clients that print JSON with spaces.
    pub(crate) fn chars(&self) -> usize {
        json::byte_size(self) * 11 / 10
    }
}

#[derive(Clone)]
pub(crate) struct Call {
    pub(crate) engine: Arc<Engine>,
    pub(crate) caller: Caller,
    pub(crate) door: Door,
}

impl Call {
    pub(crate) fn store(&self) -> &Store {
        &self.engine.store
    }

    pub(crate) fn workspace(&self) -> &WorkspaceId {
        &self.caller.workspace.id
    }

    /// Commits `change` and its audit row together, under the workspace's lock.
    pub(crate) async fn commit<T: Send + 'static>(&self, action: &'static str, change: Change<T>) -> Result<T> {
        let (caller, door) = (self.caller.clone(), self.door);
        let workspace = change.workspace.unwrap_or_else(|| caller.workspace.id.clone());
        let work = move |tx: Tx| async move {
            workspaces::lock(&tx, &workspace).await?;
            let (result, target) = (change.work)(tx.clone()).await?;
            if !target.is_null() {
                audit::record(&tx, &workspace, &caller, action, json!({"via": door, "target": target})).await?;
            }
            Ok(result)
        };
        self.store().write(work).await
    }
}

type Work<T> = Box<dyn FnOnce(Tx) -> BoxFuture<'static, Result<(T, Value)>> + Send>;

/// A checked change that has yet to be committed.
pub(crate) struct Change<T> {
    work: Work<T>,
    workspace: Option<WorkspaceId>,
}

impl<T> Change<T> {
    /// `work` returns the result, and what was changed for the audit log: null if nothing was.
    pub(crate) fn new<F>(work: impl FnOnce(Tx) -> F + Send + 'static) -> Self
    where
        F: Future<Output = Result<(T, Value)>> + Send + 'static,
    {
        Self { work: Box::new(|tx| work(tx).boxed()), workspace: None }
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
    pub(crate) over_mcp: bool,
    /// Arguments that are accepted, but not advertised.
    pub(crate) also_takes: &'static [&'static str],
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
        self.handled::<A, R>(Box::new(move |call, given| handler(call, given).boxed()))
    }

    /// A delete, which takes two calls.
    pub(crate) fn deletes<D: Deletable>(self) -> Operation {
        let name = self.name;
        let handler = move |call, given| async move { to_json(confirm::delete::<D>(call, name, given).await?) }.boxed();
        self.handled::<confirm::Arguments<D>, confirm::Outcome>(Box::new(handler))
    }

    fn handled<A: JsonSchema, R: JsonSchema>(self, handler: Handler) -> Operation {
        let signature = Signature {
            name: self.name.into(),
            description: self.description.into(),
            effect: self.effect,
            input_schema: schema::of_arguments::<A>().into(),
            output_schema: Some(schema::of_result::<R>().into()),
        };
        Operation { signature, role: self.role, over_mcp: true, also_takes: &[], handler }
    }
}

impl Operation {
    pub(crate) fn not_over_mcp(self) -> Self {
        Self { over_mcp: false, ..self }
    }

    pub(crate) fn also_taking(self, also_takes: &'static [&'static str]) -> Self {
        Self { also_takes, ..self }
    }
}

pub(crate) fn to_json(result: impl Serialize) -> Result<Value> {
    serde_json::to_value(result).map_err(Error::internal)
}
