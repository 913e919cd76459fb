//! A run's history as the original's events.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};
use synapse_base::Result;
use synapse_base::json::plain;
use synapse_base::words::shorten;
use synapse_operations::News;

use super::{Request, items, runs, text};

const PREVIEW_CHARS: usize = 500;

#[derive(Default)]
pub(super) struct Teller {
    is_chat: bool,
    /// The workflow's steps, for what history does not repeat.
    steps: Value,
    /// What has been announced and has not ended.
    begun: HashSet<String>,
    /// For each loop and parallel that has begun, the passes or branches announced.
    entered: HashMap<String, HashSet<u64>>,
    events: Vec<Value>,
}

/// Tells apart all that can be under way at once.
fn key(record: &Value) -> String {
    json!([record["workflow"], record["within"], record["step_id"], record["thread"]]).to_string()
}

impl Teller {
    pub(super) fn of_chat() -> Self {
        Self { is_chat: true, ..Self::default() }
    }

    pub(super) fn of_workflow(steps: Value) -> Self {
        Self { steps, ..Self::default() }
    }

    pub(super) async fn tell(&mut self, request: &Request, news: &News) -> Result<Vec<Value>> {
        let ended: Vec<_> = news.ended.iter().map(|record| json!(record)).collect();
        let under_way: Vec<_> = news.under_way.iter().map(|record| json!(record)).collect();
        ended.iter().for_each(|record| self.end(record));
        let has_ended = |record: &Value| {
            ended.iter().any(|ended| ended["started_at"] == record["started_at"] && key(ended) == key(record))
        };
        under_way.iter().filter(|record| !has_ended(record)).for_each(|record| self.begin(record));
        match &news.settled.as_ref().map(|settled| json!(settled)) {
            Some(turn) if self.is_chat => self.events.push(end_of_turn(turn)),
            Some(run) => self.events.extend(end_of_run(runs::whole(request, &run["run_id"]).await?)),
            None => {}
        }
        Ok(std::mem::take(&mut self.events))
    }

    fn step_of(&self, record: &Value) -> &Value {
        let own = items(&self.steps).find(|step| step["id"] == record["step_id"] && record["workflow"].is_null());
        own.unwrap_or(&Value::Null)
    }

    fn push(&mut self, kind: &str, record: &Value, fields: Value) {
        let mut event = json!({"type": kind});
        if !self.is_chat {
            (event["orch_step_id"], event["step_name"]) = (record["step_id"].clone(), record["step_name"].clone());
        }
        fields.as_object().into_iter().flatten().for_each(|(name, value)| event[name] = value.clone());
        self.events.push(event);
    }

    fn begin(&mut self, record: &Value) {
        if self.begun.contains(&key(record)) {
            return;
        }
        if record["agent"].is_null() {
            self.enter_container(record);
        } else {
            let mut step = record.clone();
            (step["agent"], step["thread"], step["tool"]) = Default::default();
            self.begin(&step);
        }
        self.begun.insert(key(record));
        match (&record["agent"], &record["tool"]) {
            (Value::Null, _) if self.is_chat => self.push("thinking", record, json!({"message": "Thinking."})),
            (Value::Null, _) => self.push("step_start", record, json!({"step_type": record["step_type"]})),
            (_, Value::Null) => {}
            (_, tool) => self.push("tool_execution", record, json!({"tool_name": tool, "args": record["arguments"]})),
        }
        if record["step_type"] == "parallel" && !self.is_chat {
            self.push("parallel_start", record, json!({"branch_count": self.branches_of(record)}));
        }
    }

    fn branches_of(&self, record: &Value) -> usize {
        items(&self.step_of(record)["parallel_branches"]).count()
    }

    /// History has a loop or a parallel only after its steps, so it is announced from the first of them.
    fn enter_container(&mut self, record: &Value) {
        let Some((innermost, outer)) = record["within"].as_array().and_then(|within| within.split_last()) else {
            return;
        };
        let mut container = json!({"step_id": innermost[0], "within": (!outer.is_empty()).then_some(outer), "workflow": record["workflow"]});
        let step = self.step_of(&container);
        if step.is_null() {
            return;
        }
        let total = step
            .get("loop_over")
            .or(step.get("loop_while_condition"))
            .is_none()
            .then(|| step["loop_count"].as_u64().unwrap_or(3));
        (container["step_name"], container["step_type"]) =
            (step.get("name").unwrap_or(&step["id"]).clone(), step["type"].clone());
        self.begin(&container);
        let position = innermost[1].as_u64().unwrap_or(1);
        if !self.entered.entry(key(&container)).or_default().insert(position) {
            return;
        }
        match text(&container["step_type"]) {
            "loop" => self.push("loop_iteration", &container, json!({"iteration": position, "total": total})),
            _ => self.push(
                "branch_start",
                &container,
                json!({"branch_index": position - 1, "branch_count": self.branches_of(&container)}),
            ),
        }
    }

    fn end(&mut self, record: &Value) {
        self.begin(record);
        self.begun.remove(&key(record));
        let (output, error) = (&record["output"], &record["error"]);
        let entered = self.entered.remove(&key(record)).unwrap_or_default();
        if let Some(tool) = record.get("tool") {
            let preview = shorten(&plain(if error.is_null() { output } else { error }), PREVIEW_CHARS);
            return self.push("tool_result", record, json!({"tool_name": tool, "preview": preview}));
        }
        if !record["agent"].is_null() && !output.is_null() {
            self.push("llm_thought", record, json!({"thought": output}));
        }
        if self.is_chat || !record["agent"].is_null() {
            return;
        }
        if let Some(warning) = record.get("warning") {
            self.push("step_warning", record, json!({"message": warning}));
        }
        if !error.is_null() {
            return self.push("step_error", record, json!({"error": error}));
        }
        let step = self.step_of(record);
        let (kind, fields) = match text(&record["step_type"]) {
            "end" => return self.push("orchestration_end", record, Value::Null),
            "if_else" => (
                "if_decision",
                json!({"condition": step["if_condition"], "result": plain(output), "decision": plain(output)}),
            ),
            "switch" => ("switch_decision", json!({"expression": step["switch_expression"], "value": plain(output)})),
            "evaluator" => (
                "routing_decision",
                json!({"decision": output, "reasoning": record["reasoning"], "target_step_id": step["route_map"][text(output)]}),
            ),
            "parallel" => ("parallel_complete", json!({"branch_count": self.branches_of(record)})),
            "merge" => (
                "merge_complete",
                json!({"input_count": items(&step["input_keys"]).count(), "strategy": step["merge_strategy"].as_str().unwrap_or("list")}),
            ),
            "loop" => ("loop_complete", json!({"iterations_completed": entered.iter().max().unwrap_or(&0)})),
            "transform" => ("transform_result", json!({"result": output})),
            _ => ("final", json!({"response": plain(output)})),
        };
        self.push(kind, record, fields);
        self.push("step_complete", record, json!({"duration_seconds": record["duration_seconds"]}));
    }
}

fn typed(kind: &str, mut event: Value) -> Value {
    event["type"] = kind.into();
    event
}

fn question_of(run: &Value) -> Value {
    let mut question = typed("human_input_required", run["human_input_required"].clone());
    (question["run_id"], question["orch_step_id"]) = (run["run_id"].clone(), question["step_id"].clone());
    question
}

fn end_of_turn(turn: &Value) -> Value {
    match text(&turn["status"]) {
        "completed" => {
            let mut response = typed("response", turn.clone());
            (response["content"], response["intent"]) = (turn["response"].clone(), "chat".into());
            response
        }
        "failed" => json!({"type": "error", "message": turn["error"]["message"]}),
        "paused" => question_of(turn),
        status => typed(status, turn.clone()),
    }
}

fn end_of_run(run: Value) -> Vec<Value> {
    if run["status"] == "paused" {
        return vec![question_of(&run)];
    }
    let [run_id, status, state, history] = ["run_id", "status", "shared_state", "step_history"].map(|key| &run[key]);
    let error = run
        .get("error")
        .map(|error| json!({"type": "orchestration_error", "run_id": run_id, "error": error["message"]}));
    let complete = json!({"type": "orchestration_complete", "run_id": run_id, "status": status, "final_state": state});
    let data = json!({"run_id": run_id, "status": status, "step_history": history, "shared_state": state});
    let last = json!({"type": "final", "response": text(&run["response"]), "intent": "orchestration", "data": data});
    error.into_iter().chain([complete, last]).collect()
}
