//! The model and the site that the runs call, and what they saw.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use serde_json::Value;
use tokio::sync::watch;

use crate::support::openai_reply;

const USUAL_TIME: Duration = Duration::from_millis(15);

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Mood {
    #[default]
    Usual,
    ModelHangs,
    ModelRefuses,
    /// It takes payments and keeps back its answers, so that a fault finds some under way.
    SiteHangs,
}

/// Of one order.
#[derive(Clone, Default)]
pub struct Seen {
    /// No two are alike.
    pub drafts: Vec<String>,
    /// The draft in each.
    pub payments: Vec<String>,
    /// A client was shown its draft, or it was paid. So its model call had been saved.
    pub is_drafted: bool,
    pub asked_after_that: u32,
}

pub struct Outside {
    pub url: String,
    pub mood: watch::Sender<Mood>,
    seen: Mutex<HashMap<String, Seen>>,
}

impl Outside {
    pub async fn start() -> Arc<Self> {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let outside = Arc::new(Self { url, mood: watch::Sender::default(), seen: Mutex::default() });
        let routes = Router::new().route("/v1/chat/completions", post(model)).route("/pay", post(pay));
        tokio::spawn(axum::serve(listener, routes.with_state(outside.clone())).into_future());
        outside
    }

    pub fn of<T>(&self, order: &str, look: impl FnOnce(&mut Seen) -> T) -> T {
        look(self.seen.lock().unwrap().entry(order.into()).or_default())
    }

    async fn take_time(&self, hanging: Mood) {
        tokio::time::sleep(USUAL_TIME).await;
        _ = self.mood.subscribe().wait_for(|mood| *mood != hanging).await;
    }
}

async fn model(State(outside): State<Arc<Outside>>, Json(request): Json<Value>) -> Response {
    let prompt = request["messages"][0]["content"].as_str().unwrap();
    let order = prompt.split(['<', '>']).find(|part| part.starts_with("order-")).unwrap();
    let draft = outside.of(order, |seen| {
        seen.asked_after_that += u32::from(seen.is_drafted);
        seen.drafts.push(format!("draft {} of {order}", seen.drafts.len() + 1));
        seen.drafts[seen.drafts.len() - 1].clone()
    });
    if *outside.mood.borrow() == Mood::ModelRefuses {
        return (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "1")]).into_response();
    }
    outside.take_time(Mood::ModelHangs).await;
    Json(openai_reply(&draft, "stop")).into_response()
}

async fn pay(State(outside): State<Arc<Outside>>, Json(payment): Json<Value>) -> &'static str {
    outside.of(payment["order"].as_str().unwrap(), |seen| {
        seen.is_drafted = true;
        seen.payments.push(payment["draft"].as_str().unwrap().into());
    });
    outside.take_time(Mood::SiteHangs).await;
    "paid"
}
