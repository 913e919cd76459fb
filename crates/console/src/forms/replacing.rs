//! Asking before a form replaces something. The script shows the question inside the form that was sent.

use std::collections::HashSet;

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use maud::{Markup, html};
use synapse_operations::Existing;

use super::fields::steering;
use crate::page::Page;
use crate::ui;

/// Reads the keys of the things that the person has agreed to lose.
pub(crate) fn agreed_keys<'t>(texts: impl IntoIterator<Item = &'t str>) -> HashSet<String> {
    texts.into_iter().flat_map(str::lines).map(String::from).collect()
}

/// Lists what would be lost.
pub(crate) fn losses(things: &[Existing]) -> Markup {
    html! {
        ul {
            @for thing in things {
                li { (ui::message(&thing.loss)) "." }
            }
        }
    }
}

/// The question belongs in a form that sends the same change again. `back` is the page that the person came from.
pub(crate) fn question(things: &[Existing], back: &str) -> Markup {
    let keys: Vec<&str> = things.iter().map(|thing| thing.key.as_str()).collect();
    html! {
        .notice.warning.replacing role="alert" {
            p { "Nothing is saved yet, because this would replace:" }
            (losses(things))
            .buttons data-guarded {
                button.danger name=(steering::REPLACE) value=(keys.join("\n")) { "Replace" }
                a.button href=(back) { "Cancel" }
            }
        }
    }
}

/// Shows a form that holds a [`question`].
pub(crate) fn ask(page: &Page, form: Markup) -> Response {
    let title = "Replace what is there?";
    let body = html! {
        h1 { (title) }
        (form)
    };
    (StatusCode::CONFLICT, page.render_narrow(title, body)).into_response()
}
