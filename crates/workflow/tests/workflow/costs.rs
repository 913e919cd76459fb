//! What a run costs as its input grows, in bytes and in units of work.

use serde_json::{Value, json};
use synapse_base::json::byte_size;
use synapse_base::limits::MIB;
use synapse_workflow::machine::{Call, Event, Status};

use crate::harness::{Driver, approval, llm, say, then, with};

fn tickets(count: usize) -> Value {
    (0..count).map(|number| json!({"id": number, "text": format!("Ticket {number}: {}", "word ".repeat(40))})).collect()
}

fn python(id: &str, code: &str) -> Value {
    json!({"id": id, "type": "transform", "transform_code": code, "output_key": id})
}

fn label(prompt: &str) -> Value {
    with(llm("step"), json!({"prompt_template": prompt}))
}

fn for_each(list: &str, step: Value) -> Value {
    json!([{"id": "each", "type": "loop", "loop_over": list, "loop_step_ids": ["step"]}, step])
}

/// Starts a run as a webhook does, which makes inputs of its message's members. `child` is the workflow `kid`.
fn after_a_webhook(count: usize, steps: Value, child: Value) -> Driver {
    let body = json!({"items": tickets(count), "shop": "North", "rules": ["Be brief."]});
    let inputs = json!({"items": body["items"]});
    start(&body.to_string(), steps, inputs, child)
}

fn start(message: &str, steps: Value, inputs: Value, child: Value) -> Driver {
    let mut run = Driver::for_message(message, steps, inputs, vec![("kid".into(), child)]).unwrap();
    run.crashes = false;
    run.send(Event::Continue).unwrap();
    run
}

/// Takes the run to its end, and adds up the bytes of its calls, questions and commits, and its work.
fn cost(mut run: Driver) -> usize {
    let mut bytes = 0;
    while run.run.status() != Status::Completed {
        assert_eq!(run.run.failure(), None);
        if let Some(call) = run.calls.values().next() {
            bytes += byte_size(call);
            run.reply("done");
        } else {
            let (ticket, question) = run.questions.pop_first().unwrap();
            bytes += byte_size(&question);
            run.answer_ticket(ticket, json!("done")).unwrap();
        }
    }
    // The snapshot grows until its room for small values is full, so only what a commit has beyond that is counted.
    let written: usize = run.commits.iter().map(|commit| commit.saturating_sub(8_000)).sum();
    bytes + written + run.work.iter().sum::<usize>()
}

#[test]
fn ten_times_the_items_cost_ten_times_as_much() {
    let print = |content| with(say("step"), json!({"print_content": content}));
    let child = json!({"id": "step", "type": "workflow", "workflow_id": "kid", "input_keys": ["loop_item"]});
    let with_a_slice = "state.user_input and state.items[state.loop_index:state.loop_index + 2]";
    let kid = json!([label("Label {{ state.loop_item.text }} for {{ state.user_query.shop }}")]);
    for step in [
        label("Label {{ state.loop_item.text }}"),
        with(label("Label {{ state.loop_item.text }}"), json!({"model": "caller"})),
        with(llm("step"), json!({"input_keys": ["loop_item"]})),
        python("step", "result = state['items'][state['loop_index']]"),
        python("step", "items = state.get('items', [])\ni = state.loop_index\nresult = [items[i:i + 2], len(items)]"),
        python("step", "body = json.loads(state.user_input)\nresult = [body['shop'], body['items'][state.loop_index]]"),
        child,
        print("{{ state.user_input.shop }}"),
        print(
            "{{ state.loop_index + 1 }} of {{ state.items | length }}: {{ state.items[state.loop_index].text | upper }}",
        ),
        print(
            "{% if state.items %}{{ state.items[state.loop_index:state.loop_index + 2] }}{{ state.items | last }}{% endif %}",
        ),
        print("{{ state.user_input['items'][state.loop_index] | tojson }}"),
        json!({"id": "step", "type": "if_else", "if_condition": with_a_slice}),
    ] {
        let [few, many] =
            [50, 500].map(|count| cost(after_a_webhook(count, for_each("state.items", step.clone()), kid.clone())));
        assert!(many < few * 12, "{few} and {many} for {step}");
    }
}

#[test]
fn a_model_in_a_loop_is_sent_all_of_the_message_but_the_other_items() {
    let prompt =
        |count, step| after_a_webhook(count, for_each("state.items", step), json!([say("a")])).prompt().to_owned();
    let sent = prompt(40, label("Label {{ state.loop_item.text }}"));
    for part in ["Ticket 0:", "\"shop\":\"North\"", "Be brief.", "40 items are left out"] {
        assert!(sent.contains(part), "{sent}");
    }
    assert!(!sent.contains("Ticket 1:"));

    assert!(prompt(19, label("Label {{ state.loop_item.text }}")).contains("Ticket 18:"));
    for step in [
        label("Label ticket number {{ state.loop_index }} of the message."),
        label("Compare {{ state.loop_item.text }} with {{ state.user_input }}"),
        with(label("Compare {{ state.loop_item.text }}"), json!({"input_keys": ["user_input"]})),
        llm("step"),
    ] {
        assert!(prompt(40, step.clone()).contains("Ticket 39:"), "{step}");
    }
}

#[test]
fn a_message_that_is_not_the_loops_list_is_sent_whole() {
    let contract = format!("{} The last clause.", "A clause. ".repeat(2_000));
    let prices = json!({"prices": tickets(100)}).to_string();
    for (message, its_end) in [(&contract, "The last clause."), (&prices, "Ticket 99:")] {
        let steps = for_each("state.items", label("Answer {{ state.loop_item.text }}"));
        assert!(start(message, steps, json!({"items": tickets(80)}), json!([say("a")])).prompt().contains(its_end));
    }
}

#[test]
fn items_that_python_took_from_the_message_are_left_out_too() {
    let rows: Vec<_> = (0..100).map(|number| format!("{number},{}", "x".repeat(100))).collect();
    let in_json = json!({"data": {"rows": rows, "more": tickets(200)}}).to_string();
    for (message, kept) in [(format!("id,text\n{}", rows.join("\n")), "id,text"), (in_json, "Ticket 199:")] {
        let mut steps = for_each("state.rows", label("Label {{ state.loop_item }}"));
        steps.as_array_mut().unwrap().insert(0, then(python("rows", "result = split(state.user_input)"), "each"));
        let mut run = start(&message, steps, json!({}), json!([say("a")]));
        run.reply(rows.clone());
        assert!(run.prompt().contains(kept) && run.prompt().contains("100 items are left out"));
        assert!(!run.prompt().contains(&rows[99]));
    }
}

#[test]
fn a_child_reads_a_long_message_that_it_has_no_copy_of() {
    let message = "word ".repeat(10_000);
    let steps = json!([{"id": "child", "type": "workflow", "workflow_id": "kid", "output_key": "out"}]);
    let kid = json!([
        then(python("all", "result = dict(state)"), "echo"),
        with(say("echo"), json!({"print_content": "{state.user_query}"}))
    ]);
    let mut run = Driver::for_message(&message, steps.clone(), json!({}), vec![("kid".into(), kid)]).unwrap();
    run.send(Event::Continue).unwrap();
    assert!(run.commits.iter().sum::<usize>() < message.len() * 5 / 2, "the parent has it under two keys");
    let Some(Call::Code { state, .. }) = run.calls.values().next() else { panic!("{}", run.path()) };
    assert_eq!(json!(state), json!({"user_input": message, "user_query": message}));
    run.reply(1);
    assert_eq!(run.response(), message);

    let review = with(approval("review"), json!({"input_keys": ["user_input"], "editable_keys": ["user_input"]}));
    let kid = json!([then(review, "echo"), with(say("echo"), json!({"print_content": "{state.user_input}"}))]);
    let mut run = start(&message, steps, json!({}), kid);
    run.answer("review", json!({"approve": true, "corrections": {"user_input": "short"}})).unwrap();
    assert_eq!((run.response().as_str(), &run.state()["user_input"]), ("short", &json!(message)));
}

#[test]
fn a_text_that_changes_in_a_loop_is_parsed_again() {
    let steps = json!([
        {"id": "each", "type": "loop", "loop_over": "state.items", "loop_step_ids": ["step"]},
        with(say("step"), json!({"print_content": "{{ state.loop_item.n }}"})),
    ]);
    let run = start("", steps, json!({"items": ["{\"n\": 1}", "{\"n\": 2}", "{\"n\": 3}"]}), json!([say("a")]));
    let state = run.state();
    assert_eq!(
        state["step"].as_array().unwrap().iter().map(|pass| &pass["result"]).collect::<Vec<_>>(),
        ["1", "2", "3"]
    );
}

#[test]
fn a_burst_does_no_more_work_over_a_large_message_than_over_a_smaller_one() {
    for step in [
        json!({"id": "step", "type": "if_else", "if_condition": "'refund' in state.user_input.lower()"}),
        json!({"id": "step", "type": "switch", "switch_expression": "state.user_input.count('refund')"}),
        json!({"id": "step", "type": "print", "print_content": "{{ state.user_input }}"}),
        json!({"id": "step", "type": "extract_json", "input_keys": ["user_input"]}),
    ] {
        for bytes in [MIB / 8, MIB / 2] {
            let steps = for_each("[0] * 80", step.clone());
            let run = start(&"x".repeat(bytes), steps, json!({}), json!([say("a")]));
            assert_eq!(run.run.status(), Status::Completed);
            assert!(run.work.iter().sum::<usize>() >= 80 * bytes, "{step}");
            assert!(run.work.iter().all(|work| *work < 13 * MIB), "{:?} for {step}", run.work);
        }
    }
}

#[test]
fn a_small_run_is_never_given_long_work() {
    let grown = "('x' * 99_999).replace('x', 'x' * 80)";
    let test = json!({"id": "test", "type": "if_else", "if_condition": format!("{grown}.title()")});
    Driver::start(json!([test])).assert_failed("test", "more work than a condition may");

    let test = json!({"id": "test", "type": "if_else", "if_condition": "'y' in state.reply"});
    let mut run = Driver::start(json!([then(llm("reply"), "test"), test]));
    run.reply("x".repeat(MIB));
    assert!(run.work[1] == 0 && run.work[2] >= MIB, "the condition waits for the next burst: {:?}", run.work);
}

#[test]
fn a_field_called_state_makes_no_branch_wait() {
    for step in [
        python("ship", "# Only its state counts.\nresult = state.order['state']"),
        json!({"id": "ship", "type": "if_else", "if_condition": "state.order[\"state\"] == state.order.state"}),
    ] {
        let both = json!({"id": "both", "type": "parallel", "parallel_branches": [["ask"], ["ship"]]});
        let inputs = json!({"order": {"state": "CA"}});
        let run = Driver::start_with(json!([both, approval("ask"), step]), inputs, Vec::new());
        assert_eq!((run.questions.len(), run.calls.len() + run.records.len()), (1, 1), "{step}");
    }
}
