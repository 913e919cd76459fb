//! An editor's form as it was sent, with the row added or removed that its button asked for.

use std::collections::HashMap;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::request::Parts;
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{MethodRouter, post};
use serde_json::{Value, json};
use synapse_base::Result;

use crate::forms::fields::{self, Fields};
use crate::page::Page;
use crate::session::{Console, SentForm, Shared};
use crate::{frame, redirects};

/// The name of the button that was pressed. Its value is a verb, and for a row a space and that row's pointer.
pub(super) const ACTION: &str = "_action";

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Intent {
    #[default]
    Show,
    Save,
    /// Save, and then try what was saved.
    Try,
}

/// The default one stands for a page that is only being opened.
#[derive(Default)]
pub(crate) struct Submission {
    pub(crate) intent: Intent,
    pub(super) sent: Value,
    pub(super) newest_row: Option<String>,
    head: Option<Parts>,
}

/// Makes the route that takes a page's own form.
pub(crate) fn posted<F>(respond: fn(Page, Submission) -> F) -> MethodRouter<Arc<Console>>
where
    F: Future<Output = Result<Response>> + Send + 'static,
{
    post(async move |State(console): Shared, Path(mut path): Path<HashMap<String, String>>, head: Parts, body: Body| {
        let SentForm { mut page, fields } = match console.admit_form(&head, body).await {
            Ok(sent) => sent,
            Err(error) => return frame::refusal(&error),
        };
        page.id = path.remove("id").unwrap_or_default();
        let response = match Submission::read(&fields, head) {
            Ok(submission) => Box::pin(respond(page.clone(), submission)).await,
            Err(error) => Err(error),
        };
        response.unwrap_or_else(|error| page.refusal(&error))
    })
}

impl Submission {
    fn read(fields: &Fields, head: Parts) -> Result<Self> {
        let mut submission = Self { sent: fields.arguments()?.into(), head: Some(head), ..Self::default() };
        let action = fields.get(ACTION).unwrap_or("save");
        match action.split_once(' ').unwrap_or((action, "")) {
            ("save", _) => submission.intent = Intent::Save,
            ("try", _) => submission.intent = Intent::Try,
            ("add", list) => {
                let rows = submission.rows_at(list);
                rows.push(json!({}));
                submission.newest_row = Some(fields::item_name(list, rows.len() - 1));
            }
            (verb, row) => submission.change_row(verb, row),
        }
        Ok(submission)
    }

    fn change_row(&mut self, verb: &str, row: &str) {
        let Some((list, index)) = fields::split_item_name(row) else { return };
        let rows = self.rows_at(list);
        match verb {
            "remove" if index < rows.len() => drop(rows.remove(index)),
            "up" if (1..rows.len()).contains(&index) => rows.swap(index - 1, index),
            _ => {}
        }
    }

    fn rows_at(&mut self, pointer: &str) -> &mut Vec<Value> {
        fields::list_in(fields::place(&mut self.sent, pointer))
    }

    pub(crate) fn wants_to_save(&self) -> bool {
        self.intent != Intent::Show
    }

    pub(crate) fn go_to(&self, path: &str) -> Response {
        match &self.head {
            Some(head) => redirects::go_to(head, path),
            None => Redirect::to(path).into_response(),
        }
    }
}
