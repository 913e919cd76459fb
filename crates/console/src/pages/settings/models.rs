//! The default model, and the keys of model providers.

use axum::response::Response;
use maud::{Markup, html};
use synapse_base::Result;
use synapse_operations::catalog::common::{NoArguments, PageInWorkspace};
use synapse_operations::catalog::providers::{DELETE_PROVIDER, LIST_PROVIDERS, ProviderSummary, SET_PROVIDER};
use synapse_operations::catalog::settings::{GET_SETTINGS, SET_DEFAULT_MODEL, WorkspaceSettings};
use synapse_workflow::is_caller;

use crate::page::Page;
use crate::ui::{Choice, control};

pub(crate) async fn show(page: Page) -> Result<Response> {
    let settings = page.call(&GET_SETTINGS, NoArguments {}).await?;
    let providers = page.call(&LIST_PROVIDERS, PageInWorkspace::default()).await?.items;
    let body = html! {
        (default_model_card(&page, &settings, &providers))
        section.card {
            h2 { "Provider keys" }
            ul.rows {
                @for provider in &providers { (provider_row(&page, provider)) }
            }
            (key_form(&page))
        }
    };
    super::render(&page, "Models", body).await
}

fn default_model_card(page: &Page, settings: &WorkspaceSettings, providers: &[ProviderSummary]) -> Markup {
    let is_on_caller = is_caller(&settings.default_model);
    let unused = providers.first().filter(|_| is_on_caller && settings.chosen_model.is_none());
    let model = control("Model", "model")
        .value(settings.chosen_model.clone())
        .example(&unused.map_or("The server chooses".into(), |provider| format!("{}/…", provider.name)))
        .hint("As `PROVIDER/NAME`, or `caller` for the MCP client's own.");
    html! {
        section.card {
            h2 { "The default model" }
            p {
                "Steps and agents that name none use " code { (settings.default_model) } "."
                @if is_on_caller { " So each step waits for an MCP client's model, and chats do not work." }
            }
            @if let Some(ProviderSummary { name, .. }) = unused {
                p.notice.warning #unused {
                    "The key for " (name) " is saved, but nothing uses it yet. "
                    "Pick a model from " (name) "'s own list, and write it below as " code { (name) "/NAME" } "."
                }
            }
            (page.form(&SET_DEFAULT_MODEL).done("Saved").with_controls(model.line(), "Save"))
        }
    }
}

fn provider_row(page: &Page, provider: &ProviderSummary) -> Markup {
    let url = provider.url.as_deref().unwrap_or_default();
    let delete =
        page.form(&DELETE_PROVIDER).given("name", provider.name.as_str()).asking("Delete this provider's key?");
    html! {
        li {
            .main { (provider.name) " " span.quiet { (url) } }
            (delete.button("Delete", "small"))
        }
    }
}

fn key_form(page: &Page) -> Markup {
    let providers = synapse_operations::keyed_providers().map(Choice::plain).collect();
    let controls = html! {
        .row {
            (control("Provider", "name").value("openai").select(providers))
            (control("Key", "key").hint("It is encrypted, and never shown again.").required().input("password"))
        }
        @let model = control("Make one of its models the default (optional)", "optional/model");
        (model.hint("Its name in the provider's own list.").line())
    };
    page.form(&SET_PROVIDER).done("Saved").with_controls(controls, "Save the key")
}
