//! Starting a run. A workflow with a list or a group among its inputs has a page for that, where rows can be added.

use axum::response::Response;
use maud::{Markup, html};
use serde_json::{Value, json};
use synapse_base::Result;
use synapse_base::json::{self, Object};
use synapse_operations::catalog::runs::{RUN_ORCHESTRATION, RunWorkflow};
use synapse_operations::catalog::workflows::WorkflowDefinition;
use synapse_workflow::Program;
use synapse_workflow::format::state_schema::{Entry, Type};

use crate::editor::{BaseVersion, EditorForm, Flag, NotSaved, Setting, Sheet, Submission, Text, Values};
use crate::forms::fields::nested_name;
use crate::page::Page;
use crate::ui::{self, Choice, control};

const DRY_RUN: &str = "Dry run: list its writes, and send none";

/// Runs `workflow` at the version that was read. A version that is not live only gets a dry run.
pub(super) fn form(page: &Page, workflow: &WorkflowDefinition, button: &str) -> Markup {
    let (program, _) = Program::compile(&workflow.document());
    let is_live = workflow.is_live();
    let takes = |kind| program.inputs().any(|(_, entry)| entry.kind == Some(kind));
    let takes_files = program.inputs().any(|(key, entry)| upload_name(key, entry).is_some());
    // An editor's form is sent again for each new row, which a chosen file would not outlast.
    if (takes(Type::List) || takes(Type::Dict)) && !takes_files {
        let version = if is_live { String::new() } else { format!("?version={}", workflow.version) };
        return html! { a.button.primary href={ (super::path_of(workflow)) "/run" (version) } { "Fill in its inputs" } };
    }
    let controls = html! {
        @for (key, entry) in program.inputs() {
            @match upload_name(key, entry) {
                Some(name) => (upload_control(key, entry, &name)),
                None => (input_control(key, entry)),
            }
        }
        (control("Message", "message").area())
        @if is_live { (control(DRY_RUN, "flag/dry_run").checkbox()) }
    };
    let run = page
        .form_that_opens(&RUN_ORCHESTRATION, "runs")
        .given("orchestration_id", workflow.id.as_str())
        .taking_files_if(takes_files)
        .without_waiting();
    let run = if is_live { run } else { run.given("version", workflow.version).given("dry_run", true) };
    run.with_controls(controls, button)
}

/// Returns `None` unless the input is a file or a list of files.
fn upload_name(key: &str, entry: &Entry) -> Option<String> {
    let kind_of_items = entry.written["items"]["type"].as_str().and_then(Type::named);
    match (entry.kind, kind_of_items) {
        (Some(Type::File), _) => Some(nested_name("file/inputs", key)),
        (Some(Type::List), Some(Type::File)) => Some(nested_name("files/inputs", key)),
        _ => None,
    }
}

fn upload_control(key: &str, entry: &Entry, name: &str) -> Markup {
    let is_required = entry.required && entry.default.is_none();
    control(&ui::in_words(key), name).hint(&entry.description).required_if(is_required).upload()
}

pub(crate) fn input_control(key: &str, entry: &Entry) -> Markup {
    // With no type, nothing would turn the text back into a number or a list.
    let mut known_values = entry.default.iter().chain(&entry.options);
    let is_json = entry.kind.is_none() && known_values.any(|value| !value.is_string() && !value.is_null());
    let parent = if is_json { "json/inputs" } else { "optional/inputs" };
    let label = ui::in_words(key);
    let hint = if entry.description == label { "" } else { &entry.description };
    let control =
        control(&label, &nested_name(parent, key)).value(entry.default.clone()).hint(hint).required_if(entry.required);
    if !entry.options.is_empty() {
        let as_text = |option: &Value| if is_json { option.to_string() } else { json::plain(option) };
        return control.select(entry.options.iter().map(|option| Choice::plain(&as_text(option))).collect());
    }
    match entry.kind {
        Some(Type::Bool) => control.select(Choice::list(&[("true", "Yes"), ("false", "No")])),
        Some(Type::Int | Type::Float) => control.input("number"),
        Some(Type::List) => control.example(r#"["A list", "as JSON"]"#).code(),
        Some(Type::Dict | Type::File) => control.example(r#"{"an object": "as JSON"}"#).code(),
        Some(Type::Str) | None => control.line(),
    }
}

/// Returns the JSON Schema of a workflow's inputs.
pub(super) fn schema_of_inputs(document: &Object) -> Value {
    let (program, _) = Program::compile(document);
    let properties: Object = program.inputs().map(|(key, entry)| (key.into(), entry.schema())).collect();
    let needed = program.inputs().filter(|(_, entry)| entry.required && entry.default.is_none());
    json!({"properties": properties, "required": needed.map(|(key, _)| key).collect::<Vec<_>>()})
}

pub(crate) async fn respond(page: Page, submission: Submission) -> Result<Response> {
    let newest = super::read(&page, None).await?;
    let version = page.number_in_query("version").or(newest.live_version);
    let workflow = super::read(&page, version).await?;
    let is_live = workflow.is_live();
    let mut schema = schema_of_inputs(&workflow.document());
    schema["additionalProperties"] = false.into();

    let mut sheet = Sheet::new("run", &Object::new(), &submission);
    let inputs = Values { schema: &schema, pickable: &[], member: "an input", has_only_texts: false };
    sheet.field(Setting::new("inputs", "Inputs"), inputs);
    sheet.field(Setting::new("message", "Message"), Text::Prose);
    if is_live {
        sheet.field(Setting::new("dry_run", DRY_RUN), Flag);
    }
    let (controls, typed) = sheet.finish();
    let mut problem = None;
    if submission.wants_to_save() {
        match start(&page, &workflow, typed).await {
            Ok(path) => return Ok(submission.go_to(&path)),
            Err(why) => problem = Some(why),
        }
    }
    let base = BaseVersion::of(&submission, workflow.version, false);
    let form = EditorForm { page: &page, base, problem, may_save: page.may(&RUN_ORCHESTRATION), words_for: &|_| None };
    let (title, button) = if is_live { ("Run it", "Run") } else { ("Try it, and send nothing", "Try it") };
    let body = html! {
        (super::breadcrumb(&newest, "", &format!("Version {}", workflow.version)))
        (ui::heading(title))
        (form.around(html! { .card { (controls) (EditorForm::start_button(button)) } }))
    };
    Ok(form.with_status(page.render_narrow(title, body)))
}

/// Returns the path of the run's page.
async fn start(
    page: &Page,
    workflow: &WorkflowDefinition,
    typed: Result<Object, Vec<String>>,
) -> Result<String, NotSaved> {
    let typed = Value::Object(typed?);
    let is_live = workflow.is_live();
    let run = RunWorkflow {
        orchestration_id: workflow.id.to_string(),
        inputs: typed["inputs"].as_object().cloned().unwrap_or_default(),
        message: json::text(&typed["message"]).into(),
        version: Some(workflow.version),
        dry_run: !is_live || typed["dry_run"] == true,
        wait_seconds: Some(0.0),
        ..RunWorkflow::default()
    };
    let started = page.call(&RUN_ORCHESTRATION, run).await.map_err(NotSaved::Refused)?;
    Ok(ui::path("runs", &started.summary.run_id))
}
