//! The catalog as Synapse AI's tools, and the operations by which the console talks to it.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use synapse_accounts::Caller;
use synapse_base::Result;
use synapse_base::conversation::ToolSpec;
use synapse_base::json::Object;
use synapse_base::words::shorten;
use synapse_engine::assistant::{self, Catalog};
use synapse_engine::workflows;
use synapse_memory::FixedIds;
use synapse_store::{Db, WorkspaceId};
use synapse_workflow::format::agent::Risk;
use synapse_workflow::machine::{ToolCall, ToolCard};

use crate::catalog::administration::Page;
use crate::catalog::chat_result::ChatOrRun;
use crate::catalog::memories::Nothing;
use crate::operation::{Call, Operation};
use crate::replacing::Watch;
use crate::{Effect, Operations, RequestContext, Signature, Transport, size};

const CHATS_SHOWN: u32 = 20;
const VERSION: &str = "expected_version";

/// A call under one is carried out and rolled back. It is left with the workflow before and after, if one was changed.
pub(crate) type DryRun = Arc<Mutex<Value>>;

pub(crate) async fn before_and_after(db: &Db, workspace: &WorkspaceId, target: &Value) -> Result<Value> {
    let (Some("orchestration"), Some(id), Some(version)) =
        (target["type"].as_str(), target["id"].as_str(), target["version"].as_u64())
    else {
        return Ok(Value::Null);
    };
    let version = version as u32;
    let before = if version > 1 { Some(workflows::document(db, workspace, id, version - 1).await?) } else { None };
    Ok(json!({"before": before, "after": workflows::document(db, workspace, id, version).await?}))
}

impl ToolCard for Signature {
    fn spec(&self) -> ToolSpec {
        let mut input_schema = (*self.input_schema).clone();
        if input_schema["properties"][VERSION].is_object() {
            input_schema["required"].as_array_mut().into_iter().for_each(|required| required.push(VERSION.into()));
        }
        ToolSpec { name: self.name.clone(), description: self.description.clone(), input_schema }
    }

    fn risks(&self) -> Vec<Risk> {
        Vec::from_iter(self.has_dry_run().then_some(Risk::Destructive))
    }

    /// The pipeline checks the rest. With the version, a yes saves just what was shown.
    fn check(&self, arguments: &Object) -> Result<(), String> {
        if self.input_schema["properties"][VERSION].is_object() && arguments.get(VERSION).is_none_or(Value::is_null) {
            return Err(format!("Give `{VERSION}`: the `version` that you last read or saved."));
        }
        Ok(())
    }

    fn has_dry_run(&self) -> bool {
        self.effect != Effect::Reads
    }
}

pub(crate) fn tools_among(catalog: &[Operation]) -> Vec<(String, Arc<dyn ToolCard>)> {
    let own = catalog.iter().filter(|operation| operation.is_at(Transport::Assistant));
    own.map(|operation| (operation.signature.name.clone(), Arc::new(operation.signature.clone()) as _)).collect()
}

impl Catalog for Operations {
    fn tools(&self) -> &[(String, Arc<dyn ToolCard>)] {
        &self.assistants_tools
    }

    fn call<'a>(&'a self, caller: Caller, call: &'a ToolCall, is_dry_run: bool) -> BoxFuture<'a, Result<Value>> {
        let visit = RequestContext { caller, door: Transport::Assistant, pins: FixedIds::default() };
        let as_caller = Call { rehearsal: is_dry_run.then(DryRun::default), ..self.call_by(visit) };
        let called = async move {
            let mut result = self.carry_out(as_caller, &call.name, call.arguments.clone()).await?;
            size::fit(&call.name, &mut result);
            Ok(result)
        };
        called.boxed()
    }
}

impl Operations {
    /// What one of the assistant's calls would do now: its `result`, what it `replaces`, and the workflow `before` and
    /// `after`.
    pub async fn rehearse(&self, visit: RequestContext, name: &str, arguments: Object) -> Result<Value> {
        let rehearsal = DryRun::default();
        let watch = Watch::new(&arguments, None);
        let call = self.call_by(RequestContext { door: Transport::Assistant, ..visit });
        let call = Call { rehearsal: Some(rehearsal.clone()), watch: Some(watch.clone()), ..call };
        let result = self.carry_out(call, name, arguments).await?;
        let mut preview = rehearsal.lock().take();
        preview["result"] = result;
        preview["replaces"] = json!(watch.take_found());
        Ok(preview)
    }
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Ask {
    message: String,
    session_id: Option<String>,
}

pub(crate) async fn ask(call: Call, Ask { message, session_id }: Ask) -> Result<ChatOrRun> {
    Ok(call.engine.ask_assistant(&call.caller, message, session_id).await?.into())
}

pub(crate) async fn list_chats(call: Call, _: Nothing) -> Result<Page> {
    let chats = assistant::chats_of(call.store(), &call.caller, CHATS_SHOWN).await?.into_iter();
    Ok(Page::whole(
        chats.map(|(id, message, at)| json!({"id": id, "message": shorten(&message, 120), "at": at.to_string()})),
    ))
}
