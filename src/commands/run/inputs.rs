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
                if let Some(path) = path.filter(|path| path.is_file()).map(Path::display) {
                    report_spelt_out(&format!(
                        "The input {key} is not of type file, so {text} is sent as text. For the file's content, write \
                         -i {key}=\"$(cat {path})\"."
                    ));
                }
                inputs.insert(key, text.into());
            }
        }
    }
    Ok(inputs)
}

async fn state_schema(client: &Client, workflow: GetWorkflow) -> Result<Value> {
    let mut definition = client.call(&GET_ORCHESTRATION, workflow).await?;
    Ok(definition.other_fields.shift_remove("state_schema").unwrap_or_default())
}
