//! An open question as a form.

use maud::{Markup, html};
use serde_json::{Value, json};

use crate::fields::below;
use crate::page::Page;
use crate::ui::{self, control, items, text};

fn field(field: &Value) -> Markup {
    let (name, kind) = (text(&field["name"]), text(&field["type"]));
    let label = field["label"].as_str().map_or_else(|| ui::in_words(name), String::from);
    let label = if field["required"] == true { label } else { format!("{label} (optional)") };
    let control = control(&label, &below(if kind == "list" { "lines/answer" } else { "text/answer" }, name));
    let control = control.hint(text(&field["description"])).required_if(field["required"] == true);
    match kind {
        "textarea" => control.area(),
        "list" => control.example("One a line").area(),
        "boolean" => control.select([("yes", "Yes"), ("no", "No")]),
        "choice" => control.select(items(&field["options"]).map(|option| (text(option), text(option)))),
        "phone" => control.input("tel"),
        "number" | "email" | "date" => control.input(kind),
        _ => control.line(),
    }
}

/// What is asked, without a way to answer.
pub(crate) fn asked(question: &Value) -> Markup {
    let (prompt, context) = (text(&question["prompt"]), &question["context"]);
    let is_a_call = question["held"] == true || question["kind"] == "unknown_outcome";
    // A text area would hide some characters.
    let is_editable = |key: &str| {
        items(&question["editable"]).any(|editable| editable == key)
            && !text(&context[key]).contains(synapse_base::words::is_unseen)
    };
    let shown: Value = context
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(key, _)| !is_editable(key))
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect();
    html! {
        @if question["kind"] == "model" {
            p.prompt { "This step waits for an MCP client's model. You can reply in its place." }
            details { summary { "The prompt" } pre { (prompt) } }
        } @else if is_a_call {
            p.prompt { (ui::message(prompt)) }
            .context { (ui::value(&context["arguments"])) details { summary { "As JSON" } (ui::pretty(&context["arguments"])) } }
        } @else {
            p.prompt.text { (ui::exact(prompt)) }
            @if shown != json!({}) { .context { (ui::value(&shown)) } }
        }
        @if question["other_approver"] == true { p.quiet { "Whoever started the run cannot answer this." } }
        @if question["deadline"].is_string() { p.quiet { "Closes " (ui::time(&question["deadline"])) } }
    }
}

pub(crate) fn yes_and_no(yes: &str, no: &str) -> Markup {
    html! { .buttons data-guarded {
        // Enter in a field presses the first button, and must not approve.
        button disabled hidden {}
        button.primary name="flag/answer/approve" value="true" { (yes) }
        button name="flag/answer/approve" value="false" formnovalidate { (no) }
    } }
}

/// Its controls and buttons, whose names lead to `answer`.
pub(crate) fn controls(question: &Value) -> Markup {
    let is_approval = question["kind"] == "approval";
    html! {
        @for key in items(&question["editable"]).map(text) {
            (control(&ui::in_words(key), &below("text/answer/corrections", key)).value(&question["context"][key]).hint("You can correct this before you approve it.").area())
        }
        @for one in items(&question["fields"]).filter(|one| !is_approval || one["name"] != "approve") { (field(one)) }
        @if items(&question["fields"]).next().is_none() { (control("Your answer", "answer").required().area()) }
        @if is_approval { (yes_and_no("Approve", "Decline")) } @else { .buttons data-guarded { button.primary { "Send" } } }
    }
}

/// `above` says what it belongs to.
pub(crate) fn card(page: &Page, run_id: &Value, question: &Value, above: Markup) -> Markup {
    let operation = if question["kind"] == "model" { "answer_model" } else { "answer_run" };
    let ids = json!({"run_id": run_id, "question_id": question["id"]});
    let mut answering = ids.clone();
    answering["wait_seconds"] = 0.into();
    let link = html! { .row {
        (control("Who it is for", "optional/recipient").line())
        (control("Works for", "hours").value(&"72".into()).select([("1", "1 hour"), ("24", "1 day"), ("72", "3 days"), ("336", "2 weeks")]))
    } };
    html! { article.card.question id=(text(&question["id"])) {
        (above)
        (asked(question))
        (page.action(operation, answering).done("Answered").around(controls(question)))
        @if !page.may(operation) { @for key in items(&question["editable"]) { .context { (ui::value(&question["context"][text(key)])) } } }
        @if operation == "answer_run" && page.may("create_answer_link") {
            details.aside { summary { "Ask someone with no account" } (page.action("create_answer_link", ids).revealing("url", "A link to this one question").form(link, "Make a link")) }
        }
    } }
}
