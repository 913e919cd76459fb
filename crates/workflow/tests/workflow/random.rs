//! Random workflows, and a world that replies to their runs in a random order.

use std::hash::{DefaultHasher, Hash, Hasher};

use proptest::prelude::*;
use serde_json::{Value, json};
use synapse_base::money::Usd;
use synapse_workflow::machine::{Call, Event, QuestionKind, Returned, Status, Ticket, Usage};

use crate::harness::{Driver, output_for, with};

/// Two of the kinds of [`Shape::Loop`].
pub const IN_TURN_AND_GOING_ON: u8 = 5;
pub const AT_ONCE_AND_GOING_ON: u8 = 6;

#[derive(Debug, Clone)]
pub enum Shape {
    /// Picks one of the steps that hold no others.
    Leaf(u8),
    Choice(u8, Box<Shape>, Box<Shape>),
    Loop(u8, Vec<Shape>),
    Parallel(Vec<Vec<Shape>>),
    Child(Vec<Shape>),
    /// A shape with an error route to a step of its own.
    Guarded(Box<Shape>),
}

pub fn shapes() -> impl Strategy<Value = Vec<Shape>> {
    let some = |inner| prop::collection::vec(inner, 1..4);
    let shape = (0..17u8).prop_map(Shape::Leaf).prop_recursive(3, 24, 3, move |inner| {
        prop_oneof![
            (0..3u8, inner.clone(), inner.clone()).prop_map(|(kind, a, b)| Shape::Choice(kind, a.into(), b.into())),
            (0..7u8, some(inner.clone())).prop_map(|(kind, body)| Shape::Loop(kind, body)),
            prop::collection::vec(some(inner.clone()), 2..4).prop_map(Shape::Parallel),
            some(inner.clone()).prop_map(Shape::Child),
            inner.prop_map(|shape| Shape::Guarded(shape.into())),
        ]
    });
    prop::collection::vec(shape, 1..5)
}

#[derive(Default)]
struct Builder {
    count: usize,
    children: Vec<(String, Value)>,
    calls_tools: bool,
}

impl Builder {
    fn workflow(&mut self, shapes: &[Shape]) -> Value {
        let mut steps = Vec::new();
        let entry = self.chain(shapes, None, &mut steps);
        json!({"entry_step_id": entry, "steps": steps})
    }

    /// Links the shapes one after another, and returns the first id.
    fn chain(&mut self, shapes: &[Shape], next: Option<String>, steps: &mut Vec<Value>) -> Option<String> {
        shapes.iter().rev().fold(next, |next, shape| Some(self.step(shape, next, steps)))
    }

    fn lane(&mut self, shapes: &[Shape], steps: &mut Vec<Value>) -> Vec<String> {
        shapes.iter().map(|shape| self.step(shape, None, steps)).collect()
    }

    fn step(&mut self, shape: &Shape, next: Option<String>, steps: &mut Vec<Value>) -> String {
        self.count += 1;
        let id = format!("s{}", self.count);
        let mut step = match shape {
            Shape::Leaf(1 | 3 | 9) if self.calls_tools => {
                let arguments = json!({"step": id, "pass": "{{ state.loop_index | default(9) }}"});
                json!({"type": "tool", "forced_tool": "write", "tool_arguments": arguments})
            }
            Shape::Leaf(16) if self.calls_tools => json!({"type": "tool", "forced_tool": "read", "tool_arguments": {}}),
            Shape::Leaf(0) => json!({"type": "print", "print_content": "{state.loop_item}:{state.user_input}"}),
            Shape::Leaf(1) => json!({"type": "print", "print_content": "large ".repeat(300)}),
            Shape::Leaf(2 | 3) => json!({"type": "llm", "prompt_template": "Item {state.loop_index}"}),
            Shape::Leaf(4) => json!({"type": "llm", "model": "caller", "output_fields": [{"name": "route"}]}),
            Shape::Leaf(5) => json!({"type": "human", "human_prompt": "Say {state.loop_item}"}),
            Shape::Leaf(6 | 7) => json!({"type": "human", "approval": true}),
            Shape::Leaf(8) => json!({"type": "transform", "transform_code": "result = state.loop_item"}),
            Shape::Leaf(9) => json!({"type": "merge", "input_keys": ["user_input", "loop_item"]}),
            Shape::Leaf(10) => json!({"type": "wait", "wait_seconds": 60}),
            Shape::Leaf(11) => json!({"type": "llm", "retry": {"max_attempts": 2}}),
            Shape::Leaf(12) => json!({"type": "human", "approval": true, "deadline_seconds": 60}),
            Shape::Leaf(13) => {
                json!({"type": "wait", "event": "e", "event_key": "{{ state.loop_index | default(9) }}"})
            }
            Shape::Leaf(14) => json!({"type": "wait", "event": "e", "deadline_seconds": 60}),
            Shape::Leaf(15) => {
                let late = self.step(&Shape::Leaf(0), None, steps);
                json!({"type": "wait", "event": "e", "deadline_seconds": 60, "on_deadline_step_id": late})
            }
            Shape::Guarded(shape) => {
                let handler = self.step(&Shape::Leaf(2), None, steps);
                let id = self.step(shape, next, steps);
                steps.last_mut().unwrap()["on_error_step_id"] = handler.into();
                return id;
            }
            Shape::Leaf(_) => json!({"type": "extract_json", "input_keys": ["loop_index"]}),
            Shape::Choice(kind, a, b) => {
                let a = self.step(a, next.clone(), steps);
                let b = self.step(b, next.clone(), steps);
                match kind {
                    0 => {
                        json!({
                            "type": "if_else", "if_condition": "state.loop_index", "if_true_step_id": a,
                            "if_false_step_id": b,
                        })
                    }
                    1 => {
                        json!({
                            "type": "switch", "switch_expression": "state.loop_index",
                            "switch_cases": {"1": a}, "switch_default_step_id": b,
                        })
                    }
                    _ => json!({"type": "evaluator", "route_map": {"yes": a, "no": b}, "fallback_route": "no"}),
                }
            }
            Shape::Loop(kind, body) => {
                let items = "['a', 'b' * 2000, 'c']";
                let settings = match *kind {
                    0 => json!({"loop_count": 2}),
                    1 => json!({"loop_over": "['a', 'b' * 2000]"}),
                    2 => json!({"loop_while_condition": "state.loop_index < 2"}),
                    3 => json!({"loop_over": items, "concurrency": 2}),
                    4 => json!({"loop_over": items, "concurrency": 2, "loop_break_condition": "state.loop_index"}),
                    IN_TURN_AND_GOING_ON => json!({"loop_over": items, "on_item_error": "continue"}),
                    _ => json!({"loop_over": items, "concurrency": 3, "on_item_error": "continue"}),
                };
                with(json!({"type": "loop", "loop_step_ids": self.lane(body, steps)}), settings)
            }
            Shape::Parallel(branches) => {
                json!({
                    "type": "parallel",
                    "parallel_branches": branches.iter().map(|shapes| self.lane(shapes, steps)).collect::<Vec<_>>(),
                })
            }
            Shape::Child(shapes) => {
                let child = self.workflow(shapes);
                self.children.push((id.clone(), child));
                json!({"type": "workflow", "workflow_id": id})
            }
        };
        (step["id"], step["output_key"], step["next_step_id"]) = (json!(id), json!(id), json!(next));
        steps.push(step);
        id
    }
}

/// Returns a workflow that also calls tools, and its children.
pub fn with_tools(shapes: &[Shape]) -> (Value, Vec<(String, Value)>) {
    let mut builder = Builder { calls_tools: true, ..Builder::default() };
    (builder.workflow(shapes), builder.children)
}

pub fn start(shapes: &[Shape], crashes: bool) -> Driver {
    let mut builder = Builder::default();
    let workflow = builder.workflow(shapes);
    let mut run = Driver::new(workflow, json!({}), builder.children).unwrap();
    run.crashes = crashes;
    run.send(Event::Continue).unwrap();
    run
}

pub fn digest(what: impl Hash) -> usize {
    let mut hasher = DefaultHasher::new();
    what.hash(&mut hasher);
    hasher.finish() as usize
}

pub fn open_tickets(run: &Driver) -> Vec<Ticket> {
    run.calls.keys().chain(run.questions.keys()).chain(run.timers.keys()).chain(run.awaited.keys()).copied().collect()
}

/// The world's reply to one of the things that the run waits for. It depends on all that the run asked.
pub fn next_event(run: &mut Driver, seed: u64) -> Option<Event> {
    let tickets = open_tickets(run);
    let ticket = *tickets.get(digest((seed, &tickets)) % tickets.len().max(1))?;
    reply_to(run, ticket, digest((seed, ticket)))
}

/// Replies to what has waited longest, so that what happens to one item does not depend on the others.
pub fn finish_in_order(run: &mut Driver, seed: u64) {
    while let Some(ticket) = open_tickets(run).into_iter().min() {
        let event = reply_to(run, ticket, digest(seed)).unwrap();
        run.send(event).unwrap();
    }
}

fn reply_to(run: &mut Driver, ticket: Ticket, seed: usize) -> Option<Event> {
    if let Some(awaited) = run.awaited.get(&ticket) {
        let is_late = awaited.deadline.is_some() && digest((seed, &awaited.step_id)).is_multiple_of(3);
        let data = json!({"step": awaited.step_id, "key": awaited.key.as_str()});
        return Some(if is_late { Event::Due(ticket) } else { Event::Arrived(ticket, data) });
    }
    let asked = serde_json::to_string(&(run.calls.get(&ticket), run.questions.get(&ticket))).unwrap();
    let dice = digest((seed, &asked));
    if (dice.is_multiple_of(2) || !run.questions.contains_key(&ticket)) && run.timers.remove(&ticket).is_some() {
        return Some(Event::Due(ticket));
    }
    let reply = [json!({"route": "yes"}), json!({"route": "no", "reasoning": "why ".repeat(400)}), json!("unclear")]
        [dice % 3]
        .clone();
    Some(match (run.calls.remove(&ticket), run.questions.remove(&ticket)) {
        (Some(call), _) => {
            let value = if let Call::Code { state, .. } = &call { json!(state) } else { reply.to_string().into() };
            let result = output_for(&call, value);
            let usage = Usage {
                input_tokens: asked.len() as u64,
                output_tokens: 1,
                usd: Usd::from_f64(0.1),
                ..Usage::default()
            };
            Event::Returned(
                ticket,
                Returned {
                    result: if dice.is_multiple_of(7) { Err("down".into()) } else { Ok(result) },
                    usage,
                    elapsed_ms: 5,
                },
            )
        }
        (_, Some(question)) if question.kind == QuestionKind::UnknownOutcome => {
            let answer = if dice.is_multiple_of(2) { "happened" } else { "try_again" };
            Event::Answered { ticket, answer: answer.into(), by: "tester".into() }
        }
        (_, question) => {
            let is_approval = !question.unwrap().fields.is_empty();
            Event::Answered {
                ticket,
                answer: if is_approval { json!(!dice.is_multiple_of(4)) } else { reply },
                by: "tester".into(),
            }
        }
    })
}

/// Runs to the end, retrying after each failure. `repeats` delivers each event twice, as after a lost commit.
pub fn finish(run: &mut Driver, seed: u64, repeats: bool) {
    while run.run.status() != Status::Completed {
        let event = next_event(run, seed).unwrap_or(Event::Retry);
        run.send(event.clone()).unwrap();
        if repeats && !matches!(event, Event::Retry) {
            _ = run.send(event);
        }
        assert!(run.commits.len() < 20_000, "it does not end: {:?}", run.run.failure());
    }
    assert!(open_tickets(run).is_empty());
    assert!(run.run.progress().iter().all(|tally| tally.left == 0));
}
