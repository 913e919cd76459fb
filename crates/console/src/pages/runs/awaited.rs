//! The events that a run waits for, each with a form that sends it.

use maud::{Markup, html};
use synapse_operations::catalog::events::SEND_EVENT;
use synapse_operations::catalog::runs::{AwaitedEvent, RunResult};

use crate::page::Page;
use crate::ui::{self, control};

pub(crate) fn card(page: &Page, run: &RunResult) -> Markup {
    html! {
        @if !run.waiting_for.is_empty() {
            section.card #awaited {
                h2 { "Waiting for" }
                @for awaited in &run.waiting_for { (one(page, awaited)) }
            }
        }
    }
}

fn one(page: &Page, awaited: &AwaitedEvent) -> Markup {
    let data = control("Data", "json/data").hint("JSON. Every run that waits for this event and key gets it.");
    let send = page.form(&SEND_EVENT).given("event", awaited.event.as_str()).given("key", awaited.key.clone());
    // The id keeps what was typed with its own event, when the page is merged after another has come.
    let id = ui::encoded(&format!("event/{}/{}", awaited.event, awaited.key.as_deref().unwrap_or_default()));
    html! {
        div id=(id) {
            p {
                "The event " code { (ui::exact(&awaited.event)) }
                @if let Some(key) = &awaited.key { " with the key " code { (ui::exact(key)) } }
                @if let Some(deadline) = awaited.deadline { ", which is due " (ui::time(deadline)) }
            }
            @if page.may(&SEND_EVENT) {
                (ui::aside("Send it by hand", send.done("Sent").with_controls(data.code(), "Send")))
            }
        }
    }
}
