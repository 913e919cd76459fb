//! What one pass of a loop hands to the next.
//!
//! A key that the body writes belongs to the pass that wrote it, so that one item never gets another item's value.
//! But a step that comes before the key's writer reads what an earlier pass left, as with a cursor. And every step
//! reads a key that is worked out from its own last value, as with a running total, or that is fetched once for all
//! passes.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::graph::StepIds;
use crate::format::program::Program;
use crate::format::steps::{Action, Loop, PassKeys, Step};
use crate::keys::{self, Decision, HUMAN_RESPONSE, LAST_ERROR, LOOP_ITERATION};

pub(super) struct Carried {
    pub(super) pass_keys: PassKeys,
    pub(super) cursor_writers: BTreeSet<String>,
    pub(super) totals: BTreeSet<String>,
    /// The keys that a step names in order to read what an earlier pass left.
    pub(super) handed_on: BTreeSet<String>,
}

pub(super) fn analyse(program: &Program, loop_step: &Step, looping: &Loop) -> Carried {
    let body = Body::new(program, loop_step, looping);
    let mut pass_keys = PassKeys::from([(LAST_ERROR.into(), BTreeSet::new())]);
    let mut cursor_writers = BTreeSet::new();
    let mut totals = BTreeSet::new();
    let mut handed_on = BTreeSet::new();
    for (key, writers) in body.writers_by_key() {
        if body.is_a_cursor(&key, &writers) {
            cursor_writers.extend(writers.iter().map(|writer| writer.id.clone()));
        }
        let seen_by = body.who_sees_earlier(&key, &writers);
        if body.is_handed_on(&key, &seen_by) {
            handed_on.insert(key.clone());
        }
        match seen_by {
            SeenBy::Everyone if writers.iter().any(|writer| writer.computes() && writer.reads.names(&key)) => {
                totals.insert(key);
            }
            SeenBy::Everyone => {}
            SeenBy::Only(readers) => {
                pass_keys.insert(key, readers);
            }
        }
    }
    Carried { pass_keys, cursor_writers, totals, handed_on }
}

impl Program {
    /// A `None` from such a step says that no page is left. If the old value were kept, the last page would be
    /// fetched again.
    pub(crate) fn writes_a_cursor(&self, step: &Step) -> bool {
        let mut loops = self.all_containers_of(step).into_iter().filter_map(Step::as_loop);
        loops.any(|looping| looping.cursor_writers.contains(&step.id))
    }
}

/// The steps that see the value which an earlier pass left in a key.
enum SeenBy {
    Everyone,
    Only(BTreeSet<String>),
}

struct Body<'p> {
    program: &'p Program,
    loop_step: &'p Step,
    looping: &'p Loop,
    members: Vec<&'p Step>,
    readers_by_key: HashMap<&'p str, Vec<&'p String>>,
    /// The steps that can run in a pass in which nothing fails.
    flow: StepIds<'p>,
}

impl<'p> Body<'p> {
    fn new(program: &'p Program, loop_step: &'p Step, looping: &'p Loop) -> Self {
        let members = program.deep_members(loop_step, &looping.body);
        let mut readers_by_key: HashMap<&str, Vec<_>> = HashMap::new();
        for member in &members {
            for key in &member.reads.keys {
                readers_by_key.entry(key).or_default().push(&member.id);
            }
        }
        let flow = program.flow_from(looping.body.first());
        Self { program, loop_step, looping, members, readers_by_key, flow }
    }

    fn writers_by_key(&self) -> BTreeMap<String, Vec<&'p Step>> {
        let mut writers: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for &member in &self.members {
            for key in written_keys(member) {
                writers.entry(key).or_default().push(member);
            }
        }
        writers
    }

    fn who_sees_earlier(&self, key: &str, writers: &[&'p Step]) -> SeenBy {
        let names_it = |step: &&Step| step.reads.names(key);
        // Nobody hands on the machine's own keys by chance, so only a reader by name counts for those.
        let reads_it = |step: &&Step| names_it(step) || (step.reads.any_key && !keys::is_internal(key));
        let readers: Vec<_> = self.members.iter().copied().filter(reads_it).collect();
        if readers.is_empty() {
            return SeenBy::Only(BTreeSet::new());
        }
        if key != HUMAN_RESPONSE && (self.adds_to_itself(key, writers) || self.is_fetched_once(writers)) {
            return SeenBy::Everyone;
        }
        let early_readers = self.those_before_writers(readers, writers);
        if self.feeds(early_readers.iter().copied().filter(names_it), writers, |_| true) {
            return SeenBy::Everyone;
        }
        // After a link back, a reader may be after the writer too. A sum is still carried, but a review is of one item.
        let listed_before = self.listed_before(writers).iter().filter_map(|id| self.program.steps.get(id));
        if self.feeds(listed_before.filter(names_it), writers, Step::computes) {
            return SeenBy::Everyone;
        }
        SeenBy::Only(early_readers.iter().map(|reader| reader.id.clone()).collect())
    }

    fn is_handed_on(&self, key: &str, seen_by: &SeenBy) -> bool {
        let is_read_early = match seen_by {
            SeenBy::Everyone => true,
            SeenBy::Only(readers) => readers.iter().any(|id| self.program.steps[id].reads.names(key)),
        };
        is_read_early && !self.is_set_first(key)
    }

    /// Whether each pass gives the key a new value before anything reads it, as when an inner loop's total starts at 0.
    fn is_set_first(&self, key: &str) -> bool {
        if self.looping.sets(key) {
            return true;
        }
        for step in self.looping.body.iter().filter_map(|id| self.program.steps.get(id)) {
            if step.reads.names(key) {
                return false;
            }
            if step.writes(key) {
                return true;
            }
            let inside = self.program.steps_inside(step);
            if step.has_choices() || inside.iter().any(|member| member.reads.names(key)) {
                return false;
            }
        }
        false
    }

    /// Keeps the readers that run in a pass before any of `writers` has.
    fn those_before_writers(&self, mut readers: Vec<&'p Step>, writers: &[&'p Step]) -> Vec<&'p Step> {
        let after_a_writer = self.steps_after(writers);
        readers.retain(|reader| self.flow.contains(reader.id.as_str()) && !after_a_writer.contains(reader.id.as_str()));
        if self.looping.is_for_each() {
            readers.retain(|reader| {
                let ahead = self.program.steps_ahead(reader);
                writers.iter().any(|writer| ahead.contains(writer.id.as_str()))
            });
        }
        readers
    }

    /// Whether a call is given the key, its next value comes from that call's reply, and a condition looks for its end.
    fn is_a_cursor(&self, key: &str, writers: &[&'p Step]) -> bool {
        if self.looping.is_for_each() || writers.iter().any(|writer| writer.reads.names(key)) {
            return false;
        }
        let readers = || self.members.iter().copied().filter(|step| step.reads.names(key));
        let is_tested = self.loop_step.reads.names(key) || readers().any(Step::decides);
        is_tested && self.feeds(readers().filter(|step| step.acts()), writers, |step| !step.decides())
    }

    /// Whether a writer reads the key, and is not just tidying what another step found in the same pass.
    fn adds_to_itself(&self, key: &str, writers: &[&'p Step]) -> bool {
        let (updaters, mut finders): (Vec<&Step>, Vec<_>) = writers.iter().partition(|step| step.reads.names(key));
        // A step that sets a total back to zero finds nothing.
        finders.retain(|step| !step.computes() || step.reads.any_key || !step.reads.keys.is_empty());
        let after_finding = self.steps_after(&finders);
        updaters.iter().any(|updater| !after_finding.contains(updater.id.as_str()))
    }

    /// Whether the only writer is a call that knows nothing of the item, and that the pass's number alone decides on.
    /// An access token is fetched in that way, in the first pass.
    fn is_fetched_once(&self, writers: &[&'p Step]) -> bool {
        let [writer] = writers else { return false };
        let is_pass_number = |key: &String| *key == self.looping.index_key || key == LOOP_ITERATION;
        let differs_by_pass = |key: &String| {
            *key == self.looping.item_key
                || is_pass_number(key)
                || self.members.iter().any(|step| written_keys(step).contains(key))
        };
        let chooses_it_by_number = |step: &&Step| {
            step.choices().contains(&&writer.id)
                && !step.reads.keys.is_empty()
                && step.reads.keys.iter().all(is_pass_number)
        };
        matches!(writer.action, Action::Tool(_))
            && self.inner_containers_of(writer).is_empty()
            && !writer.reads.keys.iter().any(differs_by_pass)
            && self.members.iter().any(chooses_it_by_number)
    }

    /// The steps of the body's list before the first of `writers`.
    fn listed_before(&self, writers: &[&Step]) -> &'p [String] {
        let first_writer = self.looping.body.iter().position(|id| writers.iter().any(|writer| writer.id == *id));
        &self.looping.body[..first_writer.unwrap_or_default()]
    }

    /// The loops and parallels between the body and `member`.
    fn inner_containers_of(&self, member: &Step) -> Vec<&'p Step> {
        let mut containers = self.program.all_containers_of(member);
        containers.retain(|container| container.id != self.loop_step.id && self.flow.contains(container.id.as_str()));
        containers
    }

    /// The steps that can run after one of `writers` in the same pass.
    fn steps_after(&self, writers: &[&'p Step]) -> StepIds<'p> {
        let program = self.program;
        let mut starts = Vec::new();
        for &writer in writers {
            starts.extend(program.steps_after(writer, writer.links()));
            for container in self.inner_containers_of(writer) {
                starts.extend(program.steps_after(container, container.links()));
                if container.is_loop() {
                    starts.push(&container.id);
                    continue;
                }
                // A branch that reads the key waits for the branch that writes it.
                for lane in container.lanes() {
                    if program.deep_members(container, lane).iter().all(|member| member.id != writer.id) {
                        starts.extend(lane.first());
                    }
                }
            }
        }
        let mut after = program.flow_from(starts);
        // Without items, a link back to an earlier step is one more try, which still needs its cursor.
        if !self.looping.is_for_each() {
            for earlier in self.listed_before(writers) {
                after.remove(earlier.as_str());
            }
        }
        after
    }

    /// Whether what `readers` do decides what a writer writes, through the keys or choices of the steps that `count`.
    fn feeds(&self, readers: impl Iterator<Item = &'p Step>, writers: &[&Step], counts: fn(&Step) -> bool) -> bool {
        let starts = readers.map(|reader| &reader.id);
        let dependents = self.program.walk(starts, |step| if counts(step) { self.dependents_of(step) } else { vec![] });
        writers.iter().any(|writer| counts(writer) && dependents.contains(writer.id.as_str()))
    }

    /// The steps that `step` may choose to run, and those that read its result.
    fn dependents_of(&self, step: &'p Step) -> Vec<&'p String> {
        let program = self.program;
        let mut dependents = Vec::new();
        if step.has_choices() {
            let on_its_paths = program.walk([&step.id], |step| program.staying_in_lane(step, step.links()));
            dependents.extend(on_its_paths.into_iter().map(|id| &program.steps[id].id));
        }
        if let Some(readers) = step.output_key.as_deref().and_then(|key| self.readers_by_key.get(key)) {
            dependents.extend(readers);
        }
        dependents
    }
}

/// The step's `output_key`, and the keys that the machine writes for it.
fn written_keys(step: &Step) -> Vec<String> {
    let mut keys = Vec::new();
    if step.decides() {
        keys.extend(Decision::ALL.map(|decision| decision.key_for(&step.id)));
    }
    keys.extend(step.output_key.clone());
    keys.extend(step.as_loop().and_then(Loop::errors_key).map(String::from));
    if step.is_human() {
        keys.push(HUMAN_RESPONSE.into());
    }
    keys
}
