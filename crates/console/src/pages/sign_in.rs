//! Starting a session (by a link, a password, an invitation or a new password), changing its workspace, and ending it.

use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::request::Parts;
use axum::http::{Method, header};
use axum::response::{AppendHeaders, IntoResponse, Response};
use maud::{Markup, html};
use synapse_accounts::browsers::Browser;
use synapse_base::Result;

use crate::forms::fields::{Fields, steering};
use crate::session::{Console, IdentifiedBrowser, Shared};
use crate::ui::{self, control};
use crate::{frame, redirects};

pub(crate) async fn ask(State(console): Shared, head: Parts) -> Response {
    let is_shared = match console.operations.is_shared().await {
        Ok(is_shared) => is_shared,
        Err(error) => return frame::refusal(&error),
    };
    let is_on_the_way_to_a_page = head.uri.query().is_some();
    let signed_in = console.page_for(&head).await.ok().flatten();
    let body = html! {
        @if let Some(page) = &signed_in {
            p.notice.success {
                "You are signed in as " (page.caller().actor.name) ". " a href=(destination(&head)) { "Go on" }
            }
        }
        @if is_shared { (ask_for_email_and_password()) } @else { (explain_the_link()) }
        @if is_on_the_way_to_a_page && signed_in.is_none() {
            p.quiet { "Signed in by a link in another tab? " a href=(destination(&head)) { "Go on" } "." }
        }
    };
    render("Sign in", body)
}

fn ask_for_email_and_password() -> Markup {
    let controls = html! {
        (control("Email", "email").autocomplete("username").required().input("email"))
        (current_password("Password", "password"))
    };
    html! {
        (form(controls, "Sign in"))
        p.quiet {
            "With no account, ask an admin for an invitation. "
            "The operator signs in with " code { "synapse open" } "."
        }
    }
}

fn explain_the_link() -> Markup {
    html! {
        p { "On the machine that runs the server, type:" }
        (ui::copyable("synapse open"))
        p.quiet {
            "It gives a link that works once. "
            "To connect a client, see the " a href="/docs" { "API reference" } "."
        }
    }
}

pub(crate) async fn by_password(State(console): Shared, head: Parts, body: Body) -> Response {
    let sign_in = async |fields: Fields, browser| {
        console.operations.sign_in(&fields.text("email"), fields.text("password"), browser).await
    };
    enter_with_password(&console, &head, body, sign_in).await
}

/// A link that was opened from outside the browser signs in at once. Another site, or a preview, only gets a button.
pub(crate) async fn by_link(State(console): Shared, Path(link): Path<String>, head: Parts, body: Body) -> Response {
    let is_from_outside =
        head.method == Method::GET && head.headers.get("sec-fetch-site").is_some_and(|site| site == "none");
    if head.method != Method::POST && !is_from_outside {
        return render("Sign in", form(html! { p { "Go on only if this link is yours." } }, "Sign in"));
    }
    let sign_in = async |_| console.operations.sign_in_by_link(link).await;
    enter(&console, &head, body, sign_in).await.unwrap_or_else(|error| frame::refusal(&error))
}

pub(crate) async fn invitation(State(console): Shared, Path(secret): Path<String>) -> Response {
    let invitation = match console.operations.invitation(&secret).await {
        Ok(invitation) => invitation,
        Err(error) => return frame::refusal(&error),
    };
    let controls = html! {
        p { "You are invited to " strong { (invitation.workspace) } " as " (invitation.role) "." }
        label.field {
            span { "Email" }
            input type="email" autocomplete="username" value=(invitation.email) readonly;
        }
        @if invitation.has_account {
            (current_password("Your password", "password"))
        } @else {
            (control("Your name", "name").autocomplete("name").required().line())
            (new_password("Choose a password", "password"))
        }
    };
    render("Join a workspace", form(controls, "Join"))
}

pub(crate) async fn join(State(console): Shared, Path(secret): Path<String>, head: Parts, body: Body) -> Response {
    let join = async |fields: Fields, browser| {
        console.operations.join(secret, &fields.text("name"), fields.text("password"), browser).await
    };
    enter_with_password(&console, &head, body, join).await
}

pub(crate) async fn ask_for_a_password(State(console): Shared, Path(link): Path<String>) -> Response {
    if let Err(error) = console.operations.check_password_link(&link).await {
        return frame::refusal(&error);
    }
    render("A new password", form(new_password("Choose a password", "password"), "Save and sign in"))
}

pub(crate) async fn reset_password(
    State(console): Shared,
    Path(link): Path<String>,
    head: Parts,
    body: Body,
) -> Response {
    let reset =
        async |fields: Fields, browser| console.operations.reset_password(link, fields.text("password"), browser).await;
    enter_with_password(&console, &head, body, reset).await
}

pub(crate) async fn switch_workspace(State(console): Shared, head: Parts, body: Body) -> Response {
    let switch = async {
        let fields = console.admit_form(&head, body).await?.fields;
        let old_secret = console.session_secret(&head).unwrap_or_default();
        let secret = console.operations.switch_workspace(old_secret.into(), fields.text("workspace")).await?;
        Ok(console.start_session(&head, &secret, redirects::local_path(fields.get(steering::THEN))))
    };
    switch.await.unwrap_or_else(|error| frame::refusal(&error))
}

/// The session has gone with its workspace.
pub(crate) async fn after_deleting_a_workspace() -> Response {
    let body = html! {
        p {
            "If you are a member of another one, sign in to go on there. "
            "If it was your only one, your account is gone too."
        }
        p { a.button.primary href="/sign-in" { "Sign in" } }
    };
    render("The workspace is deleted", body)
}

pub(crate) async fn sign_out(State(console): Shared, head: Parts, body: Body) -> Response {
    let sign_out = async {
        console.admit_form(&head, body).await?;
        let secret = console.session_secret(&head).unwrap_or_default();
        console.operations.sign_out(secret.into()).await?;
        Ok(console.end_session(&head))
    };
    sign_out.await.unwrap_or_else(|error| frame::refusal(&error))
}

/// Takes a form that starts a session. `open_session` gets the form's fields, and returns the session's secret.
async fn enter(
    console: &Console,
    head: &Parts,
    body: Body,
    open_session: impl AsyncFnOnce(Fields) -> Result<String>,
) -> Result<Response> {
    console.origins.admit(head)?;
    let fields = Fields::read(body).await?;
    let secret = open_session(fields).await?;
    Ok(console.start_session(head, &secret, &destination(head)))
}

/// Works as [`enter`], for a form that takes a password. A browser that gets in is recognised from then on.
async fn enter_with_password(
    console: &Console,
    head: &Parts,
    body: Body,
    open_session: impl AsyncFnOnce(Fields, Browser) -> Result<String>,
) -> Response {
    let IdentifiedBrowser { browser, cookie } = console.identify_browser(head);
    match enter(console, head, body, async |fields| open_session(fields, browser).await).await {
        Ok(response) => (AppendHeaders([(header::SET_COOKIE, cookie)]), response).into_response(),
        Err(error) => frame::refusal(&error),
    }
}

/// Returns the page that the person was on the way to.
fn destination(head: &Parts) -> String {
    let query = Fields::parse(head.uri.query().unwrap_or_default().as_bytes());
    redirects::local_path(query.get("then")).into()
}

fn render(title: &str, body: Markup) -> Response {
    let body = html! {
        .entrance {
            h1 { (title) }
            (body)
        }
    };
    frame::render(title, body)
}

fn form(controls: Markup, button: &str) -> Markup {
    html! {
        form.card method="post" {
            (controls)
            .buttons {
                button.primary { (button) }
            }
        }
    }
}

pub(super) fn new_password(label: &str, name: &str) -> Markup {
    control(label, name).hint("At least 12 characters. A few words will do.").required().input("password")
}

pub(super) fn current_password(label: &str, name: &str) -> Markup {
    control(label, name).autocomplete("current-password").required().input("password")
}
