//! The people that are remembered, and their memories.

use axum::response::Response;
use maud::{Markup, html};
use synapse_base::Result;
use synapse_base::words::shorten;
use synapse_http::MEMORY_MCP_PATH;
use synapse_operations::catalog::chats::{ChatUser, LIST_CHAT_USERS, ListChatUsers};
use synapse_operations::catalog::memory::{
    DELETE_MEMORY, FORGET_MEMORIES, LIST_MEMORIES, LIST_MEMORY_SCOPES, ListMemories, ListMemoryScopes, MemoryResult,
    MemoryWithHistory, ProfileLine, ScopeLevel, ScopeResult, ScopeSummary, UPDATE_MEMORY,
};

use crate::forms::Form;
use crate::page::Page;
use crate::ui::{self, control};

/// This parameter of the address is the cursor of the people who have only chatted.
const CHATTED: &str = "chatted";
const QUOTED_CHARS: usize = 1_000;

pub(crate) async fn list(page: Page) -> Result<Response> {
    let query = page.owned_query("query");
    let arguments = ListMemoryScopes { query: query.clone(), ..ListMemoryScopes::default() };
    let scopes = page.list(&LIST_MEMORY_SCOPES, arguments).await?;
    let arguments = ListChatUsers { query: query.clone(), cursor: page.owned_query(CHATTED) };
    let chatted = page.call(&LIST_CHAT_USERS, arguments).await?;
    let is_empty = scopes.items.is_empty() && chatted.items.is_empty();
    let body = html! {
        (ui::heading("Memory"))
        @if is_empty && query.is_none() {
            (nothing_is_remembered(&page))
        } @else {
            form.filters role="search" {
                @let search = control("Find a person or a customer", "query").value(query);
                (search.example("Any part of their id").input("search"))
                button { "Find" }
            }
            @if is_empty { (ui::empty("Nobody fits", html! { a href="/memory" { "Show everyone" } })) }
            ul.card.rows {
                @for scope in &scopes.items { (scope_row(scope)) }
            }
        }
        (scopes.next_link)
        @if !chatted.items.is_empty() {
            section.card #chatted {
                h2 { "Only chats are kept of these" }
                ul.rows {
                    @for user in &chatted.items { (chat_user_row(&page, user)) }
                }
                @if let Some(cursor) = &chatted.next_cursor {
                    a.button href={ (page.with_parameter(CHATTED, cursor)) "#chatted" } { "More of these" }
                }
            }
        }
    };
    Ok(page.render_narrow("Memory", body))
}

fn chat_user_row(page: &Page, user: &ChatUser) -> Markup {
    html! {
        li {
            .main {
                (user.user_id)
                @if let Some(customer) = &user.customer_id { ", of " (customer) }
            }
            span.quiet { (ui::count(user.chats, "chat")) }
            (erase_form(page, Some(&user.user_id), user.customer_id.as_deref()).button("Erase", "small danger"))
        }
    }
}

fn erase_form<'p>(page: &'p Page, user_id: Option<&str>, customer_id: Option<&str>) -> Form<'p> {
    page.form(&FORGET_MEMORIES)
        .given("user_id", user_id)
        .given("customer_id", customer_id)
        .then("/memory")
        .done("Erased")
}

fn nothing_is_remembered(page: &Page) -> Markup {
    let advice = html! {
        "Connect an agent to " code { (page.operations.public_url()) (MEMORY_MCP_PATH) } ", "
        "or tick “Remember each user” on " a href="/agents" { "one of yours" } "."
    };
    ui::empty("Nothing is remembered yet", advice)
}

fn scope_row(summary: &ScopeSummary) -> Markup {
    html! {
        li {
            a.main href=(ui::path("memory", &summary.of.scope)) { (name_of(&summary.of)) }
            span.quiet { (ui::count(summary.memories, "memory")) }
        }
    }
}

fn name_of(scope: &ScopeResult) -> String {
    match (&scope.user_id, &scope.customer_id) {
        (Some(user), Some(customer)) => format!("{user}, of {customer}"),
        (Some(user), None) => user.clone(),
        (None, Some(customer)) if scope.level == ScopeLevel::Unnamed => format!("Said at {customer} with no user id"),
        (None, Some(customer)) => format!("Shared by all of {customer}"),
        (None, None) if scope.level == ScopeLevel::Client => "Shared by everyone".into(),
        (None, None) => "Said with no user id".into(),
    }
}

pub(crate) async fn show(page: Page) -> Result<Response> {
    let query = page.query("query");
    let arguments = ListMemories {
        scope: page.id.clone(),
        query: page.owned_query("query"),
        cursor: page.owned_query("cursor"),
        limit: None,
    };
    let listed = page.call(&LIST_MEMORIES, arguments).await?;
    let name = name_of(&listed.of);
    let if_empty = if query.is_some() { "Nothing would be recalled." } else { "Nothing is kept here now." };
    let body = html! {
        (ui::breadcrumb("/memory", "Memory"))
        (ui::heading_with(&name, erase_everything(&page, &listed.of)))
        (profile(&listed.profile))
        section.card {
            form.filters {
                (control("Try a recall", "query").value(query).input("search"))
                button { "Recall" }
            }
            @if let Some(warning) = &listed.warning {
                p.notice.warning { (warning) }
            }
            @for memory in &listed.memories { (memory_article(&page, memory, listed.of.level)) }
            @if listed.memories.is_empty() {
                p.quiet { (if_empty) }
            }
        }
        (page.next_link(listed.next_cursor.as_deref()))
    };
    Ok(page.render_narrow(&name, body))
}

fn profile(lines: &[ProfileLine]) -> Markup {
    html! {
        @if !lines.is_empty() {
            section.card.profile {
                h2 { "Profile" }
                p.quiet { "Agents are given this with every recall. To change a line, correct or erase its memory below." }
                ul {
                    @for line in lines {
                        li { (line.text) " " span.quiet { (line.date) } }
                    }
                }
            }
        }
    }
}

fn erase_everything(page: &Page, scope: &ScopeResult) -> Markup {
    match scope.level {
        ScopeLevel::Client | ScopeLevel::Unnamed => html! {},
        ScopeLevel::Customer | ScopeLevel::User => {
            erase_form(page, scope.user_id.as_deref(), scope.customer_id.as_deref())
                .button("Erase everything", "danger")
        }
    }
}

/// `level` is that of the scope whose page this is.
fn memory_article(page: &Page, entry: &MemoryWithHistory, level: ScopeLevel) -> Markup {
    let memory = &entry.memory;
    html! {
        article.passage id=(memory.memory_id) {
            (facts(memory, level))
            (ui::text(memory.bare_content()))
            details.aside {
                summary { "Source, history and changes" }
                (source_and_history(entry))
                (correct_and_erase(page, memory))
            }
        }
    }
}

fn facts(memory: &MemoryResult, level: ScopeLevel) -> Markup {
    let is_shared = memory.scope != level && level != ScopeLevel::Unnamed;
    html! {
        p.above {
            span.badge { (ui::in_words(&memory.memory_type.to_string())) }
            span {
                (memory.date)
                @if let Some(speaker) = &memory.speaker { " · " (speaker) }
            }
            @if is_shared {
                span { "shared" }
            }
            @if let Some(day) = &memory.superseded_on {
                span { "no longer true since " (day) }
            }
        }
    }
}

fn source_and_history(entry: &MemoryWithHistory) -> Markup {
    let memory = &entry.memory;
    html! {
        dl {
            dt { "Source" }
            dd.text {
                @match &entry.source {
                    Some(turn) => (turn),
                    None => { "From " code { (memory.source_document_id) } }
                }
            }
            dt { "Stored" }
            dd {
                (ui::time(memory.created_at))
                @if memory.updated_at != memory.created_at {
                    "; last changed or repeated " (ui::time(memory.updated_at))
                }
            }
            @for earlier in &entry.history {
                dt { "Replaced" }
                dd.text { (earlier) }
            }
        }
    }
}

fn correct_and_erase(page: &Page, memory: &MemoryResult) -> Markup {
    let id = memory.memory_id.as_str();
    let content = control("Correct it", "document")
        .value(memory.bare_content())
        .hint("The old value also leaves the replies and chats that repeat it.")
        .required();
    let correct = page.form(&UPDATE_MEMORY).given("memory_id", id).given("merge_strategy", "replace").done("Corrected");
    let erase = page.form(&DELETE_MEMORY).given("memory_id", id).asking(&question_before_erasing(memory));
    html! {
        (correct.with_controls(content.area(), "Save"))
        (erase.button("Erase", "small danger"))
    }
}

fn question_before_erasing(memory: &MemoryResult) -> String {
    let (what, whose) = match memory.scope {
        ScopeLevel::Client => ("this shared memory", "It is shared, so it goes for everyone. "),
        ScopeLevel::Customer => ("this shared memory", "It is shared, so it goes for all of this customer's users. "),
        ScopeLevel::User | ScopeLevel::Unnamed => ("this memory", ""),
    };
    let text = shorten(memory.bare_content(), QUOTED_CHARS);
    format!("Erase {what} for good?\n“{text}”\n\n{whose}Its copies in replies and chats go too.")
}
