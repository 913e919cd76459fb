//! The `transform` step, which has the sandbox run Python.

use serde_json::Value;
use synapse_base::json;

use crate::format::Action;
use crate::machine::burst::{Burst, StepResult};
use crate::machine::finish::Finish;
use crate::machine::protocol::Call;
use crate::machine::state::{CallPurpose, ThreadId};
use crate::reads::Narrowed;

impl Burst<'_, '_> {
    pub(super) fn begin_transform(&mut self, id: ThreadId) -> StepResult {
        self.call(id, CallPurpose::Code, self.code_call(id));
        Ok(())
    }

    /// The code is sent only what it can read.
    pub(crate) fn code_call(&self, id: ThreadId) -> Call {
        let Action::Transform(transform) = &self.step(id).action else { unreachable!("only a transform has code") };
        let Narrowed { code, state } = transform.script.narrow(&self.view(id));
        self.count_work(json::byte_size(&state));
        Call::Code { code, state }
    }

    /// A result of `None` leaves the step's key as it was, unless that key is a loop's cursor.
    pub(crate) fn resume_transform(&mut self, id: ThreadId, result: Value) -> StepResult {
        if result.is_null() && !self.program(id).writes_a_cursor(self.step(id)) {
            return self.finish(id, Finish::default());
        }
        self.finish(id, Finish::with(result))
    }
}
