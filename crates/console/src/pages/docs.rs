//! The API reference, made from the catalog. It needs no key.

use std::sync::Arc;

use axum::extract::State;
use axum::response::{IntoResponse, Response};
use maud::{Markup, html};
use serde_json::{Value, json};
use synapse_base::Code;
use synapse_http::{MCP_PATH, MEMORY_MCP_PATH, OPENAPI_PATH, OPERATIONS_PATH};
use synapse_operations::ReferenceEntry;

use crate::Console;
use crate::ui::{self, items, text};

fn properties(schema: &Value) -> Markup {
    let kind = |property: &Value| {
        property["type"]
            .as_str()
            .map_or_else(|| items(&property["type"]).map(text).collect::<Vec<_>>().join(" or "), String::from)
    };
    html! { dl.properties { @for (name, property) in schema["properties"].as_object().into_iter().flatten().filter(|(name, _)| *name != "error") {
        dt { code { (name) } }
        dd {
            span.quiet { (kind(property)) @if items(&schema["required"]).any(|required| required == name) { ", required" } } " "
            (ui::message(text(&property["description"])))
            @if property["items"]["properties"].as_object().is_some_and(|inner| !inner.is_empty()) { details { summary { "Its fields" } (properties(&property["items"])) } }
        }
    } } }
}

fn operation(ReferenceEntry { signature, role, .. }: &ReferenceEntry) -> Markup {
    html! { details.entry id=(signature.name) {
        summary { code { (signature.name) } span.quiet.end { (role) " · " (text(&json!(signature.effect))) } }
        p { (ui::message(&signature.description)) }
        h3 { "Arguments" } (properties(&json!(signature.input_schema)))
        h3 { "Result" } (properties(&json!(signature.output_schema)))
    } }
}

fn connecting(url: &str) -> Markup {
    let cursor = json!({"mcpServers": {"synapse": {"url": format!("{url}{MCP_PATH}"), "headers": {"Authorization": "Bearer sk-syn-..."}}}});
    let relay = json!({"mcpServers": {"synapse": {"command": "synapse", "args": ["mcp"], "env": {"SYNAPSE_API_URL": url, "SYNAPSE_API_KEY": "sk-syn-..."}}}});
    html! { section #connect {
        h2 { "Connect Claude Code or Cursor (MCP)" }
        p { "Make a key under " a href="/settings/keys" { "Settings, API keys" } ", and put it in place of " code { "sk-syn-..." } "." }
        h3 { "Claude Code" }
        (ui::copyable(&format!("claude mcp add --transport http synapse {url}{MCP_PATH} \\\n  --header \"Authorization: Bearer sk-syn-...\"")))
        h3 { "Cursor, in ~/.cursor/mcp.json" } (ui::copyable(&format!("{cursor:#}")))
        h3 { "A client that only starts local servers" } (ui::copyable(&format!("{relay:#}")))
        p { "The four memory tools alone are at " code { (url) (MEMORY_MCP_PATH) } "." }
    } }
}

pub(crate) async fn show(State(console): State<Arc<Console>>) -> Response {
    let url = console.operations.public_url();
    let (tools, others): (Vec<_>, Vec<_>) = console.operations.reference().partition(|entry| entry.is_mcp_tool);
    let body = html! {
        (ui::heading("API reference", html! { a.button href=(OPENAPI_PATH) { "openapi.json" } }))
        nav.tabs aria-label="Sections" { a href="#connect" { "Connect" } a href="#tools" { "MCP tools" } a href="#operations" { "Other operations" } a href="#routes" { "REST" } a href="#errors" { "Errors" } }
        (connecting(url))
        section #tools {
            h2 { "MCP tools" }
            p { "Each is also an operation over plain HTTP, whose body is its arguments:" }
            (ui::copyable(&format!("curl {url}{OPERATIONS_PATH}/list_waiting \\\n  -H \"Authorization: Bearer sk-syn-...\" --json '{{}}'")))
            @for entry in &tools { (operation(entry)) }
        }
        section #operations { h2 { "Other operations" } @for entry in &others { (operation(entry)) } }
        section #routes { h2 { "REST" } @for route in console.openapi.other_routes() { details.entry {
            summary { span.badge { (route.method) } code { (route.path) } }
            p { (ui::message(&route.summary)) }
            (properties(&route.body_schema))
        } } }
        section #errors { h2 { "Errors" } dl.properties { @for code in Code::ALL { dt { code { (code.name()) } } dd { span.quiet { (code.http_status()) } " " (ui::message(code.meaning())) } } } }
    };
    ui::document(None, "API reference", body).into_response()
}
