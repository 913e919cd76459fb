//! Retries and error routes.

use serde_json::{Value, json};
use synapse_workflow::machine::{Event, QuestionKind, Status};

use crate::harness::{Driver, approval, compile, llm, or_else, say, then, with};

fn report() -> Value {
    let content = "{state.last_error.step_id}: {state.last_error.message}";
    json!({"id": "report", "type": "print", "print_content": content, "output_key": "report"})
}

fn twice(body: &[&str]) -> Value {
    json!({"id": "each", "type": "loop", "loop_count": 2, "loop_step_ids": body})
}

#[test]
fn delays_grow_up_to_their_limit_and_a_retry_of_the_run_starts_afresh() {
    let retry = json!({"max_attempts": 4, "delay_seconds": 10, "backoff": 3, "max_delay_seconds": 60});
    let mut run = Driver::start(json!([with(llm("write"), json!({"retry": retry}))]));
    for delay in [10, 30, 60] {
        run.fail_call();
        assert!(run.calls.is_empty() && run.run.status() == Status::Running);
        assert_eq!(run.pass_time(), delay);
    }
    run.fail_call();
    run.assert_failed("write", "it broke");
    run.send(Event::Retry).unwrap();
    run.fail_call();
    assert_eq!(run.pass_time(), 10);
    run.reply("at last");
    assert_eq!((run.response().as_str(), run.records.len()), ("at last", 6));
}

#[test]
fn the_error_route_comes_after_the_last_attempt() {
    let write = with(or_else(then(llm("write"), "send"), "report"), json!({"retry": {"max_attempts": 2}}));
    let mut run = Driver::start(json!([write, say("send"), report()]));
    run.fail_call();
    run.pass_time();
    run.fail_call();
    assert_eq!((run.path().as_str(), run.response().as_str()), ("write write report", "write: it broke"));
}

#[test]
fn in_a_loop_an_error_ends_the_pass_unless_a_link_leads_back_into_the_list() {
    let body = twice(&["write", "send", "log"]);
    for (handler, second_pass) in [(report(), "write report"), (then(report(), "send"), "write report send log")] {
        let mut run = Driver::start(json!([body, or_else(llm("write"), "report"), say("send"), say("log"), handler]));
        run.reply("for the first client");
        run.fail_call();
        assert_eq!(run.path(), format!("write send log {second_pass} each"));
        assert_eq!(run.state()["report"][0]["iteration"], 2);
    }
}

#[test]
fn a_listed_handler_must_say_that_it_runs_either_way() {
    let write = or_else(llm("write"), "report");
    let blockers = |write: Value| compile(json!([twice(&["write", "report"]), write, report()])).1.blockers;
    assert!(blockers(write.clone())[0].contains("even when all goes well"));
    assert!(blockers(then(write, "report")).is_empty());
}

#[test]
fn a_step_catches_a_failure_below_it_once_the_calls_under_way_are_back() {
    let branches = json!([["one"], ["two", "never"], ["ask"], ["nap"]]);
    let all = json!({"id": "all", "type": "parallel", "parallel_branches": branches});
    let nap = json!({"id": "nap", "type": "wait", "wait_seconds": 9});
    let child = json!([all, llm("one"), llm("two"), say("never"), approval("ask"), nap]);
    let call = json!({"id": "call", "type": "workflow", "workflow_id": "child", "on_error_step_id": "report"});
    let mut run = Driver::start_with(json!([call, report()]), json!({}), vec![("child".into(), child)]);
    run.fail_call();
    assert_eq!((run.run.status(), run.questions.len(), run.timers.len()), (Status::Running, 0, 0));
    run.reply("paid for");
    assert_eq!((run.path().as_str(), run.response().as_str()), ("one two call report", "one: it broke"));
}

#[test]
fn no_error_route_gets_round_a_limit() {
    let broken = json!({"id": "divide", "type": "if_else", "if_condition": "1 / 0", "on_error_step_id": "divide"});
    Driver::start(json!([broken])).assert_failed("divide", "max_iterations");
    let steps = json!([then(say("one"), "two"), or_else(say("two"), "report"), report()]);
    Driver::start(json!({"max_total_turns": 1, "steps": steps})).assert_failed("two", "max_total_turns");
}

#[test]
fn after_an_error_a_pass_sees_nothing_that_an_earlier_pass_left_in_its_place() {
    let both = json!({"id": "both", "type": "parallel", "parallel_branches": [["write", "ask"]]});
    let content = "{state.write} {state.ask.approve} {state.last_error.message}";
    let after = json!({"id": "after", "type": "print", "print_content": content, "output_key": "seen"});
    let each = json!({"id": "each", "type": "loop", "loop_step_ids": ["both", "after"]});
    let mut run = Driver::start(json!([each, both, or_else(llm("write"), "report"), approval("ask"), after, report()]));
    for reply in [Some("first"), None, Some("third")] {
        let Some(reply) = reply else {
            run.fail_call();
            continue;
        };
        run.reply(reply);
        run.answer("ask", json!(true)).unwrap();
    }
    let seen: Vec<_> = run.state()["seen"].as_array().unwrap().iter().map(|pass| pass["result"].clone()).collect();
    let expected = [
        "first True {state.last_error.message}",
        "{state.write} {state.ask.approve} it broke",
        "third True {state.last_error.message}",
    ];
    assert_eq!(seen, expected);
}

#[test]
fn an_approval_that_fails_is_refused() {
    let steps = json!([or_else(approval("ask"), "done"), {"id": "done", "type": "end"}]);
    let child = json!({"strict_state_types": true, "state_schema": {"ask": {"type": "int"}}, "steps": steps});
    let steps = json!([{"id": "check", "type": "workflow", "workflow_id": "child", "next_step_id": "pay"}, say("pay")]);
    let mut run = Driver::start_with(steps, json!({}), vec![("child".into(), child)]);
    run.answer("ask", json!(false)).unwrap();
    assert!(run.response().starts_with("Not approved"), "{}", run.path());
}

#[test]
fn a_failure_after_an_end_step_is_not_swallowed() {
    let both = json!({"id": "both", "type": "parallel", "parallel_branches": [["stop"], ["write"]]});
    let mut run =
        Driver::start(json!([or_else(both, "report"), {"id": "stop", "type": "end"}, llm("write"), report()]));
    run.fail_call();
    run.assert_failed("write", "it broke");
}

#[test]
fn an_error_route_back_to_a_call_of_unknown_outcome_knows_it_for_a_repeat() {
    let both = json!({"id": "both", "type": "parallel", "parallel_branches": [["pay"], ["write"]]});
    let pay = json!({"id": "pay", "type": "tool", "forced_tool": "pay", "tool_arguments": {"euros": 5}});
    let mut run = Driver::start(json!([or_else(both, "report"), pay, llm("write"), then(report(), "both")]));
    let (ticket, _) = run.calls.pop_first().unwrap();
    run.send(Event::Lost(ticket, "It hung.".into())).unwrap();
    run.fail_call();
    assert_eq!(
        run.questions.values().map(|question| question.kind).collect::<Vec<_>>(),
        [QuestionKind::UnknownOutcome]
    );
    assert_eq!(run.calls.len(), 1, "only the model is called again");
}

#[test]
fn a_loops_handler_gets_the_results_so_far() {
    let mut run = Driver::start(json!([or_else(twice(&["write"]), "report"), llm("write"), report()]));
    run.reply("sent");
    run.fail_call();
    assert_eq!(run.state()["write"], json!([{"iteration": 1, "agent": "write", "result": "sent"}]));
}

#[test]
fn a_deadline_that_leads_to_the_approved_call_is_found_on_saving() {
    let send = json!({"id": "send", "type": "tool", "forced_tool": "send", "tool_arguments": {}});
    let ask = then(approval("ask"), "send");
    let note = then(say("note"), "send");
    let late = with(ask.clone(), json!({"deadline_seconds": 1, "on_deadline_step_id": "note"}));
    assert!(compile(json!([late, note, send])).1.blockers[0].contains("which a yes guards"));
    let plain = json!({"id": "ask", "type": "human", "human_prompt": "Send?", "next_step_id": "send"});
    assert!(compile(json!([plain, send])).1.advice()[0].contains("`approval: true`"));
    assert!(compile(json!([ask, or_else(send, "note"), note])).1.advice().is_empty());
}
