//! Whatever is typed, the parsers answer and do not panic.

use proptest::prelude::*;
use serde_json::{Value, json};
use synapse_workflow::condition::Condition;
use synapse_workflow::format::fields;
use synapse_workflow::text::extract_json;

use crate::harness::{Driver, compile, seeded};

fn any_json() -> impl Strategy<Value = Value> {
    let words = prop::sample::select([fields::STEP_TYPES.as_slice(), &["a", "b", "state.a", ""]].concat());
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        (-2..9).prop_map(Value::from),
        words.prop_map(Value::from),
        "\\PC{0,6}".prop_map(Value::from)
    ];
    leaf.prop_recursive(3, 12, 3, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            prop::collection::vec(("name|type|[ab{\"]", inner), 0..3).prop_map(Value::from_iter),
        ]
    })
}

fn soup(pieces: &'static [&'static str]) -> impl Strategy<Value = String> {
    prop::collection::vec(prop::sample::select(pieces), 0..10).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(seeded(600))]

    #[test]
    fn an_object_is_found_again_in_prose(
        inner in any_json(),
        before in "[a-zß:\" \n]{0,20}",
        after in "[a-z.)\" ]{1,20}",
    ) {
        let object = json!({"value": inner});
        prop_assert_eq!(extract_json(&format!("See {before}{object:#}.{after}")), Some(object));
    }

    #[test]
    fn a_value_in_a_template_stays_text(
        value in soup(&["{", "}", "{{", "}}", "state.", "user_input", " ", "é", ".", "|default(", "'", ")"]),
    ) {
        let step = json!({"id": "p", "type": "print", "print_content": "<{{ state.v }}>", "output_key": "p"});
        let run = Driver::start_with(json!([step]), json!({"v": value}), Vec::new());
        prop_assert_eq!(run.response(), format!("<{value}>"));
    }

    #[test]
    fn a_condition_is_refused_raises_or_gives_a_value(
        source in soup(&[
            "state", ".a", "[", "]", "(", ")", "{{", "}}", "'é'", "-", "**", "9", ":", ",", " in ", "round(",
            "1e308", ".",
        ]),
    ) {
        let state = json!({"a": ["é", 1]});
        if let Ok(condition) = Condition::parse(&source) {
            let raised = condition.value(state.as_object().unwrap()).err();
            prop_assert!(raised.is_none_or(|raised| raised.contains("Error: ")));
        }
    }

    #[test]
    fn a_workflow_with_no_fault_or_blocker_can_be_run(
        steps in prop::collection::vec(
            (
                prop::sample::select(fields::STEP_TYPES.as_slice()),
                prop::collection::vec((0..fields::STEP.len(), any_json()), 0..3),
            ),
            1..3,
        ),
    ) {
        let step = |kind: &str, id: &str, set: Vec<(usize, Value)>| {
            let mut step = json!({"id": id, "type": kind});
            set.into_iter().for_each(|(field, value)| step[fields::STEP[field].name] = value);
            step
        };
        let workflow: Value = steps.into_iter().zip(["a", "b"]).map(|((kind, set), id)| step(kind, id, set)).collect();
        let (_, findings) = compile(workflow.clone());
        if findings.faults.is_empty() && findings.blockers.is_empty() {
            let run = Driver::start(workflow);
            prop_assert!(run.records.len() + run.calls.len() + run.questions.len() > 0);
        }
    }
}
