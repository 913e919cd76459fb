//! The operator's page of plans and prices.

use axum::response::Response;
use maud::{Markup, html};
use synapse_base::Result;
use synapse_operations::Existing;
use synapse_operations::catalog::billing::{
    DELETE_PLAN, DELETE_PRICE, LIST_PLANS, LIST_PRICES, Plan, PlanLimits, Price, SET_PLAN, SET_PRICE,
};

use crate::page::Page;
use crate::ui::{self, control};

/// Every install has this plan, and it cannot be deleted.
pub(super) const BUILT_IN_PLAN: &str = "free";
/// This is the price of every model that has no other, and it cannot be deleted.
const ANY_MODEL: &str = "*";

pub(crate) async fn list(page: Page) -> Result<Response> {
    let plans = page.short_list(&LIST_PLANS).await?;
    let prices = page.short_list(&LIST_PRICES).await?;
    let body = html! {
        .entries {
            @for plan in &plans { (entry(&page, plan)) }
        }
        (ui::folded("Add a plan", new_plan_form(&page)))
        (prices_card(&page, &prices))
    };
    super::render(&page, "Plans", body).await
}

/// Says what a plan allows, as the end of a sentence.
pub(super) fn in_words(limits: &PlanLimits) -> String {
    let phrases = [
        limits.runs_at_once.map(|most| format!("{} at once", ui::count(most, "run"))),
        limits.starts_a_minute.map(|most| format!("{} a minute for each key", ui::count(most, "start"))),
        limits.credits_a_month.map(|most| format!("{} a month", ui::count(most, "credit"))),
        limits.searches_a_minute.map(|most| format!("{most} searches a minute")),
    ];
    let phrases: Vec<String> = phrases.into_iter().flatten().collect();
    if phrases.is_empty() { "no limits".into() } else { phrases.join(", ") }
}

fn entry(page: &Page, plan: &Plan) -> Markup {
    let name = plan.name.as_str();
    let save = page.form(&SET_PLAN).given("name", name).editing(Existing::key_of("plan", plan)).done("Saved");
    html! {
        details.entry id={ "plan-" (name) } {
            summary {
                strong { (name) }
                span.quiet { (in_words(&plan.limits)) }
            }
            (save.with_controls(limit_controls(&plan.limits), "Save"))
            @if name != BUILT_IN_PLAN {
                .aside { (page.form(&DELETE_PLAN).given("name", name).button("Delete", "small danger")) }
            }
        }
    }
}

fn new_plan_form(page: &Page) -> Markup {
    let controls = html! {
        (control("Name", "name").required().line())
        (limit_controls(&PlanLimits::default()))
    };
    page.form(&SET_PLAN).done("Saved").with_controls(controls, "Save")
}

fn limit_controls(limits: &PlanLimits) -> Markup {
    let limit = |name: &str, most: Option<u32>| {
        control(&ui::in_words(name), &format!("optional/{name}")).value(most).example("No limit").input("number")
    };
    html! {
        .row {
            (limit("runs_at_once", limits.runs_at_once))
            (limit("starts_a_minute", limits.starts_a_minute))
            (limit("searches_a_minute", limits.searches_a_minute))
            (limit("credits_a_month", limits.credits_a_month))
        }
    }
}

fn prices_card(page: &Page, prices: &[Price]) -> Markup {
    let controls = html! {
        .row {
            (control("Model", "model").example("openai/*").required().line())
            (control("Input", "input").required().input("number"))
            (control("Output", "output").required().input("number"))
        }
    };
    html! {
        section.card {
            h2 { "Prices" }
            p {
                "Credits for a million tokens. The nearest of "
                code { "PROVIDER/NAME" } ", " code { "PROVIDER/*" } " and " code { (ANY_MODEL) } " holds."
            }
            ul.rows {
                @for price in prices { (price_row(page, price)) }
            }
            (page.form(&SET_PRICE).done("Saved").with_controls(controls, "Set the price"))
        }
    }
}

fn price_row(page: &Page, price: &Price) -> Markup {
    let delete = page.form(&DELETE_PRICE).given("model", price.model.as_str());
    html! {
        li {
            .main { code { (price.model) } }
            span { (price.input) " in, " (price.output) " out" }
            @if price.model != ANY_MODEL { (delete.button("Delete", "small")) }
        }
    }
}
