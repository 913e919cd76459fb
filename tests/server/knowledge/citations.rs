//! An agent that answers from its knowledge.

use serde_json::json;

use super::{BASE, file, files};
use crate::agents::{Office, agent_step};
use crate::rest::post;
use crate::support::{approval, assert_says, each};

async fn with_handbook() -> Office {
    let office = Office::open().await;
    office.mcp.new_base(BASE).await;
    office.mcp.new_base("Payroll").await;
    office
        .mcp
        .call("add_document", file("rules.pdf", &files::pdf(&["Offices close early.", "Leave is sixteen weeks."])))
        .await;
    office.mcp.call("add_document", json!({"kb": "Payroll", "name": "pay", "text": "Leave pay is secret."})).await;
    office.change_clerk(json!({"knowledge": [BASE]})).await;
    office
}

#[tokio::test]
async fn a_label_leads_to_its_page_within_its_turn_and_across_a_restart() {
    let mut office = with_handbook().await;
    let turn = office.tell("Clerk", "How long is leave?").await;
    office.model.next().await.call(&[("search_knowledge", json!({"query": "leave", "kb": "Payroll"}))]);
    let request = office.model.next().await;
    let passage =
        json!({"label": "K1", "document": "rules.pdf", "location": "page 2", "text": "Leave is sixteen weeks."});
    let result = &request.results()[0];
    assert_eq!((&result["untrusted"], &result["result"]["passages"]), (&json!(true), &json!([passage])));
    office.restart().await;
    office.model.next().await.call(&[("search_knowledge", json!({"query": "offices close leave"}))]);
    let request = office.model.next().await;
    assert_eq!(each(&request.results()[0]["result"]["passages"], "label"), ["K2", "K1"]);
    request.say("Sixteen weeks [K1, K7]. K2 is a mountain.");
    office.mcp.settled(&turn).await;
    let answer = office.server.cli_json(&["call", "get_chat", &json!({"session_id": turn["session_id"]}).to_string()]);
    assert_eq!((each(&answer["citations"], "label"), &answer["unresolved_citations"]), (vec!["K1"], &json!(["K7"])));
    assert_eq!(
        (&answer["citations"][0]["document"], &answer["citations"][0]["page"]),
        (&json!("rules.pdf"), &json!(2))
    );

    let again = json!({"agent": "Clerk", "message": "Sure?", "session_id": turn["session_id"]});
    let (answer, sent) = office.exchange(again, "Yes [K1].").await;
    assert_eq!((&answer["citations"], &answer["unresolved_citations"]), (&json!([]), &json!(["K1"])));
    let earlier = json!(sent[1..]).to_string();
    assert!(earlier.contains("Sixteen weeks.") && !earlier.contains("K1"), "{earlier}");
}

#[tokio::test]
async fn a_chat_over_rest_cites_too_and_a_failed_search_goes_back_to_the_model() {
    let office = with_handbook().await;
    let model = async {
        let calls = [json!({"query": "leave", "filters": "{"}), json!({"query": "leave"})];
        office.model.next().await.call(&calls.map(|arguments| ("search_knowledge", arguments)));
        let request = office.model.next().await;
        assert_says(&request.results()[0]["error"], "bad_json");
        request.say("Sixteen weeks [K1].");
    };
    let ((_, answer), ()) = tokio::join!(post(&office.server, "/chat", json!({"message": "Leave?"})), model);
    assert_eq!((each(&answer["citations"], "location"), &answer["unresolved_citations"]), (vec!["page 2"], &json!([])));

    office.server.cli(&["knowledge", "off", BASE]);
    assert_says(office.mcp.refused("chat_with_agent", json!({"message": "Leave?"}), "not_runnable").await, "inactive");
}

#[tokio::test]
async fn a_run_warns_of_a_label_that_no_search_gave() {
    let office = with_handbook().await;
    office.mcp.create("Ask", json!([agent_step("Clerk")])).await;
    let run = office.mcp.start("Ask").await;
    office.model.next().await.say("Sixteen weeks [K1].");
    let without_a_search = office.mcp.settled(&run).await;
    assert_eq!(without_a_search["unresolved_citations"], json!(["K1"]));
    assert_eq!(without_a_search["warning"], "Step `work` cites `K1`, which no search returned.");

    // The person who approves a draft hears of it too.
    let mut draft = agent_step("Clerk");
    draft["next_step_id"] = "check".into();
    office.mcp.create("Draft", json!([draft, approval("check", None)])).await;
    let run = office.mcp.start("Draft").await;
    office.model.next().await.call(&[("search_knowledge", json!({"query": "leave"}))]);
    office.model.next().await.say("Sixteen weeks [K1], all paid [K2].");
    assert_eq!(office.mcp.settled(&run).await["warning"], "Step `work` cites `K2`, which no search returned.");
}
