//! The MCP endpoint: stateless, with the catalog as its tools.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::request::Parts;
use axum::response::Response;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ProgressNotificationParam, ServerCapabilities, ServerConfig, Tool, ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::Value;
use synapse_accounts::Caller;
use synapse_base::{Code, Error, Result};
use synapse_operations::{Door, Effect, INSTRUCTIONS, Operations, Signature, size};

use crate::accept::Accepts;
use crate::gate::{Authenticated, read_json};
use crate::{Refusal, Server};

const FIRST_PROGRESS: Duration = Duration::from_millis(500);
const PROGRESS_EVERY: Duration = Duration::from_secs(2);

pub(crate) type Service = StreamableHttpService<Tools, NeverSessionManager>;

pub(crate) fn service(operations: Arc<Operations>) -> Service {
    let config = StreamableHttpServerConfig::default().with_legacy_session_mode(false).with_json_response(true);
    // Any Host is served: the key and the check of Origin are what keep other web pages out.
    StreamableHttpService::new(move || Ok(Tools(operations.clone())), Arc::default(), config.disable_allowed_hosts())
}

/// What the handler needs to know of the HTTP request.
#[derive(Clone)]
struct Client {
    caller: Caller,
    accepts: Accepts,
}

pub(crate) async fn serve(
    State(server): State<Arc<Server>>,
    Authenticated(caller): Authenticated,
    request: Request,
) -> Result<Response, Refusal> {
    let (mut head, body) = request.into_parts();
    let (bytes, message) = read_json(body).await?;
    if message["jsonrpc"] != "2.0" {
        let cure = "The body must be one JSON-RPC 2.0 message, with \"jsonrpc\": \"2.0\". Batches are not taken.";
        return Err(Error::new(Code::BadRequest, cure).into());
    }
    drop(message);
    let accepts = Accepts::take_from(&mut head.headers);
    head.extensions.insert(Client { caller, accepts });
    let response = server.mcp.handle(Request::from_parts(head, Body::from(bytes))).await;
    Ok(accepts.adapt(response.map(Body::new)).await)
}

pub(crate) struct Tools(Arc<Operations>);

impl ServerHandler for Tools {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("synapse", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        request: Option<PaginatedRequestParams>,
        mut context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let cursor = request.and_then(|request| request.cursor);
        let page = self.0.list(&client_of(&mut context)?.caller, Door::Mcp, cursor.as_deref()).await;
        let page = page.map_err(|error| ErrorData::internal_error(error.message, None))?;
        let mut result = ListToolsResult::with_all_items(page.tools.into_iter().map(tool).collect());
        result.next_cursor = page.next_cursor;
        Ok(result)
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        mut context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let Client { caller, accepts } = client_of(&mut context)?;
        let result = tokio::select! {
            biased;
            result = self.0.call(caller, Door::Mcp, &request.name, request.arguments.unwrap_or_default()) => result,
            () = report_progress(&context), if accepts != Accepts::Json => unreachable!("it never ends"),
            // The client hung up. That ends its wait; whatever it started is in the store's hands.
            () = context.ct.cancelled() => return Err(ErrorData::internal_error("The client went away.", None)),
        };
        Ok(tool_result(&request.name, result).into())
    }
}

fn client_of(context: &mut RequestContext<RoleServer>) -> Result<Client, ErrorData> {
    let client = context.extensions.get_mut::<Parts>().and_then(|head| head.extensions.remove::<Client>());
    client.ok_or_else(|| ErrorData::internal_error("The request did not pass the gate.", None))
}

/// Keeps a client from timing out while a call waits.
async fn report_progress(context: &RequestContext<RoleServer>) {
    let Some(token) = context.meta.get_progress_token() else { return std::future::pending().await };
    let started = tokio::time::Instant::now();
    let mut ticks = tokio::time::interval_at(started + FIRST_PROGRESS, PROGRESS_EVERY);
    loop {
        let seconds = (ticks.tick().await - started).as_secs_f64();
        let progress = ProgressNotificationParam::new(token.clone(), seconds).with_message("Still working.");
        _ = context.peer.notify_progress(progress).await;
    }
}

fn tool(signature: Signature) -> Tool {
    let annotations = ToolAnnotations::new()
        .read_only(signature.effect == Effect::Reads)
        .destructive(matches!(signature.effect, Effect::Replaces | Effect::Deletes));
    let mut tool =
        Tool::new(signature.name, signature.description, signature.input_schema).with_annotations(annotations);
    tool.output_schema = signature.output_schema;
    tool
}

/// The same content twice, because some clients show their model only the text and others only the structure.
fn tool_result(tool: &str, result: Result<Value>) -> CallToolResult {
    let (mut result, structure) = match result {
        Ok(mut value) => (CallToolResult::success(vec![ContentBlock::text(size::fit(tool, &mut value))]), value),
        Err(error) => {
            let error = Error { message: synapse_base::words::shorten(&error.message, 16_000), ..error };
            (CallToolResult::error(vec![ContentBlock::text(error.to_json().to_string())]), error.to_json())
        }
    };
    result.structured_content = Some(structure);
    result
}
