//! Refusing new requests while the node is overloaded, so that those which it has accepted still finish.

use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;
use synapse_base::{Code, Error};
use synapse_operations::Operations;
use synapse_telemetry::metrics::{REQUESTS, SHED};
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::operator::PROBE_PATHS;
use crate::responses::error_response;

/// Makes `router` serve at most `most_requests` at once, and none while the database is overloaded.
pub fn shed_load(router: Router, operations: Arc<Operations>, most_requests: u32) -> Router {
    let limiter = Limiter { operations, most_requests, permits: Semaphore::new(most_requests as usize) };
    router.layer(from_fn_with_state(Arc::new(limiter), serve_if_there_is_room))
}

struct Limiter {
    operations: Arc<Operations>,
    most_requests: u32,
    /// Each request that is being served holds one.
    permits: Semaphore,
}

impl Limiter {
    fn try_admit(&self) -> Option<SemaphorePermit<'_>> {
        if self.operations.is_overloaded() {
            return None;
        }
        self.permits.try_acquire().ok()
    }

    fn requests_under_way(&self) -> i64 {
        i64::from(self.most_requests) - self.permits.available_permits() as i64
    }
}

async fn serve_if_there_is_room(State(limiter): State<Arc<Limiter>>, request: Request, next: Next) -> Response {
    // An overloaded node must still say how it is. Only a probe reads the gauge, so other requests need not set it.
    if PROBE_PATHS.contains(&request.uri().path()) {
        REQUESTS.set(limiter.requests_under_way());
        return next.run(request).await;
    }
    let Some(_permit) = limiter.try_admit() else {
        SHED.inc();
        let message = "The server is overloaded, so nothing was done. Try again shortly.";
        return error_response(&Error::new(Code::Unavailable, message));
    };
    next.run(request).await
}
