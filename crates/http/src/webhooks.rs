//! The route of webhooks. The address is a credential, so no body is read before it has been found.

use std::sync::Arc;

use axum::http::Method;
use axum::response::{IntoResponse, Response};
use synapse_base::Result;
use synapse_operations::WebhookRequest;

use crate::admission::Server;
use crate::body::{Room, decompress, read_bytes};
use crate::routing::{Request, Route};

/// Senders test an address with other methods than POST.
pub(crate) fn route(server: &Arc<Server>) -> Route {
    Route::new(Method::POST, "/hooks/{secret}", server, receive).for_any_method()
}

async fn receive(server: Arc<Server>, request: Request) -> Result<Response> {
    let path = request.path_parameters()?;
    let webhook = server.operations.webhook(path.get("secret")).await?;
    let sent = read_bytes(request.body, Room::Usual).await?;
    let body = decompress(&request.head, &sent).await?;
    let request = WebhookRequest { head: request.head, sent, body };
    Ok(server.operations.receive_by_webhook(&webhook, &request).await?.0.into_response())
}
