//! The steps that choose a path from the state: `if_else` and `switch`.

use indexmap::IndexMap;

use crate::condition::Condition;
use crate::format::reader::Reader;

#[derive(Debug, Clone)]
pub struct IfElse {
    pub(crate) condition: Option<Condition>,
    pub(crate) if_true: Option<String>,
    pub(crate) if_false: Option<String>,
}

#[derive(Debug, Clone)]
pub struct Switch {
    pub(crate) expression: Option<Condition>,
    /// Each case leads to a step, or with `None` ends the thread's work.
    pub(crate) cases: IndexMap<String, Option<String>>,
    pub(crate) default: Option<String>,
}

impl IfElse {
    pub(super) fn read(reader: &mut Reader<'_, '_>) -> Self {
        if !reader.has("if_condition") {
            reader.warn("it has no `if_condition`, so it is always false.");
        }
        Self {
            condition: reader.condition("if_condition"),
            if_true: reader.string("if_true_step_id"),
            if_false: reader.string("if_false_step_id"),
        }
    }

    /// Whether one outcome has no step of its own, and so goes to `next_step_id`.
    pub(crate) fn falls_through(&self) -> bool {
        self.if_true.is_none() || self.if_false.is_none()
    }
}

impl Switch {
    pub(super) fn read(reader: &mut Reader<'_, '_>) -> Self {
        reader.require("switch_expression");
        Self {
            expression: reader.condition("switch_expression"),
            cases: reader.routes("switch_cases"),
            default: reader.string("switch_default_step_id"),
        }
    }
}
