//! Who owns the state keys that a step writes.
//!
//! A *scope* is a workflow at work, or one pass of a concurrent loop. A step reads the keys of every scope around it
//! in its workflow, but writes only into the nearest.

use std::borrow::Cow;

use serde_json::Value;
use synapse_base::limits::{MIB, RUN_STATE_BYTES};

use super::{Content, Key, Run, Thread, ThreadId};
use crate::machine::context::Programs;

impl Run {
    /// Returns `id` and the threads above it, up to the one that has its scope.
    pub(crate) fn up_to_scope(&self, id: ThreadId) -> impl Iterator<Item = ThreadId> {
        std::iter::successors(Some(id), |id| {
            let thread = self.thread(*id);
            if thread.frame().is_some() || thread.is_concurrent_pass() { None } else { thread.parent }
        })
    }

    pub(crate) fn scope_owner(&self, id: ThreadId) -> ThreadId {
        self.up_to_scope(id).last().unwrap_or(id)
    }

    pub(crate) fn scope_mut(&mut self, id: ThreadId) -> &mut Thread {
        self.thread_mut(self.scope_owner(id))
    }

    /// The nearest thread, from `id` up to its frame, that has a value for the state key `name`.
    pub(crate) fn owner_of(&self, id: ThreadId, name: &str) -> Option<ThreadId> {
        self.up_to_frame(id).find(|owner| self.slots.has(*owner, Key::State(name)))
    }

    /// The thread that gets the value when a step on `id` writes the state key `name`.
    pub(crate) fn owner_for_writing(&self, id: ThreadId, name: &str) -> ThreadId {
        let owner = self.up_to_scope(id).find(|owner| self.slots.has(*owner, Key::State(name)));
        owner.unwrap_or_else(|| self.scope_owner(id))
    }

    /// Whether the value that `id` finds under the state key `name` was left by a loop that has ended.
    pub(crate) fn is_left_by_a_loop(&self, id: ThreadId, name: &str) -> bool {
        self.owner_of(id, name).is_some_and(|owner| self.thread(self.scope_owner(owner)).left_by_loops.contains(name))
    }

    /// The bodies of the loops around `id` that see what it writes, innermost first.
    pub(crate) fn loop_bodies_in_scope(&self, id: ThreadId) -> Vec<ThreadId> {
        self.up_to_scope(id).filter(|above| self.is_loop_body(*above)).collect()
    }

    /// The state key that holds the result of the finished workflow on `id`, unless a refusal is its result.
    pub(crate) fn result_key<'r>(&'r self, id: ThreadId, programs: &'r Programs) -> Option<&'r str> {
        let thread = self.thread(id);
        if thread.refusal.as_ref().is_some_and(|refusal| refusal.is_last_word) {
            return None;
        }
        let mut keys = programs[&self.frame(id).workflow_id].result_key.iter().chain(&thread.last_key);
        keys.find(|key| self.slots.has(id, Key::State(key))).map(String::as_str)
    }

    /// What the finished workflow on `id` hands to its caller.
    pub(crate) fn result_of(&self, id: ThreadId, programs: &Programs) -> Option<Cow<'_, Value>> {
        let Some(key) = self.result_key(id, programs) else {
            let refusal = self.thread(id).refusal.as_ref().filter(|refusal| refusal.is_last_word)?;
            return Some(Cow::Owned(refusal.sentence.as_str().into()));
        };
        if let Some(Content::Gathered(gathered)) = self.slots.content(id, Key::State(key)) {
            let bytes = self.slots.results.bytes_of(*gathered);
            if bytes > RUN_STATE_BYTES {
                let sentence = format!(
                    "The workflow completed. Its results, {} MiB, are too large for a response; `state.{key}` has them.",
                    bytes / MIB
                );
                return Some(Cow::Owned(sentence.into()));
            }
        }
        self.slots.read_once(id, Key::State(key))
    }
}
