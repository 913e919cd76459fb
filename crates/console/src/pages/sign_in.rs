//! The pages that end in a session: by a link, by a password, by an invitation, and with a new password.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::request::Parts;
use axum::http::{Method, header};
use axum::response::{IntoResponse, Response};
use maud::{Markup, html};
use synapse_accounts::browsers::Browser;
use synapse_base::Result;
use synapse_http::{Room, read_bytes};

use crate::fields::Fields;
use crate::ui::{self, control, text};
use crate::{Console, actions};

type Shared = State<Arc<Console>>;

fn shown(title: &str, body: Result<Markup>) -> Response {
    match body {
        Ok(body) => ui::document(None, title, html! { .entrance { h1 { (title) } (body) } }).into_response(),
        Err(error) => ui::refusal(None, &error),
    }
}

fn form(controls: Markup, button: &str) -> Markup {
    html! { form.card method="post" { (controls) .buttons { button.primary { (button) } } } }
}

pub(super) fn new_password(label: &str, name: &str) -> Markup {
    control(label, name).hint("At least 12 characters. A few words will do.").required().input("password")
}

pub(super) fn own_password(label: &str, name: &str) -> Markup {
    control(label, name).completed_as("current-password").required().input("password")
}

/// `enter` is given the form's fields, and returns the session's secret.
async fn entered(
    console: &Console,
    head: &Parts,
    body: Body,
    enter: impl AsyncFnOnce(Fields) -> Result<String>,
) -> Response {
    let query = Fields::read(head.uri.query().unwrap_or_default().as_bytes());
    let secret = async {
        console.origins.admit(head)?;
        enter(Fields::read(&read_bytes(body, Room::Usual).await?)).await
    };
    match secret.await {
        Ok(secret) => console.with_session(head, &secret, actions::local(query.get("then"))),
        Err(error) => ui::refusal(None, &error),
    }
}

/// As [`entered`], for a form that takes a password. A browser that gets in is known from then on.
async fn entered_with_password(
    console: &Console,
    head: &Parts,
    body: Body,
    enter: impl AsyncFnOnce(Fields, Browser) -> Result<String>,
) -> Response {
    let (browser, its_cookie) = console.browser(head);
    let response = entered(console, head, body, async |form| enter(form, browser).await).await;
    let has_a_session = response.headers().contains_key(header::SET_COOKIE);
    if has_a_session { (its_cookie, response).into_response() } else { response }
}

fn typed(fields: &Fields, name: &str) -> String {
    fields.get(name).unwrap_or_default().into()
}

pub(crate) async fn ask(State(console): Shared, head: Parts) -> Response {
    let is_on_the_way = head.uri.query().is_some();
    let body = |is_shared| {
        html! {
            @if is_shared {
                (form(html! { (control("Email", "email").completed_as("username").required().input("email")) (own_password("Password", "password")) }, "Sign in"))
                p.quiet { "With no account, ask an admin for an invitation. The operator signs in with " code { "synapse open" } "." }
            } @else {
                p { "On the machine that runs the server, type:" }
                (ui::copyable("synapse open"))
                p.quiet { "It gives a link that works once. To connect a client, see the " a href="/docs" { "API reference" } "." }
            }
            @if is_on_the_way { p.quiet { "Signed in by a link in another tab? " a href=(actions::local(Fields::read(head.uri.query().unwrap_or_default().as_bytes()).get("then"))) { "Go on" } "." } }
        }
    };
    shown("Sign in", console.operations.is_shared().await.map(body))
}

pub(crate) async fn by_password(State(console): Shared, head: Parts, body: Body) -> Response {
    entered_with_password(&console, &head, body, async |form, browser| {
        console.operations.sign_in(&typed(&form, "email"), typed(&form, "password"), browser).await
    })
    .await
}

/// A link that was opened from outside the browser signs in at once. Another site, or a preview, only gets a button.
pub(crate) async fn by_link(State(console): Shared, Path(link): Path<String>, head: Parts, body: Body) -> Response {
    let is_from_outside =
        head.method == Method::GET && head.headers.get("sec-fetch-site").is_some_and(|site| site == "none");
    if head.method != Method::POST && !is_from_outside {
        return shown("Sign in", Ok(form(html! { p { "Go on only if this link is yours." } }, "Sign in")));
    }
    entered(&console, &head, body, async |_| console.operations.sign_in_by_link(link).await).await
}

pub(crate) async fn invitation(State(console): Shared, Path(secret): Path<String>) -> Response {
    let body = console.operations.invitation(&secret).await.map(|invitation| {
let invitation = serde_json::json!(invitation);
        let controls = html! {
            p { "You are invited to " strong { (text(&invitation["workspace"])) } " as " (text(&invitation["role"])) "." }
            label.field { span { "Email" } input type="email" autocomplete="username" value=(text(&invitation["email"])) readonly; }
            @if invitation["has_account"] == true {
                (own_password("Your password", "password"))
            } @else {
                (control("Your name", "name").completed_as("name").required().line())
                (new_password("Choose a password", "password"))
            }
        };
        form(controls, "Join")
    });
    shown("Join a workspace", body)
}

pub(crate) async fn join(State(console): Shared, Path(secret): Path<String>, head: Parts, body: Body) -> Response {
    entered_with_password(&console, &head, body, async |form, browser| {
        console.operations.join(secret, &typed(&form, "name"), typed(&form, "password"), browser).await
    })
    .await
}

pub(crate) async fn ask_for_a_password() -> Response {
    shown("A new password", Ok(form(new_password("Choose a password", "password"), "Save and sign in")))
}

pub(crate) async fn reset_password(
    State(console): Shared,
    Path(link): Path<String>,
    head: Parts,
    body: Body,
) -> Response {
    entered_with_password(&console, &head, body, async |form, browser| {
        console.operations.reset_password(link, typed(&form, "password"), browser).await
    })
    .await
}
