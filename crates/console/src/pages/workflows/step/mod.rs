//! One step, which is in the workflow or is about to be put on one of its links.
//!
//! `form` has its settings, `surroundings` what those can refer to, and `trial` a dry run of it.

mod form;
mod surroundings;
mod trial;

use axum::response::Response;
use maud::{Markup, html};
use serde_json::json;
use synapse_base::json::{self, Object};
use synapse_base::words::{capitalized, quote};
use synapse_base::{Result, refuse};
use synapse_operations::catalog::workflows::{
    INSERT_STEP, InsertStep, SET_LINK, UPDATE_STEP, UpdateStep, WorkflowDefinition,
};
use synapse_workflow::Program;
use synapse_workflow::editing::{self, LinkId};
use synapse_workflow::format::{Step, StepType};

use self::surroundings::Surroundings;
use super::{link, words};
use crate::editor::{BaseVersion, EditorForm, Intent, NotSaved, Sheet, Submission, patch_between, picker};
use crate::page::Page;
use crate::{step_types, steps, ui};

const SHEET: &str = "step";

pub(crate) async fn respond(page: Page, submission: Submission) -> Result<Response> {
    let workflow = super::read(&page, None).await?;
    match page.query("id") {
        Some(_) => Box::pin(edit(&page, &workflow, &submission)).await,
        None => Box::pin(add(&page, &workflow, &submission)).await,
    }
}

pub(super) fn in_address<'p>(page: &Page, program: &'p Program) -> Result<&'p Step> {
    let id = page.query("id").unwrap_or_default();
    let Some(step) = program.step(id) else { refuse!(NotFound, "The workflow has no step {} now.", quote(id)) };
    Ok(step)
}

/// The form of a step that is in the workflow, with what was sent applied to it.
struct Editing {
    program: Program,
    surroundings: Surroundings,
    base: BaseVersion,
    controls: Markup,
    /// What the person has changed, and what others have since the form was filled.
    changes: Result<(Object, Object), Vec<String>>,
}

impl Editing {
    async fn read(page: &Page, workflow: &WorkflowDefinition, submission: &Submission) -> Result<Self> {
        let document = workflow.document();
        let program = editing::as_it_runs(&document);
        let id = &in_address(page, &program)?.id;
        let (base, before) = super::read_base(page, submission, workflow).await?;
        let current = steps::find(&document, id).cloned().unwrap_or_default();
        let stored = steps::find(&before, id).unwrap_or(&current);
        let surroundings = Surroundings::of(page, &workflow.id, &document, &program, id).await?;
        let mut sheet = Sheet::new(SHEET, stored, submission);
        form::write(page, &mut sheet, &surroundings).await?;
        let (controls, edited) = sheet.finish();
        let changes = edited.map(|edited| (patch_between(stored, &edited), patch_between(stored, &current)));
        Ok(Self { program, surroundings, base, controls, changes })
    }

    async fn save(&mut self, page: &Page, workflow: &WorkflowDefinition) -> Result<(), NotSaved> {
        let (patch, theirs) = self.changes.clone()?;
        if patch.is_empty() {
            return Ok(());
        }
        self.base.check(&patch, theirs, workflow.version)?;
        let update = UpdateStep {
            orchestration_id: workflow.id.to_string(),
            expected_version: Some(workflow.version),
            draft: self.base.is_a_draft,
            step_id: page.owned_query("id").unwrap_or_default(),
            patch,
        };
        page.call(&UPDATE_STEP, update).await.map(drop).map_err(NotSaved::Refused)
    }
}

async fn edit(page: &Page, workflow: &WorkflowDefinition, submission: &Submission) -> Result<Response> {
    let mut editing = Editing::read(page, workflow, submission).await?;
    let problem = if submission.wants_to_save() { editing.save(page, workflow).await.err() } else { None };
    match submission.intent {
        Intent::Save if problem.is_none() => {
            Ok(submission.go_to(&super::path_at(workflow, page.query("id").unwrap_or_default())))
        }
        Intent::Try if problem.is_none() => {
            let saved = super::read(page, None).await?;
            let editing = Editing::read(page, &saved, &Submission::default()).await?;
            let trial = trial::run(page, &saved, &editing.surroundings, submission).await?;
            render(page, &saved, editing, None, trial).await
        }
        _ => {
            let trial = trial::card(page, workflow, &editing.surroundings, submission);
            render(page, workflow, editing, problem, trial).await
        }
    }
}

async fn render(
    page: &Page,
    workflow: &WorkflowDefinition,
    editing: Editing,
    problem: Option<NotSaved>,
    trial: Markup,
) -> Result<Response> {
    let Editing { program, surroundings, base, controls, .. } = editing;
    let step = in_address(page, &program)?;
    let mut warnings = super::check(page, workflow).await?.warnings;
    warnings.retain(|warning| words::step_in(warning) == Some(&step.id));
    let may_save = page.may(&UPDATE_STEP);
    let words_for = |name: &str| words::words_for(&program, name);
    let form = EditorForm { page, base, problem, may_save, words_for: &words_for };
    let remove = html! {
        @if may_save {
            a.button.danger href={ (super::path_of(workflow)) "/remove?id=" (ui::encoded(&step.id)) } { "Remove" }
        }
    };
    let body = html! {
        (super::breadcrumb(workflow, &step.id, step_types::label_of(step)))
        (ui::heading_with(&step.name, remove))
        @for warning in &warnings { p.notice.warning { (words::warning(&program, warning)) } }
        (form.around(html! {
            .card { (controls) (EditorForm::save_button("Save")) }
            (trial)
        }))
        (links_card(page, workflow, &program, step))
        @if may_save { (picker(&surroundings.values)) }
    };
    Ok(form.with_status(page.render_narrow(&step.name, body)))
}

/// The graph has a handle only on the usual links. Here are all that the step can have.
fn links_card(page: &Page, workflow: &WorkflowDefinition, program: &Program, step: &Step) -> Markup {
    let ways = step.ways_out();
    html! {
        @if !ways.is_empty() {
            section.card #links {
                h2 { "Where it leads" }
                ul.rows {
                    @for way_out in ways {
                        @let link = LinkId::new(&step.id, way_out.way);
                        @let occasion = link::occasion(step, &link.way);
                        li {
                            .main {
                                (capitalized(&occasion)) ", "
                                span.quiet { (link::destination(program, &link, way_out.to.map(String::as_str))) }
                            }
                            @if page.may(&SET_LINK) {
                                a.button.small href=(link::handle(workflow, program, &link).address) aria-label={ "Change: " (occasion) } { "Change" }
                            }
                        }
                    }
                }
            }
        }
    }
}

async fn add(page: &Page, workflow: &WorkflowDefinition, submission: &Submission) -> Result<Response> {
    let link = link::in_address(page)?;
    let blank = blank_step(page.query("type").unwrap_or_default())?;
    let document = workflow.document();
    let program = editing::as_it_runs(&document);

    // What a step can read depends on where it is, so a blank one is put there first.
    let stand_in = editing::free_name(&program, "new step");
    let mut with_it = document.clone();
    editing::insert_step(&mut with_it, &link, with_id(blank.clone(), &stand_in))?;
    let program_with_it = editing::as_it_runs(&with_it);
    let mut surroundings = Surroundings::of(page, &workflow.id, &with_it, &program_with_it, &stand_in).await?;
    surroundings.is_new = true;
    let mut sheet = Sheet::new(SHEET, &blank, submission);
    form::write(page, &mut sheet, &surroundings).await?;
    let (controls, edited) = sheet.finish();

    let (mut base, before) = super::read_base(page, submission, workflow).await?;
    let mut problem = None;
    if submission.wants_to_save() {
        let target_in = |program: &Program| editing::target_of(program, &link).ok().flatten();
        let target = target_in(&program);
        let saved = async {
            let step = named(edited?, &program);
            if target != target_in(&editing::as_it_runs(&before)) {
                let name = target.and_then(|id| program.step(&id)).map(|step| step.name.clone());
                base.tell_of(Object::from_iter([("next_step_id".into(), json!(name))]), workflow.version)?;
            }
            insert(page, workflow, base, &link, step).await
        };
        match saved.await {
            Ok(id) => return Ok(submission.go_to(&super::path_at(workflow, &id))),
            Err(why) => problem = Some(why),
        }
    }
    let words_for = |name: &str| words::words_for(&program, name);
    let form = EditorForm { page, base, problem, may_save: page.may(&INSERT_STEP), words_for: &words_for };
    let title = format!("A new step: {}", program_with_it.step(&stand_in).map_or("", step_types::label_of));
    let body = html! {
        (super::breadcrumb(workflow, &link.from, &link::title(&program, &link)))
        (ui::heading(&title))
        (form.around(html! { .card { (controls) (EditorForm::save_button("Add the step")) } }))
        (picker(&surroundings.values))
    };
    Ok(form.with_status(page.render_narrow(&title, body)))
}

fn blank_step(type_name: &str) -> Result<Object> {
    if type_name == link::APPROVAL {
        return Ok(Object::from_iter([("type".into(), "human".into()), ("approval".into(), true.into())]));
    }
    if matches!(step_types::named(type_name), StepType::Unknown | StepType::Browser) {
        refuse!(NotFound, "There is no such kind of step. Press a + on the graph to choose one.");
    }
    Ok(Object::from_iter([("type".into(), type_name.into())]))
}

fn with_id(mut step: Object, id: &str) -> Object {
    step.shift_insert(0, "id".into(), id.into());
    step
}

/// Gives a new step an id that is made from its name. Its result is kept under that too, unless it has a key.
fn named(mut step: Object, program: &Program) -> Object {
    let id = editing::free_name(program, step.get("name").map_or("", json::text));
    if form::gives_a_result(&step) {
        step.entry("output_key").or_insert(id.as_str().into());
    }
    with_id(step, &id)
}

/// Returns the step's id.
async fn insert(
    page: &Page,
    workflow: &WorkflowDefinition,
    base: BaseVersion,
    link: &LinkId,
    step: Object,
) -> Result<String, NotSaved> {
    let id = steps::id(&step).to_owned();
    let insert = InsertStep {
        orchestration_id: workflow.id.to_string(),
        expected_version: Some(workflow.version),
        draft: base.is_a_draft,
        from: Some(link.from.clone()),
        way: Some(link.way.to_string()),
        step,
    };
    page.call(&INSERT_STEP, insert).await.map_err(NotSaved::Refused)?;
    Ok(id)
}
