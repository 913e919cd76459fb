//! One tool: its settings, and a call to try it.

use axum::response::Response;
use maud::{Markup, html};
use serde_json::Value;
use synapse_base::Result;
use synapse_base::json::{self, Object};
use synapse_base::limits::PAGE_ITEMS;
use synapse_operations::catalog::common::PageInWorkspace;
use synapse_operations::catalog::tools::{
    CHECK_TOOL, DELETE_CUSTOM_TOOL, GET_TOOL, GetTool, Risk, TRY_TOOL, ToolDetails, ToolKind, ToolRef, ToolSummary,
    TryTool, UPDATE_TOOL, UpdateTool,
};
use synapse_operations::catalog::variables::LIST_VARIABLES;
use synapse_operations::pipeline::to_object;

use super::form;
use crate::editor::{
    BaseVersion, EditorForm, Flag, Intent, NotSaved, Pickable, Setting, Sheet, Submission, Values, patch_between,
    picker,
};
use crate::page::Page;
use crate::ui;

/// Only the start of a larger reply is shown.
const SHOWN_BYTES: usize = 20_000;

/// A tool's form, with what was sent applied to it.
struct Editing {
    tool: ToolSummary,
    base: BaseVersion,
    stored: Object,
    controls: Markup,
    edited: Result<Object, Vec<String>>,
    values: Vec<Pickable>,
}

pub(crate) async fn respond(page: Page, submission: Submission) -> Result<Response> {
    let mut editing = Editing::read(&page, &submission).await?;
    let problem = if submission.wants_to_save() { editing.save(&page).await.err() } else { None };
    let is_saved = submission.wants_to_save() && problem.is_none();
    if is_saved && submission.intent == Intent::Save {
        return Ok(submission.go_to(&page.path));
    }
    if is_saved {
        editing = Editing::read(&page, &Submission::default()).await?;
    }
    let trial = trial_card(&page, &editing.tool, &submission, is_saved).await;
    editing.render(&page, problem, trial).await
}

impl Editing {
    async fn read(page: &Page, submission: &Submission) -> Result<Self> {
        let read = |version| page.call(&GET_TOOL, GetTool { name: page.id.clone(), version });
        let tool = read(None).await?;
        let base = BaseVersion::of(submission, tool.version, false);
        let stored =
            if base.version == tool.version { to_object(&tool)? } else { to_object(&read(Some(base.version)).await?)? };
        let stored = without_nulls(stored);
        let mut sheet = Sheet::new("tool", &stored, submission);
        let mut values = Vec::new();
        match tool.kind {
            ToolKind::Http => values = form::http(&mut sheet, &variables(page).await?),
            ToolKind::Python => form::python(&mut sheet),
            ToolKind::App => {}
        }
        let (controls, edited) = sheet.finish();
        Ok(Self { tool, base, stored, controls, edited, values })
    }

    async fn save(&mut self, page: &Page) -> Result<(), NotSaved> {
        let patch = patch_between(&self.stored, &self.edited.clone()?);
        if patch.is_empty() {
            return Ok(());
        }
        let current = without_nulls(to_object(&self.tool).map_err(NotSaved::Refused)?);
        self.base.check(&patch, patch_between(&self.stored, &current), self.tool.version)?;
        let update = UpdateTool { name: self.tool.name.clone(), expected_version: Some(self.tool.version), patch };
        page.call(&UPDATE_TOOL, update).await.map(drop).map_err(NotSaved::Refused)
    }

    async fn render(self, page: &Page, problem: Option<NotSaved>, trial: Markup) -> Result<Response> {
        let Self { tool, base, controls, values, .. } = self;
        let may_save = page.may(&UPDATE_TOOL);
        let mut warnings = Vec::new();
        if page.may(&CHECK_TOOL) {
            warnings = page.call(&CHECK_TOOL, ToolRef { name: tool.name.clone() }).await?.warnings;
        }
        let form = EditorForm { page, base, problem, may_save, words_for: &form::label_of };
        let settings = match &tool.details {
            ToolDetails::App { app, .. } => html! {
                p { (ui::text(&tool.description)) }
                p.quiet { "The app " code { (app) } " describes this tool, so it is not changed here." }
            },
            _ => html! { (controls) (EditorForm::save_button("Save")) },
        };
        let body = html! {
            (ui::breadcrumb("/tools", "Tools"))
            (ui::heading_with(&tool.name, buttons(page, &tool)))
            (ui::warnings(&warnings))
            (form.around(html! { .card { (settings) } (trial) }))
            @if may_save { (picker(&values)) }
        };
        Ok(form.with_status(page.render_narrow(&tool.name, body)))
    }
}

fn without_nulls(mut fields: Object) -> Object {
    fields.retain(|_, value| !value.is_null());
    fields
}

/// Only an admin may list them.
async fn variables(page: &Page) -> Result<Vec<String>> {
    if !page.may(&LIST_VARIABLES) {
        return Ok(Vec::new());
    }
    let first = PageInWorkspace { limit: Some(PAGE_ITEMS), ..PageInWorkspace::default() };
    Ok(page.call(&LIST_VARIABLES, first).await?.items.into_iter().map(|variable| variable.name).collect())
}

fn buttons(page: &Page, tool: &ToolSummary) -> Markup {
    let delete = page.form(&DELETE_CUSTOM_TOOL).given("name", tool.name.as_str()).then("/tools");
    html! {
        @if tool.kind != ToolKind::App {
            @if tool.version > 1 {
                a.button href={ (ui::path("tools", &tool.name)) "/versions" } { "Versions" }
            }
            (delete.button("Delete", "danger"))
        }
    }
}

async fn trial_card(page: &Page, tool: &ToolSummary, submission: &Submission, is_to_be_called: bool) -> Markup {
    if !page.may(&TRY_TOOL) {
        return html! {};
    }
    let writes = tool.risks.iter().any(|risk| *risk != Risk::OpenWorld);
    let mut sheet = Sheet::new("trial", &Object::new(), submission);
    let schema = super::schema_of_arguments(tool);
    let arguments = Values { schema: &schema, pickable: &[], member: "an argument", has_only_texts: false };
    sheet.field(Setting::new("arguments", "Arguments to try it with"), arguments);
    if writes {
        let consent =
            Setting::new("sends", "Send it for real").hint("This tool may change something in another system.");
        sheet.field(consent, Flag);
    }
    let (controls, typed) = sheet.finish();
    let outcome = if is_to_be_called { Some(call(page, tool, typed, writes).await) } else { None };
    html! {
        details.card.folded #trial open[outcome.is_some()] {
            summary { "Try this tool" }
            (controls)
            .buttons { (EditorForm::try_button(if tool.kind == ToolKind::App { "Try it" } else { "Save and try" })) }
            @match outcome {
                Some(Ok(reply)) => .outcome role="status" tabindex="-1" {
                    h3 { "It answered" }
                    (ui::value(&json::start_of::<SHOWN_BYTES>(&reply)))
                },
                Some(Err(why)) => .outcome role="status" tabindex="-1" { p.notice.error { (ui::message(&why)) } },
                None => {},
            }
        }
    }
}

async fn call(
    page: &Page,
    tool: &ToolSummary,
    typed: Result<Object, Vec<String>>,
    writes: bool,
) -> Result<Value, String> {
    let typed = Value::Object(typed.map_err(|problems| problems.join(" "))?);
    let send_a_write = typed["sends"] == true;
    if writes && !send_a_write {
        return Err("Nothing was sent. Tick “Send it for real” to call it.".into());
    }
    let arguments = typed["arguments"].as_object().cloned().unwrap_or_default();
    let tried = page.call(&TRY_TOOL, TryTool { name: tool.name.clone(), arguments, send_a_write }).await;
    let tried = tried.map_err(|refusal| refusal.message)?;
    tried.error.map_or(Ok(tried.result.unwrap_or_default()), Err)
}
