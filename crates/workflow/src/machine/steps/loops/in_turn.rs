//! A loop that makes one pass at a time. One thread runs the body, and is set back to its start for each pass.
//!
//! The body's steps write into the scope around the loop, which is how a pass can hand a value to the next.

use crate::format::steps::{Loop, Repeat};
use crate::machine::burst::{Burst, StepResult};
use crate::machine::state::{Children, LoopProgress, Pass, Thread, ThreadId};

impl<'c> Burst<'_, 'c> {
    /// The body is between two passes. This begins the next one, or ends the loop.
    pub(super) fn resume_loop_in_turn(
        &mut self,
        id: ThreadId,
        looping: &'c Loop,
        progress: LoopProgress,
    ) -> StepResult {
        let LoopProgress { body, passes, .. } = progress;
        self.hand_up_missed_in_lane(body);
        if self.is_last_pass(body, looping)? {
            return self.finish_loop(id, looping, None);
        }
        let total = self.total_passes(looping, body);
        self.put_position(body, looping, progress);
        let has_more = match &looping.repeat {
            Repeat::While(test) => self.holds_between_passes(body, test, "loop_while_condition")?,
            Repeat::Over(_) | Repeat::Count(_) => total.is_some_and(|total| passes < total),
        };
        if !has_more {
            return self.finish_loop(id, looping, None);
        }
        if total.is_none() && passes >= looping.max_passes {
            self.run.control.stopped_loop = Some(self.step(id).id.clone());
            let warning = format!("It stopped at `loop_max_iterations` ({passes}), with its condition still true.");
            return self.finish_loop(id, looping, Some(warning));
        }
        self.run.slots.check_room_for_loops(0)?;
        self.begin_pass_in_turn(id, looping, progress);
        Ok(())
    }

    fn begin_pass_in_turn(&mut self, id: ThreadId, looping: &Loop, progress: LoopProgress) {
        let body = progress.body;
        self.put_item(body, looping, progress);
        self.forget_remembered(body);
        let earlier = self.run.thread(body);
        let kind = earlier.pass().map(|pass| pass.kind).unwrap_or_default();
        let pass = Pass { number: progress.passes + 1, kind, ..Pass::default() };
        let next = Thread { busy_ms: earlier.busy_ms, ..self.thread_for_pass(id, looping, pass) };
        *self.run.thread_mut(body) = next;
        self.run.wait_for_children(id, Children::Loop(LoopProgress { passes: pass.number, ..progress }));
    }
}
