//! A for-each that works on several items at once, and one that goes on past the items that fail.

use std::collections::BTreeMap;

use proptest::prelude::*;
use serde_json::{Value, json};
use synapse_base::Timestamp;
use synapse_workflow::machine::{Call, Event, Output, QuestionKind, Status, Ticket};

use crate::harness::{Driver, approval, compile, llm, or_else, output_for, returned, say, seeded, then, with};

pub fn each(over: &str, body: &[&str], concurrency: u32) -> Value {
    json!({"id": "each", "type": "loop", "loop_over": over, "loop_step_ids": body, "concurrency": concurrency})
}

pub fn going_on(looping: Value) -> Value {
    with(looping, json!({"on_item_error": "continue"}))
}

pub fn print(id: &str, content: &str) -> Value {
    json!({"id": id, "type": "print", "print_content": content, "output_key": id})
}

/// A model step whose task is the item in angle brackets.
pub fn label() -> Value {
    with(llm("label"), json!({"prompt_template": "<{{ state.loop_item }}>"}))
}

pub fn put() -> Value {
    let arguments = json!({"item": "<{{ state.loop_item }}>"});
    json!({"id": "put", "type": "tool", "forced_tool": "write", "tool_arguments": arguments, "output_key": "put"})
}

fn code(id: &str, key: &str, source: &str) -> Value {
    json!({"id": id, "type": "transform", "transform_code": source, "output_key": key})
}

impl Driver {
    fn take_call_for(&mut self, item: &str) -> (Ticket, Call) {
        let is_for_it = |call: &Call| json!(call).to_string().contains(&format!("<{item}>"));
        let (&ticket, _) = self.calls.iter().find(|(_, call)| is_for_it(call)).unwrap();
        (ticket, self.calls.remove(&ticket).unwrap())
    }

    fn reply_for(&mut self, item: &str, reply: &str) {
        let (ticket, call) = self.take_call_for(item);
        self.send(Event::Returned(ticket, returned(Ok(output_for(&call, reply.into()))))).unwrap();
    }

    fn fail_for(&mut self, item: &str) {
        let (ticket, _) = self.take_call_for(item);
        self.send(Event::Returned(ticket, returned(Err(format!("{item} broke"))))).unwrap();
    }

    fn answer_for(&mut self, item: &str, answer: Value) {
        let (&ticket, _) = self.questions.iter().find(|(_, question)| question.context["loop_item"] == item).unwrap();
        self.answer_ticket(ticket, answer).unwrap();
    }

    pub fn results(&self, key: &str) -> Value {
        self.state()[key].as_array().unwrap().iter().map(|entry| entry["result"].clone()).collect()
    }

    /// The first loop's items that are done, failed and left.
    pub fn counts(&self) -> [u32; 3] {
        let tally = &self.run.progress()[0];
        [tally.done, tally.failed, tally.left]
    }
}

#[test]
fn each_pass_reads_its_own_values_and_results_keep_the_order_of_the_items() {
    let steps =
        json!([each("list('abcd')", &["label", "put", "line"], 3), label(), put(), print("line", "{state.label}")]);
    let mut run = Driver::start(steps);
    assert_eq!((run.calls.len(), run.counts()), (3, [0, 0, 4]));
    for (item, reply) in [("c", "C"), ("a", "A"), ("b", "B"), ("c", "ok")] {
        run.reply_for(item, reply);
    }
    assert_eq!((run.calls.len(), run.counts()), (3, [1, 0, 3]));
    for (item, reply) in [("d", "D"), ("d", "ok"), ("b", "ok"), ("a", "ok")] {
        run.reply_for(item, reply);
    }
    assert_eq!((run.results("line"), run.counts()), (json!(["A", "B", "C", "D"]), [4, 0, 0]));
    assert_eq!(run.state()["line"][2], json!({"iteration": 3, "agent": "line", "result": "C"}));
    assert_eq!(run.response(), run.state()["line"].to_string());
}

#[test]
fn two_hundred_items_call_at_once_and_each_has_four_calls_of_its_own() {
    assert_eq!(Driver::start(json!([each("[0] * 300", &["label"], 200), label()])).calls.len(), 200);
    let wide = json!({"id": "wide", "type": "parallel", "parallel_branches": vec![["think"]; 6]});
    let think = json!({"id": "think", "type": "llm"});
    assert_eq!(Driver::start(json!([each("[0] * 200", &["wide"], 200), wide, think])).calls.len(), 800);
}

#[test]
fn concurrent_loops_inside_each_other_are_bounded_and_all_end() {
    let inner = with(each("[0] * 30", &["label"], 30), json!({"id": "inner"}));
    let mut run = Driver::new(json!([each("[0] * 30", &["inner"], 30), inner, label()]), json!({}), vec![]).unwrap();
    run.crashes = false;
    run.send(Event::Continue).unwrap();
    assert!((400..550).contains(&run.calls.len()), "{}", run.calls.len());
    while !run.calls.is_empty() {
        run.reply("done");
    }
    assert_eq!((run.run.status(), run.run.progress()[1].done), (Status::Completed, 900));
}

#[test]
fn what_cannot_run_at_once_is_refused_on_saving() {
    let fault = |steps: Value| compile(steps).1.faults.join(" ");
    let total = code("add", "total", "result = (state.total or 0) + 1");
    let cursor = [print("seen", "{{ state.cursor }}"), code("next", "cursor", "result = 1")];
    assert!(fault(json!([each("[1]", &["add"], 2), total])).contains("`total` as the pass before left it"));
    assert!(fault(json!([each("[1]", &["seen", "next"], 2), cursor[0], cursor[1]])).contains("cursor"));
    assert_eq!(fault(json!([going_on(each("[1]", &["add"], 1)), total])), "");
    let sum = with(each("[1]", &["add"], 1), json!({"id": "sum"}));
    assert_eq!(fault(json!([each("[1]", &["zero", "sum"], 2), code("zero", "total", "result = 0"), sum, total])), "");

    for (fields, words) in [
        (json!({"concurrency": 201}), "at most 200"),
        (json!({"concurrency": 0}), "at least 1"),
        (json!({"on_item_error": "skip"}), "fail or continue"),
        (json!({"loop_over": null}), "Set `loop_over`"),
    ] {
        assert!(fault(json!([with(each("[1]", &["a"], 2), fields), say("a")])).contains(words), "{words}");
    }
}

#[test]
fn each_item_has_its_own_approval_and_correction() {
    let ask = with(approval("ask"), json!({"input_keys": ["loop_item", "label"]}));
    let mut run = Driver::start(json!([
        each("list('abc')", &["label", "ask", "sent"], 3),
        label(),
        ask,
        print("sent", "{state.label}")
    ]));
    ["a", "b", "c"].into_iter().for_each(|item| run.reply_for(item, item));
    assert_eq!((run.run.status(), run.questions.len()), (Status::Paused, 3));
    run.answer_for("c", json!({"approve": true, "corrections": {"label": "better"}}));
    run.answer_for("b", json!("no"));
    run.answer_for("a", json!("yes"));
    assert_eq!((run.results("sent"), run.results("label")), (json!(["a", "better"]), json!(["a", "b", "better"])));
}

#[test]
fn a_child_and_an_inner_loop_belong_to_their_item() {
    let child = json!({"id": "child", "type": "workflow", "workflow_id": "kid", "input_keys": ["loop_item"], "output_key": "child"});
    let inner = json!({"id": "inner", "type": "loop", "loop_count": 2, "loop_step_ids": ["part"]});
    let steps = json!([
        each("list('ab')", &["inner", "child", "line"], 2),
        inner,
        print("part", "{state.loop_item}{state.loop_index}"),
        child,
        print("line", "{state.part.1.result}{state.child}"),
    ]);
    let mut run = Driver::start_with(steps, json!({}), vec![("kid".into(), json!([label()]))]);
    run.reply_for("b", "B");
    run.reply_for("a", "A");
    assert_eq!((run.results("line"), run.results("part")), (json!(["a1A", "b1B"]), json!(["b0", "b1"])));
}

#[test]
fn a_break_or_an_end_step_begins_no_more_items_and_lets_the_others_finish() {
    let breaking = with(each("list('abcd')", &["label"], 2), json!({"loop_break_condition": "state.label == 'stop'"}));
    let mut run = Driver::start(json!([then(breaking, "after"), label(), say("after")]));
    run.reply_for("b", "stop");
    run.reply_for("a", "A");
    assert_eq!((run.results("label"), run.counts(), run.response()), (json!(["A", "stop"]), [2, 0, 0], "after".into()));

    let check =
        json!({"id": "check", "type": "if_else", "if_condition": "state.loop_index == 0", "if_true_step_id": "end"});
    let looping = then(each("list('abcd')", &["check", "end", "label"], 2), "after");
    let mut run = Driver::start(json!([looping, check, {"id": "end", "type": "end"}, label(), say("after")]));
    while !run.calls.is_empty() {
        run.reply("done");
    }
    assert_eq!((run.run.status(), run.counts(), run.state().get("after")), (Status::Completed, [2, 0, 0], None));
}

#[test]
fn a_failure_waits_for_the_writes_under_way_and_a_retry_repeats_none_of_them() {
    let mut run = Driver::start(json!([each("list('abcd')", &["put"], 3), put()]));
    run.fail_for("b");
    run.reply_for("c", "C");
    assert_eq!((run.run.status(), run.calls.len()), (Status::Running, 1));
    run.reply_for("a", "A");
    run.assert_failed("put", "b broke");
    assert_eq!((run.counts(), run.run.failure().unwrap().item_index), ([2, 1, 1], Some(1)));
    run.send(Event::Retry).unwrap();
    assert_eq!(run.calls.len(), 2);
    run.reply_for("d", "D");
    run.reply_for("b", "B");
    assert_eq!(run.results("put"), json!(["A", "B", "C", "D"]));
}

#[test]
fn the_loops_error_route_is_given_the_writes_that_were_under_way() {
    let mut run = Driver::start(json!([or_else(each("list('abcd')", &["put"], 2), "alert"), put(), say("alert")]));
    run.fail_for("a");
    assert_eq!(run.state().get("alert"), None);
    run.reply_for("b", "B");
    assert_eq!((run.response().as_str(), run.results("put")), ("alert", json!(["B"])));
    assert_eq!(run.state()["last_error"]["message"], "a broke");
}

#[test]
fn with_continue_the_failed_items_are_listed_in_order_and_the_rest_are_done() {
    for (concurrency, order) in [(1, "abbcdd"), (4, "ddcbab")] {
        let looping = then(going_on(each("list('abcd')", &["label", "put"], concurrency)), "after");
        let mut run = Driver::start(json!([looping, label(), put(), print("after", "{state.loop_errors.1.message}")]));
        for item in order.chars().map(String::from) {
            if item == "a" || item == "c" { run.fail_for(&item) } else { run.reply_for(&item, &item) }
        }
        let error = |index, message| json!({"index": index, "step_id": "label", "message": message});
        let errors = json!([error(0, "a broke"), error(2, "c broke")]);
        assert_eq!((&run.state()["loop_errors"], json!(run.run.progress()[0].failed_items)), (&errors, errors.clone()));
        assert_eq!(
            (run.results("put"), run.counts(), run.response()),
            (json!(["b", "d"]), [2, 2, 0], "c broke".into())
        );
        assert!(run.run.warning().unwrap().contains("2 of 4 items failed"));
    }
    let none_fail = Driver::start(json!([going_on(each("[1]", &["a"], 2)), say("a")]));
    assert_eq!((&none_fail.state()["loop_errors"], none_fail.run.warning()), (&json!([]), None));
}

#[test]
fn a_steps_own_error_route_comes_before_continue_and_a_cycle_fails_only_its_item() {
    let mut run = Driver::start(json!([going_on(each("list('ab')", &["label"], 2)), or_else(label(), "label")]));
    run.fail_for("a");
    run.reply_for("a", "A");
    (0..3).for_each(|_| run.fail_for("b"));
    assert_eq!((run.run.status(), run.counts()), (Status::Completed, [1, 1, 0]));
    assert!(run.state()["loop_errors"][0]["message"].as_str().unwrap().contains("`max_iterations`"));
}

#[test]
fn a_write_after_the_loop_asks_if_an_item_failed_before_its_approval() {
    let pay = json!({"id": "pay", "type": "tool", "forced_tool": "write", "tool_arguments": {}});
    let ask = json!({"id": "ask", "type": "human", "approval": true, "input_keys": ["loop_item"]});
    let draft = with(label(), json!({"output_key": null}));
    let mut run =
        Driver::start(json!([then(going_on(each("list('ab')", &["label", "ask"], 2)), "pay"), draft, ask, pay]));
    run.fail_for("a");
    run.reply_for("b", "B");
    run.answer_for("b", json!("yes"));
    assert!(run.calls.is_empty() && run.questions.values().next().unwrap().prompt.contains("went round the approval"));
}

#[test]
fn the_success_of_an_equal_write_settles_nothing_about_another_items() {
    let mut run = Driver::start(json!([each("list('aa')", &["put"], 2), put()]));
    let (ticket, first) = run.take_call_for("a");
    run.send(Event::ServerFault(ticket, returned(Err("502".into())))).unwrap();
    run.reply("ok");
    run.send(Event::Retry).unwrap();
    run.answer("put", json!("try_again")).unwrap();
    assert_eq!(json!(run.calls.values().next()), json!(first), "the repeat has the same idempotency key");
}

#[test]
fn after_a_restore_an_answer_about_one_item_says_nothing_of_the_others() {
    let mut run = Driver::start(json!([each("list('abc')", &["put"], 2), put()]));
    let (ticket, _) = run.take_call_for("a");
    run.send(Event::Restored(ticket, Timestamp(5))).unwrap();
    run.answer("put", json!("try_again")).unwrap();
    run.reply_for("a", "A");
    let (_, Call::Tool(next)) = run.take_call_for("c") else { panic!("it is a tool step") };
    assert_eq!(next.past_restore, None);
}

/// The other system, which counts the writes that have had their effect.
#[derive(Default)]
struct Outside(BTreeMap<String, u32>);

impl Outside {
    fn receive(&mut self, call: &Call) {
        if let Call::Tool(call) = call {
            *self.0.entry(call.arguments["item"].as_str().unwrap().into()).or_default() += 1;
        }
    }

    /// Ends one of the run's calls or questions in the way that `dice` picks.
    fn act(&mut self, run: &mut Driver, dice: usize) {
        if run.run.status().is_over() {
            return run.send(Event::Retry).unwrap();
        }
        let tickets: Vec<_> = run.calls.keys().chain(run.questions.keys()).copied().collect();
        let ticket = tickets[dice / 16 % tickets.len()];
        let Some(call) = run.calls.remove(&ticket) else {
            let question = &run.questions[&ticket];
            assert_eq!(question.kind, QuestionKind::UnknownOutcome);
            let has_happened = self.0.contains_key(question.context["arguments"]["item"].as_str().unwrap());
            return run.answer_ticket(ticket, json!(if has_happened { "happened" } else { "try_again" })).unwrap();
        };
        let is_a_write = matches!(call, Call::Tool(_));
        let (has_its_effect, event) = match dice % 16 {
            1 => (false, Event::Returned(ticket, returned(Err("400".into())))),
            2 | 3 if is_a_write => (dice.is_multiple_of(2), Event::ServerFault(ticket, returned(Err("502".into())))),
            4 | 5 if is_a_write => (dice.is_multiple_of(2), Event::Lost(ticket, "The server stopped.".into())),
            6 | 7 => (dice.is_multiple_of(2), Event::Cancel),
            _ if is_a_write => (true, Event::Returned(ticket, returned(Ok(Output::Tool(json!("ok").into()))))),
            _ => (false, Event::Returned(ticket, returned(Ok(Output::Text("a label".into()))))),
        };
        if has_its_effect {
            self.receive(&call);
        }
        run.send(event).unwrap();
    }
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn no_items_write_is_lost_or_repeated(
        concurrency in 1..6u32,
        goes_on: bool,
        dice in prop::collection::vec(0..1_000usize, 0..40),
    ) {
        let looping = each("list('abcdefg')", &["label", "put"], concurrency);
        let mut run = Driver::start(json!([if goes_on { going_on(looping) } else { looping }, label(), put()]));
        let mut outside = Outside::default();
        let mut dice = dice.into_iter();
        while run.run.status() != Status::Completed {
            outside.act(&mut run, dice.next().unwrap_or(0));
            prop_assert!(run.calls.len() + run.questions.len() <= concurrency as usize);
        }
        let errors = run.state()["loop_errors"].as_array().cloned().unwrap_or_default();
        for (index, item) in "abcdefg".chars().enumerate() {
            let effects = outside.0.get(&format!("<{item}>")).copied().unwrap_or(0);
            match errors.iter().find(|error| error["index"] == index) {
                Some(error) => prop_assert!(effects <= u32::from(error.to_string().contains("may have had its effect"))),
                None => prop_assert_eq!(effects, 1),
            }
        }
        prop_assert_eq!(run.counts(), [7 - errors.len() as u32, errors.len() as u32, 0]);
    }
}

#[test]
fn the_items_that_stop_their_loop_count_as_failed_until_a_retry() {
    let mut run = Driver::start(json!([each("list('abcd')", &["label"], 3), label()]));
    run.fail_for("c");
    run.fail_for("b");
    run.reply_for("a", "A");
    let failed: Vec<_> = run.run.progress().remove(0).failed_items.into_iter().map(|item| item.message).collect();
    assert_eq!((run.counts(), failed), ([1, 2, 1], vec!["b broke".to_owned(), "c broke".to_owned()]));
    run.send(Event::Retry).unwrap();
    assert_eq!(run.counts(), [1, 0, 3]);
}

#[test]
fn an_item_whose_failure_takes_its_loops_error_route_counts_as_failed() {
    let looping = with(each("list('abc')", &["label"], 1), json!({"on_error_step_id": "sorry"}));
    let mut run = Driver::start(json!([looping, label(), print("sorry", "Sorry.")]));
    run.reply_for("a", "A");
    run.fail_for("b");
    assert_eq!((run.response().as_str(), run.counts()), ("Sorry.", [1, 1, 0]));
    assert_eq!(run.run.progress()[0].failed_items[0].index, 1);
}
