//! The message that started a workflow, as its models and its children get it.
//!
//! A webhook's message often holds the whole list that a loop goes over. If each pass were given all of it, ten times
//! the items would cost a hundred times as much.

use std::collections::BTreeSet;

use serde_json::Value;
use synapse_base::words::prefix;

use super::burst::Burst;
use super::state::{Key, Run, ThreadId};
use crate::format::{Action, Step};
use crate::keys::{LOOP_TOTAL, MESSAGE_KEYS, USER_INPUT};
use crate::text::text_of;
use crate::{Program, State};

/// A shorter message is always given whole, and so is the message of a loop over fewer items.
const LONG_MESSAGE_BYTES: usize = 4_000;
const MANY_ITEMS: usize = 20;
const START_CHARS: usize = 2_000;

/// A for-each over many items, in one pass of which a model is called.
struct ManyItems<'p> {
    count: usize,
    bytes: usize,
    /// The keys from which the items were worked out, with no model and no tool.
    sources: BTreeSet<&'p str>,
}

impl Run {
    /// A child that has no message of its own reads that of the workflow above it.
    pub(super) fn inherited_message(&self, id: ThreadId) -> Option<&Value> {
        let mut above = self.ancestry(self.frame_owner(id)).skip(1);
        above.find_map(|owner| self.slots.get(owner, Key::State(USER_INPUT)))
    }
}

impl<'c> Burst<'_, 'c> {
    pub(super) fn workflow_message(&self, id: ThreadId) -> String {
        let message = self.view(id).get(USER_INPUT).map(text_of).unwrap_or_default().into_owned();
        self.count_work(message.len());
        message
    }

    /// Whether `child` can read the message where it is, and needs no copy.
    pub(super) fn can_lend_message(&self, id: ThreadId, child: &Program) -> bool {
        let is_long = long_message(&self.view(id)).is_some();
        let may_change = self.program(id).writers_of(USER_INPUT).next().is_some() || is_editable(self.program(id));
        let is_the_result = child.result_key.as_deref().is_some_and(is_message_key);
        is_long && !may_change && !is_the_result && !is_editable(child)
    }

    /// The message, less the list that a loop around the step goes over. A step that is not given its item gets all.
    pub(super) fn message_for_model(&self, id: ThreadId) -> String {
        self.message_without_items(id).unwrap_or_else(|| self.workflow_message(id))
    }

    fn message_without_items(&self, id: ThreadId) -> Option<String> {
        let state = self.view(id);
        let message = long_message(&state)?;
        let loops = self.loops_that_give_an_item(id);
        if loops.is_empty() {
            return None;
        }
        if let Some(parsed) = state.json_in(USER_INPUT, message) {
            let lists: Vec<_> = loops.iter().filter_map(|items| items.list_in(&parsed)).collect();
            if !lists.is_empty() {
                return Some(without(&parsed, &lists).to_string());
            }
        }
        let is_mostly_items = |items: &ManyItems<'_>| items.are_from_the_message() && items.bytes >= message.len() / 2;
        let items = loops.into_iter().find(is_mostly_items)?;
        Some(format!("{}…\n({})", prefix(message, START_CHARS), note_on(items.count)))
    }

    /// Looks at the loops of the thread's workflow, and at those of each workflow that has lent it the message.
    fn loops_that_give_an_item(&self, id: ThreadId) -> Vec<ManyItems<'c>> {
        let mut loops = Vec::new();
        let mut at = id;
        loop {
            let bodies = self.run.loop_bodies_around(at);
            if bodies.iter().any(|body| self.reads_from_pass(at, *body)) {
                loops.extend(bodies.into_iter().filter_map(|body| self.many_items(body)));
            }
            let frame_owner = self.run.frame_owner(at);
            let has_its_own_message = self.run.slots.has(frame_owner, Key::State(USER_INPUT));
            let reads_only_the_message = self.step(at).reads.keys.iter().all(|key| is_message_key(key));
            match self.run.thread(frame_owner).parent {
                Some(parent) if !has_its_own_message && !reads_only_the_message => at = parent,
                Some(_) | None => return loops,
            }
        }
    }

    /// Whether the step reads the loop's item, or the result of another step in the loop.
    fn reads_from_pass(&self, id: ThreadId, body: ThreadId) -> bool {
        let program = self.program(id);
        let loop_step = self.step(self.run.parent_of(body));
        let is_the_item = |key: &str| loop_step.as_loop().is_some_and(|looping| looping.item_key == key);
        let is_a_result = |key: &str| program.writers_of(key).any(|writer| program.is_inside(writer, loop_step));
        self.step(id).reads.keys.iter().any(|key| is_the_item(key) || is_a_result(key))
    }

    fn many_items(&self, body: ThreadId) -> Option<ManyItems<'c>> {
        let loop_step = self.step(self.run.parent_of(body));
        let count = self.view(body).get(LOOP_TOTAL)?.as_u64()? as usize;
        if count < MANY_ITEMS || !loop_step.as_loop()?.is_for_each() {
            return None;
        }
        let bytes = self.run.slots.bytes_of(body, Key::LoopItems);
        Some(ManyItems { count, bytes, sources: sources_of(self.program(body), loop_step) })
    }
}

impl ManyItems<'_> {
    fn are_from_the_message(&self) -> bool {
        self.sources.iter().any(|key| is_message_key(key))
    }

    /// Finds the list that the items were taken from: one with as many items, or else the longest.
    fn list_in<'v>(&self, message: &'v Value) -> Option<&'v Value> {
        let mut lists = Vec::new();
        if self.are_from_the_message() {
            add_lists(message, &mut lists);
        }
        // A webhook makes inputs of the members of its message.
        for member in self.sources.iter().filter_map(|key| message.get(key)) {
            add_lists(member, &mut lists);
        }
        lists.retain(|list| length(list) >= MANY_ITEMS);
        lists.into_iter().max_by_key(|list| (length(list) == self.count, length(list)))
    }
}

fn long_message(state: &impl State) -> Option<&str> {
    state.get(USER_INPUT)?.as_str().filter(|message| message.len() > LONG_MESSAGE_BYTES)
}

fn is_message_key(key: &str) -> bool {
    MESSAGE_KEYS.contains(&key)
}

/// Whether an approver may correct the workflow's message.
fn is_editable(program: &Program) -> bool {
    let corrects_it = |step: &Step| matches!(&step.action, Action::Human(human) if human.editable_keys.iter().any(|key| is_message_key(key)));
    program.steps().any(corrects_it)
}

fn sources_of<'p>(program: &'p Program, loop_step: &'p Step) -> BTreeSet<&'p str> {
    let mut sources = BTreeSet::new();
    let mut readers = vec![loop_step];
    while let Some(reader) = readers.pop() {
        if reader.reads.any_key {
            sources.insert(USER_INPUT);
        }
        for key in &reader.reads.keys {
            if sources.insert(key) {
                readers.extend(program.writers_of(key).filter(|writer| writer.computes()));
            }
        }
    }
    sources
}

fn length(list: &Value) -> usize {
    list.as_array().map_or(0, Vec::len)
}

/// Adds the lists in `value` that are in no other list.
fn add_lists<'v>(value: &'v Value, lists: &mut Vec<&'v Value>) {
    if value.is_array() {
        lists.push(value);
    }
    for member in value.as_object().into_iter().flat_map(|members| members.values()) {
        add_lists(member, lists);
    }
}

fn without(value: &Value, lists: &[&Value]) -> Value {
    if lists.iter().any(|list| std::ptr::eq(*list, value)) {
        return note_on(length(value)).into();
    }
    let Some(members) = value.as_object() else { return value.clone() };
    members.iter().map(|(name, member)| (name.clone(), without(member, lists))).collect()
}

fn note_on(count: usize) -> String {
    format!("{count} items are left out here. You are given the one that you work on.")
}
