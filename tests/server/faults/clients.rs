//! Clients that go on through every fault, as careful ones would, and keep what they were told.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, RwLock};
use std::time::Duration;

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::batch;
use super::cluster::Cluster;
use super::outside::Outside;
use crate::support::{approval, llm};
use crate::tools::{call, create_tool};

const STUCK_AFTER: Duration = Duration::from_secs(120);

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    /// No call, and so one commit.
    Quick,
    /// A model drafts, and the site is paid.
    Pay,
    /// A person is asked in between, and two answer at once.
    Approve,
    /// A timer lies in between.
    Nap,
    /// A concurrent loop drafts, pays and marks each of several items, within limits. One item fails.
    Batch,
    Memory,
    Document,
}

const MIX: [(Kind, u32); 7] = [
    (Kind::Quick, 31),
    (Kind::Pay, 30),
    (Kind::Approve, 20),
    (Kind::Nap, 3),
    (Kind::Batch, 4),
    (Kind::Memory, 8),
    (Kind::Document, 4),
];

#[derive(Debug)]
pub struct Order {
    pub name: String,
    pub kind: Kind,
    /// The last that was told of it.
    pub told: Value,
    /// The answers to its approval that were said to be taken.
    pub accepted: Vec<bool>,
    /// For each write that was put to a person, the order or the item that it pays.
    pub unknown_outcomes: Vec<String>,
    pub complaint: Option<String>,
}

pub struct Clients {
    pub runs: AtomicU64,
    pub is_over: AtomicBool,
    orders: AtomicU64,
    seed: u64,
    key: String,
    http: reqwest::Client,
    urls: Arc<RwLock<Vec<String>>>,
    outside: Arc<Outside>,
    thawed: Arc<tokio::sync::RwLock<()>>,
}

impl Clients {
    pub async fn set_up(cluster: &Cluster, seed: u64) -> Arc<Self> {
        let mcp = cluster.nodes[0].mcp().await;
        create_tool(&mcp, "pay", "POST", format!("{}/pay", cluster.outside.url)).await;
        mcp.call("create_knowledge_base", json!({"name": "Notes"})).await;
        let draft = |next| {
            let mut step = llm("draft", Some(next));
            (step["prompt_template"], step["timeout_seconds"]) = (json!("<{state.user_input}>"), json!(3));
            step["retry"] = json!({"max_attempts": 10, "delay_seconds": 0});
            step
        };
        let mut pay =
            call("pay", json!({"order": "{{ state.user_input }}", "draft": "{{ state.draft }}"}), Some("done"));
        pay["retry"] = json!({"max_attempts": 10, "delay_seconds": 0});
        let done = |text: &str| json!({"id": "done", "type": "print", "print_content": text, "output_key": "done"});
        let nap = json!({"id": "nap", "type": "wait", "wait_seconds": 1, "next_step_id": "pay"});
        mcp.create("Quick", json!([done("{state.user_input}")])).await;
        mcp.create("Pay", json!([draft("pay"), pay, done("{state.draft}")])).await;
        mcp.create("Approve", json!([draft("ask"), approval("ask", Some("pay")), pay, done("{state.draft}")])).await;
        mcp.create("Nap", json!([draft("nap"), nap, pay, done("{state.draft}")])).await;
        let mut draft_item = draft("pay_item");
        draft_item["prompt_template"] = json!("<{state.loop_item}>");
        batch::create_workflow(&mcp, &cluster.outside, draft_item).await;
        let (runs, is_over, orders) = Default::default();
        let http =
            reqwest::Client::builder().no_proxy().tls_certs_only([]).timeout(Duration::from_secs(3)).build().unwrap();
        let urls = cluster.urls.clone();
        let outside = cluster.outside.clone();
        let thawed = cluster.thawed.clone();
        Arc::new(Self { runs, is_over, orders, seed, key: cluster.nodes[0].key.clone(), http, urls, outside, thawed })
    }

    pub async fn work(self: Arc<Self>) -> Vec<Order> {
        let mut done = Vec::new();
        while !self.is_over.load(Relaxed) {
            let number = self.orders.fetch_add(1, Relaxed);
            let mut dice = StdRng::seed_from_u64(self.seed << 32 | number);
            let kind = MIX.choose_weighted(&mut dice, |(_, share)| *share).unwrap().0;
            let (told, accepted, unknown_outcomes, complaint) = Default::default();
            let mut order =
                Order { name: format!("order-{number}"), kind, told, accepted, unknown_outcomes, complaint };
            order.complaint =
                timeout(STUCK_AFTER, self.place(&mut order, &mut dice)).await.unwrap_or(Err("is stuck".into())).err();
            done.push(order);
        }
        done
    }

    async fn place(&self, order: &mut Order, dice: &mut StdRng) -> Result<(), String> {
        let name = &order.name;
        let (tool, arguments) = match order.kind {
            Kind::Memory => (
                "log_exchange",
                json!({"user_id": format!("user-{}", dice.random_range(0..50)), "user_message": format!("My parcel is {name}")}),
            ),
            Kind::Document => {
                ("add_document", json!({"kb": "Notes", "name": name, "text": format!("All about {name}")}))
            }
            kind => {
                let mut start = json!({"orchestration_id": format!("{kind:?}"), "message": name, "idempotency_key": name, "wait_seconds": 2});
                if kind == Kind::Batch {
                    start["inputs"] = json!({"lines": batch::items_of(name)});
                }
                ("run_orchestration", start)
            }
        };
        order.told = self.insist(tool, arguments, dice.random()).await?;
        let Some(run_id) = order.told.get("run_id").cloned() else { return Ok(()) };
        self.runs.fetch_add(1, Relaxed);
        loop {
            let question = order.told["human_input_required"].clone();
            let answer = |answer: Value, node| {
                self.insist(
                    "answer_run",
                    json!({"run_id": run_id, "question_id": question["id"], "answer": answer, "wait_seconds": 0}),
                    node,
                )
            };
            let was_taken = |result: Result<Value, String>| match result {
                Err(refusal) if refusal.contains("already_answered") => Ok(false),
                result => result.map(|_| true),
            };
            match (order.told["status"].as_str().unwrap(), question["kind"].as_str()) {
                ("running", _) => {}
                ("paused", Some("approval")) => {
                    self.outside.of(&order.name, |seen| seen.is_drafted = true);
                    let node = dice.random::<u32>() / 2;
                    let other_says = dice.random_bool(0.5);
                    let (one, other) = tokio::join!(
                        answer(json!({"approve": true}), node),
                        answer(json!({"approve": other_says}), node + 1)
                    );
                    order.accepted.extend(
                        was_taken(one)?.then_some(true).into_iter().chain(was_taken(other)?.then_some(other_says)),
                    );
                }
                ("paused", Some("unknown_outcome")) => {
                    if question["context"]["tool"] == "mark" {
                        return Err("had an idempotent write put to a person".into());
                    }
                    let payee = question["context"]["arguments"]["order"].as_str().unwrap();
                    order.unknown_outcomes.push(payee.into());
                    // A frozen node may have a request on its way out, so the person looks once none is frozen.
                    drop(self.thawed.read().await);
                    sleep(Duration::from_millis(300)).await;
                    let is_paid = self.outside.of(payee, |seen| !seen.payments.is_empty());
                    was_taken(answer(json!(if is_paid { "happened" } else { "try_again" }), dice.random()).await)?;
                }
                _ => return Ok(()),
            }
            order.told = self.insist("get_run", json!({"run_id": run_id, "wait_seconds": 2}), dice.random()).await?;
        }
    }

    /// Goes from node to node until one answers with other than "try again".
    async fn insist(&self, tool: &str, arguments: Value, mut node: u32) -> Result<Value, String> {
        let message = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}});
        loop {
            let url = Some(self.urls.read().unwrap()).map(|urls| urls[node as usize % urls.len()].clone()).unwrap();
            let reply = async {
                self.http
                    .post(format!("{url}/api/v1/mcp"))
                    .bearer_auth(&self.key)
                    .json(&message)
                    .send()
                    .await?
                    .json()
                    .await
            };
            let mut reply: Value = reply.await.unwrap_or_default();
            let content = reply.pointer_mut("/result/structuredContent").map(Value::take).unwrap_or(reply);
            match &content["error"] {
                _ if content.is_null() => {}
                error if error["code"] == "unavailable" || error["code"] == "unconfirmed" => {}
                error if error.is_null() || content["run_id"].is_string() => return Ok(content),
                error => return Err(format!("{tool} was refused: {error}")),
            }
            node = node.wrapping_add(1);
            sleep(Duration::from_millis(50)).await;
        }
    }
}
