//! The three edits of a workflow's graph. After a refusal the document is of no use, and must not be saved.

use serde_json::{Value, json};
use synapse_base::json::{self, Object};
use synapse_base::words::{name_fault, quote};
use synapse_base::{Result, refuse};

use super::lanes::{Links, Opened, allow_the_visits_of};
use super::links::{self, LinkId, NEXT, routes_mut, set_or_remove, step_in, step_mut, target_of};
use crate::Program;
use crate::format::{Step, Way};

/// A document in which the lanes around one step have been opened.
struct Rewiring<'d> {
    document: &'d mut Object,
    /// This is the document as it was when they had been opened.
    program: Program,
    opened: Opened,
}

/// Puts `step` on `link`. It then leads where the link did, on each of its routes that has no step yet.
pub fn insert_step(document: &mut Object, link: &LinkId, mut step: Object) -> Result<()> {
    let mut rewiring = Rewiring::at(document, link)?;
    let id = step.get("id").map_or("", json::text).to_owned();
    if let Some(fault) = name_fault(&id) {
        refuse!(InvalidArguments, "The step's `id` {fault}.");
    }
    if rewiring.program.steps.contains_key(&id) {
        refuse!(NameTaken, "The workflow has a step {} already. Give the new one another `id`.", quote(&id));
    }
    if let Some(target) = target_of(&rewiring.program, link)? {
        lead_on_to(&mut step, &target);
    }
    let after = rewiring.program.steps.get_index_of(&link.from);
    if after.is_some() && !matches!(link.way, Way::Lane(_)) {
        allow_the_visits_of(step_mut(rewiring.document, &link.from), &mut step);
    }
    rewiring.steps_mut().insert(after.map_or(0, |position| position + 1), step.into());
    rewiring.set(link, Some(&id));
    rewiring.finish()
}

fn lead_on_to(step: &mut Object, target: &str) {
    let step_type = step.get("type").map_or("", json::text).to_owned();
    match routes_mut(step).filter(|routes| !routes.is_empty()) {
        Some(routes) => {
            for unset in routes.values_mut().filter(|to| to.is_null()) {
                *unset = target.into();
            }
            if step_type == "switch" {
                step.entry("switch_default_step_id").or_insert(target.into());
            }
        }
        None if step_type == "end" => {}
        None => set_or_remove(step, NEXT, Some(target)),
    }
}

/// Makes `link` lead to one of [`targets_for`] it, or to no step.
pub fn set_link(document: &mut Object, link: &LinkId, to: Option<&str>) -> Result<()> {
    let program = super::as_it_runs(document);
    if target_of(&program, link)?.as_deref() == to {
        return Ok(());
    }
    match to {
        None if link.way == Way::Start => refuse!(InvalidArguments, "A run must start somewhere. Choose a step."),
        Some(id) if targets_for(&program, link).iter().all(|step| step.id != id) => refuse!(
            InvalidArguments,
            "This link cannot lead to {}. A link stays within its own loop or branch, and does not lead to its own step.",
            quote(&step_in(&program, id)?.name)
        ),
        _ => {}
    }
    let mut rewiring = Rewiring::at(document, link)?;
    rewiring.set(link, to);
    rewiring.finish()
}

/// The steps of the link's own lane, or else of the top level, and those that nothing leads to.
pub fn targets_for<'p>(program: &'p Program, link: &LinkId) -> Vec<&'p Step> {
    let source = program.steps.get(&link.from);
    let mut around = source.map(|source| program.all_containers_of(source)).unwrap_or_default();
    let lane = match (source, &link.way) {
        (Some(container), Way::Lane(index)) => {
            around.push(container);
            Some(container.lanes().get(*index).map(|lane| program.members(container, lane)).unwrap_or_default())
        }
        (Some(source), _) => program.containers_of(source).next().and_then(|container| {
            let mut lanes = container.lanes().into_iter().map(|lane| program.members(container, lane));
            lanes.find(|members| members.iter().any(|member| member.id == source.id))
        }),
        (None, _) => None,
    };
    let reached = program.steps_in_use();
    let is_in_reach = |step: &&Step| {
        let is_in_no_lane = program.containers_of(step).next().is_none();
        let Some(members) = &lane else { return is_in_no_lane };
        let is_spare = is_in_no_lane && !reached.contains(step.id.as_str());
        let leads_out = around.iter().any(|outer| outer.is_left_by(&step.id));
        (is_spare && !leads_out) || members.iter().any(|member| member.id == step.id)
    };
    let would_spin = |step: &&Step| link.way == Way::Next && step.id == link.from;
    program.steps().filter(is_in_reach).filter(|step| !would_spin(step)).collect()
}

/// Removes a step, with the steps inside it. What led to it then leads where its `way` did, by default its first.
pub fn take_out_step(document: &mut Object, id: &str, way: Option<Way>) -> Result<()> {
    let mut rewiring = Rewiring::at(document, &LinkId::new(id, Way::Next))?;
    let program = rewiring.program.clone();
    let removed = step_in(&program, id)?;
    let heir = match way.or_else(|| removed.ways_out().into_iter().next().map(|link| link.way)) {
        Some(way) => target_of(&program, &LinkId::new(id, way))?.filter(|heir| heir != id),
        None => None,
    };
    for link in links_to(&program, id) {
        rewiring.set(&link, heir.as_deref());
    }
    rewiring.steps_mut().retain(|step| step["id"] != id);

    let inside = program.steps_inside(removed);
    if !inside.is_empty() {
        let (rest, _) = Program::compile(rewiring.document);
        let reached = rest.steps_in_use();
        let goes_too = |id: &str| !reached.contains(id) && inside.iter().any(|inner| inner.id == id);
        rewiring.steps_mut().retain(|step| !goes_too(json::text(&step["id"])));
    }
    rewiring.finish()
}

/// A link that leaves its lane by naming `id` is not among these. It is changed with the link of its container.
fn links_to(program: &Program, id: &str) -> Vec<LinkId> {
    let mut links = Vec::from_iter((program.entry == id).then(LinkId::start));
    for step in program.steps().filter(|step| step.id != id) {
        let starts = step.lanes().into_iter().enumerate().filter(|(_, lane)| lane.first().is_some_and(|it| it == id));
        links.extend(starts.map(|(index, _)| LinkId::new(&step.id, Way::Lane(index))));
        let mut ways = written_ways_to(step, id).peekable();
        if ways.peek().is_some() && !program.leaves_its_lane(step, id) {
            links.extend(ways.map(|way| LinkId::new(&step.id, way)));
        }
    }
    links
}

/// The ways of `step` whose own field names `id`. The link to the next step comes first, as others may fall back on it.
fn written_ways_to<'s>(step: &'s Step, id: &'s str) -> impl Iterator<Item = Way> + 's {
    let next = (step.next.as_deref() == Some(id)).then_some(Way::Next);
    let others = step.ways_out_before(None).into_iter().filter(move |link| link.to.is_some_and(|to| to == id));
    next.into_iter().chain(others.map(|link| link.way))
}

impl<'d> Rewiring<'d> {
    /// Opens the lanes that `link` is in.
    fn at(document: &'d mut Object, link: &LinkId) -> Result<Self> {
        let (mut program, _) = Program::compile(document);
        let mut opened = Opened::default();
        if link.way != Way::Start {
            let source = step_in(&program, &link.from)?;
            let containers: Vec<_> = match link.way {
                Way::Lane(_) => source.container().map(|_| source).into_iter().collect(),
                _ => program.containers_of(source).collect(),
            };
            for container in &containers {
                opened.open(document, &program, container)?;
            }
            if !containers.is_empty() {
                program = Program::compile(document).0;
            }
        }
        Ok(Self { document, program, opened })
    }

    fn set(&mut self, link: &LinkId, to: Option<&str>) {
        // A step may leave its lane by naming what follows the container. It names the container itself from now on.
        if link.way == Way::Next
            && let Some(container) = self.program.steps.get(&link.from)
            && let Some(old_next) = &container.next
        {
            for inner in self.program.steps_inside(container) {
                for way in written_ways_to(inner, old_next) {
                    links::write(self.document, &LinkId::new(&inner.id, way), Some(&container.id));
                }
            }
        }
        links::write(self.document, link, to);
    }

    fn steps_mut(&mut self) -> &mut Vec<Value> {
        self.document.entry("steps").or_insert(json!([])).as_array_mut().expect("a saved workflow's steps are a list")
    }

    fn finish(self) -> Result<()> {
        self.opened.list_again(self.document, Links::Drop)
    }
}
