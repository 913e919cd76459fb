//! The `parallel` step.

use serde_json::Value;

use crate::format::reader::{Reader, texts};

#[derive(Debug, Clone, Default)]
pub struct Branch {
    pub(crate) steps: Vec<String>,
    /// The positions of the branches that write keys which this one reads. It starts after them.
    pub(crate) after: Vec<usize>,
    /// The branch may read any key, so it lets the others go first where it can.
    pub(crate) reads_any_key: bool,
}

pub(super) fn read_branches(reader: &mut Reader<'_, '_>) -> Vec<Branch> {
    let lists = reader.list("parallel_branches").iter().filter_map(Value::as_array).filter(|ids| !ids.is_empty());
    let branches: Vec<_> = lists.map(|ids| Branch { steps: texts(ids), ..Branch::default() }).collect();
    if branches.is_empty() {
        reader.block("it has nothing to run. List step ids in `parallel_branches`.");
    }
    branches
}
