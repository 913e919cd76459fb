//! The workspace's API keys and connected apps.

use maud::{Markup, html};
use serde_json::{Value, json};

use super::settings;
use crate::page::{Page, Shown};
use crate::ui::{self, control, items, text};

pub(super) fn row(page: &Page, key: &Value, revoking: &str) -> Markup {
    let (name, is_an_app) = (text(&key["name"]), key["granted"].is_array());
    let verb = if is_an_app { "Cut off" } else { "Revoke" };
    html! { li {
        .main {
            (name) @if !is_an_app { " " code { (text(&key["starts_with"])) "…" } }
            .quiet {
                @if !is_an_app { (ui::in_words(text(&key["role"]))) " · " }
                @if let Some(person) = key["person"].as_str() { "as " (person) " · " }
                "last used: " (ui::time(&key["last_used_at"]))
            }
            @if is_an_app { details.quiet { summary { (ui::count(&items(&key["granted"]).count().into(), "tool")) } (items(&key["granted"]).map(text).collect::<Vec<_>>().join(", ")) } }
        }
        @if key["revoked_at"].is_string() { (ui::badge("revoked")) } @else {
            (page.action(revoking, json!({"key": key["id"]})).asking(&format!("{verb} “{name}” for good?")).button(verb, "small"))
        }
    } }
}

pub(crate) async fn list(page: Page) -> Shown {
    let (all, more) = page.list("list_keys", json!({}), "items").await?;
    let (apps, keys): (Vec<_>, Vec<_>) = all.iter().partition(|key| key["granted"].is_array());
    let roles = [
        ("runner", "Runner: reads, runs and chats"),
        ("builder", "Builder: can also build and delete"),
        ("approver", "Approver: reads and answers"),
        ("viewer", "Viewer: only reads"),
        ("memory", "Memory: the memory tools alone"),
        ("admin", "Admin: also keys and settings"),
    ];
    let usual = page.visit.caller.workspace.usual_key_role().to_string();
    let new = html! { .row { (control("Name", "name").example("Claude Code on my laptop").required().line()) (control("Role", "role").value(&usual.into()).select(roles)) } };
    let body = html! {
        section.card {
            header.heading { h2 { "A new key" } a.button.small href="/docs" { "View docs" } }
            @if page.may("create_own_key") { p { "It is a service's, and stays when you leave. For one that acts as you, see " a href="/account" { "your account" } "." } }
            (page.action("create_key", Value::Null).revealing("key", "Your new key").form(new, "Create key"))
        }
        ul.card.rows { @for key in keys { (row(&page, key, "revoke_key")) } }
        @if !apps.is_empty() { section.card #apps { h2 { "Connected apps" } ul.rows { @for app in apps { (row(&page, app, "revoke_key")) } } } }
        (more)
    };
    settings::show(&page, "API keys", body).await
}
