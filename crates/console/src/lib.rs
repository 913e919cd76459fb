//! The console: one more door. Pages are rendered here from what operations return, and every form calls one.
//!
//! It works without its script, which only adds live updates, local times and errors shown in place.

mod actions;
mod assets;
mod changes;
mod fields;
mod graph;
mod page;
mod pages;
mod questions;
mod replacing;
mod session;
mod ui;

use std::sync::Arc;

use axum::Router;
use axum::http::{HeaderValue, header};
use axum::middleware::map_response;
use axum::response::Response;
use axum::routing::{get, post};
use synapse_http::{AUTHORIZE_PATH, OpenApi, OwnOrigins};
use synapse_operations::Operations;
use synapse_operations::catalog::apps::APP_CALLBACK_PATH;

use page::shows;
use pages::*;

struct Console {
    operations: Arc<Operations>,
    origins: OwnOrigins,
    openapi: Arc<OpenApi>,
}

#[rustfmt::skip]
pub fn router(operations: Arc<Operations>, origins: OwnOrigins, openapi: Arc<OpenApi>) -> Router {
    Router::new()
        .route("/", shows(waiting::list))
        .route("/workflows", shows(workflows::list))
        .route("/workflows/{id}", shows(workflows::one))
        .route("/workflows/{id}/settings", shows(workflows::settings))
        .route("/workflows/{id}/export", shows(workflows::export))
        .route("/workflows/{id}/versions", shows(versions::compare))
        .route("/workflows/{id}/step", shows(steps::edit))
        .route("/runs", shows(runs::list))
        .route("/runs/{id}", shows(run::one))
        .route("/runs/{id}/events", shows(run::events))
        .route("/agents", shows(agents::list))
        .route("/agents/new", shows(agents::new))
        .route("/agents/{id}", shows(agents::one))
        .route("/agents/{id}/settings", shows(agents::settings))
        .route("/agents/chats/{id}", shows(chat::with_agent))
        .route("/ai", shows(assistant::start))
        .route("/ai/{id}", shows(chat::with_assistant))
        .route("/tools", shows(tools::list))
        .route("/tools/skills", shows(tools::skills))
        .route("/tools/apps", shows(apps::list))
        .route(APP_CALLBACK_PATH, shows(apps::callback))
        .route("/schedules", shows(schedules::list))
        .route("/knowledge", shows(knowledge::list))
        .route("/knowledge/{id}", shows(knowledge::one).post(actions::upload))
        .route("/knowledge/{id}/document", shows(document::show))
        .route("/memory", shows(memory::people))
        .route("/memory/{id}", shows(memory::one))
        .route("/settings", shows(settings::general))
        .route("/settings/keys", shows(keys::list))
        .route("/settings/models", shows(settings::models))
        .route("/settings/variables", shows(settings::variables))
        .route("/settings/members", shows(members::list))
        .route("/settings/usage", shows(usage::show))
        .route("/settings/audit", shows(audit::list))
        .route("/settings/audit/export", shows(audit::export))
        .route("/settings/export", shows(settings::export))
        .route("/settings/workspaces", shows(install::workspaces))
        .route("/settings/plans", shows(install::plans))
        .route("/account", shows(account::show))
        .route(AUTHORIZE_PATH, shows(consent::show))
        .route("/do/{operation}", post(actions::perform))
                .route("/sign-in", get(sign_in::ask).post(sign_in::by_password))
        .route("/sign-in/{secret}", get(sign_in::by_link).post(sign_in::by_link))
        .route("/join/{secret}", get(sign_in::invitation).post(sign_in::join))
        .route("/password/{secret}", get(sign_in::ask_for_a_password).post(sign_in::reset_password))
        .route("/switch", post(session::switch))
.route("/sign-out", post(session::sign_out))
        .route("/answer/{secret}", get(answer_link::show).post(answer_link::answer))
        .route("/docs", get(docs::show))
        .route("/assets/{name}", get(assets::serve))
        .layer(map_response(async |response| guarded(response)))
        .with_state(Arc::new(Console { operations, origins, openapi }))
}

fn guarded(mut response: Response) -> Response {
    const POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; \
                          form-action 'self'; frame-ancestors 'none'; base-uri 'none'";
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        // Addresses hold secrets. With `no-referrer`, a browser would not name the origin of a form either.
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}
