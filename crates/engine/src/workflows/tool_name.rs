//! The name of a workflow's own tool. It is chosen when the workflow is named, and stored, so it stays put.

use synapse_base::secret::sha256_hex;
use synapse_base::{Result, words};
use synapse_store::{Db, WorkspaceId, sql};

const MAX_CHARS: usize = 40;
const SUFFIX_CHARS: usize = 8;

/// The built-in tools that start with `run_`.
const BUILT_IN: &[&str] = &["run_orchestration"];

/// The plain name if it is free; else one that ends in a digest of the id.
pub(super) async fn choose(db: &Db, workspace: &WorkspaceId, id: &str, name: &str) -> Result<String> {
    let plain = plain_name(name);
    let holder = sql!(workspace, "SELECT id FROM workflows WHERE workspace_id = $1 AND tool_name = $2", &plain);
    if plain != "run"
        && !BUILT_IN.contains(&plain.as_str())
        && db.first::<String>(holder).await?.is_none_or(|holder| holder == id)
    {
        return Ok(plain);
    }
    let stem = words::prefix(&plain, MAX_CHARS - SUFFIX_CHARS - 1).trim_end_matches('_');
    Ok(format!("{stem}_{}", &sha256_hex(id)[..SUFFIX_CHARS]))
}

fn plain_name(name: &str) -> String {
    let ascii = format!("run {}", deunicode::deunicode(name).to_lowercase());
    let parts: Vec<_> = ascii.split(|c: char| !c.is_ascii_alphanumeric()).filter(|part| !part.is_empty()).collect();
    words::prefix(&parts.join("_"), MAX_CHARS).trim_end_matches('_').to_owned()
}
