//! One row of a table of fields, and the shapes that a field's value can have.

use serde_json::Value;
use synapse_base::json::Object;
use synapse_base::limits::LIST_ENTRIES;

use crate::format::step_type::StepType;

/// The `types` of a field that is not limited to some types of step.
pub(super) const ALL: &[StepType] = &[];

#[derive(Debug)]
pub struct Field {
    pub name: &'static str,
    pub shape: Shape,
    /// The step types that use the field. An empty list means all of them.
    pub types: &'static [StepType],
    /// The help is empty for a field that is accepted for the sake of imported files, and is not advertised.
    pub help: &'static str,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Shape {
    Text,
    Flag,
    Count,
    Amount,
    Texts,
    Branches,
    Routes,
    Form,
    Steps,
    Object,
    Any,
}

pub(super) const fn field(name: &'static str, shape: Shape, types: &'static [StepType], help: &'static str) -> Field {
    Field { name, shape, types, help }
}

pub(super) const fn unadvertised(name: &'static str, shape: Shape, types: &'static [StepType]) -> Field {
    field(name, shape, types, "")
}

pub(crate) fn find(table: &'static [Field], name: &str) -> Option<&'static Field> {
    table.iter().find(|field| field.name == name)
}

impl Field {
    pub fn is_for(&self, step_type: StepType) -> bool {
        self.types.is_empty() || self.types.contains(&step_type)
    }

    pub fn is_advertised(&self) -> bool {
        !self.help.is_empty()
    }
}

impl Shape {
    pub(crate) fn fits(self, value: &Value) -> bool {
        let is_list_of = |shape: Self| value.as_array().is_some_and(|items| items.iter().all(|item| shape.fits(item)));
        match self {
            Self::Text => value.is_string(),
            Self::Flag => value.is_boolean(),
            Self::Count => value.as_u64().is_some_and(|count| (1..=u64::from(u32::MAX)).contains(&count)),
            Self::Amount => value.as_f64().is_some_and(|amount| amount >= 0.0),
            Self::Texts => is_list_of(Self::Text),
            Self::Branches => is_list_of(Self::Texts),
            Self::Routes => value.as_object().is_some_and(|map| map.values().all(|to| to.is_string() || to.is_null())),
            Self::Form => is_list_of(Self::Object),
            Self::Steps => value.is_array(),
            Self::Object => value.is_object(),
            Self::Any => true,
        }
    }

    pub(crate) fn is_too_long(self, value: &Value) -> bool {
        let is_limited = matches!(self, Self::Routes | Self::Form | Self::Object);
        let entries = value.as_array().map(Vec::len).or_else(|| value.as_object().map(Object::len));
        is_limited && entries.is_some_and(|entries| entries > LIST_ENTRIES)
    }

    /// Says what a value must be, as the end of a sentence.
    pub(crate) fn wanted(self) -> &'static str {
        match self {
            Self::Text => "text",
            Self::Flag => "true or false",
            Self::Count => "a whole number, at least 1",
            Self::Amount => "a number, at least 0",
            Self::Texts => "a list of texts",
            Self::Branches => "a list of lists of step ids, such as [[\"a\"], [\"b\", \"c\"]]",
            Self::Routes => "an object whose values are text or null",
            Self::Form => "a list of fields, such as [{\"name\": \"city\", \"type\": \"string\"}]",
            Self::Steps => "a list of steps",
            Self::Object | Self::Any => "an object",
        }
    }
}
