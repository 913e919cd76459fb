//! What each version of a workflow changed.

use axum::response::Response;
use maud::html;
use synapse_base::Result;
use synapse_operations::catalog::versions::{LIST_VERSIONS, ListVersions};
use synapse_operations::catalog::workflows::PUBLISH_ORCHESTRATION;

use crate::page::Page;
use crate::ui::control;
use crate::{changes, versions};

pub(crate) async fn compare(page: Page) -> Result<Response> {
    let workflow = super::read(&page, None).await?;
    let of_it = ListVersions { orchestration_id: Some(page.id.clone()), ..ListVersions::default() };
    let listed = page.list(&LIST_VERSIONS, of_it).await?;
    let newest_listed = listed.items.first().map_or(1, |newest| newest.version);
    let to = page.number_in_query("version").unwrap_or(newest_listed);
    let from = page.number_in_query("since").unwrap_or(to.saturating_sub(1));
    // Version 0 stands for the time before the workflow was made.
    let before = match from {
        0 => None,
        from => Some(super::read(&page, Some(from)).await?.document()),
    };
    let after = super::read(&page, Some(to)).await?.document();
    let body = html! {
        (super::header(&page, &workflow))
        form.filters {
            (control("From version", "since").value(from).input("number"))
            (control("To version", "version").value(to).input("number"))
            button { "Compare" }
        }
        (changes::between(before.as_ref(), &after))
        @if workflow.live_version != Some(to) && page.may(&PUBLISH_ORCHESTRATION) {
            p { a.button href={ (super::path_of(&workflow)) "/publish?version=" (to) } { "Make version " (to) " live" } }
        }
        (versions::card(&listed))
    };
    Ok(page.render(&workflow.name, body))
}
