//! Loops, parallels and child workflows.

use serde_json::{Value, json};
use synapse_workflow::machine::{Event, Status};

use crate::harness::{Driver, approval, llm, say, then};

fn each(over: &str, body: Value) -> Value {
    json!({"id": "loop", "type": "loop", "loop_over": over, "loop_step_ids": body})
}

fn print(id: &str, content: &str) -> Value {
    json!({"id": id, "type": "print", "print_content": content, "output_key": id})
}

fn parallel(branches: Value) -> Value {
    json!({"id": "both", "type": "parallel", "parallel_branches": branches})
}

fn results(run: &Driver, key: &str) -> Value {
    run.state()[key].as_array().unwrap().iter().map(|entry| entry["result"].clone()).collect()
}

#[test]
fn a_loop_leaves_a_list_under_each_key_of_its_body() {
    let mut looping = each("['x', 'y']", json!(["a", "b"]));
    looping["output_key"] = "all".into();
    let run =
        Driver::start(json!([looping, print("a", "{state.loop_index}{state.loop_item}"), print("b", "<{state.a}>")]));
    let b = json!([{"iteration": 1, "agent": "b", "result": "<0x>"}, {"iteration": 2, "agent": "b", "result": "<1y>"}]);
    assert_eq!((&run.state()["b"], &run.state()["all"]["b"]), (&b, &b));
    assert_eq!(Driver::start(json!([each("[]", json!(["a"])), say("a")])).state()["a"], json!([]));
    Driver::start(json!([each("'xy'", json!(["a"])), say("a")]))
        .assert_failed("loop", "must give a list, but gave text");
}

#[test]
fn loops_count_test_before_and_break_after() {
    let passes = |settings: Value| {
        let mut looping = json!({"id": "loop", "type": "loop", "loop_step_ids": ["a"]});
        looping.as_object_mut().unwrap().extend(settings.as_object().unwrap().clone());
        let run = Driver::start(json!([looping, say("a")]));
        (run.records.len() - 1, run.records.last().unwrap().warning.is_some())
    };
    assert_eq!(passes(json!({})), (3, false));
    assert_eq!(passes(json!({"loop_while_condition": "state.loop_index < 5"})), (5, false));
    assert_eq!(passes(json!({"loop_while_condition": "False"})), (0, false));
    assert_eq!(passes(json!({"loop_while_condition": "True"})), (50, true));
    assert_eq!(passes(json!({"loop_count": 9, "loop_break_condition": "state.loop_index == 1"})), (2, false));
    assert_eq!(passes(json!({"loop_over": "[0] * 600"})), (600, false));
}

#[test]
fn an_inner_loop_does_not_disturb_the_outer_item() {
    let inner = json!({"id": "inner", "type": "loop", "loop_over": "[1, 2]", "loop_step_ids": ["a"]});
    let run = Driver::start(json!([
        each("['x', 'y']", json!(["inner", "b"])),
        inner,
        say("a"),
        print("b", "{state.loop_item}")
    ]));
    assert_eq!(results(&run, "b"), json!(["x", "y"]));
}

#[test]
fn inside_a_loop_the_path_not_taken_does_not_run() {
    let check = |if_false: Value| {
        json!({
            "id": "if", "type": "if_else", "if_condition": "state.loop_item", "if_true_step_id": "yes",
            "if_false_step_id": if_false,
        })
    };
    for (body, if_false, yes, no, path) in [
        (json!(["if", "yes", "no", "z"]), json!("no"), say("yes"), say("no"), "if yes z if no z loop"),
        (
            json!(["if", "no", "yes", "z"]),
            json!("no"),
            then(say("yes"), "z"),
            then(say("no"), "z"),
            "if yes z if no z loop",
        ),
        (json!(["if", "yes", "z"]), json!(null), say("yes"), say("no"), "if yes z if z loop"),
        (json!(["if", "yes", "no", "z"]), json!("no"), say("yes"), then(say("no"), "yes"), "if yes z if no yes z loop"),
        (json!(["if"]), json!("no"), then(say("yes"), "z"), say("no"), "if yes z if no loop"),
        (json!(["if", "yes", "z"]), json!("loop"), say("yes"), say("no"), "if yes z if loop"),
    ] {
        assert_eq!(
            Driver::start(json!([each("[True, False]", body), check(if_false), yes, no, say("z")])).path(),
            path
        );
    }
}

#[test]
fn a_refused_approval_ends_that_pass_only() {
    let mut rejecting = approval("ask");
    rejecting["on_reject_step_id"] = "note".into();
    for (ask, body, path) in [
        (approval("ask"), json!(["ask", "pay"]), "ask ask pay loop"),
        (rejecting.clone(), json!(["ask", "note", "pay"]), "ask note ask pay loop"),
        (rejecting, json!(["ask", "pay", "note"]), "ask note ask pay loop"),
    ] {
        let mut run = Driver::start(json!([each("[1, 2]", body), ask, say("pay"), say("note")]));
        run.answer("ask", json!("no")).unwrap();
        run.answer("ask", json!("yes")).unwrap();
        assert_eq!((run.path().as_str(), &run.state()["pay"][0]["iteration"]), (path, &json!(2)));
    }
}

#[test]
fn an_end_step_lets_the_pass_finish_and_then_ends_the_run() {
    let looping = then(each("[1, 2]", json!(["stop", "a"])), "after");
    let run = Driver::start(json!([looping, {"id": "stop", "type": "end"}, say("a"), say("after")]));
    assert_eq!((run.path().as_str(), run.run.status()), ("stop a loop", Status::Completed));
}

#[test]
fn a_branch_of_one_id_follows_its_links_up_to_the_join() {
    let steps = json!([
        then(parallel(json!([["a"], ["c"]])), "join"),
        then(say("a"), "b"),
        then(say("b"), "join"),
        say("c"),
        say("join")
    ]);
    assert_eq!(Driver::start(steps).path(), "a b c both join");
}

#[test]
fn a_branch_that_reads_anothers_key_waits_for_it() {
    for reader in [
        print("reader", "{state.writer}"),
        json!({"id": "reader", "type": "transform", "transform_code": "result = len(state)"}),
    ] {
        let mut run = Driver::start(json!([parallel(json!([["reader"], ["writer"]])), reader, llm("writer")]));
        assert_eq!((run.calls.len(), run.path().as_str()), (1, ""));
        run.reply("ready");
        assert!(run.state()["reader"] == "ready" || run.prompt() == "result = len(state)");
    }
}

#[test]
fn four_calls_run_at_once_but_every_question_is_open() {
    let ids: Vec<_> = (0..12).map(|n| format!("s{n}")).collect();
    let steps = ids.iter().enumerate().map(|(n, id)| if n < 6 { llm(id) } else { approval(id) });
    let branches = ids.iter().map(|id| json!([id])).collect();
    let mut run = Driver::start([parallel(branches)].into_iter().chain(steps).collect());
    assert_eq!((run.calls.len(), run.questions.len(), run.run.status()), (4, 6, Status::Running));
    (0..6).for_each(|_| run.reply("done"));
    assert_eq!(run.run.status(), Status::Paused);
}

#[test]
fn questions_are_open_together_in_branches_loops_and_children() {
    let child =
        json!({"id": "child", "type": "workflow", "workflow_id": "kid", "input_keys": ["n"], "output_key": "child"});
    let kid = json!([
        then(approval("c"), "tell"),
        {"id": "tell", "type": "switch", "switch_expression": "[state.n, state.a]", "output_key": "v"},
    ]);
    let steps = json!([
        parallel(json!([["a"], ["loop"], ["child"]])),
        approval("a"),
        each("[1, 2]", json!(["b"])),
        approval("b"),
        child
    ]);
    let mut run = Driver::start_with(steps, json!({"n": 7}), vec![("kid".into(), kid)]);
    assert_eq!(run.questions.len(), 3);
    for (step, answer) in [("a", "no"), ("b", "yes"), ("c", "yes"), ("b", "no")] {
        assert_eq!(run.run.status(), Status::Paused);
        run.answer(step, json!(answer)).unwrap();
    }
    assert_eq!(results(&run, "b"), json!([{"approve": true}, {"approve": false}]));
    assert_eq!((&run.state()["a"]["approve"], &run.state()["child"]), (&json!(false), &json!([7, null])));
}

#[test]
fn each_branch_reads_its_own_human_response() {
    let ask = |id| json!({"id": id, "type": "human", "human_prompt": "?"});
    let steps = json!([
        parallel(json!([["a", "slow", "echo"], ["b"]])),
        ask("a"),
        ask("b"),
        llm("slow"),
        print("echo", "{state.human_response.response}")
    ]);
    let mut run = Driver::start(steps);
    run.answer("a", json!("mine")).unwrap();
    run.answer("b", json!("theirs")).unwrap();
    run.reply("done");
    assert_eq!(run.state()["echo"], "mine");
}

#[test]
fn a_refusal_in_a_child_stops_the_parent_too() {
    let steps = json!([then(json!({"id": "child", "type": "workflow", "workflow_id": "kid"}), "pay"), say("pay")]);
    let mut run = Driver::start_with(steps, json!({}), vec![("kid".into(), json!([approval("ask")]))]);
    run.answer("ask", json!("no")).unwrap();
    assert_eq!((run.path().as_str(), run.response().as_str()), ("ask child", "Not approved at \"ask\"."));
}

#[test]
fn a_failed_branch_lets_calls_finish_and_a_retry_repeats_none() {
    let mut run = Driver::start(json!([parallel(json!([["a"], ["b"], ["ask"]])), llm("a"), llm("b"), approval("ask")]));
    run.fail_call();
    assert_eq!((run.run.status(), run.questions.len()), (Status::Running, 0));
    run.reply("kept");
    run.assert_failed("a", "it broke");
    run.send(Event::Retry).unwrap();
    assert_eq!((run.calls.len(), run.questions.len()), (1, 1));
    run.reply("second");
    run.answer("ask", json!("yes")).unwrap();
    assert_eq!((run.path().as_str(), &run.state()["b"]), ("a b a ask both", &json!("kept")));
}

fn rejecting_to(id: &str, target: &str) -> Value {
    let mut step = approval(id);
    step["on_reject_step_id"] = target.into();
    step
}

fn answered(mut run: Driver, answers: &[(&str, &str)]) -> Driver {
    answers.iter().for_each(|(step, answer)| run.answer(step, json!(answer)).unwrap());
    run
}

#[test]
fn a_refusal_can_send_a_pass_back_but_a_yes_to_another_question_does_not_lift_it() {
    let pass = |on_reject: &str, answers: &[(&str, &str)]| {
        let body = each("[1]", json!(["draft", "ask", "send", "log"]));
        let others = [
            say("draft"),
            say("send"),
            say("log"),
            then(say("fix"), "draft"),
            approval("discard"),
            then(approval("boss"), "send"),
        ];
        answered(Driver::start([body, rejecting_to("ask", on_reject)].into_iter().chain(others).collect()), answers)
            .path()
    };
    assert_eq!(pass("draft", &[("ask", "no"), ("ask", "yes")]), "draft ask draft ask send log loop");
    assert_eq!(pass("fix", &[("ask", "no"), ("ask", "yes")]), "draft ask fix draft ask send log loop");
    assert_eq!(pass("discard", &[("ask", "no"), ("discard", "yes")]), "draft ask discard loop");
    assert_eq!(pass("boss", &[("ask", "no"), ("boss", "yes")]), "draft ask boss send log loop");
}

#[test]
fn a_refusal_that_ends_the_run_from_a_branch_is_its_response_and_other_branches_finish() {
    let both = then(parallel(json!([["ask"], ["wait", "loop"]])), "ship");
    let steps = json!([
        both, rejecting_to("ask", "end"), {"id": "end", "type": "end"}, approval("wait"),
        each("[1, 2]", json!(["a"])), say("a"), say("ship"),
    ]);
    let run = answered(Driver::start(steps), &[("ask", "no"), ("wait", "yes")]);
    assert_eq!(
        (run.path().as_str(), run.response().as_str()),
        ("ask end wait a a loop both", "Not approved at \"ask\".")
    );
}

#[test]
fn a_refusal_that_a_child_handles_reaches_only_a_parent_that_asks_for_it() {
    let parent = |on_reject: Value, kid: Value, answers: &[(&str, &str)]| {
        let child = json!({"id": "child", "type": "workflow", "workflow_id": "kid", "on_reject_step_id": on_reject});
        let steps = json!([then(child, "on"), say("on"), say("refused")]);
        answered(Driver::start_with(steps, json!({}), vec![("kid".into(), kid)]), answers).response()
    };
    let apologising = json!([rejecting_to("ask", "sorry"), say("sorry")]);
    assert_eq!(parent(json!("refused"), apologising.clone(), &[("ask", "no")]), "refused");
    assert_eq!(parent(json!(null), apologising, &[("ask", "no")]), "on");
    let escalating = json!([rejecting_to("ask", "boss"), approval("boss")]);
    assert_eq!(parent(json!("refused"), escalating, &[("ask", "no"), ("boss", "yes")]), "on");
}

#[test]
fn a_body_steps_key_may_be_declared_as_the_list_that_it_becomes() {
    let steps = json!([each("[1]", json!(["a"])), print("a", "see [1]")]);
    let run =
        Driver::start(json!({"state_schema": {"a": {"type": "list"}}, "strict_state_types": true, "steps": steps}));
    assert_eq!(results(&run, "a"), json!(["see [1]"]));
}

#[test]
fn two_branches_give_one_child_inputs_of_their_own() {
    let check = |id: &str, kind: &str| {
        let inputs = json!({"kind": kind, "count": "{{ state.n }}", "n": 0});
        json!({
            "id": id, "type": "workflow", "workflow_id": "kid", "input_keys": ["n"], "inputs": inputs,
            "output_key": id,
        })
    };
    let steps = json!([parallel(json!([["a"], ["b"]])), check("a", "tax"), check("b", "bank {{ state.n }}")]);
    let kid = json!([print("said", "{{ state.kind }}/{{ state.count }}/{{ state.n }}")]);
    let run = Driver::start_with(steps, json!({"n": 7}), vec![("kid".into(), kid)]);
    assert_eq!([&run.state()["a"], &run.state()["b"]], ["tax/7/0", "bank 7/7/0"]);
}
