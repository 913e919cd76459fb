//! Walks over a program's steps, and finds the steps that belong to a lane.

use std::collections::BTreeSet;

use crate::format::program::Program;
use crate::format::steps::Step;

pub(crate) type StepIds<'p> = BTreeSet<&'p str>;

impl Program {
    /// Returns `starts` and every step that can be reached from them. `onward` gives the steps after one step.
    pub(crate) fn walk<'p>(
        &'p self,
        starts: impl IntoIterator<Item = &'p String>,
        onward: impl Fn(&'p Step) -> Vec<&'p String>,
    ) -> StepIds<'p> {
        self.walk_from(starts.into_iter().collect(), &onward)
    }

    fn walk_from<'p>(
        &'p self,
        mut ahead: Vec<&'p String>,
        onward: &dyn Fn(&'p Step) -> Vec<&'p String>,
    ) -> StepIds<'p> {
        let mut seen = StepIds::new();
        while let Some(id) = ahead.pop() {
            if let Some(step) = self.steps.get(id)
                && seen.insert(&step.id)
            {
                ahead.extend(onward(step));
            }
        }
        seen
    }

    /// Returns the steps that links lead to from `starts`. A step for which `stops` holds is not entered.
    pub(crate) fn reach<'p>(
        &'p self,
        starts: impl IntoIterator<Item = &'p String>,
        stops: impl Fn(&str) -> bool,
    ) -> StepIds<'p> {
        let starts = starts.into_iter().filter(|id| !stops(id));
        self.walk(starts, |step| step.links().filter(|id| !stops(id)).collect())
    }

    /// The steps that a run can get to, by any link, detour or list.
    pub(crate) fn steps_in_use(&self) -> StepIds<'_> {
        self.walk([&self.entry], |step| step.named_steps().collect())
    }

    pub(crate) fn steps_with_ids(&self, ids: StepIds<'_>) -> Vec<&Step> {
        ids.into_iter().map(|id| &self.steps[id]).collect()
    }

    /// The steps that may run as part of `lane` itself: those listed, and those that a choice or a detour leads to.
    pub(crate) fn members<'p>(&'p self, container: &Step, lane: &'p [String]) -> Vec<&'p Step> {
        let listed_in =
            |inner: &Step| -> Vec<_> { self.layout.listed_in.get(&inner.id).into_iter().flatten().collect() };
        let outer_containers = self.steps_with_ids(self.walk(listed_in(container), listed_in));
        // A link to a loop or parallel further out, or to what follows that, leaves this lane too.
        let leaves_an_outer =
            |id: &String| outer_containers.iter().any(|outer| outer.is_left_by(id)) && !lane.contains(id);
        let stays = |id: &&String| !container.is_left_by(id) && !leaves_an_outer(id);

        let listed: Vec<_> = lane.iter().filter_map(|id| self.steps.get(id)).collect();
        let mut starts = Vec::new();
        for step in &listed {
            if step.has_choices() {
                starts.extend(step.links().filter(stays));
            }
            starts.extend(step.detours().filter(stays));
        }
        let mut ids = self.walk(starts, |step| step.links().chain(step.detours()).filter(stays).collect());
        ids.extend(listed.iter().map(|step| step.id.as_str()));
        self.steps_with_ids(ids)
    }

    /// The members of all lanes of `container`.
    pub(crate) fn members_of_all_lanes<'p>(&'p self, container: &'p Step) -> Vec<&'p Step> {
        container.lanes().into_iter().flat_map(|lane| self.members(container, lane)).collect()
    }

    /// The members of `lane`, and of the loops and parallels among them.
    pub(crate) fn deep_members<'p>(&'p self, container: &'p Step, lane: &'p [String]) -> Vec<&'p Step> {
        let ids_of = |steps: Vec<&'p Step>| -> Vec<_> { steps.into_iter().map(|step| &step.id).collect() };
        let direct = ids_of(self.members(container, lane));
        self.steps_with_ids(self.walk(direct, |step| ids_of(self.members_of_all_lanes(step))))
    }

    /// The steps that a loop or parallel runs, at any depth.
    pub fn steps_inside<'p>(&'p self, container: &'p Step) -> Vec<&'p Step> {
        container.lanes().into_iter().flat_map(|lane| self.deep_members(container, lane)).collect()
    }
}
