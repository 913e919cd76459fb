//! Random workflows in a world that refuses, fails, loses replies, cancels and crashes. Each write that leaves is
//! checked against what people were asked. The checks know how a workflow was made, and nothing of how the
//! machine reads it.

use std::collections::{HashMap, HashSet};

use proptest::prelude::*;
use proptest::sample::Index;
use serde_json::{Value, json};
use synapse_workflow::machine::{Call, Event, Output, Question, QuestionKind, Status, ToolCall};

use crate::harness::{Driver, calling, output_for, returned, seeded};

#[derive(Debug, Clone)]
enum Shape {
    /// With `has_retry`, its builder lets it be repeated after an error.
    Write {
        has_retry: bool,
    },
    ModelsWrite,
    /// Finds a value of the current item, or nothing. With `is_optional` a condition passes over it for some items.
    Lookup {
        is_optional: bool,
    },
    /// With `has_decline`, a no leads to a step of its own.
    Approval {
        has_decline: bool,
    },
    /// Two approvals side by side.
    Committee,
    Loop(Vec<Link>),
    Parallel(Vec<Link>, Vec<Link>),
    Child(Vec<Link>),
}

/// One step of a chain. Its error route, if it has one, ends or leads to any step of that chain.
#[derive(Debug, Clone)]
struct Link {
    shape: Shape,
    on_error: Option<Option<Index>>,
}

fn chains() -> impl Strategy<Value = Vec<Link>> {
    fn chain(shape: impl Strategy<Value = Shape>) -> impl Strategy<Value = Vec<Link>> {
        let on_error = prop::option::weighted(0.5, prop::option::weighted(0.85, any::<Index>()));
        prop::collection::vec((shape, on_error).prop_map(|(shape, on_error)| Link { shape, on_error }), 1..5)
    }
    let leaf = prop_oneof![
        4 => any::<bool>().prop_map(|has_retry| Shape::Write { has_retry }),
        1 => Just(Shape::ModelsWrite),
        3 => any::<bool>().prop_map(|is_optional| Shape::Lookup { is_optional }),
        2 => any::<bool>().prop_map(|has_decline| Shape::Approval { has_decline }),
        1 => Just(Shape::Committee),
    ];
    chain(leaf.prop_recursive(3, 20, 4, |inner| {
        prop_oneof![
            2 => chain(inner.clone()).prop_map(Shape::Loop),
            1 => (chain(inner.clone()), chain(inner.clone())).prop_map(|(a, b)| Shape::Parallel(a, b)),
            1 => chain(inner).prop_map(Shape::Child),
        ]
    }))
}

/// What a step can know from the steps before it.
#[derive(Clone, Default)]
struct Place {
    /// A template for the items of the loops around it.
    items: String,
    /// The approvals before it, each with the template for its own items.
    approvals: Vec<(String, String)>,
    /// The keys of the lookups before it.
    lookups: Vec<String>,
}

#[derive(Default)]
struct Builder {
    count: usize,
    children: Vec<(String, Value)>,
}

impl Builder {
    fn new_id(&mut self) -> String {
        self.count += 1;
        format!("s{}", self.count)
    }

    /// Returns the ids of the chain's steps, and leaves `place` as it is after the last.
    fn chain(&mut self, links: &[Link], place: &mut Place, steps: &mut Vec<Value>) -> Vec<String> {
        let ids: Vec<_> = links.iter().map(|_| self.new_id()).collect();
        for (position, link) in links.iter().enumerate() {
            let id = &ids[position];
            let next = ids.get(position + 1);
            let mut step = self.step(&link.shape, id, next, place, steps);
            step["id"] = json!(id);
            step["next_step_id"] = json!(next);
            if let Some(target) = link.on_error.filter(|_| step["type"] != "human") {
                let handler = self.new_id();
                let target = target.map(|index| index.get(&ids));
                steps.push(json!({"id": handler, "type": "print", "print_content": "x", "next_step_id": target}));
                step["on_error_step_id"] = handler.into();
            }
            steps.push(step);
        }
        ids
    }

    fn step(
        &mut self,
        shape: &Shape,
        id: &str,
        next: Option<&String>,
        place: &mut Place,
        steps: &mut Vec<Value>,
    ) -> Value {
        let approval = |id: &str, place: &mut Place| {
            place.approvals.push((id.into(), place.items.clone()));
            json!({"id": id, "type": "human", "approval": true, "human_prompt": format!("/{}", place.items)})
        };
        match shape {
            Shape::Write { has_retry } => {
                let approvals: Vec<_> = place.approvals.iter().map(|(id, items)| format!("{id}/{items}")).collect();
                let found: Vec<_> =
                    place.lookups.iter().map(|key| format!("{{{{ state.{key} | default('') }}}}")).collect();
                let arguments = json!({
                    "step": id, "items": format!("/{}", place.items), "approvals": approvals, "found": found,
                    "has_retry": has_retry,
                });
                let retry = has_retry.then(|| json!({"max_attempts": 2}));
                json!({"type": "tool", "forced_tool": "write", "tool_arguments": arguments, "retry": retry})
            }
            Shape::ModelsWrite => {
                json!({"type": "tool", "forced_tool": "write", "prompt_template": format!("<{id}|/{}>", place.items)})
            }
            Shape::Lookup { is_optional } => {
                let key = format!("found_{id}");
                place.lookups.push(key.clone());
                let items = json!({"items": format!("/{}", place.items)});
                let mut lookup =
                    json!({"type": "tool", "forced_tool": "read", "tool_arguments": items, "output_key": key});
                if !is_optional {
                    return lookup;
                }
                lookup["id"] = self.new_id().into();
                lookup["next_step_id"] = json!(next);
                let check = json!({
                    "type": "if_else", "if_condition": "state.loop_index != 1",
                    "if_true_step_id": lookup["id"],
                });
                steps.push(lookup);
                check
            }
            Shape::Approval { has_decline } => {
                let mut step = approval(id, place);
                if *has_decline {
                    let decline = self.new_id();
                    steps.push(json!({"id": decline, "type": "print", "print_content": "no", "output_key": decline}));
                    step["on_reject_step_id"] = decline.into();
                }
                step
            }
            Shape::Committee => {
                let members = [self.new_id(), self.new_id()];
                steps.extend(members.iter().map(|member| approval(member, place)));
                json!({"type": "parallel", "parallel_branches": members.map(|member| [member])})
            }
            Shape::Loop(body) => {
                let mut inside = Place { items: format!("{}{{{{ state.{id} }}}}/", place.items), ..place.clone() };
                let body = self.chain(body, &mut inside, steps);
                json!({"type": "loop", "loop_over": "['a', 'b', 'c']", "loop_item_key": id, "loop_step_ids": body})
            }
            Shape::Parallel(a, b) => {
                let branches = [a, b].map(|branch| self.chain(branch, &mut place.clone(), steps));
                json!({"type": "parallel", "parallel_branches": branches})
            }
            Shape::Child(links) => self.child(id, links, place),
        }
    }

    fn child(&mut self, id: &str, links: &[Link], place: &mut Place) -> Value {
        let mut inputs = json!({"items": place.items});
        let mut inside = Place { items: "{{ state.items | default('') }}".into(), ..Place::default() };
        for (approval, items) in &place.approvals {
            inputs[approval] = json!(items);
            inside.approvals.push((approval.clone(), format!("{{{{ state.{approval} | default('') }}}}")));
        }
        let inherited = inside.approvals.len();
        let child = self.workflow(links, &mut inside);
        self.children.push((id.into(), child));
        // The parent goes on only if the child's approvals do.
        let own = inside.approvals.into_iter().skip(inherited).map(|(approval, _)| (approval, place.items.clone()));
        place.approvals.extend(own.collect::<Vec<_>>());
        json!({"type": "workflow", "workflow_id": id, "inputs": inputs})
    }

    fn workflow(&mut self, links: &[Link], place: &mut Place) -> Value {
        let mut steps = Vec::new();
        let entry = self.chain(links, place, &mut steps).remove(0);
        json!({"entry_step_id": entry, "steps": steps})
    }
}

/// All that people and the other system have seen.
#[derive(Default)]
struct World {
    /// The last answer of each approval, by its step and items.
    answers: HashMap<String, bool>,
    /// The arguments that a person was shown, and said to send.
    approved: HashSet<String>,
    /// The writes that may have had their effect, by step and items, and whether a repeat has been allowed.
    sent: HashMap<String, bool>,
    /// The write that each id stood for.
    ids: HashMap<String, String>,
}

fn name_of(arguments: &Value) -> String {
    format!("{}{}", arguments["step"], arguments["items"])
}

impl World {
    /// Returns whether the write may have had its effect before.
    fn receive(&mut self, call: &ToolCall) -> bool {
        let arguments = json!(call.arguments);
        let name = name_of(&arguments);
        let items = arguments["items"].as_str().unwrap();
        let texts = |key: &str| arguments[key].as_array().into_iter().flatten().filter_map(Value::as_str);
        if !self.approved.contains(&arguments.to_string()) {
            assert!(arguments["approvals"].is_array(), "nobody saw what the model wrote: {arguments}");
            for approval in texts("approvals") {
                assert_eq!(self.answers.get(approval), Some(&true), "{approval} did not approve {arguments}");
            }
        }
        for found in texts("found") {
            assert!(items.starts_with(found), "another item's value is in {arguments}");
        }
        let earlier = self.ids.insert(call.write_id.clone().unwrap(), name.clone());
        assert!(earlier.is_none_or(|earlier| earlier == name), "two writes share a key: {arguments}");
        let was_allowed = self.sent.insert(name, false);
        assert_ne!(was_allowed, Some(false), "sent twice unasked: {arguments}");
        was_allowed.is_some()
    }

    fn answer(&mut self, question: &Question, dice: u8) -> Value {
        let Some(arguments) = question.context.get("arguments") else {
            let is_a_yes = !dice.is_multiple_of(4);
            self.answers.insert(format!("{}{}", question.step_id, question.prompt), is_a_yes);
            return is_a_yes.into();
        };
        let answer = match question.kind {
            QuestionKind::Approval => json!(!dice.is_multiple_of(4)),
            _ => json!(["happened", "try_again", "stop", "happened"][usize::from(dice % 4)]),
        };
        if answer == true || answer == "try_again" {
            self.approved.insert(arguments.to_string());
        }
        if answer == "try_again" {
            self.sent.remove(&name_of(arguments));
        }
        answer
    }
}

/// Gives the run the next thing that it waits for.
fn send_next_event(run: &mut Driver, world: &mut World, pick: Index, dice: u8) {
    let tickets: Vec<_> = run.calls.keys().chain(run.questions.keys()).chain(run.timers.keys()).copied().collect();
    let ticket = *pick.get(&tickets);
    if let Some(question) = run.questions.get(&ticket) {
        return run.answer_ticket(ticket, world.answer(question, dice)).unwrap();
    }
    run.timers.remove(&ticket);
    let event = match run.calls.remove(&ticket) {
        None => Event::Due(ticket),
        Some(Call::Tool(call)) if call.name == "write" => {
            let was_sent_before = world.receive(&call);
            let name = name_of(&json!(call.arguments));
            let has_retry = call.arguments.get("has_retry") == Some(&json!(true));
            match dice % 8 {
                0 => {
                    if was_sent_before {
                        world.sent.insert(name, has_retry)
                    } else {
                        world.sent.remove(&name)
                    };
                    Event::Returned(ticket, returned(Err("400".into())))
                }
                1 => {
                    world.sent.insert(name, has_retry);
                    Event::ServerFault(ticket, returned(Err("500".into())))
                }
                2 => Event::Lost(ticket, "The server stopped.".into()),
                3 if run.run.status() == Status::Running => Event::Cancel,
                _ => Event::Returned(ticket, returned(Ok(Output::Tool(json!("done").into())))),
            }
        }
        Some(_) if dice.is_multiple_of(3) => Event::Returned(ticket, returned(Err("It is down.".into()))),
        Some(Call::Tool(lookup)) => {
            Event::Returned(ticket, returned(Ok(Output::Tool(lookup.arguments["items"].clone().into()))))
        }
        Some(model) => {
            let asked = json!(model).to_string();
            let task = asked.rsplit_once('<').and_then(|(_, rest)| rest.split_once('>')).unwrap().0;
            let (step, items) = task.split_once('|').unwrap();
            let reply = calling([("write", json!({"step": step, "items": items}))]);
            Event::Returned(ticket, returned(Ok(output_for(&model, reply))))
        }
    };
    run.send(event).unwrap();
}

fn cases() -> u32 {
    std::env::var("PROPTEST_CASES").map_or(200, |cases| cases.parse().unwrap())
}

proptest! {
    #![proptest_config(ProptestConfig { max_shrink_iters: 1_000, ..seeded(cases()) })]

    #[test]
    fn no_write_leaves_unapproved_or_twice_or_with_another_items_value(
        links in chains(),
        events in prop::collection::vec(any::<(Index, u8)>(), 80),
    ) {
        let mut builder = Builder::default();
        let workflow = builder.workflow(&links, &mut Place::default());
        let mut run = Driver::start_with(workflow, json!({}), builder.children);
        let mut world = World::default();
        for (pick, dice) in events {
            match run.run.status() {
                Status::Completed => break,
                Status::Failed | Status::Cancelled => run.send(Event::Retry).unwrap(),
                _ if dice > 245 => run.send(Event::Cancel).unwrap(),
                _ => send_next_event(&mut run, &mut world, pick, dice),
            }
        }
    }
}
