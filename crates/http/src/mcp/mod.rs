//! MCP, stateless, with the catalog or the gateway's four as its tools.

mod accept;
mod handler;
mod results;

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use axum::body::Body;
use axum::extract::Request;
use axum::http::request::Parts;
use axum::response::Response;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use synapse_base::limits::{DOCUMENT_REQUEST_BYTES, REQUEST_BYTES};
use synapse_base::{Error, Result, json, refuse};
use synapse_memory::FixedIds;
use synapse_operations::synap::Gateway;
use synapse_operations::{Operations, RequestContext};

use crate::body::{Room, parse_json, read_bytes, too_large};
use accept::Accepts;
use handler::Tools;

/// One endpoint. Who is calling is settled before rmcp sees the request, and travels with it.
pub(crate) struct Endpoint(StreamableHttpService<Tools, NeverSessionManager>);

/// A call past a rate limit is a refusal like any other, which travels with HTTP 429.
type Limited = Arc<OnceLock<Error>>;

#[derive(Clone)]
pub(crate) enum Client {
    OfServer(Arc<Operations>, Box<RequestContext>),
    OfGateway { gateway: Arc<Gateway>, key: String, pins: FixedIds },
}

impl Endpoint {
    pub(crate) fn new(instructions: &'static str, has_runs: bool) -> Self {
        let config = StreamableHttpServerConfig::default().with_legacy_session_mode(false).with_json_response(true);
        // Any Host is served: the key and the check of Origin are what keep other web pages out.
        Self(StreamableHttpService::new(
            move || Ok(Tools { instructions, has_runs }),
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
        // rmcp reads the message again, and less kindly.
        let bytes = match json::without_half_characters(&bytes) {
            Cow::Owned(mended) => mended.into(),
            Cow::Borrowed(_) => bytes,
        };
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
}
