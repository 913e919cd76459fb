//! A workflow's own settings, its webhooks, and its export.

use axum::response::Response;
use maud::{Markup, html};
use synapse_base::{Result, json};
use synapse_operations::catalog::bundles::{EXPORT_BUNDLE, ExportBundle, to_text};
use synapse_operations::catalog::workflows::{DELETE_ORCHESTRATION, UPDATE_ORCHESTRATION, WorkflowDefinition};

use crate::page::Page;
use crate::pages::webhooks;
use crate::ui::control;
use crate::{choices, download};

/// A blank control is left out of the update, so the update first removes these fields.
const REMOVED_IF_BLANK: [&str; 5] =
    ["max_total_turns", "timeout_minutes", "max_run_usd", "state_schema", "persistent_keys"];

pub(crate) async fn show(page: Page) -> Result<Response> {
    let workflow = super::read(&page, None).await?;
    let checked = super::check(&page, &workflow).await?;
    let persistent_keys = super::persistent::card(&page, &workflow).await?;
    let webhooks = webhooks::of_workflow(&page, &workflow.id).await?;
    let delete = page.form(&DELETE_ORCHESTRATION).given("orchestration_id", workflow.id.as_str()).then("/workflows");
    let body = html! {
        (super::header(&page, &workflow))
        .narrow {
            @if page.may(&UPDATE_ORCHESTRATION) {
                (mcp_card(&page, &workflow, checked.tool.as_deref()))
                (general_card(&page, &workflow))
                (webhooks)
            }
            (persistent_keys)
            .buttons {
                @if workflow.live_version.is_some() {
                    a.button href={ (super::path_of(&workflow)) "/export" } { "Export" }
                }
                (delete.button("Delete this workflow", "danger"))
            }
        }
    };
    Ok(page.render(&workflow.name, body))
}

pub(crate) async fn export(page: Page) -> Result<Response> {
    let only_it = ExportBundle { orchestration_ids: vec![page.id.clone()], portable: false };
    let bundle = page.call(&EXPORT_BUNDLE, only_it).await?;
    let text = to_text(&bundle);
    Ok(download::attachment("workflow.bundle.json", "application/json", text.into()))
}

/// `tool` is the name under which the workflow is served now.
fn mcp_card(page: &Page, workflow: &WorkflowDefinition, tool: Option<&str>) -> Markup {
    let hint = match tool {
        Some(tool) => format!("It is served as `{tool}`."),
        None => "Claude and other apps then see it as a tool of its own, with its inputs.".into(),
    };
    let offer = control("Offer to MCP clients", "flag/offer_to_mcp").value(workflow.offer_to_mcp).hint(&hint);
    let save = super::edit_form(page, &UPDATE_ORCHESTRATION, workflow).done("Saved");
    html! {
        section.card {
            h2 { "MCP clients" }
            (save.with_controls(offer.checkbox(), "Save"))
        }
    }
}

fn general_card(page: &Page, workflow: &WorkflowDefinition) -> Markup {
    let document = workflow.document();
    let field = |label, name| control(label, name).value_from(&document);
    let inputs = field("Inputs", "json/state_schema")
        .hint("Each key with its `type`, a `description`, and perhaps `required`, `default` or `enum`.");
    let listed_keys: Vec<_> =
        document.get("persistent_keys").into_iter().flat_map(json::items).map(json::text).collect();
    let persistent_keys = control("Persistent keys", "lines/persistent_keys")
        .value(listed_keys.join("\n"))
        .hint("State keys that start as the last completed run left them. One a line.");
    let controls = html! {
        (field("Name", "name").required().line())
        (field("Description", "description").area())
        (field("First step", "optional/entry_step_id").select(choices::steps(&document)))
        (inputs.code())
        (persistent_keys.area())
        .row {
            (field("Most steps", "optional/max_total_turns").example("100").input("number"))
            (field("Most minutes of work", "optional/timeout_minutes").example("30").input("number"))
            (field("Most US dollars", "optional/max_run_usd").input("number"))
        }
    };
    let save =
        super::edit_form(page, &UPDATE_ORCHESTRATION, workflow).given("unset", REMOVED_IF_BLANK.to_vec()).done("Saved");
    html! {
        section.card {
            h2 { "General" }
            (save.with_controls(controls, "Save"))
        }
    }
}
