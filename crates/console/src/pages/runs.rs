//! The list of runs.

use maud::{Markup, html};
use serde_json::{Value, json};

use super::steps::named;
use crate::page::{Page, Shown};
use crate::ui::{self, control, text};

const STATUSES: [(&str, &str); 7] = [
    ("", "Any"),
    ("queued", "Queued"),
    ("running", "Running"),
    ("paused", "Waiting"),
    ("completed", "Completed"),
    ("failed", "Failed"),
    ("cancelled", "Cancelled"),
];

pub(super) fn row(run: &Value, is_named: bool) -> Markup {
    let own = ui::path("runs", &run["run_id"]);
    html! { li {
        @if is_named {
            a.main href=(own) { (text(&run["orchestration_name"])) @if run["session_id"].is_string() { " (chat)" } }
            span.quiet { (text(&run["started_by"])) ", " (ui::time(&run["started_at"])) }
        } @else {
            a.main href=(own) { (ui::time(&run["started_at"])) }
        }
        (ui::badge(text(&run["status"])))
    } }
}

pub(crate) async fn list(page: Page) -> Shown {
    let (of, status) = (page.query("of"), page.query("status"));
    let (runs, more) =
        page.list("list_runs", json!({"orchestration_id": of, "status": status, "limit": 30}), "runs").await?;
    let subjects =
        [page.all("list_orchestrations", "orchestrations").await?, page.all("list_agents", "agents").await?].concat();
    let body = html! {
        (ui::heading("Runs", html! {}))
        (ui::polled())
        form.filters {
            (control("Workflow or agent", "of").value(&of.into()).select([("", "Any")].into_iter().chain(named(&subjects, "id"))))
            (control("Status", "status").value(&status.into()).select(STATUSES))
            button { "Filter" }
        }
        @if !runs.is_empty() {
            ul.card.rows { @for run in &runs { (row(run, true)) } }
        } @else if of.or(status).is_some() {
            (ui::empty("No run fits", html! { a href="/runs" { "Show all runs" } }))
        } @else {
            (ui::empty("No runs yet", html! { "Open " a href="/workflows" { "a workflow" } " and press Run." }))
        }
        (more)
    };
    page.show("Runs", body)
}
