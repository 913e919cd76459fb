//! What another version of a workflow would do to the workflows and agents that run it.

use synapse_base::Result;
use synapse_base::words::{list, quote};
use synapse_store::WorkspaceId;
use synapse_workflow::Program;

use crate::compiled::Definitions;
use crate::references::{self, Kind, Named};
use crate::workflows::{self, Workflow};

/// Says which of them can run the live version, and could not run `candidate`.
pub async fn that_would_break(
    definitions: &Definitions,
    workspace: &WorkspaceId,
    workflow: &Workflow,
    candidate: &Program,
) -> Result<Vec<String>> {
    // Nothing can run a workflow that has no live version, so nothing can break.
    let Some(live_version) = workflow.live_version() else { return Ok(Vec::new()) };
    let db = &definitions.store;
    let live = definitions.program(workspace, &workflow.id, live_version).await?;
    let named = Named { kind: Kind::Workflow, id: &workflow.id, name: &workflow.name };
    let parents = references::workflows_using(db, workspace, named).await?;
    let mut reasons = Vec::new();

    if let Some(why) = candidate.why_it_cannot_be_a_child().filter(|_| live.why_it_cannot_be_a_child().is_none()) {
        let all = [parents.clone(), references::agents_using(db, workspace, named).await?].concat();
        if !all.is_empty() {
            reasons.push(format!("It is run by {}. {why}", list(all)));
        }
    }
    if candidate.name != workflow.name {
        let by_name = Named { id: &workflow.name, ..named };
        let mut all = references::workflows_using(db, workspace, by_name).await?;
        all.retain(|name| *name != workflow.name);
        all.extend(references::agents_using(db, workspace, by_name).await?);
        reasons.extend(all.iter().map(|name| {
            format!("{} runs it by the name that it would lose. Save that again, and it keeps the id.", quote(name))
        }));
    }
    for name in &parents {
        let Some(parent) = workflows::find(db, workspace, name).await? else { continue };
        let program = definitions.program(workspace, &parent.id, parent.version).await?;
        for step in program.steps() {
            let runs_it = step.child_workflow().is_some_and(|child| child == named.id || child == named.name);
            if !runs_it || !live.inputs_missing_from(step).is_empty() {
                continue;
            }
            let missing = candidate.inputs_missing_from(step);
            if !missing.is_empty() {
                reasons.push(format!(
                    "The step {} of {} does not give it {}. Add that to the step's `inputs`, or give the input a \
                     `default`.",
                    quote(&step.id),
                    quote(name),
                    list(missing)
                ));
            }
        }
    }
    Ok(reasons)
}
