//! The routes under `/agents`.

use axum::response::Response;
use serde::Serialize;
use synapse_base::Result;
use synapse_base::ids::AgentId;
use synapse_http::json_response;
use synapse_operations::PageRequest;
use synapse_operations::catalog::agents::{AgentDefinition, AgentSummary, GET_AGENT, GetAgent, LIST_AGENTS};

use crate::request::Request;

#[derive(Serialize)]
struct Agent<'a> {
    id: &'a AgentId,
    name: &'a str,
    #[serde(rename = "type")]
    kind: &'a str,
    /// This is empty for the default model.
    model: &'a str,
    /// Clients expect this list, for which this server has nothing.
    capabilities: [&'a str; 0],
    description: &'a str,
}

impl<'a> From<&'a AgentSummary> for Agent<'a> {
    fn from(agent: &'a AgentSummary) -> Self {
        Self {
            id: &agent.id,
            name: &agent.name,
            kind: &agent.kind,
            model: agent.model.as_deref().unwrap_or_default(),
            capabilities: [],
            description: &agent.description,
        }
    }
}

impl<'a> From<&'a AgentDefinition> for Agent<'a> {
    fn from(agent: &'a AgentDefinition) -> Self {
        Self {
            id: &agent.id,
            name: agent.name(),
            kind: agent.kind(),
            model: agent.model().unwrap_or_default(),
            capabilities: [],
            description: agent.description(),
        }
    }
}

pub(crate) async fn list(request: Request) -> Result<Response> {
    let summaries = request.operations.call_for_all(&request.context, &LIST_AGENTS, PageRequest::default()).await?;
    let agents: Vec<_> = summaries.iter().map(Agent::from).collect();
    Ok(json_response(&agents))
}

pub(crate) async fn get(request: Request) -> Result<Response> {
    let agent = request
        .operations
        .call(&request.context, &GET_AGENT, GetAgent { agent_id: request.id(), version: None })
        .await?;
    Ok(json_response(&Agent::from(&agent)))
}
