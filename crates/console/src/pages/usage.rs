//! What the workspace has spent.

use maud::{Markup, html};
use serde_json::{Value, json};

use super::settings;
use crate::page::{Page, Shown};
use crate::ui::{self, items, text};

const BAR_WIDTH: usize = 20;
const CHART_HEIGHT: f64 = 120.0;

fn amount(sum: &Value) -> f64 {
    sum["credits"].as_f64().unwrap_or_default()
}

pub(super) fn credits(amount: f64) -> String {
    format!("{amount:.*}", if amount.abs() < 100.0 && amount.fract() != 0.0 { 2 } else { 0 })
}

fn highest(sums: &Value) -> f64 {
    items(sums).map(amount).fold(0.0, f64::max)
}

pub(super) fn limits(plan: &Value) -> String {
    let each = [
        ("runs_at_once", "run", "at once"),
        ("starts_a_minute", "start", "a minute for each key"),
        ("credits_a_month", "credit", "a month"),
    ];
    let set = each
        .into_iter()
        .filter(|(key, ..)| plan[key].is_number())
        .map(|(key, thing, rest)| format!("{} {rest}", ui::count(&plan[key], thing)));
    let set = set.chain(plan["searches_a_minute"].as_u64().map(|most| format!("{most} searches a minute")));
    Some(set.collect::<Vec<_>>().join(", ")).filter(|words| !words.is_empty()).unwrap_or("no limits".into())
}

fn by_day(days: &Value) -> Markup {
    let (count, highest) = (items(days).count(), highest(days));
    html! {
        p.quiet { "The highest day is " (credits(highest)) " credits." }
        svg.chart role="img" aria-label="Credits spent each day" preserveAspectRatio="none" viewBox=(format!("0 0 {} {CHART_HEIGHT}", count * BAR_WIDTH)) {
            @for (at, day) in items(days).enumerate().filter(|(_, day)| amount(day) > 0.0) {
                @let height = (amount(day) / highest * CHART_HEIGHT).max(1.0).round();
                rect x=(at * BAR_WIDTH + 2) y=(CHART_HEIGHT - height) width=(BAR_WIDTH - 4) height=(height) {
                    title { (text(&day["name"])) ": " (credits(amount(day))) " credits" }
                }
            }
        }
        p.axis.quiet { span { (text(&days[0]["name"])) } span { "Today, in UTC" } }
    }
}

fn by_name(sums: &Value) -> Markup {
    let highest = highest(sums);
    html! { ul.rows { @for sum in items(sums) { li {
        .main { (text(&sum["name"])) " " span.quiet { (ui::count(&sum["calls"], "call")) ", " (ui::count(&sum["tokens"], "token")) } }
        strong { (credits(amount(sum))) }
        @if highest > 0.0 { svg.bar aria-hidden="true" { rect height="100%" rx="3" width=(format!("{:.1}%", amount(sum) / highest * 100.0)) {} } }
    } } } }
}

pub(crate) async fn show(page: Page) -> Shown {
    let usage = page.call("get_usage", json!({"workspace": page.query("workspace")})).await?;
    let body = html! {
        @if let Some(workspace) = page.query("workspace") { p.lead { "The usage of " strong { (workspace) } "." } }
        @if usage["plan"].is_object() { section.card #plan {
            h2 { @if let Some(left) = usage["credits_left"].as_f64() { (credits(left)) " credits left" } @else { "No limit on credits" } }
            p { "The plan " strong { (text(&usage["plan"]["name"])) } " has " (limits(&usage["plan"])) "." }
        } }
        @if usage["by_model"][0].is_null() {
            (ui::empty("Nothing spent in 30 days", html! { "Under a plan, each call to a model shows here." }))
        } @else {
            section.card { h2 { "By day" } (by_day(&usage["by_day"])) }
            section.card { h2 { "By workflow or agent" } (by_name(&usage["by_workflow"])) }
            section.card { h2 { "By model" } (by_name(&usage["by_model"])) }
        }
    };
    settings::show(&page, "Usage", body).await
}
