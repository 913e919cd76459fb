//! The `transform` step, which runs Python.

use crate::format::reader::Reader;
use crate::reads::Script;

#[derive(Debug, Clone)]
pub struct Transform {
    pub(crate) script: Script,
}

impl Transform {
    pub(super) fn read(reader: &mut Reader<'_, '_>) -> Self {
        let code = reader.required_string("transform_code");
        let may_give_a_result = code.contains("result") || code.contains("return");
        if reader.has("output_key") && !code.is_empty() && !may_give_a_result {
            reader.warn("its code never assigns `result`, so nothing is written.");
        }
        Self { script: Script::parse(code) }
    }
}
