//! Wait steps and deadlines.

use serde_json::{Value, json};
use synapse_base::{Code, Timestamp};
use synapse_workflow::machine::{Event, Status};

use crate::harness::{Driver, approval, compile, llm, say, then, with};

fn nap(seconds: u32) -> Value {
    json!({"id": "nap", "type": "wait", "wait_seconds": seconds, "output_key": "woke"})
}

#[test]
fn a_wait_of_days_is_not_working_time() {
    let mut run = Driver::start(json!({"timeout_minutes": 1, "steps": [then(nap(259_200), "done"), say("done")]}));
    assert_eq!((run.run.status(), run.run.wakes_at()), (Status::Running, Some(Timestamp(259_200_000))));
    assert_eq!(run.pass_time(), 259_200);
    assert_eq!((run.response(), run.run.wakes_at()), ("done".into(), None));
    assert_eq!(run.state()["woke"], "1970-01-04T00:00:00.000Z");
}

#[test]
fn a_wait_until_takes_an_offset_or_a_zone_and_never_guesses_one() {
    let steps = json!([{"id": "nap", "type": "wait", "wait_until": "{{ state.at }}", "output_key": "woke"}]);
    let start = |at: &str| Driver::start_with(steps.clone(), json!({"at": at}), Vec::new());
    for at in ["2027-03-01T09:00+01:00", " 2027-03-01 08:00:00z ", "2027-03-01T09:00[Europe/Oslo]"] {
        let mut run = start(at);
        run.pass_time();
        assert_eq!(run.response(), "2027-03-01T08:00:00.000Z", "{at}");
    }
    assert_eq!(start("1969-01-01T00:00Z").run.status(), Status::Completed);
    for at in ["2027-03-01T09:00", "03/01/2027", ""] {
        start(at).assert_failed("nap", "with its offset or zone");
    }
}

#[test]
fn a_wait_keeps_its_time_through_a_cancel_and_a_failure_next_door() {
    let both = json!({"id": "both", "type": "parallel", "parallel_branches": [["nap"], ["write"]]});
    let mut run = Driver::start(json!([both, nap(100), llm("write")]));
    assert_eq!(run.run.wakes_at(), None);
    run.fail_call();
    assert!(run.timers.is_empty());
    run.now = Timestamp(30_000);
    run.send(Event::Retry).unwrap();
    run.reply("text");
    run.send(Event::Cancel).unwrap();
    assert!(run.timers.is_empty());
    run.send(Event::Retry).unwrap();
    assert_eq!((run.pass_time(), run.run.status()), (70, Status::Completed));
}

#[test]
fn a_deadline_never_approves() {
    for (fields, path) in [
        (json!({}), "ask"),
        (json!({"on_reject_step_id": "no"}), "ask no"),
        (json!({"on_reject_step_id": "no", "on_deadline_step_id": "late"}), "ask late"),
    ] {
        let ask = with(with(approval("ask"), json!({"deadline_seconds": 60})), fields);
        let mut run = Driver::start(json!([then(ask.clone(), "send"), say("send"), say("no"), say("late")]));
        assert_eq!(run.questions[&1].deadline, Some(Timestamp(60_000)));
        run.pass_time();
        assert_eq!((run.path().as_str(), run.questions.len()), (path, 0));
        assert_eq!((&run.state()["ask"]["approve"], &run.state()["ask"]["timed_out"]), (&json!(false), &json!(true)));

        let each = json!({"id": "each", "type": "loop", "loop_count": 2, "loop_step_ids": ["ask", "send"]});
        let mut run = Driver::start(json!([each, ask, say("send"), say("no"), say("late")]));
        run.pass_time();
        run.answer("ask", json!(true)).unwrap();
        assert_eq!((run.path(), run.timers.len()), (format!("{path} ask send each"), 0));
    }
}

#[test]
fn silence_in_a_child_is_a_refusal_to_its_parent() {
    let child = json!([with(approval("ask"), json!({"deadline_seconds": 1}))]);
    let steps =
        json!([{"id": "check", "type": "workflow", "workflow_id": "child", "next_step_id": "send"}, say("send")]);
    let mut run = Driver::start_with(steps, json!({}), vec![("child".into(), child)]);
    run.pass_time();
    assert_eq!(run.response(), "Not approved at \"ask\": Nobody answered by 1970-01-01T00:00:01.000Z.");
}

#[test]
fn an_answer_after_the_deadline_is_refused_though_the_timer_is_late() {
    let mut run = Driver::start(json!([with(approval("ask"), json!({"deadline_seconds": 60}))]));
    run.now = Timestamp(60_000);
    assert_eq!(run.answer("ask", json!(true)).unwrap_err().code, Code::AlreadyAnswered);
}

#[test]
fn a_form_with_nowhere_to_go_fails_and_a_retry_asks_again() {
    let mut run = Driver::start(json!([{"id": "ask", "type": "human", "deadline_seconds": 60}]));
    run.pass_time();
    run.assert_failed("ask", "Nobody answered");
    run.send(Event::Retry).unwrap();
    assert_eq!(run.questions[&2].deadline, Some(Timestamp(120_000)));
}

#[test]
fn timing_that_cannot_work_is_refused_on_saving() {
    for (step, words) in [
        (json!({"id": "a", "type": "wait"}), "either `wait_seconds` or `wait_until`"),
        (json!({"id": "a", "type": "wait", "wait_until": "Monday"}), "with its offset"),
        (with(approval("a"), json!({"on_deadline_step_id": "b"})), "needs `deadline_seconds`"),
        (
            with(then(approval("a"), "b"), json!({"deadline_seconds": 1, "on_deadline_step_id": "b"})),
            "only a person approves",
        ),
        (with(then(approval("a"), "b"), json!({"on_error_step_id": "b"})), "only a person approves"),
        (with(llm("a"), json!({"retry": {"attempts": 2}})), "expected one of `max_attempts`"),
        (with(llm("a"), json!({"retry": {"max_attempts": 0}})), "from 1 to 100"),
        (with(llm("a"), json!({"retry": {"delay_seconds": -1}})), "a delay must be"),
    ] {
        let faults = compile(json!([step, say("b")])).1.faults;
        assert!(matches!(&faults[..], [fault] if fault.contains(words)), "{faults:?}");
    }
}
