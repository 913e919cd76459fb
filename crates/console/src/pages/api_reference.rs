//! The API reference, which is made from the catalog and from the OpenAPI document. It needs no key.

use axum::extract::State;
use axum::http::request::Parts;
use axum::response::Response;
use maud::{Markup, html};
use serde_json::{Value, json};
use synapse_base::{Code, json};
use synapse_http::{MCP_PATH, MEMORY_MCP_PATH, OPENAPI_PATH, OPERATIONS_PATH, OpenApi};
use synapse_operations::ReferenceEntry;
use synapse_operations::catalog::keys::CREATE_KEY;
use synapse_operations::catalog::runs::LIST_WAITING;

use crate::session::{Console, Shared};
use crate::{frame, ui};

/// The examples have this where a key belongs.
const KEY: &str = "sk-syn-...";

pub(crate) async fn show(State(console): Shared, head: Parts) -> Response {
    let url = console.operations.public_url();
    let (tools, others): (Vec<_>, Vec<_>) = console.operations.reference().partition(|entry| entry.is_mcp_tool);
    let body = html! {
        (ui::heading_with("API reference", html! { a.button href=(OPENAPI_PATH) { "openapi.json" } }))
        nav.tabs aria-label="Sections" {
            a href="#connect" { "Connect" }
            a href="#tools" { "MCP tools" }
            a href="#operations" { "Other operations" }
            a href="#routes" { "REST" }
            a href="#errors" { "Errors" }
        }
        (how_to_connect(url, place_for_a_key(&console, &head).await))
        (mcp_tools(url, &tools))
        section #operations {
            h2 { "Other operations" }
            @for entry in &others { (operation(entry)) }
        }
        (rest_routes(&console.openapi))
        (errors())
    };
    frame::render("API reference", body)
}

/// Only an admin may open the page of all keys. A member makes their own on their account's page.
async fn place_for_a_key(console: &Console, head: &Parts) -> Markup {
    let is_for_an_admin = match console.page_for(head).await {
        Ok(Some(page)) => page.may(&CREATE_KEY),
        _ => console.operations.is_shared().await == Ok(false),
    };
    if is_for_an_admin {
        html! { a href="/settings/keys" { "Settings, API keys" } }
    } else {
        html! { a href="/account" { "your account" } }
    }
}

fn how_to_connect(url: &str, place_for_a_key: Markup) -> Markup {
    let claude_code = format!(
        "claude mcp add --transport http synapse {url}{MCP_PATH} \\\n  --header \"Authorization: Bearer {KEY}\""
    );
    let cursor = client_settings(json!({
        "url": format!("{url}{MCP_PATH}"),
        "headers": {"Authorization": format!("Bearer {KEY}")},
    }));
    let relay = client_settings(json!({
        "command": "synapse",
        "args": ["mcp"],
        "env": {"SYNAPSE_API_URL": url, "SYNAPSE_API_KEY": KEY},
    }));
    html! {
        section #connect {
            h2 { "Connect Claude Code or Cursor (MCP)" }
            p {
                "Make a key under " (place_for_a_key) ", "
                "and put it in place of " code { (KEY) } "."
            }
            h3 { "Claude Code" }
            (ui::copyable(&claude_code))
            h3 { "Cursor, in ~/.cursor/mcp.json" }
            (ui::copyable(&cursor))
            h3 { "A client that only starts local servers" }
            (ui::copyable(&relay))
            p { "The four memory tools alone are at " code { (url) (MEMORY_MCP_PATH) } "." }
        }
    }
}

fn client_settings(server: Value) -> String {
    format!("{:#}", json!({"mcpServers": {"synapse": server}}))
}

fn mcp_tools(url: &str, tools: &[ReferenceEntry]) -> Markup {
    let name = LIST_WAITING.name;
    let example = format!("curl {url}{OPERATIONS_PATH}/{name} \\\n  -H \"Authorization: Bearer {KEY}\" --json '{{}}'");
    html! {
        section #tools {
            h2 { "MCP tools" }
            p { "Each is also an operation over plain HTTP, whose body is its arguments:" }
            (ui::copyable(&example))
            @for entry in tools { (operation(entry)) }
        }
    }
}

fn operation(entry: &ReferenceEntry) -> Markup {
    let signature = entry.signature;
    html! {
        details.entry id=(signature.name) {
            summary {
                code { (signature.name) }
                span.quiet.end { (entry.role) " · " (signature.effect) }
            }
            p { (ui::message(&signature.description)) }
            h3 { "Arguments" }
            (properties(&json!(signature.input_schema)))
            h3 { "Result" }
            (properties(&json!(signature.output_schema)))
        }
    }
}

/// Lists the routes that are not plain operations, as those are listed already.
fn rest_routes(openapi: &OpenApi) -> Markup {
    html! {
        section #routes {
            h2 { "REST" }
            @for route in openapi.other_routes() {
                details.entry {
                    summary {
                        span.badge { (route.method) }
                        code { (route.path) }
                    }
                    p { (ui::message(&route.summary)) }
                    (properties(&route.body_schema))
                }
            }
        }
    }
}

fn errors() -> Markup {
    html! {
        section #errors {
            h2 { "Errors" }
            dl.properties {
                @for code in Code::ALL {
                    dt { code { (code.name()) } }
                    dd { span.quiet { (code.http_status()) } " " (ui::message(code.meaning())) }
                }
            }
        }
    }
}

/// Lists the properties of a JSON Schema. Errors have a section of their own.
fn properties(schema: &Value) -> Markup {
    let properties = members(&schema["properties"]).filter(|(name, _)| *name != "error");
    let is_required = |name: &str| json::items(&schema["required"]).any(|required| required == name);
    html! {
        dl.properties {
            @for (name, property) in properties {
                dt { code { (name) } }
                dd {
                    span.quiet {
                        (type_names(property))
                        @if is_required(name) { ", required" }
                    }
                    " " (ui::message(json::text(&property["description"])))
                    (fields_of_items(&property["items"]))
                }
            }
        }
    }
}

fn fields_of_items(item_schema: &Value) -> Markup {
    let has_fields = members(&item_schema["properties"]).next().is_some();
    html! {
        @if has_fields {
            details {
                summary { "Its fields" }
                (properties(item_schema))
            }
        }
    }
}

fn type_names(schema: &Value) -> String {
    match &schema["type"] {
        Value::String(name) => name.clone(),
        names => json::items(names).map(json::text).collect::<Vec<_>>().join(" or "),
    }
}

/// Yields the members, or nothing if the value is not an object.
fn members(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}
