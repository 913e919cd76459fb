//! Conditions against CPython's own answers, and the forms that are refused.

use serde_json::{Value, json};
use synapse_workflow::condition::Condition;

/// Written by `cpython_answers.py`. `CPYTHON_ANSWERS` names a file with more, as in CI.
const RECORDED: &str = include_str!("cpython_answers.jsonl");

fn value(source: &str, state: &Value) -> Result<Value, String> {
    Condition::parse(source)?.value(state.as_object().unwrap())
}

#[test]
fn conditions_agree_with_cpython() {
    let answers =
        std::env::var("CPYTHON_ANSWERS").map_or(RECORDED.into(), |path| std::fs::read_to_string(path).unwrap());
    let mut lines = answers.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let state = lines.next().unwrap();
    let cases: Vec<_> = lines.collect();
    assert!(cases.len() >= 1_000);
    let disagreement = |case: &Value| {
        // The text of a list shows the value with its type: 1, 1.0, True and '1' all differ.
        let condition = Condition::parse(&format!("str([{}])", case[0].as_str().unwrap())).unwrap();
        let ours = condition.value(state.as_object().unwrap());
        (ours.clone().unwrap_or_default() != case[1]).then(|| format!("{case} but we give {ours:?}"))
    };
    let disagreements: Vec<_> = cases.iter().filter_map(disagreement).collect();
    assert!(
        disagreements.is_empty(),
        "{} differ: {:#?}",
        disagreements.len(),
        &disagreements[..disagreements.len().min(25)]
    );
}

#[test]
fn the_state_is_read_with_dots_or_brackets() {
    let state = json!({"a": {"items": [5]}, "n": 1});
    for (source, expected) in [
        ("state.a.items[0]", json!(5)),
        ("{{ state.a.items.0 }} > {{state.n}}", json!(true)),
        ("[state.gone, state['gone'], state.a.gone, state.get('gone', 2)]", json!([null, null, null, 2])),
        ("'n' in state\n  and len(state) == 2", json!(true)),
    ] {
        assert_eq!(value(source, &state), Ok(expected), "{source}");
    }
    assert!(value("state.gone.x", &state).unwrap_err().starts_with("AttributeError"));
}

#[test]
fn what_is_outside_the_subset_is_refused_with_a_cure() {
    for (source, cure) in [
        ("[x for x in state.a]", "transform step"),
        ("(lambda: 1)()", "the only functions are"),
        ("f'{state.a}'", "f-strings"),
        ("(x := 1)", "`:=`"),
        ("state.a & 1", "write `and`"),
        ("round(1.5, ndigits=0)", "keyword arguments"),
        ("state.__class__", "start with `_`"),
        ("open('x')", "the only functions are"),
        ("state.ok == true", "write `True`"),
        ("'{{ state.a }}' == 'x'", "write `state.a`"),
        (&"1+".repeat(30).chars().chain(['1']).collect::<String>(), "25 levels"),
        (&format!("[{}]", "1,".repeat(200)), "200 parts"),
        (&"(".repeat(3_000), "not a Python expression"),
        (&"-".repeat(100_000), "4000 bytes"),
    ] {
        let refusal = Condition::parse(source).unwrap_err();
        assert!(refusal.contains(cure), "{refusal}");
    }
}

#[test]
fn the_work_of_one_condition_is_bounded() {
    let keys: serde_json::Map<_, _> = (0..20_000).map(|number| (number.to_string(), json!(1))).collect();
    let state = json!({"text": "x ".repeat(2_000_000), "keys": keys, "ids": Vec::from_iter(0..100_000)});
    for source in
        ["dict(state.keys) == dict(state.keys)", "list(state.text)", "state.text.split() + state.text.split()"]
    {
        assert!(value(source, &state).unwrap_err().contains("more work than a condition may"), "{source}");
    }
    let usual = "state.keys == state.keys and 99_999 in state.ids and 'y' not in state.text.lower().strip()";
    assert_eq!(value(usual, &state), Ok(json!(true)));
}

#[test]
fn a_condition_cannot_take_much_time_or_memory() {
    let state = json!({"big": "x".repeat(1_000_000)});
    for source in [
        "2 ** 65",
        "(9 ** 30) ** 30",
        "'ab' * 50_001",
        "[[0] * 99_999] * 99_999",
        "[state.big] * 9_999",
        "state.big.replace('x', state.big)",
        "state.big.join(state.big)",
        "'%s' % 1",
    ] {
        assert!(value(source, &state).unwrap_err().contains("Error: "), "{source}");
    }
}
