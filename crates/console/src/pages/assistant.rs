//! Synapse AI: where a chat with it starts, and what it proposes.

use axum::response::Response;
use maud::{Markup, html};
use serde::Deserialize;
use serde_json::Value;
use synapse_base::Result;
use synapse_base::ids::RunId;
use synapse_base::json::{self, Object};
use synapse_operations::catalog::chats::{ASK_ASSISTANT, LIST_ASSISTANT_CHATS};
use synapse_operations::catalog::common::NoArguments;
use synapse_operations::catalog::runs::{ANSWER_RUN, QuestionResult, StepResult};
use synapse_operations::catalog::settings::GET_SETTINGS;
use synapse_operations::catalog::workflows::{
    ADD_STEPS, CREATE_ORCHESTRATION, PUBLISH_ORCHESTRATION, REMOVE_STEP, SavedWorkflow, UPDATE_ORCHESTRATION,
    UPDATE_STEP,
};
use synapse_operations::{DryRunPreview, OperationSpec, PageRequest};
use synapse_workflow::is_caller;

use super::chat;
use super::runs::questions;
use crate::forms::replacing;
use crate::page::Page;
use crate::{changes, ui};

const EXAMPLE_REQUEST: &str = "Draft a reply to a complaint, and ask me before it counts as sent";

static WORKFLOW_EDITS: [&OperationSpec; 5] =
    [&CREATE_ORCHESTRATION.spec, &UPDATE_ORCHESTRATION.spec, &ADD_STEPS.spec, &UPDATE_STEP.spec, &REMOVE_STEP.spec];

pub(crate) async fn start(page: Page) -> Result<Response> {
    let chats = page.list(&LIST_ASSISTANT_CHATS, PageRequest::default()).await?;
    let settings = page.call(&GET_SETTINGS, NoArguments {}).await?;
    let has_a_model = !is_caller(&settings.default_model);
    let body = html! {
        (ui::heading("Synapse AI"))
        p.lead { "Describe a job in plain words. You see the workflow drawn, and nothing is saved until you say so." }
        @if has_a_model {
            (page.form_that_opens(&ASK_ASSISTANT, "ai").around(ui::composer(EXAMPLE_REQUEST)))
        } @else {
            (needs_a_model())
        }
        (chat::list("Your chats", "ai", &chats))
    };
    Ok(page.render_narrow("Synapse AI", body))
}

fn needs_a_model() -> Markup {
    let advice = html! { "Add a provider's key under " a href="/settings/models" { "Settings, Models" } "." };
    ui::empty("It needs a model", advice)
}

/// Shows a held call by what it would do if it were made now.
pub(super) async fn proposal(page: &Page, run_id: &RunId, question: &QuestionResult) -> Markup {
    let operation = question.call_tool().unwrap_or_default();
    let arguments = question.call_arguments().unwrap_or(&Value::Null);
    let as_object = arguments.as_object().cloned().unwrap_or_default();
    let preview = page.operations.dry_run(&page.context, operation, as_object).await;
    let answer = questions::about(page.form(&ANSWER_RUN), run_id, question).without_waiting();
    let no = html! { span.unwished { "Do not save" } span.wished { "Ask for this change" } };
    let controls = html! {
        .wish {
            // Save checks the pattern, so it never drops a wish. The other button checks nothing.
            label.field {
                span { "What should be different? (optional)" }
                input name="text/answer/reason" pattern=r"\s*" placeholder=" " autocomplete="off"
                    title="Press “Ask for this change”. To save it as it is, empty this box.";
            }
            (questions::yes_and_no("Save", no))
        }
    };
    html! {
        article.card.question id=(question.id) {
            @if let Ok(DryRunPreview { before, after: Some(after), .. }) = &preview {
                (proposed_workflow(before.as_ref(), after))
                @if operation == PUBLISH_ORCHESTRATION.name {
                    p.notice.warning { "Saving makes this the live version, at once." }
                }
            } @else {
                h2 { (ui::action_in_words(operation)) }
                .context { (ui::value(arguments)) }
            }
            @match &preview {
                Ok(preview) => (consequences(preview)),
                Err(refusal) => p.notice.error { (ui::refusal(refusal)) },
            }
            (answer.around(controls))
        }
    }
}

fn proposed_workflow(before: Option<&Object>, after: &Object) -> Markup {
    let introduction = if before.is_some() { "Changes to " } else { "A new workflow: " };
    let name = after.get("name").map_or("", json::text);
    html! {
        h2 { (introduction) (name) }
        (changes::between(before, after))
    }
}

fn consequences(preview: &DryRunPreview) -> Markup {
    // The changes to a workflow are drawn, so it needs no such notice.
    let changes_something_else = preview.after.is_none() && preview.version().is_some_and(|version| version > 1);
    html! {
        @if !preview.replaces.is_empty() {
            .notice.warning.replacing {
                p { "Saving would replace:" }
                (replacing::losses(&preview.replaces))
            }
        } @else if changes_something_else {
            p.notice.warning { "This changes one that is there already." }
        }
        @if preview.saves_a_draft() {
            p.quiet { "It is saved as a draft, and is not live until it is published." }
        }
        (ui::warnings(&preview.warnings()))
    }
}

/// Links to the workflow that `call` saved, if it saved one.
pub(super) fn saved_workflow(call: &StepResult) -> Markup {
    let is_an_edit = WORKFLOW_EDITS.iter().any(|edit| call.tool.as_deref() == Some(edit.name));
    if is_an_edit
        && call.answered_by.is_some()
        && let Some(output) = &call.output
        && let Ok(saved) = SavedWorkflow::deserialize(output)
    {
        return html! {
            p.notice.success {
                "Saved: " a href=(ui::path("workflows", &saved.id)) { (saved.name) } ", version " (saved.version)
                @if saved.draft {
                    ", as a draft. "
                    a href={ (ui::path("workflows", &saved.id)) "/publish" } { "Review and publish" }
                }
            }
        };
    }
    html! {}
}
