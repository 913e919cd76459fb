//! The `workflow` step, which runs another workflow as a child.

use crate::format::arguments::Arguments;
use crate::format::reader::Reader;
use crate::template::Template;

#[derive(Debug, Clone)]
pub struct Child {
    pub(crate) workflow_id: String,
    pub(crate) message: Option<Template>,
    pub(crate) inputs: Arguments,
}

impl Child {
    pub(super) fn read(reader: &mut Reader<'_, '_>) -> Self {
        Self {
            workflow_id: reader.required_string("workflow_id"),
            message: reader.template("prompt_template"),
            inputs: Arguments::read(reader, "inputs"),
        }
    }
}
