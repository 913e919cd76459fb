//! The approvals that one step has asked for the items of a loop, each in full, with one decision below them.
//!
//! The page is not updated live, and its form names each question. So a decision is never about one that was not shown.

use axum::response::Response;
use maud::{Markup, html};
use synapse_base::ids::RunId;
use synapse_base::limits::DECIDED_TOGETHER;
use synapse_base::{Result, json};
use synapse_operations::catalog::runs::{DECIDE_TOGETHER, GET_RUN, GetRun, QuestionResult};

use super::questions;
use crate::page::Page;
use crate::redirects;
use crate::ui::{self, control};

/// The page ends early once its questions are this large.
const PAGE_BYTES: usize = 1024 * 1024;

/// Whether the person may decide on `question` with others of the step `step_id`.
pub(crate) fn includes(step_id: &str, question: &QuestionResult) -> bool {
    question.step_id == step_id && question.takes_a_plain_decision() && !question.is_for_someone_else
}

/// The page leads back to `page`.
pub(crate) fn address(page: &Page, run_id: &RunId, step_id: &str) -> String {
    format!("{}/together?step={}&then={}", ui::path("runs", run_id), ui::encoded(step_id), ui::encoded(&page.address()))
}

pub(crate) async fn show(page: Page) -> Result<Response> {
    let run = page.call(&GET_RUN, GetRun::new(RunId::new(&page.id))).await?.run;
    let step_id = page.query("step").unwrap_or_default();
    let back = redirects::local_path(page.query("then"));
    let mut shown = run.questions;
    shown.retain(|question| includes(step_id, question) && page.may(&DECIDE_TOGETHER));
    let all = shown.len();
    let mut bytes = 0;
    shown.truncate(DECIDED_TOGETHER);
    shown.retain(|question| {
        let has_room = bytes <= PAGE_BYTES;
        bytes += json::byte_size(question);
        has_room
    });
    let form = page.form(&DECIDE_TOGETHER).given("run_id", page.id.as_str()).then(back).done("Decided");
    let body = html! {
        (ui::breadcrumb(&ui::path("runs", &page.id), &run.summary.orchestration_name))
        (ui::heading("Decide together"))
        @if shown.is_empty() {
            (ui::empty("Nothing here is yours to decide", html! { a href=(back) { "Go back" } }))
        } @else {
            p.lead {
                @if shown.len() < all { "These are the first " (shown.len()) " of " (all) " items. " }
                "Read them, and tick those that get the same answer. The others go on waiting."
            }
            (form.around(controls(&shown, back)))
        }
    };
    Ok(page.render_narrow("Decide together", body))
}

fn controls(shown: &[QuestionResult], back: &str) -> Markup {
    let takes_a_reason = shown.iter().all(|question| question.fields.iter().any(|field| field.name == "reason"));
    html! {
        fieldset.together {
            legend { (ui::count(shown.len(), "item")) }
            @for (position, question) in shown.iter().enumerate() { (item(position + 1, question)) }
            div { button type="button" data-ticks hidden { "Tick all or none" } }
        }
        .card {
            @if takes_a_reason { (control("Reason, for each (optional)", "optional/answer/reason").line()) }
            (questions::yes_and_no("Approve the ticked", "Decline the ticked"))
        }
        p { a href=(back) { "Go back" } " to correct one, or to decide nothing." }
    }
}

fn item(number: usize, question: &QuestionResult) -> Markup {
    html! {
        .card id=(question.id) {
            label.check {
                input type="checkbox" name="many/questions" value=(question.id);
                span { "Item " (number) }
            }
            (questions::all_that_is_asked(question))
        }
    }
}
