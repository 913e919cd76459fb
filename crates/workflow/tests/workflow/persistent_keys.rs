//! State that one run hands to the next.

use serde_json::{Value, json};
use synapse_base::limits::PERSISTENT_BYTES;
use synapse_workflow::machine::{Event, Status};

use crate::harness::{Driver, approval, compile, say, then};

/// Python's reply becomes the new `count`, and then `last_step` runs.
fn counter(last_step: Value) -> Value {
    let add =
        json!({"id": "add", "type": "transform", "transform_code": "result = state.count + 1", "output_key": "count"});
    json!({
        "persistent_keys": ["count", "label"],
        "state_schema": {"count": {"type": "int", "default": 0}, "label": {"default": "none"}},
        "steps": [then(add, last_step["id"].as_str().unwrap()), last_step],
    })
}

fn begin(workflow: Value, inputs: Value, stored: Value) -> Driver {
    let mut run = Driver::start_with(workflow, inputs, Vec::new());
    run.persistent = stored.as_object().unwrap().clone();
    run.grant_lock();
    run
}

impl Driver {
    fn grant_lock(&mut self) {
        assert!(self.records.is_empty() && self.calls.is_empty() && self.run.outside_waits().unwrap().is_for_keys);
        self.send(Event::KeysLocked(self.lock.unwrap(), self.persistent.clone())).unwrap();
    }
}

#[test]
fn a_key_starts_as_its_input_or_its_stored_value_or_its_default() {
    for (inputs, stored, count) in [
        (json!({}), json!({"no_longer_listed": 1}), 0),
        (json!({"count": null}), json!({"count": 7}), 7),
        (json!({"count": 3}), json!({"count": 7}), 3),
    ] {
        let mut run = begin(counter(say("done")), inputs, stored);
        assert_eq!((&run.state()["count"], &run.state()["no_longer_listed"]), (&json!(count), &Value::Null));
        run.reply(count + 1);
        assert_eq!(
            (run.run.status(), &run.persistent["count"], run.lock),
            (Status::Completed, &json!(count + 1), None)
        );
        assert!(!run.persistent.contains_key("label"));
    }
}

#[test]
fn a_run_that_fails_or_is_cancelled_saves_nothing_and_unlocks() {
    let mut run = Driver::start(counter(approval("ask")));
    run.send(Event::Cancel).unwrap();
    assert_eq!(run.lock, None);
    run.send(Event::Retry).unwrap();
    run.grant_lock();
    run.fail_call();
    assert_eq!(run.lock, None);
    run.send(Event::Retry).unwrap();
    run.reply(1);
    run.send(Event::Cancel).unwrap();
    assert!(run.persistent.is_empty());
}

#[test]
fn the_lock_lasts_through_work_and_a_short_sleep_only() {
    for (last_step, keeps_it) in [
        (json!({"id": "nap", "type": "wait", "wait_seconds": 60}), true),
        (json!({"id": "nap", "type": "wait", "wait_seconds": 61}), false),
        (json!({"id": "wait", "type": "wait", "event": "paid"}), false),
        (approval("ask"), false),
    ] {
        let mut run = begin(counter(last_step), json!({}), json!({}));
        assert!(run.lock.is_some());
        run.reply(1);
        assert_eq!(run.lock.is_some(), keeps_it);
    }
}

#[test]
fn a_change_made_meanwhile_fails_the_run_until_a_retry_replaces_it() {
    // Two runs that both count to 8 have lost an update, although their values are the same.
    for (meanwhile, words) in
        [(json!({"count": 8}), "`count` was changed by another run"), (json!({}), "`count` was reset")]
    {
        let mut run = begin(counter(approval("ask")), json!({"label": "new"}), json!({"count": 7}));
        run.reply(8);
        run.persistent = meanwhile.as_object().unwrap().clone();
        run.answer("ask", json!("yes")).unwrap();
        run.assert_failed("", words);
        assert_eq!(json!(run.persistent), meanwhile);
        run.send(Event::Retry).unwrap();
        assert_eq!((run.run.status(), run.path()), (Status::Completed, "add ask".into()));
        assert_eq!(json!(run.persistent), json!({"count": 8, "label": "new"}));
        assert!(run.run.warning().unwrap().contains("undid a change"));
    }
}

#[test]
fn a_key_that_the_run_has_not_changed_is_left_as_another_run_left_it() {
    let mut run = begin(counter(approval("ask")), json!({}), json!({"count": 7, "label": "old"}));
    run.reply(8);
    run.persistent["label"] = json!("theirs");
    run.answer("ask", json!("yes")).unwrap();
    assert_eq!((json!(run.persistent), run.run.warning()), (json!({"count": 8, "label": "theirs"}), None));
}

#[test]
fn values_past_the_limit_fail_the_run_for_good() {
    let mut run = begin(counter(say("done")), json!({"label": "x".repeat(PERSISTENT_BYTES)}), json!({}));
    run.reply(1);
    run.assert_failed("", "limit of 4 MiB");
    assert!(run.run.failure().unwrap().is_final && run.persistent.is_empty());
}

#[test]
fn keys_that_cannot_be_handed_on_are_named() {
    let findings = |key: &str, steps: Value| compile(json!({"persistent_keys": [key], "steps": steps})).1;
    assert!(findings("_own", json!([say("a")])).faults[0].contains("must not start with `_`"));
    assert!(findings("user_input", json!([say("a")])).faults[0].contains("sets this key anew"));
    assert!(findings("cursr", json!([say("cursor")])).warnings[0].contains("Did you mean `cursor`?"));
    let pages = json!({"id": "pages", "type": "loop", "loop_step_ids": ["cursor"]});
    assert!(findings("cursor", json!([pages, say("cursor")])).blockers[0].contains("state.cursor[-1].result"));

    let parent = json!([{"id": "child", "type": "workflow", "workflow_id": "counter"}]);
    Driver::start_with(parent, json!({}), vec![("counter".into(), counter(say("done")))])
        .assert_failed("child", "can only be a run of its own");
}
