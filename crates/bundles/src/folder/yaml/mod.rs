//! JSON as YAML that people read, and back again with nothing changed.

mod parse;
mod write;

pub(super) use parse::parse;
pub(super) use write::write;

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use serde_json::{Value, json};
    use synapse_base::json::{self, Object};

    use super::*;

    fn any_text() -> impl Strategy<Value = String> {
        const WORDS: &[&str] =
            &["null", "No", "true", "1", "1.0", "0x1F", "1e3", ".inf", "---", "...", "{{ state.a }}"];
        prop_oneof![
            "[ \t\na#:'\"-]{0,8}",
            "[ -~\n]{0,12}",
            "[a \n\r\0\u{7f}\u{85}\u{a0}\u{2028}\u{feff}\u{fffe}é😀\\\\]{0,6}",
            prop::sample::select(WORDS).prop_map(String::from),
        ]
    }

    fn any_object(values: impl Strategy<Value = Value>) -> impl Strategy<Value = Object> {
        let key = prop_oneof![any_text(), Just("code".to_owned()), Just("k".repeat(1_100))];
        prop::collection::vec((key, values), 0..4).prop_map(Object::from_iter)
    }

    fn any_value() -> impl Strategy<Value = Value> {
        let number =
            "-?[1-9][0-9]{0,45}(\\.[0-9]{1,25})?(e[+-][0-9]{1,2})?".prop_map(|text| json::parse(text).unwrap());
        let leaf = prop_oneof![
            4 => any_text().prop_map(Value::from),
            1 => number,
            1 => any::<Option<bool>>().prop_map(Value::from),
        ];
        leaf.prop_recursive(4, 24, 4, |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
                any_object(inner).prop_map(Value::from),
            ]
        })
    }

    proptest! {
        #![proptest_config(Config { cases: 1_500, rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..Config::default() })]

        #[test]
        fn any_json_comes_back_to_the_digit_also_with_the_line_ends_of_windows(mut thing in any_object(any_value())) {
            thing.insert("name".into(), "Any".into());
            let text = write(&thing);
            for text in [text.replace('\n', "\r\n"), text] {
                prop_assert_eq!(parse(&text).map(|read| read.to_string()), Ok(json::to_text(&thing)), "{}", text);
            }
        }
    }

    #[test]
    fn code_and_prompts_are_blocks_with_their_lines_as_they_are() {
        let step = json!({"id": "a", "transform_code": "if x: \n\ty = '#'\n", "human_prompt": "Pay {{ state.n }}?"});
        let thing = json!({"steps": [step], "keys": ["yes", "it's: so"], "none": []});
        let lines = [
            "steps:",
            "  - id: a",
            "    transform_code: |",
            "      if x: ",
            "      \ty = '#'",
            "    human_prompt: |-",
            "      Pay {{ state.n }}?",
            "keys:",
            "  - 'yes'",
            "  - \"it's: so\"",
            "none: []\n",
        ];
        assert_eq!(write(thing.as_object().unwrap()), lines.join("\n"));
    }

    #[test]
    fn a_template_without_quotes_is_refused_and_not_read_as_an_object() {
        for text in ["a:\n  id: {{ state.id }}\n", "a:\n  id: {state.id}\n", "a:\n  id: {{ state.id }} more\n"] {
            let why = parse(text).unwrap_err();
            assert!(why.contains("quotes") && why.contains("line 2"), "{why}");
        }
    }
}
