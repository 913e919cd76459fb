//! The `loop` step.

use std::collections::{BTreeMap, BTreeSet};

use crate::condition::Condition;
use crate::format::reader::Reader;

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
    /// The keys that the body's own steps write. Each is a list once the loop has ended.
    pub(crate) collected_keys: BTreeSet<String>,
    pub(crate) pass_keys: PassKeys,
    /// The ids of the steps that write the cursor of a paged call.
    pub(crate) cursor_writers: BTreeSet<String>,
}

#[derive(Debug, Clone)]
pub(crate) enum Repeat {
    Over(Condition),
    While(Condition),
    Count(u32),
}

impl Loop {
    /// The last three fields stay empty until all steps have been read and analysed.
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
        Self {
            body,
            repeat,
            break_if: reader.condition("loop_break_condition"),
            max_passes,
            item_key: reader.key("loop_item_key").unwrap_or_else(|| "loop_item".into()),
            index_key: reader.key("loop_index_key").unwrap_or_else(|| "loop_index".into()),
            collected_keys: BTreeSet::new(),
            pass_keys: PassKeys::new(),
            cursor_writers: BTreeSet::new(),
        }
    }

    /// Whether it makes one pass for each item of a list.
    pub(crate) fn is_for_each(&self) -> bool {
        matches!(self.repeat, Repeat::Over(_))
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
