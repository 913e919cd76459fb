//! What is found when a workflow is saved.

use serde_json::{Value, json};

use crate::harness::{approval, compile, say, then};

#[track_caller]
fn assert_each_is_found(found: &[String], expected: &[&str]) {
    assert_eq!(found.len(), expected.len(), "{found:#?}");
    for words in expected {
        assert!(found.iter().any(|sentence| sentence.contains(words)), "no {words:?} in {found:#?}");
    }
}

#[test]
fn every_fault_is_reported_at_once_with_its_step() {
    let (_, findings) = compile(json!({"state_schema": {"n": {"type": "money"}}, "steps": [
        {"id": "a", "type": "lmm"},
        {"id": "b", "type": "print", "print_contents": "x", "output_key": "_x"},
        {"id": "c", "type": "if_else", "if_condition": "amount > 1"},
        {"id": "d", "type": "switch", "switch_expression": "state.a ==", "max_iterations": 0},
        {"id": "e", "type": "human", "human_fields": [{"name": "size", "type": "choice"}], "on_reject_step_id": "a"},
        {"id": "e", "type": "llm", "approval": true},
        {"type": "end"},
        7,
    ]}));
    assert_each_is_found(
        &findings.faults,
        &[
            "`state_schema` key `n`: the type \"money\"",
            "Step `a`: `lmm` is not a type.",
            "Step `b`: `print_contents` is not a field of a step of type print. Did you mean `print_content`?",
            "Step `b`: `print_content` is missing",
            "Step `b`: `output_key` must not start with `_`",
            "Step `c`: `if_condition` is refused: `amount` is not known; write `state.amount`",
            "Step `d`: `switch_expression` is refused: it is not a Python expression",
            "Step `d`: `max_iterations` must be a whole number, at least 1, but is 0",
            "Step `e`: in `human_fields`, field `size` is a choice",
            "Step `e`: `on_reject_step_id` needs `approval: true`",
            "Step `e`: only a step of type human can ask for `approval`",
            "Step `e`: two steps have this id",
            "Step 7: `id` must not be blank",
            "Step 8: it must be an object",
        ],
    );
}

#[test]
fn a_draft_is_saved_but_blocked() {
    let twin = json!({"id": "twin", "type": "print", "print_content": "x", "output_key": "a"});
    let both =
        json!({"id": "both", "type": "parallel", "parallel_branches": [["a"], ["twin"]], "next_step_id": "later"});
    let (_, findings) = compile(json!([both, say("a"), twin, {"id": "bot", "type": "browser"}]));
    assert_each_is_found(&findings.faults, &[]);
    assert_each_is_found(
        &findings.blockers,
        &["leads to `later`", "two branches write `a`", "cannot run browser steps"],
    );
}

#[test]
fn likely_mistakes_draw_warnings() {
    let both = json!({"id": "both", "type": "parallel", "parallel_branches": [["ask"]], "next_step_id": "p"});
    let print =
        json!({"id": "p", "type": "print", "print_content": "{{ state.user_inptu }} {{name}}", "human_prompt": "x"});
    let (_, findings) = compile(json!([both, approval("ask"), print, say("lost")]));
    assert_each_is_found(
        &findings.warnings,
        &[
            "Step `p` reads `user_inptu`, which no step writes. Did you mean `user_input`?",
            "`{{name}}` in `print_content` does not name `state`",
            "`human_prompt` does nothing here",
            "Step `p`: it has no `output_key`",
            "No link leads to `lost`",
        ],
    );
}

#[test]
fn the_filler_that_editors_write_draws_nothing() {
    let mut step = say("a");
    let filler = json!({
        "merge_strategy": "list", "loop_count": "3", "route_map": {}, "human_fields": [], "model": null,
        "max_turns": 15.0,
    });
    step.as_object_mut().unwrap().extend(filler.as_object().unwrap().clone());
    assert_eq!(compile(json!([step])).1, Default::default());
}

#[test]
fn size_and_nesting_are_bounded() {
    let chain =
        |count: usize| (0..count).map(|n| then(say(&format!("s{n}")), &format!("s{}", (n + 1) % count))).collect();
    assert_eq!(compile(chain(500)).1, Default::default());
    assert_each_is_found(&compile(chain(501)).1.faults, &["the limit is 500"]);
    let nested = |depth: usize| -> Value {
        let loops = (0..depth)
            .map(|n| json!({"id": format!("s{n}"), "type": "loop", "loop_step_ids": [format!("s{}", n + 1)]}));
        loops.chain([say(&format!("s{depth}"))]).collect()
    };
    assert_eq!(compile(nested(3)).1, Default::default());
    assert_each_is_found(&compile(nested(4)).1.faults, &["nests past the limit of 3 loops"]);
    let itself = json!([{"id": "p", "type": "parallel", "parallel_branches": [["p"], ["p"]]}]);
    assert_each_is_found(&compile(itself).1.faults, &["contains itself"]);
}

#[test]
fn keys_and_paths_that_will_be_misread_draw_warnings() {
    let choice = json!({
        "id": "if", "type": "if_else", "if_condition": "state.ask", "if_true_step_id": "a",
        "if_false_step_id": "b",
    });
    let body = json!({
        "id": "loop", "type": "loop", "loop_step_ids": ["ask", "if", "a", "more", "b"],
        "next_step_id": "judge",
    });
    let judge = json!({"id": "judge", "type": "evaluator", "route_map": {"ok": null}});
    let steps = json!([body, approval("ask"), choice, say("a"), say("more"), say("b"), judge]);
    assert_each_is_found(
        &compile(json!({"state_schema": {"a": {"type": "str"}}, "steps": steps})).1.warnings,
        &["which of its paths `more` is on", "afterwards `a` is a list", "sees only the run's message"],
    );
    let wide = json!({"id": "p", "type": "parallel", "parallel_branches": vec![["a"]; 1_001]});
    assert_each_is_found(&compile(json!([wide, say("a")])).1.faults, &["over 1000 steps"]);
}

#[test]
fn a_field_that_may_be_left_out_needs_a_default_in_a_file() {
    let warnings = |content: &str| {
        let tell = json!({"id": "tell", "type": "print", "print_content": content, "file_name": "a.txt", "output_key": "told"});
        compile(json!({"name": "Ask", "steps": [then(approval("ask"), "tell"), tell]})).1.warnings
    };
    assert_each_is_found(&warnings("{{ state.ask.reason }}"), &["Write {{ state.ask.reason | default('') }}"]);
    assert_each_is_found(&warnings("{{ state.ask.approve }} {{ state.ask.reason | default('') }}"), &[]);
}

#[test]
fn a_link_that_a_list_overrides_draws_a_warning() {
    let each = json!({"id": "each", "type": "loop", "loop_step_ids": ["a", "b", "c"]});
    let (_, findings) = compile(json!([each, then(say("a"), "c"), then(say("b"), "c"), say("c")]));
    assert_each_is_found(&findings.warnings, &["Step `a`: its link to `c` is not followed, as its list has `b` next."]);
}
