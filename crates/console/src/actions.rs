//! What becomes of a form: it is checked for where it came from, and its operation is called.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Redirect, Response};
use maud::{Markup, html};
use serde_json::Value;
use synapse_base::json::plain;
use synapse_base::secret::sha256_hex;
use synapse_base::{Code, Result, refuse};
use synapse_http::{Room, read_bytes, read_upload};
use synapse_operations::Sent;

use crate::fields::Fields;
use crate::page::{Page, Shown};
use crate::ui::{self, encoded, items, text};
use crate::{Console, replacing, session};

async fn signed_in(console: &Console, head: &Parts) -> Result<Page> {
    console.origins.admit(head)?;
    match session::page_for(console, head).await? {
        Some(page) => Ok(page),
        None => refuse!(
            Unauthorized,
            "You are signed out, so nothing was done. Sign in again in another tab, and load this page again."
        ),
    }
}

fn check_token(page: &Page, given: Option<&str>) -> Result<()> {
    // Digests, so that the time that this takes says nothing.
    if given.map(sha256_hex) != Some(sha256_hex(&page.token)) {
        refuse!(Forbidden, "This form is not from this console, or is from before you signed in. Load the page again.");
    }
    Ok(())
}

pub(crate) async fn admit(console: &Console, head: &Parts, body: Body) -> Result<(Page, Fields)> {
    let page = signed_in(console, head).await?;
    let fields = Fields::read(&read_bytes(body, Room::Usual).await?);
    check_token(&page, fields.get("_token")).map(|()| (page, fields))
}

/// Only a path of this server's.
pub(crate) fn local(address: Option<&str>) -> &str {
    let is_local = |path: &&str| {
        path.starts_with('/')
            && !path.starts_with("//")
            && path.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\')
    };
    address.filter(is_local).unwrap_or("/")
}

/// The script cannot see where a redirect leads, so it is told.
pub(crate) fn go_to(head: &Parts, path: &str) -> Response {
    if head.headers.contains_key("x-script") {
        (StatusCode::NO_CONTENT, [("x-then", path)]).into_response()
    } else {
        Redirect::to(path).into_response()
    }
}

pub(crate) async fn perform(
    State(console): State<Arc<Console>>,
    Path(operation): Path<String>,
    head: Parts,
    body: Body,
) -> Response {
    match admit(&console, &head, body).await {
        Ok((page, fields)) => {
            carry_out(&page, &head, &operation, fields).await.unwrap_or_else(|error| ui::refusal(Some(&page), &error))
        }
        Err(error) => ui::refusal(None, &error),
    }
}

async fn carry_out(page: &Page, head: &Parts, operation: &str, mut fields: Fields) -> Shown {
    if let Some(question) = fields.get("_confirm") {
        return ask_again(page, operation, &fields, question, &Value::Null);
    }
    let agreed = replacing::agreed(fields.all(replacing::FIELD));
    let result = match page.operations.send_form(&page.visit, operation, fields.object()?, agreed).await {
        Ok(Sent::Done(result)) => result,
        Ok(Sent::WouldReplace(things)) => {
            let back = local(fields.get("_from"));
            return replacing::ask(page, &things, back, |question| same_form(operation, &fields, question));
        }
        Err(error) if error.code == Code::VersionConflict => {
            refuse!(VersionConflict, "Someone changed this meanwhile, so nothing was saved. Load the page again.")
        }
        Err(error) => return Err(error),
    };
    if result["status"] == "needs_confirmation" {
        fields.0.push(("confirm_token".into(), text(&result["confirm_token"]).into()));
        return ask_again(page, operation, &fields, "Delete this for good?", &result["preview"]);
    }
    let fill = |path: String, key| path.replace(&format!("{{{key}}}"), &encoded(&plain(&result[key])));
    let then = ["id", "run_id", "session_id"].into_iter().fold(local(fields.get("_then")).into(), fill);
    if fields.get("_leave").is_some() {
        return Ok(ui::leave(page, text(&result["url"])));
    }
    if let Some((key, title)) = fields.get("_reveal").and_then(|reveal| reveal.split_once(' ')) {
        let secret = format!("{}{}", if key == "path" { page.operations.public_url() } else { "" }, text(&result[key]));
        let body = html! { .narrow {
            h1 { (title) }
            p { "Copy it now. It is not shown again." }
            (ui::copyable(&secret))
            p { a.button href=(then) { "Done" } }
        } };
        return page.show(title, body);
    }
    let below = ["orchestrations", "agents"].into_iter().flat_map(|key| items(&result[key]));
    let warnings: Value =
        std::iter::once(&result).chain(below).flat_map(|saved| items(&saved["warnings"])).cloned().collect();
    if items(&warnings).next().is_some() && fields.get("_quiet").is_none() {
        let body = html! { .narrow { h1 { "Saved, with warnings" } (ui::warnings(&warnings)) p { a.button.primary href=(then) { "Go on" } } } };
        return page.show("Saved", body);
    }
    Ok(go_to(head, &then))
}

fn ask_again(page: &Page, operation: &str, fields: &Fields, question: &str, preview: &Value) -> Shown {
    let body = html! { .narrow {
        h1 { (question) }
        @if !preview.is_null() { .card { (ui::value(&preview["will_delete"])) } p { (text(&preview["note"])) } }
        (same_form(operation, fields, html! {
            .buttons data-guarded { button.danger { "Yes, go ahead" } a.button href=(local(fields.get("_from"))) { "Cancel" } }
        }))
    } };
    page.show(question, body)
}

/// A form that sends `fields` once more.
fn same_form(operation: &str, fields: &Fields, buttons: Markup) -> Markup {
    html! { form method="post" action={ "/do/" (encoded(operation)) } data-plain[fields.get("_leave").is_some()] {
        @for (name, value) in fields.0.iter().filter(|(name, _)| name != "_confirm") { input type="hidden" name=(name) value=(value); }
        (buttons)
    } }
}

pub(crate) async fn upload(
    State(console): State<Arc<Console>>,
    Path(base): Path<String>,
    head: Parts,
    body: Body,
) -> Response {
    let uploaded = async {
        let page = signed_in(&console, &head).await?;
        let mut arguments = read_upload(&head, body, Room::for_a_document_if(page.may("add_document"))).await?;
        check_token(&page, arguments.remove("_token").as_ref().and_then(Value::as_str))?;
        arguments.insert("kb".into(), base.into());
        let agreed = replacing::agreed(arguments.remove(replacing::FIELD).as_ref().and_then(Value::as_str));
        match page.operations.send_form(&page.visit, "add_document", arguments, agreed).await? {
            Sent::Done(_) => Ok(go_to(&head, &page.path)),
            // A page cannot fill in a file. Only the script can send the same one again.
            Sent::WouldReplace(things) => replacing::ask(&page, &things, &page.path, |question| {
                html! { form method="post" enctype="multipart/form-data" {
                    input type="hidden" name="_token" value=(page.token);
                    label.field { span { "Choose the file again" } input type="file" name="file" required; }
                    (question)
                } }
            }),
        }
    };
    uploaded.await.unwrap_or_else(|error| ui::refusal(None, &error))
}
