//! What the state holds when a run gets to a step.
//!
//! The document declares the shape of some values. For the others, such as a tool's reply, an earlier run shows it.

use std::collections::{HashMap, HashSet, VecDeque};

use indexmap::{IndexMap, IndexSet};
use serde_json::{Value, json};
use synapse_base::json::{self, Object};

use crate::Program;
use crate::format::form::{Field, Kind};
use crate::format::{Step, StepType};
use crate::keys::{LAST_ERROR, USER_INPUT};

const DEEPEST_PATH: usize = 5;
const PATHS_OF_A_KEY: usize = 60;
/// After a dot, these would be read as a keyword or as a method of the value before it.
const NOT_AFTER_A_DOT: &str = "and as assert async await break class continue def del elif else except finally for \
    from get global if import in is items keys lambda nonlocal not or pass raise return try values while with yield \
    False None True";

/// What earlier runs have held.
#[derive(Default)]
pub struct Samples {
    /// A result of each step, by its id.
    pub results: HashMap<String, Value>,
    pub state: Object,
}

/// A value, or a part of one, that a step can read.
pub struct Available {
    /// It starts with a key of the state.
    pub path: Vec<String>,
    pub origin: Origin,
    /// The name of its type in JSON Schema. It is empty if that is not known.
    pub type_name: String,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Origin {
    Message,
    Input,
    /// The result of the step that has this name.
    Step(String),
    /// The current item or pass of the loop that has this name.
    Loop(String),
    Error,
}

/// One key of the state.
pub(super) struct Source {
    origin: Origin,
    pub(super) schema: Value,
    pub(super) sample: Value,
}

/// A source, or a member of one at any depth.
struct Part<'s> {
    path: Vec<String>,
    schema: &'s Value,
    sample: &'s Value,
}

impl Available {
    /// The expression for it, which a template, a condition and Python all take.
    pub fn expression(&self) -> String {
        expression_for(&self.path)
    }
}

fn expression_for(path: &[String]) -> String {
    let mut expression = String::from("state");
    for name in path {
        let is_a_word = name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if is_a_word && NOT_AFTER_A_DOT.split(' ').all(|word| word != name) {
            expression += &format!(".{name}");
        } else {
            expression += &format!("[{}]", json::to_text(name));
        }
    }
    expression
}

/// Lists what the step `id` can read. The items of its loops and the inputs come first, and then the nearest results.
pub fn values_at(document: &Object, id: &str, samples: &Samples) -> Vec<Available> {
    let (program, _) = Program::compile(document);
    let Some(step) = program.steps.get(id) else { return Vec::new() };
    let mut values = Vec::new();
    for (key, source) in &sources_at(&program, document, step, samples) {
        for part in source.parts(key) {
            let type_name = part.type_name().into();
            values.push(Available { path: part.path, origin: source.origin.clone(), type_name });
        }
    }
    values
}

/// The other steps that name the result of `writer`.
pub fn readers_of<'p>(program: &'p Program, writer: &Step) -> Vec<&'p Step> {
    program.steps().filter(|step| step.id != writer.id && step.reads_output_of(writer)).collect()
}

/// Each key that the state may hold at `step`.
pub(super) fn sources_at(
    program: &Program,
    document: &Object,
    step: &Step,
    samples: &Samples,
) -> IndexMap<String, Source> {
    Search { program, document, samples }.sources_at(step)
}

struct Search<'a> {
    program: &'a Program,
    document: &'a Object,
    samples: &'a Samples,
}

impl<'a> Search<'a> {
    fn sources_at(&self, step: &'a Step) -> IndexMap<String, Source> {
        let program = self.program;
        let mut sources = IndexMap::new();
        for (key, entry) in program.state_schema.entries().filter(|(key, _)| program.writers_of(key).next().is_none()) {
            sources.insert(key.to_owned(), self.source(key, Origin::Input, entry.schema()));
        }
        sources.insert(USER_INPUT.into(), self.source(USER_INPUT, Origin::Message, json!({"type": "string"})));

        let mut around = program.all_containers_of(step);
        let earlier = self.steps_before(step, &around);
        if earlier.iter().any(|earlier| earlier.on_error.is_some()) {
            let schema = json!({"type": "object", "properties": {"message": {}, "step_name": {}}});
            sources.insert(LAST_ERROR.into(), self.source(LAST_ERROR, Origin::Error, schema));
        }
        // A loop's own conditions read what its latest pass has written.
        let mut latest = Vec::new();
        if step.is_loop() {
            around.push(step);
            latest = program.steps_inside(step);
        }
        for writer in earlier.into_iter().chain(latest) {
            if let Some(key) = &writer.output_key {
                sources.entry(key.clone()).or_insert_with(|| self.result_of(writer, key, &around));
            }
        }
        // What a later step writes is there from the start, if it has a default or is kept from run to run.
        let with_a_default = program.state_schema.entries().filter(|(_, entry)| entry.default.is_some());
        for key in with_a_default.map(|(key, _)| key).chain(program.persistent_keys.iter().map(String::as_str)) {
            sources.entry(key.into()).or_insert_with(|| self.source(key, Origin::Input, json!({})));
        }
        // An inner loop may go over a part of an outer loop's item.
        around.sort_by_key(|container| program.all_containers_of(container).len());
        for container in around {
            self.add_item_of(container, &mut sources);
        }
        sources
    }

    fn source(&self, key: &str, origin: Origin, schema: Value) -> Source {
        Source { origin, schema, sample: self.samples.state.get(key).cloned().unwrap_or_default() }
    }

    /// The steps that a run can have finished when it gets to `step`, the nearest first.
    fn steps_before(&self, step: &'a Step, around: &[&Step]) -> Vec<&'a Step> {
        let program = self.program;
        let mut leading_to: HashMap<&String, Vec<&Step>> = HashMap::new();
        for from in program.steps() {
            for to in
                program.steps_after(from, from.links().chain(from.detours())).into_iter().chain(from.lane_starts())
            {
                leading_to.entry(to).or_default().push(from);
            }
        }
        let mut seen = HashSet::new();
        let mut before = Vec::new();
        let mut behind = VecDeque::from([step]);
        while let Some(later) = behind.pop_front() {
            for &earlier in leading_to.get(&later.id).into_iter().flatten().filter(|it| seen.insert(&it.id)) {
                behind.push_back(earlier);
                if around.iter().all(|container| container.id != earlier.id) {
                    before.push(earlier);
                    before.extend(program.steps_inside(earlier));
                }
            }
        }
        before
    }

    /// `around` has the containers that are still under way.
    fn result_of(&self, writer: &Step, key: &str, around: &[&Step]) -> Source {
        let mut source = self.source(key, Origin::Step(writer.name.clone()), self.schema_of_result(writer));
        let has_ended = |container: &&Step| container.is_loop() && around.iter().all(|open| open.id != container.id);
        let is_gathered = self.program.all_containers_of(writer).iter().any(has_ended);
        let result = self.samples.results.get(&writer.id);
        if is_gathered {
            source.schema = json!({"type": "array", "items": {"properties": {"result": source.schema}}});
            if !source.sample.is_array() {
                let pass = |result| json!([{"iteration": 1, "agent": writer.name, "result": result}]);
                source.sample = result.map(pass).unwrap_or_default();
            }
        } else if let Some(result) = result {
            source.sample = result.clone();
        }
        source
    }

    fn written(&self, step: &Step) -> &'a Value {
        let mut steps = self.document.get("steps").into_iter().flat_map(json::items);
        steps.find(|written| written["id"] == *step.id).unwrap_or_default()
    }

    fn schema_of_result(&self, step: &Step) -> Value {
        let written = self.written(step);
        if written["output_schema"].is_object() {
            return written["output_schema"].clone();
        }
        let fields = match step.as_human() {
            Some(human) if human.fields.is_empty() => vec![Field::optional("response", Kind::String)],
            Some(human) => human.fields.clone(),
            None => json::items(&written["output_fields"]).filter_map(Field::of_a_model).collect(),
        };
        let text = json!({"type": "string"});
        let object = |properties: Value| json!({"type": "object", "properties": properties});
        if !fields.is_empty() {
            return object(fields.iter().map(|field| (&field.name, json!({"type": type_of(field.kind)}))).collect());
        }
        match step.step_type {
            StepType::Print if written["file_name"].is_string() => object(json!({"name": text})),
            StepType::Llm | StepType::Agent | StepType::Evaluator | StepType::Print => text,
            StepType::Read => object(json!({"text": text, "rows": {"type": "array"}})),
            StepType::Retrieve => object(json!({"context": text, "chunks": {"type": "array"}})),
            _ => json!({}),
        }
    }

    fn add_item_of(&self, container: &Step, sources: &mut IndexMap<String, Source>) {
        let Some(looping) = container.as_loop() else { return };
        let origin = Origin::Loop(container.name.clone());
        let index = Source { origin: origin.clone(), schema: json!({"type": "integer"}), sample: json!(0) };
        sources.shift_insert(0, looping.index_key.clone(), index);
        if !looping.is_for_each() {
            return;
        }
        let mut item = self.source(&looping.item_key, origin, json!({}));
        let over = json::text(&self.written(container)["loop_over"]).trim();
        let mut parts = sources.iter().flat_map(|(key, source)| source.parts(key));
        if let Some(list) = parts.find(|part| expression_for(&part.path) == over) {
            item.schema = list.schema.get("items").cloned().unwrap_or(json!({}));
            item.sample = list.sample.get(0).cloned().unwrap_or(item.sample);
        }
        drop(parts);
        sources.shift_insert(0, looping.item_key.clone(), item);
    }
}

fn type_of(kind: Kind) -> &'static str {
    match kind {
        Kind::Number => "number",
        Kind::Boolean => "boolean",
        Kind::List => "array",
        Kind::File => "object",
        _ => "string",
    }
}

impl Source {
    /// The value and its members, the shallow ones first. A list is not looked into.
    fn parts(&self, key: &str) -> Vec<Part<'_>> {
        let mut parts = vec![Part { path: vec![key.into()], schema: &self.schema, sample: &self.sample }];
        let mut done = 0;
        while let Some(Part { path, schema, sample }) = parts.get(done).filter(|part| part.path.len() < DEEPEST_PATH) {
            let (path, schema, sample) = (path.clone(), *schema, *sample);
            let members = [&schema["properties"], sample].into_iter().filter_map(Value::as_object);
            let names: IndexSet<&String> = members.flat_map(|members| members.keys().take(PATHS_OF_A_KEY)).collect();
            for name in names.into_iter().take(PATHS_OF_A_KEY - parts.len()) {
                let path = [path.as_slice(), std::slice::from_ref(name)].concat();
                parts.push(Part { path, schema: &schema["properties"][name], sample: &sample[name] });
            }
            done += 1;
        }
        parts
    }
}

impl Part<'_> {
    fn type_name(&self) -> &str {
        self.schema["type"].as_str().unwrap_or(match self.sample {
            Value::Null => "",
            Value::Bool(_) => "boolean",
            Value::Number(_) => "number",
            Value::String(_) => "string",
            Value::Array(_) => "array",
            Value::Object(_) => "object",
        })
    }
}
