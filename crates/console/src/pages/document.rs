//! A document as its reader stored it. A citation or a search result opens here, at its passage.

use maud::html;
use serde_json::{Value, json};
use synapse_base::Code;

use crate::page::{Page, Shown};
use crate::ui::{self, encoded, items, text};

/// `name` may also be the document's id.
pub(super) fn address(base_id: &Value, name: &Value, passage_id: Option<&str>) -> String {
    let cited = passage_id.map(|id| format!("&cited={}", encoded(id))).unwrap_or_default();
    format!("{}/document?name={}{cited}", ui::path("knowledge", base_id), encoded(text(name)))
}

pub(crate) async fn show(page: Page) -> Shown {
    let base = page.call("get_knowledge_base", json!({"kb": page.id})).await?;
    let name = json!(page.query("name").unwrap_or_default());
    let read =
        async |cursor| page.call("read_document", json!({"kb": base["id"], "name": name, "cursor": cursor})).await;
    let cursor = page.query("cursor").or(page.query("cited"));
    let (document, was_replaced) = match read(cursor).await {
        Err(error) if error.code == Code::VersionConflict => (read(None).await?, true),
        document => (document?, false),
    };
    let shows_the_cited = page.query("cited").is_some() && page.query("cursor").is_none() && !was_replaced;
    let body = html! { .narrow {
        p.above { a href=(ui::path("knowledge", &base["id"])) { (text(&base["name"])) } }
        (ui::heading(text(&document["name"]), html! {}))
        @if was_replaced { p.notice.warning { "The document has changed since that passage was found. This is its start." } }
        (ui::warnings(&document["warnings"]))
        @if document["passages"][0]["number"] != 1 {
            p.more { a.button href=(address(&base["id"], &name, None)) { "Read from the start" } }
        }
        section.card { @for (position, passage) in items(&document["passages"]).enumerate() {
            article.passage.cited[shows_the_cited && position == 0] {
                p.above { span { (text(&passage["location"])) } }
                (ui::value(&passage["text"]))
            }
        } }
        (page.more(&document["next_cursor"]))
    } };
    page.show(text(&document["name"]), body)
}
