//! MCP's methods, each handed on to the operations.

use std::sync::Arc;
use std::time::Duration;

use axum::http::request::Parts;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CancelTaskParams, GetTaskParams, GetTaskResult, Implementation,
    ListToolsResult, PaginatedRequestParams, ProgressNotificationParam, ProtocolVersion, ServerCapabilities,
    ServerConfig, UpdateTaskParams,
};
use rmcp::service::RequestContext as McpContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use synapse_base::Error;
use synapse_operations::mcp::{Capabilities, FormRound, McpClient, ToolOutcome, ToolPage};
use synapse_operations::{Operations, RequestContext};

use super::results::{self, protocol_error};
use super::{Accepts, Client, Limited};

const FIRST_PROGRESS: Duration = Duration::from_millis(500);
const PROGRESS_EVERY: Duration = Duration::from_secs(2);

type Context = McpContext<RoleServer>;

pub(super) struct Tools {
    pub(super) instructions: &'static str,
    pub(super) has_runs: bool,
}

impl ServerHandler for Tools {
    fn get_info(&self) -> ServerConfig {
        let tools = ServerCapabilities::builder().enable_tools();
        ServerConfig::new(if self.has_runs { tools.enable_tasks().build() } else { tools.build() })
            .with_server_info(Implementation::new("synapse", env!("CARGO_PKG_VERSION")))
            .with_instructions(self.instructions)
    }

    async fn list_tools(
        &self,
        request: Option<PaginatedRequestParams>,
        mut context: Context,
    ) -> Result<ListToolsResult, ErrorData> {
        let cursor = request.and_then(|request| request.cursor);
        let page = match client_of(&mut context)?.0 {
            Client::OfServer(operations, visit) => {
                let client =
                    McpClient { operations: &operations, context: &visit, capabilities: Capabilities::default() };
                client.list_tools(cursor.as_deref()).await.map_err(protocol_error)?
            }
            Client::OfGateway { gateway, pins, .. } => ToolPage::of(gateway.list(&pins)),
        };
        let mut result = ListToolsResult::with_all_items(page.tools.into_iter().map(results::tool).collect());
        result.next_cursor = page.next_cursor;
        Ok(result)
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        mut context: Context,
    ) -> Result<CallToolResponse, ErrorData> {
        let ((client, accepts, limited), able) = (client_of(&mut context)?, abilities(&context));
        let CallToolRequestParams { name, arguments, request_state, input_responses, .. } = request;
        // Responses with no state are refused, and not taken for a first call, which would start a second run.
        let is_repeat = request_state.is_some() || input_responses.as_ref().is_some_and(|all| !all.is_empty());
        let repeat = is_repeat.then(|| FormRound {
            state: request_state.unwrap_or_default(),
            responses: input_responses.unwrap_or_default(),
        });
        let call = async {
            let arguments = arguments.unwrap_or_default();
            match client {
                Client::OfServer(operations, visit) => {
                    let client = McpClient { operations: &operations, context: &visit, capabilities: able };
                    client.call_tool(&name, arguments, repeat).await
                }
                Client::OfGateway { gateway, key, pins } => {
                    gateway.call(&key, &pins, &name, arguments).await.map(ToolOutcome::Result)
                }
            }
        };
        let result = tokio::select! {
            biased;
            result = call => result,
            () = report_progress(&context), if accepts != Accepts::Json => unreachable!("it never ends"),
            // The client hung up. That ends its wait; whatever it started is in the store's hands.
            () = context.ct.cancelled() => return Err(ErrorData::internal_error("The client went away.", None)),
        };
        if let Err(refusal @ Error { retry_after: Some(_), .. }) = &result {
            _ = limited.set(refusal.clone());
        }
        results::of_call(&name, result)
    }

    async fn get_task(&self, request: GetTaskParams, mut context: Context) -> Result<GetTaskResult, ErrorData> {
        let (operations, visit) = visit_of(&mut context)?;
        let client = McpClient { operations: &operations, context: &visit, capabilities: abilities(&context) };
        let task = client.task(&request.task_id).await.map_err(protocol_error)?;
        results::task(task).map(GetTaskResult::new)
    }

    async fn update_task(&self, request: UpdateTaskParams, mut context: Context) -> Result<(), ErrorData> {
        let (operations, visit) = visit_of(&mut context)?;
        let client = McpClient { operations: &operations, context: &visit, capabilities: abilities(&context) };
        client.answer_task(&request.task_id, request.input_responses).await.map_err(protocol_error)
    }

    async fn cancel_task(&self, request: CancelTaskParams, mut context: Context) -> Result<(), ErrorData> {
        let (operations, visit) = visit_of(&mut context)?;
        let client = McpClient { operations: &operations, context: &visit, capabilities: abilities(&context) };
        client.cancel_task(&request.task_id).await.map_err(protocol_error)
    }
}

/// Earlier revisions declare theirs once, for a session, and there are no sessions here.
fn abilities(context: &Context) -> Capabilities {
    let is_new =
        context.protocol_version().is_some_and(|version| version.as_str() >= ProtocolVersion::V_2026_07_28.as_str());
    let Some(declared) = context.meta.client_capabilities().filter(|_| is_new) else { return Capabilities::default() };
    let forms = declared.elicitation.as_ref().is_some_and(|modes| modes.form.is_some() || modes.url.is_none());
    Capabilities { forms, tasks: declared.supports_tasks() }
}

fn client_of(context: &mut Context) -> Result<(Client, Accepts, Limited), ErrorData> {
    let client = context.extensions.get_mut::<Parts>().and_then(|head| head.extensions.remove());
    client.ok_or_else(|| ErrorData::internal_error("The request did not pass the gate.", None))
}

fn visit_of(context: &mut Context) -> Result<(Arc<Operations>, Box<RequestContext>), ErrorData> {
    match client_of(context)?.0 {
        Client::OfServer(operations, visit) => Ok((operations, visit)),
        Client::OfGateway { .. } => Err(ErrorData::invalid_params("The gateway has no tasks.", None)),
    }
}

/// Keeps a client from timing out while a call waits.
async fn report_progress(context: &Context) {
    let Some(token) = context.meta.get_progress_token() else { return std::future::pending().await };
    let started = tokio::time::Instant::now();
    let mut ticks = tokio::time::interval_at(started + FIRST_PROGRESS, PROGRESS_EVERY);
    loop {
        let seconds = (ticks.tick().await - started).as_secs_f64();
        let progress = ProgressNotificationParam::new(token.clone(), seconds).with_message("Still working.");
        _ = context.peer.notify_progress(progress).await;
    }
}
