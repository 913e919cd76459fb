//! What is around an editor's controls: the version that they were filled from, and why they were not saved.

use axum::response::Response;
use maud::{Markup, html};
use serde_json::Value;
use synapse_base::json::{self, Object};
use synapse_base::{Code, Error};

use super::Submission;
use super::submission::ACTION;
use crate::page::Page;
use crate::ui;

/// The version on which a form's changes build.
#[derive(Clone, Copy)]
pub(crate) struct BaseVersion {
    pub(crate) version: u32,
    /// The person has been shown what others changed up to this version.
    seen: u32,
    /// An edit of a draft stays one, even if that draft has been published since.
    pub(crate) is_a_draft: bool,
}

/// Why a form was not saved.
pub(crate) enum NotSaved {
    Refused(Error),
    /// Someone else has changed the same fields. This has their values.
    Clash(Object),
}

impl From<Vec<String>> for NotSaved {
    fn from(problems: Vec<String>) -> Self {
        Self::Refused(Error::new(Code::InvalidArguments, problems.join(" ")))
    }
}

/// Returns the fields that differ, with null for one that is gone.
pub(crate) fn patch_between(before: &Object, after: &Object) -> Object {
    let gone = before.keys().filter(|key| !after.contains_key(*key)).map(|key| (key.clone(), Value::Null));
    let differs = |(key, value): &(&String, &Value)| json::to_text(&before.get(*key)) != json::to_text(value);
    gone.chain(after.iter().filter(differs).map(|(key, value)| (key.clone(), value.clone()))).collect()
}

impl BaseVersion {
    /// A form that has not been sent yet builds on the `current` version.
    pub(crate) fn of(submission: &Submission, current: u32, is_a_draft: bool) -> Self {
        let number = |name: &str| json::text(&submission.sent[name]).parse().unwrap_or(current);
        Self {
            version: number("base"),
            seen: number("seen"),
            is_a_draft: is_a_draft || submission.sent["draft"] == "true",
        }
    }

    /// Refuses once if `patch` would overwrite what has changed between the base and the `current` version. Changes to
    /// other fields stand in nobody's way.
    pub(crate) fn check(&mut self, patch: &Object, theirs: Object, current: u32) -> Result<(), NotSaved> {
        let clashes = |(key, value): &(String, Value)| patch.get(key).is_some_and(|ours| ours != value);
        self.tell_of(theirs.into_iter().filter(clashes).collect(), current)
    }

    /// Refuses if anything is `clashing`, unless the person has been shown the `current` version's clashes before.
    pub(crate) fn tell_of(&mut self, clashing: Object, current: u32) -> Result<(), NotSaved> {
        let was_told = std::mem::replace(&mut self.seen, current) == current;
        if was_told || clashing.is_empty() { Ok(()) } else { Err(NotSaved::Clash(clashing)) }
    }
}

/// A form that is posted to its own page.
pub(crate) struct EditorForm<'p> {
    pub(crate) page: &'p Page,
    pub(crate) base: BaseVersion,
    pub(crate) problem: Option<NotSaved>,
    /// Someone who may not save gets the controls to read.
    pub(crate) may_save: bool,
    /// Gives the words on the form for a field of the document, or for a step.
    pub(crate) words_for: &'p (dyn Fn(&str) -> Option<String> + Sync),
}

impl EditorForm<'_> {
    pub(crate) fn save_button(label: &str) -> Markup {
        Self::buttons(label, Some("Saved"))
    }

    /// The page that follows shows what was started, so the script says nothing.
    pub(crate) fn start_button(label: &str) -> Markup {
        Self::buttons(label, None)
    }

    fn buttons(label: &str, done: Option<&str>) -> Markup {
        html! {
            .buttons {
                button.primary name=(ACTION) value="save" data-done=[done] { (label) }
                noscript { button name=(ACTION) value="show" { "Update the form" } }
            }
        }
    }

    pub(crate) fn try_button(label: &str) -> Markup {
        html! { button name=(ACTION) value="try" { (label) } }
    }

    pub(crate) fn around(&self, body: Markup) -> Markup {
        if !self.may_save {
            return html! { fieldset.editor disabled { (body) } };
        }
        html! {
            form.editor method="post" novalidate data-plain {
                // Enter presses a form's first button, which must not be one that removes a row.
                button.unseen name=(ACTION) value="save" tabindex="-1" aria-hidden="true" {}
                (self.page.token_field())
                (ui::hidden_field("base", &self.base.version.to_string()))
                (ui::hidden_field("seen", &self.base.seen.to_string()))
                (ui::hidden_field("draft", &self.base.is_a_draft.to_string()))
                (self.notice())
                (body)
            }
        }
    }

    fn notice(&self) -> Markup {
        match &self.problem {
            None => html! {},
            Some(NotSaved::Refused(error)) => {
                let message = ui::reworded_message(&error.message, |_, name| (self.words_for)(name));
                html! { p.notice.error role="alert" { (message) (ui::next_steps(error)) } }
            }
            Some(NotSaved::Clash(theirs)) => html! {
                .notice.warning.clash role="alert" {
                    p { "Someone else has changed this since you opened it, so nothing was saved. They have set:" }
                    dl {
                        @for (key, value) in theirs {
                            dt { ((self.words_for)(key).unwrap_or_else(|| ui::in_words(key))) }
                            dd { @if value.is_null() { "Nothing" } @else { (ui::value(value)) } }
                        }
                    }
                    p { "Save again to put yours in its place, or " a href="" { "start again from theirs" } "." }
                }
            },
        }
    }

    /// Gives the page that has this form the status of the form's problem.
    pub(crate) fn with_status(&self, page: Response) -> Response {
        match &self.problem {
            None => page,
            Some(NotSaved::Refused(error)) => synapse_http::with_status_of(error, page),
            Some(NotSaved::Clash(_)) => synapse_http::with_status_of(&Error::new(Code::VersionConflict, ""), page),
        }
    }
}
