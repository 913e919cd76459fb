//! An admin's yes or no to an app that asks to be connected by OAuth, and the tools that they grant it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use synapse_accounts::Role;
use synapse_base::words::{quote, shorten};
use synapse_base::{Result, refuse};
use synapse_definitions::workflows;
use synapse_oauth::{Authorization, AuthorizationRequest, DenialCode, Resource};

use super::offered;
use crate::pipeline::{AuditTarget, Audited, Change, Effect, Operation, OperationContext, define};

const MOST_OFFERED_WORKFLOWS: u32 = 1_000;

/// The query of the address that the app opened.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct AppRequest {
    pub client_id: String,
    pub redirect_uri: String,
    pub response_type: Option<String>,
    pub code_challenge: Option<String>,
    pub code_challenge_method: Option<String>,
    pub resource: Option<String>,
    pub state: Option<String>,
}

impl AppRequest {
    async fn identify(self, context: &OperationContext) -> Result<Authorization> {
        let Self { client_id, redirect_uri, response_type, code_challenge, code_challenge_method, resource, state } =
            self;
        let request = AuthorizationRequest {
            client_id,
            redirect_uri,
            response_type,
            code_challenge,
            code_challenge_method,
            resource,
            state,
        };
        context.oauth.identify(context.workspace(), request).await
    }
}

pub static READ_APP_REQUEST: Operation<AppRequest, ConsentForm> = define(
    "read_app_request",
    Role::Admin,
    Effect::Reads,
    "Who asks to be connected by OAuth, and the tools that can be granted.",
)
.only_in_the_console()
.calls(&read_app_request);

#[derive(Clone, Serialize, JsonSchema)]
pub struct ConsentForm {
    /// The name that the app gives itself.
    pub name: String,
    /// Where the answer goes: a host, or an app's scheme.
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
    /// The address that tells the app about it.
    pub url: String,
}

async fn read_app_request(context: OperationContext, request: AppRequest) -> Result<ConsentForm> {
    let authorization = request.identify(&context).await?;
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
    define("connect_app", Role::Admin, Effect::Writes, "Grant an app some tools, or turn it down.")
        .only_in_the_console()
        .changes(&connect_app);

#[derive(Clone, Default, Deserialize, JsonSchema)]
pub struct ConnectApp {
    #[serde(flatten)]
    pub request: AppRequest,
    pub approve: bool,
    /// The ids of the tools to grant.
    #[serde(default)]
    pub tools: Vec<String>,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct ConsentGiven {
    /// The address that takes the yes or the no back to the app.
    pub url: String,
}

async fn connect_app(context: OperationContext, arguments: ConnectApp) -> Result<Change<ConsentGiven>> {
    let authorization = arguments.request.identify(&context).await?;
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
        let app = authorization.approve(&tx, &context.caller, terms, ids).await?;
        let target = AuditTarget::ConnectedApp { id: app.key_id, name: app.key_name, tools: names };
        Ok(Audited::new(ConsentGiven { url: app.url }, target))
    }))
}
