//! Tells people of the writes that a run left with no reply when it stopped, or gave up.

use super::thread::{ThreadId, Waiting};
use super::turn::Turn;
use super::{Record, UnconfirmedCall, records};

impl Turn<'_, '_> {
    fn unconfirmed_call(&self, id: ThreadId) -> Option<UnconfirmedCall> {
        self.run.thread(id).unconfirmed.as_ref()?;
        let (tool, arguments) = self.call_of(id).filter(|(tool, _)| self.is_a_write(tool))?;
        Some(UnconfirmedCall { step_id: self.step(id).id.clone(), tool, arguments: records::recorded(arguments).0 })
    }

    /// Those of a run that has failed or was cancelled.
    pub(super) fn unconfirmed_calls(&self) -> Vec<UnconfirmedCall> {
        if self.run.control.halt.is_none() {
            return Vec::new();
        }
        let idle = self.run.control.threads.iter().filter(|(_, thread)| !thread.is_calling());
        idle.filter_map(|(id, _)| self.unconfirmed_call(*id)).collect()
    }

    /// For each thread whose wait `is_cut_off`.
    pub(super) fn record_all_unconfirmed(&mut self, is_cut_off: impl Fn(Waiting) -> bool) {
        let threads = self.run.control.threads.iter();
        let cut_off = threads.filter(|(_, thread)| thread.waiting().is_some_and(&is_cut_off));
        for id in cut_off.map(|(id, _)| *id).collect::<Vec<_>>() {
            self.record_unconfirmed(id);
        }
    }

    /// The history is also how a chat's next turn learns of the call.
    pub(super) fn record_unconfirmed(&mut self, id: ThreadId) {
        let Some(call) = self.unconfirmed_call(id) else { return };
        let error = Some("The run stopped waiting for this call, but it may have been sent and had its effect.".into());
        let record = Record { error, unconfirmed: Some(call), ..self.begin_record(id) };
        self.outcome.records.push(record);
    }
}
