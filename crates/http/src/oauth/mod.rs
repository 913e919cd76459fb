//! OAuth's endpoints for programs. The one for people, which is the consent page, belongs to the console.

mod discovery;
mod endpoints;

use std::sync::Arc;

pub use discovery::oauth_challenge;
pub use endpoints::AUTHORIZE_PATH;

use crate::admission::Server;
use crate::routing::Route;

pub(crate) fn routes(server: &Arc<Server>) -> Vec<Route> {
    let mut routes = discovery::routes(server);
    routes.extend(endpoints::routes(server));
    routes
}
