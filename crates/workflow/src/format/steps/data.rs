//! The steps that only reshape the state: `merge` and `print`. An `extract_json` step has no settings.

use synapse_base::words::quote;

use crate::format::reader::Reader;
use crate::template::Template;

#[derive(Debug, Clone, Copy)]
pub enum MergeStrategy {
    List,
    Dict,
    Concat,
}

impl MergeStrategy {
    pub(super) fn read(reader: &mut Reader<'_, '_>) -> Self {
        match reader.text("merge_strategy").unwrap_or("list") {
            "list" => Self::List,
            "dict" => Self::Dict,
            "concat" => Self::Concat,
            other => {
                reader.fault(format!("`merge_strategy` must be list, dict or concat, not {}.", quote(other)));
                Self::List
            }
        }
    }
}

pub(super) fn read_print(reader: &mut Reader<'_, '_>) -> Template {
    reader.require("print_content");
    reader.template("print_content").unwrap_or_default()
}
