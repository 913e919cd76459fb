//! What templates, conditions and Python see as `state`.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;
use synapse_base::json::Object;
use synapse_base::limits::CONDITION_WORK_BYTES;

use crate::text::parse_json;
use crate::work;

pub trait State {
    fn get(&self, key: &str) -> Option<&Value>;
    fn entries(&self) -> Vec<(&str, &Value)>;

    /// The value of `key` without a copy, if it is kept in a way that allows that.
    fn shared(&self, _key: &str) -> Option<Arc<Value>> {
        None
    }

    /// Parses `text`, which is borrowed from the value of `key` or from what this has returned for that key.
    fn json_in(&self, _key: &str, text: &str) -> Option<Arc<Value>> {
        parse_json(text).map(Arc::new)
    }

    /// Whether `object` is a form that was filled in without `field`.
    fn is_left_out(&self, _object: &Object, _field: &str) -> bool {
        false
    }

    /// Hears of work that was done on the state, in the units of the `work` module.
    fn count_work(&self, _units: usize) {}

    /// The most work that one condition may take.
    fn work_for_a_condition(&self) -> usize {
        CONDITION_WORK_BYTES
    }

    /// The most work that a template may take. Those of one step have, together, what a condition has.
    fn work_for_a_template(&self) -> usize {
        self.work_for_a_condition()
    }
}

impl State for Object {
    fn get(&self, key: &str) -> Option<&Value> {
        self.get(key)
    }

    fn entries(&self) -> Vec<(&str, &Value)> {
        self.iter().map(|(key, value)| (key.as_str(), value)).collect()
    }
}

/// The JSON that was found in texts, by each text's address. It must not outlive those texts.
#[derive(Debug, Default)]
pub(crate) struct ParsedTexts(Mutex<HashMap<usize, Option<Arc<Value>>>>);

impl ParsedTexts {
    /// `state` hears of the work, if the text has not been parsed before.
    pub(crate) fn json_in(&self, text: &str, state: &dyn State) -> Option<Arc<Value>> {
        let parse = || {
            state.count_work(text.len() * work::PARSED_BYTE);
            parse_json(text).map(Arc::new)
        };
        self.0.lock().entry(text.as_ptr().addr()).or_insert_with(parse).clone()
    }
}

/// A copy of a text has another address.
impl Clone for ParsedTexts {
    fn clone(&self) -> Self {
        Self::default()
    }
}
