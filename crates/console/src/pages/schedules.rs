//! Schedules, with their next times and their last runs.

use maud::{Markup, html};
use serde_json::{Value, json};

use super::steps::named;
use crate::page::{Page, Shown};
use crate::ui::{self, control, items, text};

fn controls(schedule: &Value, targets: &[Value]) -> Markup {
    let of = |label, name: &str| control(label, name).value(&schedule[name.rsplit('/').next().unwrap_or_default()]);
    html! {
        (of("Name", "name").required().line())
        (of("What it runs", "target_id").required().select(named(targets, "id")))
        .row {
            (of("When, as cron", "optional/cron_expression").example("0 9 * * MON").hint("Minute, hour, day, month, weekday.").line())
            (of("Time zone", "optional/timezone").example(schedule["timezone"].as_str().unwrap_or("The server's")).hint("Such as `Europe/Oslo`.").line())
        }
        .row {
            (of("Or every", "optional/interval_value").input("number"))
            (of("Unit", "optional/interval_unit").select(["", "minutes", "hours", "days"].map(|unit| (unit, unit))))
        }
        (of("Message", "prompt").area())
        (of("Inputs", "object/inputs").example(r#"{"tone": "formal"}"#).code())
    }
}

fn card(page: &Page, schedule: &Value, targets: &[Value]) -> Markup {
    let (own, is_on) = (json!({"schedule_id": schedule["id"]}), schedule["enabled"] == true);
    let target =
        targets.iter().find(|target| target["id"] == schedule["target_id"]).map_or("", |target| text(&target["name"]));
    let section = if schedule["target_type"] == "agent" { "agents" } else { "workflows" };
    html! { section.card id=(text(&schedule["id"])) {
        header.heading { h2 { (text(&schedule["name"])) } (ui::badge(if is_on { "on" } else { "off" })) }
        dl {
            dt { "Runs" } dd { a href=(ui::path(section, &schedule["target_id"])) { (target) } }
            dt { "When" }
            dd { @if let Some(cron) = schedule["cron_expression"].as_str() { code { (cron) } " in " (text(&schedule["timezone"])) } @else { "Every " (schedule["interval_value"]) " " (text(&schedule["interval_unit"])) } }
            @if is_on { dt { "Next" } dd { @for time in items(&schedule["next_times"]) { div { (text(time).get(..16).unwrap_or_default().replace('T', " ")) @if schedule["timezone"].is_null() { " UTC" } } } } }
            @if schedule["recent_firings"][0].is_object() { dt { "Last" } dd { @for firing in items(&schedule["recent_firings"]).take(3) {
                div { @if firing["run_id"].is_string() { a href=(ui::path("runs", &firing["run_id"])) { (ui::time(&firing["due_at"])) } } @else { (ui::time(&firing["due_at"])) ": " (ui::message(text(&firing["skipped"]))) } }
            } } }
        }
        .buttons {
            (page.action("run_schedule", own.clone()).then("/runs/{run_id}").button("Run now", "small"))
            (page.action("update_schedule", json!({"schedule_id": schedule["id"], "enabled": !is_on})).button(if is_on { "Turn off" } else { "Turn on" }, "small"))
            (page.action("delete_schedule", own.clone()).button("Delete", "small danger"))
        }
        @if page.may("update_schedule") { details.aside { summary { "Edit" } (page.action("update_schedule", own).done("Saved").form(controls(schedule, targets), "Save")) } }
    } }
}

pub(crate) async fn list(page: Page) -> Shown {
    let (schedules, more) = page.list("list_schedules", json!({"limit": 20}), "schedules").await?;
    let targets =
        [page.all("list_orchestrations", "orchestrations").await?, page.all("list_agents", "agents").await?].concat();
    let body = html! { .narrow {
        (ui::heading("Schedules", html! {}))
        @for schedule in &schedules { (card(&page, schedule, &targets)) }
        @if schedules.is_empty() { (ui::empty("No schedules yet", html! { "A schedule starts a workflow or an agent at set times. Add one below." })) }
        (more)
        (ui::folded("Add a schedule", false, page.action("create_schedule", Value::Null).done("Saved").form(controls(&Value::Null, &targets), "Create")))
    } };
    page.show("Schedules", body)
}
