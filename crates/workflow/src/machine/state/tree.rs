//! Finds a run's threads by their places in its tree, and adds and removes them.

use synapse_base::limits::{RUN_THREADS, THREADS_A_PASS};

use super::pass::LoopProgress;
use super::thread::{Activity, Children, Frame, Thread};
use super::{Run, ThreadId, Wait};
use crate::machine::protocol::Ticket;

impl Run {
    pub(crate) fn thread(&self, id: ThreadId) -> &Thread {
        &self.control.threads[&id]
    }

    pub(crate) fn thread_mut(&mut self, id: ThreadId) -> &mut Thread {
        self.slots.note_change(id);
        self.control.threads.get_mut(&id).expect("ids come from the tree")
    }

    pub(crate) fn threads(&self) -> impl Iterator<Item = &Thread> {
        self.control.threads.values()
    }

    /// The ids of the threads for which `test` holds, oldest first.
    pub(crate) fn threads_where(&self, test: impl Fn(&Thread) -> bool) -> impl Iterator<Item = ThreadId> {
        self.control.threads.iter().filter(move |(_, thread)| test(thread)).map(|(id, _)| *id)
    }

    /// Returns the thread that waits under `ticket`, and its wait. An event that comes late or twice finds none.
    pub(crate) fn waiter(&self, ticket: Ticket) -> Option<(ThreadId, Wait)> {
        self.control.threads.iter().find_map(|(id, thread)| {
            let wait = thread.wait()?;
            (wait.ticket() == ticket).then(|| (*id, wait.clone()))
        })
    }

    pub(crate) fn parent_of(&self, id: ThreadId) -> ThreadId {
        self.thread(id).parent.expect("only the root has no parent")
    }

    /// Returns `id` and every thread above it.
    pub(crate) fn ancestry(&self, id: ThreadId) -> impl Iterator<Item = ThreadId> {
        std::iter::successors(Some(id), |id| self.thread(*id).parent)
    }

    pub(crate) fn is_at_or_below(&self, id: ThreadId, top: ThreadId) -> bool {
        self.ancestry(id).any(|above| above == top)
    }

    /// Returns `id` and every thread below it, oldest first.
    pub(crate) fn subtree(&self, id: ThreadId) -> Vec<ThreadId> {
        // A thread is always younger than its parent, so `found` is sorted and has the parent already.
        let mut found = vec![id];
        for (&other, thread) in self.control.threads.range(id + 1..) {
            if thread.parent.is_some_and(|parent| found.binary_search(&parent).is_ok()) {
                found.push(other);
            }
        }
        found
    }

    /// Returns `id` and the threads above it, up to the one that has its frame.
    pub(crate) fn up_to_frame(&self, id: ThreadId) -> impl Iterator<Item = ThreadId> {
        std::iter::successors(Some(id), |id| {
            let thread = self.thread(*id);
            if thread.frame().is_some() { None } else { thread.parent }
        })
    }

    /// The thread that has the frame which `id` works in. It owns that workflow's state.
    pub(crate) fn frame_owner(&self, id: ThreadId) -> ThreadId {
        self.up_to_frame(id).last().unwrap_or(id)
    }

    pub(crate) fn frame(&self, id: ThreadId) -> &Frame {
        self.thread(self.frame_owner(id)).frame().expect("the root has a frame")
    }

    /// The thread whose step `id` works in. That is `id` itself, unless it belongs to an agent.
    pub(crate) fn step_owner(&self, id: ThreadId) -> ThreadId {
        self.ancestry(id).find(|above| !self.thread(*above).belongs_to_an_agent()).unwrap_or(id)
    }

    /// The pass that `id` is on, if it runs a loop's body.
    pub(crate) fn pass_of(&self, id: ThreadId) -> Option<u32> {
        Some(self.thread(id).pass()?.number)
    }

    pub(crate) fn is_loop_body(&self, id: ThreadId) -> bool {
        self.pass_of(id).is_some()
    }

    pub(crate) fn is_branch(&self, id: ThreadId) -> bool {
        self.thread(id).lane().is_some() && !self.is_loop_body(id)
    }

    /// The bodies of the loops around `id` in its own workflow, innermost first.
    pub(crate) fn loop_bodies_around(&self, id: ThreadId) -> Vec<ThreadId> {
        self.up_to_frame(id).filter(|above| self.is_loop_body(*above)).collect()
    }

    /// The threads of the passes that the concurrent loop on `id` has begun and not removed.
    pub(crate) fn concurrent_passes_of(&self, id: ThreadId) -> Vec<ThreadId> {
        self.threads_where(|thread| thread.parent == Some(id) && thread.is_concurrent_pass()).collect()
    }

    /// How many such threads the run has.
    pub(crate) fn concurrent_passes(&self) -> usize {
        self.slots.concurrent_passes
    }

    pub(crate) fn loop_progress_mut(&mut self, id: ThreadId) -> &mut LoopProgress {
        let Activity::Parent { children: Children::Loop(progress), .. } = &mut self.thread_mut(id).activity else {
            unreachable!("the thread is at a loop that has begun")
        };
        progress
    }

    pub(crate) fn make_ready(&mut self, id: ThreadId) {
        self.thread_mut(id).activity = Activity::Ready;
    }

    /// Ends the thread's work, and tells its parent.
    pub(crate) fn make_done(&mut self, id: ThreadId) {
        let thread = self.thread_mut(id);
        thread.activity = Activity::Done;
        if let Some(parent) = thread.parent {
            self.wake(parent);
        }
    }

    pub(crate) fn wait_for_children(&mut self, id: ThreadId, children: Children) {
        self.thread_mut(id).activity = Activity::Parent { children, woken: false };
    }

    /// Gives a tick to a thread that waits for its children.
    pub(crate) fn wake(&mut self, id: ThreadId) {
        if let Activity::Parent { woken, .. } = &mut self.thread_mut(id).activity {
            *woken = true;
        }
    }

    pub(crate) fn check_room_for_threads(&self, more: usize) -> Result<(), String> {
        let limit = RUN_THREADS + THREADS_A_PASS * self.concurrent_passes();
        if self.control.threads.len() + more > limit {
            return Err(format!("The run would pass the limit of {limit} branches, loops and children at once."));
        }
        Ok(())
    }

    /// The id that [`Self::spawn`] gives next. A thread's values are stored under it first, as that may fail.
    pub(crate) fn next_thread_id(&self) -> ThreadId {
        self.control.last_thread + 1
    }

    /// Returns an id that no other thread or owner of values has.
    pub(crate) fn new_owner(&mut self) -> ThreadId {
        self.control.last_thread += 1;
        self.control.last_thread
    }

    pub(crate) fn spawn(&mut self, mut thread: Thread) -> ThreadId {
        let id = self.new_owner();
        thread.concurrent_pass = if thread.is_concurrent_pass() {
            Some(id)
        } else {
            thread.parent.and_then(|parent| self.thread(parent).concurrent_pass)
        };
        self.slots.note_change(id);
        self.add_thread(id, thread);
        id
    }

    pub(crate) fn add_thread(&mut self, id: ThreadId, thread: Thread) {
        self.slots.concurrent_passes += usize::from(thread.is_concurrent_pass());
        self.control.threads.insert(id, thread);
    }

    /// Removes a child and its values. The time that it took becomes its parent's.
    pub(crate) fn remove_child(&mut self, parent: ThreadId, child: ThreadId) {
        self.slots.drop_owner(child);
        let Some(child) = self.control.threads.remove(&child) else { return };
        self.slots.concurrent_passes -= usize::from(child.is_concurrent_pass());
        let parent = self.thread_mut(parent);
        parent.busy_ms = parent.busy_ms.max(child.busy_ms);
        // What follows a parallel waits for all of its branches. One item says nothing of those beside it.
        if child.lane().is_some() && child.concurrent_pass == parent.concurrent_pass {
            parent.past_restore = parent.past_restore.max(child.past_restore);
        }
    }
}
