//! The steps that only reshape the state: `merge`, `extract_json` and `print`.

use serde_json::{Value, json};
use synapse_base::words::list;

use crate::format::steps::{MergeStrategy, Print};
use crate::machine::burst::{Burst, StepResult};
use crate::machine::finish::Finish;
use crate::machine::state::ThreadId;
use crate::text::{extract_json, text_of};

impl Burst<'_, '_> {
    pub(super) fn begin_merge(&mut self, id: ThreadId, strategy: MergeStrategy) -> StepResult {
        let inputs = self.inputs_of(id, self.step(id));
        let labelled = inputs.into_iter().map(|(key, value)| (self.source_label(id, &key), value));
        let merged = match strategy {
            MergeStrategy::List => labelled.map(|(source, data)| json!({"source": source, "data": data})).collect(),
            MergeStrategy::Dict => Value::Object(labelled.collect()),
            MergeStrategy::Concat => {
                let parts: Vec<_> = labelled.map(|(source, data)| format!("[{source}]:\n{}", text_of(&data))).collect();
                parts.join("\n\n").into()
            }
        };
        self.finish(id, Finish::with(merged))
    }

    /// A merged value is labelled with the step that writes it, or with its key if no step does.
    fn source_label(&self, id: ThreadId, key: &str) -> String {
        match self.program(id).writers_of(key).next() {
            Some(writer) => format!("{} ({})", writer.name, writer.id),
            None => key.to_owned(),
        }
    }

    pub(super) fn begin_extract_json(&mut self, id: ThreadId) -> StepResult {
        let step = self.step(id);
        let inputs = self.inputs_of(id, step);
        let texts: Vec<_> = inputs.values().filter(|value| !value.is_null()).map(text_of).collect();
        let finish = match extract_json(&texts.join("\n\n")) {
            Some(found) => Finish::with(found),
            None => {
                let warning = format!("No JSON was found in {}.", list(&step.input_keys));
                Finish { warning: Some(warning), ..Finish::with(Value::Null) }
            }
        };
        self.finish(id, finish)
    }

    pub(super) fn begin_print(&mut self, id: ThreadId, print: &Print) -> StepResult {
        if let Some(file_name) = &print.file_name {
            return self.print_to_a_file(id, &print.content, file_name);
        }
        let filled = self.fill_for_a_person(id, &print.content)?;
        self.note_unfilled_tags(filled.tags_left_as_written.into_iter().collect());
        self.finish(id, Finish::with(filled.text))
    }
}
