//! Takes up a stopped run on newer definitions, or with corrected values.
//!
//! `fit` moves each thread into the new programs, or says why it cannot, and `repeats` refuses what would do finished
//! work again. `patch` corrects the state. `approvals` sees to it that no write goes out on a yes that was given for
//! something else.

mod approvals;
mod fit;
mod patch;
mod repeats;

use serde_json::json;
use synapse_base::{Code, Error, Result};

use super::burst::Burst;
use super::context::Context;
use super::protocol::{Record, Repair};

impl<'c> Burst<'_, 'c> {
    pub(super) fn repair(&mut self, repair: Repair) -> Result<()> {
        self.ensure_has_stopped()?;
        // A refusal can come halfway, so the work is done on a copy.
        let mut repaired = self.run.clone();
        let earlier = match &repair.earlier {
            Some((programs, resources)) => Context { programs, resources, ..self.context },
            None => self.context,
        };
        let record = Burst::new(&mut repaired, self.context).take_up(earlier, &repair)?;
        *self.run = repaired;
        self.outcome.records.push(record);
        self.retry()
    }

    fn take_up(&mut self, earlier: Context<'c>, repair: &Repair) -> Result<Record> {
        let does_not_fit = |why| {
            let message = format!(
                "The new version does not fit where the run stands, so nothing was changed. {why} Change that in the \
                 workflow, or start a new run."
            );
            Error::new(Code::NotRunnable, message)
        };
        self.move_threads(earlier).map_err(does_not_fit)?;
        let corrections = self.patch_state(earlier, &repair.state_patch)?;
        self.add_new_inputs(earlier)?;
        let stale = self.take_back_stale_approvals(earlier, repair).map_err(does_not_fit)?;
        let changes = json!({"new_versions": repair.new_versions, "state": corrections});
        let record = Record {
            step_id: Record::REPAIR.into(),
            step_name: "Repair".into(),
            step_type: Record::REPAIR.into(),
            started_at: self.context.now,
            ended_at: self.context.now,
            answered_by: Some(repair.by.clone()),
            warning: stale.map(|why| format!("{why} So a person is asked before such a write is sent.")),
            ..Record::default()
        };
        Ok(record.with_output(Some(changes)))
    }
}
