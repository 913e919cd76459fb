//! One step's settings, as a form made from the format's own table of fields.

use maud::{Markup, html};
use serde_json::{Value, json};
use synapse_base::words::quote;
use synapse_base::{Result, refuse};
use synapse_workflow::format::fields::{self, Field, Shape};

use super::workflows;
use crate::fields::ONLY_ITEM;
use crate::graph;
use crate::page::{Page, Shown};
use crate::ui::{self, control, items, text};

const FIRST: [&str; 1] = ["name"];
const LAST: [&str; 3] = ["input_keys", "output_key", "next_step_id"];

/// Each thing's id, and its name.
pub(super) fn named<'v>(
    all: impl IntoIterator<Item = &'v Value>,
    id: &'v str,
) -> impl Iterator<Item = (&'v str, &'v str)> {
    all.into_iter().map(move |one| (text(&one[id]), one["name"].as_str().unwrap_or(text(&one[id]))))
}

pub(super) fn choices(workflow: &Value) -> impl Iterator<Item = (&str, &str)> {
    named(items(&workflow["steps"]), "id")
}

/// What a step of this type can name: agents, tools or workflows.
async fn others(page: &Page, kind: &str) -> Result<Vec<Value>> {
    match kind {
        "agent" => page.all("list_agents", "agents").await,
        "tool" => page.all("list_tools", "tools").await,
        "workflow" => page.all("list_orchestrations", "orchestrations").await,
        _ => Ok(Vec::new()),
    }
}

fn field(
    Field { name, shape, help, .. }: &Field,
    under: &str,
    (step, workflow, others): (&Value, &Value, &[Value]),
) -> Markup {
    let of = |kind| {
        control(&ui::in_words(name), &format!("{kind}/{under}/{name}")).value(&step[name]).hint(&ui::in_capitals(help))
    };
    match (shape, *name) {
        (_, "agent_id" | "workflow_id") => of("text").select(named(others, "id")),
        (_, "forced_tool") => of("text").select(named(others, "name")),
        (_, link) if link.ends_with("_step_id") => of("text").select([("", "")].into_iter().chain(choices(workflow))),
        (_, "transform_code") => of("text").code(),
        (_, long) if long.contains("prompt") || long == "print_content" => of("text").area(),
        (Shape::Text, _) => of("text").line(),
        (Shape::Count | Shape::Amount, _) => of("text").input("number"),
        (Shape::Flag, _) => of("flag").check(),
        (Shape::Texts, _) => {
            let lines = items(&step[name]).map(text).collect::<Vec<_>>().join("\n");
            html! { input type="hidden" name={ "json/" (under) "/" (name) }; (of("lines").value(&lines.into()).example("One a line").area()) }
        }
        _ => of("json").code(),
    }
}

pub(crate) async fn edit(page: Page) -> Shown {
    let (workflow, new) = (workflows::read(&page).await?, json!({"type": page.query("type")}));
    let step = match page.query("id").map(|id| (id, items(&workflow["steps"]).find(|step| step["id"] == id))) {
        Some((id, None)) => refuse!(NotFound, "The workflow has no step {} now.", quote(id)),
        Some((_, Some(step))) => step,
        None => &new,
    };
    let (kind, is_new, own) = (text(&step["type"]), step["id"].is_null(), ui::path("workflows", &workflow["id"]));
    let (others, under) =
        (others(&page, kind).await?, if is_new { format!("steps/{ONLY_ITEM}") } else { "patch".into() });
    let offered = fields::STEP
        .iter()
        .filter(|one| one.applies_to(kind) && !one.help.is_empty() && !["id", "type"].contains(&one.name));
    let (mut main, rest): (Vec<_>, Vec<_>) = offered.partition(|one| {
        FIRST.contains(&one.name) || LAST.contains(&one.name) || (!one.types.is_empty() && one.name != "retry")
    });
    main.sort_by_key(|one| LAST.iter().position(|name| *name == one.name));
    let controls = html! {
        @if is_new {
            input type="hidden" name={ "text/" (under) "/type" } value=(kind);
            (control("Id", &format!("text/{under}/id")).hint("Links use it, so it cannot change later. Nothing leads to a new step until a link does.").required().line())
        }
        @for one in main { (field(one, &under, (step, &workflow, &others))) }
        details.aside open[rest.iter().any(|one| step.get(one.name).is_some())] { summary { "Errors and limits" } @for one in &rest { (field(one, &under, (step, &workflow, &others))) } }
    };
    let mut given = workflows::as_read(&workflow);
    given["step_id"] = step["id"].clone();
    let title = step["name"].as_str().or(step["id"].as_str()).unwrap_or("A new step");
    let body = html! { .narrow {
        p.above { a href=(own) { (text(&workflow["name"])) } span { (graph::kind_of(kind).0) } }
        (ui::heading(title, html! { @if !is_new { (page.action("remove_step", given.clone()).quietly().then(&own).asking("Remove this step?").button("Remove", "danger")) } }))
        .card {
            (page.action(if is_new { "add_steps" } else { "update_step" }, given).quietly().then(&own).done("Saved").form(controls, "Save"))
            @if !page.may("update_step") { (ui::value(step)) }
        }
    } };
    page.show(title, body)
}
