//! The loop that three parts measure, which sends each of many tickets to a site, and the count that the site keeps.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::connection::Message;
use crate::support::server::FOR_SITES;
use crate::support::site::Reply;
use crate::support::{Server, new_folder, tool_step};

pub const CONCURRENCY: usize = 100;

/// How often a site has taken each ticket.
pub struct Taken(Vec<AtomicUsize>);

impl Taken {
    pub fn new(tickets: usize) -> Arc<Self> {
        Arc::new(Self((0..tickets).map(|_| AtomicUsize::new(0)).collect()))
    }

    /// The request's path is the ticket's number, and so is the reply.
    pub fn take(&self, request: &Message) -> Reply {
        let number = request.first_line.split([' ', '/']).find_map(|part| part.parse::<usize>().ok());
        let Some(number) = number.filter(|number| *number < self.0.len()) else { return Reply::BadGateway };
        self.0[number].fetch_add(1, Relaxed);
        Reply::Json(number.to_string())
    }

    pub fn counts(&self) -> impl Iterator<Item = usize> {
        self.0.iter().map(|count| count.load(Relaxed))
    }

    pub fn check_each(&self, times: usize) -> Result<()> {
        let wrong = self.counts().filter(|count| *count != times).count();
        ensure!(wrong == 0, "the site did not take {wrong} tickets exactly {times} times");
        Ok(())
    }
}

pub struct TicketLoop {
    pub server: Server,
    workflow: String,
    _folder: TempDir,
}

impl TicketLoop {
    /// `tool` has the tool's method and limits. With a `model`, each ticket is labelled before it is sent.
    pub async fn start(http: &reqwest::Client, site: &str, mut tool: Value, model: Option<&str>) -> Result<Self> {
        let folder = new_folder()?;
        let server = Server::start_with(http, folder.path(), &FOR_SITES).await?;
        tool["name"] = json!("send");
        tool["url"] = json!(format!("{site}/{{{{id}}}}"));
        server.operation("create_http_tool", tool).await?;

        let mut body = Vec::new();
        let mut label = "billing";
        if let Some(url) = model {
            server.operation("set_provider", json!({"name": "openai", "url": url, "model": "test"})).await?;
            let prompt = "Label this ticket: {{ state.loop_item.subject }}";
            body.push(json!({"id": "label", "type": "llm", "prompt_template": prompt, "output_key": "label"}));
            label = "{{ state.label }}";
        }
        body.push(tool_step("send", json!({"id": "{{ state.loop_item.id }}", "label": label}), None));
        let ids: Vec<_> = body.iter().map(|step| step["id"].clone()).collect();
        let mut steps = vec![
            json!({"id": "each", "type": "loop", "loop_over": "state.tickets", "loop_step_ids": ids,
                   "concurrency": CONCURRENCY, "next_step_id": "check"}),
            json!({"id": "check", "type": "if_else", "output_key": "is_whole",
                   "if_condition": "len(state.send) == len(state.tickets) and state.send[-1].result == state.tickets[-1].id"}),
        ];
        steps.extend(body);
        // On PostgreSQL, the servers of one benchmark follow each other on one database.
        let workflow = synapse_base::ids::new_id("tickets");
        let schema = json!({"tickets": {"type": "list", "required": true}});
        let definition = json!({"name": workflow, "state_schema": schema, "result_key": "is_whole", "steps": steps});
        server.operation("create_orchestration", definition).await?;
        Ok(Self { server, workflow, _folder: folder })
    }

    /// Returns the time from the request that starts the run to the reply that says that it has completed.
    pub async fn run(&self, tickets: usize) -> Result<Duration> {
        let list: Vec<_> = (0..tickets).map(|id| json!({"id": id, "subject": "Refund"})).collect();
        let start = json!({"orchestration_id": self.workflow, "inputs": {"tickets": list}, "wait_seconds": 120});
        let started = Instant::now();
        let mut run = self.server.operation("run_orchestration", start).await?;
        while run["status"] == "running" {
            run = self.server.operation("get_run", json!({"run_id": run["run_id"], "wait_seconds": 120})).await?;
        }
        ensure!(run["status"] == "completed" && run["response"] == "True", "a run went wrong: {run}");
        Ok(started.elapsed())
    }
}
