//! A chat with an agent or with Synapse AI: its turns, their calls, what waits for approval, and citations.

use axum::response::Response;
use maud::{Markup, html};
use serde_json::Value;
use synapse_base::files::File;
use synapse_base::ids::SessionId;
use synapse_base::words::quote;
use synapse_base::{Result, refuse};
use synapse_operations::catalog::agents::{GET_AGENT, GetAgent};
use synapse_operations::catalog::chats::{
    ASK_ASSISTANT, CHAT_WITH_AGENT, ChatSummary, LIST_TURNS, ListTurns, TurnSummary,
};
use synapse_operations::catalog::runs::{
    CANCEL_RUN, GET_RUN, GetRun, RETRY_RUN, RunResult, RunStatus, RunSummary, StepResult,
};

use super::assistant;
use super::runs::addresses::Addresses;
use super::runs::history::{self, History};
use super::runs::step_names::StepNames;
use super::runs::{citations, live, questions};
use crate::page::{Listing, Page, if_found};
use crate::ui;

/// Who the person is chatting with.
#[derive(Clone, Copy, PartialEq)]
enum Partner {
    Agent,
    Assistant,
}

struct Turn {
    message: String,
    attachments: Vec<File>,
    run: RunResult,
    history: History,
    addresses: Addresses,
    /// A card for each open question.
    questions: Vec<Markup>,
}

pub(crate) async fn with_agent(page: Page) -> Result<Response> {
    show(&page, Partner::Agent).await
}

pub(crate) async fn with_assistant(page: Page) -> Result<Response> {
    show(&page, Partner::Assistant).await
}

async fn show(page: &Page, partner: Partner) -> Result<Response> {
    let listed = page
        .call(&LIST_TURNS, ListTurns { session_id: SessionId::new(&page.id), cursor: page.owned_query("cursor") })
        .await?;
    let mut turns = Vec::new();
    for turn in listed.turns {
        turns.push(Turn::read(page, turn, partner).await?);
    }
    let Some(last_turn) = turns.last() else {
        refuse!(NotFound, "There is no chat {}.", quote(&page.id));
    };
    let last = &last_turn.run.summary;
    let is_deleted = partner == Partner::Agent && is_deleted(page, &last.orchestration_id).await?;
    let new_chat = match partner {
        Partner::Agent if is_deleted => html! {},
        Partner::Agent => html! { a.button href=(ui::path("agents", &last.orchestration_id)) { "New chat" } },
        Partner::Assistant => html! { a.button href="/ai" { "New chat" } },
    };
    // Each look at a proposal makes a dry run of it, so a page that may show one is not loaded again and again.
    let is_live = partner == Partner::Agent || last.status == RunStatus::Running;
    let body = html! {
        .chat.narrow[partner == Partner::Agent] {
            (ui::heading_with(&last.orchestration_name, new_chat))
            @if is_live { (live::updates(last)) }
            @if let Some(cursor) = &listed.next_cursor {
                p #earlier { a.button.small href=(page.with_cursor(cursor)) { "Earlier messages" } }
            }
            @for turn in &turns { (turn.show(partner)) }
            @if page.query("cursor").is_some() {
                p { a.button href=(page.path) { "Latest messages" } }
            } @else if is_deleted {
                p.notice.warning {
                    "This agent was deleted, so the chat cannot go on. " a href="/agents" { "See the others" }
                }
            } @else if last.status.has_ended() {
                (next_message(page, last, partner))
            } @else {
                #stop { (page.form(&CANCEL_RUN).given("run_id", last.run_id.as_str()).button("Stop", "small")) }
            }
        }
    };
    Ok(page.render(&last.orchestration_name, body))
}

async fn is_deleted(page: &Page, agent_id: &str) -> Result<bool> {
    let agent = page.call(&GET_AGENT, GetAgent { agent_id: agent_id.into(), version: None }).await;
    Ok(if_found(agent)?.is_none())
}

/// Lists chats, whose pages are in `section`.
pub(super) fn list(title: &str, section: &str, chats: &Listing<ChatSummary>) -> Markup {
    html! {
        @if !chats.items.is_empty() {
            section.card {
                h2 { (title) }
                ul.rows {
                    @for chat in &chats.items {
                        li {
                            a.main href=(ui::path(section, &chat.id)) dir="auto" { (chat.message) }
                            span.quiet { (chat.started_by) ", " (ui::time(chat.at)) }
                        }
                    }
                }
            }
        }
        (chats.next_link)
    }
}

fn next_message(page: &Page, last: &RunSummary, partner: Partner) -> Markup {
    let retry = page.form(&RETRY_RUN).given("run_id", last.run_id.as_str()).without_waiting();
    let session_id = page.id.as_str();
    let send = match partner {
        Partner::Agent => page.form(&CHAT_WITH_AGENT).given("session_id", session_id).without_waiting(),
        Partner::Assistant => page.form(&ASK_ASSISTANT).given("session_id", session_id),
    };
    html! {
        #send {
            @if last.status == RunStatus::Failed { (retry.button("Try again", "small")) }
            @match partner {
                Partner::Agent => (send.taking_files_if(true).around(composer_with_files())),
                Partner::Assistant => (send.around(ui::composer("Your message"))),
            }
        }
    }
}

pub(super) fn composer_with_files() -> Markup {
    html! {
        (ui::composer("Your message"))
        (ui::aside("Attach files", ui::control("Files", "files/attachments").upload()))
    }
}

impl Turn {
    async fn read(page: &Page, turn: TurnSummary, partner: Partner) -> Result<Self> {
        let TurnSummary { run_id, message, attachments } = turn;
        let run = page.call(&GET_RUN, GetRun::new(run_id.clone())).await?.run;
        let history = History::read(page, &run_id).await?;
        let addresses = Addresses::read(page, &run_id, None, None, &Vec::from_iter(history.records())).await?;
        let mut cards = Vec::new();
        for question in &run.questions {
            if partner == Partner::Assistant && question.held {
                cards.push(assistant::proposal(page, &run_id, question).await);
            } else {
                cards.push(questions::card(page, &run_id, question, [], html! {}));
            }
        }
        Ok(Self { message, attachments, run, history, addresses, questions: cards })
    }

    fn show(&self, partner: Partner) -> Markup {
        let run_id = self.run.summary.run_id.as_str();
        html! {
            .turn id=(run_id) {
                .said.text { (self.message) }
                @for file in &self.attachments { .said { (ui::file(file, ui::FILES_PATH)) } }
                @for call in self.history.records().filter(|record| record.is_agents_call()) {
                    (agent_call(call, self, partner))
                }
                .questions id={ "questions-" (run_id) } {
                    @for question in &self.questions { (question) }
                }
                (live::words(&self.run.summary))
                (self.ending())
                (history::unconfirmed_calls(&self.run))
            }
        }
    }

    fn ending(&self) -> Markup {
        match self.run.summary.status {
            RunStatus::Queued | RunStatus::Running => html! { p.working role="status" { "Working" } },
            RunStatus::Paused => html! {},
            RunStatus::Completed => self.reply(),
            RunStatus::Cancelled => html! { p.quiet { "Stopped." } },
            RunStatus::Failed => {
                let message = self.run.error.as_ref().map_or("", |error| &error.message);
                html! { p.notice.error { (ui::message(message)) } }
            }
        }
    }

    fn reply(&self) -> Markup {
        html! {
            .reply { (citations::linked(self.run.response.as_deref().unwrap_or_default(), &self.run)) }
            (citations::sources(&self.run, &self.history))
        }
    }
}

/// Shows a call to a tool, or what the model said between such calls.
fn agent_call(call: &StepResult, turn: &Turn, partner: Partner) -> Markup {
    html! {
        @if call.tool.is_some() {
            (history::entry(call, None, turn.addresses.of(call), &StepNames::default()))
            @if partner == Partner::Assistant { (assistant::saved_workflow(call)) }
        } @else if let Some(Value::String(words)) = &call.output {
            .reply { (citations::linked(words, &turn.run)) }
        }
    }
}
