//! Asking before a form replaces something. The script shows the question inside the form that was sent.

use std::collections::HashSet;

use axum::http::StatusCode;
use axum::response::IntoResponse;
use maud::{Markup, html};
use synapse_operations::Existing;

use crate::page::{Page, Shown};
use crate::ui;

/// The field that holds the keys of what may be replaced, one a line.
pub(crate) const FIELD: &str = "_replace";

pub(crate) fn agreed<'v>(values: impl IntoIterator<Item = &'v str>) -> HashSet<String> {
    values.into_iter().flat_map(str::lines).map(String::from).collect()
}

/// `form` puts the question into a form that sends the same change again. `back` is where the person came from.
pub(crate) fn ask(page: &Page, things: &[Existing], back: &str, form: impl FnOnce(Markup) -> Markup) -> Shown {
    let keys: Vec<&str> = things.iter().map(|thing| thing.key.as_str()).collect();
    let question = html! { .notice.warning.replacing role="alert" {
        p { "Nothing is saved yet, because this would replace:" }
        ul { @for thing in things { li { (ui::message(&thing.loss)) "." } } }
        .buttons data-guarded {
            button.danger name=(FIELD) value=(keys.join("\n")) { "Replace" }
            a.button href=(back) { "Cancel" }
        }
    } };
    let title = "Replace what is there?";
    let shown = page.show(title, html! { .narrow { h1 { (title) } (form(question)) } })?;
    Ok((StatusCode::CONFLICT, shown).into_response())
}
