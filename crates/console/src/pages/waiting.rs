//! The home page, with all that waits for a person.

use axum::response::Response;
use maud::{Markup, html};
use synapse_base::Result;
use synapse_operations::PageRequest;
use synapse_operations::catalog::runs::{LIST_WAITING, WaitingQuestion};

use crate::page::Page;
use crate::{questions, ui};

pub(crate) async fn list(page: Page) -> Result<Response> {
    let waiting = page.list(&LIST_WAITING, PageRequest::default()).await?;
    let title = match waiting.items.len() {
        0 => "Waiting".into(),
        count => format!("({count}) Waiting"),
    };
    let body = html! {
        (ui::heading("Waiting"))
        (ui::polled())
        .questions #questions {
            @for item in &waiting.items {
                (questions::card(&page, &item.run_id, &item.question, origin(item)))
            }
        }
        @if waiting.items.is_empty() { (nothing_is_waiting()) }
        (waiting.next_link)
    };
    Ok(page.render_narrow(&title, body))
}

fn origin(item: &WaitingQuestion) -> Markup {
    html! {
        p.above {
            a href=(ui::path("runs", &item.run_id)) { (item.orchestration_name) }
            span { "started by " (item.started_by) ", asked " (ui::time(item.question.asked_at)) }
        }
    }
}

fn nothing_is_waiting() -> Markup {
    let advice = html! {
        "When a run needs an answer or an approval, it appears here. "
        "To see one, " a href="/workflows" { "run a workflow" } "."
    };
    ui::empty("Nothing is waiting for you", advice)
}
