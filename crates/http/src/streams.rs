//! Server-sent events, and the route that sends a run's tokens alone.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::http::Method;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures::{Stream, StreamExt, stream};
use synapse_base::ids::RunId;
use synapse_base::{Result, json};
use synapse_operations::{FollowFrom, Operations, RequestContext, Transport};

use crate::admission::Server;
use crate::routing::{Request, Route};

pub const TOKENS_PATH: &str = "/api/v1/runs/{id}/tokens";
const HEARTBEAT: Duration = Duration::from_secs(10);

/// Sends each text as the data of one event.
pub fn event_stream(texts: impl Stream<Item = String> + Send + 'static) -> Response {
    respond_with(texts.map(|text| Event::default().data(text)))
}

fn respond_with(events: impl Stream<Item = Event> + Send + 'static) -> Response {
    let events = events.map(Ok::<_, Infallible>).boxed();
    // Without this header, nginx holds the events back until its buffer is full.
    ([("x-accel-buffering", "no")], Sse::new(events).keep_alive(KeepAlive::new().interval(HEARTBEAT))).into_response()
}

/// The stream ends when the run pauses or ends. An event's id is the number of the history's records before it.
pub async fn token_stream(operations: &Operations, context: &RequestContext, run_id: &RunId) -> Result<Response> {
    let following = operations.follow(context, run_id, FollowFrom::Now).await?;
    Ok(respond_with(following.into_tokens().flat_map(|(records_before, tokens)| {
        let event = move |token| Event::default().id(records_before.to_string()).data(json::to_text(&token));
        stream::iter(tokens).map(event)
    })))
}

pub(crate) fn route(server: &Arc<Server>) -> Route {
    Route::new(Method::GET, TOKENS_PATH, server, serve)
}

async fn serve(server: Arc<Server>, request: Request) -> Result<Response> {
    let context = server.admit(&request.head, Transport::Api).await?;
    let run_id = RunId::new(request.path_parameters()?.get("id"));
    token_stream(&server.operations, &context, &run_id).await
}
