//! A workflow as it is drawn: steps, the arrows between them, and the lanes of loops and parallels.

use indexmap::IndexSet;
use synapse_base::limits::{CONTAINER_NESTING, LANE_STEPS};

use super::{Action, Program, Step};

#[derive(Default)]
pub struct Outline<'p> {
    /// The first is where it starts.
    pub nodes: Vec<Node<'p>>,
    pub arrows: Vec<Arrow>,
}

pub struct Node<'p> {
    pub step: &'p Step,
    pub lanes: Vec<Outline<'p>>,
}

/// Between positions in `nodes`.
pub struct Arrow {
    pub from: usize,
    pub to: usize,
    pub label: String,
    /// It is taken only when something goes wrong.
    pub is_detour: bool,
}

impl Step {
    /// Each link, with the words for when it is taken, and whether that is a mishap.
    fn labelled_links<'s>(&'s self, next: Option<&'s String>) -> Vec<(&'s String, &'s str, bool)> {
        let routes = |routes: &'s indexmap::IndexMap<String, Option<String>>| {
            routes.iter().map(|(label, to)| (to.as_ref(), label.as_str()))
        };
        let ways: Vec<_> = match &self.action {
            Action::IfElse { if_true, if_false, .. } => {
                vec![(if_true.as_ref().or(next), "yes"), (if_false.as_ref().or(next), "no")]
            }
            Action::Switch { cases, default, .. } if !cases.is_empty() => {
                routes(cases).chain([(default.as_ref(), "otherwise")]).collect()
            }
            Action::Switch { default, .. } => vec![(default.as_ref().or(next), "")],
            Action::Evaluator(evaluator) if !evaluator.routes.is_empty() => routes(&evaluator.routes).collect(),
            Action::End => Vec::new(),
            _ => vec![(next, if self.is_approval() { "approved" } else { "" }), (self.on_reject.as_ref(), "declined")],
        };
        let detours = [(&self.on_error, "fails"), (&self.on_deadline, "no answer"), (&self.on_exhausted, "too often")];
        let detours = detours.into_iter().filter_map(|(to, label)| Some((to.as_ref()?, label, true)));
        ways.into_iter().filter_map(|(to, label)| Some((to?, label, false))).chain(detours).collect()
    }
}

struct Tracer<'p> {
    plan: &'p Program,
    /// The loops and parallels around what is being traced.
    around: Vec<&'p Step>,
    drawn: IndexSet<&'p str>,
    room: usize,
}

impl Program {
    /// Steps that nothing leads to come last.
    pub fn outline(&self) -> Outline<'_> {
        let mut tracer = Tracer { plan: self, around: Vec::new(), drawn: IndexSet::new(), room: LANE_STEPS };
        let mut roots = vec![&self.entry];
        tracer.trace(&roots, &[]);
        let in_lanes: IndexSet<_> = self.steps().flat_map(Step::lanes).flatten().collect();
        roots.extend(self.steps.keys().filter(|id| !tracer.drawn.contains(id.as_str()) && !in_lanes.contains(id)));
        Tracer { room: LANE_STEPS, ..tracer }.trace(&roots, &[])
    }
}

impl<'p> Tracer<'p> {
    /// `listed` is a lane's list, which leads on by itself until a step chooses.
    fn trace(&mut self, roots: &[&'p String], listed: &'p [String]) -> Outline<'p> {
        let (steps, mut outline) = (&self.plan.steps, Outline::default());
        let mut ids: IndexSet<&String> = roots.iter().copied().filter(|id| steps.contains_key(*id)).collect();
        let chosen: Vec<_> = listed
            .iter()
            .filter_map(|id| steps.get(id))
            .flat_map(|step| step.choices().into_iter().chain(step.detours()))
            .collect();
        while let Some(step) = ids.get_index(outline.nodes.len()).map(|id| &steps[*id]) {
            let (from, position) = (outline.nodes.len(), listed.iter().position(|id| *id == step.id));
            let is_linked = position.is_none_or(|at| {
                listed[..=at].iter().filter_map(|id| steps.get(id)).any(|before| !before.choices().is_empty())
            });
            let following =
                position.and_then(|at| listed[at + 1..].iter().find(|id| !chosen.contains(id) || !is_linked));
            for (to, label, is_detour) in step.labelled_links(step.next.as_ref().filter(|_| is_linked).or(following)) {
                let leads_out = !listed.contains(to) && self.around.iter().any(|container| container.is_left_by(to));
                if steps.contains_key(to) && !leads_out {
                    outline.add_arrow(Arrow { from, to: ids.insert_full(to).0, label: label.into(), is_detour });
                }
            }
            self.drawn.insert(&step.id);
            outline.nodes.push(Node { step, lanes: self.lanes_of(step) });
        }
        outline
    }

    fn lanes_of(&mut self, step: &'p Step) -> Vec<Outline<'p>> {
        if self.room == 0 || self.around.len() == CONTAINER_NESTING {
            return Vec::new();
        }
        self.around.push(step);
        let lanes: Vec<_> =
            step.lanes().into_iter().map(|listed| self.trace(&Vec::from_iter(listed), listed)).collect();
        self.around.pop();
        self.room = self.room.saturating_sub(lanes.iter().map(|lane| lane.nodes.len()).sum());
        lanes.into_iter().filter(|lane| !lane.nodes.is_empty()).collect()
    }
}

impl Outline<'_> {
    /// Several routes to one step are one arrow.
    fn add_arrow(&mut self, arrow: Arrow) {
        match self
            .arrows
            .iter_mut()
            .rev()
            .take_while(|other| other.from == arrow.from)
            .find(|other| other.to == arrow.to)
        {
            Some(other) if other.label.is_empty() => {}
            Some(other) => other.label += &format!(", {}", arrow.label),
            None => self.arrows.push(arrow),
        }
    }
}
