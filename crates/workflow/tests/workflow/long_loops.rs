//! Loops over many items: what they cost, and which limits they meet.

use serde_json::{Value, json};
use synapse_base::limits::MIB;
use synapse_workflow::machine::{Event, Returned, Status};

use crate::concurrent::{each, going_on, label, print, put};
use crate::harness::{Driver, output_for, returned, say, then, with};

/// Loading a large run after every commit would only make these tests slow.
fn start(workflow: Value, inputs: Value) -> Driver {
    let child = ("kid".into(), json!([label()]));
    let mut run = Driver::new(workflow, inputs, vec![child]).unwrap();
    run.crashes = false;
    run.send(Event::Continue).unwrap();
    run
}

fn reply_to_all(run: &mut Driver, reply: &str, elapsed_ms: u64) {
    while let Some(call) = run.calls.values().next() {
        run.finish_call(Returned { elapsed_ms, ..returned(Ok(output_for(call, reply.into()))) });
    }
}

fn reload(run: &mut Driver) {
    run.crashes = true;
    run.send(Event::Continue).unwrap();
}

#[test]
fn a_night_of_tickets_meets_no_default_limit() {
    for concurrency in [1, 20] {
        let count = json!({
            "id": "count", "type": "switch", "switch_expression": "[len(state.put), state.put[-1].iteration]",
            "output_key": "count",
        });
        let looping = then(each("[0] * 4000", &["label", "note", "put"], concurrency), "count");
        let mut run = start(json!([looping, label(), say("note"), put(), count]), json!({}));
        reply_to_all(&mut run, &"x".repeat(2_500), 10_000);
        assert!(run.commits.iter().all(|bytes| *bytes < 40_000), "the results are not written again at the end");
        reload(&mut run);
        assert_eq!((run.response().as_str(), run.counts()), ("[4000,4000]", [4_000, 0, 0]));
        assert_eq!(run.state()["label"][3_999]["result"].as_str().unwrap().len(), 2_500);
    }
}

#[test]
fn a_for_each_takes_100_000_items_and_refuses_more_before_its_first_step() {
    let steps =
        json!([each("state.items", &["a", "b"], 2), say("a"), {"id": "b", "type": "print", "print_content": "b"}]);
    assert_eq!(start(steps.clone(), json!({"items": vec![0; 100_000]})).counts(), [100_000, 0, 0]);
    let too_many_items = start(steps, json!({"items": vec![0; 100_001]}));
    let too_many_steps = start(json!([each("[0] * 100000", &["a"; 101], 1), say("a")]), json!({}));
    let counting = json!({"id": "each", "type": "loop", "loop_count": 4_000, "loop_max_iterations": 4_000});
    let too_many_rounds =
        start(json!([with(counting, json!({"loop_step_ids": ["a", "a", "a"]})), say("a")]), json!({}));
    for run in [too_many_items, too_many_steps, too_many_rounds] {
        run.assert_failed("each", "none was begun");
        assert_eq!((run.path().as_str(), run.run.failure().unwrap().is_final), ("each", true));
    }
}

#[test]
fn an_item_writes_as_much_among_many_as_among_few() {
    let bytes_an_item = |items: usize, concurrency: u32, body: &str| {
        let child = json!({"id": "child", "type": "workflow", "workflow_id": "kid", "output_key": "child"});
        let steps = json!([each("state.items", &[body, "put"], concurrency), label(), child, put()]);
        let mut run = start(steps, json!({"items": vec!["an item"; items]}));
        reply_to_all(&mut run, "a reply", 0);
        assert_eq!(run.run.status(), Status::Completed);
        run.commits.iter().sum::<usize>() / items
    };
    for body in ["label", "child"] {
        let few = bytes_an_item(200, 2, body);
        let many = bytes_an_item(2_000, 200, body);
        assert!(many < few * 11 / 10 && many < 5_000, "{body}: {few} and {many}");
    }
}

#[test]
fn a_time_limit_that_the_author_set_is_for_all_items_together() {
    let mut run = start(json!({"timeout_minutes": 1, "steps": [each("[0] * 5", &["label"], 1), label()]}), json!({}));
    reply_to_all(&mut run, "done", 25_000);
    run.assert_failed("label", "`timeout_minutes`");
    assert_eq!((run.counts(), run.run.failure().unwrap().is_final), ([3, 0, 2], false));

    let mut one_slow_item = start(json!([each("[0]", &["label", "put"], 1), label(), put()]), json!({}));
    reply_to_all(&mut one_slow_item, "done", 31 * 60_000);
    one_slow_item.assert_failed("put", "1800 s");
}

#[test]
fn one_item_cannot_take_steps_without_end() {
    let spin = json!({
        "id": "spin", "type": "if_else", "if_condition": "state.loop_item", "if_true_step_id": "spin",
        "max_iterations": 99_999,
    });
    let run = start(json!([going_on(each("[0, 1, 0]", &["spin"], 2)), spin]), json!({}));
    assert_eq!(run.counts(), [2, 1, 0]);
    assert!(run.state()["loop_errors"][0]["message"].as_str().unwrap().contains("10000 step executions"));
}

#[test]
fn a_list_that_grows_with_each_item_keeps_its_last_value_and_stays_small() {
    let grow = print("all", &format!("{{{{ state.all | default('') }}}}{}", "x".repeat(65)));
    let steps = |items: u32| {
        json!([
            then(each(&format!("[0] * {items}"), &["all"], 1), "last"),
            grow,
            print("last", "{{ state.all[-1].result }}")
        ])
    };
    let mut run = start(steps(1_000), json!({}));
    reload(&mut run);
    assert_eq!((run.response().len(), run.results("all").as_array().unwrap().len()), (65_000, 1));
    assert!(run.records[1_000].warning.as_ref().unwrap().contains("Only the last value of `all`"));
    assert_eq!(start(steps(200), json!({})).results("all").as_array().unwrap().len(), 200);
}

#[test]
fn large_results_reach_a_parent_and_are_deleted_when_nothing_holds_them() {
    let kid = json!([each("[0] * 9", &["large"], 3), print("large", &"x".repeat(MIB))]);
    let child = json!({"id": "child", "type": "workflow", "workflow_id": "kid", "output_key": "out"});
    let run_with = |steps: Value| Driver::start_with(steps, json!({}), vec![("kid".into(), kid.clone())]);
    let kept = run_with(json!([child]));
    assert_eq!(kept.results("out").as_array().unwrap().len(), 9);
    assert!(kept.response().contains("9 MiB, are too large for a response; `state.out` has them"));
    let replaced = run_with(json!([then(child, "out"), say("out")]));
    assert!(replaced.stored_bytes() < 100, "{}", replaced.stored_bytes());
}

#[test]
#[ignore = "it writes 500 MB of JSON, which is slow without optimisation"]
fn past_the_limit_of_results_only_a_loop_whose_results_are_needed_stops() {
    let run_with = |next: Value| {
        let steps =
            json!([then(each("[0] * 40", &["large"], 2), "next"), print("large", "{state.text}{state.text}"), next]);
        start(steps, json!({"text": "x".repeat(7 * MIB / 2)}))
    };
    let unread = run_with(say("next"));
    assert_eq!((unread.counts(), unread.response().as_str()), ([40, 0, 0], "next"));
    assert!(unread.run.warning().unwrap().contains("lack their last entries") && unread.stored_bytes() < 256 * MIB);
    drop(unread);
    let needed = run_with(print("next", "{state.large.0.iteration}"));
    needed.assert_failed("each", "256 MiB");
    assert!(needed.run.failure().unwrap().is_final);
}
