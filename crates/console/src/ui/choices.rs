//! What a control offers.

use maud::{Markup, html};

/// One thing that a person can pick.
#[derive(Clone)]
pub(crate) struct Choice {
    pub(crate) value: String,
    pub(crate) label: String,
}

impl Choice {
    pub(crate) fn new(value: &str, label: &str) -> Self {
        Self { value: value.into(), label: label.into() }
    }

    /// Makes a choice that is shown as its own value.
    pub(crate) fn plain(value: &str) -> Self {
        Self::new(value, value)
    }

    /// Makes a choice of each value and its label.
    pub(crate) fn list(table: &[(&str, &str)]) -> Vec<Self> {
        table.iter().map(|(value, label)| Self::new(value, label)).collect()
    }

    pub(crate) fn followed_by(self, mut others: Vec<Self>) -> Vec<Self> {
        others.insert(0, self);
        others
    }
}

#[derive(Clone, Default)]
pub(crate) struct Choices {
    pub(crate) listed: Vec<Choice>,
    /// This is set if there are too many to list them all unasked.
    pub(crate) shortening: Option<Shortening>,
}

#[derive(Clone)]
pub(crate) struct Shortening {
    /// By this the script finds the same control in the page that lists them all.
    pub(crate) id: String,
    /// This is `None` in that page itself.
    pub(crate) address_of_all: Option<String>,
}

impl From<Vec<Choice>> for Choices {
    fn from(listed: Vec<Choice>) -> Self {
        Self { listed, shortening: None }
    }
}

impl Choices {
    pub(crate) fn starting_with(mut self, first: Choice) -> Self {
        self.listed.retain(|choice| choice.value != first.value);
        self.listed.insert(0, first);
        self
    }
}

/// Puts a link to all choices below a control that lists only some.
pub(super) fn with_link_to_all(control: Markup, shortening: Option<Shortening>) -> Markup {
    let Some(Shortening { id, address_of_all }) = shortening else { return control };
    html! {
        .shortened id=(id) {
            (control)
            @if let Some(address) = address_of_all {
                p.quiet { "Only some are listed. " a href=(address) data-all { "List all" } }
            }
        }
    }
}
