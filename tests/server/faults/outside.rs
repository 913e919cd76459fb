//! The model and the site that the runs call, and what they saw.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{post, put};
use axum::{Json, Router};
use serde_json::Value;
use tokio::sync::watch;

use super::batch;
use super::limits::Visit;
use crate::support::openai_reply;

const USUAL_TIME: Duration = Duration::from_millis(15);
/// One in so many of the requests for items gets a 429.
const BUSY_EVERY: u32 = 40;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Mood {
    #[default]
    Usual,
    ModelHangs,
    ModelRefuses,
    /// It takes payments and keeps back its answers, so that a fault finds some under way.
    SiteHangs,
}

/// Of one order, or of one item of a batch.
#[derive(Clone, Default)]
pub struct Seen {
    /// No two are alike.
    pub drafts: Vec<String>,
    /// The draft in each.
    pub payments: Vec<String>,
    /// The draft in each. A mark may be repeated.
    pub marks: Vec<String>,
    /// A client was shown its draft, or it was paid. So its model call had been saved.
    pub is_drafted: bool,
    pub asked_after_that: u32,
}

pub struct Outside {
    pub url: String,
    /// The writes for items go to a host of their own, so that its 429s do not slow the other orders.
    pub limited_url: String,
    pub mood: watch::Sender<Mood>,
    seen: Mutex<HashMap<String, Seen>>,
    /// The requests to pay for an item, whatever their answer was.
    pub visits: Mutex<Vec<Visit>>,
    requests_for_items: AtomicU32,
}

impl Outside {
    pub async fn start() -> Arc<Self> {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let limited = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let limited_url = format!("http://{}", limited.local_addr().unwrap());
        let (mood, seen, visits, requests_for_items) = Default::default();
        let outside = Arc::new(Self { url, limited_url, mood, seen, visits, requests_for_items });
        let routes = Router::new().route("/v1/chat/completions", post(model)).route("/pay", post(pay));
        tokio::spawn(axum::serve(listener, routes.with_state(outside.clone())).into_future());
        let routes = Router::new().route("/pay", post(pay_item)).route("/mark", put(mark));
        tokio::spawn(axum::serve(limited, routes.with_state(outside.clone())).into_future());
        outside
    }

    pub fn payments(&self) -> usize {
        self.seen.lock().unwrap().values().map(|seen| seen.payments.len()).sum()
    }

    fn is_busy(&self) -> bool {
        (self.requests_for_items.fetch_add(1, Relaxed) + 1).is_multiple_of(BUSY_EVERY)
    }

    pub fn times_busy(&self) -> u32 {
        self.requests_for_items.load(Relaxed) / BUSY_EVERY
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
        return too_many_requests();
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

async fn pay_item(State(outside): State<Arc<Outside>>, Json(payment): Json<Value>) -> Response {
    let item = payment["order"].as_str().unwrap().to_owned();
    let _visit = OpenVisit { outside: &outside, item: &item, began: Instant::now() };
    outside.of(&item, |seen| seen.is_drafted = true);
    if outside.is_busy() {
        return too_many_requests();
    }
    if batch::is_refused(&item) {
        return (StatusCode::UNPROCESSABLE_ENTITY, batch::REFUSAL).into_response();
    }
    pay(State(outside.clone()), Json(payment)).await.into_response()
}

async fn mark(State(outside): State<Arc<Outside>>, Json(mark): Json<Value>) -> Response {
    if outside.is_busy() {
        return too_many_requests();
    }
    let item = mark["order"].as_str().unwrap();
    outside.of(item, |seen| seen.marks.push(mark["draft"].as_str().unwrap().into()));
    outside.take_time(Mood::SiteHangs).await;
    item.to_owned().into_response()
}

fn too_many_requests() -> Response {
    (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "1")]).into_response()
}

/// It is noted when it is dropped, because a handler does not get to its end if the node hangs up.
struct OpenVisit<'a> {
    outside: &'a Outside,
    item: &'a str,
    began: Instant,
}

impl Drop for OpenVisit<'_> {
    fn drop(&mut self) {
        let visit = Visit { item: self.item.into(), began: self.began, ended: Instant::now() };
        self.outside.visits.lock().unwrap().push(visit);
    }
}
