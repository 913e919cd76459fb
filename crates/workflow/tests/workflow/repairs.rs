//! A stopped run goes on with another version of its workflow, or with corrected values.

use std::collections::HashSet;
use std::sync::Arc;

use proptest::prelude::*;
use serde_json::{Value, json};
use synapse_base::Result;
use synapse_workflow::machine::{Event, Programs, QuestionKind, Repair, Status};

use crate::harness::{
    Driver, TestTool, approval, chain, llm, or_else, programs_of, returned, say, seeded, with, write,
};
use crate::random::{digest, next_event, shapes, with_tools};

impl Driver {
    fn repair_with(&mut self, programs: Programs, tool_version: u32, state_patch: Value) -> Result<()> {
        let mut repaired = self.clone();
        let earlier = Some((std::mem::replace(&mut repaired.programs, programs), self.resources.clone()));
        repaired.resources.tools.insert("write".into(), Arc::new(TestTool { name: "write", version: tool_version }));
        let state_patch = state_patch.as_object().unwrap().clone();
        repaired.send(Event::Repair(Box::new(Repair {
            earlier,
            state_patch,
            by: "tester".into(),
            ..Repair::default()
        })))?;
        *self = repaired;
        Ok(())
    }

    fn repair(&mut self, workflow: Value) -> Result<()> {
        self.repair_with(programs_of(workflow, vec![]), 1, json!({}))
    }

    fn correct(&mut self, state_patch: Value) -> Result<()> {
        self.repair_with(self.programs.clone(), 1, state_patch)
    }

    fn last_sent(&self) -> Value {
        json!(self.sent.last().unwrap().arguments)
    }

    /// Asserts that nothing is being sent, and returns the arguments of the call that a person is asked about.
    #[track_caller]
    fn held_arguments(&self) -> Value {
        assert!(self.calls.is_empty());
        let question = self.questions.values().next().unwrap();
        assert!(question.held.is_some() && question.prompt.contains("was repaired"), "{question:?}");
        question.context["arguments"].clone()
    }
}

fn test(condition: &str) -> Value {
    json!({"id": "test", "type": "if_else", "if_condition": condition})
}

fn post(amount: &str) -> Value {
    with(write("post"), json!({"tool_arguments": {"amount": amount}}))
}

fn shown(keys: &[&str]) -> Value {
    with(approval("ok"), json!({"input_keys": keys}))
}

fn approved(steps: Vec<Value>) -> Driver {
    let mut run = Driver::start_with(chain(steps), json!({"amount": 100, "note": "none"}), vec![]);
    run.answer("ok", json!(true)).unwrap();
    run
}

#[test]
fn a_typo_after_the_write_is_mended_and_nothing_is_asked_or_sent_again() {
    let steps =
        |condition| vec![llm("read"), shown(&["amount"]), post("{{ state.amount }}"), test(condition), say("done")];
    let mut run = Driver::start_with(chain(steps("state.amuont > 1")), json!({"amount": 100}), vec![]);
    run.reply("expensive");
    run.answer("ok", json!(true)).unwrap();
    run.reply("posted");
    run.assert_failed("test", "raised");
    run.repair(chain(steps("state.amount > 1"))).unwrap();
    assert_eq!(
        (run.response(), run.path(), run.sent.len()),
        ("done".into(), "read ok post test repair test done".into(), 1)
    );
    assert_eq!(run.records[4].answered_by.as_deref(), Some("tester"));
}

#[test]
fn a_yes_stands_if_the_write_behind_it_is_as_it_was() {
    let steps = |path: &str| {
        let fetch = json!({"id": "fetch", "type": "tool", "forced_tool": "read", "tool_arguments": {"of": path}, "output_key": "got"});
        vec![shown(&["amount"]), fetch, post("{{ state.amount }}")]
    };
    let mut run = approved(steps("{{ state.nose }}"));
    run.repair(chain(steps("{{ state.note }}"))).unwrap();
    run.reply("fetched");
    assert_eq!((run.last_sent(), run.questions.len()), (json!({"amount": 100}), 0));

    let mut run = approved(steps("{{ state.nose }}"));
    run.correct(json!({"nose": "given"})).unwrap();
    run.reply("fetched");
    assert_eq!((run.last_sent(), run.questions.len()), (json!({"amount": 100}), 0));
}

#[test]
fn a_write_is_shown_to_a_person_if_it_or_what_was_approved_has_changed() {
    let failed = |approval| {
        let mut run = approved(vec![approval, post("{{ state.amount }}")]);
        run.fail_call();
        run
    };
    let mut run = failed(shown(&["amount"]));
    run.correct(json!({"amount": 90_000})).unwrap();
    assert_eq!(run.held_arguments(), json!({"amount": 90_000}));
    run.answer("post", json!(false)).unwrap();
    assert_eq!(run.sent.len(), 1);

    let mut run = failed(shown(&["note"]));
    run.correct(json!({"note": "other"})).unwrap();
    assert_eq!(run.held_arguments(), json!({"amount": 100}));

    let mut run = failed(shown(&["amount"]));
    run.repair(chain(vec![shown(&["amount"]), post("{{ state.amount }}0")])).unwrap();
    assert_eq!(run.held_arguments(), json!({"amount": "1000"}));
    run.answer("post", json!(true)).unwrap();
    assert_eq!(run.last_sent(), json!({"amount": "1000"}));

    let mut run = failed(shown(&["amount"]));
    run.repair_with(run.programs.clone(), 2, json!({})).unwrap();
    assert_eq!(run.held_arguments(), json!({"amount": 100}));

    let mut run = failed(shown(&["amount"]));
    run.repair(chain(vec![
        shown(&["amount"]),
        with(say("more"), json!({"output_key": "amount"})),
        post("{{ state.amount }}"),
    ]))
    .unwrap();
    assert_eq!(run.held_arguments(), json!({"amount": "more"}));
}

#[test]
fn a_correction_or_a_new_version_cannot_take_a_run_round_an_approval() {
    let steps = |limit: u32| {
        let choice = json!({"if_true_step_id": "ok", "if_false_step_id": "post"});
        chain(vec![
            with(test(&format!("state.amount > {limit}")), choice),
            shown(&["amount"]),
            post("{{ state.amount }}"),
        ])
    };
    let failed = |steps| {
        let mut run = Driver::start_with(steps, json!({"amount": 100}), vec![]);
        run.fail_call();
        run
    };
    let mut run = failed(steps(1_000));
    run.correct(json!({"amount": 5_000})).unwrap();
    assert_eq!(run.held_arguments(), json!({"amount": 5_000}));

    let mut run = failed(steps(1_000));
    run.repair(steps(50)).unwrap();
    assert_eq!(run.held_arguments(), json!({"amount": 100}));

    let mut run = failed(chain(vec![say("first"), post("{{ state.amount }}")]));
    run.repair(chain(vec![shown(&["amount"]), say("first"), post("{{ state.amount }}")])).unwrap();
    assert_eq!(run.held_arguments(), json!({"amount": 100}));

    let mut run = failed(steps(1_000));
    run.repair_with(run.programs.clone(), 2, json!({})).unwrap();
    assert_eq!((run.sent.len(), run.questions.len()), (2, 0));
}

#[test]
fn a_write_that_may_have_happened_is_asked_about_although_its_arguments_are_others_now() {
    let mut run = Driver::start(chain(vec![post("old")]));
    let (ticket, _) = run.calls.pop_first().unwrap();
    run.send(Event::ServerFault(ticket, returned(Err("500".into())))).unwrap();
    run.repair(chain(vec![say("before"), post("new")])).unwrap();
    assert_eq!(run.questions.values().next().unwrap().kind, QuestionKind::UnknownOutcome);
    run.answer("post", json!("try_again")).unwrap();
    assert_eq!(run.last_sent(), json!({"amount": "new"}));
    assert_ne!(run.sent[0].write_id, run.sent[1].write_id);
}

#[test]
fn the_run_follows_a_step_that_is_put_before_the_failed_one_or_in_its_place() {
    for (mended, path) in [
        (vec![say("first"), say("added"), test("True"), say("done")], "added test done"),
        (vec![say("first"), say("other"), say("done")], "other done"),
        (vec![say("first"), say("done")], "done"),
    ] {
        let mut run = Driver::start(chain(vec![say("first"), test("1 / 0"), say("done")]));
        run.repair(chain(mended)).unwrap();
        assert_eq!(run.path(), format!("first test repair {path}"));
    }
}

#[test]
fn a_loop_keeps_its_results_when_steps_are_added_and_an_item_can_be_corrected() {
    let steps = |body: &[&str], concurrency: u32, first: Vec<Value>| {
        let each = json!({"id": "each", "type": "loop", "loop_over": "[1, 0, 2]", "loop_step_ids": body, "concurrency": concurrency});
        let send = with(write("send"), json!({"tool_arguments": {"item": "{{ state.loop_item }}"}}));
        let all: Vec<_> = first.into_iter().chain([each, send, test("1 / state.loop_item")]).collect();
        json!({"entry_step_id": "each", "steps": all})
    };
    for concurrency in [1, 3] {
        let mut run = Driver::start(steps(&["send", "test"], concurrency, vec![]));
        while !run.calls.is_empty() {
            run.reply("sent");
        }
        run.assert_failed("test", "ZeroDivision");
        let mended = programs_of(steps(&["send", "note", "test"], concurrency, vec![say("note")]), vec![]);
        run.repair_with(mended, 1, json!({"loop_item": 9})).unwrap();
        while !run.calls.is_empty() {
            run.reply("sent");
        }
        let count = |key: &str, result: &str| {
            run.state()[key].as_array().unwrap().iter().filter(|entry| entry["result"] == result).count()
        };
        assert_eq!(
            (run.run.status(), run.sent.len(), count("send", "sent"), count("note", "note")),
            (Status::Completed, 3, 3, 2)
        );
    }
}

#[test]
fn what_does_not_fit_is_refused_with_its_reason_and_changes_nothing() {
    let mut run = approved(vec![shown(&["amount"]), write("first"), test("1 / 0"), post("{{ state.amount }}")]);
    run.reply("sent");
    let before = (run.state(), run.path());
    let ok = || shown(&["amount"]);
    for (mended, words) in [
        (chain(vec![ok(), say("other")]), "`test`, which is gone"),
        (chain(vec![ok(), test("True"), write("first"), post("1")]), "`first` again, which the run has finished"),
        (
            chain(vec![ok(), write("first"), or_else(test("True"), "first"), post("1")]),
            "new error route that leads back",
        ),
        (chain(vec![write("first"), test("True"), post("1")]), "no longer behind that approval"),
        (
            json!({"persistent_keys": ["n"], "state_schema": {"n": {"default": 0}}, "steps": [test("True")]}),
            "`persistent_keys`",
        ),
    ] {
        let refusal = run.repair(mended).unwrap_err();
        assert!(refusal.message.contains(words), "{refusal}");
    }
    for (patch, words) in [
        (json!({"ok": {"approve": true}}), "a person's answer"),
        (json!({"amuont": 1}), "`amount`"),
        (json!({"_x": 1}), "`_`"),
    ] {
        let refusal = run.correct(patch).unwrap_err();
        assert!(refusal.message.contains(words), "{refusal}");
    }
    assert_eq!((run.state(), run.path()), before);
}

#[test]
fn a_finished_write_is_not_sent_again_under_another_name_or_from_a_child() {
    let mut run = Driver::start(chain(vec![say("first"), post("1"), test("1 / 0")]));
    run.reply("sent");
    let renamed = with(post("1"), json!({"id": "book"}));
    let child = json!({"id": "book", "type": "workflow", "workflow_id": "child"});
    for (last, children) in [(renamed.clone(), vec![]), (child, vec![("child".into(), json!([post("1")]))])] {
        let programs = programs_of(chain(vec![say("first"), test("True"), last]), children);
        let refusal = run.repair_with(programs, 1, json!({})).unwrap_err();
        assert!(refusal.message.contains("from `post`, which the run has done, to `book`"), "{refusal}");
    }
    run.repair(chain(vec![say("first"), post("1"), test("True"), renamed])).unwrap();
    assert_eq!(run.sent.len(), 2);
}

#[test]
fn a_step_before_a_write_is_taken_on_either_way_to_it_and_only_a_given_yes_is_asked_again() {
    let steps = |first: &str, rest: Vec<Value>| {
        let choice = with(test("state.amount > 1000"), json!({"if_true_step_id": "ok", "if_false_step_id": first}));
        chain([choice, shown(&["amount"])].into_iter().chain(rest).collect())
    };
    for (amount, questions) in [(100, 0), (2_000, 1)] {
        let mut run =
            Driver::start_with(steps("post", vec![post("{{ state.tax }}")]), json!({"amount": amount}), vec![]);
        if amount > 1_000 {
            run.answer("ok", json!(true)).unwrap();
        }
        run.repair(steps("tax", vec![say("tax"), post("{{ state.tax }}")])).unwrap();
        assert!(run.path().ends_with("repair tax"), "{}", run.path());
        assert_eq!((run.questions.len(), run.sent.len()), (questions, 1 - questions));
    }
}

#[test]
fn only_the_write_that_has_changed_is_shown_again() {
    let steps = |amount| vec![shown(&["amount"]), post(amount), write("mail")];
    let mut run = approved(steps("{{ state.amuont }}"));
    run.repair(chain(steps("{{ state.amount }}"))).unwrap();
    assert_eq!(run.held_arguments(), json!({"amount": 100}));
    run.answer("post", json!(true)).unwrap();
    run.reply("posted");
    assert_eq!((run.last_sent(), run.questions.len()), (json!({"step": "mail"}), 0));
}

/// Puts a step first in the document and another into each list, and changes the arguments of each write.
fn edited(mut workflow: Value, edit: usize) -> Value {
    let steps = workflow["steps"].as_array_mut().unwrap();
    let mut added = vec![say(&format!("unlinked{edit}"))];
    for step in steps.iter_mut() {
        let new_id = format!("in{edit}{}", step["id"].as_str().unwrap());
        if let Some(Value::Array(body)) = step.get_mut("loop_step_ids") {
            body.insert(digest(&new_id) % (body.len() + 1), new_id.as_str().into());
            added.push(say(&new_id));
        }
        if step["forced_tool"] == "write" {
            step["tool_arguments"]["edit"] = edit.into();
        }
    }
    steps.splice(..0, added);
    workflow
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn a_repair_never_repeats_a_finished_step(shapes in shapes(), seed: u64) {
        let (mut workflow, mut children) = with_tools(&shapes);
        let mut run = Driver::start_with(workflow.clone(), json!({}), children.clone());
        let mut edits = 0;
        while run.run.status() != Status::Completed {
            let cancels = edits < 4 && !run.run.status().is_over() && digest((seed, run.commits.len())).is_multiple_of(5);
            match if cancels { Some(Event::Cancel) } else { next_event(&mut run, seed) } {
                Some(event) => run.send(event).unwrap(),
                None if edits == 4 => run.send(Event::Retry).unwrap(),
                None => {
                    edits += 1;
                    workflow = edited(workflow, edits);
                    children = children.into_iter().map(|(id, child)| (id, edited(child, edits))).collect();
                    run.repair_with(programs_of(workflow.clone(), children.clone()), 1, json!({})).unwrap();
                }
            }
            prop_assert!(run.commits.len() < 20_000);
        }
        // A child's record does not say which pass of its parent it is in.
        let finished = run.records.iter().filter(|record| record.is_of_a_step() && record.error.is_none());
        let mut places = HashSet::new();
        for record in finished.filter(|record| record.workflow.is_none() || record.iteration.is_none()) {
            prop_assert!(places.insert((&record.step_id, &record.within)), "{}", run.path());
        }
    }

    /// Nearly all of these are refused. None may panic, or be accepted and then lose its way.
    #[test]
    fn a_repair_onto_any_other_workflow_is_refused_or_runs(first in shapes(), other in shapes(), seed: u64, events in 0..12) {
        let (workflow, children) = with_tools(&first);
        let mut run = Driver::start_with(workflow, json!({}), children);
        for _ in 0..events {
            let Some(event) = next_event(&mut run, seed) else { break };
            run.send(event).unwrap();
        }
        _ = run.send(Event::Cancel);
        let (workflow, children) = with_tools(&other);
        if run.repair_with(programs_of(workflow, children), 1, json!({})).is_ok() {
            while let Some(event) = next_event(&mut run, seed) {
                run.send(event).unwrap();
            }
            prop_assert!(run.run.status().is_over());
        }
    }
}
