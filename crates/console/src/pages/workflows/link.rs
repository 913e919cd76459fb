//! One link of the graph: a step can be put on it, or it can be made to lead elsewhere.

use axum::response::Response;
use maud::{Markup, html};
use strum::VariantArray;
use synapse_base::Result;
use synapse_operations::catalog::workflows::{INSERT_STEP, SET_LINK, WorkflowDefinition};
use synapse_workflow::Program;
use synapse_workflow::editing::{self, LinkId};
use synapse_workflow::format::fields::STEP_TYPES;
use synapse_workflow::format::{Step, StepType, Way};

use crate::graph::Handle;
use crate::page::Page;
use crate::step_types::{self, Family};
use crate::ui::{self, Choice, control};

/// In an address, this stands for a human step that asks for a yes or a no.
pub(super) const APPROVAL: &str = "approval";

pub(crate) async fn show(page: Page) -> Result<Response> {
    let workflow = super::read(&page, None).await?;
    let program = editing::as_it_runs(&workflow.document());
    let link = in_address(&page)?;
    let target = editing::target_of(&program, &link)?;
    let title = title(&program, &link);
    let body = html! {
        (super::breadcrumb(&workflow, &link.from, "Link"))
        (ui::heading(&title))
        p.lead { "As it is, " (destination(&program, &link, target.as_deref())) "." }
        @if page.may(&INSERT_STEP) {
            (change_card(&page, &workflow, &program, &link, target.as_deref()))
            section.card {
                h2 { "Add a step here" }
                @for &family in Family::VARIANTS { (kinds_of(family, &workflow, &link)) }
            }
        }
    };
    Ok(page.render_narrow(&title, body))
}

pub(super) fn in_address(page: &Page) -> Result<LinkId> {
    LinkId::parse(page.query("from"), page.query("way"))
}

fn as_query(link: &LinkId) -> String {
    format!("from={}&way={}", ui::encoded(&link.from), ui::encoded(&link.way.to_string()))
}

pub(super) fn handle(workflow: &WorkflowDefinition, program: &Program, link: &LinkId) -> Handle {
    Handle { address: format!("{}/link?{}", super::path_of(workflow), as_query(link)), title: title(program, link) }
}

/// Says when a run takes the link, such as "After Check: if yes".
pub(super) fn title(program: &Program, link: &LinkId) -> String {
    let Some(step) = program.step(&link.from) else { return "At the start".into() };
    match &link.way {
        Way::Lane(_) if step.step_type == StepType::Loop => format!("At the start of {}", step.name),
        Way::Lane(index) => format!("At the start of branch {} of {}", index + 1, step.name),
        Way::Next if !step.is_approval() => format!("After {}", step.name),
        way => format!("After {}: {}", step.name, occasion(step, way)),
    }
}

pub(super) fn occasion(step: &Step, way: &Way) -> String {
    let words = match way {
        Way::Next if step.is_approval() => "if it is approved",
        Way::Start | Way::Next | Way::Lane(_) => "next",
        Way::Yes => "if yes",
        Way::No => "if no",
        Way::Route(label) => return format!("if “{label}”"),
        Way::Otherwise => "otherwise",
        Way::Declined => "if it is declined",
        Way::Error => "if it fails",
        Way::Deadline => "if time runs out",
        Way::Exhausted => "if it is visited too often",
    };
    words.into()
}

/// Says what happens on `link`, which leads to `target`.
pub(super) fn destination(program: &Program, link: &LinkId, target: Option<&str>) -> String {
    match target.map(|id| (id, program.step(id))) {
        Some((id, None)) => format!("it leads to “{id}”, which is no step"),
        Some((id, Some(_))) if editing::leaves_its_lane(program, link, id) => "this pass or branch ends".into(),
        Some((_, Some(step))) => format!("it goes on to “{}”", step.name),
        None => without_a_step(program, link).into(),
    }
}

fn without_a_step(program: &Program, link: &LinkId) -> &'static str {
    let is_an_approval = program.step(&link.from).is_some_and(Step::is_approval);
    let is_in_a_lane = editing::is_in_a_lane(program, &link.from);
    match link.way {
        Way::Start | Way::Lane(_) => "there is no step",
        Way::Deadline if is_an_approval => "it counts as declined",
        Way::Error | Way::Otherwise | Way::Deadline if is_in_a_lane => "its loop or branch fails",
        Way::Error | Way::Otherwise | Way::Deadline | Way::Exhausted => "the run fails",
        _ if is_in_a_lane => "this pass or branch ends",
        _ => "the run ends",
    }
}

fn kinds_of(family: Family, workflow: &WorkflowDefinition, link: &LinkId) -> Markup {
    let mut kinds = Vec::new();
    if family == Family::Person {
        kinds.push((APPROVAL, "Approval", "Someone says yes or no before it goes on."));
    }
    for name in STEP_TYPES.iter() {
        let look = step_types::look(step_types::named(name));
        if look.family == family {
            kinds.push((name, look.label, look.purpose));
        }
    }
    html! {
        h3 { (family.title()) }
        .kinds {
            @for (name, label, purpose) in kinds {
                a data-kind=(<&str>::from(family)) href={ (super::path_of(workflow)) "/step?type=" (name) "&" (as_query(link)) } {
                    strong { (label) }
                    " "
                    span.quiet { (purpose) }
                }
            }
        }
    }
}

fn change_card(
    page: &Page,
    workflow: &WorkflowDefinition,
    program: &Program,
    link: &LinkId,
    target: Option<&str>,
) -> Markup {
    let steps = editing::targets_for(program, link);
    if steps.is_empty() && target.is_none() {
        return html! {};
    }
    let mut choices: Vec<_> = steps.iter().map(|step| Choice::new(&step.id, &step.name)).collect();
    if link.way != Way::Start {
        choices.insert(0, Choice::new("", &format!("No step: {}", without_a_step(program, link))));
    }
    // A link that leaves its lane, or is broken, names none of these.
    if let Some(id) = target.filter(|id| steps.iter().all(|step| step.id != *id)) {
        choices.insert(0, Choice::new(id, &format!("As now: {}", destination(program, link, target))));
    }
    let form = super::edit_form(page, &SET_LINK, workflow)
        .given("from", link.from.as_str())
        .given("way", link.way.to_string())
        .then(&super::path_at(workflow, &link.from))
        .done("Saved");
    html! {
        section.card.relink {
            (form.with_controls(control("It leads to", "to").value(target).select(choices), "Change the link"))
        }
    }
}
