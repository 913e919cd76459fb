//! The `transform` step, which runs Python.

use crate::format::reader::Reader;
use crate::reads::Script;

#[derive(Debug, Clone)]
pub struct Transform {
    pub(crate) script: Script,
}

impl Transform {
    pub(super) fn read(reader: &mut Reader<'_, '_>) -> Self {
        let script = Script::parse(reader.required_string("transform_code"));
        if !script.source.is_empty() && script.gives_no_result {
            reader.warn("its code never assigns `result`, so nothing is written. End it with `result = …`.");
        }
        reader.reads.add(&script.reads);
        Self { script }
    }
}
