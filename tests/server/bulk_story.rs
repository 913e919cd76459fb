//! Someone labels many support tickets in one loop, against an API that has a limit and does not always work.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use crate::support::{Provider, assert_says, each, say};
use crate::tools::call;
use crate::tools::site::{Received, Site, run_steps};

const TICKETS: usize = 300;
const REQUESTS_A_SECOND: usize = 40;
const CALLS_AT_ONCE: usize = 10;
/// On a busy machine, the calls that are under way can be late and arrive together with the next second's.
const API_LIMIT: usize = REQUESTS_A_SECOND + CALLS_AT_ONCE;

const REFUSED_BY_THE_MODEL: usize = 120;
const REFUSED_BY_THE_API: [(usize, StatusCode, &str); 4] = [
    (0, StatusCode::NOT_FOUND, "The ticket was deleted"),
    (61, StatusCode::UNPROCESSABLE_ENTITY, "The ticket is locked"),
    (200, StatusCode::INTERNAL_SERVER_ERROR, "The ticket is corrupt"),
    (299, StatusCode::FORBIDDEN, "The ticket is another team's"),
];
/// The first request for each of these gets a 429 or a 502, and does nothing.
const BUSY_AT_FIRST: [usize; 2] = [17, 217];
const BAD_GATEWAY_AT_FIRST: [usize; 4] = [7, 90, 91, 250];

#[derive(Default)]
struct Api {
    last_second: VecDeque<Instant>,
    overruns: usize,
    /// This and the next are by the ticket's number.
    requests: BTreeMap<usize, usize>,
    labels: BTreeMap<usize, Value>,
}

impl Api {
    fn answer(&mut self, request: &Received) -> Response {
        let too_many = (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "1")]);
        while self.last_second.pop_front_if(|at| at.elapsed() >= Duration::from_secs(1)).is_some() {}
        if self.last_second.len() == API_LIMIT {
            self.overruns += 1;
            return too_many.into_response();
        }
        self.last_second.push_back(Instant::now());

        let ticket = request.path.strip_prefix("/tickets/").unwrap().parse().unwrap();
        let requests = self.requests.entry(ticket).or_default();
        *requests += 1;
        if *requests == 1 && BUSY_AT_FIRST.contains(&ticket) {
            return too_many.into_response();
        }
        if *requests == 1 && BAD_GATEWAY_AT_FIRST.contains(&ticket) {
            return StatusCode::BAD_GATEWAY.into_response();
        }
        if let Some(&(_, status, cause)) = REFUSED_BY_THE_API.iter().find(|(refused, ..)| *refused == ticket) {
            return (status, cause).into_response();
        }
        self.labels.insert(ticket, serde_json::from_str::<Value>(&request.body).unwrap()["label"].take());
        Json(ticket).into_response()
    }
}

fn label_of(ticket: usize) -> String {
    format!("label of {ticket}")
}

async fn answer_prompts(model: &Provider, count: usize) {
    for _ in 0..count {
        let request = model.next().await;
        let ticket = request.task().strip_prefix("Ticket ").unwrap().parse().unwrap();
        if ticket == REFUSED_BY_THE_MODEL {
            request.respond((StatusCode::BAD_REQUEST, Json(json!({"error": {"message": "The text is not allowed"}}))));
        } else {
            request.say(&label_of(ticket));
        }
    }
}

fn workflow() -> Value {
    let report = r#"{"saved": {{ state.save }}, "errors": {{ state.loop_errors }}}"#;
    let steps = json!([
        {"id": "each", "type": "loop", "loop_over": "state.tickets", "loop_step_ids": ["label", "save"],
         "concurrency": 50, "on_item_error": "continue", "next_step_id": "report"},
        {"id": "label", "type": "llm", "prompt_template": "Ticket {{ state.loop_item.id }}", "output_key": "label"},
        call("save", json!({"id": "{{ state.loop_item.id }}", "label": "{{ state.label }}"}), None),
        {"id": "report", "type": "print", "print_content": report, "output_key": "report"},
    ]);
    json!({"name": "Label", "state_schema": {"tickets": {"type": "list", "required": true}}, "steps": steps})
}

#[tokio::test]
async fn all_tickets_are_labelled_within_the_limit_but_for_five_that_are_listed_with_their_causes() {
    let (model, server) = Provider::with_server().await;
    let api = Arc::new(Mutex::new(Api::default()));
    let site = Site::answering({
        let api = api.clone();
        move |request| api.lock().unwrap().answer(request)
    })
    .await;
    let mcp = server.mcp().await;
    let neighbour = server.mcp_in_new_workspace("neighbour", &[]).await;
    let tool = json!({"name": "save", "method": "PUT", "url": format!("{}/tickets/{{{{id}}}}", site.url), "idempotent": true,
                      "requests_per_second": REQUESTS_A_SECOND, "max_concurrency": CALLS_AT_ONCE});
    mcp.call("create_http_tool", tool).await;
    assert_eq!(mcp.call("create_orchestration", workflow()).await["warnings"], json!([]));
    let tickets: Vec<_> = (0..TICKETS).map(|id| json!({"id": id})).collect();
    let start = json!({"orchestration_id": "Label", "inputs": {"tickets": tickets}, "wait_seconds": 0});
    let run_id = mcp.call("run_orchestration", start).await["run_id"].take();

    answer_prompts(&model, TICKETS / 2).await;
    assert_eq!(run_steps(&neighbour, json!([say("hello", None)])).await["response"], "hello");
    let midway = mcp.call("get_run", json!({"run_id": run_id})).await;
    let count = |name: &str| midway["progress"][0][name].as_u64().unwrap() as usize;
    assert_eq!(midway["status"], "running");
    assert!(count("done") > 0 && count("left") >= TICKETS / 2, "{midway}");
    assert_eq!(count("done") + count("failed") + count("left"), TICKETS);
    answer_prompts(&model, TICKETS / 2).await;

    let run = mcp.call("get_run", json!({"run_id": run_id, "wait_seconds": 120})).await;
    assert_eq!(run["status"], "completed", "{run}");
    assert_eq!(["done", "failed", "left"].map(|name| &run["progress"][0][name]), [TICKETS - 5, 5, 0]);
    model.assert_no_more_calls().await;

    let report: Value = serde_json::from_str(run["response"].as_str().unwrap()).unwrap();
    let numbers = |list: &str, key: &str| -> Vec<usize> {
        report[list].as_array().unwrap().iter().map(|entry| entry[key].as_u64().unwrap() as usize).collect()
    };
    let failed = numbers("errors", "index");
    assert_eq!(failed, [0, 61, REFUSED_BY_THE_MODEL, 200, 299]);
    assert_eq!(each(&report["errors"], "step_id"), ["save", "save", "label", "save", "save"]);
    let causes = ["was deleted", "is locked", "is not allowed", "is corrupt", "is another team's"];
    for (message, cause) in each(&report["errors"], "message").into_iter().zip(causes) {
        assert_says(message, cause);
    }
    let labelled: Vec<_> = (0..TICKETS).filter(|ticket| !failed.contains(ticket)).collect();
    assert_eq!(numbers("saved", "result"), labelled);

    let api = api.lock().unwrap();
    assert_eq!(api.overruns, 0);
    assert_eq!(api.labels, labelled.iter().map(|&ticket| (ticket, json!(label_of(ticket)))).collect());
    let is_repeated = |ticket| BUSY_AT_FIRST.contains(&ticket) || BAD_GATEWAY_AT_FIRST.contains(&ticket);
    let sent = (0..TICKETS).filter(|ticket| *ticket != REFUSED_BY_THE_MODEL);
    assert_eq!(api.requests, sent.map(|ticket| (ticket, 1 + usize::from(is_repeated(ticket)))).collect());
}
