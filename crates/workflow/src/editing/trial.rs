//! The values that one step needs when it is tried alone.

use std::collections::HashSet;

use indexmap::{IndexMap, IndexSet};
use serde_json::{Value, json};
use synapse_base::json::Object;

use super::values::{Samples, Source, sources_at};
use crate::Program;
use crate::format::Step;
use crate::keys::{self, USER_INPUT};

/// What one step reads, to be given to it when it is tried alone.
#[derive(Default)]
pub struct TrialValues {
    /// A JSON Schema for each key.
    pub schemas: Object,
    pub samples: Object,
}

pub fn values_for_a_trial(document: &Object, id: &str, samples: &Samples) -> TrialValues {
    let (program, _) = Program::compile(document);
    let mut trial = TrialValues::default();
    let Some(step) = program.steps.get(id) else { return trial };
    let mut sources = sources_at(&program, document, step, samples);
    for key in keys_read_by(&program, step, &sources) {
        let (mut schema, mut sample) =
            sources.shift_remove(&key).map_or((json!({}), Value::Null), |source| (source.schema, source.sample));
        let fields = fields_read(step, &key);
        if let Some(fields) = fields.filter(|_| !sample.is_array() && !sample.is_string() && schema["type"] != "array")
        {
            let of_field = |field: &&str| (field.to_string(), json!(schema["properties"][field].as_object()));
            schema = json!({"type": "object", "properties": fields.iter().map(of_field).collect::<Object>()});
            if let Some(members) = sample.as_object_mut() {
                members.retain(|name, _| fields.contains(&name.as_str()));
            }
        }
        if !sample.is_null() {
            trial.samples.insert(key.clone(), sample);
        }
        trial.schemas.insert(key, schema);
    }
    trial
}

/// What the steps inside a container give each other is not asked for.
fn keys_read_by(program: &Program, step: &Step, sources: &IndexMap<String, Source>) -> IndexSet<String> {
    let mut steps = program.steps_inside(step);
    let is_made_inside = |key: &String| {
        let sets_it = |step: &Step| step.as_loop().is_some_and(|looping| looping.sets(key));
        sets_it(step) || steps.iter().any(|inner| inner.writes(key) || sets_it(inner))
    };
    let made_inside: HashSet<String> = steps
        .iter()
        .chain([&step])
        .flat_map(|step| &step.reads.keys)
        .filter(|key| is_made_inside(key))
        .cloned()
        .collect();
    steps.insert(0, step);
    let mut read = IndexSet::new();
    for step in steps {
        read.extend(step.reads.keys.iter().cloned());
        if step.reads.any_key {
            read.extend(sources.keys().cloned());
        }
        let falls_back_on_the_message = step.is_shown_the_message() || step.child_workflow().is_some();
        if falls_back_on_the_message && step.reads.keys.is_empty() {
            read.insert(USER_INPUT.to_owned());
        }
    }
    read.retain(|key| !keys::is_internal(key) && !made_inside.contains(key));
    read
}

/// Returns `None` if the step may read all of `key`.
fn fields_read<'s>(step: &'s Step, key: &str) -> Option<Vec<&'s str>> {
    let paths = step.reads.paths.iter().filter(|path| path.key == key);
    let fields: Vec<_> = paths.map(|path| path.field.as_deref()).collect::<Option<_>>()?;
    let is_shown_whole = step.input_keys.iter().any(|shown| shown == key);
    (!fields.is_empty() && !is_shown_whole).then_some(fields)
}
