//! An open question of a run, as a form.

use maud::{Markup, Render, html};
use serde_json::Value;
use synapse_base::files::File;
use synapse_base::ids::RunId;
use synapse_base::json;
use synapse_base::words::{as_a_label, is_unseen};
use synapse_operations::catalog::links::CREATE_ANSWER_LINK;
use synapse_operations::catalog::runs::{
    ANSWER_MODEL, ANSWER_RUN, FormField, FormFieldKind, QuestionKind, QuestionResult,
};
use synapse_workflow::format::form::APPROVE;

use super::together;
use crate::forms::Form;
use crate::forms::fields::nested_name;
use crate::page::Page;
use crate::ui::{self, Choice, control};

const LINK_HOURS: [(&str, &str); 4] = [("1", "1 hour"), ("24", "1 day"), ("72", "3 days"), ("336", "2 weeks")];

/// Shows a question to someone who is signed in. `above` says what the question belongs to. If the page shows others
/// `of_its_run`, those of one loop can be decided together.
pub(crate) fn card<'q>(
    page: &Page,
    run_id: &RunId,
    question: &QuestionResult,
    of_its_run: impl IntoIterator<Item = &'q QuestionResult>,
    above: Markup,
) -> Markup {
    let is_for_a_model = question.kind == QuestionKind::Model;
    let operation = if is_for_a_model { &ANSWER_MODEL.spec } else { &ANSWER_RUN.spec };
    let answer = about(page.form(operation), run_id, question).without_waiting().then(&page.address()).done("Answered");
    let is_alike = |other: &QuestionResult| together::includes(&question.step_id, other);
    let has_others_like_it =
        is_alike(question) && of_its_run.into_iter().any(|other| other.id != question.id && is_alike(other));
    html! {
        article.card.question id=(question.id) {
            (above)
            @if question.is_for_someone_else || !page.may(operation) {
                (all_that_is_asked(question))
            } @else {
                (what_is_asked(question, ui::FILES_PATH))
                (answer.taking_files_if(takes_files(question)).around(controls(question)))
                @if has_others_like_it {
                    p.aside.quiet {
                        "This step asks about more items. "
                        a href=(together::address(page, run_id, &question.step_id)) { "Decide on them together" }
                    }
                }
                @if !is_for_a_model && page.may(&CREATE_ANSWER_LINK) {
                    (ui::aside("Ask someone with no account", link_form(page, run_id, question)))
                }
            }
        }
    }
}

/// Gives `form` the arguments that name the question.
pub(crate) fn about<'p>(form: Form<'p>, run_id: &RunId, question: &QuestionResult) -> Form<'p> {
    form.given("run_id", run_id.as_str()).given("question_id", question.id.as_str())
}

fn link_form(page: &Page, run_id: &RunId, question: &QuestionResult) -> Markup {
    let controls = html! {
        .row {
            (control("Who it is for", "optional/recipient").line())
            (control("Works for", "hours").value("72").select(Choice::list(&LINK_HOURS)))
        }
        @if !question.editable.is_empty() {
            noscript { p.quiet { "The link shows the text as it was written, without what you have typed above." } }
        }
    };
    let form = page.form_that_reveals(&CREATE_ANSWER_LINK, "A link to this one question");
    about(form, run_id, question).with_controls(controls, "Make a link")
}

/// Is like [`what_is_asked`], with the texts that are otherwise shown in the form's controls.
pub(crate) fn all_that_is_asked(question: &QuestionResult) -> Markup {
    what_is_asked(&QuestionResult { editable: Vec::new(), ..question.clone() }, ui::FILES_PATH)
}

/// Shows the question, with no way to answer it.
pub(crate) fn what_is_asked(question: &QuestionResult, files_path: &str) -> Markup {
    let is_about_a_call = question.held || question.kind == QuestionKind::UnknownOutcome;
    html! {
        @if question.kind == QuestionKind::Model {
            (prompt_for_a_model(question))
            @for file in &question.attachments { (ui::file(file, files_path)) }
        } @else if is_about_a_call {
            (prompt_about_a_call(question, files_path))
        } @else {
            (prompt_for_a_person(question, files_path))
        }
        (files_only_named(question, files_path))
        @if question.is_for_someone_else {
            p.notice.warning {
                "This waits for another approver. You started the run, or a key, a schedule or a webhook of yours did."
            }
        } @else if question.other_approver {
            p.quiet { "Whoever started the run cannot answer this." }
        }
        @if let Some(deadline) = question.deadline {
            p.quiet { "Closes " (ui::time(deadline)) }
        }
    }
}

/// A model may give a tool only the id of a file, and whoever approves must still be able to look at it.
fn files_only_named(question: &QuestionResult, files_path: &str) -> Markup {
    let mut ids = question.file_ids();
    for shown in question.context.values().flat_map(File::all_in).chain(question.attachments.clone()) {
        ids.remove(&shown.id);
    }
    html! {
        @for id in ids {
            p.file { a href={ (files_path) "/" (id) } download { "Download " (id) } }
        }
    }
}

fn prompt_for_a_model(question: &QuestionResult) -> Markup {
    html! {
        p.prompt { "This step waits for an MCP client's model. You can reply in its place." }
        details {
            summary { "The prompt" }
            pre { (question.prompt) }
        }
    }
}

fn prompt_about_a_call(question: &QuestionResult, files_path: &str) -> Markup {
    let arguments = question.call_arguments().unwrap_or(&Value::Null);
    html! {
        p.prompt { (ui::message(&question.prompt)) }
        .context {
            (ui::value_with_files_at(arguments, files_path))
            details {
                summary { "As JSON" }
                (ui::pretty(arguments))
            }
        }
    }
}

fn prompt_for_a_person(question: &QuestionResult, files_path: &str) -> Markup {
    // What can be corrected is shown in its text area. That would hide some characters, so a text that has any of
    // them is shown here too.
    let mut context = question.context.clone();
    context.retain(|key, value| !question.editable.contains(key) || json::text(value).contains(is_unseen));
    html! {
        p.prompt.text { (ui::exact(&question.prompt)) }
        @if !context.is_empty() {
            .context {
                dl {
                    @for (key, value) in &context {
                        dt { (ui::exact(&as_a_label(key))) }
                        dd { (ui::value_with_files_at(value, files_path)) }
                    }
                }
            }
        }
    }
}

pub(crate) fn takes_files(question: &QuestionResult) -> bool {
    question.fields.iter().any(|field| field.kind == FormFieldKind::File)
}

/// Writes the controls and buttons, whose names all lead to the argument `answer`.
pub(crate) fn controls(question: &QuestionResult) -> Markup {
    let is_approval = question.kind == QuestionKind::Approval;
    let is_given_by_the_buttons = |field: &FormField| is_approval && field.name == APPROVE;
    html! {
        @for key in &question.editable {
            (correction_control(question, key))
        }
        @for field in question.fields.iter().filter(|field| !is_given_by_the_buttons(field)) {
            (field_control(field))
        }
        @if question.fields.is_empty() {
            (control("Your answer", "answer").required().area())
        }
        @if is_approval {
            (yes_and_no("Approve", "Decline"))
        } @else {
            .buttons data-guarded {
                button.primary { "Send" }
            }
        }
    }
}

pub(crate) fn yes_and_no(yes: &str, no: impl Render) -> Markup {
    html! {
        .buttons data-guarded {
            // Enter in a field presses the first button, and must not approve.
            button disabled hidden {}
            button.primary name="flag/answer/approve" value="true" { (yes) }
            button name="flag/answer/approve" value="false" formnovalidate { (no) }
        }
    }
}

fn correction_control(question: &QuestionResult, key: &str) -> Markup {
    control(&ui::in_words(key), &nested_name("text/answer/corrections", key))
        .value(question.context.get(key).cloned())
        .hint("You can correct this before you approve it.")
        .area()
}

fn field_control(field: &FormField) -> Markup {
    let mut label = if field.label.is_empty() { ui::in_words(&field.name) } else { field.label.clone() };
    if !field.required {
        label.push_str(" (optional)");
    }
    let parent = match field.kind {
        FormFieldKind::List => "lines/answer",
        FormFieldKind::File => "file/answer",
        _ => "text/answer",
    };
    let control =
        control(&label, &nested_name(parent, &field.name)).hint(&field.description).required_if(field.required);
    match field.kind {
        FormFieldKind::String => control.line(),
        FormFieldKind::File => control.upload(),
        FormFieldKind::Textarea => control.area(),
        FormFieldKind::List => control.example("One a line").area(),
        FormFieldKind::Boolean => control.select(Choice::list(&[("yes", "Yes"), ("no", "No")])),
        FormFieldKind::Choice => control.select(field.options.iter().map(|option| Choice::plain(option)).collect()),
        FormFieldKind::Phone => control.input("tel"),
        FormFieldKind::Number => control.input("number"),
        FormFieldKind::Email => control.input("email"),
        FormFieldKind::Date => control.input("date"),
    }
}
