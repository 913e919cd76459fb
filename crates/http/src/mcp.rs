//! MCP, stateless, with the catalog or the gateway's four as its tools.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use axum::body::Body;
use axum::extract::Request;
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
use synapse_base::json::Object;
use synapse_base::limits::{DOCUMENT_REQUEST_BYTES, REQUEST_BYTES};
use synapse_base::{Error, Result, refuse};
use synapse_memory::Pins;
use synapse_operations::{Effect, Gateway, Operations, Signature, ToolPage, Visit, result_text};

use crate::accept::Accepts;
use crate::body::{Room, parse_json, read_bytes, too_large};

const FIRST_PROGRESS: Duration = Duration::from_millis(500);
const PROGRESS_EVERY: Duration = Duration::from_secs(2);

/// One endpoint. Who is calling is settled before rmcp sees the request, and travels with it.
pub(crate) struct Endpoint(StreamableHttpService<Tools, NeverSessionManager>);

/// A call past a rate limit is a refusal like any other, which travels with HTTP 429.
type Limited = Arc<OnceLock<Error>>;

#[derive(Clone)]
pub(crate) enum Client {
    OfServer(Arc<Operations>, Box<Visit>),
    OfGateway { gateway: Arc<Gateway>, key: String, pins: Pins },
}

impl Endpoint {
    pub(crate) fn new(instructions: &'static str) -> Self {
        let config = StreamableHttpServerConfig::default().with_legacy_session_mode(false).with_json_response(true);
        // Any Host is served: the key and the check of Origin are what keep other web pages out.
        Self(StreamableHttpService::new(
            move || Ok(Tools { instructions }),
            Arc::default(),
            config.disable_allowed_hosts().with_max_request_body_bytes(DOCUMENT_REQUEST_BYTES),
        ))
    }

    pub(crate) async fn serve(&self, client: Client, mut head: Parts, body: Body) -> Result<Response> {
        let bytes = read_bytes(body, Room::for_a_document_if(client.takes_a_document(None))).await?;
        let message = parse_json(&bytes)?;
        if bytes.len() > REQUEST_BYTES && !client.takes_a_document(message["params"]["name"].as_str().or(Some(""))) {
            return Err(too_large());
        }
        if message["jsonrpc"] != "2.0" {
            refuse!(
                BadRequest,
                "The body must be one JSON-RPC 2.0 message, with \"jsonrpc\": \"2.0\". Batches are not taken."
            );
        }
        drop(message);
        let accepts = Accepts::take_from(&mut head.headers);
        let limited = Limited::default();
        head.extensions.insert((client, accepts, limited.clone()));
        let response = self.0.handle(Request::from_parts(head, Body::from(bytes))).await;
        let response = accepts.adapt(response.map(Body::new)).await;
        Ok(match limited.get() {
            Some(refusal) => crate::with_status_of(refusal, response),
            None => response,
        })
    }
}

impl Client {
    fn takes_a_document(&self, tool: Option<&str>) -> bool {
        matches!(self, Self::OfServer(operations, visit) if operations.takes_a_document(visit, tool))
    }

    async fn list(&self, cursor: Option<&str>) -> Result<ToolPage> {
        match self {
            Self::OfServer(operations, visit) => operations.list(visit, cursor).await,
            Self::OfGateway { gateway, pins, .. } => Ok(gateway.list(pins)),
        }
    }

    async fn call(self, tool: &str, arguments: Object) -> Result<Value> {
        match self {
            Self::OfServer(operations, visit) => operations.call(*visit, tool, arguments).await,
            Self::OfGateway { gateway, key, pins } => gateway.call(key, pins, tool, arguments).await,
        }
    }
}

struct Tools {
    instructions: &'static str,
}

impl ServerHandler for Tools {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("synapse", env!("CARGO_PKG_VERSION")))
            .with_instructions(self.instructions)
    }

    async fn list_tools(
        &self,
        request: Option<PaginatedRequestParams>,
        mut context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let cursor = request.and_then(|request| request.cursor);
        let page = client_of(&mut context)?.0.list(cursor.as_deref()).await;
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
        let (client, accepts, limited) = client_of(&mut context)?;
        let result = tokio::select! {
            biased;
            result = client.call(&request.name, request.arguments.unwrap_or_default()) => result,
            () = report_progress(&context), if accepts != Accepts::Json => unreachable!("it never ends"),
            // The client hung up. That ends its wait; whatever it started is in the store's hands.
            () = context.ct.cancelled() => return Err(ErrorData::internal_error("The client went away.", None)),
        };
        if let Err(refusal @ Error { retry_after: Some(_), .. }) = &result {
            _ = limited.set(refusal.clone());
        }
        Ok(tool_result(&request.name, result).into())
    }
}

fn client_of(context: &mut RequestContext<RoleServer>) -> Result<(Client, Accepts, Limited), ErrorData> {
    let client = context.extensions.get_mut::<Parts>().and_then(|head| head.extensions.remove());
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
        Ok(mut value) => (CallToolResult::success(vec![ContentBlock::text(result_text(tool, &mut value))]), value),
        Err(error) => {
            let error = Error { message: synapse_base::words::shorten(&error.message, 16_000), ..error };
            (CallToolResult::error(vec![ContentBlock::text(error.to_json().to_string())]), error.to_json())
        }
    };
    result.structured_content = Some(structure);
    result
}
