//! What the workspace has spent.

use maud::{Markup, html};
use serde_json::{Value, json};

use super::settings;
use crate::page::{Page, Shown};
use crate::ui::{self, items, text};

const BAR_WIDTH: usize = 20;
const CHART_HEIGHT: f64 = 120.0;

/// What the bars stand for.
#[derive(Clone, Copy, PartialEq)]
enum Unit {
    Credits,
    Dollars,
    Tokens,
}

impl Unit {
    /// The first in which something was spent.
    fn of(sums: &Value) -> Self {
        [Self::Credits, Self::Dollars].into_iter().find(|unit| unit.highest(sums) > 0.0).unwrap_or(Self::Tokens)
    }

    fn amount(self, sum: &Value) -> f64 {
        let field = match self {
            Self::Credits => "credits",
            Self::Dollars => "usd",
            Self::Tokens => "tokens",
        };
        sum[field].as_f64().unwrap_or_default()
    }

    fn highest(self, sums: &Value) -> f64 {
        items(sums).map(|sum| self.amount(sum)).fold(0.0, f64::max)
    }

    fn words(self, amount: f64) -> String {
        match self {
            Self::Credits => format!("{} credits", credits(amount)),
            Self::Dollars if amount > 0.0 && amount < 0.0001 => "under $0.0001".into(),
            Self::Dollars if amount > 0.0 && amount < 1.0 => format!("${amount:.4}"),
            Self::Dollars => format!("${amount:.2}"),
            Self::Tokens => format!("{amount} tokens"),
        }
    }
}

pub(super) fn credits(amount: f64) -> String {
    format!("{amount:.*}", if amount.abs() < 100.0 && amount.fract() != 0.0 { 2 } else { 0 })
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

fn by_day(days: &Value, unit: Unit) -> Markup {
    let (count, highest) = (items(days).count(), unit.highest(days));
    html! {
        p.quiet { "The highest day is " (unit.words(highest)) "." }
        svg.chart role="img" aria-label="Usage on each day" preserveAspectRatio="none" viewBox=(format!("0 0 {} {CHART_HEIGHT}", count * BAR_WIDTH)) {
            @for (at, day) in items(days).enumerate().filter(|(_, day)| unit.amount(day) > 0.0) {
                @let height = (unit.amount(day) / highest * CHART_HEIGHT).max(1.0).round();
                rect x=(at * BAR_WIDTH + 2) y=(CHART_HEIGHT - height) width=(BAR_WIDTH - 4) height=(height) {
                    title { (text(&day["name"])) ": " (unit.words(unit.amount(day))) }
                }
            }
        }
        p.axis.quiet { span { (text(&days[0]["name"])) } span { "Today, in UTC" } }
    }
}

/// Dollars must not read as the whole cost where some calls had no price.
fn dollars(sum: &Value) -> String {
    let amount = Unit::Dollars.words(Unit::Dollars.amount(sum));
    match &sum["unpriced_calls"] {
        unpriced if *unpriced == 0 => amount,
        unpriced if *unpriced == sum["calls"] => "no price in dollars".into(),
        unpriced => format!("{amount} and {} without a price", ui::count(unpriced, "call")),
    }
}

fn by_name(sums: &Value, unit: Unit) -> Markup {
    let highest = unit.highest(sums);
    html! { ul.rows { @for sum in items(sums) { li {
        .main {
            (text(&sum["name"])) " "
            span.quiet {
                (ui::count(&sum["calls"], "call")) ", " (ui::count(&sum["tokens"], "token"))
                @if unit == Unit::Credits { ", " (dollars(sum)) }
            }
        }
        strong { @if unit == Unit::Credits { (credits(unit.amount(sum))) } @else { (dollars(sum)) } }
        @if highest > 0.0 { svg.bar aria-hidden="true" { rect height="100%" rx="3" width=(format!("{:.1}%", unit.amount(sum) / highest * 100.0)) {} } }
    } } } }
}

pub(crate) async fn show(page: Page) -> Shown {
    let usage = page.call("get_usage", json!({"workspace": page.query("workspace")})).await?;
    let unit = Unit::of(&usage["by_model"]);
    let body = html! {
        @if let Some(workspace) = page.query("workspace") { p.lead { "The usage of " strong { (workspace) } "." } }
        @if usage["plan"].is_object() { section.card #plan {
            h2 { @if let Some(left) = usage["credits_left"].as_f64() { (credits(left)) " credits left" } @else { "No limit on credits" } }
            p { "The plan " strong { (text(&usage["plan"]["name"])) } " has " (limits(&usage["plan"])) "." }
        } }
        @if usage["by_model"][0].is_null() {
            (ui::empty("Nothing spent in 30 days", html! { "Each call to a provider's model shows here." }))
        } @else {
            section.card { h2 { "By day" } (by_day(&usage["by_day"], unit)) }
            section.card { h2 { "By workflow or agent" } (by_name(&usage["by_workflow"], unit)) }
            section.card { h2 { "By model" } (by_name(&usage["by_model"], unit)) }
        }
    };
    settings::show(&page, "Usage", body).await
}
