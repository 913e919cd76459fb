//! The steps that need nothing outside, and routing between them.

use serde_json::{Value, json};
use synapse_base::Code;

use crate::harness::{Driver, say, then};

fn with_inputs(steps: Value, inputs: Value) -> Driver {
    Driver::start_with(steps, inputs, Vec::new())
}

#[test]
fn links_decide_the_order_and_the_last_output_is_the_response() {
    let run =
        Driver::start(json!([then(say("a"), "c"), say("b"), then(say("c"), "end"), {"id": "end", "type": "end"}]));
    assert_eq!((run.path().as_str(), run.response().as_str()), ("a c end", "c"));
    assert_eq!(Driver::start(json!({"result_key": "a", "steps": [then(say("a"), "b"), say("b")]})).response(), "a");
}

#[test]
fn a_true_condition_never_takes_the_false_target() {
    let check = json!({"id": "if", "type": "if_else", "if_condition": "state.n > 1", "if_false_step_id": "no"});
    let steps = json!([then(check, "next"), say("no"), say("next")]);
    assert_eq!(with_inputs(steps.clone(), json!({"n": 2})).path(), "if next");
    assert_eq!(with_inputs(steps.clone(), json!({"n": 1})).path(), "if no");
    with_inputs(steps, json!({})).assert_failed("if", "cannot compare 'NoneType' with 'int'");
}

#[test]
fn a_switch_matches_the_text_of_its_value() {
    let cases = json!({"True": "a", "1.0": "b", "None": null});
    let steps = json!([
        {"id": "s", "type": "switch", "switch_expression": "state.v", "switch_cases": cases}, say("a"),
        say("b"),
    ]);
    for (value, path) in [(json!(true), "s a"), (json!(1.0), "s b"), (json!(null), "s")] {
        assert_eq!(with_inputs(steps.clone(), json!({"v": value})).path(), path);
    }
    with_inputs(steps, json!({"v": 1})).assert_failed("s", "`1` matches none of");
}

#[test]
fn merge_labels_each_value_with_the_step_that_wrote_it() {
    let merged = |strategy: &str| {
        let merge = json!({
            "id": "m", "type": "merge", "merge_strategy": strategy, "input_keys": ["a", "gone", "n"],
            "output_key": "m",
        });
        with_inputs(json!([then(say("a"), "m"), merge]), json!({"n": {"x": 1}})).state()["m"].clone()
    };
    assert_eq!(merged("list"), json!([{"source": "a (a)", "data": "a"}, {"source": "n", "data": {"x": 1}}]));
    assert_eq!(merged("dict"), json!({"a (a)": "a", "n": {"x": 1}}));
    assert_eq!(merged("concat"), "[a (a)]:\na\n\n[n]:\n{\"x\":1}");
}

#[test]
fn extract_json_that_finds_nothing_writes_null_and_warns() {
    let run =
        Driver::start(json!([{"id": "x", "type": "extract_json", "input_keys": ["user_input"], "output_key": "x"}]));
    assert_eq!(run.state().get("x"), Some(&Value::Null));
    assert!(run.records[0].warning.as_ref().unwrap().contains("No JSON"));
}

#[test]
fn a_cycle_ends_at_the_loop_guard() {
    let run = Driver::start(json!([then(say("a"), "a")]));
    run.assert_failed("a", "`max_iterations` of 3");
    let mut guarded = then(say("a"), "a");
    (guarded["max_iterations"], guarded["on_exhausted_step_id"]) = (2.into(), "out".into());
    assert_eq!(Driver::start(json!([guarded, say("out")])).path(), "a a out");
}

#[test]
fn text_written_to_a_typed_key_is_parsed() {
    let written = |kind: &str, text: &str, strict: bool| {
        let step = json!({"id": "p", "type": "print", "print_content": text, "output_key": "k"});
        Driver::start(json!({"state_schema": {"k": {"type": kind}}, "strict_state_types": strict, "steps": [step]}))
    };
    for (kind, text, value) in [
        ("int", " 7 ", json!(7)),
        ("number", "2.5", json!(2.5)),
        ("boolean", "False", json!(false)),
        ("array", "Here: [1, 2]", json!([1, 2])),
        ("str", "7", json!("7")),
    ] {
        assert_eq!(written(kind, text, true).state()["k"], value);
    }
    let lenient = written("int", "seven", false);
    assert!(lenient.state()["k"] == "seven" && lenient.records[0].warning.is_some());
    written("int", "7.5", true).assert_failed("p", "must be of type integer");
}

#[test]
fn inputs_are_checked_against_the_schema_before_anything_runs() {
    let schema = json!({"n": {"type": "int", "required": true}, "tier": {"enum": ["a", "b"], "default": "a"}});
    let start = |inputs| Driver::new(json!({"state_schema": schema, "steps": [say("a")]}), inputs, Vec::new());
    let state = start(json!({"n": "3", "extra": [1]})).unwrap().state();
    assert_eq!(state, json!({"n": 3, "tier": "a", "extra": [1], "user_input": "hello", "user_query": "hello"}));
    let error = start(json!({"tier": "c", "_model_override": "x"})).err().unwrap();
    assert_eq!(error.code, Code::InvalidArguments);
    for words in ["`n` is required", "`tier` must be one of", "`_model_override` must not start with `_`"] {
        assert!(error.message.contains(words), "{error}");
    }
}

#[test]
fn a_number_is_one_of_an_enum_however_it_is_written() {
    let schema = json!({"rate": {"type": "float", "enum": [0.5, 1.0]}});
    let start = |rate: &str| {
        let inputs = json!({"rate": rate.parse::<Value>().unwrap()});
        Driver::new(json!({"state_schema": schema, "steps": [say("a")]}), inputs, Vec::new())
    };
    for rate in ["1", "1.00", "0.50"] {
        assert_eq!(start(rate).unwrap().state()["rate"].to_string(), rate);
    }
    assert!(start("1.01").err().unwrap().message.contains("must be one of"));
}

#[test]
fn a_misspelt_input_does_not_leave_the_default_in_place() {
    let workflow =
        json!({"state_schema": {"currency": {"description": "Its code.", "default": "EUR"}}, "steps": [say("a")]});
    let error = Driver::new(workflow, json!({"curency": "USD"}), Vec::new()).err().unwrap();
    assert!(error.message.contains("Did you mean `currency`?"), "{error}");
}

#[test]
fn a_price_keeps_its_last_zero_in_a_text() {
    let print = json!({"id": "text", "type": "print", "output_key": "text",
                       "print_content": "{{ state.total }} {% for price in state.prices %}{{ price }} {% endfor %}{{ state.total | float }}"});
    let inputs = serde_json::from_str(r#"{"total": 19.90, "prices": [20.00, 0.5, 1e3]}"#).unwrap();
    assert_eq!(Driver::start_with(json!([print]), inputs, vec![]).response(), "19.90 20.00 0.5 1000.0 19.9");

    let text = "{% for price in state.prices %}{% if price %}{{ price * 2 }} {{ price > 1 }} {{ price == 1.5 }} {{ price | round(1) }} \
                {{ '%.1f' | format(price) }} {{ price is number }}{% else %}free {% endif %}{% endfor %} {{ state.prices | sum }}";
    let print = json!({"id": "text", "type": "print", "output_key": "text", "print_content": text});
    let inputs = serde_json::from_str(r#"{"prices": [0.00, 1.50]}"#).unwrap();
    assert_eq!(Driver::start_with(json!([print]), inputs, vec![]).response(), "free 3.0 True True 1.5 1.5 True 1.5");
}

#[test]
fn code_that_takes_the_message_for_a_dict_draws_a_warning() {
    let warns = |code: &str| {
        let step = json!({"id": "read", "type": "transform", "transform_code": code, "output_key": "read"});
        crate::harness::compile(json!([step])).1.advice().concat().contains("json.loads(state.user_input)")
    };
    assert!(
        ["state.user_input.data", "state.user_input['data']", "state.user_input.get('data')"]
            .map(|value| warns(&format!("result = {value}")))
            == [true; 3]
    );
    assert!(
        ["state.user_input.lower()", "state.user_input[:9]", "json.loads(state.user_input)['data']"]
            .map(|value| warns(&format!("result = {value}")))
            == [false; 3]
    );
}
