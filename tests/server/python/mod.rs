//! Python in the child process.

mod isolation;
mod snippets;
mod steps;

use serde_json::{Value, json};

use crate::support::Mcp;

/// The step's output, or its error.
async fn run(mcp: &Mcp, code: &str) -> Result<Value, String> {
    let inputs = json!({"order": {"items": [{"price": 2}, {"price": 3.5}], "name": "Größe"}, "out": "before"});
    run_on(mcp, code, &inputs).await
}

async fn run_on(mcp: &Mcp, code: &str, inputs: &Value) -> Result<Value, String> {
    let step = json!({"id": "code", "type": "transform", "transform_code": code, "output_key": "out"});
    let id = &mcp.create(&synapse_base::ids::new_id("code"), json!([step])).await["id"];
    let run =
        mcp.settled(&mcp.call("run_orchestration", json!({"orchestration_id": id, "inputs": inputs})).await).await;
    run["error"]["message"].as_str().map_or(Ok(run["state"]["out"].clone()), |message| Err(message.into()))
}
