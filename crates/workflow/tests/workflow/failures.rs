//! Retries and error routes.

use serde_json::{Value, json};
use synapse_workflow::machine::{Event, Status};

use crate::harness::{Driver, approval, compile, llm, say, then, with};

fn or_else(step: Value, target: &str) -> Value {
    with(step, json!({"on_error_step_id": target}))
}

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
