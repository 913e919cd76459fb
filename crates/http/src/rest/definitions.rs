//! `/agents`, `/orchestrations`, `/schedules` and `/api/import`.

use axum::Json;
use serde_json::{Value, json};
use synapse_base::json::plain;
use synapse_base::refuse;
use synapse_base::words::quote;

use super::{Reply, Request, items, text};

fn agent_in_short(agent: &Value) -> Value {
    let [id, name, kind, description] = ["id", "name", "type", "description"].map(|key| &agent[key]);
    json!({"id": id, "name": name, "type": kind, "model": text(&agent["model"]), "capabilities": [], "description": description})
}

pub(super) async fn agents(request: Request) -> Reply {
    Ok(Json(request.call_for_all("list_agents", json!({}), "agents").await?.iter().map(agent_in_short).collect()))
}

pub(super) async fn agent(request: Request) -> Reply {
    Ok(Json(agent_in_short(&request.call("get_agent", json!({"agent_id": request.id})).await?)))
}

pub(super) async fn workflows(request: Request) -> Reply {
    Ok(Json(request.call_for_all("list_orchestrations", json!({}), "orchestrations").await?.into()))
}

pub(super) async fn workflow(request: Request) -> Reply {
    let mut workflow = request.call("get_orchestration", json!({"orchestration_id": request.id})).await?;
    for step in workflow["steps"].as_array_mut().into_iter().flatten() {
        (step["label"], step["agent_id"]) = (text(&step["name"]).into(), text(&step["agent_id"]).into());
    }
    Ok(Json(workflow))
}

pub(super) async fn schedules(request: Request) -> Reply {
    Ok(Json(request.call_for_all("list_schedules", json!({}), "schedules").await?.into()))
}

pub(super) async fn schedule(request: Request) -> Reply {
    request.call("get_schedule", json!({"schedule_id": request.id})).await.map(Json)
}

/// Without what the server fills in, so that a schedule that was read can be sent back.
fn settings(request: &Request) -> Value {
    const FILLED_IN: &[&str] =
        &["id", "created_at", "created_by", "last_run_at", "next_run_at", "next_times", "recent_firings", "warnings"];
    request.given.clone().into_iter().filter(|(name, _)| !FILLED_IN.contains(&name.as_str())).collect()
}

pub(super) async fn create_schedule(request: Request) -> Reply {
    request.call("create_schedule", settings(&request)).await.map(Json)
}

pub(super) async fn update_schedule(request: Request) -> Reply {
    let mut arguments = settings(&request);
    arguments["schedule_id"] = request.id.as_str().into();
    request.call("update_schedule", arguments).await.map(Json)
}

pub(super) async fn delete_schedule(request: Request) -> Reply {
    request.delete("delete_schedule", json!({"schedule_id": request.id})).await
}

pub(super) async fn run_schedule(request: Request) -> Reply {
    request.call("run_schedule", json!({"schedule_id": request.id})).await.map(Json)
}

/// Each list of a bundle, the field that picks from it, and what it picks by.
const SELECTIONS: [(&str, &str, &str); 4] = [
    ("orchestrations", "selected_orchestration_ids", "id"),
    ("agents", "selected_agent_ids", "id"),
    ("mcp_servers", "selected_mcp_server_names", "name"),
    ("custom_tools", "selected_custom_tool_names", "name"),
];

/// For each list, the fields that hold its secrets by name, and where in an entry they go.
const SECRETS: [(&str, &str, &str); 3] = [
    ("mcp_servers", "mcp_secrets", "env"),
    ("mcp_servers", "mcp_tokens", "token"),
    ("custom_tools", "tool_secrets", "headers"),
];

pub(super) async fn import(request: Request) -> Reply {
    let names: Vec<_> = SELECTIONS.iter().chain(&SECRETS).map(|(_, field, _)| *field).chain(["bundle"]).collect();
    let given = request.fields(&names)?;
    let mut bundle = json!({"synapse_export": given["bundle"]["synapse_export"], "skills": given["bundle"]["skills"]});
    for (list, field, by) in SELECTIONS {
        let is_picked = |entry: &&Value| entry.is_object() && items(&given[field]).any(|picked| *picked == entry[by]);
        let is_there = |picked: &&Value| items(&given["bundle"][list]).any(|entry| entry[by] == **picked);
        if let Some(absent) = items(&given[field]).find(|picked| !is_there(picked)) {
            refuse!(
                InvalidBundle,
                "`{field}` has {}, which is not in the bundle. Nothing was imported.",
                quote(&plain(absent))
            );
        }
        bundle[list] = items(&given["bundle"][list]).filter(is_picked).cloned().collect();
    }
    for (list, field, place) in SECRETS {
        for entry in bundle[list].as_array_mut().into_iter().flatten() {
            match (&given[field][text(&entry["name"])], entry[place].as_object_mut()) {
                (Value::Null, _) => {}
                (Value::Object(secrets), Some(blanks)) => blanks.extend(secrets.clone()),
                (secret, _) => entry[place] = secret.clone(),
            }
        }
    }
    let imported = request.call("import_bundle", json!({"bundle": bundle})).await?;
    let results = |key: &str| -> Value {
        let result = |one: &Value| if one.is_object() { one.clone() } else { json!({"name": one}) };
        items(&imported[key])
            .map(result)
            .map(|mut one| {
                one["status"] = "imported".into();
                one
            })
            .collect()
    };
    let results = json!({"orchestrations": results("orchestrations"), "agents": results("agents"), "mcp_servers": results("apps"), "custom_tools": results("tools")});
    Ok(Json(json!({"status": "success", "results": results, "warnings": imported["warnings"]})))
}
