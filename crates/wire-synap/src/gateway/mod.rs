//! The memory tools in front of a memory API elsewhere. The gateway stores nothing, and passes each caller's key on.

mod api;
mod calls;
mod remote;
mod replies;
mod routes;

pub use api::GatewaySettings;
pub use calls::Gateway;
pub use routes::gateway_routes;
