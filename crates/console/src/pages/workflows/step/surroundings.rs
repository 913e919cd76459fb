//! What a step's settings can refer to: the values before it, in the shapes that the latest runs have shown.

use synapse_base::Result;
use synapse_base::json::Object;
use synapse_base::words::as_a_label;
use synapse_operations::FollowFrom;
use synapse_operations::catalog::runs::{GET_RUN, GetRun};
use synapse_workflow::Program;
use synapse_workflow::editing::{self, Available, Origin, Samples};
use synapse_workflow::format::Way;

use crate::editor::Pickable;
use crate::page::Page;
use crate::pages::runs;
use crate::pages::runs::history::History;
use crate::ui::Choice;

/// A trial of one step is a run too, so it takes several to have seen every step.
const RUNS_SAMPLED: u32 = 8;
/// The state of a run with a longer history may be very large, and is not read.
const RECORDS_SAMPLED: usize = 200;

pub(super) struct Surroundings {
    pub(super) step_id: String,
    pub(super) is_new: bool,
    /// The step that follows it, unless it chooses.
    pub(super) next: Option<String>,
    pub(super) values: Vec<Pickable>,
    /// Those of the values that are whole keys of the state.
    pub(super) keys: Vec<Choice>,
    pub(super) samples: Samples,
}

impl Surroundings {
    pub(super) async fn of(
        page: &Page,
        workflow_id: &str,
        document: &Object,
        program: &Program,
        step_id: &str,
    ) -> Result<Self> {
        let samples = samples(page, workflow_id).await?;
        let available = editing::values_at(document, step_id, &samples);
        let keys = available.iter().filter(|value| value.path.len() == 1);
        let ways = program.step(step_id).map(|step| step.ways_out()).unwrap_or_default();
        let next = ways.into_iter().find(|link| matches!(link.way, Way::Next | Way::Otherwise));
        Ok(Self {
            step_id: step_id.into(),
            is_new: false,
            next: next.and_then(|link| link.to.cloned()),
            keys: keys.map(|value| Choice::new(&value.path[0], &label(value))).collect(),
            values: Pickable::listed(available.iter().map(pickable)),
            samples,
        })
    }
}

async fn samples(page: &Page, workflow_id: &str) -> Result<Samples> {
    let mut samples = Samples::default();
    for run in runs::list::latest(page, workflow_id, RUNS_SAMPLED).await? {
        let history = History::read_part(page, &run.run_id, FollowFrom::Start, RECORDS_SAMPLED).await?;
        let is_short = history.is_up_to_date;
        let details = page.call(&GET_RUN, GetRun { include_steps: is_short, ..GetRun::new(run.run_id) }).await?;
        let mut state = details.state.unwrap_or_default();
        let writes = details.run.writes.unwrap_or_default();
        for record in history.ended.into_iter().filter(|record| record.workflow.is_none() && !record.is_agents_call()) {
            // A write that a dry run did not send has no real result.
            if writes.iter().any(|write| write.step_id == record.step_id) {
                state.retain(|key, _| Some(key) != record.output_key.as_ref());
            } else if let Some(output) = record.output.filter(|_| record.output_cut_from_bytes.is_none()) {
                samples.results.entry(record.step_id).or_insert(output);
            }
        }
        for (key, value) in state.into_iter().filter(|(_, value)| *value != "") {
            samples.state.entry(key).or_insert(value);
        }
    }
    Ok(samples)
}

/// Such as "Order › customer › email".
fn label(value: &Available) -> String {
    let key = &value.path[0];
    let whole = match &value.origin {
        Origin::Message => "The message".into(),
        Origin::Error => "The error".into(),
        Origin::Loop(_) if key == "loop_item" => "The item".into(),
        Origin::Loop(_) if key == "loop_index" => "The pass's number, from 0".into(),
        Origin::Input | Origin::Loop(_) | Origin::Step(_) => as_a_label(key),
    };
    value.path[1..].iter().fold(whole, |label, part| format!("{label} › {part}"))
}

fn pickable(value: &Available) -> Pickable {
    let group = match &value.origin {
        Origin::Message | Origin::Input => "From the start of the run".into(),
        Origin::Error => "From a step that failed".into(),
        Origin::Step(name) | Origin::Loop(name) => format!("From {name}"),
    };
    Pickable { group, label: label(value), expression: value.expression(), type_name: value.type_name.clone() }
}
