//! Waiting, for someone with many questions to answer.

use serde_json::{Value, json};

use super::{NO, Visitor, YES, all_words_in, form_in, link_in, location, path_of, words_in};
use crate::support::{Mcp, Server, approval, approval_of_each, assert_says, each, llm};

const TOGETHER: &str = "form[action='/do/decide_together']";

fn prompts(page: &str) -> Vec<String> {
    all_words_in(page, ".prompt")
}

fn asking(prompt: &str) -> Value {
    json!({"id": "ask", "type": "human", "approval": true, "human_prompt": prompt})
}

async fn open_questions(mcp: &Mcp, run: &Value) -> Vec<String> {
    let run = mcp.call("get_run", json!({"run_id": run["run_id"], "wait_seconds": 60})).await;
    run.get("questions").map_or(Vec::new(), |open| each(open, "id").into_iter().map(String::from).collect())
}

fn ticking<'a>(ids: &'a [String], button: (&'a str, &'a str)) -> Vec<(&'a str, &'a str)> {
    ids.iter().map(|id| ("many/questions", id.as_str())).chain([button]).collect()
}

#[tokio::test]
async fn questions_are_counted_filtered_and_listed_by_their_own_age() {
    let server = Server::start().await;
    let mcp = server.mcp().await;
    mcp.create("Leave", json!([approval("first", Some("ask")), asking("Is 100% of \"Østby\" away?")])).await;
    mcp.create("Invoices", approval_of_each(25, json!({}))).await;
    let oldest_run = mcp.run("Leave").await;
    mcp.run("Invoices").await;
    mcp.answer(&oldest_run, json!("yes")).await;
    mcp.call("run_orchestration", json!({"orchestration_id": "Leave", "dry_run": true})).await;

    let operator = Visitor::operator(&server).await;
    let page = operator.read("/").await;
    assert_eq!(words_in(&page, "title"), "(26) Waiting · Synapse");
    assert_eq!(all_words_in(&page, "#filters a"), ["All 26", "Invoices 25", "Leave 1"]);
    let rest = operator.read(&link_in(&page, "Next page").unwrap()).await;
    let mut expected = Vec::from_iter((1..=25).map(|item| format!("Pay item {item}?")));
    expected.push("Is 100% of \"Østby\" away?".into());
    assert_eq!([prompts(&page), prompts(&rest)].concat(), expected);
    assert_eq!(link_in(&rest, "Next page"), None);

    let of_leave = link_in(&page, "Leave 1").unwrap();
    for path in [&of_leave, "/?query=%25", "/?query=OF+%22%C3%B8stby"] {
        let page = operator.read(path).await;
        assert_eq!(prompts(&page), expected[25..], "{path}");
        assert_eq!(words_in(&page, "#count"), "1 question of 26, the oldest first");
    }
    assert_says(words_in(&operator.read(&format!("{of_leave}&query=item")).await, ".empty"), "Show all 26");
    assert_eq!(operator.get("/?cursor=x").await.status(), 422);
    assert_eq!(location(&operator.send(&of_leave, "answer_run", &[YES]).await), of_leave, "the filter stays");
}

#[tokio::test]
async fn one_decision_reaches_only_the_items_that_were_ticked_and_are_still_open() {
    let server = Server::start().await;
    let mcp = server.mcp().await;
    mcp.create("Invoices", approval_of_each(6, json!({}))).await;
    let run = mcp.run("Invoices").await;
    let ids = open_questions(&mcp, &run).await;
    let approver = Visitor::with_role(&server, "approver").await;
    let address = link_in(&approver.read("/").await, "Decide on them together").unwrap();
    let page = approver.read(&address).await;
    assert_eq!(prompts(&page).len(), 6);
    let send = async |typed: &[(&str, &str)]| approver.send_from(&page, "", TOGETHER, typed).await;

    assert_eq!(send(&[YES]).await.status(), 422, "nothing is ticked at first");
    assert_eq!(send(&ticking(&ids, ("optional/answer/reason", "Fine"))).await.status(), 422, "no button was pressed");
    assert_eq!(location(&send(&ticking(&ids[..2], YES)).await), "/");
    assert_eq!(open_questions(&mcp, &run).await, ids[2..]);

    let partly = send(&ticking(&ids[1..4], NO)).await.text().await.unwrap();
    assert_says(words_in(&partly, ".warning"), "taken for 2 of the 3");
    assert_eq!(send(&ticking(&ids[..4], YES)).await.status(), 409);
    assert_eq!(open_questions(&mcp, &run).await, ids[4..]);

    let log = server.cli_json(&["call", "list_audit_log", r#"{"action": "answer_run"}"#]);
    let decisions = log["items"].as_array().unwrap().iter().rev().map(|entry| &entry["metadata"]["target"]);
    let decisions = Vec::from_iter(decisions.map(|target| json!([target["question_id"], target["approved"]])));
    assert_eq!(json!(decisions), json!([[ids[0], true], [ids[1], true], [ids[2], false], [ids[3], false]]));
}

#[tokio::test]
async fn a_long_loop_is_decided_a_page_at_a_time_and_a_form_is_never_decided_together() {
    let server = Server::start().await;
    let mcp = server.mcp().await;
    let operator = Visitor::operator(&server).await;
    mcp.create("Forms", approval_of_each(2, json!({"human_fields": [{"name": "account", "required": true}]}))).await;
    let forms = mcp.run("Forms").await;
    assert_eq!(link_in(&operator.read("/").await, "Decide on them together"), None);

    mcp.create("Long", approval_of_each(130, json!({}))).await;
    let long = mcp.run("Long").await;
    let page = operator.read(&link_in(&operator.read("/").await, "Decide on them together").unwrap()).await;
    assert_says(words_in(&page, ".lead"), "the first 100 of 130");
    assert_eq!(prompts(&page).len(), 100);

    let of_forms = open_questions(&mcp, &forms).await;
    let run_id = forms["run_id"].to_string();
    let typed = [ticking(&of_forms, NO), vec![("json/run_id", run_id.as_str())]].concat();
    assert_eq!(operator.send_from(&page, "", TOGETHER, &typed).await.status(), 422);
    assert_eq!(operator.send_from(&page, "", TOGETHER, &ticking(&of_forms, YES)).await.status(), 409, "another run's");
    assert_eq!(open_questions(&mcp, &forms).await.len(), 2);
    assert_says(operator.read(&format!("/runs/{}", long["run_id"].as_str().unwrap())).await, "Pay item 1?");
}

#[tokio::test]
async fn whoever_started_a_run_is_offered_no_answer_that_is_for_another_and_cannot_give_one_together() {
    let server = Server::start().await;
    let mcp = server.mcp().await;
    mcp.create("Invoices", approval_of_each(2, json!({"other_approver": true}))).await;
    let run = server.cli_json(&["call", "run_orchestration", r#"{"orchestration_id": "Invoices"}"#]);
    let ids = open_questions(&mcp, &run).await;
    let (starter, other) = (Visitor::operator(&server).await, Visitor::with_role(&server, "approver").await);
    let together = link_in(&other.read("/").await, "Decide on them together").unwrap();
    for path in ["/", &format!("/runs/{}", run["run_id"].as_str().unwrap())] {
        let page = starter.read(path).await;
        assert_says(words_in(&page, ".question .warning"), "waits for another approver");
        assert!(all_words_in(&page, ".question form").is_empty(), "{path}");
    }
    assert_says(starter.read(&together).await, "Nothing here is yours to decide");

    let page = other.read(&together).await;
    let token = form_in(&starter.read("/").await, "form.who").1.remove(0).1;
    let typed = [ticking(&ids, YES), vec![("_token", token.as_str())]].concat();
    assert_eq!(starter.send_from(&page, "", TOGETHER, &typed).await.status(), 403);
    assert_eq!(open_questions(&mcp, &run).await, ids);
    location(&other.send_from(&page, "", TOGETHER, &ticking(&ids, YES)).await);
    assert_eq!(mcp.settled(&run).await["status"], "completed");
}

#[tokio::test]
async fn a_link_offers_the_draft_as_its_sender_corrected_it() {
    let server = Server::start().await;
    let mcp = server.mcp().await;
    let mut ask = approval("ask", Some("send"));
    ask["input_keys"] = json!(["draft"]);
    let send = json!({"id": "send", "type": "print", "print_content": "{{ state.draft }}"});
    mcp.create("Reply", json!([llm("draft", Some("ask")), ask, send])).await;
    let run = mcp.run("Reply").await;
    mcp.call("answer_model", json!({"run_id": run["run_id"], "answer": "Dear sir"})).await;
    let operator = Visitor::operator(&server).await;
    assert_eq!(operator.send("/", "create_answer_link", &[("text/corrections/amount", "1")]).await.status(), 422);
    let made = operator.send("/", "create_answer_link", &[("text/corrections/draft", "Dear Ana")]).await;
    let link = words_in(&made.text().await.unwrap(), ".copyable pre");

    let guest = Visitor::unknown(&server);
    assert_eq!(words_in(&guest.read(path_of(&link)).await, "textarea"), "Dear Ana");
    location(&guest.send(path_of(&link), "", &[YES]).await);
    assert_eq!(mcp.settled(&run).await["response"], "Dear Ana");
}
