//! Server-sent events. A client that hangs up ends its stream, and never the run.

use std::convert::Infallible;
use std::time::Duration;

use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures::{StreamExt, stream};
use serde_json::{Value, json};
use synapse_operations::Following;

use super::events::Teller;
use super::{Request, stopping};

const HEARTBEAT: Duration = Duration::from_secs(10);

pub(super) fn of(
    request: Request,
    run_id: Value,
    opening: Vec<Value>,
    following: Following,
    teller: Teller,
) -> Response {
    let rest = stream::unfold(Some((request, run_id, following, teller)), async |state| {
        let (request, run_id, mut following, mut teller) = state?;
        let told = async {
            let news = following.next().await?.ok_or_else(|| stopping(&run_id))?;
            teller.tell(&request, &news).await.map(|events| (events, news.settled.is_some()))
        };
        let (mut events, is_over) =
            told.await.unwrap_or_else(|error| (vec![json!({"type": "error", "message": error.message})], true));
        events.extend(is_over.then(|| json!({"type": "done"})));
        Some((stream::iter(events), (!is_over).then_some((request, run_id, following, teller))))
    });
    let frames = stream::iter(opening)
        .chain(rest.flatten())
        .map(|event| Ok::<_, Infallible>(Event::default().data(event.to_string())));
    Sse::new(frames).keep_alive(KeepAlive::new().interval(HEARTBEAT)).into_response()
}
