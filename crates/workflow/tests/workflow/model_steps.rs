//! What models are told, and what is made of their replies.

use serde_json::{Value, json};
use synapse_workflow::machine::QuestionKind;

use crate::harness::{Driver, llm, say, then};

fn judge(extra: Value) -> Value {
    let mut step = json!({
        "id": "judge", "type": "evaluator", "route_map": {"good": "a", "not good": "b"},
        "output_key": "verdict",
    });
    step.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
    json!([step, say("a"), say("b")])
}

#[test]
fn a_prompt_holds_its_inputs_whole() {
    let mut step = llm("write");
    (step["input_keys"], step["prompt_template"]) =
        (json!(["long"]), "Sum up for {state.who}{{ state.nobody }}.".into());
    let long = "word ".repeat(20_000);
    let run = Driver::start_with(json!([step]), json!({"long": long, "who": "sales"}), Vec::new());
    for part in [long.as_str(), "Sum up for sales.", "hello"] {
        assert!(run.prompt().contains(part));
    }
}

#[test]
fn an_evaluator_reads_each_spelling_of_a_label() {
    for reply in [
        "{\"reasoning\": \"not good at first, but\", \"route\": \"not good\"}",
        "```json\n{\"tool\": \"route_not good\", \"arguments\": {\"reasoning\": \"thin\"}}\n```",
        "**NOT GOOD.**",
    ] {
        let mut run = Driver::start(judge(json!({})));
        run.reply(reply);
        assert_eq!((run.path().as_str(), &run.state()["verdict"]), ("judge b", &json!("not good")), "{reply}");
    }
}

#[test]
fn an_unusable_verdict_is_asked_for_again_and_never_takes_the_first_label() {
    let twice = |extra| {
        let mut run = Driver::start(judge(extra));
        run.reply("It is good in parts.");
        assert!(run.prompt().contains("must name exactly one of `good`, `not good`"));
        run.reply("{\"route\": \"fine\"}");
        run
    };
    twice(json!({})).assert_failed("judge", "unusable twice");
    assert_eq!(twice(json!({"fallback_route": "not good"})).path(), "judge b");
}

#[test]
fn a_step_that_is_sent_back_sees_its_output_and_the_reason() {
    let review = json!({
        "id": "review", "type": "evaluator", "input_keys": ["draft"],
        "route_map": {"again": "draft", "done": null},
    });
    let mut run = Driver::start(json!([then(llm("draft"), "review"), review]));
    assert!(!run.prompt().contains("earlier output"));
    run.reply("first try");
    run.reply(json!({"route": "again", "reasoning": "no figures"}).to_string());
    assert!(run.prompt().contains("first try") && run.prompt().contains("again: no figures"));
    run.reply("second try");
    run.reply("done");
    assert_eq!(run.response(), "second try");
}

#[test]
fn output_fields_make_a_typed_object_or_fail_the_step() {
    let mut step = llm("read");
    step["output_fields"] = json!([{"name": "total", "type": "number"}, {"name": "tags", "type": "list"}]);
    let mut run = Driver::start(json!([step]));
    run.reply("{\"total\": \"a lot\"}");
    assert!(run.prompt().contains("`total` must be a number") && run.prompt().contains("`tags` is missing"));
    let mut failing = run.clone();
    run.reply("Sure: {\"total\": \"12.5\", \"tags\": [], \"extra\": 1}");
    assert_eq!(run.state()["read"], json!({"total": 12.5, "tags": []}));
    failing.reply("no");
    failing.assert_failed("read", "one JSON object");
}

#[test]
fn the_callers_reply_is_checked_like_any_other() {
    let mut run = Driver::start(judge(json!({"model": "caller"})));
    assert!(run.calls.is_empty() && run.questions[&1].kind == QuestionKind::Model);
    run.answer("judge", json!("hmm")).unwrap();
    assert!(run.questions[&2].prompt.contains("could not be used"));
    run.answer("judge", json!({"route": "good"})).unwrap();
    assert_eq!(run.path(), "judge a");
}
