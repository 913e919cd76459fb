//! What keeps a write from leaving unapproved, twice or wrong, with nothing configured.

use axum::Json;
use axum::http::StatusCode;
use serde_json::{Value, json};

use crate::agents::{Office, send};
use crate::support::{approval, assert_says, llm, say};
use crate::tools::call;

fn with(mut step: Value, field: &str, value: impl Into<Value>) -> Value {
    step[field] = value.into();
    step
}

fn python(id: &str, code: &str) -> Value {
    json!({"id": id, "type": "transform", "transform_code": code, "output_key": id})
}

impl Office {
    async fn start(&self, steps: Value) -> Value {
        self.mcp.create("Job", steps).await;
        self.mcp.start("Job").await
    }

    /// The one question of `run`, once nothing is left to do but answer it.
    async fn question(&self, run: &Value) -> (Value, Value) {
        let run = tokio::select! {
            run = self.mcp.settled(run) => run,
            sent = self.site.next() => panic!("{} was sent unasked", sent.body),
        };
        assert_eq!(run["status"], "paused", "{run}");
        let question = run["human_input_required"].clone();
        (run, question)
    }

    async fn answer_and_receive(&self, run: &Value, answer: &str, body: Value) -> Value {
        tokio::join!(self.mcp.answer(run, json!(answer)), self.receive(body)).0
    }

    async fn retry(&self, run: &Value) {
        self.mcp.call("retry_run", json!({"run_id": run["run_id"], "wait_seconds": 0})).await;
    }

    /// Answers the next write with `status`, and returns its idempotency key.
    async fn key_of_next(&self, status: StatusCode) -> String {
        let sent = self.site.next().await;
        let key = sent.headers["idempotency-key"].to_str().unwrap().to_owned();
        sent.respond(status);
        key
    }
}

#[tokio::test]
async fn no_item_is_mailed_at_anothers_address_and_a_total_and_a_cursor_are_handed_on() {
    let office = Office::open().await;
    let body = ["page", "address", "total", "send", "cursor"];
    let message = json!({"to": "{{ state.address | default('nobody') }}", "total": "{{ state.total }}", "page": "{{ state.page }}"});
    let steps = json!([
        {"id": "each", "type": "loop", "loop_over": "['ana', 'ben', 'cy']", "loop_step_ids": body},
        python("page", "result = state.cursor or 'first'"),
        python("address", "result = {'ana': 'a@example.com', 'cy': 'c@example.com'}.get(state.loop_item)"),
        python("total", "result = (state.total or 0) + 1 if state.address else None"),
        call("send", message, None),
        python("cursor", "result = 'after ' + state.loop_item"),
    ]);
    office.start(steps).await;
    office.receive(json!({"to": "a@example.com", "total": 1, "page": "first"})).await;
    office.receive(json!({"to": "nobody", "total": 1, "page": "after ana"})).await;
    office.receive(json!({"to": "c@example.com", "total": 2, "page": "after ben"})).await;
}

#[tokio::test]
async fn a_blank_approval_shows_the_draft_and_the_write_that_a_model_then_writes_is_held() {
    let office = Office::open().await;
    let steps = json!([llm("draft", Some("ask")), approval("ask", Some("send")), {"id": "send", "type": "tool", "forced_tool": "send"}]);
    let run = office.start(steps).await;
    office.model.next().await.say("Dear Ana");
    let (asked, question) = office.question(&run).await;
    assert_eq!(question["context"], json!({"draft": "Dear Ana"}));

    let write = async { office.model.next().await.call(&[send("everyone")]) };
    tokio::join!(office.mcp.answer(&asked, json!("yes")), write);
    let (held, question) = office.question(&run).await;
    assert_eq!(question["context"], json!({"tool": "send", "arguments": {"to": "everyone"}}));
    assert_eq!(office.answer_and_receive(&held, "yes", json!({"to": "everyone"})).await["status"], "completed");
}

#[tokio::test]
async fn a_tool_steps_own_policy_lets_its_models_write_go() {
    let office = Office::open().await;
    office
        .start(json!([{"id": "send", "type": "tool", "forced_tool": "send", "tool_policy": {"send": "allow"}}]))
        .await;
    office.model.next().await.call(&[send("ana")]);
    office.receive(json!({"to": "ana"})).await;
}

#[tokio::test]
async fn an_error_route_round_an_approval_asks_at_the_write() {
    let mut office = Office::open().await;
    let check = with(with(python("check", "result = 1 / 0"), "next_step_id", "ask"), "on_error_step_id", "note");
    let run = office
        .start(json!([
            check,
            approval("ask", Some("send")),
            say("note", Some("send")),
            call("send", json!({"to": "ana"}), None)
        ]))
        .await;
    office.question(&run).await;
    office.restart().await;
    let (held, question) = office.question(&run).await;
    assert_says(&question["prompt"], "went round the approval");
    assert_eq!(office.answer_and_receive(&held, "yes", json!({"to": "ana"})).await["status"], "completed");
}

#[tokio::test]
async fn a_no_in_one_branch_holds_the_write_after_the_join() {
    let office = Office::open().await;
    let both =
        json!({"id": "both", "type": "parallel", "parallel_branches": [["ask"], ["note"]], "next_step_id": "send"});
    let run = office
        .start(json!([both, approval("ask", None), say("note", None), call("send", json!({"to": "ana"}), None)]))
        .await;
    let (asked, _) = office.question(&run).await;
    office.decide(&office.waiting(&asked).await[0], false).await;
    let (held, question) = office.question(&run).await;
    assert_says(&question["prompt"], "Not approved");
    assert_says(&office.mcp.answer(&held, json!("no")).await["response"], "Not approved");
    office.site.assert_no_more_calls().await;
}

#[tokio::test]
async fn a_no_that_a_child_handles_itself_holds_the_parents_write() {
    let office = Office::open().await;
    office
        .mcp
        .create("Child", json!([with(approval("ask", None), "on_reject_step_id", "note"), say("note", None)]))
        .await;
    let check = json!({"id": "check", "type": "workflow", "workflow_id": "Child", "next_step_id": "send"});
    let run = office.start(json!([check, call("send", json!({"to": "ana"}), None)])).await;
    office.decide(&office.waiting(&run).await[0], false).await;
    assert_says(&office.question(&run).await.1["prompt"], "Not approved");
}

#[tokio::test]
async fn a_handler_that_links_back_over_a_write_asks_before_it_is_sent_again() {
    let office = Office::open().await;
    let read = with(call("tickets", json!({}), None), "on_error_step_id", "send");
    let run = office.start(json!([call("send", json!({"to": "ana"}), Some("tickets")), read])).await;
    office.receive(json!({"to": "ana"})).await;
    office.site.next().await.respond(StatusCode::NOT_FOUND);
    let (asked, question) = office.question(&run).await;
    assert_eq!(question["kind"], "unknown_outcome");
    let read = async { office.site.next().await.respond(Json(json!("none open"))) };
    assert_eq!(tokio::join!(office.mcp.answer(&asked, json!("happened")), read).0["response"], "none open");
    assert_eq!(office.mcp.settled(&run).await["state"]["send"], "sent");
}

#[tokio::test]
async fn a_retry_after_a_5xx_asks_first_and_repeats_share_their_key() {
    let office = Office::open().await;
    let pay = with(call("send", json!({"to": "ana"}), None), "retry", json!({"max_attempts": 2, "delay_seconds": 0}));
    let run = office.start(json!([pay])).await;
    let key = office.key_of_next(StatusCode::CONFLICT).await;
    assert_eq!(office.key_of_next(StatusCode::CONFLICT).await, key);
    office.mcp.settled(&run).await;
    office.retry(&run).await;
    for _ in 0..2 {
        assert_eq!(office.key_of_next(StatusCode::INTERNAL_SERVER_ERROR).await, key);
    }
    assert_says(&office.mcp.settled(&run).await["error"]["message"], "may have had its effect");
    office.retry(&run).await;
    let (asked, question) = office.question(&run).await;
    assert_eq!(question["kind"], "unknown_outcome");
    assert_eq!(tokio::join!(office.mcp.answer(&asked, json!("try_again")), office.key_of_next(StatusCode::OK)).1, key);

    office.mcp.start("Job").await;
    assert_ne!(office.key_of_next(StatusCode::OK).await, key);
}

#[tokio::test]
async fn each_write_has_its_own_key_unless_its_tool_sets_one() {
    let office = Office::open().await;
    let own = json!({"name": "own", "method": "POST", "url": office.site.url, "headers": {"Idempotency-Key": "order-{{id}}"}});
    office.mcp.call("create_http_tool", own).await;
    let twice =
        json!({"id": "twice", "type": "loop", "loop_count": 2, "loop_step_ids": ["send"], "next_step_id": "own"});
    office
        .start(json!([
            twice,
            call("send", json!({"to": "ana"}), None),
            call("own", json!({"id": 7}), Some("tickets")),
            call("tickets", json!({}), None)
        ]))
        .await;
    assert_ne!(office.key_of_next(StatusCode::OK).await, office.key_of_next(StatusCode::OK).await);
    assert_eq!(office.key_of_next(StatusCode::OK).await, "order-7");
    assert!(!office.site.next().await.headers.contains_key("idempotency-key"));
}

#[tokio::test]
async fn an_agent_that_may_write_unasked_is_still_asked_about_a_repeat_after_a_5xx() {
    let office = Office::open().await;
    office.change_clerk(json!({"tool_policy": {"send": "allow"}})).await;
    let turn = office.tell("Clerk", "Write to Ana.").await;
    office.model.next().await.call(&[send("ana")]);
    office.site.next().await.respond(StatusCode::INTERNAL_SERVER_ERROR);
    office.model.next().await.call(&[send("ana")]);
    assert_eq!(office.question(&turn).await.1["kind"], "unknown_outcome");
}

#[tokio::test]
async fn a_cancel_names_the_write_that_may_have_been_sent() {
    let office = Office::open().await;
    let run = office.start(json!([call("send", json!({"to": "ana"}), None)])).await;
    let _under_way = office.site.next().await;
    let cancelled = office.mcp.call("cancel_run", json!({"run_id": run["run_id"]})).await;
    let call = json!({"step_id": "send", "tool": "send", "arguments": {"to": "ana"}});
    assert_eq!(cancelled["unconfirmed_calls"], json!([call]));
    assert_says(&cancelled["next"], "may have been sent");
    let step = office.mcp.settled(&run).await["steps"][0].take();
    assert_eq!((&step["status"], &step["arguments"]), (&json!("unconfirmed"), &call["arguments"]));
    assert_says(&step["error"], "may have been sent");
}

#[tokio::test]
async fn a_tag_that_names_state_and_cannot_be_filled_in_is_never_sent() {
    let office = Office::open().await;
    for (name, tag) in [("Index", "{{ state.lead[First Name] }}"), ("Filter", "{{ state.user_input | size }}")] {
        let saved = office.mcp.create(name, json!([call("send", json!({"to": tag}), None)])).await;
        assert_says(&saved["warnings"], "cannot be filled in");
        office
            .mcp
            .refused("run_orchestration", json!({"orchestration_id": name, "wait_seconds": 0}), "not_runnable")
            .await;
    }
    let letter = with(say("letter", Some("send")), "print_content", "Dear {{ state.name }}");
    office.mcp.create("Letter", json!([letter, call("send", json!({"to": "{{ state.letter }}"}), None)])).await;
    assert_says(&office.mcp.run("Letter").await["error"]["message"], "could not fill in");
    office.start(json!([call("send", json!({"to": "{{first_name}} {{ address.state }}"}), None)])).await;
    office.receive(json!({"to": "{{first_name}} {{ address.state }}"})).await;
}
