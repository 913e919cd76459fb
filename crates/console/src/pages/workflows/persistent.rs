//! The values that a workflow's runs hand on to the next.

use maud::{Markup, html};
use synapse_base::{Result, json};
use synapse_operations::catalog::workflows::{
    GET_PERSISTENT_KEYS, PersistentKey, RESET_PERSISTENT_KEYS, WorkflowDefinition, WorkflowRef,
};

use crate::page::Page;
use crate::ui;

/// Only the start of a larger value is shown.
const SHOWN_BYTES: usize = 2_000;

pub(super) async fn card(page: &Page, workflow: &WorkflowDefinition) -> Result<Markup> {
    let stored = page.call(&GET_PERSISTENT_KEYS, WorkflowRef { orchestration_id: workflow.id.to_string() }).await?;
    Ok(html! {
        @if !stored.keys.is_empty() {
            section.card #persistent-keys {
                h2 { "Kept from run to run" }
                ul.rows {
                    @for key in &stored.keys { (row(page, workflow, key)) }
                }
            }
        }
    })
}

fn row(page: &Page, workflow: &WorkflowDefinition, stored: &PersistentKey) -> Markup {
    let reset = page
        .form(&RESET_PERSISTENT_KEYS)
        .given("orchestration_id", workflow.id.as_str())
        .given("key", stored.key.as_str())
        .asking("Reset this key? The next run starts with its default.");
    html! {
        li {
            .main {
                code { (stored.key) }
                (ui::value(&json::start_of::<SHOWN_BYTES>(&stored.value)))
                .quiet { "Left by " a href=(ui::path("runs", &stored.run_id)) { "a run" } ", " (ui::time(stored.saved_at)) }
            }
            (reset.button("Reset", "small"))
        }
    }
}
