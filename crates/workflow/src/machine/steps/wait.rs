//! The `wait` step.

use synapse_base::Timestamp;

use crate::format::steps::{Sleep, read_time};
use crate::machine::burst::{Burst, StepResult};
use crate::machine::finish::Finish;
use crate::machine::state::{ThreadId, TimerPurpose};
use crate::template::Missing;

impl Burst<'_, '_> {
    pub(super) fn begin_wait(&mut self, id: ThreadId, sleep: &Sleep) -> StepResult {
        let until = self.end_of_sleep(id, sleep)?;
        if until <= self.context.now {
            return self.finish_wait(id, until);
        }
        self.sleep(id, TimerPurpose::WaitStep, until);
        Ok(())
    }

    /// A wait that was interrupted keeps the time that it had.
    fn end_of_sleep(&self, id: ThreadId, sleep: &Sleep) -> StepResult<Timestamp> {
        if let Some(until) = self.run.thread(id).until() {
            return Ok(until);
        }
        match sleep {
            Sleep::For(duration) => Ok(self.context.now.plus(*duration)),
            Sleep::Until(template) => read_time(&template.render(&self.view(id), Missing::AsWritten)?),
        }
    }

    pub(crate) fn finish_wait(&mut self, id: ThreadId, until: Timestamp) -> StepResult {
        self.finish(id, Finish::with(until.to_string()))
    }
}
