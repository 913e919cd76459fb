//! What one pass of a loop hands to the next.
//!
//! A key that the body writes belongs to the pass that wrote it, so that one item never gets another item's value. There
//! are two exceptions. A step that comes before the key's writer reads what an earlier pass left, as with a cursor. And
//! every step reads a key that is worked out from its own last value, as with a running total.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::flow::StepIds;
use super::{Action, Loop, Plan, Repeat, Step};

pub(crate) const LAST_ERROR: &str = "last_error";
pub(crate) const HUMAN_RESPONSE: &str = "human_response";

/// The keys that belong to one pass. Each has the ids of the steps that do see an earlier pass's value.
pub(crate) type PassKeys = BTreeMap<String, BTreeSet<String>>;

pub(super) fn pass_keys(plan: &Plan, step: &Step, looping: &Loop) -> PassKeys {
    let members = plan.deep_members(step, &looping.body);
    let mut writers_by_key: BTreeMap<String, Vec<&Step>> = BTreeMap::new();
    let mut readers_by_key: HashMap<&str, Vec<&String>> = HashMap::new();
    for &member in &members {
        for key in member.written_keys() {
            writers_by_key.entry(key).or_default().push(member);
        }
        for key in &member.reads.keys {
            readers_by_key.entry(key).or_default().push(&member.id);
        }
    }
    let body = Body { plan, step, looping, readers_by_key, flow: plan.flow_from(looping.body.first(), |_| false) };
    let mut keys = PassKeys::from([(LAST_ERROR.into(), BTreeSet::new())]);
    for (key, writers) in writers_by_key {
        if key != HUMAN_RESPONSE && writers.iter().any(|writer| writer.reads.keys.contains(&key)) {
            continue;
        }
        let after = body.steps_after(&writers);
        let is_an_early_reader = |member: &&&Step| {
            let id = member.id.as_str();
            (member.reads.any_key || member.reads.keys.contains(&key)) && body.flow.contains(id) && !after.contains(id)
        };
        let early_readers: Vec<&Step> = members.iter().filter(is_an_early_reader).copied().collect();
        if !body.feeds_itself(&key, &early_readers, &writers) {
            keys.insert(key, early_readers.iter().map(|reader| reader.id.clone()).collect());
        }
    }
    keys
}

struct Body<'p> {
    plan: &'p Plan,
    step: &'p Step,
    looping: &'p Loop,
    readers_by_key: HashMap<&'p str, Vec<&'p String>>,
    /// The steps that can run in a pass in which nothing fails.
    flow: StepIds<'p>,
}

impl<'p> Body<'p> {
    /// The loops and parallels between the body and `member`.
    fn inner_containers_of(&self, member: &Step) -> impl Iterator<Item = &'p Step> {
        let is_inside = |container: &&Step| container.id != self.step.id && self.flow.contains(container.id.as_str());
        self.plan.all_containers_of(member).into_iter().filter(is_inside)
    }

    /// The steps that can run after one of `writers` in the same pass.
    fn steps_after(&self, writers: &[&'p Step]) -> StepIds<'p> {
        let plan = self.plan;
        let mut starts = Vec::new();
        for &writer in writers {
            starts.extend(plan.steps_after(writer, writer.links()));
            for container in self.inner_containers_of(writer) {
                starts.extend(plan.steps_after(container, container.links()));
                if let Action::Loop(_) = container.action {
                    starts.push(&container.id);
                    continue;
                }
                // A branch that reads the key waits for the branch that writes it.
                let lacks_the_writer =
                    |lane: &&[String]| plan.deep_members(container, lane).iter().all(|member| member.id != writer.id);
                starts.extend(container.lanes().into_iter().filter(lacks_the_writer).filter_map(<[String]>::first));
            }
        }
        let mut after = plan.flow_from(starts, |_| false);
        // With no items, a link back to an earlier step is one more try, which still needs its cursor.
        if !matches!(self.looping.repeat, Repeat::Over(_)) {
            let is_a_writer = |id: &String| writers.iter().any(|writer| writer.id == *id);
            let first_writer = self.looping.body.iter().position(is_a_writer).unwrap_or_default();
            after.retain(|id| !self.looping.body[..first_writer].iter().any(|earlier| earlier == id));
        }
        after
    }

    /// Whether the key's last value decides its next one, by way of other keys or of a choice.
    fn feeds_itself(&self, key: &str, early_readers: &[&'p Step], writers: &[&'p Step]) -> bool {
        let by_name = early_readers.iter().filter(|reader| reader.reads.keys.contains(key)).map(|reader| &reader.id);
        let dependents = self.plan.walk(by_name, |step| {
            let readers = step.output_key.as_ref().and_then(|key| self.readers_by_key.get(key.as_str()));
            let mut dependents = self.plan.staying_in_lane(step, step.choices());
            dependents.extend(readers.into_iter().flatten());
            dependents
        });
        writers.iter().any(|writer| dependents.contains(writer.id.as_str()))
    }
}

impl Step {
    /// Its `output_key`, and the keys that the engine writes for it.
    fn written_keys(&self) -> Vec<String> {
        let prefixes: &[&str] = match self.action {
            Action::IfElse { .. } => &["_if_decision_"],
            Action::Switch { .. } => &["_switch_decision_"],
            Action::Evaluator(_) => &["_routing_decision_", "_routing_reasoning_"],
            _ => &[],
        };
        let mut keys: Vec<_> = prefixes.iter().map(|prefix| format!("{prefix}{}", self.id)).collect();
        keys.extend(self.output_key.clone());
        if let Action::Human(_) = self.action {
            keys.push(HUMAN_RESPONSE.into());
        }
        keys
    }
}
