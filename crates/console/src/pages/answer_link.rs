//! One question, for someone with no account. Only sending the form decides anything.

use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::request::Parts;
use axum::response::Response;
use maud::{Markup, html};
use synapse_base::ids::FileId;
use synapse_base::{Code, Error, Result};
use synapse_http::{Room, file_response};
use synapse_operations::catalog::runs::QuestionResult;
use synapse_operations::{LinkedQuestion, QuestionStatus};

use super::runs::questions;
use crate::forms::uploads;
use crate::session::{Console, Shared};
use crate::{frame, redirects, ui};

pub(crate) async fn show(State(console): Shared, Path(secret): Path<String>) -> Response {
    let linked = match console.operations.linked_question(&secret).await {
        Ok(linked) => linked,
        Err(error) => return frame::refusal_to_a_guest(&error),
    };
    let body = html! {
        h1 { (linked.orchestration_name) }
        @match &linked.question {
            Some(question) => (open_question(&linked, question, &secret)),
            None => (closed_question(&linked)),
        }
    };
    frame::render("A question for you", body)
}

fn open_question(linked: &LinkedQuestion, question: &QuestionResult, secret: &str) -> Markup {
    let files_path = format!("{}/files", ui::path("answer", secret));
    html! {
        article.card.question {
            p.above {
                span { (linked.sent_by) " asks you. This link expires " (ui::time(linked.expires_at)) "." }
            }
            (questions::what_is_asked(question, &files_path))
            form method="post" enctype=[ui::encoding(questions::takes_files(question))] {
                (questions::controls(question))
            }
        }
    }
}

fn closed_question(linked: &LinkedQuestion) -> Markup {
    let outcome = match (linked.approved, linked.status) {
        (Some(true), _) => "This was approved",
        (Some(false), _) => "This was declined",
        (None, QuestionStatus::Answered) => "This was answered",
        (None, QuestionStatus::Open | QuestionStatus::Withdrawn) => "This needs no answer any more",
    };
    let closed_at = ui::time_or_never(linked.closed_at);
    ui::empty(outcome, html! { "It was closed " (closed_at) ". There is nothing more to do here." })
}

pub(crate) async fn file(State(console): Shared, Path((secret, id)): Path<(String, FileId)>) -> Response {
    match console.operations.linked_file(&secret, &id).await {
        Ok(file) => file_response(file),
        Err(error) => frame::refusal_to_a_guest(&error),
    }
}

/// This form needs no token: whoever knows the address may answer, and no cookie plays a part.
pub(crate) async fn answer(State(console): Shared, Path(secret): Path<String>, head: Parts, body: Body) -> Response {
    let Err(mut error) = take_answer(&console, &secret, &head, body).await else {
        return redirects::go_to(&head, head.uri.path());
    };
    if error.code == Code::AlreadyAnswered {
        let message =
            "This question was closed meanwhile, so your answer was not taken. Load the page again to see how.";
        error = Error::new(error.code, message);
    }
    frame::refusal_to_a_guest(&error)
}

async fn take_answer(console: &Console, secret: &str, head: &Parts, body: Body) -> Result<()> {
    console.origins.admit(head)?;
    // A body that may be large is read only for a link whose question takes a file.
    let may_upload = synapse_http::is_multipart(head)
        && console.operations.linked_question(secret).await?.question.is_some_and(|open| questions::takes_files(&open));
    let (mut fields, uploads) = uploads::read(head, body, Room::Usual, may_upload).await?;
    if may_upload {
        uploads.store(&mut fields, |file| console.operations.upload_by_link(secret, file)).await?;
    }
    let mut arguments = fields.arguments()?;
    let answer = arguments.remove("answer").unwrap_or_default();
    console.operations.answer_by_link(secret, answer).await
}
