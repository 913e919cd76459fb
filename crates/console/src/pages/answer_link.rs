//! One question, for someone with no account. Only sending the form decides anything.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use maud::{Markup, html};
use serde_json::Value;
use synapse_base::Code;
use synapse_http::{Room, read_bytes};

use crate::fields::Fields;
use crate::ui::{self, text};
use crate::{Console, actions, questions};

fn page(linked: &Value) -> Markup {
    let outcome = match (text(&linked["status"]), linked["approved"].as_bool()) {
        (_, Some(true)) => "This was approved",
        (_, Some(false)) => "This was declined",
        ("answered", _) => "This was answered",
        _ => "This needs no answer any more",
    };
    html! {
        h1 { (text(&linked["orchestration_name"])) }
        @if linked["question"].is_object() {
            article.card.question {
                p.above { span { (text(&linked["sent_by"])) " asks you. This link expires " (ui::time(&linked["expires_at"])) "." } }
                (questions::asked(&linked["question"]))
                form method="post" { (questions::controls(&linked["question"])) }
            }
        } @else {
            (ui::empty(outcome, html! { "It was closed " (ui::time(&linked["closed_at"])) ". There is nothing more to do here." }))
        }
    }
}

pub(crate) async fn show(State(console): State<Arc<Console>>, Path(secret): Path<String>) -> Response {
    match console.operations.linked_question(&secret).await {
        Ok(linked) => ui::document(None, "A question for you", page(&serde_json::json!(linked))).into_response(),
        Err(error) => ui::refusal(None, &error),
    }
}

/// It needs no token: whoever knows the address may answer, and no cookie plays a part.
pub(crate) async fn answer(
    State(console): State<Arc<Console>>,
    Path(secret): Path<String>,
    head: Parts,
    body: Body,
) -> Response {
    let answered = async {
        console.origins.admit(&head)?;
        let answer = Fields::read(&read_bytes(body, Room::Usual).await?).arguments()?["answer"].take();
        console.operations.answer_by_link(&secret, answer).await
    };
    match answered.await {
        Ok(()) => actions::go_to(&head, head.uri.path()),
        Err(error) if error.code == Code::AlreadyAnswered => {
            let message =
                "This question was closed meanwhile, so your answer was not taken. Load the page again to see how.";
            ui::refusal(None, &synapse_base::Error::new(error.code, message))
        }
        Err(error) => ui::refusal(None, &error),
    }
}
