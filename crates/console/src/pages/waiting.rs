//! The home page: all that waits for a person.

use maud::html;
use serde_json::json;

use crate::page::{Page, Shown};
use crate::questions;
use crate::ui::{self, text};

pub(crate) async fn list(page: Page) -> Shown {
    let (waiting, more) = page.list("list_waiting", json!({}), "items").await?;
    let body = html! { .narrow {
        (ui::heading("Waiting", html! {}))
        (ui::polled())
        .questions #questions { @for item in &waiting {
            (questions::card(&page, &item["run_id"], item, html! { p.above {
                a href=(ui::path("runs", &item["run_id"])) { (text(&item["orchestration_name"])) }
                span { "started by " (text(&item["started_by"])) ", asked " (ui::time(&item["asked_at"])) }
            } }))
        } }
        @if waiting.is_empty() {
            (ui::empty("Nothing is waiting for you", html! { "When a run needs an answer or an approval, it appears here. To see one, " a href="/workflows" { "run a workflow" } "." }))
        }
        (more)
    } };
    page.show(&if waiting.is_empty() { "Waiting".into() } else { format!("({}) Waiting", waiting.len()) }, body)
}
