//! Delegates and teams.

use serde_json::{Value, json};

use super::{Office, agent_step, send};
use crate::support::{assert_says, each, say};

fn assign(member: &str, task: &str) -> (&'static str, Value) {
    ("assign", json!({"member": member, "task": task}))
}

#[tokio::test]
async fn members_work_side_by_side_and_their_questions_are_open_at_once() {
    let mut office = Office::open().await;
    let team = json!({"mode": "team", "task_budget": 2});
    office.hire(json!({"name": "Lead", "type": "delegate", "delegate_agent_ids": ["Clerk"], "team": team})).await;
    office.mcp.create("Flow", json!([agent_step("Lead")])).await;
    let run = office.mcp.start("Flow").await;
    let lead = office.model.next().await;
    assert_eq!(lead.tools(), ["assign", "wait"]);
    lead.call(&[assign("Clerk", "North"), assign("Clerk", "South"), assign("Clerk", "West"), ("wait", json!({}))]);

    // Neither is answered until both have asked.
    for member in [office.model.next().await, office.model.next().await] {
        let client = member.messages()[1]["content"].as_str().unwrap().to_owned();
        member.call(&[send(&client)]);
    }
    let held = office.waiting(&run).await;
    office.restart().await;
    assert_eq!(office.mcp.settled(&run).await["questions"].as_array().unwrap().len(), 2);
    office.mcp.refused("answer_run", json!({"run_id": run["run_id"], "answer": "yes"}), "invalid_answer").await;
    for item in &held {
        let is_north = item["context"]["arguments"]["to"] == "North";
        office.decide(item, is_north).await;
        if is_north {
            office.receive(json!({"to": "North"})).await;
        }
        office.model.next().await.say(if is_north { "Sent." } else { "Refused." });
    }
    let lead = office.model.next().await;
    assert_says(&lead.results()[2], "`task_budget` of 2 is used up");
    assert_eq!(each(&lead.results()[3]["result"], "result"), ["Sent.", "Refused."]);
    lead.say("One of two.");
    assert_eq!(office.mcp.settled(&run).await["response"], "One of two.");
    office.site.assert_no_more_calls().await;
}

#[tokio::test]
async fn a_delegate_with_no_list_has_every_agent_that_can_run_and_no_other() {
    let office = Office::open().await;
    office.mcp.create("Flow", json!([say("filed", None)])).await;
    office.hire(json!({"name": "Filer", "description": "Files things.", "type": "orchestrator", "orchestration_id": "Flow"})).await;
    office.mcp.call("create_agent", json!({"name": "Broken", "tools": ["gone"]})).await;
    office.hire(json!({"name": "Lead", "type": "delegate"})).await;
    let turn = office.tell("Lead", "File it.").await;
    let lead = office.model.next().await;
    assert_says(lead.prompt(), "## Your members\n- Clerk: \n- Filer: Files things.\n\n");
    let to = |agent: &str| ("delegate_to_agent", json!({"agent_id": agent, "task": "File it."}));
    lead.call(&[to("filer"), to("Lead")]);
    let lead = office.model.next().await;
    assert_eq!(lead.results()[0]["result"]["result"], "filed");
    assert_says(&lead.results()[1], "`Lead` is not a member");
    lead.say("Filed.");
    assert_eq!(office.mcp.settled(&turn).await["response"], "Filed.");
}
