//! What an earlier version stored opens, whole.

pub mod schema_9;

use serde_json::json;

use crate::support::{Provider, Server, each};

pub const SCHEMA_4: &str = concat!(
    "CREATE TABLE migrations (version BIGINT PRIMARY KEY, applied_at BIGINT NOT NULL);",
    include_str!("../../../crates/store/migrations/0001_workflows.sql"),
    include_str!("../../../crates/store/migrations/0002_memory.sql"),
    include_str!("../../../crates/store/migrations/0003_tools.sql"),
    include_str!("../../../crates/store/migrations/0004_triggers.sql"),
    include_str!("../stored/schema_4.sql"),
);

const SCHEMA_8: &str = concat!(
    "CREATE TABLE migrations (version BIGINT PRIMARY KEY, applied_at BIGINT NOT NULL);",
    include_str!("../../../crates/store/migrations/0001_workflows.sql"),
    include_str!("../../../crates/store/migrations/0002_memory.sql"),
    include_str!("../../../crates/store/migrations/0003_tools.sql"),
    include_str!("../../../crates/store/migrations/0004_triggers.sql"),
    include_str!("../../../crates/store/migrations/0005_agents.sql"),
    include_str!("../../../crates/store/migrations/0006_knowledge.sql"),
    include_str!("../../../crates/store/migrations/0007_console.sql"),
    include_str!("../../../crates/store/migrations/0008_teams.sql"),
    include_str!("../stored/schema_8.sql"),
);

#[tokio::test]
async fn the_calls_that_a_server_of_schema_8_had_claimed_are_taken_up() {
    let provider = Provider::start().await;
    let server = Server::start_on(SCHEMA_8, &provider.settings()).await;
    let mcp = server.mcp().await;
    provider.next().await.say("thought");
    let runs = mcp.call("list_runs", json!({})).await["runs"].take();
    assert_eq!(mcp.settled(&runs[0]).await["questions"][0]["kind"], "unknown_outcome");
    assert_eq!(mcp.settled(&runs[1]).await["steps"][0]["output"], "thought");
}

#[tokio::test]
async fn the_tools_schedules_and_paused_runs_of_schema_4_go_on() {
    let server = Server::start_on(SCHEMA_4, &[("SYNAPSE_SECRET_KEY", &"1".repeat(64))]).await;
    let mcp = server.mcp().await;
    let tool = &mcp.call("list_tools", json!({})).await["tools"][0];
    assert_eq!((&tool["url"], &tool["version"]), (&json!("https://api.example.com/v2"), &json!(2)));
    let schedule = mcp.call("update_schedule", json!({"schedule_id": "Mondays", "enabled": true})).await;
    assert_eq!((&schedule["timezone"], &schedule["target_type"]), (&json!("Europe/Oslo"), &json!("orchestration")));
    assert_eq!(schedule["warnings"], json!(null), "its tool's variable still opens");
    mcp.refused("delete_custom_tool", json!({"name": "send"}), "in_use").await;

    let run = mcp.settled(&mcp.call("list_waiting", json!({})).await["items"][0]).await;
    assert_eq!(mcp.answer(&run, json!("no")).await["response"], "Done: stored");
    assert_eq!(each(&mcp.settled(&run).await["steps"], "step_id"), ["ask", "ask", "each", "done"]);
}
