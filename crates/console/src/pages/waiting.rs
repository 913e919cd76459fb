//! The home page, with all that waits for a person.

use axum::response::Response;
use maud::{Markup, html};
use synapse_base::Result;
use synapse_operations::catalog::runs::{Inbox, InboxItem, InboxSource, READ_INBOX, ReadInbox};

use super::runs::questions;
use crate::page::Page;
use crate::ui;

/// The workflows with the most questions get a tab. The search finds those of the others.
const MOST_TABS: usize = 30;

pub(crate) async fn list(page: Page) -> Result<Response> {
    let arguments = ReadInbox {
        query: page.owned_query("query"),
        orchestration_id: page.owned_query("of"),
        cursor: page.owned_query("cursor"),
    };
    let inbox = page.call(&READ_INBOX, arguments).await?;
    let total: u32 = inbox.sources.iter().map(|source| source.questions).sum();
    let body = html! {
        (ui::heading("Waiting"))
        (ui::polled())
        @if total > 0 { (filters(&page, &inbox, total)) }
        .questions #questions {
            @for item in &inbox.items { (card(&page, item, &inbox.items)) }
        }
        @if total == 0 {
            (nothing_is_waiting())
        } @else if inbox.items.is_empty() {
            (ui::empty("No more questions here", html! { a href="/" { "Show all " (total) } }))
        }
        (page.next_link(inbox.next_cursor.as_deref()))
    };
    let title = if total == 0 { "Waiting".into() } else { format!("({total}) Waiting") };
    Ok(page.render_narrow(&title, body))
}

/// This keeps its height whatever the counts are, so that it moves no button below it.
fn filters(page: &Page, inbox: &Inbox, total: u32) -> Markup {
    let chosen = page.query("of");
    let tab = |id: Option<&str>, name: &str, questions: u32| {
        let address = id.map_or("/".into(), |id| format!("/?of={}", ui::encoded(id)));
        html! {
            a href=(address) aria-current=[(id == chosen).then_some("page")] { (name) " " span.badge { (questions) } }
        }
    };
    html! {
        #filters {
            nav.tabs aria-label="Workflows and agents" {
                (tab(None, "All", total))
                @for source in busiest(&inbox.sources) { (tab(Some(&source.id), &source.name, source.questions)) }
            }
            form.search role="search" {
                @if let Some(id) = chosen { (ui::hidden_field("of", id)) }
                input type="search" name="query" value=[page.query("query")] aria-label="Find a question"
                    placeholder="A name or a number";
                button { "Find" }
            }
            p.quiet #count {
                (ui::count(inbox.fitting, "question"))
                @if inbox.fitting < total { " of " (total) }
                ", the oldest first"
            }
        }
    }
}

/// They stay in the order of their names, so that a tab does not move while its questions are answered.
fn busiest(sources: &[InboxSource]) -> impl Iterator<Item = &InboxSource> {
    let mut positions = Vec::from_iter(0..sources.len());
    positions.sort_by_key(|&position| std::cmp::Reverse(sources[position].questions));
    positions.truncate(MOST_TABS);
    positions.sort_unstable();
    positions.into_iter().map(|position| &sources[position])
}

fn card(page: &Page, item: &InboxItem, all: &[InboxItem]) -> Markup {
    let origin = html! {
        p.above {
            a href=(ui::path("runs", &item.run_id)) { (item.orchestration_name) }
            span { "started by " (item.started_by) ", asked " (ui::time(item.question.asked_at)) }
        }
    };
    let of_its_run = all.iter().filter(|other| other.run_id == item.run_id).map(|other| &other.question);
    questions::card(page, &item.run_id, &item.question, of_its_run, origin)
}

fn nothing_is_waiting() -> Markup {
    let advice = html! {
        "When a run needs an answer or an approval, it appears here. "
        "To see one, " a href="/workflows" { "run a workflow" } "."
    };
    ui::empty("Nothing is waiting for you", advice)
}
