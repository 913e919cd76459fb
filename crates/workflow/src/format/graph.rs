//! What can only be known from all steps together: links, the steps inside loops and branches, and who reads what.

use std::collections::{BTreeSet, HashMap};

use synapse_base::limits::{CONTAINER_NESTING, LANE_STEPS, LOOP_NESTING};
use synapse_base::words::{list, quote, suggest};

use super::flow::Flow;
use super::{Action, Findings, Program, Step, approvals, carried, shown, warnings};
use crate::Reads;

pub(super) fn link_and_check(plan: &mut Program, findings: &mut Findings) {
    check_links(plan, findings);
    check_input_names(plan, findings);
    if extend_and_count_lanes(plan).is_none() {
        return findings.fault(format!(
            "The workflow's loops and branches hold over {LANE_STEPS} steps, counting each as often as it is in one. \
             Move some to a child workflow."
        ));
    }
    plan.listed_in = listed_in(plan);
    let mut nesting = HashMap::new();
    if let Some(fault) = plan.steps().find_map(|step| nesting_of(plan, step, 0, &mut nesting).err()) {
        return findings.fault(fault);
    }
    check_listed_detours(plan, findings);
    Flow::add_to(plan);
    plan.may_rewind = plan.has_an_error_route_back();
    for position in 0..plan.steps.len() {
        let action = linked(plan, &plan.steps[position], findings);
        if let Some(action) = action {
            plan.steps[position].action = action;
        }
    }
    if findings.faults.is_empty() {
        approvals::check(plan, findings);
        warnings::add(plan, findings);
    }
    shown::fill_blank_approvals(plan);
}

impl Program {
    /// The steps that links lead to from `starts`, not passing a step for which `stops` holds.
    pub(crate) fn reach<'p>(
        &'p self,
        starts: impl IntoIterator<Item = &'p String>,
        stops: impl Fn(&str) -> bool,
    ) -> BTreeSet<&'p str> {
        self.walk(starts, |step| step.links().filter(|id| !stops(id)).collect())
    }

    pub(super) fn walk<'p>(
        &'p self,
        starts: impl IntoIterator<Item = &'p String>,
        onward: impl Fn(&'p Step) -> Vec<&'p String>,
    ) -> BTreeSet<&'p str> {
        let mut seen = BTreeSet::new();
        let mut ahead: Vec<_> = starts.into_iter().collect();
        while let Some(id) = ahead.pop() {
            if let Some(step) = self.steps.get(id).filter(|step| seen.insert(step.id.as_str())) {
                ahead.extend(onward(step));
            }
        }
        seen
    }

    /// The steps that may run as part of `lane` itself: those listed, and those that a choice or a detour leads to.
    pub(crate) fn members<'p>(&'p self, container: &Step, lane: &'p [String]) -> Vec<&'p Step> {
        // A link to a loop or parallel further out, or to what follows that, leaves this lane too.
        let outward =
            |inner: &Step| -> Vec<&'p String> { self.listed_in.get(&inner.id).into_iter().flatten().collect() };
        let around = self.walk(outward(container), outward);
        let leaves_an_outer = |id: &str| {
            around.iter().any(|outer| self.steps[*outer].is_left_by(id)) && lane.iter().all(|listed| listed != id)
        };
        let leaves = |id: &str| container.is_left_by(id) || leaves_an_outer(id);
        let listed = || lane.iter().filter_map(|id| self.steps.get(id));
        let choosers = listed().filter(|step| !step.choices().is_empty());
        let starts = choosers.flat_map(Step::links).chain(listed().flat_map(Step::detours)).filter(|id| !leaves(id));
        let mut ids = self.walk(starts, |step| step.links().chain(step.detours()).filter(|id| !leaves(id)).collect());
        ids.extend(listed().map(|step| step.id.as_str()));
        ids.into_iter().map(|id| &self.steps[id]).collect()
    }

    /// The members of `lane`, and of the loops and parallels among them.
    pub(super) fn deep_members<'p>(&'p self, container: &'p Step, lane: &'p [String]) -> Vec<&'p Step> {
        let ids_in = |owner: &Step, lane| self.members(owner, lane).into_iter().map(|step| &step.id);
        let nested = |step: &'p Step| step.lanes().into_iter().flat_map(|lane| ids_in(step, lane)).collect();
        self.walk(ids_in(container, lane), nested).into_iter().map(|id| &self.steps[id]).collect()
    }
}

fn listed_in(plan: &Program) -> HashMap<String, Vec<String>> {
    let mut containers: HashMap<_, Vec<_>> = HashMap::new();
    for container in plan.steps() {
        for id in container.lanes().into_iter().flatten() {
            containers.entry(id.clone()).or_default().push(container.id.clone());
        }
    }
    containers
}

fn check_links(plan: &Program, findings: &mut Findings) {
    let mut check = |place: String, ids: BTreeSet<&String>| {
        let missing: Vec<_> = ids.into_iter().filter(|id| !plan.steps.contains_key(*id)).collect();
        if let Some(first) = missing.first() {
            let hint = suggest(first, plan.steps.keys().map(String::as_str));
            findings.block(format!(
                "{place} leads to {}, which is not a step.{hint} Add it, or change the link.",
                list(&missing)
            ));
        }
    };
    for step in plan.steps() {
        check(format!("Step {}", quote(&step.id)), step.named_steps().collect());
    }
    if plan.steps.is_empty() {
        findings.block("The workflow has no steps. Add some with add_steps.".into());
    } else {
        check("`entry_step_id`".into(), [&plan.entry].into());
    }
}

/// A listed step runs in every pass, so a handler that is listed would also run when nothing went wrong.
fn check_listed_detours(plan: &Program, findings: &mut Findings) {
    for (container, lane) in plan.steps().flat_map(|step| step.lanes().into_iter().map(move |lane| (step, lane))) {
        let members = plan.members(container, lane);
        let linked: BTreeSet<_> = members.iter().flat_map(|member| member.links()).collect();
        for member in &members {
            let later = lane.iter().position(|id| *id == member.id).map_or(&[][..], |at| &lane[at + 1..]);
            for target in member.detours().filter(|id| later.contains(id) && !linked.contains(id)) {
                let (id, target, container) = (quote(&member.id), quote(target), quote(&container.id));
                findings.block(format!(
                    "Step {id}: {container} lists {target}, so that would run even when all goes well. Take it, and \
                     what follows only from it, out of the list; or, if it should run either way, link to it with \
                     `next_step_id`."
                ));
            }
        }
    }
}

/// Model APIs refuse a whole tool list over one argument name outside this set.
fn check_input_names(plan: &Program, findings: &mut Findings) {
    for (key, _) in plan.inputs().filter(|(key, _)| plan.offer_to_mcp && !super::is_argument_name(key)) {
        findings.fault(format!(
            "`state_schema` key {}: an input of an offered workflow has at most 64 of a-z, A-Z, 0-9, `_`, `-` and `.`. \
             Rename it, or turn `offer_to_mcp` off.",
            quote(key)
        ));
    }
}

/// `None` past the limit, which keeps the other checks quick.
fn extend_and_count_lanes(plan: &mut Program) -> Option<()> {
    let mut room = LANE_STEPS;
    for position in 0..plan.steps.len() {
        let step = &plan.steps[position];
        let mut action = step.action.clone();
        let lanes: Vec<_> = match &mut action {
            Action::Loop(looping) => vec![&mut looping.body],
            Action::Parallel(branches) => branches.iter_mut().map(|branch| &mut branch.steps).collect(),
            _ => continue,
        };
        for lane in lanes {
            if lane.len() == 1 && matches!(step.action, Action::Parallel(_)) {
                extend_lone_branch(plan, step, lane);
            }
            room = room.checked_sub(lane.len().max(plan.members(step, lane).len()))?;
        }
        plan.steps[position].action = action;
    }
    Some(())
}

/// A branch of one id goes on along `next_step_id`, up to the join or the first step that chooses.
fn extend_lone_branch(plan: &Program, parallel: &Step, branch: &mut Vec<String>) {
    while let Some(last) = branch.last().and_then(|id| plan.steps.get(id))
        && let Some(next) = last.next.as_ref().filter(|_| last.choices().is_empty())
        && !parallel.is_left_by(next)
        && !branch.contains(next)
    {
        branch.push(next.clone());
    }
}

/// How many containers, and how many loops, nest in `step` and below.
fn nesting_of<'p>(
    plan: &'p Program,
    step: &'p Step,
    depth: usize,
    known: &mut HashMap<&'p str, (usize, usize)>,
) -> Result<(usize, usize), String> {
    let lanes = step.lanes();
    if lanes.is_empty() {
        return Ok((0, 0));
    }
    if let Some(nesting) = known.get(step.id.as_str()) {
        return Ok(*nesting);
    }
    let (mut containers, mut loops) = (0, 0);
    if depth < CONTAINER_NESTING {
        for member in lanes.into_iter().flatten().filter_map(|id| plan.steps.get(id)) {
            let below = nesting_of(plan, member, depth + 1, known)?;
            (containers, loops) = (containers.max(below.0), loops.max(below.1));
        }
    }
    let nesting = (containers + 1, loops + usize::from(matches!(step.action, Action::Loop(_))));
    if depth + nesting.0 > CONTAINER_NESTING || nesting.1 > LOOP_NESTING {
        return Err(format!(
            "Step {}: it contains itself, or nests past the limit of {LOOP_NESTING} loops or {CONTAINER_NESTING} loops \
             and parallels. Move the inner part to a child workflow.",
            quote(&step.id)
        ));
    }
    known.insert(&step.id, nesting);
    Ok(nesting)
}

/// The action of a loop or parallel, completed with what its members read and write.
fn linked(plan: &Program, step: &Step, findings: &mut Findings) -> Option<Action> {
    match step.action.clone() {
        Action::Loop(mut looping) => {
            let members = plan.members(step, step.lanes()[0]);
            looping.collected_keys = members.iter().filter_map(|member| member.output_key.clone()).collect();
            carried::add_to(&mut looping, plan, step);
            Some(Action::Loop(looping))
        }
        Action::Parallel(mut branches) => {
            let mut writers = HashMap::new();
            let mut shared = BTreeSet::new();
            let mut reads = vec![Reads::default(); branches.len()];
            for (index, lane) in step.lanes().into_iter().enumerate() {
                for member in plan.deep_members(step, lane) {
                    reads[index].add(&member.reads);
                    let key = member.output_key.as_ref();
                    shared.extend(key.filter(|key| *writers.entry(*key).or_insert(index) != index));
                }
            }
            if !shared.is_empty() {
                let (id, keys) = (quote(&step.id), list(shared));
                findings.block(format!("Step {id}: two branches write {keys}. Give each its own `output_key`; if they meet at a step, make that this step's `next_step_id`."));
            }
            for (index, (branch, reads)) in branches.iter_mut().zip(reads).enumerate() {
                let after: BTreeSet<_> = reads.keys.iter().filter_map(|key| writers.get(key).copied()).collect();
                branch.after = after.into_iter().filter(|writer| *writer != index).collect();
                branch.reads_any_key = reads.any_key;
            }
            Some(Action::Parallel(branches))
        }
        _ => None,
    }
}
