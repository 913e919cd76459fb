//! The name of a workflow's own tool. It is chosen when the workflow is named, and stored so that it does not change.

use synapse_base::ids::WorkflowId;
use synapse_base::secret::sha256_hex;
use synapse_base::{Result, words};
use synapse_store::{Db, WorkspaceId};

use crate::workflows;

const MAX_CHARS: usize = 40;
const SUFFIX_CHARS: usize = 8;

/// The built-in tools that start with `run_`.
const BUILT_IN: &[&str] = &["run_orchestration"];

/// Returns the plain name if that is free, and otherwise a name that ends in a digest of the id.
pub(crate) async fn choose(db: &Db, workspace: &WorkspaceId, id: &WorkflowId, name: &str) -> Result<String> {
    let plain = plain_name(name);
    let is_reserved = plain == "run" || BUILT_IN.contains(&plain.as_str());
    if !is_reserved && workflows::with_tool_name(db, workspace, &plain).await?.is_none_or(|owner| owner.id == *id) {
        return Ok(plain);
    }
    let stem = words::prefix(&plain, MAX_CHARS - SUFFIX_CHARS - 1).trim_end_matches('_');
    Ok(format!("{stem}_{}", &sha256_hex(id.as_str())[..SUFFIX_CHARS]))
}

fn plain_name(name: &str) -> String {
    let ascii = format!("run {}", deunicode::deunicode(name).to_lowercase());
    let parts: Vec<_> = ascii.split(|c: char| !c.is_ascii_alphanumeric()).filter(|part| !part.is_empty()).collect();
    words::prefix(&parts.join("_"), MAX_CHARS).trim_end_matches('_').to_owned()
}
