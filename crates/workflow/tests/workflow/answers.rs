//! Questions to people.

use serde_json::{Value, json};
use synapse_base::Code;
use synapse_workflow::machine::Status;

use crate::harness::{Driver, approval, say, then};

fn stored(fields: Value, answer: Value) -> Result<Value, String> {
    let mut run =
        Driver::start(json!([{"id": "ask", "type": "human", "human_fields": fields, "output_key": "answer"}]));
    match run.answer("ask", answer) {
        Ok(()) => {
            assert_eq!(run.state()["human_response"], run.state()["answer"]);
            Ok(run.state()["answer"].clone())
        }
        Err(error) => {
            assert_eq!((error.code, run.run.status()), (Code::InvalidAnswer, Status::Paused));
            Err(error.message)
        }
    }
}

#[test]
fn an_approval_passes_only_on_an_explicit_yes() {
    let path = |answer: &Value| {
        let mut run = Driver::start(json!([then(approval("ask"), "pay"), say("pay")]));
        run.answer("ask", answer.clone()).map(|()| run.path()).ok()
    };
    for yes in
        [json!({"approve": true}), json!({"approve": "true"}), json!("Yes."), json!(true), json!("{\"approve\":true}")]
    {
        assert_eq!(path(&yes).as_deref(), Some("ask pay"), "{yes}");
    }
    for no in [
        json!({"approve": false}),
        json!({"approve": "false"}),
        json!("no"),
        json!(false),
        json!("{\"approve\":\"false\"}"),
    ] {
        assert_eq!(path(&no).as_deref(), Some("ask"), "{no}");
    }
    for unclear in
        [json!("yes, if it is cheap"), json!({}), json!(""), json!({"approve": 1}), json!({"ok": true}), json!([true])]
    {
        assert_eq!(path(&unclear), None, "{unclear}");
    }
}

#[test]
fn a_refused_run_says_so_and_does_not_answer_with_the_draft() {
    let steps = json!([then(say("draft"), "ask"), approval("ask")]);
    let mut run = Driver::start(json!({"result_key": "draft", "steps": steps}));
    run.answer("ask", json!({"approve": false, "reason": "too long"})).unwrap();
    assert_eq!(run.response(), "Not approved at \"ask\": too long");
}

#[test]
fn a_refusal_needs_no_filled_in_form() {
    let mut ask = approval("ask");
    (ask["human_fields"], ask["on_reject_step_id"]) = (json!([{"name": "account", "required": true}]), "told".into());
    let mut run = Driver::start(json!([ask, say("told")]));
    assert!(run.answer("ask", json!("yes")).unwrap_err().message.contains("`account` is missing"));
    let blank = json!({"approve": true, "account": " "});
    assert!(run.answer("ask", blank).unwrap_err().message.contains("`account` is empty"));
    run.answer("ask", json!("no")).unwrap();
    assert_eq!(run.response(), "told");
}

#[test]
fn fields_are_checked_and_stored_in_their_types() {
    let fields = json!([
        {"key": "n", "type": "int"}, {"name": "ok", "type": "yes_no"}, {"name": "mail", "type": "email"},
        {"name": "day", "type": "date"}, {"name": "tel", "type": "tel"},
        {"name": "size", "type": "select", "options": ["S", "M"]},
    ]);
    let good =
        json!({"n": "12", "ok": "Reject", "mail": " a@example.com", "day": "2028-02-29", "tel": "", "size": "m"});
    let typed = json!({"n": 12, "ok": false, "mail": "a@example.com", "day": "2028-02-29", "size": "M"});
    assert_eq!(stored(fields.clone(), good), Ok(typed));
    let bad = json!({"n": "1,200", "ok": "perhaps", "mail": "a@b", "day": "2027-02-29", "tel": "call me", "size": "L"});
    assert_eq!(stored(fields.clone(), bad).unwrap_err().matches("must be").count(), 6);
    assert!(stored(fields.clone(), json!({"colour": 1})).unwrap_err().contains("`colour` is not a field"));
    assert!(stored(fields, json!("12")).unwrap_err().contains("must be an object"));
}

#[test]
fn text_answers_the_only_field_or_becomes_the_response() {
    let one = json!([{"name": "note"}]);
    assert_eq!(stored(one.clone(), json!("hi")), Ok(json!({"note": "hi"})));
    assert_eq!(stored(one.clone(), json!("{\"note\": \"hi\"}")), Ok(json!({"note": "hi"})));
    assert_eq!(stored(one, json!("{\"a\": 1}")), Ok(json!({"note": "{\"a\": 1}"})));
    assert_eq!(stored(json!([]), json!("hi")), Ok(json!({"response": "hi"})));
    assert_eq!(stored(json!([]), json!({"approved": "false"})), Ok(json!({"approved": false})));
}

#[test]
fn a_question_shows_its_inputs_and_is_answered_once() {
    let mut ask = approval("ask");
    (ask["input_keys"], ask["human_prompt"]) = (json!(["draft"]), "Send {{ state.draft }} to {{ state.who }}?".into());
    let mut run = Driver::start(json!([then(say("draft"), "ask"), ask]));
    let (&ticket, question) = run.questions.first_key_value().unwrap();
    assert_eq!(
        (question.prompt.as_str(), &question.context["draft"]),
        ("Send draft to {{ state.who }}?", &json!("draft"))
    );
    run.answer_ticket(ticket, json!("no")).unwrap();
    assert_eq!(run.answer_ticket(ticket, json!("yes")).unwrap_err().code, Code::AlreadyAnswered);
}
