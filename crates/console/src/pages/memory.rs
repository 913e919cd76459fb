//! People and their memories.

use maud::{Markup, html};
use serde_json::{Value, json};

use crate::page::{Page, Shown};
use crate::ui::{self, control, items, text};

fn name_of(scope: &Value) -> String {
    match (scope["user_id"].as_str(), scope["customer_id"].as_str()) {
        (Some(user), Some(customer)) => format!("{user}, of {customer}"),
        (Some(user), None) => user.into(),
        (None, Some(customer)) if scope["level"] == "unnamed" => format!("Said at {customer} with no user id"),
        (None, Some(customer)) => format!("Shared by all of {customer}"),
        _ if scope["level"] == "client" => "Shared by everyone".into(),
        _ => "Said with no user id".into(),
    }
}

pub(crate) async fn people(page: Page) -> Shown {
    let (scopes, more) = page.list("list_memory_scopes", json!({"from": page.query("from")}), "items").await?;
    let body = html! { .narrow {
        (ui::heading("Memory", html! {}))
        @if scopes.is_empty() && page.query("from").is_none() {
            (ui::empty("Nothing is remembered yet", html! { "Connect an agent to " code { (page.operations.public_url()) (synapse_http::MEMORY_MCP_PATH) } ", or tick “Remember each user” on " a href="/agents" { "one of yours" } "." }))
        } @else {
            form.filters { (control("Go to a user id", "from").value(&page.query("from").into()).input("search")) button { "Go" } }
            ul.card.rows { @for scope in &scopes { li {
                a.main href=(ui::path("memory", &scope["scope"])) { (name_of(scope)) }
                span.quiet { (scope["memories"]) @if scope["memories"] == 1 { " memory" } @else { " memories" } }
            } } }
        }
        (more)
    } };
    page.show("Memory", body)
}

fn memory(page: &Page, memory: &Value, of: &Value) -> Markup {
    let own = json!({"memory_id": memory["memory_id"]});
    let content = text(&memory["content"]);
    let content = Value::from(content.strip_prefix("Assistant: ").unwrap_or(content));
    let correct = page
        .action("update_memory", json!({"memory_id": memory["memory_id"], "merge_strategy": "replace"}))
        .done("Corrected");
    html! { article.passage id=(text(&memory["memory_id"])) {
        p.above {
            span.badge { (ui::in_words(text(&memory["memory_type"]))) }
            span { (text(&memory["date"])) @if let Some(speaker) = memory["speaker"].as_str() { " · " (speaker) } }
            @if memory["scope"] != of["level"] && of["level"] != "unnamed" { span { "shared" } }
            @if let Some(day) = memory["superseded_on"].as_str() { span { "no longer true since " (day) } }
        }
        (ui::value(&content))
        details.aside { summary { "Source, history and changes" }
            dl {
                dt { "Source" } dd.text { @if let Some(turn) = memory["source"].as_str() { (turn) } @else { "From " code { (text(&memory["source_document_id"])) } } }
                dt { "Stored" } dd { (ui::time(&memory["created_at"])) @if memory["updated_at"] != memory["created_at"] { "; last changed or repeated " (ui::time(&memory["updated_at"])) } }
                @for earlier in items(&memory["history"]) { dt { "Replaced" } dd.text { (text(earlier)) } }
            }
            (correct.form(control("Correct it", "document").value(&content).hint("The old value also leaves the replies and chats that repeat it.").required().area(), "Save"))
            (page.action("delete_memory", own).asking("Erase this memory, with its copies?").button("Erase", "small danger"))
        }
    } }
}

pub(crate) async fn one(page: Page) -> Shown {
    let query = page.query("query");
    let listed =
        page.call("list_memories", json!({"scope": page.id, "query": query, "cursor": page.query("cursor")})).await?;
    let (of, name) = (&listed["of"], name_of(&listed["of"]));
    let forget = page
        .action("forget_memories", json!({"user_id": of["user_id"], "customer_id": of["customer_id"]}))
        .then("/memory");
    let body = html! { .narrow {
        p.above { a href="/memory" { "Memory" } }
        (ui::heading(&name, html! { @if of["level"] == "user" || of["level"] == "customer" { (forget.button("Erase everything", "danger")) } }))
        section.card {
            form.filters { (control("Try a recall", "query").value(&query.into()).input("search")) button { "Recall" } }
            @if let Some(warning) = listed["warning"].as_str() { p.notice.warning { (warning) } }
            @for one in items(&listed["memories"]) { (memory(&page, one, of)) }
            @if listed["memories"][0].is_null() { p.quiet { @if query.is_some() { "Nothing would be recalled." } @else { "Nothing is kept here now." } } }
        }
        (page.more(&listed["next_cursor"]))
    } };
    page.show(&name, body)
}
