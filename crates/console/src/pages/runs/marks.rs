//! What a run has done, as marks on the graph of its workflow.

use std::collections::{HashMap, HashSet};

use synapse_operations::catalog::runs::{RunResult, StepResult};

use super::history::{self, History};
use crate::graph::{Graph, Mark, StepLink};

/// The first entry of each step has an id that starts with this, and the graph links to it.
pub(super) const ANCHOR_PREFIX: &str = "step-";

/// The graph has neither the steps of a child workflow nor the calls of an agent.
pub(super) fn is_on_the_graph(record: &StepResult) -> bool {
    record.workflow.is_none() && !record.is_agents_call() && !record.is_a_repair()
}

/// Marks each step by its latest record, and each arrow that the run took.
pub(super) fn graph(history: &History, latest: &History, run: &RunResult) -> Graph {
    let mut marks = HashMap::new();
    let mut taken = HashSet::new();
    let mut visits_by_step: HashMap<_, Visits> = HashMap::new();
    // Each pass of a loop and each branch of a parallel has a path of its own.
    let mut last_step_by_path = HashMap::new();
    for record in history.records().chain(latest.records()).filter(|record| is_on_the_graph(record)) {
        let step_id = &record.step_id;
        let visits = visits_by_step.entry(step_id).or_default();
        visits.all += 1;
        visits.without_a_yes += u32::from(record.was_declined() || record.has_timed_out());
        marks.insert(step_id.clone(), mark(record, history.is_up_to_date.then_some(*visits), run));
        if let Some(previous) = last_step_by_path.insert(&record.within, step_id) {
            taken.insert(StepLink { from: previous.clone(), to: step_id.clone() });
        }
    }
    Graph { link_prefix: Some(format!("#{ANCHOR_PREFIX}")), marks, taken: Some(taken) }
}

/// How often a step has run.
#[derive(Clone, Copy, Default)]
struct Visits {
    all: u32,
    without_a_yes: u32,
}

/// In a very long history, `visits` is not known.
fn mark(record: &StepResult, visits: Option<Visits>, run: &RunResult) -> Mark {
    let mark = |status, note: &str| Mark { status, note: note.into() };
    if !record.has_ended() {
        let is_asking = run.questions.iter().any(|question| question.step_id == record.step_id);
        let awaits_an_event = run.waiting_for.iter().any(|awaited| awaited.step_id == record.step_id);
        return if is_asking || awaits_an_event { mark("paused", "waiting") } else { mark("running", "running") };
    }
    match (visits, history::setback(record)) {
        // The last pass of a loop does not speak for the others.
        (Some(Visits { all: all @ 2.., without_a_yes: noes @ 1.. }), _) if record.error.is_none() => {
            mark("declined", &format!("{noes} of {all} declined or late"))
        }
        (_, Some(setback)) => mark(setback, &setback.replace('_', " ")),
        (Some(Visits { all: all @ 2.., .. }), None) => mark("completed", &format!("{all} times")),
        (_, None) => mark("completed", "done"),
    }
}
