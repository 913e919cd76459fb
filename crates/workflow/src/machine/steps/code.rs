//! The `transform` step, which has the sandbox run Python.

use serde_json::Value;

use crate::State;
use crate::format::steps::Transform;
use crate::machine::finish::Finish;
use crate::machine::protocol::Call;
use crate::machine::state::{CallPurpose, ThreadId};
use crate::machine::transition::{StepResult, Transition};

impl Transition<'_, '_> {
    /// The code is sent only the keys that it can read.
    pub(super) fn begin_transform(&mut self, id: ThreadId, transform: &Transform) -> StepResult {
        let reads = &self.step(id).reads;
        let view = self.view(id);
        let entries = if reads.any_key {
            view.entries()
        } else {
            reads.keys.iter().filter_map(|key| Some((key.as_str(), view.get(key)?))).collect()
        };
        let state = entries.into_iter().map(|(key, value)| (key.to_owned(), value.clone())).collect();
        self.call(id, CallPurpose::Code, Call::Code { code: transform.code.clone(), state });
        Ok(())
    }

    /// A result of `None` leaves the step's key as it was, unless that key is a loop's cursor.
    pub(crate) fn resume_transform(&mut self, id: ThreadId, result: Value) -> StepResult {
        if result.is_null() && !self.program(id).writes_a_cursor(self.step(id)) {
            return self.finish(id, Finish::default());
        }
        self.finish(id, Finish::with(result))
    }
}
