//! Variables, which are the secrets that tools send.

use axum::response::Response;
use maud::{Markup, html};
use synapse_base::Result;
use synapse_operations::catalog::common::PageInWorkspace;
use synapse_operations::catalog::uses::GetUses;
use synapse_operations::catalog::variables::{DELETE_VARIABLE, LIST_VARIABLES, SET_VARIABLE, VariableSummary};

use crate::forms::uses;
use crate::page::Page;
use crate::ui::{self, control};

pub(crate) async fn list(page: Page) -> Result<Response> {
    if let Some(name) = page.query("delete") {
        let thing = GetUses { variable: Some(name.into()), app: None };
        let delete = page.form(&DELETE_VARIABLE).given("name", name).done("Deleted");
        return uses::ask(&page, &format!("Delete the variable {name}?"), thing, delete, "Delete it").await;
    }
    let variables = page.list(&LIST_VARIABLES, PageInWorkspace::default()).await?;
    let advice = html! { "A variable is a secret that a tool sends as " code { "{{global.NAME}}" } ". Set one below." };
    let body = html! {
        @if variables.items.is_empty() {
            (ui::empty("No variables yet", advice))
        } @else {
            ul.card.rows {
                @for variable in &variables.items { (row(variable)) }
            }
        }
        (variables.next_link)
        section.card {
            h2 { "Set a variable" }
            (set_form(&page))
        }
    };
    super::render(&page, "Variables", body).await
}

fn row(variable: &VariableSummary) -> Markup {
    html! {
        li {
            .main {
                code { (variable.name) }
                .quiet {
                    @if variable.hosts.is_empty() { "Sent to no host" } @else { "For " (variable.hosts.join(", ")) }
                    " · set " (ui::time(variable.updated_at))
                }
            }
            a.button.small href={ "?delete=" (ui::encoded(&variable.name)) } aria-label={ "Delete " (variable.name) } { "Delete" }
        }
    }
}

fn set_form(page: &Page) -> Markup {
    let name = control("Name", "name").example("CRM_TOKEN").hint("It replaces the one of this name.");
    let value = control("Value", "value").hint("It is encrypted, and never shown again.");
    let hosts = control("Hosts that it may be sent to", "lines/hosts")
        .example("api.example.com")
        .hint("One a line. A webhook's secret needs none.");
    let controls = html! {
        .row {
            (name.required().line())
            (value.required().input("password"))
        }
        (hosts.area())
    };
    page.form(&SET_VARIABLE).done("Saved").with_controls(controls, "Save")
}
