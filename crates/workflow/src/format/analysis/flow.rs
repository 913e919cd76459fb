//! Which steps can follow which when nothing fails. Error routes and deadlines are no part of this flow.

use std::collections::{BTreeSet, HashMap};

use super::graph::StepIds;
use crate::format::program::Program;
use crate::format::steps::Step;

/// Fills in the rest of the program's layout, which the queries below rely on.
pub(crate) fn lay_out(program: &mut Program) {
    let mut containers: HashMap<_, Vec<_>> = HashMap::new();
    let mut next_listed = HashMap::new();
    for container in program.steps() {
        for lane in container.lanes() {
            for member in program.members(container, lane) {
                containers.entry(member.id.clone()).or_default().push(container.id.clone());
            }
            note_list_order(program, container, lane, &mut next_listed);
        }
    }
    program.layout.containers = containers;
    program.layout.next_listed = next_listed;
    program.layout.exits = program.steps().map(|step| (step.id.clone(), exits_of(program, step))).collect();
}

fn note_list_order(
    program: &Program,
    container: &Step,
    lane: &[String],
    next_listed: &mut HashMap<String, BTreeSet<String>>,
) {
    // The steps on the paths of a choice run only when a link leads to them. The list skips them.
    let mut on_any_path = StepIds::new();
    for (position, id) in lane.iter().enumerate() {
        let Some(step) = program.steps.get(id) else { continue };
        let (so_far, later) = lane.split_at(position + 1);
        let ends_the_path = |id: &str| container.is_left_by(id) || so_far.iter().any(|listed| listed == id);
        let on_own_paths = program.reach(step.choices(), ends_the_path);
        on_any_path.extend(&on_own_paths);
        if let Some(next) = later.iter().find(|id| !on_any_path.contains(id.as_str())) {
            for from in on_own_paths.into_iter().chain([id.as_str()]) {
                next_listed.entry(from.into()).or_default().insert(next.clone());
            }
        }
        // After a yes the list goes on, even to a step that a no leads to as well.
        if step.on_reject.is_some()
            && let Some(next) = later.first()
        {
            next_listed.entry(id.clone()).or_default().insert(next.clone());
        }
    }
}

fn exits_of(program: &Program, step: &Step) -> BTreeSet<String> {
    let containers = program.all_containers_of(step);
    let leaves = |id: &&String| containers.iter().any(|container| container.is_left_by(id));
    step.links().chain(step.detours()).filter(leaves).cloned().collect()
}

impl Program {
    /// The loops and parallels that run `step` directly.
    pub(crate) fn containers_of<'p>(&'p self, step: &Step) -> impl Iterator<Item = &'p Step> + use<'p> {
        self.layout.containers.get(&step.id).into_iter().flatten().map(|id| &self.steps[id])
    }

    /// The loops and parallels that `step` is in, at any depth.
    pub(crate) fn all_containers_of<'p>(&'p self, step: &Step) -> Vec<&'p Step> {
        let outward = |inner: &Step| -> Vec<_> { self.containers_of(inner).map(|container| &container.id).collect() };
        self.steps_with_ids(self.walk(outward(step), outward))
    }

    /// Whether `container` runs `step`, at any depth.
    pub(crate) fn is_inside(&self, step: &Step, container: &Step) -> bool {
        self.all_containers_of(step).iter().any(|around| around.id == container.id)
    }

    pub(crate) fn is_directly_inside(&self, step: &Step, container: &Step) -> bool {
        self.containers_of(step).any(|around| around.id == container.id)
    }

    /// Whether a link from `step` to `target` only ends its pass or its branch.
    pub(crate) fn leaves_its_lane(&self, step: &Step, target: &str) -> bool {
        self.all_containers_of(step).iter().any(|container| container.is_left_by(target))
    }

    /// Returns those of `targets` that stay in the loop or branch that `step` is in.
    pub(super) fn staying_in_lane<'p>(
        &'p self,
        step: &Step,
        targets: impl IntoIterator<Item = &'p String>,
    ) -> Vec<&'p String> {
        let exits = self.layout.exits.get(&step.id);
        targets.into_iter().filter(|id| exits.is_none_or(|exits| !exits.contains(*id))).collect()
    }

    /// What can come straight after `step`, by `links` or by the list that it is in.
    pub(crate) fn steps_after<'p>(
        &'p self,
        step: &Step,
        links: impl IntoIterator<Item = &'p String>,
    ) -> Vec<&'p String> {
        let mut after = self.staying_in_lane(step, links);
        after.extend(self.layout.next_listed.get(&step.id).into_iter().flatten());
        after
    }

    /// The first steps inside `step`, and what can come straight after it.
    pub(super) fn steps_onward<'p>(&'p self, step: &'p Step) -> Vec<&'p String> {
        let mut onward = self.steps_after(step, step.links());
        onward.extend(step.lane_starts());
        onward
    }

    /// Returns `starts` and all that can follow them. The flow does not leave a loop or branch.
    pub(super) fn flow_from<'p>(&'p self, starts: impl IntoIterator<Item = &'p String>) -> StepIds<'p> {
        self.walk(starts, |step| self.steps_onward(step))
    }

    /// Works as [`Self::flow_from`], but goes no further than a step for which `is_last` holds.
    pub(super) fn flow_until<'p>(&'p self, starts: Vec<&'p String>, is_last: impl Fn(&Step) -> bool) -> StepIds<'p> {
        self.walk(starts, |step| if is_last(step) { Vec::new() } else { self.steps_onward(step) })
    }

    /// Returns `step`, the steps inside it, and all that can follow it to the end of the workflow.
    pub(crate) fn steps_ahead<'p>(&'p self, step: &'p Step) -> StepIds<'p> {
        let mut starts = vec![&step.id];
        for container in self.all_containers_of(step) {
            starts.extend(self.steps_after(container, container.links()));
        }
        self.flow_from(starts)
    }

    /// The steps that a run can reach before it has finished `step`.
    fn reachable_without(&self, step: &Step) -> StepIds<'_> {
        self.walk(
            [&self.entry],
            |other| if other.id == step.id { other.lane_starts() } else { self.steps_onward(other) },
        )
    }

    /// Whether a run can be at `step` on its way to `later`.
    pub(crate) fn comes_before(&self, step: &Step, later: &Step) -> bool {
        self.reachable_without(later).contains(step.id.as_str()) && self.steps_ahead(step).contains(later.id.as_str())
    }

    /// Whether a run gets to `step` only by finishing `earlier`.
    pub(crate) fn is_reached_only_by(&self, step: &Step, earlier: &Step) -> bool {
        let id = step.id.as_str();
        self.flow_from([&self.entry]).contains(id) && !self.reachable_without(earlier).contains(id)
    }

    /// Whether an error route can lead back into the flow, and so to a step that has run.
    pub(crate) fn has_an_error_route_back(&self) -> bool {
        let handlers: Vec<_> = self.steps().filter_map(|step| step.on_error.as_ref()).collect();
        if handlers.is_empty() {
            return false;
        }
        let after_an_error = self.walk(handlers, |step| step.named_steps().collect());
        !after_an_error.is_disjoint(&self.flow_from([&self.entry]))
    }
}
