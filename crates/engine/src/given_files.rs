//! The stored files that come into a run from outside. The commit that brings them makes them last as long as the run.

use synapse_base::Result;
use synapse_base::files::File;
use synapse_base::ids::RunId;
use synapse_base::json::Object;
use synapse_files::{claim, no_such_file};
use synapse_store::{Tx, WorkspaceId};
use synapse_workflow::machine::{Event, Programs};

use crate::cause::Cause;

#[derive(Default)]
pub(crate) struct GivenFiles {
    /// Someone is there to be told if one of these is gone.
    required: Vec<File>,
    /// If one of these is gone, the step that needs it says so.
    others: Vec<File>,
}

impl GivenFiles {
    pub(crate) fn in_inputs(inputs: &Object) -> Self {
        Self { required: inputs.values().flat_map(File::all_in).collect(), ..Self::default() }
    }

    pub(crate) fn in_events(events: &[Event], cause: &Cause) -> Self {
        let files = events.iter().flat_map(Event::given_files).collect();
        if matches!(cause, Cause::Caller(_)) {
            Self { required: files, ..Self::default() }
        } else {
            Self { others: files, ..Self::default() }
        }
    }

    /// A run keeps its versions, and so needs their files even when no live version names those any more.
    pub(crate) fn add_those_of(&mut self, programs: &Programs) {
        self.others.extend(programs.values().flat_map(|program| &program.files).cloned());
    }

    pub(crate) async fn claim(&self, tx: &Tx, workspace: &WorkspaceId, run_id: &RunId) -> Result<()> {
        for file in &self.required {
            if !Box::pin(claim(tx, workspace, run_id, &file.id)).await? {
                return Err(no_such_file(&file.name));
            }
        }
        for file in &self.others {
            Box::pin(claim(tx, workspace, run_id, &file.id)).await?;
        }
        Ok(())
    }
}
