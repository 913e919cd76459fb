//! The `workflow` step. The child runs on a thread below, in a frame of its own.

use std::borrow::Cow;

use serde_json::Value;
use synapse_base::json::Object;
use synapse_base::limits::CHILD_WORKFLOW_NESTING;
use synapse_base::words::quote;

use crate::format::steps::Child;
use crate::keys::{self, MESSAGE_KEYS};
use crate::machine::burst::{Burst, StepResult};
use crate::machine::exit::Exit;
use crate::machine::finish::Finish;
use crate::machine::state::{Children, Content, Key, Thread, ThreadId};
use crate::template::Template;

impl Burst<'_, '_> {
    pub(super) fn begin_child(&mut self, id: ThreadId, child: &Child) -> StepResult {
        let named_inputs = child.inputs.fill(&self.view(id))?;
        self.run_child_for_step(id, &child.workflow_id, child.message.as_ref(), named_inputs)
    }

    /// The child gets a message, the values of the step's `input_keys`, and `named_inputs`.
    pub(super) fn run_child_for_step(
        &mut self,
        id: ThreadId,
        workflow_id: &str,
        message: Option<&Template>,
        named_inputs: Object,
    ) -> StepResult {
        let message = message.map(|template| self.fill_prompt(id, template)).transpose()?;
        let mut inputs = self.inputs_of(id, self.step(id));
        inputs.extend(named_inputs);
        inputs.retain(|key, _| !keys::is_internal(key) && !MESSAGE_KEYS.contains(&key.as_str()));
        self.spawn_workflow(id, workflow_id, message.as_deref(), inputs)
    }

    /// With no `message`, the child gets that of the thread's workflow.
    pub(super) fn spawn_workflow(
        &mut self,
        id: ThreadId,
        workflow_id: &str,
        message: Option<&str>,
        inputs: Object,
    ) -> StepResult {
        self.run.check_room_for_threads(1)?;
        let frames = self.run.ancestry(id).filter(|above| self.run.thread(*above).frame().is_some()).count();
        if frames > CHILD_WORKFLOW_NESTING {
            return Err(format!("Child workflows nest past the limit of {CHILD_WORKFLOW_NESTING}."));
        }
        let Some(program) = self.context.programs.get(workflow_id) else {
            return Err(format!("There is no workflow {}.", quote(workflow_id)));
        };
        if let Some(why) = program.why_it_cannot_be_a_child() {
            return Err(format!("{} cannot start. {why}", quote(&program.name)));
        }
        let cannot_start =
            |why| format!("{} cannot start. {why} Pass it in `inputs` or `input_keys`.", quote(&program.name));
        let is_lent = message.is_none() && self.can_lend_message(id, program);
        let message = match message {
            Some(message) => Cow::Borrowed(message),
            None if is_lent => Cow::Borrowed(""),
            None => Cow::Owned(self.workflow_message(id)),
        };
        let mut state = program.state_schema.first_state(&message, inputs).map_err(cannot_start)?;
        if is_lent {
            state.retain(|key, _| !MESSAGE_KEYS.contains(&key.as_str()));
        }
        self.run.slots.put_object(self.run.next_thread_id(), state)?;
        let child = self.run.spawn(Thread::for_workflow(workflow_id, program, Some(id), self.run.thread(id).busy_ms));
        self.run.wait_for_children(id, Children::Workflow(child));
        Ok(())
    }

    /// A refusal in the child is this step's too, if the step has a link for it or the child had nothing to add.
    pub(super) fn resume_child(&mut self, id: ThreadId, child: ThreadId) -> StepResult {
        let exit = match &self.run.thread(child).refusal {
            Some(refusal) if refusal.is_last_word || self.step(id).on_reject.is_some() => {
                Exit::Refused(refusal.clone())
            }
            _ => {
                self.hand_up_missed_in_child(id, child);
                Exit::Next
            }
        };
        let result_key = self.run.result_key(child, self.context.programs);
        let result = result_key.and_then(|key| self.run.slots.content(child, Key::State(key))).cloned();
        let result = result.unwrap_or_else(|| Content::Value(self.child_result(child).into()));
        self.finish_with_content(id, result, Finish { exit, ..Finish::default() })?;
        self.run.remove_child(id, child);
        Ok(())
    }

    pub(super) fn child_result(&self, child: ThreadId) -> Value {
        self.run.result_of(child, self.context.programs).map_or(Value::Null, Cow::into_owned)
    }
}
