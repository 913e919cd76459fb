//! A yes that names no question and is sent twice passes one question, by every transport.

use reqwest::Method;
use serde_json::{Value, json};

use crate::agents::{Office, send};
use crate::support::{Mcp, Output, Server, approval, assert_says, llm};
use crate::tools::call;

async fn with_three_approvals() -> (Server, Mcp) {
    let server = Server::start().await;
    let mcp = server.mcp().await;
    mcp.create("Pay", json!([approval("a", Some("b")), approval("b", Some("c")), approval("c", None)])).await;
    (server, mcp)
}

fn answer_to(run: &Value, answer: impl Into<Value>) -> Value {
    json!({"run_id": run["run_id"], "answer": answer.into()})
}

async fn open_step(mcp: &Mcp, run: &Value) -> Value {
    mcp.settled(run).await["questions"][0]["step_id"].take()
}

#[tokio::test]
async fn a_repeated_yes_is_refused_by_every_transport_with_the_id_that_would_do() {
    let (server, mcp) = with_three_approvals().await;
    let run = mcp.call("answer_run", answer_to(&mcp.run("Pay").await, "yes")).await;
    let id = run["questions"][0]["id"].as_str().unwrap();
    for yes in [json!("yes"), json!(" Yes."), json!({"approve": true, "reason": ""}), json!(r#"{"approve": "true"}"#)] {
        let refusal = mcp.refused("answer_run", answer_to(&run, yes), "already_answered").await;
        assert_says(&refusal, id);
        assert_says(&refusal, "May I?");
    }
    for route in ["resume", "resume/stream"] {
        let path = format!("/api/v1/orchestrations/runs/{}/{route}", run["run_id"].as_str().unwrap());
        let request = server.http(Method::POST, &path).bearer_auth(&server.key).json(&json!({"response": "yes"}));
        let response = request.send().await.unwrap();
        assert_eq!(response.status(), 409, "{route}");
        assert_says(response.text().await.unwrap(), id);
    }
    let arguments = answer_to(&run, "yes").to_string();
    assert_says(Output::of(&mut server.command(&["call", "answer_run", &arguments]), "").stderr, id);
    assert_eq!(open_step(&mcp, &run).await, "b");

    mcp.answer(&run, json!("yes")).await;
    mcp.refused("answer_run", answer_to(&run, "yes"), "already_answered").await;
    assert_eq!(open_step(&mcp, &run).await, "c");
}

#[tokio::test]
async fn of_many_yeses_at_once_one_is_taken() {
    let (server, mcp) = with_three_approvals().await;
    for _ in 0..5 {
        let run = mcp.run("Pay").await;
        let yeses = (0..30).map(|_| server.operation(&server.key, "answer_run", answer_to(&run, "yes")));
        let replies = futures::future::join_all(yeses).await;
        assert_eq!(replies.iter().filter(|(status, _)| *status == 200).count(), 1);
        assert_eq!(open_step(&mcp, &run).await, "b");
    }
}

#[tokio::test]
async fn another_caller_another_answer_and_a_later_yes_need_no_id() {
    let (mut server, mcp) = with_three_approvals().await;
    let run = mcp.call("answer_run", answer_to(&mcp.run("Pay").await, "yes")).await;
    server.mcp_as("approver").await.call("answer_run", answer_to(&run, "yes")).await;
    mcp.refused("answer_run", answer_to(&run, "yes"), "already_answered").await;
    mcp.call("answer_run", answer_to(&run, json!({"approve": true, "reason": "This one too."}))).await;

    let run = mcp.call("answer_run", answer_to(&mcp.run("Pay").await, "yes")).await;
    server.stop_and_write(|tx| async move {
        tx.execute(synapse_store::install_sql!("UPDATE questions SET closed_at = closed_at - 120000")).await
    });
    let mcp = server.kill_and_restart().await;
    mcp.call("answer_run", answer_to(&run, "yes")).await;
    assert_eq!(mcp.call("answer_run", answer_to(&run, "no")).await["status"], "completed");
}

#[tokio::test]
async fn forms_and_model_questions_take_the_same_answer_in_turn_but_not_an_approval_s_yes() {
    let server = Server::start().await;
    let mcp = server.mcp().await;
    let form = |id: &str, next: &str| json!({"id": id, "type": "human", "next_step_id": next});
    let steps = json!([
        llm("a", Some("b")),
        llm("b", Some("c")),
        form("c", "d"),
        form("d", "e"),
        approval("e", Some("f")),
        llm("f", None)
    ]);
    mcp.create("Mixed", steps).await;
    let run = mcp.run("Mixed").await;
    for tool in ["answer_model", "answer_model", "answer_run", "answer_run"] {
        mcp.call(tool, answer_to(&run, "yes")).await;
    }
    mcp.refused("answer_run", answer_to(&run, "yes"), "already_answered").await;
    mcp.answer(&mcp.settled(&run).await, json!("yes")).await;
    mcp.refused("answer_model", answer_to(&run, "yes"), "already_answered").await;
}

#[tokio::test]
async fn a_repeated_yes_does_not_pass_an_agent_s_next_call() {
    let office = Office::open().await;
    let daily = json!({"name": "Daily", "target_type": "agent", "target_id": "Clerk", "prompt": "Write.", "interval_value": 1, "interval_unit": "days"});
    office.mcp.call("create_schedule", daily).await;
    for is_scheduled in [false, true] {
        let turn = if is_scheduled {
            office.server.cli_json(&["call", "run_schedule", r#"{"schedule_id": "Daily"}"#])
        } else {
            office.tell("Clerk", "Write.").await
        };
        let mut yes =
            if is_scheduled { json!({"schedule_id": "Daily"}) } else { json!({"session_id": turn["session_id"]}) };
        (yes["approve"], yes["wait_seconds"]) = (true.into(), 0.into());
        office.model.next().await.call(&[send("A")]);
        office.waiting(&turn).await;
        office.mcp.call("answer_tool_approval", yes.clone()).await;
        office.receive(json!({"to": "A"})).await;
        office.model.next().await.call(&[send("B")]);
        let id = office.mcp.settled(&turn).await["questions"][0]["id"].take();

        let refusal = office.mcp.refused("answer_tool_approval", yes.clone(), "already_answered").await;
        assert_says(refusal, &format!("`approval_id` `{}`", id.as_str().unwrap()));
        office.mcp.refused("answer_run", answer_to(&turn, "yes"), "already_answered").await;
        office.site.assert_no_more_calls().await;
        yes["approval_id"] = id;
        office.mcp.call("answer_tool_approval", yes).await;
        office.receive(json!({"to": "B"})).await;
        office.model.next().await.say("Both are sent.");
    }
}

#[tokio::test]
async fn a_repeated_try_again_does_not_send_a_write_a_third_time() {
    let mut office = Office::open().await;
    office.mcp.create("Send", json!([call("send", json!({"to": "A"}), None)])).await;
    let run = office.mcp.start("Send").await;
    let again = json!({"run_id": run["run_id"], "answer": "try_again", "wait_seconds": 0});
    let _cut_off = office.site.next().await;
    office.restart().await;
    office.waiting(&run).await;
    office.mcp.call("answer_run", again.clone()).await;
    let _cut_off_too = office.site.next().await;
    office.restart().await;
    office.waiting(&run).await;

    office.mcp.refused("answer_run", again, "already_answered").await;
    office.site.assert_no_more_calls().await;
    assert_eq!(office.mcp.call("answer_run", answer_to(&run, "happened")).await["status"], "completed");
}
