//! The `loop` step.

use std::collections::{BTreeMap, BTreeSet};

use synapse_base::limits::LOOP_CONCURRENCY;
use synapse_base::words::quote;

use crate::condition::Condition;
use crate::format::reader::Reader;
use crate::keys::LOOP_ERRORS;

const DEFAULT_MAX_PASSES: u32 = 50;
const DEFAULT_COUNT: u32 = 3;

/// The keys that belong to one pass. Each has the ids of the steps that do see an earlier pass's value.
pub(crate) type PassKeys = BTreeMap<String, BTreeSet<String>>;

#[derive(Debug, Clone)]
pub struct Loop {
    pub(crate) body: Vec<String>,
    pub(crate) repeat: Repeat,
    pub(crate) break_if: Option<Condition>,
    pub(crate) max_passes: u32,
    pub(crate) item_key: String,
    pub(crate) index_key: String,
    /// How many items may be under way at once.
    pub(crate) concurrency: u32,
    pub(crate) on_item_error: OnItemError,
    /// The keys that the body's own steps write. Each is a list once the loop has ended.
    pub(crate) collected_keys: BTreeSet<String>,
    pub(crate) pass_keys: PassKeys,
    /// The ids of the steps that write the cursor of a paged call.
    pub(crate) cursor_writers: BTreeSet<String>,
    /// The keys that a step works out from their own last value.
    pub(crate) totals: BTreeSet<String>,
    /// Those of `collected_keys` whose lists may be read after the loop.
    pub(crate) keys_read_later: BTreeSet<String>,
    /// How many steps each pass is sure to take if nothing fails. It is 0 if the loop may stop early.
    pub(crate) certain_steps: u32,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum OnItemError {
    Fail,
    Continue,
}

#[derive(Debug, Clone)]
pub(crate) enum Repeat {
    Over(Condition),
    While(Condition),
    Count(u32),
}

impl Loop {
    /// The fields from `collected_keys` on stay empty until all steps have been read and analysed.
    pub(super) fn read(reader: &mut Reader<'_, '_>) -> Self {
        let body = reader.texts("loop_step_ids");
        if body.is_empty() {
            reader.block("it has nothing to run. List step ids in `loop_step_ids`.");
        }
        let max_passes = reader.count("loop_max_iterations").unwrap_or(DEFAULT_MAX_PASSES);
        let repeat = Repeat::read(reader);
        if matches!(repeat, Repeat::Count(count) if count > max_passes) {
            reader.block(format!(
                "`loop_count` is past `loop_max_iterations` ({max_passes}). Raise that, or count less."
            ));
        }
        let concurrency = reader.count("concurrency").unwrap_or(1);
        if concurrency > LOOP_CONCURRENCY {
            reader.fault(format!("`concurrency` must be at most {LOOP_CONCURRENCY}, but is {concurrency}."));
        }
        let on_item_error = OnItemError::read(reader);
        if !reader.has("loop_over") && (concurrency > 1 || on_item_error == OnItemError::Continue) {
            reader
                .fault("`concurrency` and `on_item_error` are for a loop over items. Set `loop_over`, or remove them.");
        }
        Self {
            body,
            repeat,
            break_if: reader.condition("loop_break_condition"),
            max_passes,
            item_key: reader.key("loop_item_key").unwrap_or_else(|| "loop_item".into()),
            index_key: reader.key("loop_index_key").unwrap_or_else(|| "loop_index".into()),
            concurrency,
            on_item_error,
            collected_keys: BTreeSet::new(),
            pass_keys: PassKeys::new(),
            cursor_writers: BTreeSet::new(),
            totals: BTreeSet::new(),
            keys_read_later: BTreeSet::new(),
            certain_steps: 0,
        }
    }

    /// Whether it makes one pass for each item of a list.
    pub(crate) fn is_for_each(&self) -> bool {
        matches!(self.repeat, Repeat::Over(_))
    }

    pub(crate) fn is_concurrent(&self) -> bool {
        self.concurrency > 1
    }

    /// Whether `key` holds the item or the index of each pass.
    pub(crate) fn sets(&self, key: &str) -> bool {
        key == self.item_key || key == self.index_key
    }

    /// The state key that gets the errors of its items, if it goes on past them.
    pub(crate) fn errors_key(&self) -> Option<&'static str> {
        (self.on_item_error == OnItemError::Continue).then_some(LOOP_ERRORS)
    }
}

impl OnItemError {
    fn read(reader: &mut Reader<'_, '_>) -> Self {
        match reader.text("on_item_error").unwrap_or("fail") {
            "fail" => Self::Fail,
            "continue" => Self::Continue,
            other => {
                reader.fault(format!("`on_item_error` must be fail or continue, not {}.", quote(other)));
                Self::Fail
            }
        }
    }
}

impl Repeat {
    fn read(reader: &mut Reader<'_, '_>) -> Self {
        let list = reader.condition("loop_over");
        let condition = reader.condition("loop_while_condition");
        match (list, condition) {
            (Some(list), _) => Self::Over(list),
            (None, Some(condition)) => Self::While(condition),
            (None, None) => Self::Count(reader.count("loop_count").unwrap_or(DEFAULT_COUNT)),
        }
    }
}
