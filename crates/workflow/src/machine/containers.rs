//! Steps whose work is done by threads below them: loops, parallels and child workflows.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use synapse_base::json::{self, Object};
use synapse_base::limits::{CHILD_WORKFLOW_NESTING, JSON_DEPTH, RUN_STEP_EXECUTIONS};
use synapse_base::words::quote;

use super::routing::Way;
use super::steps::Finish;
use super::thread::{Activity, Children, Role, Thread, ThreadId};
use super::turn::{StepResult, Turn};
use crate::State;
use crate::format::{Action, Branch, Loop, Repeat, Step};
use crate::template::{Missing, Template};
use crate::text::text_of;

const MAX_THREADS: usize = 1_000;
const ITEMS: &str = "_/items";
const RESULT: &str = "_/result/";

impl<'c> Turn<'_, 'c> {
    /// Goes on with a step whose children need attention.
    pub(super) fn tend(&mut self, id: ThreadId) -> StepResult {
        let Activity::Parent { children, .. } = self.run.thread(id).activity.clone() else { return Ok(()) };
        match (children, &self.step(id).action) {
            (Children::Loop { body, passes, results }, Action::Loop(looping)) => {
                self.between_passes(id, looping, body, passes, results)
            }
            (Children::Branches(started), Action::Parallel(branches)) => self.tend_branches(id, branches, started),
            (Children::Workflow(child), _) if self.run.thread(id).is_an_agents() => self.hand_on_result(id, child),
            (Children::Workflow(child), _) => self.finish_child(id, child),
            (Children::Talk(talk), _) => self.finish_agent(id, talk),
            (Children::Tasks, _) => self.look_at_tasks(id),
            _ => unreachable!("a step's children are of its own kind"),
        }
    }

    pub(super) fn check_room_for_threads(&self, more: usize) -> StepResult {
        if self.run.control.threads.len() + more > MAX_THREADS {
            return Err(format!("The run would pass the limit of {MAX_THREADS} branches, loops and children at once."));
        }
        Ok(())
    }

    pub(super) fn spawn(&mut self, thread: Thread) -> ThreadId {
        self.run.control.last_thread += 1;
        self.run.control.threads.insert(self.run.control.last_thread, thread);
        self.run.control.last_thread
    }

    /// Ends a finished child; the time it took becomes its parent's.
    pub(super) fn reap(&mut self, parent: ThreadId, child: ThreadId) {
        self.run.slots.drop_owner(child);
        let Some(child) = self.run.control.threads.remove(&child) else { return };
        let parent = self.run.thread_mut(parent);
        parent.busy_ms = parent.busy_ms.max(child.busy_ms);
        // What follows a parallel waits for all of its branches.
        if let Role::Lane(_) = child.role {
            parent.past_restore = parent.past_restore.max(child.past_restore);
        }
    }

    pub(super) fn become_parent(&mut self, id: ThreadId, children: Children, woken: bool) {
        self.run.thread_mut(id).activity = Activity::Parent { children, woken };
    }

    pub(super) fn start_loop(&mut self, id: ThreadId, looping: &Loop) -> StepResult {
        self.check_room_for_threads(1)?;
        self.keep_values_before(id, looping)?;
        let mut locals = Object::new();
        if let Repeat::Over(list) = &looping.repeat {
            let items = list.value(&self.view(id)).map_err(|raised| format!("`loop_over` raised {raised}"))?;
            match items.as_array().map(Vec::len) {
                None => return Err(format!("`loop_over` must give a list, but gave {}.", json::kind(&items))),
                Some(count) if count > RUN_STEP_EXECUTIONS as usize => {
                    return Err(format!(
                        "{count} items are past the limit of {RUN_STEP_EXECUTIONS} step executions a run."
                    ));
                }
                Some(_) => _ = locals.insert(ITEMS.into(), items),
            }
        }
        self.run.slots.put_all(self.run.control.last_thread + 1, locals)?;
        let mut body = Thread::for_lane(id, 0, &looping.body[0], self.run.thread(id).busy_ms);
        body.activity = Activity::Done;
        let body = self.spawn(body);
        self.become_parent(id, Children::Loop { body, passes: 0, results: 0 }, true);
        Ok(())
    }

    fn between_passes(
        &mut self,
        id: ThreadId,
        looping: &'c Loop,
        body: ThreadId,
        passes: u32,
        results: u32,
    ) -> StepResult {
        self.hand_up_missed_in_lane(body);
        let breaks = match looping.break_if.as_ref().filter(|_| passes > 0) {
            Some(test) => {
                test.holds(&self.view_between_passes(body)).map_err(|e| format!("`loop_break_condition` raised {e}"))?
            }
            None => false,
        };
        if breaks || self.run.thread(body).ending {
            return self.finish_loop(id, looping, body, None);
        }
        let items = self.run.slots.get(body, ITEMS).and_then(Value::as_array);
        let item = items.and_then(|items| items.get(passes as usize)).cloned();
        let total = match &looping.repeat {
            Repeat::Count(count) => Some(*count),
            _ => items.map(|items| items.len() as u32),
        };
        self.run.slots.put(body, &looping.index_key, passes);
        self.run.slots.put(body, "_loop_current_iteration", passes + 1);
        self.run.slots.put(body, "_loop_total", total);
        let goes_on = match &looping.repeat {
            Repeat::While(test) => {
                test.holds(&self.view_between_passes(body)).map_err(|e| format!("`loop_while_condition` raised {e}"))?
            }
            _ => Some(passes) < total,
        };
        if !goes_on || (total.is_none() && passes >= looping.max_passes) {
            if goes_on {
                self.run.control.stopped_loop = Some(self.step(id).id.clone());
            }
            let warning = goes_on
                .then(|| format!("It stopped at `loop_max_iterations` ({passes}), with its condition still true."));
            return self.finish_loop(id, looping, body, warning);
        }
        if let Some(item) = item {
            self.run.slots.put(body, &looping.item_key, item);
        }
        self.forget_conversation(body);
        *self.run.thread_mut(body) = Thread::for_lane(id, 0, &looping.body[0], self.run.thread(body).busy_ms);
        self.become_parent(id, Children::Loop { body, passes: passes + 1, results }, false);
        Ok(())
    }

    /// Keeps what a body step wrote, for the lists that the loop leaves behind.
    pub(super) fn collect_for_loop(&mut self, id: ThreadId, step: &Step, value: &Value) {
        let Some(parent) = self.run.thread(id).parent else { return };
        let Activity::Parent { children: Children::Loop { passes, results, .. }, .. } =
            &mut self.run.thread_mut(parent).activity
        else {
            return;
        };
        *results += 1;
        let (key, entry) = (format!("{RESULT}{results:05}"), json!([step.id, *passes, value]));
        self.run.slots.put(id, key, entry);
    }

    /// If `id` runs a loop's body, changes what this pass last collected under `key`.
    pub(super) fn correct_collected(&mut self, id: ThreadId, key: &str, value: &Value) {
        let (pass, plan) = (self.run.pass_of(id), self.plan(id));
        let wrote_it =
            |entry: &Value| plan.steps[entry[0].as_str().unwrap_or_default()].output_key.as_deref() == Some(key);
        let collected = self.run.slots.of(id).rev().filter(|(slot, _)| slot.starts_with(RESULT));
        let last = collected.take_while(|(_, entry)| entry[1] == json!(pass)).find(|(_, entry)| wrote_it(entry));
        if let Some((slot, entry)) = last.map(|(slot, entry)| (slot.to_owned(), json!([entry[0], entry[1], value]))) {
            self.run.slots.put(id, slot, entry);
        }
    }

    /// What the body's steps wrote in all passes: by their keys, and by their names.
    fn results_of(&self, id: ThreadId, looping: &'c Loop, body: ThreadId) -> (BTreeMap<&'c str, Vec<Value>>, Value) {
        let plan = self.plan(id);
        let mut by_key: BTreeMap<&str, Vec<Value>> =
            looping.collected_keys.iter().map(|key| (&**key, Vec::new())).collect();
        let mut by_name: indexmap::IndexMap<&str, Vec<Value>> = indexmap::IndexMap::new();
        for (_, entry) in self.run.slots.of(body).filter(|(key, _)| key.starts_with(RESULT)) {
            let step = &plan.steps[entry[0].as_str().unwrap_or_default()];
            let result = json!({"iteration": entry[1], "agent": step.name, "result": entry[2]});
            by_name.entry(&step.name).or_default().push(result.clone());
            by_key.entry(step.output_key.as_deref().unwrap_or_default()).or_default().push(result);
        }
        (by_key, by_name.into_iter().collect())
    }

    /// A loop that an error cuts short leaves its lists too, so that the handler knows what was done.
    pub(super) fn keep_results_so_far(&mut self, id: ThreadId) {
        if let (Activity::Parent { children: Children::Loop { body, .. }, .. }, Action::Loop(looping)) =
            (&self.run.thread(id).activity, &self.step(id).action)
        {
            self.publish(id, looping, self.results_of(id, looping, *body).0);
        }
    }

    fn publish(&mut self, id: ThreadId, looping: &Loop, by_key: BTreeMap<&str, Vec<Value>>) {
        for (key, results) in by_key {
            self.run.slots.put(self.run.scope_id(id), key, results);
            self.run.mark_fresh(id, key);
        }
        self.note_end_of_loop(id, looping);
    }

    fn finish_loop(&mut self, id: ThreadId, looping: &'c Loop, body: ThreadId, warning: Option<String>) -> StepResult {
        let (scope, (mut by_key, by_name)) = (self.run.scope_id(id), self.results_of(id, looping, body));
        if by_key.values().flatten().any(|result| json::deeper_than(result, JSON_DEPTH - 2)) {
            return Err(format!("The results nest deeper than the limit of {JSON_DEPTH} levels."));
        }
        let own_key = self.step(id).output_key.as_deref();
        by_key.retain(|key, _| Some(*key) != own_key);
        let replaced: usize = by_key.keys().map(|key| self.run.slots.bytes_of(scope, key)).sum();
        self.run.slots.check_room(json::byte_size(&by_key), replaced + self.run.slots.bytes_owned_by(body))?;
        self.finish(id, Finish { warning, ..Finish::with(by_name) })?;
        self.reap(id, body);
        self.publish(id, looping, by_key);
        Ok(())
    }

    pub(super) fn start_parallel(&mut self, id: ThreadId, branches: &[Branch]) -> StepResult {
        self.become_parent(id, Children::Branches(vec![None; branches.len()]), true);
        Ok(())
    }

    fn tend_branches(&mut self, id: ThreadId, branches: &[Branch], mut started: Vec<Option<ThreadId>>) -> StepResult {
        let is_done =
            |index: usize| started[index].is_some_and(|child| self.run.thread(child).activity == Activity::Done);
        let (pending, begun): (Vec<_>, Vec<_>) = (0..branches.len()).partition(|index| started[*index].is_none());
        let nothing_runs = begun.iter().all(|index| is_done(*index));
        if nothing_runs && pending.is_empty() {
            for branch in started.into_iter().flatten() {
                self.hand_up_missed_in_lane(branch);
                self.reap(id, branch);
            }
            return self.finish(id, Finish::default());
        }
        let has_its_keys = |index: &usize| branches[*index].after.iter().all(|writer| is_done(*writer));
        let mut starting: Vec<_> =
            pending.iter().copied().filter(|i| has_its_keys(i) && !branches[*i].reads_any_key).collect();
        if starting.is_empty() && nothing_runs {
            // What is left may read anything, or waits in a circle: one at a time, in the order listed.
            starting.push(pending.iter().copied().find(has_its_keys).unwrap_or(pending[0]));
        }
        self.check_room_for_threads(starting.len())?;
        let finished = begun.iter().filter(|index| is_done(**index)).filter_map(|index| started[*index]);
        let busy_ms = finished.chain([id]).map(|thread| self.run.thread(thread).busy_ms).max().unwrap_or_default();
        for index in starting {
            started[index] = Some(self.spawn(Thread::for_lane(id, index, &branches[index].steps[0], busy_ms)));
        }
        self.become_parent(id, Children::Branches(started), false);
        Ok(())
    }

    pub(super) fn start_child(
        &mut self,
        id: ThreadId,
        step: &Step,
        child_id: &str,
        message: Option<&Template>,
        named: Object,
    ) -> StepResult {
        let (message, mut inputs) = (self.task_of(id, message)?, self.inputs_of(id, step));
        inputs.extend(named);
        inputs.retain(|key, _| !key.starts_with('_') && !["user_input", "user_query"].contains(&key.as_str()));
        self.start_workflow(id, child_id, &message, inputs)
    }

    pub(super) fn start_workflow(&mut self, id: ThreadId, child_id: &str, message: &str, inputs: Object) -> StepResult {
        self.check_room_for_threads(1)?;
        if self.run.ancestry(id).filter(|above| self.run.thread(*above).scope().is_some()).count()
            > CHILD_WORKFLOW_NESTING
        {
            return Err(format!("Child workflows nest past the limit of {CHILD_WORKFLOW_NESTING}."));
        }
        let plan =
            self.context.programs.get(child_id).ok_or_else(|| format!("There is no workflow {}.", quote(child_id)))?;
        let state = plan.state_schema.seed(message, inputs);
        let state = state
            .map_err(|why| format!("{} cannot start. {why} Pass it in `inputs` or `input_keys`.", quote(&plan.name)))?;
        self.run.slots.put_all(self.run.control.last_thread + 1, state)?;
        let child = self.spawn(Thread::for_workflow(child_id, plan, Some(id), self.run.thread(id).busy_ms));
        self.become_parent(id, Children::Workflow(child), false);
        Ok(())
    }

    /// A refusal in the child is this step's too, if the step has a place for it or the child had nothing to add.
    fn finish_child(&mut self, id: ThreadId, child: ThreadId) -> StepResult {
        let refusal = self.run.thread(child).refusal.clone();
        let way = refusal.filter(|refusal| refusal.is_last_word || self.step(id).on_reject.is_some());
        let way = way.map_or(Way::Onward, Way::Refused);
        if way == Way::Onward {
            self.hand_up_missed_in_child(id, child);
        }
        let result = self.run.result_of(child, self.context.programs).map_or(Value::Null, |result| result.into_owned());
        self.finish(id, Finish { way, ..Finish::with(result) })?;
        self.reap(id, child);
        Ok(())
    }

    /// The filled-in template, or the workflow's message where there is none.
    pub(super) fn task_of(&self, id: ThreadId, template: Option<&Template>) -> StepResult<String> {
        let state = self.view(id);
        match template {
            Some(template) => template.render(&state, Missing::Empty),
            None => Ok(state.get("user_input").map(text_of).unwrap_or_default().into_owned()),
        }
    }
}
