//! Calling an operation, with its types or with JSON. Both ways take the same steps, which are in [`check_and_run`].

use std::collections::HashSet;
use std::sync::Arc;

use futures::future::BoxFuture;
use serde_json::Value;
use synapse_accounts::meters::Meter;
use synapse_base::ids::time_of;
use synapse_base::json::Object;
use synapse_base::words::{quote, suggest};
use synapse_base::{Code, Error, Result};
use synapse_definitions::{bases, workflows};
use synapse_telemetry::metrics::CALLS;
use tracing::{Instrument, Span};

use super::Operations;
use crate::catalog::offered;
use crate::pipeline::cutting::PartRequest;
use crate::pipeline::{
    AnyOperation, AnyValue, Delete, DeleteOutcome, Existing, Operation, OperationContext, OperationSpec,
    PagedArguments, PagedResult, ReplaceGuard, RequestContext, Transport, arguments, forbidden, served_elsewhere,
    to_json, without_internals,
};

/// A longer `run_id` is not one of ours, and is kept out of the logs.
const LONGEST_RUN_ID: usize = 63;

/// What became of a form in the console.
pub enum Sent {
    /// The operation was carried out, with this result.
    Done(Value),
    /// Nothing was changed, because the person has yet to agree to lose these.
    WouldReplace(Vec<Existing>),
}

enum Arguments {
    Typed(AnyValue),
    Json(Object),
}

impl Operations {
    pub async fn call<A, R>(
        &self,
        context: &RequestContext,
        operation: &'static Operation<A, R>,
        arguments: A,
    ) -> Result<R>
    where
        A: Send,
    {
        let span = call_span(context.transport, operation.name, operation.run_id_in(&arguments));
        let result =
            self.call_any(context, operation.as_any(), Arguments::Typed(AnyValue::new(arguments)), span).await?;
        Ok(result.into_inner())
    }

    /// Calls an operation with the JSON that a client sent, and returns its result as a type.
    pub async fn call_with_json<A, R>(
        &self,
        context: &RequestContext,
        operation: &'static Operation<A, R>,
        arguments: Object,
    ) -> Result<R> {
        let span = call_span(context.transport, operation.name, run_id_in(&arguments));
        let result = self.call_any(context, operation.as_any(), Arguments::Json(arguments), span).await?;
        Ok(result.into_inner())
    }

    /// Returns the items of every page of a list.
    pub async fn call_for_all<A, R>(
        &self,
        context: &RequestContext,
        operation: &'static Operation<A, R>,
        mut arguments: A,
    ) -> Result<Vec<R::Item>>
    where
        A: PagedArguments + Clone + Send,
        R: PagedResult,
    {
        let mut all = Vec::new();
        loop {
            let page = self.call(context, operation, arguments.clone()).await?.into_page();
            all.extend(page.items);
            if page.next_cursor.is_none() {
                return Ok(all);
            }
            arguments.set_cursor(page.next_cursor);
        }
    }

    /// Makes both calls of a delete. It is for a request that is its own confirmation, such as an HTTP DELETE.
    pub async fn delete_at_once<T>(
        &self,
        context: &RequestContext,
        operation: &'static Operation<Delete<T>, DeleteOutcome>,
        target: T,
    ) -> Result<DeleteOutcome>
    where
        T: Clone + Send,
    {
        let preview = self.call(context, operation, Delete::preview(target.clone())).await?;
        self.call(context, operation, Delete { target, confirm_token: preview.confirm_token }).await
    }

    /// Calls the operation or the offered workflow that a client named.
    pub async fn call_json(&self, context: &RequestContext, name: &str, arguments: Object) -> Result<Value> {
        observed_call_by_name(self.operation_context(context), name, arguments).await
    }

    /// Is like [`call_json`](Self::call_json), but replaces only the things whose keys are in `agreed`.
    pub async fn send_form(
        &self,
        context: &RequestContext,
        name: &str,
        arguments: Object,
        agreed: HashSet<String>,
    ) -> Result<Sent> {
        let guard = Arc::new(ReplaceGuard::allowing(agreed));
        let context = OperationContext { replace_guard: Some(guard.clone()), ..self.operation_context(context) };
        let result = observed_call_by_name(context, name, arguments).await;
        let would_replace = guard.things_to_ask_about();
        if !would_replace.is_empty() {
            return Ok(Sent::WouldReplace(would_replace));
        }
        Ok(Sent::Done(result?))
    }

    fn call_any(
        &self,
        context: &RequestContext,
        operation: &'static dyn AnyOperation,
        arguments: Arguments,
        span: Span,
    ) -> BoxFuture<'static, Result<AnyValue>> {
        let context = self.operation_context(context);
        let transport = context.transport;
        let call = async move {
            let result = check_and_run(context, operation, arguments).await.map_err(without_internals);
            finish_call(transport, result)
        };
        Box::pin(call.instrument(span))
    }
}

/// The pipeline. It checks the transport, the role and the workspace's settings, reads the arguments, counts a search
/// toward the plan, and runs the operation. Confirming a delete and auditing a change are part of that last step.
async fn check_and_run(
    context: OperationContext,
    operation: &dyn AnyOperation,
    arguments: Arguments,
) -> Result<AnyValue> {
    let spec = operation.spec();
    if !spec.is_served_over(context.transport) {
        return Err(no_such_tool(&context, spec.name));
    }
    if !spec.permits(&context.caller) {
        return Err(forbidden(&context.caller, spec.role, subject(&context, spec)));
    }
    if spec.needs_knowledge {
        bases::ensure_knowledge_is_on(context.workspace())?;
    }
    let arguments = match arguments {
        Arguments::Typed(arguments) => arguments,
        Arguments::Json(given) => operation.read_arguments(tidy(&context, operation, given)?)?,
    };
    if spec.is_a_search
        && let Some(meter) = Meter::of_searches(context.workspace(), || context.caller.sender())
    {
        context.store().write(|tx| async move { meter.count(&tx).await }).await?;
    }
    operation.run(context, arguments).await
}

/// What a message calls the operation. A person in the console has never seen its name.
fn subject(context: &OperationContext, spec: &OperationSpec) -> &'static str {
    if context.transport == Transport::Console { "This" } else { spec.name }
}

fn tidy(context: &OperationContext, operation: &dyn AnyOperation, given: Object) -> Result<Object> {
    let spec = operation.spec();
    arguments::tidy(subject(context, spec), &operation.signature().input_schema, spec.extra_arguments, given)
}

/// Adds the span and the metric to [`call_by_name`].
fn observed_call_by_name(context: OperationContext, name: &str, arguments: Object) -> BoxFuture<'_, Result<Value>> {
    let transport = context.transport;
    // The name of an offered workflow, or of nothing at all, is a user's text and stays out of the logs.
    let logged_name = context.catalog.find(name).map_or("other", |operation| operation.spec().name);
    let span = call_span(transport, logged_name, run_id_in(&arguments));
    let call = async move {
        let result = call_by_name(context, name, arguments).await;
        finish_call(transport, result)
    };
    Box::pin(call.instrument(span))
}

pub(super) async fn call_by_name(context: OperationContext, name: &str, arguments: Object) -> Result<Value> {
    let result = match context.catalog.find(name) {
        Some(operation) if operation.spec().is_served_over(context.transport) => {
            call_operation(context, operation, arguments).await
        }
        _ => call_offered_workflow(context, name, arguments).await,
    };
    result.map_err(without_internals)
}

async fn call_operation(context: OperationContext, operation: &dyn AnyOperation, arguments: Object) -> Result<Value> {
    // A fault in these arguments is reported only after the pipeline has checked the caller.
    let mut part_request = Ok(PartRequest::default());
    if operation.spec().is_readable_in_parts && PartRequest::is_among(&arguments) {
        part_request = tidy(&context, operation, arguments.clone()).and_then(|tidied| PartRequest::among(&tidied));
    }
    let result = check_and_run(context, operation, Arguments::Json(arguments)).await?;
    let result = operation.write_result(result)?;
    #[cfg(debug_assertions)]
    assert_matches_its_schema(operation.signature(), &result);
    part_request?.apply(result)
}

async fn call_offered_workflow(context: OperationContext, name: &str, arguments: Object) -> Result<Value> {
    if matches!(context.transport, Transport::MemoryMcp | Transport::Assistant) {
        return Err(no_such_tool(&context, name));
    }
    let Some(workflow) = workflows::offered_as(context.store(), context.workspace_id(), name).await? else {
        return Err(no_such_tool(&context, name));
    };
    if context.caller.role < offered::ROLE || !context.caller.is_granted(&workflow.id) {
        return Err(forbidden(&context.caller, offered::ROLE, name));
    }
    to_json(&offered::run(&context, &workflow, arguments).await?)
}

fn no_such_tool(context: &OperationContext, name: &str) -> Error {
    if let Some(operation) = context.catalog.find(name) {
        return served_elsewhere(operation.spec(), context.transport);
    }
    let available = context.catalog.specs().filter(|spec| spec.is_available_to(&context.caller, context.transport));
    let hint = suggest(name, available.map(|spec| spec.name));
    Error::new(Code::NotFound, format!("There is no tool {}.{hint} List the tools to see what there is.", quote(name)))
}

fn run_id_in(arguments: &Object) -> Option<&str> {
    arguments.get("run_id")?.as_str()
}

fn call_span(transport: Transport, operation: &'static str, run_id: Option<&str>) -> Span {
    let run_id = run_id.filter(|id| id.len() <= LONGEST_RUN_ID && time_of(id).is_some());
    let span = tracing::error_span!("call", operation, via = transport.name(), run_id);
    synapse_telemetry::in_trace_of(run_id.unwrap_or_default(), span)
}

/// Counts the call, and words its refusal for the caller.
fn finish_call<T>(transport: Transport, result: Result<T>) -> Result<T> {
    let outcome = result.as_ref().map_or_else(|error| error.code.name(), |_| "ok");
    CALLS.with_label_values(&[transport.name(), outcome]).inc();
    result.map_err(|error| error.addressed_to(transport.reader()))
}

/// A debug build checks each JSON result, so every test also checks that the published schemas are true.
#[cfg(debug_assertions)]
fn assert_matches_its_schema(signature: &crate::pipeline::Signature, result: &Value) {
    use std::collections::BTreeMap;

    use parking_lot::Mutex;
    use synapse_json_schema::Validator;

    static VALIDATORS: Mutex<BTreeMap<String, Arc<Validator>>> = Mutex::new(BTreeMap::new());
    let schema = signature.output_schema.as_ref().expect("an operation describes its result");
    let compile = || Arc::new(Validator::new(schema).expect("a schema is valid"));
    let validator = VALIDATORS.lock().entry(signature.name.clone()).or_insert_with(compile).clone();
    assert_eq!(validator.check(result.clone()), Ok(()), "{}: {result}", signature.name);
}
