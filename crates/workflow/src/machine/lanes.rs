//! Which step comes next in a loop's body or in a branch.
//!
//! A lane runs its list in order until a step chooses. Then it follows links while there are any. After that it goes
//! back to the list, and skips the paths that were not taken.

use super::exit::Exit;
use super::state::{Barrier, Lane};
use crate::Program;
use crate::format::{Action, Step};

/// A lane that is leaving `step` by `exit`.
pub(super) struct LaneMove<'a> {
    pub(super) program: &'a Program,
    /// The loops and parallels that the lane is in, innermost first.
    pub(super) containers: Vec<&'a Step>,
    pub(super) listed: &'a [String],
    pub(super) lane: &'a mut Lane,
    pub(super) step: &'a Step,
    pub(super) exit: &'a Exit,
}

impl LaneMove<'_> {
    /// Updates the lane, and returns `None` if its work is over.
    pub(super) fn next_step(mut self) -> Option<String> {
        let target = self.exit.target(self.step);
        match self.exit {
            Exit::Stop => return None,
            Exit::End if self.lane.linked => return None,
            Exit::Refused(_) | Exit::Detour(_, Some(_)) => self.set_barrier(),
            Exit::Next | Exit::To(_) if self.step.is_approval() => self.lift_barrier(target),
            Exit::Next | Exit::To(_) | Exit::Detour(_, None) | Exit::End => {}
        }
        if self.step.has_choices() {
            self.skip_paths_not_taken(target);
            self.start_following_links();
        }
        if self.exit.is_detour() {
            self.lane.on_detour = true;
            self.start_following_links();
        }
        match target {
            Some(target) if self.lane.linked => self.follow_link(target),
            _ if self.lane.on_detour => None,
            _ => self.go_down_the_list(),
        }
    }

    fn position_of(&self, id: &str) -> Option<usize> {
        self.listed.iter().position(|listed| listed == id)
    }

    /// A link to a loop or parallel that this lane is in, or to what follows one, leads out of the lane.
    fn leads_out(&self, id: &str) -> bool {
        self.position_of(id).is_none() && self.containers.iter().any(|container| container.is_left_by(id))
    }

    fn set_barrier(&mut self) {
        let barrier = Barrier { step: self.step.id.clone(), position: self.lane.position };
        self.lane.barrier.get_or_insert(barrier);
    }

    /// A yes to another question, such as "discard it?", lifts a refusal only by linking back into the list.
    fn lift_barrier(&mut self, target: Option<&String>) {
        let links_into_the_list = target.is_some_and(|id| self.listed.contains(id));
        self.lane.barrier.take_if(|barrier| barrier.step == self.step.id || links_into_the_list);
    }

    fn start_following_links(&mut self) {
        self.lane.linked = true;
        self.lane.chosen_at = self.lane.position;
    }

    fn skip_paths_not_taken(&mut self, target: Option<&String>) {
        let mut choices = self.step.choices();
        if let Action::IfElse(if_else) = &self.step.action
            && if_else.falls_through()
        {
            choices.extend(&self.step.next);
        }
        let ends_a_path = |id: &str| id == self.step.id || self.leads_out(id);
        let on_any_path = self.program.reach(choices, ends_a_path);
        let on_the_taken_path = self.program.reach(target, ends_a_path);
        self.lane.skipped.extend(on_any_path.into_iter().map(String::from));
        self.lane.skipped.retain(|id| !on_the_taken_path.contains(id.as_str()));
    }

    fn follow_link(&mut self, target: &str) -> Option<String> {
        if let Some(position) = self.position_of(target) {
            self.lane.on_detour = false;
            // A plain link back to a step since the last choice runs that step, but does not rewind the list.
            let starts_a_new_round = position <= self.lane.chosen_at;
            if self.step.has_choices() || starts_a_new_round || position > self.lane.position {
                self.lane.position = position;
            }
        }
        if self.leads_out(target) { None } else { Some(target.to_owned()) }
    }

    fn go_down_the_list(&mut self) -> Option<String> {
        let end = self.lane.barrier.as_ref().map_or(self.listed.len(), |barrier| barrier.position + 1);
        let mut ahead = self.listed.iter().enumerate().take(end).skip(self.lane.position + 1);
        let (position, next) = ahead.find(|(_, id)| !self.lane.skipped.contains(*id))?;
        self.lane.position = position;
        self.lane.linked = false;
        Some(next.clone())
    }
}
