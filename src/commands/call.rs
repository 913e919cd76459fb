//! `synapse call`: calls any operation by its name, with JSON in and JSON out.

use anyhow::{Context, Result};
use serde_json::Value;

use crate::client::{Client, Refusal};
use crate::output::{print_json, print_table};

pub async fn call(client: Client, name: Option<String>, arguments: Option<String>) -> Result<()> {
    let Some(name) = name else {
        return list_operations(&client).await;
    };
    match client.call_by_name(&name, read_arguments(arguments)?).await {
        Ok(result) => {
            print_json(&result);
            Ok(())
        }
        Err(error) => {
            // A script reads the error's code from standard output.
            if let Some(refusal) = error.downcast_ref::<Refusal>() {
                print_json(&refusal.body);
            }
            Err(error)
        }
    }
}

fn read_arguments(given: Option<String>) -> Result<Value> {
    let text = match given {
        Some(text) if text == "-" => std::io::read_to_string(std::io::stdin())?,
        Some(text) => text,
        None => "{}".into(),
    };
    synapse_base::json::parse(text).context("The arguments must be a JSON object, such as '{\"run_id\": \"…\"}'")
}

async fn list_operations(client: &Client) -> Result<()> {
    let operations = client.list_operations().await?;
    let rows = operations.into_iter().map(|operation| [operation.name, first_sentence(&operation.description).into()]);
    print_table(["OPERATION", "WHAT IT DOES"], rows);
    Ok(())
}

fn first_sentence(text: &str) -> &str {
    text.split_inclusive(". ").next().unwrap_or_default()
}
