//! `/orchestrations/…/run` and `/orchestrations/runs`.

use axum::Json;
use axum::response::Response;
use serde_json::{Value, json};
use synapse_base::json::plain;
use synapse_base::{Code, Result};

use super::events::Teller;
use super::{Reply, Request, items, streams, text};

async fn start(request: &Request) -> Result<Value> {
    let given = request.fields(&["message", "initial_state"])?;
    let arguments = json!({"orchestration_id": request.id, "message": given["message"], "inputs": given["initial_state"], "wait_seconds": 0});
    request.call("run_orchestration", arguments).await
}

async fn answer(request: &Request) -> Result<Value> {
    let given = request.fields(&["response", "question_id"])?;
    let run = request.call("get_run", json!({"run_id": request.id})).await?;
    let named = items(&run["questions"]).find(|question| question["id"] == given["question_id"]);
    let tool = named.unwrap_or(&run["human_input_required"])["tool"].as_str().unwrap_or("answer_run");
    let answer = given.get("response").filter(|answer| !answer.is_null()).cloned().unwrap_or("".into());
    request
        .call(
            tool,
            json!({"run_id": request.id, "answer": answer, "question_id": given["question_id"], "wait_seconds": 0}),
        )
        .await
}

pub(super) async fn run(request: Request) -> Reply {
    let run = request.settled(&start(&request).await?["run_id"]).await?;
    whole(&request, &run["run_id"]).await.map(Json)
}

pub(super) async fn resume(request: Request) -> Reply {
    let run = request.settled(&answer(&request).await?["run_id"]).await?;
    whole(&request, &run["run_id"]).await.map(Json)
}

pub(super) async fn get(request: Request) -> Reply {
    whole(&request, &request.id.as_str().into()).await.map(Json)
}

pub(super) async fn cancel(request: Request) -> Reply {
    request.call("cancel_run", json!({"run_id": request.id})).await.map(Json)
}

pub(super) async fn list(request: Request) -> Reply {
    Ok(Json(request.call("list_runs", request.given.clone().into()).await?["runs"].take()))
}

pub(super) async fn whole(request: &Request, run_id: &Value) -> Result<Value> {
    let mut run = request.call("get_run", json!({"run_id": run_id, "include_steps": true})).await?;
    let Some(fields) = run.as_object_mut() else { return Ok(run) };
    let [mut history, cursor, state, ..] =
        ["steps", "next_cursor", "state", "calls", "next"].map(|key| fields.shift_remove(key).unwrap_or_default());
    if let (Some(history), false) = (history.as_array_mut(), cursor.is_null()) {
        history.extend(request.call_for_all("get_run", json!({"run_id": run_id, "cursor": cursor}), "steps").await?);
    }
    for step in history.as_array_mut().into_iter().flatten() {
        step["output_key"] = step["output_key"].take();
    }
    if run["status"] == "failed" {
        run["response"] = run["error"]["message"].clone();
    }
    if let Some(question) = run.get_mut("human_input_required") {
        let is_filled = |value: &&Value| !value.is_null() && *value != "";
        let first_input = question["context"].as_object().and_then(|context| context.values().find(is_filled));
        let last_output = || items(&history).map(|step| &step["output"]).filter(is_filled).last();
        question["agent_context"] = first_input.or_else(last_output).map(plain).into();
    }
    (run["shared_state"], run["step_history"]) = (state, history);
    Ok(run)
}

async fn teller(request: &Request, run: &Value) -> Result<Teller> {
    let version = json!({"orchestration_id": run["orchestration_id"], "version": run["orchestration_version"]});
    match request.call("get_orchestration", version).await {
        Ok(mut workflow) => Ok(Teller::of_workflow(workflow["steps"].take())),
        // It was deleted since, or the run is a turn of a chat.
        Err(error) if error.code == Code::NotFound => Ok(Teller::of_workflow(Value::Null)),
        Err(error) => Err(error),
    }
}

fn opening(run: &Value) -> Vec<Value> {
    let [run_id, id, name] = ["run_id", "orchestration_id", "orchestration_name"].map(|key| text(&run[key]));
    vec![json!({"type": "orchestration_start", "run_id": run_id, "orchestration_id": id, "orchestration_name": name})]
}

async fn stream_from_start(request: Request, run: Value) -> Result<Response> {
    let (following, teller) = (request.follow(&run["run_id"], false).await?, teller(&request, &run).await?);
    Ok(streams::of(request, run["run_id"].clone(), opening(&run), following, teller))
}

pub(super) async fn run_stream(request: Request) -> Result<Response> {
    let run = start(&request).await?;
    stream_from_start(request, run).await
}

pub(super) async fn events_stream(request: Request) -> Result<Response> {
    let run = request.call("get_run", json!({"run_id": request.id})).await?;
    stream_from_start(request, run).await
}

pub(super) async fn resume_stream(request: Request) -> Result<Response> {
    let following = request.follow(&request.id.as_str().into(), true).await?;
    let run = answer(&request).await?;
    let teller = teller(&request, &run).await?;
    Ok(streams::of(request, run["run_id"].clone(), Vec::new(), following, teller))
}

/// Those so far.
pub(super) async fn events(request: Request) -> Reply {
    let run = request.call("get_run", json!({"run_id": request.id})).await?;
    let (mut following, mut teller) = (request.follow(&run["run_id"], false).await?, teller(&request, &run).await?);
    let mut events = opening(&run);
    while let Some(news) = following.next().await? {
        events.extend(teller.tell(&request, &news).await?);
        if news.is_all_so_far {
            break;
        }
    }
    Ok(Json(json!({"run_id": request.id, "events": events})))
}
