//! The ways to repair a failed run, as its page offers them.

use maud::{Markup, html};
use synapse_operations::catalog::runs::{RETRY_RUN, RETRY_RUNS, RunResult};
use synapse_operations::catalog::workflows::UPDATE_STEP;

use crate::page::Page;
use crate::ui::{self, control};

pub(crate) fn card(page: &Page, run: &RunResult) -> Markup {
    let Some(error) = run.error.as_ref().filter(|_| run.summary.session_id.is_none() && page.may(&RETRY_RUN)) else {
        return html! {};
    };
    let retry = || page.form(&RETRY_RUN).given("run_id", run.summary.run_id.as_str()).without_waiting();
    let all = page
        .form(&RETRY_RUNS)
        .given("orchestration_id", run.summary.orchestration_id.as_str())
        .given("step_id", error.step_id.as_str())
        .given("version", "latest")
        .asking(&format!("Go on with every run that failed at “{}”?", error.step_name));
    let correction = control("Corrected values", "json/state_patch")
        .hint("Each key gets its whole new value. The run then goes on from the step that failed.")
        .example(r#"{"amount": 120}"#)
        .required()
        .code();
    let correct = if run.changed_since.is_empty() { retry() } else { retry().given("version", "latest") };
    html! {
        @if !run.changed_since.is_empty() {
            section.card #repair {
                h2 { "This has changed since the run began" }
                ul { @for change in &run.changed_since { li { (ui::message(&ui::capitalized(change))) } } }
                p { "The run can finish on that. No finished step is done again." }
                .buttons {
                    (retry().given("version", "latest").button("Go on with the changes", "primary"))
                    (all.button("Do so for all that failed here", ""))
                    @if !error.is_final { (retry().button("Retry as it was", "")) }
                }
            }
        }
        @if page.may(&UPDATE_STEP) {
            (ui::folded("Correct a value", correct.with_controls(correction, "Correct and go on")))
        }
    }
}
