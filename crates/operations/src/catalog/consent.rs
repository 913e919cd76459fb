//! An admin's yes or no to a client that asks to be connected by OAuth, and the tools that they grant it.
//!
//! The names of the two operations and of the audit log's target say "app", as they did in the first release.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use synapse_accounts::Role;
use synapse_base::words::{quote, shorten};
use synapse_base::{Result, refuse};
use synapse_definitions::workflows;
use synapse_oauth::{AuthorizationRequest, DenialCode, Resource};

use super::offered;
use crate::pipeline::{AuditTarget, Audited, Change, Effect, Operation, OperationContext, define};

const MOST_OFFERED_WORKFLOWS: u32 = 1_000;

pub static READ_APP_REQUEST: Operation<AuthorizationRequest, ConsentForm> = define(
    "read_app_request",
    Role::Admin,
    Effect::Reads,
    "Who asks to be connected by OAuth, and the tools that can be granted.",
)
.only_in_the_console()
.calls(&read_app_request);

#[derive(Clone, Serialize, JsonSchema)]
pub struct ConsentForm {
    /// The name that the client gives itself.
    pub name: String,
    /// Where the answer goes: a host, or a client's scheme.
    pub returns_to: String,
    pub tools: Vec<GrantableTool>,
    /// If this is set, the request cannot be granted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fault: Option<RequestFault>,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct GrantableTool {
    /// An operation's name, or the id of an offered workflow. Another workflow may later have the same name.
    pub id: String,
    pub name: String,
    pub description: String,
    pub effect: Effect,
    pub role: Role,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct RequestFault {
    pub message: String,
    /// The address that tells the client about it.
    pub url: String,
}

async fn read_app_request(context: OperationContext, request: AuthorizationRequest) -> Result<ConsentForm> {
    let authorization = context.oauth.identify(context.workspace(), request).await?;
    let mut form = ConsentForm {
        name: authorization.client_name.clone(),
        returns_to: authorization.returns_to(),
        tools: Vec::new(),
        fault: None,
    };
    match authorization.terms() {
        Ok(terms) => form.tools = grantable_tools(&context, terms.resource).await?,
        Err(denial) => {
            let url = authorization.explanation_url(&denial);
            form.fault = Some(RequestFault { message: denial.description, url });
        }
    }
    Ok(form)
}

async fn grantable_tools(context: &OperationContext, resource: Resource) -> Result<Vec<GrantableTool>> {
    let mut tools = Vec::new();
    for spec in context.catalog.specs() {
        if spec.is_available_to(&context.caller, resource.into()) {
            let first_sentence = spec.description.split_inclusive(". ").next().unwrap_or_default();
            tools.push(GrantableTool {
                id: spec.name.into(),
                name: spec.name.into(),
                description: first_sentence.trim().into(),
                effect: spec.effect,
                role: spec.role,
            });
        }
    }
    if resource == Resource::Mcp {
        let workflows = workflows::offered_after(
            context.store(),
            context.workspace_id(),
            offered::BEFORE_ALL_NAMES,
            MOST_OFFERED_WORKFLOWS,
        )
        .await?;
        for workflow in workflows {
            tools.push(GrantableTool {
                description: format!("Run “{}”.", shorten(&workflow.name, 80)),
                id: workflow.id.into(),
                name: workflow.tool_name,
                effect: Effect::Writes,
                role: offered::ROLE,
            });
        }
    }
    Ok(tools)
}

pub static CONNECT_APP: Operation<ConnectApp, ConsentGiven> =
    define("connect_app", Role::Admin, Effect::Writes, "Grant a client some tools, or turn it down.")
        .only_in_the_console()
        .changes(&connect_app);

#[derive(Clone, Default, Deserialize, JsonSchema)]
pub struct ConnectApp {
    #[serde(flatten)]
    pub request: AuthorizationRequest,
    pub approve: bool,
    /// The ids of the tools to grant.
    #[serde(default)]
    pub tools: Vec<String>,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct ConsentGiven {
    /// The address that takes the yes or the no back to the client.
    pub url: String,
}

async fn connect_app(context: OperationContext, arguments: ConnectApp) -> Result<Change<ConsentGiven>> {
    let authorization = context.oauth.identify(context.workspace(), arguments.request).await?;
    let terms = match authorization.terms() {
        Ok(terms) if arguments.approve => terms,
        Ok(_) => return Ok(Change::none(ConsentGiven { url: authorization.refusal_url(DenialCode::AccessDenied) })),
        Err(denial) => return Ok(Change::none(ConsentGiven { url: authorization.refusal_url(denial.code) })),
    };
    let mut granted = grantable_tools(&context, terms.resource).await?;
    if let Some(unknown) = arguments.tools.iter().find(|id| granted.iter().all(|tool| tool.id != **id)) {
        refuse!(InvalidArguments, "{} is not a tool that can be granted. Load the page again.", quote(unknown));
    }
    granted.retain(|tool| arguments.tools.contains(&tool.id));
    if granted.is_empty() {
        refuse!(InvalidArguments, "No tool is ticked. Go back, and tick at least one.");
    }
    let ids = granted.iter().map(|tool| tool.id.clone()).collect();
    let names = granted.into_iter().map(|tool| tool.name).collect();
    Ok(Change::new(move |tx| async move {
        let client = authorization.approve(&tx, &context.caller, terms, ids).await?;
        let target = AuditTarget::ConnectedApp { id: client.key_id, name: client.key_name, tools: names };
        Ok(Audited::new(ConsentGiven { url: client.url }, target))
    }))
}
