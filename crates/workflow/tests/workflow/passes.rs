//! What one pass of a loop sees of the passes before it.

use serde_json::{Value, json};
use synapse_workflow::machine::{Call, Status};

use crate::harness::{Driver, llm, then, with};

fn each(body: &[&str]) -> Value {
    json!({"id": "each", "type": "loop", "loop_over": "[1, 2, 3]", "loop_step_ids": body})
}

fn code(id: &str, key: &str, source: &str) -> Value {
    json!({"id": id, "type": "transform", "transform_code": source, "output_key": key})
}

fn show(id: &str, key: &str) -> Value {
    let content = format!("{{{{ state.{key} | default('-') }}}}");
    json!({"id": id, "type": "print", "print_content": content, "output_key": id})
}

fn only_if(condition: &str, target: &str) -> Value {
    json!({"id": "check", "type": "if_else", "if_condition": condition, "if_true_step_id": target})
}

/// Runs to the end with these replies, and returns what the step `seen` wrote in each pass.
fn seen(workflow: Value, replies: Value) -> String {
    let mut run = Driver::start(workflow);
    for reply in replies.as_array().unwrap() {
        run.reply(reply.clone());
    }
    assert_eq!(run.run.status(), Status::Completed, "{}", run.path());
    let passes = run.state()["seen"].take();
    passes.as_array().unwrap().iter().map(|pass| pass["result"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_lookup_that_gives_none_or_is_passed_over_leaves_nothing_of_another_item() {
    let lookup = code("lookup", "address", "result = state.book.get(state.loop_item)");
    let plain = json!([each(&["lookup", "seen"]), lookup, show("seen", "address")]);
    assert_eq!(seen(plain, json!(["a", null, "c"])), "a - c");
    for body in [&["check", "lookup", "seen"][..], &["check", "seen"]] {
        let chosen = json!([each(body), only_if("state.loop_item != 2", "lookup"), lookup, show("seen", "address")]);
        assert_eq!(seen(chosen, json!(["a", "c"])), "a - c");
    }
    let both = json!({"id": "both", "type": "parallel", "parallel_branches": [["lookup"]]});
    assert_eq!(
        seen(json!([each(&["both", "seen"]), both, lookup, show("seen", "address")]), json!(["a", null, "c"])),
        "a - c"
    );
}

#[test]
fn each_pass_starts_with_the_value_from_before_the_loop() {
    let steps = json!([each(&["lookup", "seen"]), code("lookup", "address", "result = f()"), show("seen", "address")]);
    let workflow = json!({"state_schema": {"address": {"type": "str", "default": "desk"}}, "steps": steps});
    assert_eq!(seen(workflow, json!([null, "b", null])), "desk b desk");
}

#[test]
fn python_that_may_read_any_key_is_given_no_other_items_value() {
    let steps = [
        each(&["lookup", "use"]),
        code("lookup", "address", "result = 1"),
        code("use", "used", "result = dict(state)"),
    ];
    let mut run = Driver::start(json!(steps));
    for reply in [json!("a"), json!("used"), json!(null)] {
        run.reply(reply);
    }
    let Some(Call::Code { state, .. }) = run.calls.values().next() else { panic!("{}", run.path()) };
    assert_eq!((&state["loop_item"], state.get("address")), (&json!(2), None));
}

#[test]
fn a_running_total_and_a_largest_so_far_outlast_a_pass_that_leaves_them() {
    let add = code("add", "total", "result = state.total + 1");
    let total =
        json!([each(&["check", "add", "seen"]), only_if("state.loop_item != 2", "add"), add, show("seen", "total")]);
    assert_eq!(seen(total, json!([1, 4])), "1 1 4");
    let keep = code("keep", "best", "result = state.loop_item");
    let best =
        json!([each(&["check", "keep", "seen"]), only_if("(state.best or 0) < 5", "keep"), keep, show("seen", "best")]);
    assert_eq!(seen(best, json!([7])), "7 7 7");
}

#[test]
fn a_cursor_reaches_the_start_of_the_next_pass() {
    let steps = json!([each(&["seen", "next"]), show("seen", "cursor"), code("next", "cursor", "result = f()")]);
    assert_eq!(seen(steps, json!(["p2", "p3", "end"])), "- p2 p3");
}

#[test]
fn a_review_that_sent_one_items_draft_back_does_not_reach_the_next_item() {
    let again = with(only_if("state.review == 'redo'", "seen"), json!({"if_false_step_id": "each"}));
    let review = then(with(llm("review"), json!({"input_keys": ["seen"]})), "check");
    let steps = json!([each(&["seen", "review", "check"]), then(show("seen", "review"), "review"), review, again]);
    assert_eq!(seen(steps, json!(["redo", "good", "fine", "fine"])), "- redo - -");
}

#[test]
fn an_inner_loop_starts_afresh_for_each_outer_item() {
    let inner = json!({"id": "inner", "type": "loop", "loop_count": 2, "loop_step_ids": ["read", "next"]});
    let steps = json!([
        each(&["inner", "seen"]),
        inner,
        show("read", "cursor"),
        code("next", "cursor", "result = 1"),
        show("seen", "read.0.result")
    ]);
    assert_eq!(seen(steps, json!(["a", "b", "c", "d", "e", "f"])), "- - -");
}

#[test]
fn a_loop_does_not_start_with_what_an_earlier_loop_left() {
    let first =
        json!({"id": "first", "type": "loop", "loop_count": 1, "loop_step_ids": ["lookup"], "next_step_id": "each"});
    let steps =
        json!([first, each(&["lookup", "seen"]), code("lookup", "address", "result = f()"), show("seen", "address")]);
    assert_eq!(seen(steps, json!(["old", null, "b", null])), "- b -");
}

#[test]
fn a_step_that_tidies_a_value_or_runs_in_its_place_gets_no_other_items() {
    let lookup = code("lookup", "address", "result = state.loop_item");
    let tidy = code("tidy", "address", "result = state.address");
    let steps = json!([each(&["lookup", "tidy", "seen"]), lookup, tidy, show("seen", "address")]);
    assert_eq!(seen(steps, json!(["a", "A", null, null, "c", "C"])), "A - C");
    let either = with(only_if("state.loop_item == 1", "lookup"), json!({"if_false_step_id": "seen"}));
    assert_eq!(
        seen(json!([each(&["check", "lookup", "seen"]), either, lookup, show("seen", "address")]), json!(["a"])),
        "- -"
    );
}

#[test]
fn a_token_of_the_first_pass_and_a_total_that_is_set_back_are_handed_on() {
    let login =
        json!({"id": "login", "type": "tool", "forced_tool": "read", "tool_arguments": {}, "output_key": "token"});
    let at_first = only_if("state.loop_index == 0", "login");
    let steps = json!([each(&["check", "login", "seen"]), at_first, login, show("seen", "token")]);
    assert_eq!(seen(steps, json!(["t"])), "t t t");
    let if_missing = then(only_if("state.token", "seen"), "login");
    let steps = json!([each(&["check", "seen"]), if_missing, then(login, "seen"), show("seen", "token")]);
    assert_eq!(seen(steps, json!(["t"])), "t t t");
    let reset = code("reset", "total", "result = 0");
    let add = code("add", "total", "result = state.total + 1");
    let steps = json!([
        each(&["check", "reset", "seen", "add"]),
        only_if("state.loop_item == 1", "reset"),
        reset,
        show("seen", "total"),
        add
    ]);
    assert_eq!(seen(steps, json!([0, 1, 2, 3])), "0 1 2");
}

#[test]
fn a_cursor_that_gives_none_ends_the_paging() {
    let fetch = json!({"id": "fetch", "type": "tool", "forced_tool": "read", "output_key": "page",
                       "tool_arguments": {"after": "{{ state.cursor | default('') }}"}});
    let pages = json!({"id": "pages", "type": "loop", "loop_step_ids": ["seen", "fetch", "next"],
        "loop_max_iterations": 3,
                       "loop_while_condition": "state.loop_index == 0 or state.cursor"});
    let steps = json!([pages, show("seen", "cursor"), fetch, code("next", "cursor", "result = state.page.next")]);
    assert_eq!(seen(steps.clone(), json!(["page", "b", "page", null])), "- b");

    let mut endless = Driver::start(steps);
    ["page", "b", "page", "c", "page", "d"].into_iter().for_each(|reply| endless.reply(reply));
    assert!(endless.run.warning().unwrap().contains("`loop_max_iterations`"));
}
