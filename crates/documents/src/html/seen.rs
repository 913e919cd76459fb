//! Which elements a reader sees. What a click would unfold counts as seen. What is hidden for good does not, since an
//! agent would cite what no person can check.

use std::cell::OnceCell;
use std::collections::HashSet;

use scraper::{ElementRef, Html};

use crate::writer::one_line;

const NEVER_SEEN: &[&str] = &["script", "style", "template", "noscript", "nav", "iframe", "del", "s", "strike", "rp"];
/// Parts of the class names of what folds.
const FOLDING: &[&str] = &[
    "accordion",
    "collaps",
    "faq",
    "answer",
    "tab-pane",
    "tab-content",
    "tabcontent",
    "spoiler",
    "toggle",
    "expand",
    "fold",
];
const POINTERS: &[&str] = &["aria-controls", "data-target", "data-bs-target", "href", "onclick", "popovertarget"];

pub(super) struct Seen<'a> {
    /// The ids that a button or a link points to.
    pointed_to: HashSet<&'a str>,
    first_hidden_sentence: OnceCell<String>,
}

impl<'a> Seen<'a> {
    pub(super) fn on(document: &'a Html) -> Self {
        let mut pointed_to = HashSet::new();
        for element in document.root_element().descendent_elements() {
            for (name, value) in element.value().attrs().filter(|(name, _)| POINTERS.contains(name)) {
                if name != "href" || value.starts_with('#') {
                    pointed_to.extend(value.split([' ', '#', '\'', '"']).filter(|id| !id.is_empty()));
                }
            }
        }
        Self { pointed_to, first_hidden_sentence: OnceCell::new() }
    }

    pub(super) fn includes(&self, element: ElementRef<'_>) -> bool {
        // KaTeX draws each equation a second time, in pieces.
        let is_a_copy = element.attr("class") == Some("katex-html");
        if NEVER_SEEN.contains(&element.value().name()) || is_a_copy || style_has(element, "line-through") {
            return false;
        }
        if !is_hidden(element) || self.can_be_unfolded(element) {
            return true;
        }
        if self.first_hidden_sentence.get().is_none() {
            let text = one_line(&element.text().collect::<String>());
            if text.split(' ').count() > 3 {
                self.first_hidden_sentence.get_or_init(|| text);
            }
        }
        false
    }

    pub(super) fn first_hidden_sentence(&self) -> Option<String> {
        self.first_hidden_sentence.get().cloned()
    }

    fn can_be_unfolded(&self, element: ElementRef<'_>) -> bool {
        let follows_a_switch = || {
            let before = element.prev_siblings().find_map(ElementRef::wrap);
            before.is_some_and(|before| is_a_question(before) || before.descendent_elements().take(4).any(is_a_switch))
        };
        let holds_an_equation = || element.child_elements().next().is_some_and(|only| only.value().name() == "math");
        element.attr("hidden") == Some("until-found")
            || matches!(element.attr("role"), Some("tabpanel" | "region"))
            || element.attr("id").is_some_and(|id| self.pointed_to.contains(id))
            || folds(element)
            || element.parent().and_then(ElementRef::wrap).is_some_and(folds)
            || follows_a_switch()
            || holds_an_equation()
    }
}

fn style_has(element: ElementRef<'_>, rule: &str) -> bool {
    element.attr("style").is_some_and(|style| style.replace(' ', "").to_lowercase().contains(rule))
}

pub(super) fn is_hidden(element: ElementRef<'_>) -> bool {
    element.attr("hidden").is_some() || style_has(element, "display:none")
}

/// Gmail also indents the sender's own text with this element, and then takes its line away.
pub(super) fn is_quotation(element: ElementRef<'_>) -> bool {
    element.value().name() == "blockquote"
        && (element.attr("type") == Some("cite")
            || !style_has(element, "border:none")
            || style_has(element, "border-left"))
}

fn folds(element: ElementRef<'_>) -> bool {
    let class = element.attr("class").unwrap_or_default().to_lowercase();
    !matches!(element.value().name(), "body" | "html") && FOLDING.iter().any(|part| class.contains(part))
}

fn is_a_question(element: ElementRef<'_>) -> bool {
    let last_words = element.text().filter(|text| !text.trim().is_empty()).last();
    element.value().name() == "dt" || last_words.is_some_and(|words| words.trim_end().ends_with(['?', '？']))
}

fn is_a_switch(element: ElementRef<'_>) -> bool {
    element.value().name() == "button" || element.attr("onclick").is_some() || says_it_is_a_switch(element)
}

fn says_it_is_a_switch(element: ElementRef<'_>) -> bool {
    ["aria-expanded", "aria-controls", "data-toggle", "data-bs-toggle"].iter().any(|name| element.attr(name).is_some())
        || element.attr("role") == Some("tab")
}

/// A button that unfolds something is its title. One that says `Copy` or `Send` is no content.
pub(super) fn says_something(button: ElementRef<'_>) -> bool {
    let is_before_a_fold = button.next_siblings().find_map(ElementRef::wrap).is_some_and(is_hidden);
    let words = button.text().flat_map(str::split_whitespace).count();
    says_it_is_a_switch(button) || folds(button) || is_before_a_fold || is_a_question(button) || words > 3
}
