//! The pieces that pages are made of. Whatever is put into them is escaped.

mod controls;
mod forms;
mod frame;
mod values;

use maud::{Markup, html};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
pub(crate) use synapse_base::json::{items, text};

pub(crate) use controls::control;
pub(crate) use frame::{document, leave, refusal};
pub(crate) use values::{exact, pretty, value};

use crate::page::Page;

pub(crate) fn encoded(part: &str) -> String {
    const KEPT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-');
    utf8_percent_encode(part, KEPT).to_string()
}

pub(crate) fn path(section: &str, id: &Value) -> String {
    format!("/{section}/{}", encoded(text(id)))
}

/// `next_step_id` as "Next step".
pub(crate) fn in_words(name: &str) -> String {
    in_capitals(&name.trim_end_matches("_id").replace('_', " "))
}

pub(crate) fn in_capitals(words: &str) -> String {
    let mut letters = words.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

pub(crate) fn count(number: &Value, thing: &str) -> String {
    format!("{number} {thing}{}", if *number == 1 { "" } else { "s" })
}

pub(crate) fn heading(title: &str, beside: Markup) -> Markup {
    html! { header.heading { h1 { (title) } .buttons { (beside) } } }
}

pub(crate) fn tabs(page: &Page, all: &[(&str, &str)]) -> Markup {
    html! { nav.tabs aria-label="Sections" {
        @for (address, name) in all { a href=(address) aria-current=[(page.path == *address).then_some("page")] { (name) } }
    } }
}

/// What an empty page says to do first.
pub(crate) fn empty(title: &str, first: Markup) -> Markup {
    html! { .empty { h2 { (title) } p { (first) } } }
}

pub(crate) fn badge(status: &str) -> Markup {
    html! { span.badge data-status=(status) { (in_words(if status == "paused" { "waiting" } else { status })) } }
}

/// The script turns it into the reader's own time.
pub(crate) fn time(when: &Value) -> Markup {
    let written = text(when);
    let zone = if written.ends_with('Z') { " UTC" } else { "" };
    html! { @if let Some(start) = written.get(..16) { time datetime=(written.split('[').next().unwrap_or_default()) { (start.replace('T', " ")) (zone) } } @else { "Never" } }
}

pub(crate) fn warnings(all: &Value) -> Markup {
    html! { @if items(all).next().is_some() { ul.notice.warning { @for warning in items(all) { li { (message(text(warning))) } } } } }
}

/// One of the server's own, whose names stand in backticks.
pub(crate) fn message(words: &str) -> Markup {
    html! { @for (at, part) in words.split('`').enumerate() { @if at % 2 == 1 { code { (part) } } @else { (part) } } }
}

pub(crate) fn copyable(words: &str) -> Markup {
    html! { .copyable { pre { (words) } button.small type="button" data-copy hidden { "Copy" } } }
}

/// A form that is out of the way until it is wanted.
pub(crate) fn folded(title: &str, is_open: bool, form: Markup) -> Markup {
    html! { @if !form.0.is_empty() { details.card.folded open[is_open] { summary { (title) } (form) } } }
}

/// Has the script load the page again every few seconds.
pub(crate) fn polled() -> Markup {
    html! { span hidden data-poll {} }
}

/// Has the script load the page again whenever the run moves, or now and then while it waits.
pub(crate) fn following(run: &Value) -> Markup {
    match text(&run["status"]) {
        "running" => html! { span hidden data-follow={ (path("runs", &run["run_id"])) "/events" } {} },
        "queued" | "paused" | "awaiting_approval" => polled(),
        _ => html! {},
    }
}
