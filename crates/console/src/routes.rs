//! Every address of the console, and the headers that all its responses carry.

use std::collections::HashMap;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Path, State};
use axum::http::request::Parts;
use axum::http::{HeaderValue, header};
use axum::middleware::map_response;
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{MethodRouter, get, post};
use futures::FutureExt;
use futures::future::BoxFuture;
use synapse_base::Result;
use synapse_http::{AUTHORIZE_PATH, OpenApi, OwnOrigins};
use synapse_operations::Operations;
use synapse_operations::catalog::apps::APP_CALLBACK_PATH;

use crate::editor::{Submission, posted};
use crate::forms::submit;
use crate::page::Page;
use crate::pages::{
    account, agents, answer_link, api_reference, assistant, chat, consent, knowledge, memory, runs, schedules,
    settings, sign_in, tools, waiting, webhooks, workflows,
};
use crate::session::{Console, Shared};
use crate::{assets, download, elsewhere, frame, ui};

const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; \
    connect-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'";

pub fn router(operations: Arc<Operations>, origins: OwnOrigins, openapi: Arc<OpenApi>) -> Router {
    Router::new()
        .merge(workspace_routes())
        .merge(settings_routes())
        .merge(session_routes())
        .route("/do/{operation}", post(submit::form))
        .route("/answer/{secret}", get(answer_link::show).post(answer_link::answer))
        .route("/answer/{secret}/files/{id}", get(answer_link::file))
        .route("/files/{id}", page(download::stored_file))
        .route("/docs", get(api_reference::show))
        .route("/assets/{version}/{name}", get(assets::serve))
        .layer(map_response(with_security_headers))
        .with_state(Arc::new(Console { operations, origins, openapi }))
}

fn workspace_routes() -> Router<Arc<Console>> {
    Router::new()
        .route("/", page(waiting::list))
        .route("/workflows", page(workflows::list::show))
        .route("/workflows/{id}", page(workflows::overview::show))
        .route("/workflows/{id}/settings", editor(workflows::settings::respond))
        .route("/workflows/{id}/export", page(workflows::settings::export))
        .route("/workflows/{id}/versions", page(workflows::versions::compare))
        .route("/workflows/{id}/publish", page(workflows::publish::show))
        .route("/workflows/{id}/step", editor(workflows::step::respond))
        .route("/workflows/{id}/link", page(workflows::link::show))
        .route("/workflows/{id}/remove", page(workflows::remove::show))
        .route("/workflows/{id}/run", editor(workflows::start::respond))
        .route("/runs", page(runs::list::show))
        .route("/runs/{id}", page(runs::overview::show))
        .route("/runs/{id}/events", page(runs::live::events))
        .route("/runs/{id}/tokens", page(runs::live::tokens))
        .route("/runs/{id}/together", page(runs::together::show))
        .route("/agents", page(agents::list))
        .route("/agents/new", page(agents::new))
        .route("/agents/{id}", page(agents::show))
        .route("/agents/{id}/settings", page(agents::settings))
        .route("/agents/{id}/versions", page(agents::versions))
        .route("/agents/chats/{id}", page(chat::with_agent))
        .route("/ai", page(assistant::start))
        .route("/ai/{id}", page(chat::with_assistant))
        .route("/tools", page(tools::list::show))
        .route("/tools/{id}/edit", editor(tools::edit::respond))
        .route("/tools/{id}/versions", page(tools::versions::show))
        .route("/tools/skills", page(tools::skills::show))
        .route("/tools/apps", page(tools::apps::list))
        .route(APP_CALLBACK_PATH, page(tools::apps::callback))
        .route("/schedules", page(schedules::list::show))
        .route("/schedules/new", page(schedules::edit::new))
        .route("/schedules/{id}", page(schedules::edit::show))
        .route("/webhooks", page(webhooks::list))
        .route("/knowledge", page(knowledge::list))
        .route("/knowledge/{id}", page(knowledge::show).post(knowledge::upload::take))
        .route("/knowledge/{id}/document", page(knowledge::document::show))
        .route("/memory", page(memory::list))
        .route("/memory/{id}", page(memory::show))
}

fn settings_routes() -> Router<Arc<Console>> {
    Router::new()
        .route("/settings", page(settings::general::show))
        .route("/settings/export", page(settings::general::export))
        .route("/settings/announcements", page(settings::announcements::show))
        .route("/settings/keys", page(settings::keys::list))
        .route("/settings/models", page(settings::models::show))
        .route("/settings/variables", page(settings::variables::list))
        .route("/settings/members", page(settings::members::list))
        .route("/settings/usage", page(settings::usage::show))
        .route("/settings/audit", page(settings::audit::list))
        .route("/settings/audit/export", page(settings::audit::export))
        .route("/settings/workspaces", page(settings::workspaces::list))
        .route("/settings/plans", page(settings::plans::list))
        .route("/account", page(account::show))
        .route(AUTHORIZE_PATH, page(consent::show))
}

fn session_routes() -> Router<Arc<Console>> {
    Router::new()
        .route("/sign-in", get(sign_in::ask).post(sign_in::by_password))
        .route("/sign-in/{secret}", get(sign_in::by_link).post(sign_in::by_link))
        .route("/join/{secret}", get(sign_in::invitation).post(sign_in::join))
        .route("/password/{secret}", get(sign_in::ask_for_a_password).post(sign_in::reset_password))
        .route("/workspace-deleted", get(sign_in::after_deleting_a_workspace))
        .route("/switch", post(sign_in::switch_workspace))
        .route("/sign-out", post(sign_in::sign_out))
}

/// A page's function with the type of its future hidden, so that the code around it is compiled once.
pub(crate) type Render = Arc<dyn Fn(Page) -> BoxFuture<'static, Result<Response>> + Send + Sync>;

/// Makes the route of a page that is only for someone who is signed in.
fn page<F>(render: fn(Page) -> F) -> MethodRouter<Arc<Console>>
where
    F: Future<Output = Result<Response>> + Send + 'static,
{
    signed_in_route(Arc::new(move |page| render(page).boxed()))
}

/// Makes the route of a page that takes its own form. Opening it is like sending nothing.
fn editor<F>(respond: fn(Page, Submission) -> F) -> MethodRouter<Arc<Console>>
where
    F: Future<Output = Result<Response>> + Send + 'static,
{
    signed_in_route(Arc::new(move |page| respond(page, Submission::default()).boxed())).merge(posted(respond))
}

fn signed_in_route(render: Render) -> MethodRouter<Arc<Console>> {
    get(async move |State(console): Shared, Path(mut path): Path<HashMap<String, String>>, head: Parts| {
        let mut page = match console.page_for(&head).await {
            Ok(Some(page)) => page,
            Ok(None) => return to_sign_in(&head),
            Err(error) => return frame::refusal(&error),
        };
        page.id = path.remove("id").unwrap_or_default();
        match render(page.clone()).await {
            Ok(response) => response,
            Err(error) => elsewhere::offer(&page, &render, &error).await.unwrap_or_else(|| page.refusal(&error)),
        }
    })
}

/// Sends the browser to sign in, and from there back to the address that it asked for.
fn to_sign_in(head: &Parts) -> Response {
    if head.uri == "/" {
        return Redirect::to("/sign-in").into_response();
    }
    let then = ui::encoded(&head.uri.to_string());
    Redirect::to(&format!("/sign-in?then={then}")).into_response()
}

async fn with_security_headers(mut response: Response) -> Response {
    let headers = [
        (header::CONTENT_SECURITY_POLICY, CONTENT_SECURITY_POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        // Addresses hold secrets. With `no-referrer`, a browser would not name the origin of a form either.
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    for (name, value) in headers {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}
