//! The small components that many pages share.

use maud::{Markup, html};
use synapse_operations::Time;

use super::values::message;
use super::words::in_words;

pub(crate) fn heading(title: &str) -> Markup {
    heading_with(title, html! {})
}

pub(crate) fn heading_with(title: &str, buttons: Markup) -> Markup {
    html! {
        header.heading {
            h1 { (title) }
            .buttons { (buttons) }
        }
    }
}

/// A link above a page's heading, to the page that it belongs to.
pub(crate) fn breadcrumb(path: &str, name: &str) -> Markup {
    html! { p.above { a href=(path) { (name) } } }
}

/// The heading of a card about something that is either on or off.
pub(crate) fn switch_heading(title: &str, is_on: bool) -> Markup {
    let status = if is_on { "on" } else { "off" };
    html! {
        header.heading {
            h2 { (title) }
            (badge(status))
        }
    }
}

/// Stands in for an empty list, and says what to do first.
pub(crate) fn empty(title: &str, advice: Markup) -> Markup {
    html! {
        .empty {
            h2 { (title) }
            p { (advice) }
        }
    }
}

/// The style sheet gives each `status` its colour.
pub(crate) fn badge(status: &str) -> Markup {
    let name = if status == "paused" { "waiting" } else { status };
    html! { span.badge data-status=(status) { (in_words(name)) } }
}

/// Shows a time in UTC. The script turns it into the reader's own time.
pub(crate) fn time(when: Time) -> Markup {
    written_time(&when.to_string())
}

pub(crate) fn time_or_never(when: Option<Time>) -> Markup {
    match when {
        Some(when) => time(when),
        None => html! { "Never" },
    }
}

/// Shows a time that is RFC 3339 text, which may end with the name of a zone in brackets.
pub(crate) fn written_time(written: &str) -> Markup {
    let without_zone_name = written.split('[').next().unwrap_or_default();
    html! {
        time datetime=(without_zone_name) {
            (to_the_minute(written))
            @if written.ends_with('Z') { " UTC" }
        }
    }
}

/// Turns `2027-01-01T09:00:00Z` into "2027-01-01 09:00".
fn to_the_minute(written: &str) -> String {
    const LENGTH: usize = "2027-01-01T09:00".len();
    written.get(..LENGTH).unwrap_or_default().replace('T', " ")
}

pub(crate) fn warnings(warnings: &[String]) -> Markup {
    html! {
        @if !warnings.is_empty() {
            ul.notice.warning {
                @for warning in warnings { li { (message(warning)) } }
            }
        }
    }
}

/// The script shows the button, which would not work without it.
pub(crate) fn copyable(words: &str) -> Markup {
    html! {
        .copyable {
            pre { (words) }
            button.small type="button" data-copy hidden { "Copy" }
        }
    }
}

/// Keeps a form out of the way until it is wanted.
pub(crate) fn folded(title: &str, form: Markup) -> Markup {
    folded_unless(false, title, form)
}

/// Works as [`folded`], but starts open if `is_needed`. Someone who gets no form gets no card either.
pub(crate) fn folded_unless(is_needed: bool, title: &str, form: Markup) -> Markup {
    html! {
        @if !form.0.is_empty() {
            details.card.folded open[is_needed] {
                summary { (title) }
                (form)
            }
        }
    }
}

/// Folds away a part of a card that few people need.
pub(crate) fn aside(title: &str, body: Markup) -> Markup {
    html! {
        details.aside {
            summary { (title) }
            (body)
        }
    }
}

pub(crate) fn hidden_field(name: &str, value: &str) -> Markup {
    html! { input type="hidden" name=(name) value=(value); }
}

/// The box in which a person writes a chat message.
pub(crate) fn composer(prompt: &str) -> Markup {
    html! {
        .composer {
            textarea name="message" rows="2" aria-label=(prompt) placeholder=(prompt) required autofocus data-sends {}
            button.primary { "Send" }
        }
    }
}

/// Makes the script load the page again every few seconds.
pub(crate) fn polled() -> Markup {
    html! { span hidden data-poll {} }
}
