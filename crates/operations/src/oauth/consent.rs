//! An admin's yes or no to an app, and the tools that they grant it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use synapse_accounts::{Role, keys};
use synapse_base::words::{quote, shorten};
use synapse_base::{Result, refuse};
use synapse_engine::workflows;
use url::Url;

use super::clients::Client;
use super::tokens::Grant;
use super::{Denial, door_of};
use crate::operation::{Call, Change};
use crate::{Effect, Transport, offered};

const MOST_OFFERED: u32 = 1_000;

/// The query of the address that the app opened.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Request {
    client_id: String,
    redirect_uri: String,
    response_type: Option<String>,
    code_challenge: Option<String>,
    code_challenge_method: Option<String>,
    resource: Option<String>,
    state: Option<String>,
}

impl Request {
    /// The door that it is for, and its PKCE challenge.
    fn checked(&self, call: &Call) -> Result<(Transport, String), Denial> {
        if self.response_type.as_deref() != Some("code") {
            return Err(Denial::new("unsupported_response_type", "`response_type` must be `code`."));
        }
        let is_s256 =
            |challenge: &String| challenge.len() == 43 && self.code_challenge_method.as_deref() == Some("S256");
        let Some(challenge) = self.code_challenge.clone().filter(is_s256) else {
            return Err(Denial::new("invalid_request", "PKCE is required, with the method S256."));
        };
        let own = &call.engine.public_url;
        let door = self.resource.as_deref().map_or(Some(Transport::Mcp), |resource| door_of(resource, own));
        let why = || {
            format!(
                "`resource` must be {own}{}. Give the app that address, or set SYNAPSE_PUBLIC_URL.",
                crate::MCP_PATH
            )
        };
        Ok((door.ok_or_else(|| Denial::new("invalid_target", why()))?, challenge))
    }

    fn answered(&self, call: &Call, mut back: Url, answer: &[(&str, &str)]) -> String {
        let state = self.state.as_ref().map(|state| ("state", state));
        back.query_pairs_mut().extend_pairs(answer).extend_pairs(state).append_pair("iss", &call.engine.public_url);
        back.into()
    }
}

#[derive(Serialize, JsonSchema)]
struct Choice {
    /// An operation's name, or the id of an offered workflow: another may later have the same name.
    id: String,
    name: String,
    description: String,
    #[schemars(with = "String")]
    effect: Effect,
    role: Role,
}

async fn choices(call: &Call, door: Transport) -> Result<Vec<Choice>> {
    let operations = call.catalog.iter().filter(|operation| operation.is_at(door) && operation.is_for(&call.caller));
    let mut all = Vec::from_iter(operations.map(|operation| {
        let (name, description) = (operation.signature.name.clone(), &operation.signature.description);
        let description = description.split_inclusive(". ").next().unwrap_or_default().trim().into();
        Choice { id: name.clone(), name, description, effect: operation.signature.effect, role: operation.role }
    }));
    if door == Transport::Mcp {
        all.extend(
            workflows::offered_after(call.store(), call.workspace(), "run", MOST_OFFERED).await?.into_iter().map(
                |workflow| {
                    let description = format!("Run “{}”.", shorten(&workflow.name, 80));
                    Choice {
                        id: workflow.id,
                        name: workflow.tool_name,
                        description,
                        effect: Effect::Writes,
                        role: offered::ROLE,
                    }
                },
            ),
        );
    }
    Ok(all)
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Asking {
    /// By its own account.
    name: String,
    /// Where the answer goes: a host, or an app's scheme.
    returns_to: String,
    tools: Vec<Choice>,
    /// What is wrong with the request, and the `url` that tells the app so.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<synapse_base::json::Object>")]
    fault: Option<Value>,
}

fn place_of(back: &Url) -> String {
    back.host_str()
        .filter(|_| ["http", "https"].contains(&back.scheme()))
        .map_or_else(|| format!("{}:", back.scheme()), String::from)
}

pub(crate) async fn read(call: Call, request: Request) -> Result<Asking> {
    let client = Client::of(&call, &request.client_id).await?;
    let back = client.redirect(&request.redirect_uri)?;
    let mut asking = Asking { name: client.name, returns_to: place_of(&back), tools: Vec::new(), fault: None };
    match request.checked(&call) {
        Ok((door, _)) => asking.tools = choices(&call, door).await?,
        Err(Denial { error, description }) => {
            let url = request.answered(&call, back, &[("error", error), ("error_description", &description)]);
            asking.fault = Some(json!({"message": description, "url": url}));
        }
    }
    Ok(asking)
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Decision {
    #[serde(flatten)]
    request: Request,
    approve: bool,
    #[serde(default)]
    tools: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Decided {
    url: String,
}

pub(crate) async fn decide(call: Call, Decision { request, approve, tools }: Decision) -> Result<Change<Decided>> {
    let client = Client::of(&call, &request.client_id).await?;
    let back = client.redirect(&request.redirect_uri)?;
    let (door, challenge) = match request.checked(&call) {
        Ok(checked) if approve => checked,
        refused => {
            let error = refused.err().map_or("access_denied", |denial| denial.error);
            return Ok(Change::none(Decided { url: request.answered(&call, back, &[("error", error)]) }));
        }
    };
    let choices = choices(&call, door).await?;
    if let Some(unknown) = tools.iter().find(|id| choices.iter().all(|choice| choice.id != **id)) {
        refuse!(InvalidArguments, "{} is not a tool that can be granted. Load the page again.", quote(unknown));
    }
    let (ids, names): (Vec<_>, Vec<_>) =
        choices.into_iter().filter(|choice| tools.contains(&choice.id)).map(|choice| (choice.id, choice.name)).unzip();
    if ids.is_empty() {
        refuse!(InvalidArguments, "No tool is ticked. Go back, and tick at least one.");
    }
    Ok(Change::new(move |tx| async move {
        let name = format!("{} ({})", shorten(&client.name, 80), shorten(&place_of(&back), 100));
        let app = keys::connect_app(&tx, &call.caller, &name, ids).await?;
        let grant = Grant::new(&request.client_id, door);
        let code = grant.into_code(&tx, &app, request.redirect_uri.clone(), challenge).await?;
        let audited = json!({"type": "connected_app", "id": app.key_id, "name": name, "tools": names});
        Ok((Decided { url: request.answered(&call, back, &[("code", &code)]) }, audited))
    }))
}
