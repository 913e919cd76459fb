//! Wait steps that wait for an event.

use serde_json::{Value, json};
use synapse_base::Timestamp;
use synapse_workflow::machine::{Event, QuestionKind, Status};

use crate::harness::{Driver, approval, compile, llm, say, then, with, write};

fn shipped(fields: Value) -> Value {
    let step = json!({
        "id": "shipped", "type": "wait", "event": "shipped", "event_key": "{{ state.order }}", "output_key": "parcel",
    });
    with(step, fields)
}

fn start(steps: Value, order: Value) -> Driver {
    Driver::start_with(steps, json!({"order": order}), Vec::new())
}

impl Driver {
    fn awaited_keys(&self) -> Vec<&str> {
        self.awaited.values().map(|awaited| awaited.key.as_str()).collect()
    }

    fn arrive(&mut self, key: &str, data: Value) {
        let (ticket, _) = self.awaited.iter().find(|(_, awaited)| awaited.key.as_str() == key).unwrap();
        self.send(Event::Arrived(*ticket, data)).unwrap();
    }

    fn reach_deadline(&mut self) {
        let (ticket, awaited) = self.awaited.first_key_value().unwrap();
        self.now = awaited.deadline.unwrap();
        self.send(Event::Due(*ticket)).unwrap();
    }
}

#[test]
fn the_data_of_the_event_is_the_result() {
    let tell =
        json!({"id": "tell", "type": "print", "print_content": "By {{ state.parcel.carrier }}", "output_key": "t"});
    let mut run = start(json!([shipped(json!({"next_step_id": "tell"})), tell]), json!("A-1"));
    let waits = run.run.outside_waits().unwrap();
    assert_eq!((run.run.status(), waits.events, waits.is_idle), (Status::Running, 1, true));
    run.arrive("A-1", json!({"carrier": "DHL"}));
    assert_eq!((run.response(), run.run.outside_waits()), ("By DHL".into(), None));
}

#[test]
fn a_key_is_a_text_or_the_digits_of_a_number_and_never_empty() {
    let steps = json!([shipped(json!({}))]);
    let long_number: Value = "123456789012345678901234567890".parse().unwrap();
    for (order, key) in [
        (json!(42), "42"),
        (json!(" 42\n"), "42"),
        (json!("007"), "007"),
        (long_number, "123456789012345678901234567890"),
    ] {
        assert_eq!(start(steps.clone(), order).awaited_keys(), [key]);
    }
    for (order, words) in [
        (json!(""), "must not be blank"),
        (json!("  "), "must not be blank"),
        (json!(null), "a text or a number"),
        (json!({"id": 1}), "a text or a number"),
        (json!("x".repeat(201)), "at most 200"),
    ] {
        start(steps.clone(), order).assert_failed("shipped", words);
    }
    Driver::start(steps).assert_failed("shipped", "The state has nothing for");
}

#[test]
fn a_deadline_takes_its_route_or_fails_the_step() {
    let routed = shipped(json!({"deadline_seconds": 60, "on_deadline_step_id": "chase", "next_step_id": "done"}));
    let mut run = start(json!([routed, say("chase"), say("done")]), json!(1));
    run.reach_deadline();
    assert_eq!((run.path(), &run.state()["parcel"]), ("shipped chase".into(), &json!({"timed_out": true})));

    let mut run = start(json!([shipped(json!({"deadline_seconds": 60}))]), json!(1));
    run.reach_deadline();
    run.assert_failed("shipped", "had not come by 1970-01-01T00:01:00");
    assert!(!run.run.failure().unwrap().is_final);
    run.send(Event::Retry).unwrap();
    assert_eq!(run.awaited.values().next().unwrap().deadline, Some(Timestamp(120_000)));
}

#[test]
fn a_wait_keeps_its_deadline_through_a_cancel_and_a_failure_next_door() {
    let both = json!({"id": "both", "type": "parallel", "parallel_branches": [["shipped"], ["write"]]});
    let mut run = start(json!([both, shipped(json!({"deadline_seconds": 100})), llm("write")]), json!(1));
    assert!(!run.run.outside_waits().unwrap().is_idle);
    let first_ticket = *run.awaited.keys().next().unwrap();
    run.fail_call();
    assert!(run.awaited.is_empty());
    run.now = Timestamp(30_000);
    run.send(Event::Retry).unwrap();
    run.reply("text");
    run.send(Event::Cancel).unwrap();
    assert!(run.awaited.is_empty());
    run.send(Event::Retry).unwrap();
    run.send(Event::Arrived(first_ticket, json!("too late"))).unwrap();
    assert_eq!(run.awaited.values().next().unwrap().deadline, Some(Timestamp(100_000)));
    run.arrive("1", json!("here"));
    assert_eq!((run.run.status(), &run.state()["parcel"]), (Status::Completed, &json!("here")));
}

#[test]
fn each_concurrent_pass_waits_in_its_child_for_its_own_key() {
    let each =
        json!({"id": "each", "type": "loop", "loop_over": "[1, 2, 3]", "loop_step_ids": ["one"], "concurrency": 3});
    let one = json!({
        "id": "one", "type": "workflow", "workflow_id": "child", "inputs": {"order": "{{ state.loop_item }}"},
        "output_key": "parcels",
    });
    let mut run =
        Driver::start_with(json!([each, one]), json!({}), vec![("child".into(), json!([shipped(json!({}))]))]);
    assert_eq!(run.awaited_keys(), ["1", "2", "3"]);
    for key in ["3", "1", "2"] {
        run.arrive(key, json!(format!("parcel {key}")));
    }
    let state = run.state();
    let results: Vec<_> = state["parcels"].as_array().unwrap().iter().map(|entry| &entry["result"]).collect();
    assert_eq!(results, ["parcel 1", "parcel 2", "parcel 3"]);
}

#[test]
fn a_deadline_that_goes_round_an_approval_holds_the_write_behind_it() {
    let wait = shipped(json!({"deadline_seconds": 60, "on_deadline_step_id": "pay", "next_step_id": "ask"}));
    let mut run = start(json!([wait, then(approval("ask"), "pay"), write("pay")]), json!(1));
    run.reach_deadline();
    assert!(run.calls.is_empty());
    assert_eq!(run.questions.values().next().unwrap().kind, QuestionKind::Approval);
}

#[test]
fn mistakes_in_a_wait_are_named_on_saving() {
    for (fields, words) in [
        (json!({"wait_seconds": 5}), "To give up on an event, set `deadline_seconds`"),
        (json!({"event_key": ""}), "`event_key` is empty"),
        (json!({"event": "shipped {{ state.order }}"}), "fixed name"),
        (json!({"on_deadline_step_id": "shipped"}), "needs `deadline_seconds`"),
    ] {
        let faults = compile(json!([shipped(fields)])).1.faults;
        assert!(faults.len() == 1 && faults[0].contains(words), "{faults:?}");
    }
    let keyless = json!([{"id": "any", "type": "wait", "event": "deployed"}]);
    assert!(compile(keyless.clone()).1.warnings[0].contains("sent without a key"));
    assert_eq!(Driver::start(keyless).awaited_keys(), [""]);

    let nap = json!({"id": "nap", "type": "wait", "wait_seconds": 5, "event": "", "event_key": "", "on_deadline_step_id": "x"});
    let findings = compile(json!([nap])).1;
    assert!(findings.faults.is_empty() && findings.blockers.is_empty());
    assert!(findings.warnings[0].contains("`on_deadline_step_id` does nothing here"));
}
