//! Which steps can follow which when nothing fails. Error routes and deadlines are no part of this flow.

use std::collections::{BTreeSet, HashMap};

use super::{Program, Step};

pub(crate) type StepIds<'p> = BTreeSet<&'p str>;

#[derive(Debug, Clone, Default)]
pub(super) struct Flow {
    /// The loops and parallels that run each step directly.
    containers: HashMap<String, Vec<String>>,
    /// Where the list of a loop or branch goes on after each of its steps.
    next_listed: HashMap<String, BTreeSet<String>>,
    /// For each step in a loop or branch, the steps that a link leaves it by.
    exits: HashMap<String, BTreeSet<String>>,
}

impl Flow {
    pub(super) fn add_to(plan: &mut Program) {
        let mut flow = Self::default();
        for container in plan.steps() {
            for lane in container.lanes() {
                for member in plan.members(container, lane) {
                    flow.containers.entry(member.id.clone()).or_default().push(container.id.clone());
                }
                flow.add_list(plan, container, lane);
            }
        }
        plan.flow = flow;
        let exits_of = |step: &Step| {
            let around = plan.all_containers_of(step);
            let leaves = |id: &&String| around.iter().any(|container| container.is_left_by(id));
            (step.id.clone(), step.links().chain(step.detours()).filter(leaves).cloned().collect())
        };
        plan.flow.exits = plan.steps().map(exits_of).collect();
    }

    fn add_list(&mut self, plan: &Program, container: &Step, lane: &[String]) {
        // The steps on a chooser's paths run only when a link leads to them. The list passes over them.
        let mut on_a_path = StepIds::new();
        for (position, id) in lane.iter().enumerate() {
            let Some(step) = plan.steps.get(id) else { continue };
            let mut paths = StepIds::new();
            if !step.choices().is_empty() {
                let ends_the_path =
                    |id: &str| container.is_left_by(id) || lane[..=position].iter().any(|own| own == id);
                paths = plan.reach(step.choices().into_iter().filter(|id| !ends_the_path(id)), ends_the_path);
                on_a_path.extend(&paths);
            }
            let later = &lane[position + 1..];
            let next = later.iter().find(|id| !on_a_path.contains(id.as_str()));
            for from in paths.into_iter().chain([id.as_str()]) {
                self.next_listed.entry(from.into()).or_default().extend(next.cloned());
            }
            // After a yes the list goes on, even to a step that a no leads to as well.
            if step.on_reject.is_some() {
                self.next_listed.entry(id.clone()).or_default().extend(later.first().cloned());
            }
        }
    }
}

impl Program {
    /// The loops and parallels that run `step` directly.
    pub(crate) fn containers_of<'p>(&'p self, step: &Step) -> impl Iterator<Item = &'p Step> + use<'p> {
        self.flow.containers.get(&step.id).into_iter().flatten().map(|id| &self.steps[id])
    }

    /// The loops and parallels that `step` is in, at any depth.
    pub(crate) fn all_containers_of<'p>(&'p self, step: &Step) -> Vec<&'p Step> {
        let outward = |inner: &Step| self.containers_of(inner).map(|container| &container.id).collect::<Vec<_>>();
        self.walk(outward(step), outward).into_iter().map(|id| &self.steps[id]).collect()
    }

    /// Those of `targets` that stay in the loop or branch that `step` is in.
    pub(super) fn staying_in_lane<'p>(
        &'p self,
        step: &Step,
        targets: impl IntoIterator<Item = &'p String>,
    ) -> Vec<&'p String> {
        let exits = self.flow.exits.get(&step.id);
        targets.into_iter().filter(|id| !exits.is_some_and(|exits| exits.contains(*id))).collect()
    }

    /// What can come straight after `step` by `links`, or else by the list that it is in.
    pub(super) fn steps_after<'p>(
        &'p self,
        step: &Step,
        links: impl IntoIterator<Item = &'p String>,
    ) -> Vec<&'p String> {
        let mut after = self.staying_in_lane(step, links);
        after.extend(self.flow.next_listed.get(&step.id).into_iter().flatten());
        after
    }

    /// The first steps inside `step`, and what can come straight after it.
    pub(super) fn steps_onward<'p>(&'p self, step: &'p Step) -> Vec<&'p String> {
        let mut onward = self.steps_after(step, step.links());
        onward.extend(step.lanes().into_iter().filter_map(<[String]>::first));
        onward
    }

    /// `starts` and all that can follow them, up to the steps for which `stops` holds. It leaves no loop or branch.
    pub(super) fn flow_from<'p>(
        &'p self,
        starts: impl IntoIterator<Item = &'p String>,
        stops: impl Fn(&Step) -> bool,
    ) -> StepIds<'p> {
        self.walk(starts, |step| if stops(step) { Vec::new() } else { self.steps_onward(step) })
    }

    /// `step`, the steps inside it, and all that can follow it to the end of the workflow.
    pub(crate) fn steps_ahead<'p>(&'p self, step: &'p Step) -> StepIds<'p> {
        let mut starts = vec![&step.id];
        for container in self.all_containers_of(step) {
            starts.extend(self.steps_after(container, container.links()));
        }
        self.flow_from(starts, |_| false)
    }

    /// The steps that a run can reach before it has finished `step`.
    fn reachable_without(&self, step: &Step) -> StepIds<'_> {
        self.walk([&self.entry], |other| match other.id == step.id {
            true => other.lanes().into_iter().filter_map(<[String]>::first).collect(),
            false => self.steps_onward(other),
        })
    }

    /// Whether a run can be at `step` on its way to `later`.
    pub(crate) fn comes_before(&self, step: &Step, later: &Step) -> bool {
        self.reachable_without(later).contains(step.id.as_str()) && self.steps_ahead(step).contains(later.id.as_str())
    }

    /// Whether a run gets to `step` only by finishing `earlier`.
    pub(crate) fn is_reached_only_by(&self, step: &Step, earlier: &Step) -> bool {
        let id = step.id.as_str();
        self.flow_from([&self.entry], |_| false).contains(id) && !self.reachable_without(earlier).contains(id)
    }

    /// Whether an error route can lead back into the flow, and so to a step that has run.
    pub(super) fn has_an_error_route_back(&self) -> bool {
        let handlers: Vec<_> = self.steps().filter_map(|step| step.on_error.as_ref()).collect();
        if handlers.is_empty() {
            return false;
        }
        let after_an_error = self.walk(handlers, |step| step.named_steps().collect());
        !after_an_error.is_disjoint(&self.flow_from([&self.entry], |_| false))
    }
}
