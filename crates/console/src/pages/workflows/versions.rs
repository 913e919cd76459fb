//! What each version of a workflow changed.

use axum::response::Response;
use maud::{Markup, html};
use synapse_base::Result;
use synapse_operations::catalog::workflows::{LIST_VERSIONS, ListVersions, WorkflowVersion};

use crate::changes;
use crate::page::Page;
use crate::ui::{self, control};

pub(crate) async fn compare(page: Page) -> Result<Response> {
    let workflow = super::read(&page, None).await?;
    let versions = page
        .list(&LIST_VERSIONS, ListVersions { orchestration_id: page.id.clone(), cursor: None, limit: None })
        .await?;
    let newest_listed = versions.items.first().map_or(1, |newest| newest.version);
    let to = number_in_query(&page, "version").unwrap_or(newest_listed);
    let from = number_in_query(&page, "since").unwrap_or(to.saturating_sub(1));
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
        section.card {
            h2 { "All versions" }
            ul.rows {
                @for version in &versions.items { (row(version)) }
            }
        }
        (versions.next_link)
    };
    Ok(page.render(&workflow.name, body))
}

fn number_in_query(page: &Page, name: &str) -> Option<u32> {
    page.query(name)?.parse().ok()
}

fn row(saved: &WorkflowVersion) -> Markup {
    html! {
        li {
            a.main href={ "?version=" (saved.version) } { "Version " (saved.version) }
            span.quiet { (saved.saved_by.as_deref().unwrap_or_default()) ", " (ui::time(saved.saved_at)) }
        }
    }
}
