//! A request by someone who is signed in.

use std::collections::HashMap;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::header;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{MethodRouter, get};
use futures::{StreamExt, stream};
use maud::{Markup, html};
use serde_json::{Value, json};
use synapse_base::json::Object;
use synapse_base::{Error, Result};
use synapse_operations::{Operations, RequestContext};
use url::form_urlencoded;

use crate::ui::{self, encoded};
use crate::{Console, session};

#[derive(Clone)]
pub(crate) struct Page {
    pub(crate) operations: Arc<Operations>,
    pub(crate) visit: RequestContext,
    /// What each of its forms carries, and no other site knows.
    pub(crate) token: String,
    pub(crate) path: String,
    /// From the path.
    pub(crate) id: String,
    query: Vec<(String, String)>,
}

pub(crate) type Shown = Result<Response>;

pub(crate) fn shows<F: Future<Output = Shown> + Send + 'static>(show: fn(Page) -> F) -> MethodRouter<Arc<Console>> {
    get(async move |State(console): State<Arc<Console>>, Path(mut path): Path<HashMap<String, String>>, head: Parts| {
        match session::page_for(&console, &head).await {
            Ok(Some(page)) => {
                let page = Page { id: path.remove("id").unwrap_or_default(), ..page };
                show(page.clone()).await.unwrap_or_else(|error| ui::refusal(Some(&page), &error))
            }
            Ok(None) if head.uri == "/" => Redirect::to("/sign-in").into_response(),
            Ok(None) => Redirect::to(&format!("/sign-in?then={}", encoded(&head.uri.to_string()))).into_response(),
            Err(error) => ui::refusal(None, &error),
        }
    })
}

impl Page {
    pub(crate) fn new(operations: Arc<Operations>, visit: RequestContext, token: String, head: &Parts) -> Self {
        let query = form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes()).into_owned().collect();
        Self { operations, visit, token, path: head.uri.path().into(), id: String::new(), query }
    }

    pub(crate) fn query(&self, name: &str) -> Option<&str> {
        self.query.iter().find(|(key, value)| key == name && !value.is_empty()).map(|(_, value)| value.as_str())
    }

    /// This page's address with one parameter changed.
    pub(crate) fn with_query(&self, name: &str, value: &str) -> String {
        let others = self.query.iter().filter(|(key, _)| key != name);
        format!(
            "{}?{}",
            self.path,
            form_urlencoded::Serializer::new(String::new()).extend_pairs(others).append_pair(name, value).finish()
        )
    }

    pub(crate) fn may(&self, operation: &str) -> bool {
        self.operations
            .definition_of(operation)
            .is_some_and(|definition| self.operations.allows(&self.visit, definition))
    }

    pub(crate) async fn call(&self, operation: &str, arguments: Value) -> Result<Value> {
        let arguments = if let Value::Object(arguments) = arguments { arguments } else { Object::new() };
        self.operations.call_json(&self.visit, operation, arguments).await
    }

    /// The page of a list that the address asks for, and a link to the next.
    pub(crate) async fn list(&self, operation: &str, mut arguments: Value, key: &str) -> Result<(Vec<Value>, Markup)> {
        arguments["cursor"] = self.query("cursor").into();
        let mut listed = self.call(operation, arguments).await?;
        Ok((listed[key].as_array_mut().map(std::mem::take).unwrap_or_default(), self.more(&listed["next_cursor"])))
    }

    pub(crate) fn more(&self, cursor: &Value) -> Markup {
        html! { @if let Some(cursor) = cursor.as_str() { p.more { a.button href=(self.with_query("cursor", cursor)) { "Next page" } } } }
    }

    /// The items of a list that has no pages. Empty if the visitor may not see it.
    pub(crate) async fn few(&self, operation: &str) -> Result<Vec<Value>> {
        let listed = if self.may(operation) { self.call(operation, Value::Null).await? } else { Value::Null };
        Ok(ui::items(&listed["items"]).cloned().collect())
    }

    /// Every page of a list, for choosing from. Empty if the visitor may not see it.
    pub(crate) async fn all(&self, operation: &str, key: &str) -> Result<Vec<Value>> {
        if !self.may(operation) {
            return Ok(Vec::new());
        }
        synapse_base::json::all_pages(json!({"limit": 200}), key, |arguments| self.call(operation, arguments)).await
    }

    /// Every page of an operation's `items`, as a file that is never whole in memory. A fault on the way breaks it off.
    pub(crate) async fn download(
        self,
        (operation, arguments): (&'static str, Value),
        (name, kind): (&str, &str),
        start: Vec<u8>,
        write: fn(&Value) -> Vec<u8>,
    ) -> Shown {
        let first = self.call(operation, arguments.clone()).await?;
        let pages =
            stream::try_unfold((self, arguments, Some(first)), move |(page, mut arguments, listed)| async move {
                let Some(mut listed) = listed else { return Ok::<_, Error>(None) };
                arguments["cursor"] = listed["next_cursor"].take();
                let next = if arguments["cursor"].is_null() {
                    None
                } else {
                    Some(page.call(operation, arguments.clone()).await?)
                };
                Ok(Some((ui::items(&listed["items"]).flat_map(write).collect::<Vec<u8>>(), (page, arguments, next))))
            });
        let headers = [
            (header::CONTENT_TYPE, kind.into()),
            (header::CONTENT_DISPOSITION, format!("attachment; filename={name}")),
        ];
        Ok((headers, Body::from_stream(stream::once(async { Ok(start) }).chain(pages))).into_response())
    }

    pub(crate) fn show(&self, title: &str, body: Markup) -> Shown {
        Ok(ui::document(Some(self), title, body).into_response())
    }
}
