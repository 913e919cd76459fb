//! Apps, which are other MCP servers.

use axum::response::Response;
use maud::{Markup, html};
use synapse_base::Result;
use synapse_operations::Existing;
use synapse_operations::catalog::apps::{
    ADD_APP, APP_CALLBACK_PATH, AppSummary, CHECK_APP, DELETE_APP, DISABLE_APP, ENABLE_APP, FINISH_APP_SIGN_IN,
    FinishAppSignIn, LIST_APPS, SIGN_IN_TO_APP,
};
use synapse_operations::catalog::common::{NameInWorkspace, PageInWorkspace};
use synapse_operations::catalog::uses::GetUses;

use crate::forms::uses;
use crate::page::Page;
use crate::ui::{self, control};

/// Each app on the page is asked whether it answers.
const APPS_A_PAGE: u32 = 20;

pub(crate) async fn list(page: Page) -> Result<Response> {
    if let Some(name) = page.query("off") {
        let thing = GetUses { app: Some(name.into()), variable: None };
        let turn_off = page.form(&DISABLE_APP).given("name", name).done("Turned off");
        return uses::ask(&page, &format!("Turn {name} off?"), thing, turn_off, "Turn it off").await;
    }
    let apps =
        page.list(&LIST_APPS, PageInWorkspace { limit: Some(APPS_A_PAGE), ..PageInWorkspace::default() }).await?;
    let check = |app: &AppSummary| page.call(&CHECK_APP, NameInWorkspace { name: app.name.clone(), workspace: None });
    let checked = futures::future::try_join_all(apps.items.iter().map(check).collect::<Vec<_>>()).await?;
    let advice = html! { "An app is another MCP server, whose tools your agents can then call. Connect one below." };
    let body = html! {
        @for (app, checked) in apps.items.iter().zip(&checked) { (card(&page, app, checked.fault.as_deref())) }
        @if apps.items.is_empty() { (ui::empty("No apps yet", advice)) }
        (apps.next_link)
        (ui::folded_unless(apps.items.is_empty(), "Connect by signing in", oauth_form(&page)))
        (ui::folded("Connect with a token", token_form(&page)))
        p.quiet { "The operator adds one that starts a program with " code { "synapse apps add" } "." }
    };
    Ok(super::render(&page, "Apps", body))
}

/// `fault` is why an app that is turned on would not take a call.
fn card(page: &Page, app: &AppSummary, fault: Option<&str>) -> Markup {
    html! {
        section.card {
            @if let Some(fault) = fault {
                header.heading {
                    h2 { (app.name) }
                    span.badge data-status="failed" { "Not working" }
                }
                p.notice.error { (ui::message(fault)) }
            } @else {
                (ui::switch_heading(&app.name, app.enabled))
            }
            p { code { (app.connection) } }
            (buttons(page, app, fault.is_none()))
        }
    }
}

fn buttons(page: &Page, app: &AppSummary, works: bool) -> Markup {
    let name = app.name.as_str();
    let enable = page.form(&ENABLE_APP).given("name", name).done("Its tools are up to date");
    let can_sign_in = app.oauth || (!(app.enabled && works) && app.connection.starts_with("http"));
    let sign_in = page
        .form_that_leaves(&SIGN_IN_TO_APP)
        .given("name", name)
        .given("url", app.connection.as_str())
        .editing(Existing::key_by_name("app", name));
    let delete = page.form(&DELETE_APP).given("name", name).asking("Delete this app and its secrets?");
    html! {
        .buttons {
            @if app.enabled {
                (enable.button("Read its tools again", "small"))
                a.button.small href={ "?off=" (ui::encoded(name)) } { "Turn off" }
            } @else {
                (enable.button("Turn on", "small"))
            }
            @if can_sign_in { (sign_in.button("Sign in", "small")) }
            (delete.button("Delete", "small danger"))
        }
    }
}

fn oauth_form(page: &Page) -> Markup {
    let client = html! {
        p.quiet { "Register one with the redirect " code { (page.operations.public_url()) (APP_CALLBACK_PATH) } "." }
        .row {
            (control("Client id", "optional/client_id").line())
            (control("Client secret", "optional/client_secret").input("password"))
        }
    };
    let controls = html! {
        (name_and_address())
        (ui::aside("If it takes only registered clients", client))
    };
    page.form_that_leaves(&SIGN_IN_TO_APP).with_controls(controls, "Sign in")
}

fn token_form(page: &Page) -> Markup {
    let controls = html! {
        (name_and_address())
        (control("Token (optional)", "optional/token").input("password"))
    };
    page.form(&ADD_APP).done("Connected").with_controls(controls, "Connect")
}

fn name_and_address() -> Markup {
    html! {
        (control("Name", "name").hint("Its tools' names start with this.").required().line())
        (control("Address", "url").example("https://mcp.example.com/mcp").required().input("url"))
    }
}

/// This is a GET that changes something, because OAuth wants it so. Its `state` is what guards it.
pub(crate) async fn callback(page: Page) -> Result<Response> {
    let answer = FinishAppSignIn {
        state: page.owned_query("state").unwrap_or_default(),
        code: page.owned_query("code"),
        iss: page.owned_query("iss"),
        error: page.owned_query("error"),
    };
    let app = page.call(&FINISH_APP_SIGN_IN, answer).await?;
    let body = html! {
        h1 { (app.name) " is connected" }
        (ui::warnings(&app.warnings))
        ul.card.rows {
            @for tool in &app.tools {
                li { code { (tool) } }
            }
        }
        a.button.primary href="/tools/apps" { "Done" }
    };
    Ok(page.render_narrow("Connected", body))
}
