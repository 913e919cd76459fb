//! Checks a schedule when it is saved, because nobody is there to hear of a problem when it fires.

use synapse_accounts::Workspace;
use synapse_base::{Code, Result, refuse};
use synapse_chats::pins_for_chat;
use synapse_definitions::{Definitions, Runnable, pinning};
use synapse_workflow::machine::Run;

use super::schedule::Settings;

const USES_CALLER: &str = "It has steps on the model `caller`, so each run will pause until an MCP client answers \
                           them. For it to run alone, add a provider with `synapse providers set`.";

/// Says what would keep a scheduled run from getting anywhere. Refuses inputs that the target does not take.
pub async fn warnings(
    definitions: &Definitions,
    workspace: &Workspace,
    target: &Runnable,
    settings: &Settings,
) -> Result<Vec<String>> {
    let uses_caller;
    let pins = match target {
        Runnable::Workflow(workflow) => {
            let program = definitions.program(&workspace.id, &workflow.id, workflow.version).await?;
            Run::new(&workflow.id, &program, &settings.prompt, settings.inputs.clone())?;
            let resolution = pinning::of_workflow(definitions, workspace, workflow).await?;
            uses_caller = resolution.uses_caller;
            resolution.into_pins(&workflow.name)
        }
        Runnable::Agent(agent) => {
            if settings.prompt.trim().is_empty() || !settings.inputs.is_empty() {
                refuse!(InvalidArguments, "An agent's schedule needs a `prompt`, and takes no `inputs`.");
            }
            uses_caller = pinning::of_agent(definitions, workspace, agent).await?.uses_caller;
            pins_for_chat(definitions, workspace, agent).await
        }
    };
    match pins {
        Ok(_) if uses_caller => Ok(vec![USES_CALLER.into()]),
        Ok(_) => Ok(Vec::new()),
        Err(error) if error.code == Code::NotRunnable => Ok(vec![error.message]),
        Err(error) => Err(error),
    }
}
