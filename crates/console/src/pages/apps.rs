//! Other MCP servers.

use maud::html;
use serde_json::{Value, json};
use synapse_operations::Existing;

use super::tools;
use crate::page::{Page, Shown};
use crate::ui::{self, control, items, text};

pub(crate) async fn list(page: Page) -> Shown {
    let (apps, more) = page.list("list_apps", json!({}), "items").await?;
    let remote = html! {
        (control("Name", "name").hint("Its tools' names start with this.").required().line())
        (control("Address", "url").example("https://mcp.example.com/mcp").required().input("url"))
    };
    let by_oauth = html! {
        (remote)
        details.aside { summary { "If it takes only registered clients" }
            p.quiet { "Register one with the redirect " code { (page.operations.public_url()) (synapse_operations::catalog::apps::APP_CALLBACK_PATH) } "." }
            .row { (control("Client id", "optional/client_id").line()) (control("Client secret", "optional/client_secret").input("password")) }
        }
    };
    let by_token = html! { (remote) (control("Token (optional)", "optional/token").input("password")) };
    let body = html! { .narrow {
        (tools::top(&page))
        @for app in &apps {
            @let (named, is_on) = (json!({"name": app["name"]}), app["enabled"] == true);
            section.card {
                header.heading { h2 { (text(&app["name"])) } (ui::badge(if is_on { "on" } else { "off" })) }
                p { code { (text(&app["connection"])) } }
                .buttons {
                    (page.action("enable_app", named.clone()).done("Its tools are up to date").button(if is_on { "Read its tools again" } else { "Turn on" }, "small"))
                    @if is_on { (page.action("disable_app", named.clone()).button("Turn off", "small")) }
                    @if app["oauth"] == true || (!is_on && text(&app["connection"]).starts_with("http")) { (page.action("sign_in_to_app", json!({"name": app["name"], "url": app["connection"]})).editing(&Existing::key_by_name("app", text(&app["name"]))).leaving().button("Sign in", "small")) }
                    (page.action("delete_app", named).asking("Delete this app and its secrets?").button("Delete", "small danger"))
                }
            }
        }
        @if apps.is_empty() { (ui::empty("No apps yet", html! { "An app is another MCP server, whose tools your agents can then call. Connect one below." })) }
        (more)
        (ui::folded("Connect by signing in", apps.is_empty(), page.action("sign_in_to_app", Value::Null).leaving().form(by_oauth, "Sign in")))
        (ui::folded("Connect with a token", false, page.action("add_app", Value::Null).done("Connected").form(by_token, "Connect")))
        p.quiet { "The operator adds one that starts a program with " code { "synapse apps add" } "." }
    } };
    page.show("Apps", body)
}

/// A GET that changes something, as OAuth has it. Its `state` is what guards it.
pub(crate) async fn callback(page: Page) -> Shown {
    let answer = ["state", "code", "iss", "error"].into_iter().map(|name| (name, page.query(name))).collect();
    let app = page.call("finish_app_sign_in", answer).await?;
    let body = html! { .narrow {
        h1 { (text(&app["name"])) " is connected" }
        (ui::warnings(&app["warnings"]))
        ul.card.rows { @for tool in items(&app["tools"]) { li { code { (text(tool)) } } } }
        a.button.primary href="/tools/apps" { "Done" }
    } };
    page.show("Connected", body)
}
