//! A workflow's own settings, its webhooks, and its export.

use axum::response::Response;
use maud::html;
use synapse_base::Result;
use synapse_base::json::{self, Object};
use synapse_operations::catalog::bundles::{EXPORT_BUNDLE, ExportBundle, to_text};
use synapse_operations::catalog::workflows::{
    DELETE_ORCHESTRATION, UPDATE_ORCHESTRATION, UpdateWorkflow, WorkflowDefinition,
};

use super::words::{self, setting};
use crate::editor::{
    BaseVersion, EditorForm, Flag, NotSaved, Number, One, Several, Shape, Sheet, Submission, Text, patch_between,
};
use crate::page::Page;
use crate::pages::webhooks;
use crate::ui::{self, Choice};
use crate::{download, steps};

pub(crate) async fn respond(page: Page, submission: Submission) -> Result<Response> {
    let workflow = super::read(&page, None).await?;
    let checked = super::check(&page, &workflow).await?;
    let (mut base, stored) = super::read_base(&page, &submission, &workflow).await?;
    let mut sheet = Sheet::new("workflow", &stored, &submission);
    write_settings(&mut sheet, &workflow.document(), checked.tool.as_deref());
    let (controls, edited) = sheet.finish();
    let mut problem = None;
    if submission.wants_to_save() {
        match save(&page, &workflow, &mut base, &stored, edited).await {
            Ok(()) => return Ok(submission.go_to(&page.path)),
            Err(why) => problem = Some(why),
        }
    }
    let may_save = page.may(&UPDATE_ORCHESTRATION);
    let words_for = |name: &str| words::label_of(name).map(String::from);
    let form = EditorForm { page: &page, base, problem, may_save, words_for: &words_for };
    let persistent_keys = super::persistent::card(&page, &workflow).await?;
    let webhooks = webhooks::of_workflow(&page, &workflow.id).await?;
    let delete = page.form(&DELETE_ORCHESTRATION).given("orchestration_id", workflow.id.as_str()).then("/workflows");
    let body = html! {
        (super::header(&page, &workflow))
        .narrow {
            (form.around(html! { .card { (controls) (EditorForm::save_button("Save")) } }))
            @if may_save { (webhooks) }
            (persistent_keys)
            .buttons {
                @if workflow.live_version.is_some() {
                    a.button href={ (super::path_of(&workflow)) "/export" } { "Export" }
                }
                (delete.button("Delete this workflow", "danger"))
            }
        }
    };
    Ok(form.with_status(page.render(&workflow.name, body)))
}

pub(crate) async fn export(page: Page) -> Result<Response> {
    let only_it = ExportBundle { orchestration_ids: vec![page.id.clone()], portable: false };
    let bundle = page.call(&EXPORT_BUNDLE, only_it).await?;
    let text = to_text(&bundle);
    Ok(download::attachment("workflow.bundle.json", "application/json", text.into()))
}

/// `tool` is the name under which the workflow is served now.
fn write_settings(sheet: &mut Sheet, document: &Object, tool: Option<&str>) {
    sheet.field(setting("name").required(), Text::Line);
    sheet.field(setting("description"), Text::Prose);
    sheet.field(setting("state_schema"), Shape::Inputs);
    let offer = setting("offer_to_mcp");
    sheet.field(tool.map_or(offer.clone(), |tool| offer.hint(&format!("It is served as `{tool}`."))), Flag);

    let mut results: Vec<Choice> = Vec::new();
    for key in steps::of(document).filter_map(|step| step.get("output_key")).map(json::text) {
        if results.iter().all(|earlier| earlier.value != key) {
            results.push(Choice::new(key, &ui::in_words(key)));
        }
    }
    sheet.aside("Its result, and what it keeps", &["result_key", "persistent_keys", "strict_state_types"], |sheet| {
        let last = Choice::new("", "The last that a step gave");
        sheet.field(setting("result_key"), One(last.followed_by(results.clone()).into()));
        sheet.field(setting("persistent_keys"), Several(results.into()));
        sheet.field(setting("strict_state_types"), Flag);
    });
    let limits = ["max_total_turns", "timeout_minutes", "max_run_usd"];
    sheet
        .aside("Limits of a run", &limits, |sheet| limits.iter().for_each(|limit| sheet.field(setting(limit), Number)));
}

async fn save(
    page: &Page,
    workflow: &WorkflowDefinition,
    base: &mut BaseVersion,
    stored: &Object,
    edited: Result<Object, Vec<String>>,
) -> Result<(), NotSaved> {
    let patch = patch_between(stored, &edited?);
    if patch.is_empty() {
        return Ok(());
    }
    base.check(&patch, patch_between(stored, &workflow.document()), workflow.version)?;
    let (removed, fields): (Object, Object) = patch.into_iter().partition(|(_, value)| value.is_null());
    let update = UpdateWorkflow {
        orchestration_id: workflow.id.to_string(),
        expected_version: Some(workflow.version),
        draft: base.is_a_draft,
        unset: removed.keys().cloned().collect(),
        fields,
    };
    page.call(&UPDATE_ORCHESTRATION, update).await.map(drop).map_err(NotSaved::Refused)
}
