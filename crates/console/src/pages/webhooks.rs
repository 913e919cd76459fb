//! Webhooks, with their settings and their last refusals.

use axum::response::Response;
use maud::{Markup, html};
use serde_json::{Value, json};
use synapse_base::Result;
use synapse_base::json::Object;
use synapse_operations::catalog::webhooks::{
    CREATE_WEBHOOK, DELETE_WEBHOOK, LIST_WEBHOOKS, ListWebhooks, Scheme, WebhookSettings, WebhookSummary,
};

use crate::choices::{self, Kind};
use crate::forms::Form;
use crate::page::Page;
use crate::ui::{self, Choice, control};

const WEBHOOKS_A_PAGE: u32 = 20;
const ADDRESS_TITLE: &str = "Its webhook";

pub(crate) async fn list(page: Page) -> Result<Response> {
    let webhooks =
        page.list(&LIST_WEBHOOKS, ListWebhooks { limit: Some(WEBHOOKS_A_PAGE), ..Default::default() }).await?;
    let workflows = choices::of(&page, &[Kind::Workflow], "new", &[]).await?;
    let advice = html! { "A webhook is a secret address at which another system starts a workflow or sends an event." };
    let workflow = control("Workflow", "orchestration_id").required().select_among(workflows);
    let event = control("Event", "event").example("shipped").hint("As a `wait` step names it.").required().line();
    let for_an_event = html! { (event) (key_control(&WebhookSettings::default())) };
    let new = || page.form_that_reveals(&CREATE_WEBHOOK, ADDRESS_TITLE);
    let body = html! {
        (ui::heading("Webhooks"))
        @for webhook in &webhooks.items {
            section.card {
                h2 { (title(webhook)) }
                (details(&page, webhook))
            }
        }
        @if webhooks.items.is_empty() { (ui::empty("No webhooks yet", advice)) }
        (webhooks.next_link)
        (ui::folded("Add one that starts a workflow", create_form(new(), workflow)))
        (ui::folded("Add one that sends an event", create_form(new(), for_an_event)))
    };
    Ok(page.render_narrow("Webhooks", body))
}

/// The cards among a workflow's settings.
pub(crate) async fn of_workflow(page: &Page, id: &str) -> Result<Markup> {
    let arguments = ListWebhooks { orchestration_id: Some(id.into()), cursor: None, limit: Some(WEBHOOKS_A_PAGE) };
    let webhooks = page.list(&LIST_WEBHOOKS, arguments).await?;
    let create = page.form_that_reveals(&CREATE_WEBHOOK, ADDRESS_TITLE).given("orchestration_id", id);
    Ok(html! {
        @for webhook in &webhooks.items {
            section.card {
                h2 { "Webhook" @if let Some(name) = &webhook.webhook.name { " (" (name) ")" } }
                (details(page, webhook))
            }
        }
        (webhooks.next_link)
        section.card {
            h2 { "New webhook" }
            p { "A secret address that starts this workflow. A new one replaces the last of the same name." }
            (create_form(create, html! {}))
        }
    })
}

fn title(webhook: &WebhookSummary) -> Markup {
    html! {
        @if let Some(id) = &webhook.webhook.orchestration_id {
            "Starts " a href=(ui::path("workflows", id)) { (webhook.orchestration_name.as_deref().unwrap_or(id)) }
        }
        @if let Some(event) = &webhook.webhook.event { "Sends " code { (event) } }
        @if let Some(name) = &webhook.webhook.name { " (" (name) ")" }
    }
}

fn details(page: &Page, webhook: &WebhookSummary) -> Markup {
    let named = |form| given_all(form, json!(webhook.webhook));
    let mut settings = webhook.settings.clone();
    // It is no argument.
    settings.reads_only_json = false;
    let replace = given_all(named(page.form_that_reveals(&CREATE_WEBHOOK, ADDRESS_TITLE)), json!(settings));
    let delete = named(page.form(&DELETE_WEBHOOK)).asking("Remove this address?").done("Removed");
    let edit = named(page.form(&CREATE_WEBHOOK)).given("keep_address", true).done("Saved");
    let controls = html! {
        @if webhook.webhook.event.is_some() { (key_control(&settings)) }
        (settings_controls(&settings))
    };
    html! {
        (ui::warnings(&webhook.warnings))
        (facts(webhook))
        .buttons {
            (replace.button("New address", "small"))
            (delete.button("Remove the address", "small danger"))
        }
        @if page.may(&CREATE_WEBHOOK) { (ui::aside("Edit", edit.with_controls(controls, "Save the webhook"))) }
    }
}

fn given_all(form: Form<'_>, arguments: Value) -> Form<'_> {
    let arguments: Object = serde_json::from_value(arguments).unwrap_or_default();
    arguments.into_iter().fold(form, |form, (name, value)| form.given(&name, value))
}

fn facts(webhook: &WebhookSummary) -> Markup {
    let settings = &webhook.settings;
    html! {
        dl {
            dt { "Signature" }
            @match &settings.verify {
                Some(verify) => dd { (verify.scheme) ", with the secret in " code { (verify.variable) } },
                None => dd { "Not checked" },
            }
            @if let Some(path) = &settings.key_path { dt { "Key" } dd { code { (path) } } }
            @if let Some(path) = &settings.dedupe_by { dt { "Once for each" } dd { code { (path) } } }
            @if !settings.event_types.is_empty() { dt { "Only" } dd { (settings.event_types.join(", ")) } }
            dt { "Made" }
            dd { (ui::time(webhook.created_at)) " by " (webhook.created_by) }
            @if let Some(last) = &webhook.last_refusal {
                dt { "Last refusal" }
                dd { (ui::time(last.at)) ": " (ui::message(&last.reason)) }
            }
        }
    }
}

fn create_form(form: Form<'_>, target: Markup) -> Markup {
    let name = control("Name of the webhook", "optional/name").hint("Only to have several for one workflow or event.");
    let more = html! { (settings_controls(&WebhookSettings::default())) (name.line()) };
    form.with_controls(html! { (target) (ui::aside("Signature, repeats and types", more)) }, "Make an address")
}

fn key_control(settings: &WebhookSettings) -> Markup {
    let key = control("Path of its key", "key_path").example("data.order_id").value(settings.key_path.clone());
    key.required().line()
}

fn settings_controls(settings: &WebhookSettings) -> Markup {
    let saved = json!(settings);
    let field = |label, name: &str| {
        let pointer = name.find('/').map_or("", |start| &name[start..]);
        control(label, name).value(saved.pointer(pointer).cloned())
    };
    let schemes =
        Choice::new("", "Not checked").followed_by(Scheme::NAMES.iter().copied().map(Choice::plain).collect());
    let variable = field("Variable with the secret", "optional/verify/variable")
        .example("STRIPE_WEBHOOK_SECRET")
        .hint("Its name. Set it under Settings, Variables.");
    let types = control("Only these types", "lines/event_types")
        .value(settings.event_types.join("\n"))
        .hint("One a line, such as `invoice.paid` or `invoice.*`.");
    html! {
        .row {
            (field("Signature", "optional/verify/scheme").select(schemes))
            (variable.line())
            (field("Header", "optional/verify/header").hint("For `hmac` and `token`.").line())
        }
        (field("Path of a delivery's id", "optional/dedupe_by").hint("Well-known senders need none.").line())
        (types.area())
        .row {
            (field("Path of the type", "optional/event_type_path").example("type").line())
            (field("Reply", "optional/reply_text").hint("For a sender that needs 200 or a certain text.").line())
        }
    }
}
