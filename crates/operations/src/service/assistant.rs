//! The catalog as the tools of Synapse AI, and the preview of a call that it proposes.

use std::sync::Arc;

use futures::future::BoxFuture;
use serde::Serialize;
use serde_json::Value;
use synapse_accounts::Caller;
use synapse_base::Result;
use synapse_base::conversation::ToolSpec;
use synapse_base::json::{self, Object};
use synapse_chats::assistant::Catalog;
use synapse_workflow::format::agent::Risk;
use synapse_workflow::machine::{PinnedTool, ToolCall};

use super::Operations;
use super::calls::call_by_name;
use crate::pipeline::{DryRun, Effect, Existing, ReplaceGuard, RequestContext, Signature, Transport, cutting};

/// The assistant must give these arguments of a change, so that a yes saves exactly what the person was shown.
const VERSION_ARGUMENTS: [&str; 2] = ["expected_version", "version"];

/// What one of the assistant's calls would do if it were made now.
#[derive(Serialize)]
pub struct DryRunPreview {
    /// The JSON that the operation would return.
    pub result: Value,
    pub replaces: Vec<Existing>,
    /// The document of the workflow that the call changes. A new workflow has none.
    pub before: Option<Object>,
    /// The document that the call saves, if it saves a workflow.
    pub after: Option<Object>,
}

impl DryRunPreview {
    pub fn warnings(&self) -> Vec<String> {
        json::items(&self.result["warnings"]).map(json::plain).collect()
    }

    /// Whether the call would save a workflow's draft, which is not live.
    pub fn saves_a_draft(&self) -> bool {
        self.result["draft"] == true
    }

    /// The version that the call would save, if the thing has versions.
    pub fn version(&self) -> Option<u64> {
        self.result["version"].as_u64()
    }
}

impl Operations {
    /// Makes a call as the assistant would, in a transaction that is rolled back.
    pub async fn dry_run(&self, context: &RequestContext, name: &str, arguments: Object) -> Result<DryRunPreview> {
        let dry_run = Arc::new(DryRun::default());
        let guard = Arc::new(ReplaceGuard::for_a_dry_run());
        let mut context =
            self.operation_context(&RequestContext { transport: Transport::Assistant, ..context.clone() });
        context.dry_run = Some(dry_run.clone());
        context.replace_guard = Some(guard.clone());
        let result = Box::pin(call_by_name(context, name, arguments)).await?;
        let mut preview = DryRunPreview { result, replaces: guard.things_to_ask_about(), before: None, after: None };
        if let Some(changed) = dry_run.changed_workflow.lock().take() {
            preview.before = changed.before;
            preview.after = Some(changed.after);
        }
        Ok(preview)
    }
}

pub(super) type NamedTool = (String, Arc<dyn PinnedTool>);

impl Catalog for Operations {
    fn tools(&self) -> &[NamedTool] {
        self.assistant_tools.get_or_init(|| {
            let mut tools: Vec<NamedTool> = Vec::new();
            for operation in self.catalog.iter() {
                if operation.spec().is_served_over(Transport::Assistant) {
                    let signature = operation.signature();
                    tools.push((signature.name.clone(), Arc::new(AssistantTool(signature))));
                }
            }
            tools
        })
    }

    fn call<'a>(&'a self, caller: Caller, call: &'a ToolCall, is_dry_run: bool) -> BoxFuture<'a, Result<Value>> {
        let mut context = self.operation_context(&RequestContext::new(caller, Transport::Assistant));
        if is_dry_run {
            context.dry_run = Some(Arc::default());
        }
        Box::pin(async move {
            let mut result = call_by_name(context, &call.name, call.arguments.clone()).await?;
            cutting::cut_to_fit(&call.name, &mut result);
            Ok(result)
        })
    }
}

#[derive(Debug)]
struct AssistantTool(&'static Signature);

impl AssistantTool {
    fn version_argument(&self) -> Option<&'static str> {
        let takes = |name: &&str| self.0.input_schema["properties"][name].is_object();
        VERSION_ARGUMENTS.into_iter().find(takes).filter(|_| self.has_dry_run())
    }
}

impl PinnedTool for AssistantTool {
    fn spec(&self) -> ToolSpec {
        let mut input_schema = Object::clone(&self.0.input_schema);
        if let Some(name) = self.version_argument()
            && let Some(Value::Array(required)) = input_schema.get_mut("required")
            && !required.contains(&name.into())
        {
            required.push(name.into());
        }
        ToolSpec { name: self.0.name.clone(), description: self.0.description.clone(), input_schema }
    }

    fn digest(&self) -> String {
        self.0.name.clone()
    }

    fn risks(&self) -> Vec<Risk> {
        if self.has_dry_run() { vec![Risk::Destructive] } else { Vec::new() }
    }

    /// The pipeline checks the other arguments.
    fn check(&self, arguments: &Object) -> Result<(), String> {
        if let Some(name) = self.version_argument()
            && arguments.get(name).is_none_or(Value::is_null)
        {
            return Err(format!("Give `{name}`: the `version` that you last read or saved."));
        }
        Ok(())
    }

    fn has_dry_run(&self) -> bool {
        self.0.effect != Effect::Reads
    }
}
