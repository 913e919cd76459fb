//! A tool step's arguments, or a search's filters: JSON whose texts are templates.

use serde_json::Value;
use synapse_base::json::{self, Object};
use synapse_base::limits::{JSON_DEPTH, MIB, REQUEST_BYTES};

use super::reader::Reader;
use crate::State;
use crate::template::Template;

#[derive(Debug, Clone, Default)]
pub struct Arguments(Vec<(String, Node)>);

#[derive(Debug, Clone)]
enum Node {
    Literal(Value),
    Text(Template),
    List(Vec<Node>),
    Object(Arguments),
}

impl Arguments {
    pub(super) fn read(reader: &mut Reader<'_, '_>, field: &str) -> Self {
        Self::of(reader.object(field).unwrap_or(&Object::new()), reader, field)
    }

    fn of(members: &Object, reader: &mut Reader<'_, '_>, field: &str) -> Self {
        Self(members.iter().map(|(name, value)| (name.clone(), Node::of(value, reader, field))).collect())
    }

    /// Whether a template would bring in an object, which in a filter would be read as operators.
    pub(crate) fn takes_in_an_object(&self, state: &dyn State) -> bool {
        self.0.iter().any(|(_, node)| node.takes_in_an_object(state))
    }

    pub fn names(&self) -> Vec<&str> {
        self.0.iter().map(|(name, _)| name.as_str()).collect()
    }

    pub(crate) fn fill(&self, state: &dyn State) -> Result<Object, String> {
        let mut room = REQUEST_BYTES;
        let filled = self.fill_within(state, &mut room)?;
        if filled.values().any(|value| json::deeper_than(value, JSON_DEPTH)) {
            return Err(format!("The arguments nest deeper than the limit of {JSON_DEPTH} levels."));
        }
        Ok(filled)
    }

    /// `room` is how many bytes the filled-in values may still take.
    fn fill_within(&self, state: &dyn State, room: &mut usize) -> Result<Object, String> {
        self.0.iter().map(|(name, node)| Ok((name.clone(), node.fill(state, room)?))).collect()
    }
}

impl Node {
    fn of(value: &Value, reader: &mut Reader<'_, '_>, field: &str) -> Self {
        match value {
            Value::String(text) => Self::Text(reader.template_in(field, text)),
            Value::Array(items) => Self::List(items.iter().map(|item| Self::of(item, reader, field)).collect()),
            Value::Object(members) => Self::Object(Arguments::of(members, reader, field)),
            literal => Self::Literal(literal.clone()),
        }
    }

    fn takes_in_an_object(&self, state: &dyn State) -> bool {
        match self {
            Self::Literal(_) => false,
            Self::List(items) => items.iter().any(|item| item.takes_in_an_object(state)),
            Self::Object(members) => members.takes_in_an_object(state),
            Self::Text(template) => template.value(state).is_ok_and(|value| {
                value.is_object() || value.as_array().is_some_and(|items| items.iter().any(Value::is_object))
            }),
        }
    }

    fn fill(&self, state: &dyn State, room: &mut usize) -> Result<Value, String> {
        match self {
            Self::Literal(value) => Ok(value.clone()),
            Self::List(items) => items.iter().map(|item| item.fill(state, room)).collect(),
            Self::Object(members) => members.fill_within(state, room).map(Value::Object),
            Self::Text(template) => {
                let value = template.value(state)?;
                let too_large = || format!("The arguments are past the limit of {} MiB.", REQUEST_BYTES / MIB);
                *room = room.checked_sub(json::byte_size(&value)).ok_or_else(too_large)?;
                Ok(value)
            }
        }
    }
}
