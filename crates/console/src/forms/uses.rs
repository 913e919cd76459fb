//! The question before a variable is deleted or an app is turned off, which names what would stop working.

use axum::response::Response;
use maud::html;
use synapse_base::Result;
use synapse_operations::catalog::uses::{GET_USES, GetUses};

use super::Form;
use crate::page::Page;

const NAMES_SHOWN: usize = 30;

/// `form` does the thing, and comes back to this page's path.
pub(crate) async fn ask(page: &Page, question: &str, thing: GetUses, form: Form<'_>, button: &str) -> Result<Response> {
    let uses = page.call(&GET_USES, thing).await?;
    let buttons = html! {
        .buttons data-guarded {
            button.danger { (button) }
            a.button href=(page.path) { "Cancel" }
        }
    };
    let body = html! {
        h1 { (question) }
        .card #uses {
            @if uses.by_kind().next().is_none() {
                p { "Nothing uses it." }
            } @else {
                p { "These need it, and will fail without it:" }
                dl {
                    @for (kind, names) in uses.by_kind() {
                        dt { (kind) }
                        dd {
                            (names[..names.len().min(NAMES_SHOWN)].join(", "))
                            @if names.len() > NAMES_SHOWN { " and " (names.len() - NAMES_SHOWN) " more" }
                        }
                    }
                }
            }
        }
        (form.quietly().around(buttons))
    };
    Ok(page.render_narrow(question, body))
}
