//! Knowledge bases: their documents, uploading, and trying a search.

use maud::{Markup, html};
use serde_json::{Value, json};

use super::document;
use crate::page::{Page, Shown};
use crate::ui::{self, control, items, text};

pub(crate) async fn list(page: Page) -> Shown {
    let (bases, more) = page.list("list_knowledge_bases", json!({}), "knowledge_bases").await?;
    let new = html! { (control("Name", "name").required().line()) (control("What is in it", "description").line()) };
    let body = html! {
        (ui::heading("Knowledge", html! {}))
        .grid { @for base in &bases {
            a.card.tile href=(ui::path("knowledge", &base["id"])) {
                h2 { (text(&base["name"])) }
                p { (text(&base["description"])) }
                p.quiet { (ui::count(&base["documents"], "document")) @if base["active"] == false { " · inactive" } }
            }
        } }
        @if bases.is_empty() {
            (ui::empty("No knowledge yet", html! { "Make a base and upload files to it, or add a whole folder with " code { "synapse knowledge add Handbook ./docs" } "." }))
        }
        (more)
        (ui::folded("Make a base", bases.is_empty(), page.action("create_knowledge_base", Value::Null).then("/knowledge/{id}").form(new, "Create")))
    };
    page.show("Knowledge", body)
}

fn results(base: &Value, found: &Value) -> Markup {
    html! {
        @if let Some(warning) = found["warning"].as_str() { p.notice.warning { (warning) } }
        @for passage in items(&found["passages"]) { article.passage {
            p.above {
                a href=(document::address(&base["id"], &passage["document"], passage["cursor"].as_str())) { strong { (text(&passage["document"])) } }
                span { (text(&passage["location"])) }
            }
            (ui::value(&passage["text"]))
        } }
        @if found["passages"][0].is_null() { p.quiet { "Nothing was found." } }
    }
}

pub(crate) async fn one(page: Page) -> Shown {
    let base = page.call("get_knowledge_base", json!({"kb": page.id})).await?;
    let (named, query) = (
        json!({"kb": base["id"]}),
        page.query("query").filter(|query| !query.trim().is_empty() && base["active"] == true),
    );
    let (documents, more) = page.list("list_documents", named.clone(), "documents").await?;
    let found = if query.is_some() {
        Some(page.call("search_knowledge", json!({"kb": base["id"], "query": query})).await?)
    } else {
        None
    };
    let [all, pending] = ["documents", "pending_documents"].map(|key| base[key].as_u64().unwrap_or_default());
    let settings = html! {
        (control("Name", "name").value(&base["name"]).required().line())
        (control("What is in it", "description").value(&base["description"]).line())
        (control("Active", "flag/active").value(&base["active"]).hint("An inactive base keeps its documents, and is not searched.").check())
    };
    let body = html! { .narrow {
        p.above { a href="/knowledge" { "Knowledge" } }
        (ui::heading(text(&base["name"]), html! { @if base["active"] == false { (ui::badge("inactive")) } }))
        @if all > 0 && base["active"] == true { section.card #search {
            form.filters { (control("Try a search", "query").value(&query.into()).input("search")) button { "Search" } }
            @if let Some(found) = &found { (results(&base, found)) }
        } }
        section.card #documents {
            h2 { (ui::count(&base["documents"], "document")) }
            @if pending > 0 { (ui::polled()) label.field #indexing { span { "Indexing: " (all - pending) " of " (all) " are done" } progress value=(all - pending) max=(all) {} } }
            @if page.may("add_document") { form.filters #upload method="post" enctype="multipart/form-data" data-upload {
                input type="hidden" name="_token" value=(page.token);
                label.field { span { (synapse_documents::format_names()) } input type="file" name="file" accept=(accepted_files()) required; }
                button.primary { "Upload" }
            } }
            (page.action("add_document", named.clone()).done("Added").form(control("Or the address of a web page", "url").required().input("url"), "Add"))
            @if base["outdated_documents"] != 0 {
                p.notice.warning #outdated { "An older reader read " (ui::count(&base["outdated_documents"], "document")) ". Add the same files again to have them read anew." }
            }
            ul.rows { @for document in &documents { li id=(text(&document["id"])) {
                .main { a href=(document::address(&base["id"], &document["id"], None)) { (text(&document["name"])) } }
                @if document["outdated"] == true { (ui::badge("outdated")) }
                span.quiet { (ui::count(&document["passages"], "passage")) }
                (ui::badge(text(&document["status"])))
                (page.action("delete_document", json!({"kb": base["id"], "name": document["id"]})).button("Delete", "small"))
                (ui::warnings(&document["warnings"]))
            } } }
            (more)
        }
        (ui::folded("Settings", false, page.action("update_knowledge_base", named.clone()).done("Saved").form(settings, "Save")))
        (page.action("delete_knowledge_base", named).then("/knowledge").button("Delete this base", "danger"))
    } };
    page.show(text(&base["name"]), body)
}

/// What the browser's file picker offers first.
fn accepted_files() -> String {
    let endings = synapse_documents::FORMATS.iter().flat_map(|format| format.endings);
    endings.map(|ending| format!(".{ending}")).collect::<Vec<_>>().join(",")
}
