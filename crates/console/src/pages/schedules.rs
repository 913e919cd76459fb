//! Schedules, with their next times and their last runs.

use axum::response::Response;
use maud::{Markup, html};
use synapse_base::Result;
use synapse_operations::PageRequest;
use synapse_operations::catalog::schedules::{
    CREATE_SCHEDULE, DELETE_SCHEDULE, FiringResult, LIST_SCHEDULES, Overlap, RUN_SCHEDULE, ScheduleResult,
    ScheduleTiming, TargetType, UPDATE_SCHEDULE,
};

use crate::choices::{RUNNABLE, Things};
use crate::page::Page;
use crate::ui::{self, Choice, Choices, control};

const SCHEDULES_A_PAGE: u32 = 20;
const FIRINGS_SHOWN: usize = 3;
const UNITS: [&str; 4] = ["", "minutes", "hours", "days"];
const OVERLAPS: &[(&str, &str)] = &[("skip", "Skip the time"), ("allow", "Start another run")];

pub(crate) async fn list(page: Page) -> Result<Response> {
    let schedules = page.list(&LIST_SCHEDULES, PageRequest { cursor: None, limit: Some(SCHEDULES_A_PAGE) }).await?;
    let runnable = Things::first_few(&page, RUNNABLE).await?;
    let mut cards = Vec::new();
    for schedule in &schedules.items {
        let targets = runnable.offer(&page, &schedule.id, &[&schedule.target_id]).await?;
        cards.push(card(&page, schedule, targets));
    }
    let targets = runnable.offer(&page, "new", &[]).await?;
    let advice = html! { "A schedule starts a workflow or an agent at set times. Add one below." };
    let create = page.form(&CREATE_SCHEDULE).done("Saved").with_controls(controls(None, targets), "Create");
    let body = html! {
        (ui::heading("Schedules"))
        @for card in &cards { (card) }
        @if schedules.items.is_empty() { (ui::empty("No schedules yet", advice)) }
        (schedules.next_link)
        (ui::folded("Add a schedule", create))
    };
    Ok(page.render_narrow("Schedules", body))
}

fn card(page: &Page, schedule: &ScheduleResult, targets: Choices) -> Markup {
    let edit = page.form(&UPDATE_SCHEDULE).given("schedule_id", schedule.id.as_str()).done("Saved");
    html! {
        section.card id=(schedule.id) {
            (ui::switch_heading(&schedule.name, schedule.enabled))
            (facts(schedule, &targets.listed))
            (buttons(page, schedule))
            @if page.may(&UPDATE_SCHEDULE) {
                (ui::aside("Edit", edit.with_controls(controls(Some(schedule), targets), "Save")))
            }
        }
    }
}

fn facts(schedule: &ScheduleResult, targets: &[Choice]) -> Markup {
    html! {
        dl {
            dt { "Runs" }
            dd { (target_link(schedule, targets)) }
            dt { "When" }
            dd {
                (timing(&schedule.timing))
                @if schedule.overlap == Overlap::Allow { ", also while its last run is not over" }
            }
            @if schedule.enabled {
                dt { "Next" }
                dd { (next_times(schedule)) }
            }
            @if !schedule.recent_firings.is_empty() {
                dt { "Last" }
                dd {
                    @for recent in schedule.recent_firings.iter().take(FIRINGS_SHOWN) {
                        div { (firing(recent)) }
                    }
                }
            }
        }
    }
}

fn target_link(schedule: &ScheduleResult, targets: &[Choice]) -> Markup {
    let section = if schedule.target_type == TargetType::Agent { "agents" } else { "workflows" };
    let target = targets.iter().find(|target| target.value == schedule.target_id);
    let name = target.map_or("", |target| &target.label);
    html! { a href=(ui::path(section, &schedule.target_id)) { (name) } }
}

fn timing(timing: &ScheduleTiming) -> Markup {
    match timing {
        ScheduleTiming::Cron { cron_expression, timezone } => html! { code { (cron_expression) } " in " (timezone) },
        ScheduleTiming::Interval { interval_value, interval_unit } => {
            html! { "Every " (interval_value) " " (interval_unit) }
        }
    }
}

/// These are shown in the schedule's own time zone, and not in the reader's.
fn next_times(schedule: &ScheduleResult) -> Markup {
    let is_in_utc = matches!(schedule.timing, ScheduleTiming::Interval { .. });
    html! {
        @for time in &schedule.next_times {
            div {
                (ui::to_the_minute(time))
                @if is_in_utc { " UTC" }
            }
        }
    }
}

fn firing(firing: &FiringResult) -> Markup {
    let due_at = ui::written_time(&firing.due_at);
    match &firing.run_id {
        Some(run_id) => html! { a href=(ui::path("runs", run_id)) { (due_at) } },
        None => html! { (due_at) ": " (ui::message(firing.skipped.as_deref().unwrap_or_default())) },
    }
}

fn buttons(page: &Page, schedule: &ScheduleResult) -> Markup {
    let id = schedule.id.as_str();
    let switch = page.form(&UPDATE_SCHEDULE).given("schedule_id", id).given("enabled", !schedule.enabled);
    let switch_label = if schedule.enabled { "Turn off" } else { "Turn on" };
    html! {
        .buttons {
            (page.form_that_opens(&RUN_SCHEDULE, "runs").given("schedule_id", id).button("Run now", "small"))
            (switch.button(switch_label, "small"))
            (page.form(&DELETE_SCHEDULE).given("schedule_id", id).button("Delete", "small danger"))
        }
    }
}

/// With no `schedule`, the controls are blank.
fn controls(schedule: Option<&ScheduleResult>, targets: Choices) -> Markup {
    let mut name = control("Name", "name").required();
    let mut target = control("What it runs", "target_id").required();
    let mut message = control("Message", "prompt");
    let mut inputs = control("Inputs", "object/inputs").example(r#"{"tone": "formal"}"#);
    let overlap = control("While its last run is not over", "overlap")
        .value(schedule.map(|schedule| schedule.overlap).unwrap_or_default().to_string());
    if let Some(schedule) = schedule {
        name = name.value(schedule.name.as_str());
        target = target.value(schedule.target_id.as_str());
        message = message.value(schedule.prompt.as_str());
        inputs = inputs.value(schedule.inputs.clone());
    }
    html! {
        (name.line())
        (target.select_among(targets))
        (timing_controls(schedule.map(|schedule| &schedule.timing)))
        (overlap.select(Choice::list(OVERLAPS)))
        (message.area())
        (inputs.code())
    }
}

fn timing_controls(timing: Option<&ScheduleTiming>) -> Markup {
    let mut cron = control("When, as cron", "optional/cron_expression")
        .example("0 9 * * MON")
        .hint("Minute, hour, day, month, weekday.");
    let mut zone = control("Time zone", "optional/timezone").example("The server's").hint("Such as `Europe/Oslo`.");
    let mut interval = control("Or every", "optional/interval_value");
    let mut unit = control("Unit", "optional/interval_unit");
    match timing {
        Some(ScheduleTiming::Cron { cron_expression, timezone }) => {
            cron = cron.value(cron_expression.as_str());
            zone = zone.value(timezone.as_str()).example(timezone);
        }
        Some(ScheduleTiming::Interval { interval_value, interval_unit }) => {
            interval = interval.value(*interval_value);
            unit = unit.value(interval_unit.to_string());
        }
        None => {}
    }
    html! {
        .row {
            (cron.line())
            (zone.line())
        }
        .row {
            (interval.input("number"))
            (unit.select(UNITS.map(Choice::plain).into()))
        }
    }
}
