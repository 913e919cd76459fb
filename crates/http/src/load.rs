//! Turns requests away at the door while the node is overloaded, so that those it has taken still finish.

use std::sync::Arc;

use axum::Router;
use axum::extract::Request;
use axum::middleware::{Next, from_fn};
use axum::response::IntoResponse;
use synapse_base::{Code, Error};
use synapse_operations::Operations;
use synapse_telemetry::metrics::{REQUESTS, SHED};
use tokio::sync::Semaphore;

use crate::Refusal;
use crate::operator::PROBES;

pub fn shed_load(router: Router, operations: Arc<Operations>, most_requests: u32) -> Router {
    let places = Arc::new(Semaphore::new(most_requests as usize));
    router.layer(from_fn(move |request: Request, next: Next| {
        let (operations, places) = (operations.clone(), places.clone());
        async move {
            if PROBES.contains(&request.uri().path()) {
                REQUESTS.set(i64::from(most_requests) - places.available_permits() as i64);
                return next.run(request).await;
            }
            let Some(_place) = places.try_acquire().ok().filter(|_| !operations.is_overloaded()) else {
                SHED.inc();
                let refusal =
                    Error::new(Code::Unavailable, "The server is overloaded, so nothing was done. Try again shortly.");
                return Refusal(refusal).into_response();
            };
            next.run(request).await
        }
    }))
}
