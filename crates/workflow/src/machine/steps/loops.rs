//! The `loop` step. One thread below it runs the body, and is set back to the body's start for each pass.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde_json::{Value, json};
use synapse_base::json;
use synapse_base::limits::{JSON_DEPTH, RUN_STEP_EXECUTIONS};

use crate::condition::Condition;
use crate::format::Step;
use crate::format::steps::{Loop, Repeat};
use crate::keys::{LOOP_ITERATION, LOOP_TOTAL};
use crate::machine::finish::Finish;
use crate::machine::state::{Activity, Children, Key, LoopProgress, Series, Thread, ThreadId};
use crate::machine::transition::{StepResult, Transition};

/// One result of a step in a loop's body. Its slot holds the three fields as a list.
struct Collected<'v> {
    step_id: &'v str,
    pass: u32,
    value: &'v Value,
}

impl<'v> Collected<'v> {
    fn read(slot: &'v Value) -> Self {
        Self { step_id: json::text(&slot[0]), pass: slot[1].as_u64().unwrap_or_default() as u32, value: &slot[2] }
    }

    fn to_slot(&self) -> Value {
        json!([self.step_id, self.pass, self.value])
    }
}

/// What the body's steps wrote in all passes.
struct Results<'c> {
    /// Each list replaces the value of its key when the loop ends.
    by_key: BTreeMap<&'c str, Vec<Value>>,
    /// These lists together are the loop's own result.
    by_step_name: IndexMap<&'c str, Vec<Value>>,
}

impl<'c> Transition<'_, 'c> {
    pub(super) fn begin_loop(&mut self, id: ThreadId, looping: &Loop) -> StepResult {
        self.run.check_room_for_threads(1)?;
        self.keep_values_before_loop(id, looping)?;
        if let Repeat::Over(list) = &looping.repeat {
            let items = self.items_of(id, list)?;
            self.run.slots.put_all(self.run.next_thread_id(), vec![(Key::LoopItems, items)])?;
        }
        // The body starts as done, so that the first pass begins in the same way as every other.
        let mut body = Thread::for_lane(id, 0, &looping.body[0], self.run.thread(id).busy_ms);
        body.activity = Activity::Done;
        let body = self.run.spawn(body);
        self.run.wait_for_children(id, Children::Loop(LoopProgress { body, passes: 0, results: 0 }));
        self.run.wake(id);
        Ok(())
    }

    fn items_of(&self, id: ThreadId, list: &Condition) -> StepResult<Value> {
        let items = list.value(&self.view(id)).map_err(|raised| format!("`loop_over` raised {raised}"))?;
        let Some(count) = items.as_array().map(Vec::len) else {
            return Err(format!("`loop_over` must give a list, but gave {}.", json::kind(&items)));
        };
        if count > RUN_STEP_EXECUTIONS as usize {
            return Err(format!("{count} items are past the limit of {RUN_STEP_EXECUTIONS} step executions a run."));
        }
        Ok(items)
    }

    /// The body is between two passes. This begins the next one, or ends the loop.
    pub(super) fn resume_loop(&mut self, id: ThreadId, progress: LoopProgress) -> StepResult {
        let looping = self.step(id).as_loop().expect("only a loop step has a body");
        let LoopProgress { body, passes, .. } = progress;
        self.hand_up_missed_in_lane(body);
        let breaks = match &looping.break_if {
            Some(test) if passes > 0 => self.holds_between_passes(body, test, "loop_break_condition")?,
            _ => false,
        };
        if breaks || self.run.thread(body).ending {
            return self.finish_loop(id, looping, body, None);
        }
        let total = self.total_passes(looping, body);
        self.run.slots.put(body, Key::State(&looping.index_key), passes);
        self.run.slots.put(body, Key::State(LOOP_ITERATION), passes + 1);
        self.run.slots.put(body, Key::State(LOOP_TOTAL), total);
        let has_more = match &looping.repeat {
            Repeat::While(test) => self.holds_between_passes(body, test, "loop_while_condition")?,
            Repeat::Over(_) | Repeat::Count(_) => total.is_some_and(|total| passes < total),
        };
        if !has_more {
            return self.finish_loop(id, looping, body, None);
        }
        if total.is_none() && passes >= looping.max_passes {
            self.run.control.stopped_loop = Some(self.step(id).id.clone());
            let warning = format!("It stopped at `loop_max_iterations` ({passes}), with its condition still true.");
            return self.finish_loop(id, looping, body, Some(warning));
        }
        self.begin_pass(id, looping, progress);
        Ok(())
    }

    fn holds_between_passes(&self, body: ThreadId, test: &Condition, field: &str) -> StepResult<bool> {
        test.holds(&self.view_between_passes(body)).map_err(|raised| format!("`{field}` raised {raised}"))
    }

    /// A while loop does not know how many passes it will make.
    fn total_passes(&self, looping: &Loop, body: ThreadId) -> Option<u32> {
        match looping.repeat {
            Repeat::Over(_) => Some(self.run.slots.get(body, Key::LoopItems)?.as_array()?.len() as u32),
            Repeat::Count(count) => Some(count),
            Repeat::While(_) => None,
        }
    }

    fn begin_pass(&mut self, id: ThreadId, looping: &Loop, progress: LoopProgress) {
        let LoopProgress { body, passes, .. } = progress;
        let items = self.run.slots.get(body, Key::LoopItems);
        if let Some(item) = items.and_then(|items| items.get(passes as usize)).cloned() {
            self.run.slots.put(body, Key::State(&looping.item_key), item);
        }
        self.forget_remembered(body);
        let thread = self.run.thread_mut(body);
        *thread = Thread::for_lane(id, 0, &looping.body[0], thread.busy_ms);
        self.run.wait_for_children(id, Children::Loop(LoopProgress { passes: passes + 1, ..progress }));
    }

    fn finish_loop(&mut self, id: ThreadId, looping: &'c Loop, body: ThreadId, warning: Option<String>) -> StepResult {
        let Results { mut by_key, by_step_name } = self.results_of(looping, body);
        // In the loop's own result, each is inside a list and an object.
        if by_key.values().flatten().any(|result| json::deeper_than(result, JSON_DEPTH - 2)) {
            return Err(format!("The results nest deeper than the limit of {JSON_DEPTH} levels."));
        }
        if let Some(own_key) = &self.step(id).output_key {
            by_key.remove(own_key.as_str());
        }
        let owner = self.run.frame_owner(id);
        let slots = &self.run.slots;
        let replaced: usize = by_key.keys().map(|key| slots.bytes_of(owner, Key::State(key))).sum();
        slots.check_room_to_replace(json::byte_size(&by_key), replaced + slots.bytes_owned_by(body))?;
        self.finish(id, Finish { warning, ..Finish::with(Value::from_iter(by_step_name)) })?;
        self.run.remove_child(id, body);
        self.publish_lists(id, looping, by_key);
        Ok(())
    }

    /// A loop that an error cuts short leaves its lists too, so that the handler knows what was done.
    pub(crate) fn publish_results_so_far(&mut self, id: ThreadId) {
        if let Some(progress) = self.run.thread(id).loop_progress()
            && let Some(looping) = self.step(id).as_loop()
        {
            self.publish_lists(id, looping, self.results_of(looping, progress.body).by_key);
        }
    }

    fn publish_lists(&mut self, id: ThreadId, looping: &Loop, by_key: BTreeMap<&str, Vec<Value>>) {
        for (key, results) in by_key {
            self.run.slots.put(self.run.frame_owner(id), Key::State(key), results);
            self.run.mark_fresh(id, key);
        }
        self.note_keys_left_by_loop(id, looping);
    }

    fn results_of(&self, looping: &'c Loop, body: ThreadId) -> Results<'c> {
        let program = self.program(body);
        let mut results = Results {
            by_key: looping.collected_keys.iter().map(|key| (key.as_str(), Vec::new())).collect(),
            by_step_name: IndexMap::new(),
        };
        for collected in self.run.slots.series(body, Series::LoopResults).map(Collected::read) {
            let step = &program.steps[collected.step_id];
            let result = json!({"iteration": collected.pass, "agent": step.name, "result": collected.value});
            results.by_step_name.entry(&step.name).or_default().push(result.clone());
            results.by_key.entry(step.output_key.as_deref().unwrap_or_default()).or_default().push(result);
        }
        results
    }

    /// If `id` runs a loop's body, keeps what its step wrote for the lists that the loop leaves behind.
    pub(crate) fn collect_for_loop(&mut self, id: ThreadId, step: &Step, value: &Value) {
        let Some(parent) = self.run.thread(id).parent else { return };
        let Activity::Parent { children: Children::Loop(progress), .. } = &mut self.run.thread_mut(parent).activity
        else {
            return;
        };
        progress.results += 1;
        let key = Key::LoopResult(progress.results);
        let collected = Collected { step_id: &step.id, pass: progress.passes, value };
        self.run.slots.put(id, key, collected.to_slot());
    }

    /// Changes what the current pass of `body` last collected under the state key `key`.
    pub(super) fn correct_collected(&mut self, body: ThreadId, key: &str, value: &Value) {
        let Some(progress) = self.run.thread(self.run.parent_of(body)).loop_progress() else { return };
        for number in (1..=progress.results).rev() {
            let Some(collected) = self.run.slots.get(body, Key::LoopResult(number)).map(Collected::read) else {
                return;
            };
            if collected.pass != progress.passes {
                return;
            }
            if self.program(body).steps[collected.step_id].writes(key) {
                let corrected = Collected { value, ..collected }.to_slot();
                self.run.slots.put(body, Key::LoopResult(number), corrected);
                return;
            }
        }
    }
}
