//! The form of one schedule. What it runs is chosen first, because that decides which inputs the form has.

use axum::response::Response;
use maud::{Markup, html};
use synapse_base::Result;
use synapse_base::json::Object;
use synapse_operations::catalog::schedules::{
    CREATE_SCHEDULE, GET_SCHEDULE, ScheduleRef, ScheduleResult, UPDATE_SCHEDULE,
};
use synapse_operations::catalog::workflows::{GET_ORCHESTRATION, GetWorkflow};
use synapse_workflow::Program;
use synapse_workflow::format::state_schema::Entry;

use super::when;
use crate::choices::{self, RUNNABLE};
use crate::page::{Page, if_found};
use crate::pages::workflows::start::input_control;
use crate::ui::{self, Choice, Choices, control};

/// This parameter of the address names what the schedule is to run.
const TARGET: &str = "target";
const OVERLAPS: &[(&str, &str)] = &[("skip", "Skip that time"), ("allow", "Start another run")];
const MISSED: &[(&str, &str)] = &[("run_immediately", "Run once when it is back"), ("skip", "Skip that time")];

pub(crate) async fn new(page: Page) -> Result<Response> {
    render(&page, "A new schedule", None).await
}

pub(crate) async fn show(page: Page) -> Result<Response> {
    let schedule = page.call(&GET_SCHEDULE, ScheduleRef { schedule_id: page.id.clone() }).await?;
    render(&page, &schedule.name, Some(&schedule)).await
}

async fn render(page: &Page, title: &str, schedule: Option<&ScheduleResult>) -> Result<Response> {
    let target_id = page.query(TARGET).or(schedule.map(|schedule| schedule.target_id.as_str()));
    let targets = choices::of(page, RUNNABLE, TARGET, target_id.as_slice()).await?;
    let target = targets.listed.iter().find(|target| Some(target.value.as_str()) == target_id).cloned();
    let card = match target {
        _ if !page.may(&CREATE_SCHEDULE) => html! { p { "Only a builder can add or change a schedule." } },
        None => choose_target(targets, None),
        Some(target) => html! {
            details.runs-this {
                summary { "Runs " strong { (target.label) } span.quiet { " (change)" } }
                (choose_target(targets, Some(&target.value)))
            }
            (form(page, schedule, &target, program_of(page, &target.value).await?.as_ref()))
        },
    };
    let body = html! {
        p.above { a href="/schedules" { "Schedules" } }
        (ui::heading(title))
        @if let Some(schedule) = schedule { (ui::warnings(&schedule.warnings)) }
        .card { (card) }
    };
    Ok(page.render_narrow(title, body))
}

fn choose_target(targets: Choices, chosen: Option<&str>) -> Markup {
    if targets.listed.is_empty() {
        return html! { p { "There is nothing to run yet. First " a href="/workflows" { "make a workflow" } "." } };
    }
    let targets = targets.starting_with(Choice::new("", "Choose a workflow or an agent"));
    html! {
        form {
            (control("What it runs", TARGET).value(chosen).required().select_among(targets))
            button.primary[chosen.is_none()] { "Go on" }
        }
    }
}

/// Returns the version of a workflow that a schedule would start. An agent has none.
async fn program_of(page: &Page, id: &str) -> Result<Option<Program>> {
    let workflow = if_found(page.call(&GET_ORCHESTRATION, GetWorkflow::live(id)).await)?;
    Ok(workflow.map(|workflow| Program::compile(&workflow.document()).0))
}

fn form(page: &Page, schedule: Option<&ScheduleResult>, target: &Choice, program: Option<&Program>) -> Markup {
    let kept = schedule.filter(|schedule| schedule.target_id == target.value);
    let mut inputs = kept.map(|schedule| schedule.inputs.clone()).unwrap_or_default();
    let input_controls = program.map(|program| take_controls(program, &mut inputs)).unwrap_or_default();
    let name = schedule.map_or(&target.label, |schedule| &schedule.name);
    let message = control("Message", "prompt").value(schedule.map(|schedule| schedule.prompt.as_str()));
    let controls = html! {
        (control("Name", "name").value(name.as_str()).required().line())
        (when::controls(schedule.map(|schedule| &schedule.timing), page.zone.as_deref()))
        (input_controls)
        (message.required_if(program.is_none()).area())
        (ui::aside("If it cannot run on time", exceptions(schedule)))
    };
    let (form, button) = match schedule {
        Some(schedule) => (page.form(&UPDATE_SCHEDULE).given("schedule_id", schedule.id.as_str()), "Save"),
        None => (page.form(&CREATE_SCHEDULE), "Create"),
    };
    // The inputs that are left have no control, and are kept as they are.
    let form = form.given("target_id", target.value.as_str()).given("inputs", inputs);
    form.then("/schedules").done("Saved").with_controls(controls, button)
}

/// Writes a control for each input that `program` declares, and takes its value out of `inputs`.
fn take_controls(program: &Program, inputs: &mut Object) -> Markup {
    html! {
        @for (key, entry) in program.inputs() {
            @let default = inputs.shift_remove(key).or(entry.default.clone());
            (input_control(key, &Entry { default, ..entry.clone() }))
        }
    }
}

fn exceptions(schedule: Option<&ScheduleResult>) -> Markup {
    let overlap = schedule.map(|schedule| schedule.overlap).unwrap_or_default();
    let missed = schedule.map(|schedule| schedule.missed_run_policy).unwrap_or_default();
    let overlap = control("While its last run is not over", "overlap").value(overlap.to_string());
    let missed = control("If the server was down", "missed_run_policy").value(serde_json::json!(missed));
    html! {
        .row {
            (overlap.select(Choice::list(OVERLAPS)))
            (missed.select(Choice::list(MISSED)))
        }
    }
}
