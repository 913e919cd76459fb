//! The server's two MCP endpoints: one for the whole catalog, and one for the memory tools alone.

use std::sync::Arc;

use axum::http::Method;
use axum::response::{IntoResponse, Response};
use futures::future::BoxFuture;
use futures::stream::BoxStream;
use synapse_base::{Code, Result};
use synapse_engine::runs::find_summary;
use synapse_http::{Request, Route, Server, error_response, oauth_challenge};
use synapse_oauth::Resource;
use synapse_operations::catalog::INSTRUCTIONS;
use synapse_operations::catalog::runs::LoopProgress;
use synapse_operations::{Operations, RequestContext, Transport};

use crate::client::{Capabilities, McpClient, ToolOutcome, ToolPage, progress_messages};
use crate::protocol::{Endpoint, Greeting, ToolCall, Tools};

/// `memory_greeting` is for the clients of the endpoint that has only the memory tools.
pub fn routes(server: &Arc<Server>, memory_greeting: Greeting) -> Vec<Route> {
    let greeting = Greeting { instructions: INSTRUCTIONS, offers_tasks: true };
    vec![route(server, Resource::Mcp, greeting), route(server, Resource::MemoryMcp, memory_greeting)]
}

fn route(server: &Arc<Server>, resource: Resource, greeting: Greeting) -> Route {
    let endpoint = CatalogEndpoint { server: server.clone(), resource, endpoint: Endpoint::new(greeting) };
    Route::new(Method::POST, resource.path(), &Arc::new(endpoint), CatalogEndpoint::serve)
}

struct CatalogEndpoint {
    server: Arc<Server>,
    resource: Resource,
    endpoint: Endpoint,
}

impl CatalogEndpoint {
    async fn serve(self: Arc<Self>, request: Request) -> Result<Response> {
        let context = match self.server.admit(&request.head, self.resource.into()).await {
            Ok(context) => context,
            Err(error) if error.code == Code::Unauthorized => {
                let challenge = oauth_challenge(&self.server, &request.head, self.resource);
                return Ok((challenge, error_response(&error)).into_response());
            }
            Err(error) => return Err(error),
        };
        let tools = CatalogTools { operations: self.server.operations.clone(), context };
        self.endpoint.serve(Arc::new(tools), request).await
    }
}

/// The catalog as one caller sees it.
struct CatalogTools {
    operations: Arc<Operations>,
    context: RequestContext,
}

impl CatalogTools {
    fn client(&self, capabilities: Capabilities) -> McpClient<'_> {
        McpClient { operations: &self.operations, context: &self.context, capabilities }
    }
}

impl Tools for CatalogTools {
    fn list<'a>(&'a self, cursor: Option<&'a str>) -> BoxFuture<'a, Result<ToolPage>> {
        Box::pin(async move { self.client(Capabilities::default()).list_tools(cursor).await })
    }

    fn call<'a>(&'a self, tool: &'a str, call: ToolCall) -> BoxFuture<'a, Result<ToolOutcome>> {
        Box::pin(async move { self.client(call.capabilities).call_tool(tool, call.arguments, call.round).await })
    }

    fn answers_in_prose(&self, tool: &str) -> bool {
        self.operations.spec_of(tool).is_some_and(|spec| spec.is_served_over(Transport::MemoryMcp))
    }

    fn takes_a_document(&self, tool: Option<&str>) -> bool {
        self.operations.takes_a_document(&self.context, tool)
    }

    fn progress(&self) -> BoxFuture<'_, Vec<LoopProgress>> {
        Box::pin(async move {
            let Some(run_id) = self.context.awaited_run.id() else { return Vec::new() };
            // If the run cannot be read just now, the call is only said to be still at work.
            let summary =
                find_summary(&self.operations.services.store, &self.context.caller.workspace.id, run_id).await;
            summary.ok().flatten().unwrap_or_default().progress.into_iter().map(LoopProgress::from).collect()
        })
    }

    fn progress_messages(&self) -> BoxStream<'_, String> {
        Box::pin(progress_messages(&self.operations, &self.context))
    }

    fn tasks(&self, capabilities: Capabilities) -> Option<McpClient<'_>> {
        Some(self.client(capabilities))
    }
}
