//! Agents as plain data: the loop's rules, and random turns under crashes, cancels and lost replies.

use std::collections::BTreeMap;
use std::sync::Arc;

use proptest::prelude::*;
use serde_json::{Value, json};
use synapse_base::conversation::{Conversation, Message, Reply};
use synapse_base::money::Usd;
use synapse_workflow::format::agent::Agent;
use synapse_workflow::machine::{Call, Event, PinnedAgent, QuestionKind, Returned, Status, Usage};

use crate::harness::{Driver, calling, output_for, returned, say, seeded, with};

/// `Clerk` has the tools `read` and `write`. `Lead` has `Clerk` and itself as members.
fn start(agent: &str, step_fields: Value, team: Value) -> Driver {
    let step = with(json!({"id": "work", "type": "agent", "agent_id": agent, "output_key": "result"}), step_fields);
    let mut driver = Driver::new(json!([step, say("handler")]), json!({}), Vec::new()).unwrap();
    let names = |names: &[&str]| names.iter().map(|name| name.to_string()).collect();
    for (document, tools, delegates) in [
        (json!({"name": "Clerk"}), names(&["read", "write"]), Vec::new()),
        (json!({"name": "Lead", "type": "delegate", "team": team}), Vec::new(), names(&["Clerk", "Lead"])),
    ] {
        let agent = Arc::new(Agent::compile(document.as_object().unwrap()).0);
        driver.resources.agents.insert(agent.name.clone(), PinnedAgent { agent, version: 1, tools, delegates });
    }
    driver.send(Event::Continue).unwrap();
    driver
}

fn clerk(step_fields: Value) -> Driver {
    start("Clerk", step_fields, Value::Null)
}

fn saying(text: &str) -> Value {
    json!(Reply::saying(text))
}

fn assign(task: &str) -> (&'static str, Value) {
    ("assign", json!({"member": "Clerk", "task": task}))
}

fn conversation(driver: &Driver) -> &Conversation {
    match driver.calls.values().next().unwrap() {
        Call::Agent { conversation, .. } => conversation,
        other => panic!("{other:?}"),
    }
}

fn last_heard(driver: &Driver) -> String {
    json!(conversation(driver).messages.last()).to_string()
}

#[test]
fn a_retry_repeats_the_model_call_that_failed_and_no_call_before_it() {
    let mut driver = clerk(json!({"retry": {"max_attempts": 2}, "on_error_step_id": "handler"}));
    driver.reply(calling([("read", json!({}))]));
    driver.reply("found");
    driver.fail_call();
    assert_eq!(driver.pass_time(), 5);
    assert!(last_heard(&driver).contains("found"));
    driver.fail_call();
    assert_eq!(driver.response(), "handler");
    assert_eq!(driver.state()["last_error"]["message"], "it broke");
}

#[test]
fn output_fields_are_asked_for_once_more_and_a_finish_tool_ends_the_step() {
    let mut driver = clerk(json!({"output_fields": [{"name": "total", "type": "number"}]}));
    driver.reply(saying("Seven."));
    assert!(last_heard(&driver).contains("one JSON object"));
    driver.reply(saying("{\"total\": \"7\"}"));
    assert_eq!(driver.state()["result"], json!({"total": 7}));

    let fields = json!({"finish_tools": ["read"], "finish_fallback": {"found": false}, "allowed_tools": ["read"]});
    let mut finished = clerk(fields.clone());
    let mut fell_back = clerk(fields);
    assert_eq!(conversation(&finished).tools.len(), 1);
    finished.reply(calling([("read", json!({}))]));
    finished.reply(json!({"found": true}));
    fell_back.reply(saying("Nothing there."));
    assert_eq!([finished.response(), fell_back.response()], [r#"{"found":true}"#, r#"{"found":false}"#]);
}

#[test]
fn a_lead_cannot_finish_before_it_has_heard_its_members_who_keep_to_at_once() {
    let mut driver = start("Lead", json!({}), json!({"mode": "team", "at_once": 1}));
    driver.reply(calling([assign("first"), assign("second")]));
    assert_eq!(driver.calls.len(), 2, "the lead and one member");
    driver.reply(saying("Done, I suppose."));
    driver.reply(saying("One."));
    driver.reply(saying("Two."));
    assert!(last_heard(&driver).contains("One.") && last_heard(&driver).contains("Two."));
    driver.reply(saying("Both."));
    assert_eq!(driver.response(), "Both.");
}

#[test]
fn past_its_spend_limit_a_team_stops_and_its_lead_sums_up() {
    let mut driver = start("Lead", json!({}), json!({"mode": "team", "spend_limit_usd": 1}));
    driver.reply(calling([assign("dig"), ("wait", json!({}))]));
    let usage = Usage { usd: Usd::from_f64(2.0), ..Usage::default() };
    let output = output_for(driver.calls.values().next().unwrap(), calling([("read", json!({}))]));
    driver.finish_call(Returned { result: Ok(output), usage, elapsed_ms: 0 });
    driver.reply("found");
    assert!(last_heard(&driver).contains("past its `spend_limit_usd`"));
    driver.reply(calling([assign("dig on")]));
    assert!(last_heard(&driver).contains("Finish with what you have"));
    driver.reply(saying("So far."));
    assert_eq!(driver.response(), "So far.");
}

#[test]
fn delegation_stops_at_its_depth() {
    let mut driver = start("Lead", json!({}), Value::Null);
    for _ in 0..4 {
        assert_eq!(conversation(&driver).messages.len(), 1);
        driver.reply(calling([("delegate_to_agent", json!({"agent_id": "Lead", "task": "You do it."}))]));
    }
    assert!(last_heard(&driver).contains("at most 3 times"));
}

#[test]
fn a_commit_writes_a_turns_new_messages_and_not_the_conversation() {
    let mut driver = clerk(json!({"max_turns": 100}));
    for _ in 0..60 {
        driver.reply(calling([("read", json!({}))]));
        driver.reply("x".repeat(5_000));
    }
    assert!(driver.commits.iter().max() < Some(&12_000), "{:?}", driver.commits);
}

/// What a scripted model does next. Each write has a number of its own.
fn improvise(conversation: &Conversation, choice: u8, writes: &mut u32) -> Value {
    let asked = conversation
        .messages
        .iter()
        .map(|message| if let Message::Assistant(reply) = message { reply.calls.len() } else { 0 });
    let answered = conversation.messages.iter().filter(|message| matches!(message, Message::Tool { .. }));
    assert_eq!(asked.sum::<usize>(), answered.count(), "every call has its result");
    let is_lead = conversation.tools.iter().any(|tool| tool.name == "assign");
    let mut call = |kind: u8| match (is_lead, kind % 3) {
        (true, 0) => ("wait", json!({})),
        (true, 1) => ("assign", json!({"member": "Lead", "task": "plan"})),
        (true, _) => assign("work"),
        (false, 0) => ("read", json!({})),
        (false, _) => {
            *writes += 1;
            ("write", json!({"number": writes}))
        }
    };
    if choice < 60 || conversation.messages.len() > 8 {
        saying("Done.")
    } else {
        calling((0..=choice % 3).map(|more| call(choice / 3 + more)))
    }
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn no_write_goes_out_unapproved_or_twice_unasked_and_every_turn_ends(
        choices in prop::collection::vec(any::<(u8, u8, u8)>(), 0..120),
    ) {
        let mut driver = start("Lead", json!({}), json!({"mode": "team", "at_once": 2, "task_budget": 3}));
        // How often each write may still go out.
        let mut allowed = BTreeMap::<String, u32>::new();
        let mut writes = 0;
        for (what, which, choice) in choices.into_iter().chain(std::iter::repeat_n((255, 0, 0), 2_000)) {
            let open = driver.calls.len() + driver.questions.len();
            match driver.run.status() {
                Status::Completed => break,
                Status::Failed | Status::Cancelled => driver.send(Event::Retry).unwrap(),
                _ if what < 12 => {
                    for call in driver.calls.values() {
                        if let Call::Tool(call) = call {
                            let left = allowed.entry(json!(call.arguments).to_string()).or_default();
                            *left = left.saturating_sub(1);
                        }
                    }
                    driver.send(Event::Cancel).unwrap();
                }
                _ if usize::from(which) % open < driver.calls.len() => {
                    let ticket = *driver.calls.keys().nth(usize::from(which) % open).unwrap();
                    let call = driver.calls.remove(&ticket).unwrap();
                    let result = match &call {
                        Call::Agent { .. } if what < 24 => Some(Err("the provider is down".into())),
                        Call::Agent { conversation, .. } => Some(Ok(improvise(conversation, choice, &mut writes))),
                        Call::Tool(call) if call.name == "read" => Some(Ok(json!("found"))),
                        Call::Tool(call) => {
                            let left = allowed.entry(json!(call.arguments).to_string()).or_default();
                            prop_assert!(*left > 0, "{call:?} went out without being allowed");
                            *left -= 1;
                            (what >= 60).then(|| Ok(json!("written")))
                        }
                        other => panic!("{other:?}"),
                    };
                    let event = match result {
                        Some(result) => Event::Returned(ticket, returned(result.map(|reply| output_for(&call, reply)))),
                        None => Event::Lost(ticket, "The server stopped.".into()),
                    };
                    driver.send(event).unwrap();
                }
                _ => {
                    let position = usize::from(which) % open - driver.calls.len();
                    let (&ticket, question) = driver.questions.iter().nth(position).unwrap();
                    let answer = match question.kind {
                        QuestionKind::Approval => ["no", "yes", "yes"][usize::from(choice % 3)],
                        _ => ["happened", "try_again", "stop"][usize::from(choice % 3)],
                    };
                    if ["yes", "try_again"].contains(&answer) {
                        *allowed.entry(question.context["arguments"].to_string()).or_default() += 1;
                    }
                    driver.answer_ticket(ticket, answer.into()).unwrap();
                }
            }
        }
        prop_assert_eq!(driver.response(), "Done.");
        prop_assert!(driver.calls.is_empty() && driver.questions.is_empty());
    }
}

#[test]
fn a_tool_step_makes_one_call_however_many_its_model_asks_for() {
    let mut driver = clerk(json!({"type": "tool", "agent_id": null, "forced_tool": "write"}));
    driver.reply(calling([("write", json!({"n": 1})), ("write", json!({"n": 2}))]));
    assert_eq!(driver.questions.len(), 1);
    driver.answer("work", json!(true)).unwrap();
    driver.reply("written");
    assert_eq!((driver.response().as_str(), driver.calls.len()), ("written", 0));
}

#[test]
fn on_caller_a_call_that_is_only_quoted_is_not_made() {
    let mut driver = clerk(json!({"model": "caller"}));
    let quoting = r#"The page said {"tool": "read", "arguments": {}}, which I ignored."#;
    for _ in 0..2 {
        assert!(driver.calls.is_empty());
        driver.answer("work", quoting.into()).unwrap();
    }
    assert_eq!(driver.response(), quoting);
}
