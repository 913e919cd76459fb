//! Knowledge bases: their documents, uploading, and trying a search.

pub(crate) mod document;
pub(crate) mod upload;

use axum::response::Response;
use maud::{Markup, html};
use synapse_base::Result;
use synapse_base::ids::KnowledgeBaseId;
use synapse_operations::PageRequest;
use synapse_operations::catalog::knowledge::{
    ADD_DOCUMENT, CREATE_KNOWLEDGE_BASE, DELETE_DOCUMENT, DELETE_KNOWLEDGE_BASE, DocumentResult, FoundPassages,
    GET_KNOWLEDGE_BASE, KnowledgeBaseRef, KnowledgeBaseResult, LIST_DOCUMENTS, LIST_KNOWLEDGE_BASES, ListDocuments,
    SEARCH_KNOWLEDGE, SearchKnowledge, UPDATE_KNOWLEDGE_BASE,
};

use crate::page::{Listing, Page};
use crate::ui::{self, control};

pub(crate) async fn list(page: Page) -> Result<Response> {
    let bases = page.list(&LIST_KNOWLEDGE_BASES, PageRequest::default()).await?;
    let advice = html! {
        "Make a base and upload files to it, or add a whole folder with "
        code { "synapse knowledge add Handbook ./docs" } "."
    };
    let create =
        page.form_that_opens(&CREATE_KNOWLEDGE_BASE, "knowledge").with_controls(base_controls("", ""), "Create");
    let body = html! {
        (ui::heading("Knowledge"))
        .grid {
            @for base in &bases.items { (tile(base)) }
        }
        @if bases.items.is_empty() { (ui::empty("No knowledge yet", advice)) }
        (bases.next_link)
        (ui::folded_unless(bases.items.is_empty(), "Make a base", create))
    };
    Ok(page.render("Knowledge", body))
}

fn tile(base: &KnowledgeBaseResult) -> Markup {
    html! {
        a.card.tile href=(ui::path("knowledge", &base.id)) {
            h2 { (base.name) }
            p { (base.description) }
            p.quiet {
                (ui::count(base.documents, "document"))
                @if !base.active { " · inactive" }
            }
        }
    }
}

fn base_controls(name: &str, description: &str) -> Markup {
    html! {
        (control("Name", "name").value(name).required().line())
        (control("What is in it", "description").value(description).line())
    }
}

pub(crate) async fn show(page: Page) -> Result<Response> {
    let base = page.call(&GET_KNOWLEDGE_BASE, KnowledgeBaseRef { kb: page.id.clone() }).await?;
    let documents =
        page.list(&LIST_DOCUMENTS, ListDocuments { kb: base.id.to_string(), cursor: None, limit: None }).await?;
    let search = search_card(&page, &base).await?;
    let status = html! {
        @if !base.active { (ui::badge("inactive")) }
    };
    let delete = page.form(&DELETE_KNOWLEDGE_BASE).given("kb", base.id.as_str()).then("/knowledge");
    let body = html! {
        (ui::breadcrumb("/knowledge", "Knowledge"))
        (ui::heading_with(&base.name, status))
        (search)
        (documents_card(&page, &base, &documents))
        (ui::folded("Settings", settings_form(&page, &base)))
        (delete.button("Delete this base", "danger"))
    };
    Ok(page.render_narrow(&base.name, body))
}

async fn search_card(page: &Page, base: &KnowledgeBaseResult) -> Result<Markup> {
    if !base.active || base.documents == 0 {
        return Ok(html! {});
    }
    let query = page.query("query").filter(|query| !query.trim().is_empty());
    let mut results = html! {};
    if let Some(query) = query {
        let search = SearchKnowledge { query: query.into(), kb: Some(base.id.to_string()), filters: None, top_k: None };
        results = search_results(&base.id, &page.call(&SEARCH_KNOWLEDGE, search).await?);
    }
    Ok(html! {
        section.card #search {
            form.filters {
                (control("Try a search", "query").value(query).input("search"))
                button { "Search" }
            }
            (results)
        }
    })
}

fn search_results(base_id: &KnowledgeBaseId, found: &FoundPassages) -> Markup {
    html! {
        @if let Some(warning) = &found.warning {
            p.notice.warning { (warning) }
        }
        @for passage in &found.passages {
            article.passage {
                p.above {
                    a href=(document::address(base_id, &passage.document, Some(&passage.cursor))) {
                        strong { (passage.document) }
                    }
                    span { (passage.location) }
                }
                (ui::text(&passage.text))
            }
        }
        @if found.passages.is_empty() {
            p.quiet { "Nothing was found." }
        }
    }
}

fn documents_card(page: &Page, base: &KnowledgeBaseResult, documents: &Listing<DocumentResult>) -> Markup {
    let address = control("Or the address of a web page", "url").required().input("url");
    let add_web_page = page.form(&ADD_DOCUMENT).given("kb", base.id.as_str()).done("Added");
    html! {
        section.card #documents {
            h2 { (ui::count(base.documents, "document")) }
            @if base.pending_documents > 0 { (indexing_progress(base)) }
            @if page.may(&ADD_DOCUMENT) { (upload::form(page)) }
            (add_web_page.with_controls(address, "Add"))
            @if base.outdated_documents > 0 {
                p.notice.warning #outdated {
                    "An older reader read " (ui::count(base.outdated_documents, "document")) ". "
                    "Add the same files again to have them read anew."
                }
            }
            ul.rows {
                @for document in &documents.items { (document_row(page, &base.id, document)) }
            }
            (documents.next_link)
        }
    }
}

fn indexing_progress(base: &KnowledgeBaseResult) -> Markup {
    let done = base.documents - base.pending_documents;
    html! {
        (ui::polled())
        label.field #indexing {
            span { "Indexing: " (done) " of " (base.documents) " are done" }
            progress value=(done) max=(base.documents) {}
        }
    }
}

fn document_row(page: &Page, base_id: &KnowledgeBaseId, document: &DocumentResult) -> Markup {
    let delete = page.form(&DELETE_DOCUMENT).given("kb", base_id.as_str()).given("name", document.id.as_str());
    html! {
        li id=(document.id) {
            .main {
                a href=(document::address(base_id, &document.id, None)) { (document.name) }
            }
            @if document.outdated { (ui::badge("outdated")) }
            span.quiet { (ui::count(document.passages, "passage")) }
            (ui::badge(&document.status.to_string()))
            (delete.button("Delete", "small"))
            (ui::warnings(&document.warnings))
        }
    }
}

fn settings_form(page: &Page, base: &KnowledgeBaseResult) -> Markup {
    let active = control("Active", "flag/active")
        .value(base.active)
        .hint("An inactive base keeps its documents, and is not searched.");
    let controls = html! {
        (base_controls(&base.name, &base.description))
        (active.checkbox())
    };
    page.form(&UPDATE_KNOWLEDGE_BASE).given("kb", base.id.as_str()).done("Saved").with_controls(controls, "Save")
}
