//! A plain path into the state: `{{ state.a.b }}`, `{state.a.b}` or `{{ state.a.b | default('none') }}`.
//!
//! It needs no engine, and its keys may hold a hyphen, which Jinja would read as a minus.

use std::borrow::Cow;

use serde_json::Value;

use super::tags::ReferenceTag;
use crate::State;
use crate::reads::{Chain, Path};

#[derive(Debug, Clone)]
pub(super) struct Reference {
    pub(super) written: String,
    path: Vec<String>,
    /// The default stands in for a value that is missing or null.
    pub(super) default: Option<Value>,
}

impl Reference {
    pub(super) fn of(tag: ReferenceTag<'_>) -> Self {
        let path = tag.path.replace('[', ".").replace(']', "").split('.').map(String::from).collect();
        Self { written: tag.written.to_owned(), path, default: tag.default }
    }

    pub(super) fn start(&self) -> Path {
        Path { key: self.path[0].clone(), field: self.path.get(1).cloned() }
    }

    pub(super) fn chain(&self) -> Chain {
        Chain { key: self.path[0].clone(), hops: self.path[1..].iter().cloned().map(Some).collect() }
    }

    pub(super) fn look_up<'v>(&'v self, state: &'v dyn State) -> Option<Cow<'v, Value>> {
        let found = self.value_at(&self.path, state);
        match &self.default {
            Some(default) if found.as_deref().is_none_or(Value::is_null) => Some(Cow::Borrowed(default)),
            _ => found,
        }
    }

    pub(super) fn is_left_out_of_a_form(&self, state: &dyn State) -> bool {
        let Some((field, path)) = self.path.split_last() else { return false };
        let form = self.value_at(path, state);
        form.as_deref().and_then(Value::as_object).is_some_and(|form| state.is_left_out(form, field))
    }

    fn value_at<'v>(&self, path: &[String], state: &'v dyn State) -> Option<Cow<'v, Value>> {
        let (key, rest) = path.split_first()?;
        self.follow(state.get(key)?, rest, state)
    }

    /// Follows a path into a value. A text that holds a JSON object is looked into too, as a model's reply often is one.
    fn follow<'v>(&self, value: &'v Value, path: &[String], state: &dyn State) -> Option<Cow<'v, Value>> {
        let Some((key, rest)) = path.split_first() else { return Some(Cow::Borrowed(value)) };
        match value {
            Value::Object(members) => self.follow(members.get(key)?, rest, state),
            Value::Array(items) => {
                let index = key.parse::<isize>().ok()?;
                let from = if index < 0 { items.len() } else { 0 };
                self.follow(items.get(from.checked_add_signed(index)?)?, rest, state)
            }
            Value::String(text) => {
                let inner = state.json_in(&self.path[0], text).filter(|inner| inner.is_object())?;
                Some(Cow::Owned(self.follow(&inner, path, state)?.into_owned()))
            }
            _ => None,
        }
    }
}
