//! `synapse versions`, `synapse publish` and `synapse revert`.

use anyhow::Result;
use synapse_operations::catalog::versions::{LIST_VERSIONS, ListVersions, REVERT_TO_VERSION, RevertToVersion};
use synapse_operations::catalog::workflows::{PUBLISH_ORCHESTRATION, PublishWorkflow};

use crate::cli::{Publish, Revert, Versions};
use crate::client::Client;
use crate::output::{or_dash, print_line, print_table, print_warnings};

pub async fn versions(client: Client, Versions { name, agent, tool }: Versions) -> Result<()> {
    let arguments = ListVersions {
        orchestration_id: (!agent && !tool).then(|| name.clone()),
        agent_id: agent.then(|| name.clone()),
        tool_name: tool.then_some(name),
        ..ListVersions::default()
    };
    let rows = client.call_for_all(&LIST_VERSIONS, arguments).await?.into_iter().map(|saved| {
        let status = saved.live.then_some("live").or(saved.draft.then_some("draft"));
        [saved.id, or_dash(status), or_dash(saved.saved_at), or_dash(saved.saved_by)]
    });
    print_table(["VERSION", "STATUS", "SAVED", "BY"], rows);
    Ok(())
}

pub async fn publish(client: Client, Publish { workflow, version, discard_draft }: Publish) -> Result<()> {
    let arguments = PublishWorkflow { orchestration_id: workflow, version, discard_draft };
    let published = client.call(&PUBLISH_ORCHESTRATION, arguments).await?;
    let before = match published.previous_version {
        Some(previous) if previous != published.version => format!(", in place of version {previous}"),
        _ => String::new(),
    };
    print_line(&format!("Version {} of {} is live{before}", published.version, published.name));
    print_warnings(&published.warnings);
    Ok(())
}

pub async fn revert(client: Client, Revert { agent, tool, version }: Revert) -> Result<()> {
    let saved = client.call(&REVERT_TO_VERSION, RevertToVersion { agent_id: agent, tool_name: tool, version }).await?;
    print_line(&format!("{} is as it was at version {version}, and is now at version {}", saved.name, saved.version));
    print_warnings(&saved.warnings);
    Ok(())
}
