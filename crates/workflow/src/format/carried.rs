//! What one pass of a loop hands to the next.
//!
//! A key that the body writes belongs to the pass that wrote it, so that one item never gets another item's value. But a
//! step that comes before the key's writer reads what an earlier pass left, as with a cursor. And every step reads a key
//! that is worked out from its own last value, as with a running total, or that is fetched once for all passes.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::flow::StepIds;
use super::{Action, Loop, Program, Repeat, Step};

pub(crate) const LAST_ERROR: &str = "last_error";
pub(crate) const HUMAN_RESPONSE: &str = "human_response";
/// With a step's id, each is a key in which the engine notes what that step chose.
pub(crate) const DECISION_PREFIXES: [&str; 4] =
    ["_if_decision_", "_switch_decision_", "_routing_decision_", "_routing_reasoning_"];

/// The keys that belong to one pass. Each has the ids of the steps that do see an earlier pass's value.
pub(crate) type PassKeys = BTreeMap<String, BTreeSet<String>>;

/// Fills in the loop's `pass_keys` and `cursor_writers`.
pub(super) fn add_to(looping: &mut Loop, plan: &Program, step: &Step) {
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
    let flow = plan.flow_from(looping.body.first(), |_| false);
    let body = Body { plan, step, looping, members, readers_by_key, flow };
    let mut keys = PassKeys::from([(LAST_ERROR.into(), BTreeSet::new())]);
    let mut cursor_writers = BTreeSet::new();
    for (key, writers) in writers_by_key {
        if body.is_a_cursor(&key, &writers) {
            cursor_writers.extend(writers.iter().map(|writer| writer.id.clone()));
        }
        if let Some(early_readers) = body.early_readers(&key, &writers) {
            keys.insert(key, early_readers);
        }
    }
    (looping.pass_keys, looping.cursor_writers) = (keys, cursor_writers);
}

struct Body<'p> {
    plan: &'p Program,
    step: &'p Step,
    looping: &'p Loop,
    members: Vec<&'p Step>,
    readers_by_key: HashMap<&'p str, Vec<&'p String>>,
    /// The steps that can run in a pass in which nothing fails.
    flow: StepIds<'p>,
}

impl<'p> Body<'p> {
    /// The steps that see an earlier pass's value of `key`. `None` if all of them do.
    fn early_readers(&self, key: &str, writers: &[&'p Step]) -> Option<BTreeSet<String>> {
        let names_it = |step: &Step| step.reads.keys.contains(key);
        // Nobody hands on the engine's own keys by chance, so only a reader by name counts for those.
        let reads_it = |step: &&Step| names_it(step) || (step.reads.any_key && !key.starts_with('_'));
        let readers: Vec<_> = self.members.iter().copied().filter(reads_it).collect();
        if readers.is_empty() {
            return Some(BTreeSet::new());
        }
        if key != HUMAN_RESPONSE && (self.adds_to_itself(key, writers) || self.is_fetched_once(writers)) {
            return None;
        }
        let after = self.steps_after(writers);
        let has_items = matches!(self.looping.repeat, Repeat::Over(_));
        let leads_to_a_writer = |reader: &Step| {
            let ahead = self.plan.steps_ahead(reader);
            writers.iter().any(|writer| ahead.contains(writer.id.as_str()))
        };
        let is_early = |reader: &&Step| {
            let id = reader.id.as_str();
            self.flow.contains(id) && !after.contains(id) && (!has_items || leads_to_a_writer(reader))
        };
        let early: Vec<_> = readers.iter().copied().filter(is_early).collect();
        let by_name = early.iter().copied().filter(|reader| names_it(reader));
        // After a link back, a reader may be after the writer too. A sum still is one, but a review is of one item.
        let listed_before =
            self.listed_before(writers).iter().filter_map(|id| self.plan.steps.get(id)).filter(|step| names_it(step));
        if self.feeds(by_name, writers, |_| true) || self.feeds(listed_before, writers, Step::computes) {
            return None;
        }
        Some(early.iter().map(|reader| reader.id.clone()).collect())
    }

    /// Whether a call is given the key, its next value comes from that call's reply, and a condition looks for its end.
    fn is_a_cursor(&self, key: &str, writers: &[&'p Step]) -> bool {
        let names_it = |step: &&Step| step.reads.keys.contains(key);
        let readers = || self.members.iter().copied().filter(names_it);
        !matches!(self.looping.repeat, Repeat::Over(_))
            && !writers.iter().any(names_it)
            && (names_it(&self.step) || readers().any(Step::decides))
            && self.feeds(readers().filter(|step| step.acts()), writers, |step| !step.decides())
    }

    /// Whether a writer reads the key, and is not just tidying what another step found in the same pass.
    fn adds_to_itself(&self, key: &str, writers: &[&'p Step]) -> bool {
        let (updaters, mut finders): (Vec<&Step>, Vec<_>) =
            writers.iter().partition(|step| step.reads.keys.contains(key));
        // Setting a total back to zero finds nothing.
        finders.retain(|step| !step.computes() || step.reads.any_key || !step.reads.keys.is_empty());
        let after_finding = self.steps_after(&finders);
        updaters.iter().any(|updater| !after_finding.contains(updater.id.as_str()))
    }

    /// Whether its only writer is a call that knows nothing of the item, and that the pass's number alone decides on.
    /// A token is fetched so, in the first pass.
    fn is_fetched_once(&self, writers: &[&'p Step]) -> bool {
        let [writer] = writers else { return false };
        let Loop { item_key, index_key, .. } = self.looping;
        let is_the_number = |key: &String| key == index_key || key == "_loop_current_iteration";
        let differs_by_pass = |key: &String| {
            key == item_key || is_the_number(key) || self.members.iter().any(|step| step.written_keys().contains(key))
        };
        let chooses_it_by_number = |step: &&Step| {
            step.choices().contains(&&writer.id)
                && !step.reads.keys.is_empty()
                && step.reads.keys.iter().all(is_the_number)
        };
        matches!(writer.action, Action::Tool { .. })
            && self.inner_containers_of(writer).next().is_none()
            && !writer.reads.keys.iter().any(differs_by_pass)
            && self.members.iter().any(chooses_it_by_number)
    }

    /// The steps of the body's list before the first of `writers`.
    fn listed_before(&self, writers: &[&Step]) -> &'p [String] {
        let is_a_writer = |id: &String| writers.iter().any(|writer| writer.id == *id);
        &self.looping.body[..self.looping.body.iter().position(is_a_writer).unwrap_or_default()]
    }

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
            let before = self.listed_before(writers);
            after.retain(|id| before.iter().all(|earlier| earlier != id));
        }
        after
    }

    /// Whether what `readers` do decides what a writer writes, by way of keys or choices of the steps that `count`.
    fn feeds(&self, readers: impl Iterator<Item = &'p Step>, writers: &[&Step], count: fn(&Step) -> bool) -> bool {
        let plan = self.plan;
        let dependents = plan.walk(readers.map(|reader| &reader.id), |step| {
            let mut dependents = Vec::new();
            if !count(step) {
                return dependents;
            }
            if !step.choices().is_empty() {
                let paths = plan.walk([&step.id], |step| plan.staying_in_lane(step, step.links()));
                dependents.extend(paths.into_iter().map(|id| &plan.steps[id].id));
            }
            let readers = step.output_key.as_ref().and_then(|key| self.readers_by_key.get(key.as_str()));
            dependents.extend(readers.into_iter().flatten());
            dependents
        });
        writers.iter().any(|writer| count(writer) && dependents.contains(writer.id.as_str()))
    }
}

impl Program {
    /// A None from such a step says that no page is left. Were the old value kept, the last page would be fetched again.
    pub(crate) fn writes_a_cursor(&self, step: &Step) -> bool {
        self.all_containers_of(step).iter().any(
            |container| matches!(&container.action, Action::Loop(looping) if looping.cursor_writers.contains(&step.id)),
        )
    }
}

impl Step {
    /// Whether its result follows from the state alone.
    pub(crate) fn computes(&self) -> bool {
        matches!(self.action, Action::Transform { .. } | Action::Print(_) | Action::Merge(_) | Action::ExtractJson)
    }

    /// Its `output_key`, and the keys that the engine writes for it.
    fn written_keys(&self) -> Vec<String> {
        let prefixes = if self.decides() { &DECISION_PREFIXES[..] } else { &[] };
        let mut keys: Vec<_> = prefixes.iter().map(|prefix| format!("{prefix}{}", self.id)).collect();
        keys.extend(self.output_key.clone());
        if let Action::Human(_) = self.action {
            keys.push(HUMAN_RESPONSE.into());
        }
        keys
    }
}
