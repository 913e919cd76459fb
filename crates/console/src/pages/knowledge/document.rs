//! A document as its reader stored it. A citation or a search result opens here, at its passage.

use axum::response::Response;
use maud::html;
use synapse_base::ids::KnowledgeBaseId;
use synapse_base::{Code, Result};
use synapse_operations::catalog::knowledge::{GET_KNOWLEDGE_BASE, KnowledgeBaseRef, READ_DOCUMENT, ReadDocument};

use crate::page::Page;
use crate::ui;

/// `name` may also be the document's id.
pub(crate) fn address(base_id: &KnowledgeBaseId, name: &str, passage_id: Option<&str>) -> String {
    let address = format!("{}/document?name={}", ui::path("knowledge", base_id), ui::encoded(name));
    match passage_id {
        Some(passage_id) => format!("{address}&cited={}", ui::encoded(passage_id)),
        None => address,
    }
}

pub(crate) async fn show(page: Page) -> Result<Response> {
    let base = page.call(&GET_KNOWLEDGE_BASE, KnowledgeBaseRef { kb: page.id.clone() }).await?;
    let name = page.query("name").unwrap_or_default();
    let read_from =
        |cursor| page.call(&READ_DOCUMENT, ReadDocument { kb: base.id.to_string(), name: name.into(), cursor });

    let mut document = read_from(page.owned_query("cursor").or(page.owned_query("cited"))).await;
    let was_replaced = document.as_ref().is_err_and(|error| error.code == Code::VersionConflict);
    if was_replaced {
        document = read_from(None).await;
    }
    let document = document?;

    let starts_with_the_cited = page.query("cited").is_some() && page.query("cursor").is_none() && !was_replaced;
    let is_at_the_start = document.passages.first().is_some_and(|passage| passage.number == 1);
    let body = html! {
        (ui::breadcrumb(&ui::path("knowledge", &base.id), &base.name))
        (ui::heading(&document.name))
        @if was_replaced {
            p.notice.warning { "The document has changed since that passage was found. This is its start." }
        }
        (ui::warnings(&document.warnings))
        @if !is_at_the_start {
            p.more {
                a.button href=(address(&base.id, name, None)) { "Read from the start" }
            }
        }
        section.card {
            @for (position, passage) in document.passages.iter().enumerate() {
                article.passage.cited[starts_with_the_cited && position == 0] {
                    p.above { span { (passage.location) } }
                    (ui::text(&passage.text))
                }
            }
        }
        (page.next_link(document.next_cursor.as_deref()))
    };
    Ok(page.render_narrow(&document.name, body))
}
