//! A lane's order is partly its list and partly its links, and a link alone cannot be edited in that.
//!
//! So an edit first *opens* the lane: each move that the list would make is written as a link. Afterwards the lane is
//! listed again, up to its first choice. A lane that has no choice gets its plain list back.

use std::collections::HashSet;

use serde_json::Value;
use synapse_base::json::Object;
use synapse_base::words::quote;
use synapse_base::{Result, refuse};

use super::links::{LinkId, NEXT, lanes_of, set_or_remove, step_mut, write_lanes};
use crate::Program;
use crate::format::Step;
use crate::machine::followers;

const MAX_ITERATIONS: &str = "max_iterations";

/// The loops and parallels whose lanes have been opened.
#[derive(Default)]
pub(super) struct Opened {
    containers: Vec<OpenContainer>,
    /// The steps that had a link to their next step before.
    linked: HashSet<String>,
}

struct OpenContainer {
    id: String,
    /// A link to one of these, or to what follows one, leads out of the lane. The container itself is among them.
    around: Vec<String>,
    /// The steps that the list led to. It does so any number of times, where a link counts toward `max_iterations`.
    listed: Vec<String>,
    most_visits: u32,
}

/// Returns the workflow with the order of its lanes written as links, wherever that can be done.
pub fn as_it_runs(document: &Object) -> Program {
    let (program, _) = Program::compile(document);
    let mut document = document.clone();
    let mut opened = Opened::default();
    for container in program.steps().filter(|step| step.container().is_some()) {
        // A lane that cannot be opened is left as it is, and an edit of it says why.
        _ = opened.open(&mut document, &program, container);
    }
    if opened.containers.is_empty() || opened.list_again(&mut document, Links::Keep).is_err() {
        return program;
    }
    Program::compile(&document).0
}

pub fn is_in_a_lane(program: &Program, step_id: &str) -> bool {
    program.step(step_id).is_some_and(|step| program.containers_of(step).next().is_some())
}

/// Whether `link`, by naming the step `to`, only ends its pass or its branch.
pub fn leaves_its_lane(program: &Program, link: &LinkId, to: &str) -> bool {
    program.step(&link.from).is_some_and(|step| program.leaves_its_lane(step, to))
}

/// What becomes of the links that a plain list makes needless.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Links {
    Keep,
    Drop,
}

impl Opened {
    /// Changes nothing if it refuses.
    pub(super) fn open(&mut self, document: &mut Object, program: &Program, container: &Step) -> Result<()> {
        if self.containers.iter().any(|open| open.id == container.id) {
            return Ok(());
        }
        let mut around = program.all_containers_of(container);
        around.push(container);
        let existing = |lane: &[String]| lane.iter().filter(|id| program.steps.contains_key(*id)).cloned().collect();
        let lanes: Vec<Vec<String>> = container.lanes().into_iter().map(existing).collect();
        let mut moves = Vec::new();
        for lane in &lanes {
            moves.extend(moves_in(program, container, lane, &around)?);
        }
        for (id, next) in moves {
            set_or_remove(step_mut(document, &id), NEXT, next.as_deref());
        }
        let members = program.members_of_all_lanes(container);
        self.linked.extend(members.iter().filter(|member| member.next.is_some()).map(|member| member.id.clone()));
        self.containers.push(OpenContainer {
            id: container.id.clone(),
            around: around.iter().map(|outer| outer.id.clone()).collect(),
            listed: lanes.concat(),
            most_visits: members.iter().map(|member| member.max_iterations).max().unwrap_or_default(),
        });
        write_lanes(step_mut(document, &container.id), lanes);
        Ok(())
    }

    pub(super) fn list_again(&self, document: &mut Object, links: Links) -> Result<()> {
        if self.containers.is_empty() {
            return Ok(());
        }
        let (program, _) = Program::compile(document);
        for open in self.containers.iter().filter(|open| program.steps.contains_key(&open.id)) {
            let mut lanes = Vec::new();
            for old in lanes_of(step_mut(document, &open.id)) {
                let lane = open.steps_up_to_a_choice(&program, old.first())?;
                let is_plain = |step: &&Step| step.links().chain(step.detours()).eq(&step.next);
                if !lane.iter().all(is_plain) {
                    open.allow_as_many_visits(document, &program);
                } else if links == Links::Drop {
                    for step in lane.iter().filter(|step| !self.linked.contains(&step.id)) {
                        step_mut(document, &step.id).shift_remove(NEXT);
                    }
                }
                lanes.push(Vec::from_iter(lane.iter().map(|step| step.id.clone())));
            }
            lanes.retain(|lane| !lane.is_empty());
            write_lanes(step_mut(document, &open.id), lanes);
        }
        Ok(())
    }
}

/// Returns each step of `lane` whose `next_step_id` is not where it goes, with where it does go.
fn moves_in(
    program: &Program,
    container: &Step,
    lane: &[String],
    around: &[&Step],
) -> Result<Vec<(String, Option<String>)>> {
    let name = quote(&container.name);
    let Some(followers) = followers(program, container, lane) else {
        refuse!(
            LimitExceeded,
            "{name} lists too many choices to edit its links. Move some to a workflow of their own."
        );
    };
    let mut moves = Vec::new();
    for (id, mut following) in followers {
        let step = &program.steps[&id];
        let next = following.pop_first().flatten();
        let leads_out = |id: &String| around.iter().any(|outer| outer.is_left_by(id));
        let is_written = step.next == next || (next.is_none() && step.next.as_ref().is_some_and(leads_out));
        let is_shared = program.containers_of(step).count() > 1;
        if !following.is_empty() || (is_shared && !is_written) {
            refuse!(
                InvalidWorkflow,
                "In {name}, what follows {} depends on how a run got there, so no link can say it. Give each path a \
                 step of its own, in the workflow's file.",
                quote(&step.name)
            );
        }
        if !is_written {
            moves.push((id, next));
        }
    }
    Ok(moves)
}

impl OpenContainer {
    fn steps_up_to_a_choice<'p>(&self, program: &'p Program, first: Option<&String>) -> Result<Vec<&'p Step>> {
        let around: Vec<_> = self.around.iter().filter_map(|id| program.steps.get(id)).collect();
        let in_lane = |id: &String| program.steps.get(id).filter(|_| !around.iter().any(|outer| outer.is_left_by(id)));
        let mut lane: Vec<&Step> = Vec::new();
        let mut next = first.and_then(in_lane);
        while let Some(step) = next {
            if lane.iter().any(|earlier| earlier.id == step.id) {
                refuse!(
                    InvalidWorkflow,
                    "That would lead back to {} with no way out, so nothing was saved. Lead back from a condition.",
                    quote(&step.name)
                );
            }
            lane.push(step);
            next = step.next.as_ref().filter(|_| !step.has_choices()).and_then(in_lane);
        }
        Ok(lane)
    }

    fn allow_as_many_visits(&self, document: &mut Object, program: &Program) {
        for step in self.listed.iter().filter_map(|id| program.steps.get(id)) {
            if step.max_iterations < self.most_visits {
                step_mut(document, &step.id).entry(MAX_ITERATIONS).or_insert(Value::from(self.most_visits));
            }
        }
    }
}

/// A step that is put into a round must be allowed as many visits as the step before it.
pub(super) fn allow_the_visits_of(source: &Object, step: &mut Object) {
    if let Some(visits) = source.get(MAX_ITERATIONS) {
        step.entry(MAX_ITERATIONS).or_insert(visits.clone());
    }
}
