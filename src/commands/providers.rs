//! `synapse providers`: a workspace's own keys to model providers.

use anyhow::Result;
use synapse_operations::catalog::common::{NameInWorkspace, PageInWorkspace};
use synapse_operations::catalog::providers::{
    ChangedProvider, DELETE_PROVIDER, LIST_PROVIDERS, SET_PROVIDER, SetProvider,
};

use crate::cli::Providers;
use crate::client::Client;
use crate::input::read_secret;
use crate::output::{or_dash, print_line, print_table};

pub async fn providers(client: Client, command: Providers, workspace: Option<String>) -> Result<()> {
    match command {
        Providers::Set { name, url, model, no_key } => {
            let key = if no_key || name == "ollama" { None } else { Some(read_secret("the key")?) };
            let changed = client.call(&SET_PROVIDER, SetProvider { name, workspace, key, url, model }).await?;
            print_changed(&changed);
        }
        Providers::List => list(&client, workspace).await?,
        Providers::Delete { name } => {
            let changed = client.call(&DELETE_PROVIDER, NameInWorkspace { name, workspace }).await?;
            print_changed(&changed);
        }
    }
    Ok(())
}

fn print_changed(changed: &ChangedProvider) {
    print_line(&format!("Done. The default model is {}.", changed.default_model));
}

async fn list(client: &Client, workspace: Option<String>) -> Result<()> {
    let providers = client.call_for_all(&LIST_PROVIDERS, PageInWorkspace { workspace, ..Default::default() }).await?;
    let rows = providers.into_iter().map(|provider| {
        [provider.name, or_dash(provider.url), provider.has_key.to_string(), or_dash(provider.default_model)]
    });
    print_table(["NAME", "URL", "HAS KEY", "DEFAULT MODEL"], rows);
    Ok(())
}
