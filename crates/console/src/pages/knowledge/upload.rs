//! The form that adds a file to a knowledge base. It is posted to the base's own page.

use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::request::Parts;
use axum::response::Response;
use maud::{Markup, html};
use serde_json::Value;
use synapse_base::Result;
use synapse_http::{Room, read_upload};
use synapse_operations::catalog::knowledge::ADD_DOCUMENT;
use synapse_operations::{Existing, Sent};

use crate::forms::fields::steering;
use crate::forms::replacing;
use crate::page::Page;
use crate::session::{Console, Shared};
use crate::{frame, redirects};

pub(super) fn form(page: &Page) -> Markup {
    // The browser's file picker offers files with these endings first.
    let endings = synapse_documents::FORMATS.iter().flat_map(|format| format.endings);
    let endings: Vec<String> = endings.map(|ending| format!(".{ending}")).collect();
    html! {
        form.filters #upload method="post" enctype="multipart/form-data" data-upload {
            (page.token_field())
            label.field {
                span { (synapse_documents::format_names()) }
                input type="file" name="file" accept=(endings.join(",")) required;
            }
            button.primary { "Upload" }
        }
    }
}

pub(crate) async fn take(State(console): Shared, Path(base): Path<String>, head: Parts, body: Body) -> Response {
    add_document(&console, base, &head, body).await.unwrap_or_else(|error| frame::refusal(&error))
}

async fn add_document(console: &Console, base: String, head: &Parts, body: Body) -> Result<Response> {
    let page = console.page_for_a_form(head).await?;
    let room = Room::for_a_document_if(page.may(&ADD_DOCUMENT));
    let mut arguments = read_upload(head, body, room).await?;
    let token = arguments.remove(steering::TOKEN);
    page.check_form_token(token.as_ref().and_then(Value::as_str))?;
    let may_replace = arguments.remove(steering::REPLACE);
    let agreed = replacing::agreed_keys(may_replace.as_ref().and_then(Value::as_str));
    arguments.insert("kb".into(), base.into());
    match page.operations.send_form(&page.context, ADD_DOCUMENT.name, arguments, agreed).await? {
        Sent::Done(_) => Ok(redirects::go_to(head, &page.path)),
        Sent::WouldReplace(things) => Ok(replacing::ask(&page, upload_again(&page, &things))),
    }
}

/// A page cannot fill in a file, so only the script can send the same one again by itself.
fn upload_again(page: &Page, replaced: &[Existing]) -> Markup {
    html! {
        form method="post" enctype="multipart/form-data" {
            (page.token_field())
            label.field {
                span { "Choose the file again" }
                input type="file" name="file" required;
            }
            (replacing::question(replaced, &page.path))
        }
    }
}
