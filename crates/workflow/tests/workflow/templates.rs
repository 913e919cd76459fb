//! Templates: what they give, what stays text, what they read, and their bounds.

use proptest::prelude::*;
use serde_json::{Value, json};
use synapse_workflow::Findings;
use synapse_workflow::machine::{Call, Status};

use crate::harness::{Driver, approval, compile, llm, say, seeded, then, with, write};

fn print(template: &str) -> Value {
    with(say("step"), json!({"print_content": template}))
}

fn send(template: &str) -> Value {
    with(write("step"), json!({"tool_arguments": {"a": template}}))
}

fn start(step: Value, state: &Value) -> Driver {
    Driver::start_with(json!([step]), state.clone(), Vec::new())
}

/// What a person sees, or why the step failed.
fn printed(template: &str, state: &Value) -> Result<String, String> {
    let run = start(print(template), state);
    run.run
        .failure()
        .map_or_else(|| Ok(run.state()["step"].as_str().unwrap().into()), |failure| Err(failure.message.clone()))
}

/// What a tool is sent, or why the step failed.
fn sent(template: &str, state: &Value) -> Result<Value, String> {
    let run = start(send(template), state);
    match run.calls.values().next() {
        Some(Call::Tool(call)) => Ok(call.arguments["a"].clone()),
        _ => Err(run.run.failure().unwrap().message.clone()),
    }
}

fn asked_of_a_model(template: &str, state: &Value) -> String {
    let run = start(with(llm("step"), json!({"prompt_template": format!("<{template}>")})), state);
    run.prompt().rsplit_once("## Task\n<").unwrap().1.split_once('>').unwrap().0.into()
}

fn findings(step: Value) -> Findings {
    compile(json!([step])).1
}

#[track_caller]
fn assert_says(sentences: &[String], words: &str) {
    assert!(sentences.iter().any(|sentence| sentence.contains(words)), "{words} is not in {sentences:?}");
}

/// The file's first line is the state. Each other has a template, and what Jinja2 3.1 made of it.
#[test]
fn templates_give_what_jinja2_gives() {
    let mut lines = include_str!("jinja_answers.jsonl").lines();
    let state = serde_json::from_str(lines.next().unwrap()).unwrap();
    let cases = lines.map(|line| serde_json::from_str::<(String, String)>(line).unwrap());
    let results = cases.map(|(template, expected)| (printed(&template, &state), expected, template));
    let differences: Vec<_> = results.filter(|(ours, expected, _)| ours.as_ref() != Ok(expected)).collect();
    assert!(differences.is_empty(), "{differences:#?}");
}

/// Each example is a fenced template, and then its result. The state is the page's JSON.
#[test]
fn the_manual_s_examples_give_what_it_says() {
    let manual = include_str!("../../../../docs/templates.md");
    let blocks: Vec<_> =
        manual.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap().1).collect();
    let state = serde_json::from_str(blocks[0]).unwrap();
    assert_eq!(printed(blocks[1], &state).unwrap(), blocks[2]);
    let rows: Vec<_> =
        manual.lines().filter_map(|line| line.strip_prefix("| `{")?.strip_suffix("` |")?.split_once("` | `")).collect();
    assert!(rows.len() > 5);
    for (template, expected) in rows {
        assert_eq!(printed(&format!("{{{}", template.replace("\\|", "|")), &state).unwrap(), expected);
    }
}

#[test]
fn values_are_written_as_a_plain_path_writes_them() {
    let state = r#"{"none": null, "rows": [{"z": true, "a": "<é>"}], "reply": "{\"sum\": {\"net\": 1.5}}", "first-name": "Bo",
        "long": [0.12345678901234567890123, 1234567890123456789012345678901234567890123, 18446744073709551617]}"#;
    let state: Value = serde_json::from_str(state).unwrap();
    let digits = "0.12345678901234567890123 1234567890123456789012345678901234567890123 18446744073709551617 ";
    for (template, expected) in [
        ("{% for row in state.rows %}{{ row }} {{ row.z }}{% endfor %}", r#"{"z":true,"a":"<é>"} True"#),
        ("{{ 'are ' ~ state.rows[:1] }}", r#"are [{"z":true,"a":"<é>"}]"#),
        ("[{{ state['none'] }}{{ state.none | upper }}{{ state.none ~ '' }}{{ [state.none] | join }}]", "[]"),
        ("{{ state.none | default('a') | upper }} {{ state.none | tojson }}", "A null"),
        ("{{ state.rows | tojson }}", r#"[{"z": true, "a": "<é>"}]"#),
        ("{{ state.reply.sum.net * 2 }} {% set reply = state.reply %}{{ reply['sum'] }}", r#"3.0 {"net":1.5}"#),
        ("{% for number in state.long %}{{ number }} {% endfor %}", digits),
        ("{{ state.long | join(' ') }} ", digits),
        ("{{ state.long[0] | round(2) }} {{ state.long[2] + 1 }}", "0.12 18446744073709551618"),
        ("{% if state.rows %}{{ state.first-name }} {state.rows[0].z}{% endif %}", "Bo True"),
        ("{{ 'none' in state }} {{ 'nope' not in state }} {{ 'null' in state | tojson }}", "True True True"),
        ("{{{ state.rows | length }}}", "{1}"),
    ] {
        assert_eq!(printed(template, &state).as_deref(), Ok(expected), "{template}");
    }
    assert_eq!(sent("{{ state['long'][0] }}", &state).unwrap(), state["long"][0]);
}

#[test]
fn a_lone_tag_keeps_its_type() {
    let state = json!({"rows": [{"id": 1}, {"id": 2}], "none": null});
    for (template, expected) in [
        ("{{ state.rows | length }}", json!(2)),
        ("{{ state.rows | map(attribute='id') }}", json!([1, 2])),
        (
            "{{ {'last': state.rows | last, 'many': state.rows | length > 1} }}",
            json!({"last": {"id": 2}, "many": true}),
        ),
        ("{{ state['none'] }}", json!(null)),
        ("{{ state.rows[0] | tojson }}", json!("{\"id\": 1}")),
        (" {{ state.rows | length }}", json!(" 2")),
        ("{% if state.rows %}{{ state.rows[0].id }}{% endif %}", json!("1")),
    ] {
        assert_eq!(sent(template, &state), Ok(expected), "{template}");
    }
}

#[test]
fn what_is_made_from_a_missing_value_is_missing() {
    let state = json!({"rows": [{"n": 1}, {}], "empty": []});
    for (tag, for_a_model) in [
        ("{{ state.nope['a b'].c }}", ""),
        ("{{ state.nope | upper }}", ""),
        ("{{ state.nope | tojson }}", ""),
        ("{{ state.nope * 2 }}", ""),
        ("{{ state.nope.strip() }}", ""),
        ("{{ '%s' | format(state.nope) }}", ""),
        ("{{ {'a': [state.nope]} }}", ""),
        ("{{ state.empty | first }}", ""),
        ("{{ state.rows | sum(attribute='n') }}", ""),
        ("{{ state.rows | sort(attribute='n') }}", ""),
        ("{{ state.nope | length }}", "0"),
        ("{{ 'Dear ' ~ state.nope }}", "Dear "),
        ("{{ state.rows | map(attribute='n') | join(',') }}", "1,"),
    ] {
        assert_eq!(asked_of_a_model(tag, &state), for_a_model, "{tag}");
        assert_eq!(printed(tag, &state).as_deref(), Ok(tag));
        assert_says(&[sent(tag, &state).unwrap_err()], "The state has nothing for");
        assert_eq!(
            sent(&format!("{{{{ ({}) | default(0) }}}}", &tag[3..tag.len() - 3]), &state),
            Ok(json!(0)),
            "{tag}"
        );
    }
    let each = "{% for row in state.rows %}{{ row.n }};{% endfor %}";
    assert_eq!(printed(each, &state).unwrap(), "1;{{ row.n }};");
    assert_says(&[sent("{% for row in state.nope %}x{% endfor %}", &state).unwrap_err()], "has nothing for");
    assert_says(
        &[sent("{% if state.nope > 5 %}x{% endif %}", &state).unwrap_err()],
        "a missing value cannot be compared",
    );
    assert_eq!(sent("{% if state.nope.deep %}x{% endif %}", &state), Ok(json!("")));
    assert_eq!(sent("{{ state.rows | map(attribute='n') | select | sum }}", &state), Ok(json!(1)));
    let steps =
        json!([then(with(print(each), json!({"id": "p", "output_key": "p"})), "step"), send("{{ state.p | trim }}")]);
    Driver::start_with(steps, state, Vec::new()).assert_failed("step", "could not fill in");
}

#[test]
fn another_system_s_tags_stay_text() {
    let state = json!({"vip": true, "rows": [1, 2]});
    for text in [
        "{{first_name}} {% unsubscribe %} {#anchor} {# note #} {{ name | upper }} {{#each rows}}{{/each}} {% raw %}",
        "{{ address.state }} {{ state_code }} {{ billing-state }} {{ .state }} {{ 'state' }} {{state}} {{ loop.index }}",
        "{\"state\": \"open\"} {state} { state: 1 } {{\"state\": {\"a\": 1}}} {{ it's }} {% {{ }} %}",
        "a {%- if customer.vip -%} b {% else %} {{- c -}} {% endif %} {% for x in items %}{{ x }}{% endfor %}",
        "{{ global.KEY }} {{ global.KEY | upper }} {% if global.KEY %}{% endif %}",
    ] {
        assert_eq!(sent(text, &state), Ok(json!(text)));
    }
    for (template, expected) in [
        (
            "{% if state.vip %}{% if a %}1{% else %}2{% endif %}{% unless b %}{% else %}{% endunless %}{% else %}no{% endif %}",
            "{% if a %}1{% else %}2{% endif %}{% unless b %}{% else %}{% endunless %}",
        ),
        (
            "{% if a %}{% for n in state.rows %}{{ n }}{{ m }}{% endfor %}{{ n }}{% endif %}",
            "{% if a %}1{{ m }}2{{ m }}{{ n }}{% endif %}",
        ),
        ("{% if a == {{ state.vip }} %}{% endif %}", "{% if a == True %}{% endif %}"),
        ("{{\"n\": {{ state.rows | length }}, \"a\": {state.vip}}}", "{{\"n\": 2, \"a\": True}}"),
    ] {
        assert_eq!(sent(template, &state), Ok(json!(expected)));
    }
    assert_says(&findings(send("{{ global.KEY | upper }}")).warnings, "a variable is a secret");
}

#[test]
fn a_mistake_is_named_on_saving() {
    let nested = format!("{}{}", "{% if state.a %}".repeat(17), "{% endif %}".repeat(17));
    for (template, words) in [
        ("{{ state.a | lenght }}", "no filter `lenght`; the nearest is `length`"),
        ("{{ state.a | map('uper') }}", "no filter `uper`"),
        ("{{ state.a is full }}", "no test `full`"),
        ("{{ state.a.pop() }}", "no method `pop`"),
        ("{{ state.a | sum(field='n') }}", "`sum` takes only `attribute`, `start`"),
        ("{{ len(state.a) }}", "use a filter"),
        ("{{ state.a | default(other) }}", "`other` is not known here"),
        ("{{ state.first-name | upper }}", "a key with a hyphen"),
        ("{{ state.a ~ global.KEY }}", "a variable is a secret"),
        ("{{ state | default('CA') }}", "by itself is the whole state"),
        ("{% if state == 'CA' %}{% endif %}", "by itself is the whole state"),
        ("{{ state.a + }}", "unexpected end"),
        ("{{ state.a | default('open) }}", "not closed"),
        ("{{ state.a", "not closed"),
        ("{% if state.a }", "not closed"),
        ("{state.a | upper}", "single braces"),
        ("{% if state.a %}yes", "no `{% endif %}`"),
        ("{% for x in state.a %}{% endif %}", "no `{% endfor %}`"),
        ("{% for x in state.a %}{{ x | nope }}{% endfor %}", "no filter `nope`"),
        ("{% if state.a %}{% else %}{% else %}{% endif %}", "belongs to no"),
        ("{% if a %}{% elif state.a %}{% endif %}", "needs an `{% if %}`"),
        ("{% include state.a %}", "the statements are"),
        (&nested, "blocks nest deeper than 16"),
        (&format!("{{{{ {}state.a{} }}}}", "(".repeat(17), ")".repeat(17)), "brackets nest deeper than 16"),
        (&format!("{{{{ state.a{} }}}}", "|e".repeat(900)), "more than 64 levels"),
        (&format!("{{{{ {}state.a }}}}", "- ".repeat(900)), "cannot be filled in"),
        (&"{% set a = state.a %}".repeat(201), "at most 200 variables"),
    ] {
        assert_says(&findings(send(template)).blockers, words);
        assert_says(&findings(print(template)).warnings, words);
    }
    let unclosed = "{% if state.a %}{{ state.a }}{% else %}{{ state.a | nope }}";
    assert_eq!(printed(unclosed, &json!({"a": 1})).unwrap(), "{% if state.a %}1{% else %}{{ state.a | nope }}");
}

#[test]
fn a_value_of_the_wrong_kind_fails_the_step() {
    let state = json!({"text": "50", "n": 3, "mixed": [1, "2"], "none": null});
    for (template, words) in [
        ("{% if state.text > 100 %}{% endif %}", "a text cannot be compared with a number"),
        ("{{ state.mixed | max }}", "a number cannot be compared with a text"),
        ("{{ state.mixed | select('gt', 0) }}", "cannot be compared"),
        ("{{ state.mixed | sum }}", "can only sum numbers"),
        ("{{ state.none | length }}", "`length` failed on null"),
        ("{{ ('$' ~ state.text) | float }}", "`float` failed on a text"),
        ("{{ state.mixed[::-9223372036854775808] }}", "step is too large"),
        ("{{ range(state.n, -9223372036854775808, -1) }}", "too large for `range`"),
        ("{{ state.n / 0 }}", "divides by zero"),
        ("{{ state.n * 1e308 }}", "too large"),
        ("{% for x in state.n %}{% endfor %}", "a number is no list"),
        ("{% for x in state.mixed %}{{ loop.cycle() }}{% endfor %}", "cycle(a, b"),
    ] {
        assert_says(&[printed(template, &state).unwrap_err()], words);
    }
}

#[test]
fn what_a_tag_reads_is_known_on_saving() {
    for template in [
        "{{ state['user_inptu'] | upper }}",
        "{{ state.user_input[state.user_inptu] }}",
        "{{ state.get('user_inptu') }}",
        "{% if state.user_input %}{% elif state.user_inptu %}{% endif %}",
        "{% for x in state.user_input if x != state.user_inptu %}{% endfor %}",
        "{% set x = {'a': state.user_input | join(state.user_inptu)} %}",
    ] {
        assert_says(&findings(print(template)).warnings, "reads `user_inptu`, which no step writes");
    }
    let form =
        json!({"id": "f", "type": "human", "human_prompt": "?", "human_fields": [{"name": "note"}], "output_key": "f"});
    let warnings = |template| compile(json!([then(form.clone(), "step"), send(template)])).1.warnings;
    assert_says(&warnings("{{ state.f['note'] | upper }}"), "may be answered without `note`");
    assert_eq!(
        warnings("{% if state.f.note %}{{ state.f.note }}{% endif %}{{ state.f.note | trim | default('') }}"),
        [""; 0]
    );
}

#[test]
fn testing_a_whole_approval_draws_a_warning() {
    let warnings = |template| compile(json!([then(approval("ok"), "step"), print(template)])).1.warnings;
    assert_says(&warnings("{% if state.ok %}Approved{% endif %}"), "true even after a no");
    assert_says(&warnings("{{ 'Refused' if not state.ok }}"), "true even after a no");
    assert_eq!(warnings("{% if state.ok and state.ok.approve %}Approved{% endif %}"), [""; 0]);
}

#[test]
fn a_branch_waits_for_what_its_template_reads() {
    for template in ["{% if state['ask'].approve %}yes{% endif %}", "{{ 'yes' if state['a' ~ 'sk'].approve }}"] {
        let both = json!({"id": "both", "type": "parallel", "parallel_branches": [["step"], ["ask"]]});
        let mut run = Driver::start(json!([both, print(template), approval("ask")]));
        run.answer("ask", json!({"approve": true})).unwrap();
        assert_eq!(run.state()["step"], "yes");
    }
}

#[test]
fn a_template_that_multiplies_its_input_is_stopped() {
    let state = json!({"n": 100_000, "rows": vec![1; 2_000], "text": "x".repeat(20_000)});
    let doubled = |end: &str| format!("{{% set a = state.text %}}{}{end}", "{% set a = [a, a] %}".repeat(60));
    for template in [
        "{% for a in state.rows %}{% for b in state.rows %}{% for c in state.rows %}{% endfor %}{% endfor %}{% endfor %}",
        "{% for a in state.rows %}{{ state.text }}{% endfor %}",
        "{% for a in state.rows %}{% if state.text == a %}{% endif %}{% endfor %}",
        "{% for a in state.rows %}{% if state.rows == state.rows %}{% endif %}{% endfor %}",
        "{{ state.text * 9999999999 }}",
        "{{ 9999999999 * state.rows }}",
        "{{ state.rows[:0] * 2 ** 100 }}",
        "{{ ([state.text] * state.n) | join }}",
        "{{ ([state.rows] * state.n) | tojson }}",
        "{{ range(state.n * state.n) | length }}",
        "{{ state.text | indent(9999999999, true) }}",
        "{{ state.rows | tojson(1000000) }}",
        "{{ state.rows | join(state.text) }}",
        "{{ state.rows | batch(9999999999, 0) }}",
        "{{ state.rows | slice(9999999999) }}",
        "{{ state.text | replace('x', state.text) }}",
        "{{ state.text.replace('', state.text) }}",
        "{{ (state.text * 50) | trim(state.text) }}",
        "{{ '%9999999999d' | format(state.n) }}",
        "{{ '%.9999999999f' % state.n }}",
        "{{ '{:9999999999}'.format(state.n) }}",
        "{{ ('{0}' * state.n).format(state.text) }}",
        "{{ '{:}<9999999999}'.format(state.n) }}",
        "{{ state.n ** state.n }}",
        &doubled("{{ a == a }}"),
        &format!("{{% set a = state.text %}}{}", "{% set a = a ~ a %}".repeat(60)),
        &format!("{{% set a = state.n %}}{}", "{% set a = [a] %}".repeat(100)),
    ] {
        let run = start(print(template), &state);
        assert_eq!(run.run.status(), Status::Failed, "{template}");
        assert!(run.work.iter().sum::<usize>() < 50_000_000, "{template}");
    }
}

#[test]
fn the_templates_of_a_step_share_one_limit() {
    let heavy = "{{ range(state.n) | length }}";
    let state = json!({"n": 100_000});
    assert_eq!(sent(heavy, &state), Ok(json!(100_000)));
    start(with(write("step"), json!({"tool_arguments": {"a": vec![heavy; 10]}})), &state)
        .assert_failed("step", "more work");
}

#[test]
fn a_table_of_many_rows_is_within_the_limit() {
    let rows: Value = (0..20_000).map(|id| json!({"id": id, "name": "A name", "price": 1.25})).collect();
    let table = "{% for row in state.rows | sort(attribute='id', reverse=true) %}{{ row.id }},{{ row.name | upper }},\
                 {{ '%.2f' | format(row.price * 2) }}\n{% endfor %}{{ state.rows | sum(attribute='price') }}";
    assert!(printed(table, &json!({"rows": rows})).unwrap().ends_with("\n0,A NAME,2.50\n25000.0"));
}

fn pieces(pieces: &'static [&'static str], most: usize) -> impl Strategy<Value = String> {
    prop::collection::vec(prop::sample::select(pieces), 0..most).prop_map(|pieces| pieces.concat())
}

fn any_expression() -> impl Strategy<Value = String> {
    const VALUES: &[&str] = &[
        "state.rows",
        "state.text",
        "state.nope",
        "state.long",
        "state.rows[0]",
        "state | items",
        "none",
        "0",
        "-1",
        "2.5",
        "'n'",
        "'%s{}'",
        "''",
        "[]",
        "true",
        "18446744073709551615",
        "-9223372036854775808",
        "1e308",
    ];
    const FORMS: &[&str] = &[
        "A + B",
        "A * B",
        "A % B",
        "A // B",
        "A ** B",
        "A ~ B",
        "A < B",
        "A in B",
        "-A",
        "A[B]",
        "A[B:]",
        "A[::B]",
        "[A, B]",
        "{A: B} ",
        "range(A, B)",
        "range(0, A, B)",
        "A.format(B)",
        "A.split(B)",
        "A.count(B)",
        "A.items()",
        "A is divisibleby(B)",
        "A | sort",
        "A | unique",
        "A | max",
        "A | dictsort",
        "A | groupby(B)",
        "A | sum(B)",
        "A | map(attribute=B)",
        "A | select('lt', B)",
        "A | join(B)",
        "A | round(B)",
        "A | truncate(B)",
        "A | indent(B)",
        "A | batch(B)",
        "A | slice(B)",
        "A | tojson(B)",
        "A | int",
        "A | last",
        "A | reverse",
        "A | urlencode",
        "A | filesizeformat",
    ];
    prop::sample::select(VALUES).prop_map(String::from).prop_recursive(3, 8, 2, |inner| {
        (prop::sample::select(FORMS), inner.clone(), inner)
            .prop_map(|(form, a, b)| form.replace('A', &format!("({a})")).replace('B', &format!("({b})")))
    })
}

const TAGS: &[&str] = &[
    "{",
    "}",
    "{{",
    "}}",
    "{%",
    "%}",
    "{#",
    "-",
    " ",
    "\n",
    "é",
    "'",
    "\"",
    "\\",
    "x",
    "|",
    "if ",
    "{{ x }}",
    "{% if x %}",
    "{% for x in y %}",
    "{% else %}",
    "{% endif %}",
    "{%- endfor -%}",
    "{% endraw %}",
];

proptest! {
    #![proptest_config(seeded(600))]

    #[test]
    fn text_that_names_no_state_is_sent_as_it_is(text in pieces(TAGS, 12)) {
        prop_assert_eq!(sent(&text, &json!({"x": 1, "y": [1]})), Ok(json!(text)));
    }

    #[test]
    fn a_value_is_never_filled_in_again(before in pieces(TAGS, 4), after in pieces(TAGS, 4)) {
        let value = format!("{before}{{{{ state.secret }}}}{{% if state.secret %}}{after}");
        let template = "{% for v in [state.v] %}{{ v }}{{ v | string }}{{ '%s' % v }}{% endfor %}";
        prop_assert_eq!(printed(template, &json!({"v": value, "secret": "s"})), Ok(value.repeat(3)));
    }

    #[test]
    fn any_tags_are_filled_in_or_named(
        parts in prop::collection::vec((pieces(TAGS, 3), pieces(&[
            "state.a", "{{ state.a | e }}", "{% if state.a -%}", "{% for x in state.a %}", "{% elif x %}", "{% raw %}",
            "{% set x = state.a %}",
        ], 2)), 0..5),
    ) {
        let template: String = parts.into_iter().flat_map(|(text, own)| [text, own]).collect();
        let shown = printed(&format!(".{template}"), &json!({"a": [1]}));
        if findings(send(&template)).blockers.is_empty() {
            prop_assert!(shown.is_ok() || shown.unwrap_err().contains("cannot be filled in: "));
        } else {
            prop_assert!(findings(print(&template)).warnings.iter().any(|warning| warning.contains("cannot be filled in: ")));
        }
    }

    #[test]
    fn any_expression_gives_a_value_or_names_its_tag(expression in any_expression()) {
        let state = r#"{"rows": [{"n": 1}, {"n": "é"}, null], "text": "é {0} %d", "long": 0.1234567890123456789012}"#;
        let template = format!("{{{{ ({expression}) if state.text }}}}");
        let result = sent(&template, &serde_json::from_str(state).unwrap());
        prop_assert!(result.as_ref().err().is_none_or(|message| message.contains("`{{ (")), "{result:?}");
    }
}

#[test]
fn a_field_that_was_left_out_is_empty_for_a_person_and_nothing_else_is() {
    let fields = json!([{"name": "tags", "type": "list"}, {"name": "count", "type": "number"}]);
    let ask = with(approval("ask"), json!({"human_fields": fields, "output_key": "ask"}));
    let answered = |step: Value| {
        let mut run = Driver::start_with(json!([then(ask.clone(), "step"), step]), json!({"order": {"id": 1}}), vec![]);
        let ticket = *run.questions.keys().next().unwrap();
        run.answer_ticket(ticket, json!("yes")).unwrap();
        run
    };
    for (template, expected) in [
        ("<{{ state.ask.reason }}{state.human_response.reason}{{ state.ask['reason'] | upper }}>", "<>"),
        ("{{ 'Why: ' ~ state.ask.reason }}", "Why: "),
        ("{% for answer in [state.ask] %}<{{ answer.reason }}>{% endfor %}", "<>"),
        ("<{% for tag in state.ask.tags %}{{ tag }}{% endfor %}>", "<>"),
        ("{{ state.ask.reason | trim | default('none') }} {{ state.ask.reason is defined }}", "none False"),
    ] {
        let run = answered(print(template));
        assert_eq!((run.state()["step"].as_str(), run.run.warning()), (Some(expected), None), "{template}");
    }
    for template in ["{{ state.ask.reasn }}", "{{ state.order.reason }}", "{{ state.ask.count + 1 }}"] {
        let run = answered(print(template));
        assert_eq!(run.state()["step"], template);
        assert!(run.run.warning().unwrap().contains(template));
    }
    assert_eq!(answered(with(llm("step"), json!({"prompt_template": "{state.ask.reason}"}))).run.warning(), None);
    assert!(answered(send("{{ state.ask.reason }}")).run.failure().unwrap().message.contains("has nothing for"));
}
