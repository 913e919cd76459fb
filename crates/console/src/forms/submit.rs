//! What becomes of a form that is sent: its operation is called, and the browser is shown what comes next.

use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::header;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use maud::{Markup, html};
use serde::Deserialize;
use synapse_base::Result;
use synapse_operations::catalog::schedules::{CREATE_SCHEDULE, UPDATE_SCHEDULE};
use synapse_operations::{DeleteOutcome, Sent};

use super::fields::{Fields, steering};
use super::outcome::{Outcome, SecretField};
use super::{deleting, replacing};
use crate::page::Page;
use crate::pages::schedules::when;
use crate::session::{SentForm, Shared};
use crate::{frame, redirects, ui};

struct FormCall<'r> {
    page: &'r Page,
    head: &'r Parts,
    operation: &'r str,
    fields: Fields,
}

pub(crate) async fn form(State(console): Shared, Path(operation): Path<String>, head: Parts, body: Body) -> Response {
    let SentForm { page, fields } = match console.admit_form_for(&operation, &head, body).await {
        Ok(sent) => sent,
        Err(error) => return frame::refusal(&error),
    };
    let call = FormCall { page: &page, head: &head, operation: &operation, fields };
    call.carry_out().await.unwrap_or_else(|error| page.refusal(&error))
}

impl FormCall<'_> {
    async fn carry_out(mut self) -> Result<Response> {
        if let Some(question) = self.fields.get(steering::CONFIRM) {
            let (question, explanation) = question.split_once('\n').unwrap_or((question, ""));
            let explanation = html! { @if !explanation.is_empty() { .card { (ui::text(explanation)) } } };
            return Ok(self.ask_to_confirm(question, explanation));
        }
        let result = match self.send().await? {
            Sent::Done(result) => result,
            Sent::WouldReplace(things) => {
                let question = replacing::question(&things, self.origin());
                return Ok(replacing::ask(self.page, self.same_form(question)));
            }
        };
        if let Ok(DeleteOutcome { confirm_token: Some(token), preview: Some(preview), .. }) =
            DeleteOutcome::deserialize(&result)
        {
            self.fields.add("confirm_token", token);
            return Ok(self.ask_to_confirm(&deleting::question(&preview), deleting::explanation(&preview)));
        }
        Ok(self.show_outcome(Outcome(result)))
    }

    async fn send(&self) -> Result<Sent> {
        let mut arguments = self.fields.arguments()?;
        if [CREATE_SCHEDULE.name, UPDATE_SCHEDULE.name].contains(&self.operation) {
            when::translate(&mut arguments)?;
        }
        let agreed = replacing::agreed_keys(self.fields.all(steering::REPLACE));
        self.page.operations.send_form(&self.page.context, self.operation, arguments, agreed).await
    }

    fn show_outcome(&self, outcome: Outcome) -> Response {
        if self.fields.has(steering::LEAVE) {
            return leave(self.page, outcome.url());
        }
        let then = outcome.fill_in(redirects::local_path(self.fields.get(steering::THEN)));
        if let Some(reveal) = self.fields.get(steering::REVEAL)
            && let Some((field, title)) = reveal.split_once(' ')
            && let Ok(field) = field.parse::<SecretField>()
        {
            let title = if outcome.is_mailed() { "This link is on its way to them by mail" } else { title };
            return show_secret(self.page, title, outcome.secret(field), &outcome.warnings(), &then);
        }
        let warnings = outcome.warnings();
        if !warnings.is_empty() && !self.fields.has(steering::QUIET) {
            return show_warnings(self.page, &warnings, &then);
        }
        redirects::go_to(self.head, &then)
    }

    fn ask_to_confirm(&self, question: &str, explanation: Markup) -> Response {
        let buttons = html! {
            .buttons data-guarded {
                button.danger { "Yes, go ahead" }
                a.button href=(self.origin()) { "No, go back" }
            }
        };
        let body = html! {
            h1 { (question) }
            (explanation)
            (self.same_form(buttons))
        };
        self.page.render_narrow(question, body)
    }

    /// Writes a form that sends the same fields once more, and does not ask its question again.
    fn same_form(&self, buttons: Markup) -> Markup {
        let action = ui::path("do", self.operation);
        let fields = self.fields.iter().filter(|(name, _)| *name != steering::CONFIRM);
        html! {
            form method="post" action=(action) data-plain[self.fields.has(steering::LEAVE)] {
                @for (name, text) in fields {
                    (ui::hidden_field(name, text))
                }
                (buttons)
            }
        }
    }

    /// Returns the page that the form was on.
    fn origin(&self) -> &str {
        redirects::local_path(self.fields.get(steering::FROM))
    }
}

/// The content security policy does not let a form redirect to another site, but it lets a page do so.
fn leave(page: &Page, url: &str) -> Response {
    let body = html! {
        h1 { "One moment" }
        p { a.button.primary href=(url) { "Go on" } }
    };
    ([(header::REFRESH, format!("0; url={url}"))], page.render_narrow("One moment", body)).into_response()
}

fn show_secret(page: &Page, title: &str, secret: &str, warnings: &[String], then: &str) -> Response {
    let body = html! {
        h1 { (title) }
        p { "Copy it now. It is not shown again." }
        (ui::copyable(secret))
        (ui::warnings(warnings))
        p { a.button href=(then) { "Done" } }
    };
    page.render_narrow(title, body)
}

fn show_warnings(page: &Page, warnings: &[String], then: &str) -> Response {
    let body = html! {
        h1 { "Saved, with warnings" }
        (ui::warnings(warnings))
        p { a.button.primary href=(then) { "Go on" } }
    };
    page.render_narrow("Saved", body)
}
