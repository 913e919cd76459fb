//! The ways into a server.

use std::fmt;

use anyhow::{Context, Result, anyhow};
use reqwest::RequestBuilder;
use serde_json::{Value, json};

use crate::script::{Case, first_word};
use crate::support::Server;
use crate::support::server::mcp_message;

/// The console has pages for the operations that begin so. It sends any other as a form.
const READS: [&str; 8] = ["get_", "list_", "read_", "search_", "export_", "recall_", "fetch_", "whoami"];

#[derive(Clone, Copy)]
pub enum Door {
    Rest,
    Mcp,
    Cli,
    Console,
}

impl Door {
    /// The one door of a request that is no operation.
    pub fn only_for(request: &str) -> Option<Self> {
        match first_word(request).0 {
            "GET" | "POST" => Some(Self::Rest),
            "MCP" => Some(Self::Mcp),
            "synapse" => Some(Self::Cli),
            "PAGE" | "FORM" => Some(Self::Console),
            _ => None,
        }
    }
}

impl fmt::Display for Door {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Rest => "REST",
            Self::Mcp => "MCP",
            Self::Cli => "CLI",
            Self::Console => "console",
        })
    }
}

/// What the server says that it offers.
pub struct Catalog {
    operations: Vec<String>,
    tools: Vec<String>,
}

impl Catalog {
    pub fn doors_for(&self, request: &str) -> Vec<Door> {
        if let Some(door) = Door::only_for(request) {
            return vec![door];
        }
        let name = first_word(request).0;
        let mut doors = vec![Door::Rest, Door::Cli];
        if self.tools.iter().any(|tool| tool == name) {
            doors.push(Door::Mcp);
        }
        if !READS.iter().any(|start| name.starts_with(start)) {
            doors.push(Door::Console);
        }
        doors
    }

    /// A case that is refused does not count.
    pub fn without_a_case(&self, cases: &[Case]) -> Vec<&str> {
        let covers = |case: &Case, name| !case.timed.is_refused && first_word(&case.timed.request).0 == name;
        self.operations
            .iter()
            .map(String::as_str)
            .filter(|name| !cases.iter().any(|case| covers(case, *name)))
            .collect()
    }
}

pub struct Answer {
    pub is_refusal: bool,
    pub text: String,
}

pub struct Doors {
    pub server: Server,
    cookie: String,
    form_token: String,
}

impl Doors {
    pub async fn open(server: Server) -> Result<Self> {
        let link = server.operation("create_sign_in_link", json!({})).await?;
        let signed_in = server.http.post(link["url"].as_str().context("no link")?).send().await?;
        let cookie = signed_in.headers()["set-cookie"].to_str()?.split(';').next().unwrap_or_default().to_owned();
        let page = fetch(server.http.get(format!("{}/settings", server.url)).header("cookie", &cookie)).await?;
        let form_token = value_in(&page.text, "_token").context("the page has no form")?;
        Ok(Self { server, cookie, form_token })
    }

    pub async fn catalog(&self) -> Result<Catalog> {
        let openapi: Value = serde_json::from_str(&self.send("GET /api/v1/openapi.json", Door::Rest).await?.text)?;
        let paths = openapi["paths"].as_object().context("no paths")?.keys();
        let listed: Value = serde_json::from_str(&self.send("MCP tools/list", Door::Mcp).await?.text)?;
        let tools = listed["result"]["tools"].as_array().context("no tools")?.iter();
        Ok(Catalog {
            operations: paths.filter_map(|path| Some(path.strip_prefix("/api/v1/operations/")?.into())).collect(),
            tools: tools.filter_map(|tool| Some(tool["name"].as_str()?.into())).collect(),
        })
    }

    pub async fn send(&self, request: &str, door: Door) -> Result<Answer> {
        let Server { http, url, key, .. } = &self.server;
        // A path may be a whole address that the server gave.
        let at = |path: &str| format!("{url}{}", path.trim_start_matches(url));
        let (verb, rest) = first_word(request);
        let (target, body) = first_word(rest);
        match (verb, door) {
            ("PAGE", _) => fetch(http.get(at(rest)).header("cookie", &self.cookie)).await,
            ("FORM", _) => {
                let fields = arguments(body)?;
                let fields =
                    fields.as_object().into_iter().flatten().filter_map(|(name, text)| Some((name, text.as_str()?)));
                fetch(self.form(&at(target), fields)).await
            }
            ("GET", _) => fetch(http.get(at(rest)).bearer_auth(key)).await,
            ("POST", _) => fetch(http.post(at(target)).bearer_auth(key).json(&arguments(body)?)).await,
            ("MCP", _) => {
                self.mcp(json!({"jsonrpc": "2.0", "id": 1, "method": target, "params": arguments(body)?})).await
            }
            ("synapse", _) => self.command(shlex::split(rest).context("a quote is not closed")?).await,
            (_, Door::Mcp) => self.mcp(mcp_message(verb, arguments(rest)?)).await,
            (_, Door::Cli) => self.command(vec!["call".into(), verb.into(), arguments(rest)?.to_string()]).await,
            (_, Door::Console) => self.submit(verb, arguments(rest)?).await,
            (_, Door::Rest) => {
                fetch(http.post(at(&format!("/api/v1/operations/{verb}"))).bearer_auth(key).json(&arguments(rest)?))
                    .await
            }
        }
    }

    /// Sends an operation as a form. If the console asks whether to replace something, it is told to.
    async fn submit(&self, operation: &str, arguments: Value) -> Result<Answer> {
        let mut fields = vec![("_token".to_owned(), self.form_token.clone())];
        for (name, value) in arguments.as_object().into_iter().flatten() {
            fields.push((format!("json/{name}"), value.to_string()));
        }
        let url = format!("{}/do/{operation}", self.server.url);
        // The console's script asks to be told of the next page, and not to be sent there.
        let send = |fields| fetch(self.form(&url, fields).header("x-script", "1").header("cookie", &self.cookie));
        let answer = send(fields.clone()).await?;
        let Some(things) = value_in(&answer.text, "_replace").filter(|_| answer.is_refusal) else { return Ok(answer) };
        fields.push(("_replace".into(), things));
        send(fields).await
    }

    fn form(&self, url: &str, fields: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>) -> RequestBuilder {
        let form = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        let request = self.server.http.post(url).header("content-type", "application/x-www-form-urlencoded");
        request.header("origin", &self.server.url).body(form)
    }

    async fn mcp(&self, message: Value) -> Result<Answer> {
        let Server { http, url, key, .. } = &self.server;
        let mut answer = fetch(http.post(format!("{url}/api/v1/mcp")).bearer_auth(key).json(&message)).await?;
        // Inside a text, these quotes would be escaped.
        answer.is_refusal |= answer.text.contains(r#""isError":true"#) || !answer.text.contains(r#""result":"#);
        Ok(answer)
    }

    async fn command(&self, words: Vec<String>) -> Result<Answer> {
        let output = self.server.command().args(words).output().await?;
        let text = String::from_utf8([output.stdout, output.stderr].concat())?;
        Ok(Answer { is_refusal: !output.status.success(), text })
    }
}

fn arguments(yaml: &str) -> Result<Value> {
    if yaml.is_empty() { Ok(json!({})) } else { synapse_base::yaml::parse(yaml).map_err(|why| anyhow!(why)) }
}

/// Returns the value of a page's first field or button of this name.
fn value_in(page: &str, name: &str) -> Option<String> {
    let (_, rest) = page.split_once(&format!(r#"name="{name}" value=""#))?;
    Some(rest.split_once('"')?.0.into())
}

async fn fetch(request: RequestBuilder) -> Result<Answer> {
    let response = request.send().await?;
    // A page that sends the browser on was not shown, but a form does that when it has worked.
    let is_accepted = response.status().is_success() || response.headers().contains_key("set-cookie");
    Ok(Answer { is_refusal: !is_accepted, text: response.text().await? })
}
