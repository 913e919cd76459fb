//! A form that calls an operation. Someone who may not call that operation gets no form.
//!
//! When one is sent, `fields` and `uploads` read it, `submit` calls its operation, and `outcome` reads the result.
//! `deleting`, `replacing` and `uses` have the questions that may come first.

mod deleting;
pub(crate) mod fields;
pub(crate) mod outcome;
pub(crate) mod replacing;
pub(crate) mod submit;
pub(crate) mod uploads;
pub(crate) mod uses;

use maud::{Markup, html};
use serde_json::Value;
use synapse_base::json::Object;
use synapse_operations::{Operation, OperationSpec};

use self::fields::steering;
use self::outcome::{HasId, HasSecret, HasUrl};
use crate::page::Page;
use crate::ui;

/// Describes a form. One of the methods that return [`Markup`] then writes it.
pub(crate) struct Form<'p> {
    page: &'p Page,
    operation: &'static OperationSpec,
    /// The arguments in which the person has no say.
    given: Object,
    then: String,
    done: Option<&'static str>,
    /// The hidden fields that steer the console, each with its text.
    steering: Vec<(&'static str, String)>,
    takes_files: bool,
}

impl Page {
    /// Begins a form that comes back to this page.
    pub(crate) fn form(&self, operation: &'static OperationSpec) -> Form<'_> {
        Form {
            page: self,
            operation,
            given: Object::new(),
            then: self.path.clone(),
            done: None,
            steering: Vec::new(),
            takes_files: false,
        }
    }

    /// Begins a form that goes on to what it has made or started. That thing's page is in `section`.
    pub(crate) fn form_that_opens<A, R: HasId>(&self, operation: &'static Operation<A, R>, section: &str) -> Form<'_> {
        self.form(operation).then(&format!("/{section}/{}", R::ID.placeholder()))
    }

    /// Begins a form that shows the secret in its result once, under `title`.
    pub(crate) fn form_that_reveals<A, R: HasSecret>(
        &self,
        operation: &'static Operation<A, R>,
        title: &str,
    ) -> Form<'_> {
        self.form(operation).steer(steering::REVEAL, &format!("{} {title}", R::SECRET))
    }

    /// Begins a form that sends the browser to the `url` in its result.
    pub(crate) fn form_that_leaves<A, R: HasUrl>(&self, operation: &'static Operation<A, R>) -> Form<'_> {
        self.form(operation).steer(steering::LEAVE, "true")
    }

    /// Every form that is posted has this field, to prove that it is from this console.
    pub(crate) fn token_field(&self) -> Markup {
        ui::hidden_field(steering::TOKEN, &self.form_token)
    }
}

impl Form<'_> {
    /// Adds an argument in which the person has no say.
    pub(crate) fn given(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.given.insert(name.into(), value.into());
        self
    }

    /// Makes an operation that starts or resumes a run return at once. The page that follows shows how the run goes.
    pub(crate) fn without_waiting(self) -> Self {
        self.given("wait_seconds", 0)
    }

    /// Sets the page that follows.
    pub(crate) fn then(self, path: &str) -> Self {
        Self { then: path.into(), ..self }
    }

    /// Sets what the script says when the form has worked.
    pub(crate) fn done(self, words: &'static str) -> Self {
        Self { done: Some(words), ..self }
    }

    /// Asks `question` first. This is for an operation that cannot be undone and does not ask by itself.
    pub(crate) fn asking(self, question: &str) -> Self {
        self.steer(steering::CONFIRM, question)
    }

    /// Says that the form is about a thing that the page shows, which it may therefore replace without asking.
    pub(crate) fn editing(self, key: String) -> Self {
        self.steer(steering::REPLACE, &key)
    }

    /// Leaves the result's warnings to the page that follows, which shows them itself.
    pub(crate) fn quietly(self) -> Self {
        self.steer(steering::QUIET, "true")
    }

    fn steer(mut self, name: &'static str, text: &str) -> Self {
        self.steering.push((name, text.into()));
        self
    }

    pub(crate) fn taking_files_if(self, takes_files: bool) -> Self {
        Self { takes_files, ..self }
    }

    /// Writes the form with `controls` and one button below them.
    pub(crate) fn with_controls(self, controls: Markup, button: &str) -> Markup {
        self.around(html! {
            (controls)
            .buttons {
                button.primary { (button) }
            }
        })
    }

    /// Writes the form as one button. It acts at once, so the script guards it against a click meant for another.
    pub(crate) fn button(self, label: &str, classes: &str) -> Markup {
        self.around(html! {
            span data-guarded {
                button class=(classes) { (label) }
            }
        })
    }

    /// Writes the form around `body`, which has its own buttons.
    pub(crate) fn around(self, body: Markup) -> Markup {
        if !self.page.may(self.operation) {
            return html! {};
        }
        html! {
            form
                method="post"
                action={ "/do/" (self.operation.name) }
                enctype=[ui::encoding(self.takes_files)]
                data-done=[self.done]
                data-plain[self.steering.iter().any(|(name, _)| *name == steering::LEAVE)]
            {
                (self.hidden_fields())
                (body)
            }
        }
    }

    fn hidden_fields(&self) -> Markup {
        html! {
            (self.page.token_field())
            (ui::hidden_field(steering::THEN, &self.then))
            (ui::hidden_field(steering::FROM, &self.page.path))
            @for (name, value) in &self.given {
                (ui::hidden_field(&format!("json/{name}"), &value.to_string()))
            }
            @for (name, text) in &self.steering { (ui::hidden_field(name, text)) }
        }
    }
}
