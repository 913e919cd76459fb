//! What bounds a run.

use serde_json::{Value, json};
use synapse_base::money::Usd;
use synapse_workflow::machine::{Event, Output, Returned, Usage};

use crate::harness::{Driver, llm, say, then};

fn spinning(id: &str, content: &str) -> Value {
    json!({
        "id": id, "type": "print", "print_content": content, "output_key": id, "next_step_id": id,
        "max_iterations": 99_999,
    })
}

#[test]
fn turns_and_executions_are_bounded() {
    let run = Driver::start(json!([spinning("a", "x")]));
    run.assert_failed("a", "`max_total_turns` of 100");
    assert_eq!(run.records.len(), 101);
    let mut run = Driver::start(json!({"max_total_turns": 99_999, "steps": [spinning("a", "x")]}));
    assert!(run.commits.len() > 30, "a long run of pure steps is saved as it goes");
    run.send(Event::Retry).unwrap();
    run.assert_failed("a", "10000 step executions");
}

#[test]
fn state_cannot_grow_or_nest_without_end() {
    Driver::start(json!([spinning("a", "x{state.a}{state.a}")])).assert_failed("a", "8 MiB");
    let wrap = json!({
        "id": "a", "type": "merge", "merge_strategy": "dict", "input_keys": ["a"], "output_key": "a",
        "max_iterations": 99,
    });
    Driver::start(json!([then(wrap, "a")])).assert_failed("a", "64 levels");
}

#[test]
fn children_nest_three_deep() {
    let run =
        Driver::start(json!([then(say("a"), "again"), {"id": "again", "type": "workflow", "workflow_id": "main"}]));
    run.assert_failed("again", "limit of 3");
    assert_eq!(run.path(), "a a a a again");
}

#[test]
fn time_and_cost_stop_the_next_step_also_from_inside_a_child() {
    let after_a_call = |limit: &str, usd: f64, elapsed_ms: u64| {
        let steps = json!([{"id": "child", "type": "workflow", "workflow_id": "kid"}]);
        let kid = json!([then(llm("a"), "b"), say("b")]);
        let mut run = Driver::start_with(json!({limit: 1, "steps": steps}), json!({}), vec![("kid".into(), kid)]);
        let usage = Usage { usd: Usd::from_f64(usd), ..Usage::default() };
        run.finish_call(Returned { result: Ok(Output::Text("x".into())), usage, elapsed_ms });
        run
    };
    assert_eq!(after_a_call("max_run_usd", 0.9, 0).path(), "a b child");
    after_a_call("max_run_usd", 1.1, 0).assert_failed("b", "cost limit");
    after_a_call("max_total_cost_usd", 1.1, 0).assert_failed("b", "cost limit");
    assert_eq!(after_a_call("timeout_minutes", 0.0, 59_000).path(), "a b child");
    after_a_call("timeout_minutes", 0.0, 61_000).assert_failed("b", "`timeout_minutes`");
}

#[test]
fn a_commit_writes_no_more_late_in_a_loop_than_early() {
    let looping = json!({"id": "loop", "type": "loop", "loop_over": "state.items", "loop_step_ids": ["a"]});
    let inputs = json!({"items": vec!["item"; 1_000], "large": "x".repeat(100_000)});
    let mut run = Driver::new(json!([looping, llm("a")]), inputs, Vec::new()).unwrap();
    run.crashes = false;
    run.send(Event::Continue).unwrap();
    (0..999).for_each(|_| run.reply("a reply ".repeat(20)));
    assert!(run.commits[1..].iter().all(|bytes| *bytes < 6_000), "{:?}", run.commits.iter().skip(1).max());
}

#[test]
fn open_questions_cannot_multiply_the_state() {
    let ask = json!({"id": "ask", "type": "human", "input_keys": ["large"]});
    let steps = json!([{"id": "all", "type": "parallel", "parallel_branches": vec![["ask"]; 9]}, ask]);
    Driver::start_with(steps, json!({"large": "x".repeat(2_000_000)}), Vec::new()).assert_failed("ask", "16 MiB");
}
