//! The shop's API and Twilio, as their documents describe them.

use std::sync::{Arc, Mutex};

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use crate::tools::site::{Received, Site, form_field};

pub const SHOP_SECRET: &str = "shop-secret-5d41402a";
pub const TWILIO_ACCOUNT: &str = "AC00000000000000000000000000000001";
pub const TWILIO_TOKEN: &str = "twilio-token-7d793037";
pub const TWILIO_FROM: &str = "+15005550006";
pub const ACCESS_TOKEN: &str = "access-token-9e107d9d";

/// The total is 23.645, which is 23.65. With floats it would be rounded to 23.64.
const LINES: [(&str, u32, &str); 3] =
    [("Salt & Pepper", 3, "0.335"), ("Crème fraîche", 1, "2.64"), ("Oil 100%", 2, "10.00")];

#[derive(Clone, Debug, PartialEq)]
pub struct Text {
    pub to: String,
    pub body: String,
}

type BeforeRequest = Box<dyn FnMut() -> bool + Send>;

#[derive(Default)]
struct State {
    texts: Vec<Text>,
    /// If this returns false, the request is lost on its way.
    before_request: Option<BeforeRequest>,
}

pub struct Outside {
    pub shop: Site,
    pub twilio: Site,
    state: Arc<Mutex<State>>,
}

impl Outside {
    pub async fn start() -> Self {
        let state = Arc::new(Mutex::new(State::default()));
        let site = |answer: fn(&mut State, &Received) -> Response| {
            let state = state.clone();
            Site::answering(move |request| {
                let mut state = state.lock().unwrap();
                let arrives = state.before_request.as_mut().is_none_or(|before_request| before_request());
                if arrives { answer(&mut state, request) } else { StatusCode::BAD_GATEWAY.into_response() }
            })
        };
        Self { shop: site(shop).await, twilio: site(twilio).await, state }
    }

    pub fn texts_about(&self, order: &str) -> Vec<Text> {
        let texts = &self.state.lock().unwrap().texts;
        texts.iter().filter(|text| text.body.starts_with(&format!("Order {order}:"))).cloned().collect()
    }

    #[cfg(target_os = "linux")]
    pub fn before_each_request(&self, arrives: impl FnMut() -> bool + Send + 'static) {
        self.state.lock().unwrap().before_request = Some(Box::new(arrives));
    }
}

fn basic(user: &str, password: &str) -> String {
    format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")))
}

fn is_a_form(request: &Received) -> bool {
    request.method == "POST" && request.header("content-type").starts_with("application/x-www-form-urlencoded")
}

fn shop(_: &mut State, request: &Received) -> Response {
    if request.path == "/oauth/token" {
        let is_granted = is_a_form(request)
            && request.header("authorization") == basic("synapse", SHOP_SECRET)
            && form_field(&request.body, "grant_type").as_deref() == Some("client_credentials")
            && form_field(&request.body, "scope").as_deref() == Some("orders.read");
        if !is_granted {
            return (StatusCode::UNAUTHORIZED, Json(json!({"error": "invalid_client"}))).into_response();
        }
        return Json(json!({"access_token": ACCESS_TOKEN, "token_type": "Bearer", "expires_in": 3600})).into_response();
    }
    if request.header("authorization") != format!("Bearer {ACCESS_TOKEN}") {
        return StatusCode::UNAUTHORIZED.into_response();
    }
    let (page, next_cursor) = match request.parameter("cursor").as_deref() {
        None => (&LINES[..2], Some("k7+Q/z==")),
        Some("k7+Q/z==") => (&LINES[2..], None),
        Some(_) => return StatusCode::BAD_REQUEST.into_response(),
    };
    let line =
        |(name, quantity, price): &(&str, u32, &str)| json!({"name": name, "quantity": quantity, "unit_price": price});
    Json(json!({"lines": page.iter().map(line).collect::<Vec<_>>(), "next_cursor": next_cursor})).into_response()
}

fn twilio(state: &mut State, request: &Received) -> Response {
    let refuse = |status: StatusCode, code: u32| {
        (status, Json(json!({"code": code, "status": status.as_u16()}))).into_response()
    };
    if request.path != format!("/2010-04-01/Accounts/{TWILIO_ACCOUNT}/Messages.json") {
        return refuse(StatusCode::NOT_FOUND, 20404);
    }
    if request.header("authorization") != basic(TWILIO_ACCOUNT, TWILIO_TOKEN) {
        return refuse(StatusCode::UNAUTHORIZED, 20003);
    }
    let field = |name| form_field(&request.body, name).filter(|_| is_a_form(request));
    let (Some(to), Some(body), Some(TWILIO_FROM)) = (field("To"), field("Body"), field("From").as_deref()) else {
        return refuse(StatusCode::BAD_REQUEST, 21604);
    };
    let message = json!({"sid": "SM1", "account_sid": TWILIO_ACCOUNT, "status": "queued", "to": to, "body": body});
    state.texts.push(Text { to, body });
    (StatusCode::CREATED, Json(message)).into_response()
}
