//! Schedules are checked against their workflows in few statements.

use serde_json::json;

use super::{call, counting_statements_of_a_read};
use crate::support::{Server, say};

const SCHEDULES: u64 = 50;

#[tokio::test]
async fn a_schedule_costs_no_statement_of_its_own() {
    let server = Server::start().await;
    let mcp = server.mcp().await;
    for n in 0..SCHEDULES {
        let name = format!("Flow {n}");
        mcp.create(&name, json!([say("a", None)])).await;
        call(&server, "create_schedule", json!({"name": name, "target_id": name, "cron_expression": "0 0 1 7 *"}))
            .await;
    }
    for operation in ["list_schedules", "get_status"] {
        let read = async || call(&server, operation, json!({})).await;
        let (_, statements) = counting_statements_of_a_read(&server, read).await;
        assert!(statements < SCHEDULES, "{operation} took {statements} statements");
    }
}
