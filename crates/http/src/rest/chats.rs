//! `/chat`.

use axum::Json;
use axum::response::Response;
use serde_json::{Value, json};
use synapse_base::{Result, refuse};

use super::events::Teller;
use super::{Reply, Request, items, streams, text};

async fn start(request: &Request) -> Result<Value> {
    let mut arguments = request.fields(&["message", "agent", "session_id", "images", "user_id", "customer_id"])?;
    if items(&arguments["images"].take()).next().is_some() {
        refuse!(InvalidArguments, "This server sends no `images` to models. Leave them out.");
    }
    arguments["wait_seconds"] = 0.into();
    request.call("chat_with_agent", arguments).await
}

pub(super) async fn chat(request: Request) -> Reply {
    let mut turn = request.settled(&start(&request).await?["run_id"]).await?;
    if turn["status"] == "failed" {
        refuse!(BackendFailed, "{} (Run {}.)", text(&turn["error"]["message"]), text(&turn["run_id"]));
    }
    turn["response"] = text(&turn["response"]).into();
    Ok(Json(turn))
}

fn opening(turn: &Value) -> Vec<Value> {
    let [session_id, agent_id, agent_name, run_id] =
        ["session_id", "agent_id", "agent_name", "run_id"].map(|key| &turn[key]);
    let session = json!({"type": "session", "session_id": session_id, "agent_id": agent_id, "agent_name": agent_name, "run_id": run_id});
    vec![session, json!({"type": "status", "message": "Working on it."})]
}

pub(super) async fn chat_stream(request: Request) -> Result<Response> {
    let turn = start(&request).await?;
    let following = request.follow(&turn["run_id"], false).await?;
    Ok(streams::of(request, turn["run_id"].clone(), opening(&turn), following, Teller::of_chat()))
}

pub(super) async fn approve(request: Request) -> Result<Response> {
    let mut arguments = request.fields(&["approve", "reason", "approval_id", "agent"])?;
    (arguments["session_id"], arguments["wait_seconds"]) = (request.id.as_str().into(), 0.into());
    let before = request.call("get_chat", json!({"session_id": request.id})).await?;
    let following = request.follow(&before["run_id"], true).await?;
    let turn = request.call("answer_tool_approval", arguments).await?;
    Ok(streams::of(request, turn["run_id"].clone(), opening(&turn), following, Teller::of_chat()))
}

pub(super) async fn cancel(request: Request) -> Reply {
    request.call("cancel_chat", json!({"session_id": request.id})).await.map(Json)
}
