//! Tells people of the writes that had no reply when their run stopped, or stopped waiting for them.

use crate::machine::burst::Burst;
use crate::machine::protocol::{CallToTool, Record};
use crate::machine::records::Recorded;
use crate::machine::state::{Thread, ThreadId};

const STOPPED_WAITING: &str = "The run stopped waiting for this call, but it may have been sent and had its effect.";

impl Burst<'_, '_> {
    fn unconfirmed_call(&self, id: ThreadId) -> Option<CallToTool> {
        self.run.thread(id).unconfirmed.as_ref()?;
        let call = self.current_tool_call(id)?;
        if !self.is_a_write(&call.tool) {
            return None;
        }
        let arguments = Recorded::of(call.arguments).value;
        Some(CallToTool { step_id: self.step(id).id.clone(), tool: call.tool, arguments })
    }

    /// Only a run that has failed or was cancelled has such calls.
    pub(crate) fn unconfirmed_calls(&self) -> Vec<CallToTool> {
        if self.run.control.halt.is_none() {
            return Vec::new();
        }
        self.run.threads_where(|thread| !thread.is_calling()).filter_map(|id| self.unconfirmed_call(id)).collect()
    }

    pub(crate) fn record_unconfirmed_where(&mut self, is_cut_off: fn(&Thread) -> bool) {
        for id in self.run.threads_where(is_cut_off).collect::<Vec<_>>() {
            self.record_unconfirmed(id);
        }
    }

    /// The history is also how the next turn of a chat learns of the call.
    pub(crate) fn record_unconfirmed(&mut self, id: ThreadId) {
        let Some(call) = self.unconfirmed_call(id) else { return };
        let record = Record { error: Some(STOPPED_WAITING.into()), unconfirmed: Some(call), ..self.end_attempt(id) };
        self.outcome.records.push(record);
    }
}
