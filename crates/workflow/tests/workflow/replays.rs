//! A run is played again on what it recorded, through its own workflow and through others.

use std::sync::Arc;

use proptest::prelude::*;
use serde_json::{Value, json};
use synapse_workflow::machine::{Call, Event, Output, Programs, Resources, Status};
use synapse_workflow::replay::{Next, Original, Recording, Replay, Report, Verdict};

use crate::harness::{Driver, TestTool, approval, chain, llm, programs_of, returned, say, seeded, with, write};
use crate::random::{digest, finish, next_event, shapes, with_tools};

/// Also returns the calls that the replay asked for. Each gets the reply "live".
fn replay_on(run: &Driver, programs: &Programs, resources: &Resources, calls_models: bool) -> (Report, Vec<Call>) {
    let recording = Recording::read(&run.journal).unwrap();
    let mut replay = Replay::new(recording, "main", programs, resources, &run.resources).unwrap();
    replay.calls_models = calls_models;
    let mut calls = Vec::new();
    loop {
        match replay.advance() {
            Next::More => {}
            Next::Done => break,
            Next::Call(ticket, call) => {
                let output = if let Call::Code { .. } = call {
                    Output::Code("live".into())
                } else {
                    Output::Text("live".into())
                };
                replay.give(Event::Returned(ticket, returned(Ok(output))));
                calls.push(call);
            }
        }
    }
    let original = Original {
        status: run.run.status(),
        history: run.records.clone(),
        under_way: run.under_way.clone(),
        response: run.run.response(&run.programs),
        failure: run.run.failure().cloned(),
    };
    (replay.report(original), calls)
}

fn replay(run: &Driver, workflow: Value) -> Report {
    replay_on(run, &programs_of(workflow, vec![]), &run.resources, false).0
}

#[track_caller]
fn assert_incomplete(report: Report, step_id: &str, words: &str) {
    assert_eq!(report.verdict(), Verdict::Incomplete, "{report:?}");
    let gap = report.gap.unwrap();
    assert!(gap.step_id.as_deref() == Some(step_id) && gap.reason.contains(words), "{gap}");
}

fn payable(limit: u32, memo: &str) -> Value {
    chain(vec![
        json!({"id": "check", "type": "if_else", "if_condition": format!("state.amount > {limit}"),
               "if_true_step_id": "manager", "if_false_step_id": "post"}),
        with(approval("manager"), json!({"input_keys": ["amount"]})),
        with(write("post"), json!({"tool_arguments": {"amount": "{{ state.amount }}", "memo": memo}})),
        json!({"id": "done", "type": "print", "print_content": "Entry {{ state.post }}", "output_key": "done"}),
    ])
}

fn paid(amount: u32) -> Driver {
    let mut run = Driver::start_with(payable(1_000, "paid"), json!({"amount": amount}), vec![]);
    if !run.questions.is_empty() {
        run.answer("manager", json!(true)).unwrap();
    }
    run.reply(7);
    run
}

#[test]
fn another_limit_shows_where_the_path_parts_and_leaves_the_other_runs_the_same() {
    assert_eq!(replay(&paid(100), payable(500, "paid")), Report::default());
    assert_eq!(replay(&paid(2_000), payable(500, "paid")), Report::default());

    let asks_now = replay(&paid(700), payable(500, "paid"));
    assert_eq!(asks_now.verdict(), Verdict::Different);
    assert_eq!(
        json!(asks_now.differences),
        json!({"path": {"after": "check", "recorded": ["post", "done"], "replayed": ["manager"]}})
    );

    let asks_no_more = replay(&paid(2_000), payable(5_000, "paid"));
    let path = json!({"after": "check", "recorded": ["manager", "post", "done"], "replayed": ["post", "done"]});
    assert_eq!((json!(asks_no_more.differences), asks_no_more.gap), (json!({"path": path}), None));
}

#[test]
fn a_write_with_other_arguments_is_shown_side_by_side_and_gets_no_recorded_reply() {
    let report = replay(&paid(100), payable(1_000, "settled"));
    let side = |memo| json!({"tool": "write", "arguments": {"memo": memo}});
    let writes = json!({"step_id": "post", "recorded": side("paid"), "replayed": side("settled")});
    assert_eq!(json!(report.differences), json!({"writes": writes}));
    assert_eq!(report.gap.unwrap().step_id.unwrap(), "post");
}

#[test]
fn a_dropped_write_and_the_end_of_a_long_response_are_found() {
    let print = |last: &str| with(say("done"), json!({"print_content": format!("{}{last}", "word ".repeat(9_000))}));
    let mut run = Driver::start(chain(vec![write("send"), print("old")]));
    run.reply("ok");
    let differences = replay(&run, chain(vec![print("new")])).differences;
    let writes = differences.writes.unwrap();
    assert_eq!((writes.step_id.as_str(), writes.replayed), ("send", None));
    let response = differences.response.unwrap();
    assert!(
        response.recorded.ends_with("word old")
            && response.replayed.ends_with("word new")
            && response.recorded.len() < 300
    );
}

#[test]
fn a_reply_is_used_only_for_the_same_prompt_question_or_tool() {
    let steps = |task: &str, question: &str| {
        chain(vec![
            with(llm("draft"), json!({"prompt_template": task})),
            with(approval("ok"), json!({"human_prompt": question})),
            write("send"),
        ])
    };
    let mut run = Driver::start(steps("Be brief", "Send?"));
    run.reply("live");
    run.answer("ok", json!(true)).unwrap();
    run.reply("sent");
    assert_incomplete(replay(&run, steps("Be kind", "Send?")), "draft", "`live_models`");
    assert_incomplete(replay(&run, steps("Be brief", "Send to all?")), "ok", "Nobody was asked");

    let (report, calls) = replay_on(&run, &programs_of(steps("Be kind", "Send?"), vec![]), &run.resources, true);
    assert_eq!((report, calls.len()), (Report::default(), 1));

    let mut resources = run.resources.clone();
    resources.tools.insert("write".into(), Arc::new(TestTool { name: "write", version: 2 }));
    assert_incomplete(replay_on(&run, &run.programs, &resources, false).0, "send", "has changed");
}

#[test]
fn a_prompt_is_the_same_when_other_steps_are_added_or_renamed() {
    let mut run = Driver::start(chain(vec![llm("draft")]));
    run.reply("Hello");
    let report = replay(&run, chain(vec![llm("draft"), approval("ok")]));
    assert_eq!(report.differences.path.unwrap().replayed, ["ok"]);

    let mut run = Driver::start(chain(vec![llm("draft"), say("done")]));
    run.reply("Hello");
    assert_eq!(
        replay(&run, chain(vec![llm("draft"), with(say("done"), json!({"name": "Finish"}))])),
        Report::default()
    );
}

#[test]
fn only_code_that_has_changed_is_run_again() {
    let steps = |code: &str| json!([{"id": "sum", "type": "transform", "transform_code": code, "output_key": "sum"}]);
    let mut run = Driver::start(steps("result = 1"));
    run.reply(1);
    assert!(replay_on(&run, &run.programs, &run.resources, false).1.is_empty());
    assert_eq!(
        json!(replay(&run, steps("result = 2")).differences),
        json!({"response": {"recorded": "1", "replayed": "live"}})
    );
}

#[test]
fn an_answer_counts_only_if_it_came_within_the_new_deadline() {
    let steps = |seconds: u32| chain(vec![with(approval("ok"), json!({"deadline_seconds": seconds})), say("done")]);
    let mut answered = Driver::start(steps(600));
    answered.now.0 += 100_000;
    answered.answer("ok", json!(true)).unwrap();
    assert_eq!(replay(&answered, steps(200)), Report::default());
    assert!(replay(&answered, steps(60)).differences.response.unwrap().replayed.starts_with("Not approved"));

    let mut unanswered = Driver::start(steps(600));
    unanswered.pass_time();
    assert_incomplete(replay(&unanswered, steps(6_000)), "ok", "waited longer");
}

#[test]
fn a_journal_without_its_start_or_with_a_broken_line_is_not_read() {
    let journal = paid(100).journal;
    assert!(Recording::read(journal.split_once('\n').unwrap().1).is_none());
    assert!(Recording::read(&journal[..journal.len() - 9]).is_none());
    assert!(Recording::read("").is_none());
}

proptest! {
    #![proptest_config(seeded(150))]

    /// It is replayed wherever it stands: paused, failed, cancelled or completed.
    #[test]
    fn any_run_is_the_same_on_its_own_version_and_needs_no_call(shapes in shapes(), seed: u64) {
        let (workflow, children) = with_tools(&shapes);
        let mut run = Driver::new(workflow, json!({}), children).unwrap();
        run.crashes = false;
        run.send(Event::Continue).unwrap();
        for number in 0..60 {
            let is_over = run.run.status() == Status::Completed;
            if is_over || digest((seed, number)).is_multiple_of(8) {
                let (report, calls) = replay_on(&run, &run.programs, &run.resources, true);
                prop_assert_eq!(report, Report::default());
                prop_assert!(calls.is_empty());
            }
            if is_over {
                break;
            }
            run.now.0 += 10;
            let cancels = !run.run.status().is_over() && digest((number, seed)).is_multiple_of(11);
            let event = if cancels { Event::Cancel } else { next_event(&mut run, seed).unwrap_or(Event::Retry) };
            run.send(event).unwrap();
        }
    }

    #[test]
    fn a_replay_through_any_other_workflow_calls_only_python(recorded in shapes(), other in shapes(), seed: u64) {
        let (workflow, children) = with_tools(&recorded);
        let mut run = Driver::new(workflow, json!({}), children).unwrap();
        run.crashes = false;
        run.send(Event::Continue).unwrap();
        finish(&mut run, seed, false);
        let (workflow, children) = with_tools(&other);
        let (_, calls) = replay_on(&run, &programs_of(workflow, children), &run.resources, false);
        let is_python = |call: &Call| matches!(call, Call::Code { .. });
        prop_assert!(calls.iter().all(is_python));
    }
}
