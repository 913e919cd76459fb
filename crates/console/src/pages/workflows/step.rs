//! One step's settings, as a form that is made from the format's own table of fields.

use axum::response::Response;
use maud::{Markup, html};
use synapse_base::json::{self, Object};
use synapse_base::words::quote;
use synapse_base::{Result, refuse};
use synapse_operations::OperationSpec;
use synapse_operations::catalog::workflows::{ADD_STEPS, REMOVE_STEP, UPDATE_STEP, WorkflowDefinition};
use synapse_workflow::format::StepType;
use synapse_workflow::format::fields::{Field, STEP, Shape};

use crate::choices::Kind;
use crate::fields::ONLY_ITEM;
use crate::forms::Form;
use crate::page::Page;
use crate::step_types::{self, Picks};
use crate::ui::{self, Choice, Choices, Control, control};
use crate::{choices, documents};

/// Every type has these fields, and the form shows them after the type's own.
const LAST_FIELDS: [&str; 3] = ["input_keys", "output_key", "next_step_id"];
const ON_ITEM_ERROR: [(&str, &str); 2] = [("", "Fail the loop"), ("continue", "Go on with the other items")];
const ID_HINT: &str = "Links use it, so it cannot change later. Nothing leads to a new step until a link does.";

struct StepControls<'w> {
    /// The step's document. That of a new step has only a `type`.
    step: &'w Object,
    /// The argument that the fields go into.
    argument: String,
    /// The steps that a link can lead to.
    links: Vec<Choice>,
    /// The agents, tools or workflows of which this type of step names one.
    picks: Choices,
}

pub(crate) async fn edit(page: Page) -> Result<Response> {
    let workflow = super::read(&page, None).await?;
    let document = workflow.document();
    let Some(id) = page.query("id") else {
        return new_step(&page, &workflow, &document).await;
    };
    let Some(step) = documents::find_step(&document, id) else {
        refuse!(NotFound, "The workflow has no step {} now.", quote(id));
    };
    let controls = StepControls::read(&page, &document, step, "patch".into()).await?;
    let remove = step_form(&page, &REMOVE_STEP, &workflow, Some(id)).asking("Remove this step?");
    let save = step_form(&page, &UPDATE_STEP, &workflow, Some(id)).done("Saved");
    let title = documents::step_name(step);
    let body = html! {
        (breadcrumb(&workflow, step))
        (ui::heading_with(title, remove.button("Remove", "danger")))
        (card(&page, step, save.with_controls(controls.all(), "Save")))
    };
    Ok(page.render_narrow(title, body))
}

async fn new_step(page: &Page, workflow: &WorkflowDefinition, document: &Object) -> Result<Response> {
    let step = Object::from_iter([("type".into(), page.query("type").into())]);
    let argument = format!("steps/{ONLY_ITEM}");
    let controls = html! {
        (ui::hidden_field(&format!("text/{argument}/type"), documents::step_type_name(&step)))
        (control("Id", &format!("text/{argument}/id")).hint(ID_HINT).required().line())
    };
    let others = StepControls::read(page, document, &step, argument).await?;
    let add = step_form(page, &ADD_STEPS, workflow, None).done("Saved");
    let title = "A new step";
    let body = html! {
        (breadcrumb(workflow, &step))
        (ui::heading(title))
        (card(page, &step, add.with_controls(html! { (controls) (others.all()) }, "Save")))
    };
    Ok(page.render_narrow(title, body))
}

fn step_form<'p>(
    page: &'p Page,
    operation: &'static OperationSpec,
    workflow: &WorkflowDefinition,
    step_id: Option<&str>,
) -> Form<'p> {
    super::edit_form(page, operation, workflow).given("step_id", step_id).then(&super::path_of(workflow))
}

fn breadcrumb(workflow: &WorkflowDefinition, step: &Object) -> Markup {
    html! {
        p.above {
            a href=(super::path_of(workflow)) { (workflow.name) }
            span { (step_types::label(type_of(step))) }
        }
        (super::draft_notice(workflow))
    }
}

/// Someone who may not edit the step gets its document in place of the form.
fn card(page: &Page, step: &Object, form: Markup) -> Markup {
    html! {
        .card {
            (form)
            @if !page.may(&UPDATE_STEP) { (ui::value(&step.clone().into())) }
        }
    }
}

fn type_of(step: &Object) -> StepType {
    step_types::named(documents::step_type_name(step))
}

/// The other fields are about errors and limits, and are folded away.
fn is_a_main_field(field: &Field) -> bool {
    let belongs_to_some_types = !field.types.is_empty() && field.name != "retry";
    belongs_to_some_types || field.name == "name" || LAST_FIELDS.contains(&field.name)
}

impl<'w> StepControls<'w> {
    async fn read(page: &Page, workflow: &Object, step: &'w Object, argument: String) -> Result<Self> {
        let picks = match step_types::picks(type_of(step)) {
            Picks::Agent => choices::of_field(page, &[Kind::Agent], step, "agent_id").await?,
            Picks::Tool => choices::of_field(page, &[Kind::Tool], step, "forced_tool").await?,
            Picks::Workflow => choices::of_field(page, &[Kind::Workflow], step, "workflow_id").await?,
            Picks::Nothing => Choices::default(),
        };
        let links = Choice::plain("").followed_by(choices::steps(workflow));
        Ok(Self { step, argument, links, picks })
    }

    fn all(&self) -> Markup {
        let step_type = type_of(self.step);
        let can_be_edited =
            |field: &&Field| field.is_for(step_type) && field.is_advertised() && !["id", "type"].contains(&field.name);
        let (mut main, others): (Vec<_>, Vec<_>) =
            STEP.iter().filter(can_be_edited).partition(|field| is_a_main_field(field));
        main.sort_by_key(|field| LAST_FIELDS.iter().position(|name| *name == field.name));
        let sets_any_other = others.iter().any(|field| self.step.contains_key(field.name));
        html! {
            @for field in main { (self.one(field)) }
            details.aside open[sets_any_other] {
                summary { "Errors and limits" }
                @for field in others { (self.one(field)) }
            }
        }
    }

    fn one(&self, field: &Field) -> Markup {
        match field.shape {
            Shape::Text => self.text(field),
            Shape::Count | Shape::Amount => self.control("text", field).input("number"),
            Shape::Flag => self.control("flag", field).checkbox(),
            Shape::Texts => self.lines(field),
            Shape::Branches | Shape::Routes | Shape::Form | Shape::Steps | Shape::Object | Shape::Any => {
                self.control("json", field).code()
            }
        }
    }

    fn text(&self, field: &Field) -> Markup {
        let control = self.control("text", field);
        match field.name {
            "agent_id" | "workflow_id" | "forced_tool" => control.select_among(self.picks.clone()),
            "on_item_error" => control.select(Choice::list(&ON_ITEM_ERROR)),
            "event_key" => self.removed_if_blank(field, self.control("optional", field).line()),
            "transform_code" => control.code(),
            "print_content" => control.area(),
            name if name.ends_with("_step_id") => control.select(self.links.clone()),
            name if name.contains("prompt") => control.area(),
            _ => control.line(),
        }
    }

    fn lines(&self, field: &Field) -> Markup {
        let lines: Vec<&str> = self.step.get(field.name).into_iter().flat_map(json::items).map(json::text).collect();
        self.removed_if_blank(field, self.control("lines", field).value(lines.join("\n")).example("One a line").area())
    }

    /// `control` is left out if it is blank. The hidden field then remains, and removes the field from the step.
    fn removed_if_blank(&self, field: &Field, control: Markup) -> Markup {
        html! {
            input type="hidden" name=(self.name("json", field));
            (control)
        }
    }

    fn control(&self, kind: &str, field: &Field) -> Control {
        control(&ui::in_words(field.name), &self.name(kind, field))
            .value_from(self.step)
            .hint(&ui::capitalized(field.help))
    }

    fn name(&self, kind: &str, field: &Field) -> String {
        format!("{kind}/{}/{}", self.argument, field.name)
    }
}
