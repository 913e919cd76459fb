//! The operator's pages: workspaces, plans and prices.

use maud::{Markup, html};
use serde_json::{Value, json};
use synapse_operations::Existing;

use super::{members, settings, usage};
use crate::page::{Page, Shown};
use crate::ui::{self, control, text};

fn terms(workspace: &Value, plans: &[Value]) -> Markup {
    let names = plans.iter().map(|plan| (text(&plan["name"]), text(&plan["name"])));
    html! {
        (control("Plan", "plan").value(&workspace["plan"].as_str().unwrap_or("none").into()).select([("none", "None: no quota")].into_iter().chain(names)))
        (control("Lend it the install's provider keys and private hosts", "flag/lend_providers").value(&workspace["lend_providers"]).check())
    }
}

pub(crate) async fn workspaces(page: Page) -> Shown {
    let ((workspaces, more), plans) =
        (page.list("list_workspaces", json!({"limit": 50}), "items").await?, page.few("list_plans").await?);
    let new = html! { (control("Name", "name").required().line()) (terms(&json!({"plan": "free"}), &plans)) };
    let grant =
        html! { .row { (control("Credits", "credits").required().input("number")) (control("Note", "note").line()) } };
    let body = html! {
        .entries { @for workspace in &workspaces { details.entry id=(text(&workspace["id"])) {
            @let named = json!({"workspace": workspace["id"]});
            summary {
                strong { (text(&workspace["name"])) } span.quiet { (workspace["plan"].as_str().unwrap_or("no plan")) }
                @if let Some(left) = workspace["credits_left"].as_f64() { span.end.quiet { (usage::credits(left)) " credits left" } }
            }
            (page.action("update_workspace", named.clone()).done("Saved").form(terms(workspace, &plans), "Save"))
            @if workspace["plan"].is_string() { p.aside { a href={ "/settings/usage?workspace=" (ui::encoded(text(&workspace["name"]))) } { "What it has spent" } } }
            details.aside { summary { "Invite someone" } (members::invitation(&page, named.clone(), "owner")) }
            @if workspace["credits_left"].is_number() { details.aside { summary { "Grant credits" } (page.action("grant_credits", named).done("Granted").form(grant.clone(), "Grant")) } }
        } } }
        (more)
        (ui::folded("Add a workspace", false, page.action("create_workspace", Value::Null).done("Made").form(new, "Create")))
        (ui::folded("Someone forgot their password", false, page.action("create_password_link", Value::Null).revealing("url", "Send them this link").form(control("Email", "email").required().input("email"), "Make a link")))
    };
    settings::show(&page, "Workspaces", body).await
}

fn limits(plan: &Value) -> Markup {
    html! { .row { @for key in ["runs_at_once", "starts_a_minute", "searches_a_minute", "credits_a_month"] {
        (control(&ui::in_words(key), &format!("optional/{key}")).value(&plan[key]).example("No limit").input("number"))
    } } }
}

pub(crate) async fn plans(page: Page) -> Shown {
    let (plans, prices) = (page.few("list_plans").await?, page.few("list_prices").await?);
    let new_plan = html! { (control("Name", "name").required().line()) (limits(&Value::Null)) };
    let new_price = html! { .row {
        (control("Model", "model").example("openai/*").required().line())
        (control("Input", "input").required().input("number"))
        (control("Output", "output").required().input("number"))
    } };
    let body = html! {
        .entries { @for plan in &plans { details.entry id={ "plan-" (text(&plan["name"])) } {
            @let named = json!({"name": plan["name"]});
            summary { strong { (text(&plan["name"])) } span.quiet { (usage::limits(plan)) } }
            (page.action("set_plan", named.clone()).editing(&Existing::key_of("plan", plan)).done("Saved").form(limits(plan), "Save"))
            @if plan["name"] != "free" { .aside { (page.action("delete_plan", named).button("Delete", "small danger")) } }
        } } }
        (ui::folded("Add a plan", false, page.action("set_plan", Value::Null).done("Saved").form(new_plan, "Save")))
        section.card {
            h2 { "Prices" }
            p { "Credits for a million tokens. The nearest of " code { "PROVIDER/NAME" } ", " code { "PROVIDER/*" } " and " code { "*" } " holds." }
            ul.rows { @for price in &prices { li {
                .main { code { (text(&price["model"])) } }
                span { (price["input"]) " in, " (price["output"]) " out" }
                @if price["model"] != "*" { (page.action("delete_price", json!({"model": price["model"]})).button("Delete", "small")) }
            } } }
            (page.action("set_price", Value::Null).done("Saved").form(new_price, "Set the price"))
        }
    };
    settings::show(&page, "Plans", body).await
}
