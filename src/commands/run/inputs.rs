//! The inputs of `synapse run`. `KEY=@PATH` uploads a file.

use std::path::Path;

use anyhow::Result;
use serde_json::Value;
use synapse_base::json::Object;
use synapse_operations::catalog::workflows::{GET_ORCHESTRATION, GetWorkflow};
use synapse_workflow::format::state_schema::Type;

use crate::client::Client;
use crate::commands::files::upload;
use crate::output::report_spelt_out;

/// Only an input that is declared to hold files reads a path. So a script that passes a stranger's words to any other
/// cannot be made to send a file.
pub(super) async fn read(client: &Client, workflow: GetWorkflow, given: Vec<(String, String)>) -> Result<Object> {
    let has_a_path = given.iter().any(|(_, text)| text.starts_with('@'));
    let declared = if has_a_path { state_schema(client, workflow).await? } else { Value::Null };
    let is_a_file = |entry: &Value| entry["type"].as_str().and_then(Type::named) == Some(Type::File);
    let mut inputs = Object::new();
    for (key, text) in given {
        let entry = &declared[&key];
        match text.strip_prefix('@').map(Path::new) {
            Some(path) if is_a_file(entry) => _ = inputs.insert(key, upload(client, path).await?.into()),
            Some(path) if is_a_file(&entry["items"]) => {
                let mut files = inputs.get(&key).and_then(Value::as_array).cloned().unwrap_or_default();
                files.push(upload(client, path).await?.into());
                inputs.insert(key, files.into());
            }
            path => {
                if let Some(path) = path.filter(|path| path.is_file()) {
                    let tip = tip_for_a_file(&key, path);
                    report_spelt_out(&format!("The input {key} is not of type file, so {text} is sent as text. {tip}"));
                }
                inputs.insert(key, text.into());
            }
        }
    }
    Ok(inputs)
}

/// What to try if these inputs are refused.
pub(super) fn tip(given: &[(String, String)]) -> Option<String> {
    if given.is_empty() {
        return Some("Give each input as -i KEY=VALUE.".into());
    }
    let (key, path) = given.iter().find(|(_, text)| Path::new(text).is_file())?;
    Some(format!("{} For an input of type file, put @ before the path.", tip_for_a_file(key, Path::new(path))))
}

fn tip_for_a_file(key: &str, path: &Path) -> String {
    let path = path.to_string_lossy();
    let path = shlex::try_quote(&path).unwrap_or_default();
    format!("For the file's content, write -i {key}=\"$(cat {path})\".")
}

async fn state_schema(client: &Client, workflow: GetWorkflow) -> Result<Value> {
    let mut definition = client.call(&GET_ORCHESTRATION, workflow).await?;
    Ok(definition.other_fields.shift_remove("state_schema").unwrap_or_default())
}
