//! A dry run lists its writes, and takes the results that it is given.

use proptest::prelude::*;
use serde_json::{Value, json};
use synapse_workflow::machine::{Event, Status};

use crate::harness::{Driver, approval, chain, llm, say, seeded, with, write};
use crate::random::{finish, shapes, with_tools};

fn dry(workflow: Value, children: Vec<(String, Value)>, step_results: Value) -> Driver {
    let mut run = Driver::new(workflow, json!({}), children).unwrap();
    run.run.make_dry(&run.programs, step_results.as_object().unwrap()).unwrap();
    run.send(Event::Continue).unwrap();
    run
}

#[test]
fn stand_ins_take_the_place_of_calls_answers_choices_and_events() {
    let steps = chain(vec![
        with(llm("read"), json!({"output_fields": [{"name": "total", "type": "number"}]})),
        json!({"id": "large", "type": "if_else", "if_condition": "False", "if_true_step_id": "ok", "if_false_step_id": "done"}),
        approval("ok"),
        with(write("create"), json!({"tool_arguments": {"total": "{{ state.read.total }}"}})),
        json!({"id": "sleep", "type": "wait", "wait_seconds": 86_400}),
        json!({"id": "paid", "type": "wait", "event": "paid", "output_key": "paid"}),
        with(write("close"), json!({"tool_arguments": {"id": "{{ state.create.id }}", "by": "{{ state.paid }}"}})),
        say("done"),
    ]);
    let run = dry(
        steps,
        vec![],
        json!({"read": {"total": 7}, "large": true, "ok": "yes", "create": {"id": 42}, "paid": "card"}),
    );
    assert_eq!(run.response(), "done");
    assert_eq!(
        json!(run.run.withheld_writes()),
        json!([{"step_id": "create", "tool": "write", "arguments": {"total": 7}},
               {"step_id": "close", "tool": "write", "arguments": {"id": 42, "by": "card"}}])
    );
    assert!(run.sent.is_empty());
}

#[test]
fn a_no_stops_the_writes_and_a_stand_in_that_does_not_fit_fails_its_step() {
    let steps = || chain(vec![approval("ok"), write("send")]);
    let refused = dry(steps(), vec![], json!({"ok": {"approve": false}}));
    assert!(refused.response().starts_with("Not approved") && refused.run.withheld_writes().is_empty());
    dry(steps(), vec![], json!({"ok": {"colour": "red"}})).assert_failed("ok", "`step_results` is no answer");

    let mut run = Driver::new(steps(), json!({}), vec![]).unwrap();
    let refusal = run.run.make_dry(&run.programs, json!({"sned": 1}).as_object().unwrap()).unwrap_err();
    assert!(refusal.message.contains("`sned`, which is no step"), "{refusal}");
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn no_dry_run_writes_or_takes_an_event(shapes in shapes(), seed: u64) {
        let (workflow, children) = with_tools(&shapes);
        let mut run = dry(workflow, children, json!({}));
        finish(&mut run, seed, false);
        prop_assert_eq!(run.run.status(), Status::Completed);
        prop_assert!(run.sent.iter().all(|call| call.name == "read"));
        prop_assert!(!run.journal.contains("\"arrived\""));
        let pretended = run.records.iter().filter(|record| record.warning.as_ref().is_some_and(|text| text.contains("not sent")));
        prop_assert_eq!(pretended.count(), run.run.withheld_writes().len());
    }
}
