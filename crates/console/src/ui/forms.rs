//! A form that calls an operation. For someone who may not call it, there is none.

use maud::{Markup, html};
use serde_json::Value;

use crate::page::Page;
use crate::replacing;

pub(crate) struct Action<'p> {
    page: &'p Page,
    operation: &'p str,
    hidden: Vec<(String, String)>,
    then: &'p str,
    done: Option<&'p str>,
}

impl Page {
    /// `given` are the arguments that the person has no say in.
    pub(crate) fn action<'p>(&'p self, operation: &'p str, given: Value) -> Action<'p> {
        let given =
            given.as_object().into_iter().flatten().map(|(name, value)| (format!("json/{name}"), value.to_string()));
        Action { page: self, operation, hidden: given.collect(), then: &self.path, done: None }
    }
}

impl<'p> Action<'p> {
    fn steered(mut self, name: &str, value: &str) -> Self {
        self.hidden.push((name.into(), value.into()));
        self
    }

    /// `{id}`, `{run_id}` and `{session_id}` are filled in from the result. Default: this page.
    pub(crate) fn then(self, then: &'p str) -> Self {
        Self { then, ..self }
    }

    /// What is said when it has worked.
    pub(crate) fn done(self, words: &'p str) -> Self {
        Self { done: Some(words), ..self }
    }

    /// For what cannot be undone, and does not ask by itself.
    pub(crate) fn asking(self, question: &str) -> Self {
        self.steered("_confirm", question)
    }

    /// For a form about a thing that the page shows, which it may then replace without asking.
    pub(crate) fn editing(self, key: &str) -> Self {
        self.steered(replacing::FIELD, key)
    }

    /// Shows a secret of the result, once.
    pub(crate) fn revealing(self, key: &str, title: &str) -> Self {
        self.steered("_reveal", &format!("{key} {title}"))
    }

    /// The page that follows shows the warnings itself.
    pub(crate) fn quietly(self) -> Self {
        self.steered("_quiet", "true")
    }

    /// Sends the browser to the result's `url`.
    pub(crate) fn leaving(self) -> Self {
        self.steered("_leave", "true")
    }

    pub(crate) fn around(self, body: Markup) -> Markup {
        let Self { page, operation, hidden, then, done } = self;
        html! { @if page.may(operation) {
            form method="post" action={ "/do/" (operation) } data-done=[done] data-plain[hidden.iter().any(|(name, _)| name == "_leave")] {
                @for (name, value) in [("_token", &*page.token), ("_then", then), ("_from", &page.path)] { input type="hidden" name=(name) value=(value); }
                @for (name, value) in &hidden { input type="hidden" name=(name) value=(value); }
                (body)
            }
        } }
    }

    pub(crate) fn form(self, controls: Markup, button: &str) -> Markup {
        self.around(html! { (controls) .buttons { button.primary { (button) } } })
    }

    /// `look` is its classes. One click is all that it takes, so it is guarded against one that was meant for another.
    pub(crate) fn button(self, label: &str, look: &str) -> Markup {
        self.around(html! { span data-guarded { button class=(look) { (label) } } })
    }
}
