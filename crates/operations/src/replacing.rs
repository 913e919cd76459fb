//! What a form in the console would replace. A program that gives a name in use means to replace that thing, but a
//! person may not know that it is there. So their change is made only once they have agreed to lose each such thing.
//!
//! It is decided in the transaction of the change, under the workspace's lock, so nothing can come in between.

use std::collections::HashSet;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::Serialize;
use serde_json::{Value, json};
use synapse_accounts::credits::prices;
use synapse_accounts::{invitations, people, plans, workspaces};
use synapse_base::json::{self, Object, text};
use synapse_base::words::quote;
use synapse_base::{Code, Result, refuse};
use synapse_engine::agents::{AGENTS, SKILLS};
use synapse_engine::{webhooks, workflows};
use synapse_knowledge::{bases, documents};
use synapse_store::{Db, Tx, WorkspaceId};
use synapse_tools::{TOOLS, apps, variables};

use crate::catalog::knowledge::web;
use crate::operation::{Call, Work};
use crate::{Operations, RequestContext};

/// A thing that is there already.
#[derive(Clone, Serialize)]
pub struct Existing {
    /// What a form sends to say that this thing may be replaced.
    pub key: String,
    /// What would be lost, for a person to read.
    pub loss: String,
}

/// What became of a form.
pub enum Sent {
    Done(Value),
    /// Nothing was changed.
    WouldReplace(Vec<Existing>),
}

impl Existing {
    /// For a form that shows a thing and edits it. `shown` is the thing as it is listed, so the key no longer fits
    /// once someone else has changed it.
    pub fn key_of(kind: &str, shown: &Value) -> String {
        format!("{kind}:{}", json::fingerprint(shown.clone()))
    }

    pub fn key_by_name(kind: &str, name: &str) -> String {
        Self::key_of(kind, &name.into())
    }

    fn named(kind: &str, name: &str, with: &str) -> Self {
        Self { key: Self::key_by_name(kind, name), loss: format!("The {kind} {}, with {with}", quote(name)) }
    }

    pub(crate) fn app(name: &str) -> Self {
        Self::named("app", name, "its address, its secrets and its tools")
    }

    fn tool(name: &str) -> Self {
        Self::named("tool", name, "all of its settings")
    }

    fn skill(name: &str) -> Self {
        Self::named("skill", name, "its instructions")
    }
}

/// Goes along with one call, and notes what that would replace.
pub(crate) struct Watch {
    arguments: Value,
    /// The keys of what may be replaced. A rehearsal has none, as it only wants to know.
    agreed: Option<HashSet<String>>,
    found: Mutex<Vec<Existing>>,
}

impl Watch {
    pub(crate) fn new(arguments: &Object, agreed: Option<HashSet<String>>) -> Arc<Self> {
        // Only names are looked at, and another argument may be a whole file.
        let naming = ["name", "model", "email", "kb", "orchestration_id", "url"];
        let arguments = naming.into_iter().map(|name| (name, arguments.get(name).map(json::plain))).collect();
        Arc::new(Self { arguments, agreed, found: Mutex::default() })
    }

    /// Refuses unless the person has agreed to each of `replaced`.
    pub(crate) fn check(&self, replaced: Vec<Existing>) -> Result<()> {
        if self.agreed.as_ref().is_some_and(|agreed| replaced.iter().all(|thing| agreed.contains(&thing.key))) {
            return Ok(());
        }
        *self.found.lock() = replaced;
        if self.agreed.is_some() {
            refuse!(NameTaken, "This would replace something that is there already, so nothing was done.");
        }
        Ok(())
    }

    pub(crate) fn take_found(&self) -> Vec<Existing> {
        std::mem::take(&mut self.found.lock())
    }

    /// The same work, which is undone if it replaces anything that was not agreed to.
    pub(crate) fn over<T: Send + 'static>(
        self: Arc<Self>,
        action: &'static str,
        workspace: WorkspaceId,
        work: Work<T>,
    ) -> Work<T> {
        let watched = async move |tx: Tx| {
            // An import names its things inside a file. What it has replaced shows in their versions afterwards.
            let is_an_import = matches!(action, "import_bundle" | "import_openapi");
            let earlier = if is_an_import { versions(&tx, &workspace).await? } else { Vec::new() };
            let mut replaced = Vec::from_iter(namesake(&tx, &workspace, action, &self.arguments).await?);

            // The work comes first, so that nobody is asked about a change that would be refused anyway.
            let (result, changed) = work(tx.clone()).await?;
            if is_an_import {
                let later = versions(&tx, &workspace).await?;
                let kept: HashSet<_> = later.iter().map(|(thing, version)| (&thing.key, version)).collect();
                let gone = earlier.iter().filter(|(thing, version)| !kept.contains(&(&thing.key, version)));
                replaced.extend(gone.map(|(thing, _)| thing.clone()));
            }
            if !changed.is_null() {
                self.check(replaced)?;
            }
            Ok((result, changed))
        };
        Box::new(|tx| Box::pin(watched(tx)))
    }
}

impl Operations {
    /// As [`call`](Self::call), but it replaces only the things whose keys are in `agreed`.
    pub async fn send_form(
        &self,
        visit: RequestContext,
        name: &str,
        arguments: Object,
        agreed: HashSet<String>,
    ) -> Result<Sent> {
        let watch = Watch::new(&arguments, Some(agreed));
        let call = Call { watch: Some(watch.clone()), ..self.call_by(visit) };
        let result = self.call_as(call, name, arguments).await;
        let found = watch.take_found();
        if found.is_empty() { result.map(Sent::Done) } else { Ok(Sent::WouldReplace(found)) }
    }
}

/// The thing that has the name which `action` is about to save under. Other operations refuse a name in use.
async fn namesake(db: &Db, workspace: &WorkspaceId, action: &str, arguments: &Value) -> Result<Option<Existing>> {
    let name = text(&arguments["name"]);
    let found = match action {
        "create_http_tool" | "create_python_tool" => {
            TOOLS.find(db, workspace, name).await?.map(|_| Existing::tool(name))
        }
        "create_skill" => SKILLS.find(db, workspace, name).await?.map(|skill| Existing {
            key: Existing::key_of("skill", &json!(skill.definition)),
            ..Existing::skill(name)
        }),
        "add_app" => apps::find(db, workspace, name).await?.map(|_| Existing::app(name)),
        "set_variable" => {
            let all = variables::list(db, workspace, "", u32::MAX).await?;
            let is_set = all.iter().any(|variable| variable.name == name);
            is_set.then(|| Existing::named("variable", name, "its value and its hosts"))
        }
        "set_provider" => {
            let name = name.to_lowercase();
            let provider = workspaces::get(db, workspace).await?.providers.0.remove(&name);
            provider.and_then(|provider| provider.sealed_key).map(|_| Existing::named("provider", &name, "its key"))
        }
        "set_plan" => plans::list(db).await?.into_iter().find(|(plan, _)| plan == name).map(|(_, limits)| {
            let mut listed = json!(limits.0);
            listed["name"] = name.into();
            Existing { key: Existing::key_of("plan", &listed), ..Existing::named("plan", name, "all of its limits") }
        }),
        "set_price" => {
            let model = text(&arguments["model"]).to_lowercase();
            let price = prices::list(db).await?.into_iter().find(|(priced, ..)| *priced == model);
            price.map(|(_, input, output)| Existing {
                key: Existing::key_by_name("price", &model),
                loss: format!("The price of {}, which is {input} in and {output} out", quote(&model)),
            })
        }
        "invite_member" => {
            let email = people::email(text(&arguments["email"]))?;
            let open = invitations::list(db, workspace, "", u32::MAX).await?;
            open.iter().find(|invitation| invitation.email == email).map(|invitation| Existing {
                key: Existing::key_by_name("invitation", &invitation.id),
                loss: format!("The invitation of {} as {}, whose link stops working", quote(&email), invitation.role),
            })
        }
        "create_webhook" => {
            let workflow = workflows::get(db, workspace, text(&arguments["orchestration_id"])).await?;
            webhooks::exists(db, workspace, &workflow.id).await?.then(|| Existing {
                key: Existing::key_by_name("webhook", &workflow.id),
                loss: format!("The address that starts {} now, which stops working", quote(&workflow.name)),
            })
        }
        "set_announcements" if arguments["url"].is_string() => {
            workspaces::get(db, workspace).await?.announcer.map(|announcer| Existing {
                key: Existing::key_by_name("announcements", &announcer.0.host),
                loss: format!("The announcements to {}, with their secret", quote(&announcer.0.host)),
            })
        }
        "add_document" => {
            let base = bases::get(db, workspace, text(&arguments["kb"])).await?;
            let address = web::parse(text(&arguments["url"])).ok().filter(|_| name.is_empty());
            let name = address.as_ref().map_or(name, |address| address.as_str());
            match documents::get(db, workspace, &base, name).await {
                Ok(document) => (document.name == name).then(|| Existing::named("document", name, "its text")),
                Err(error) if error.code == Code::NotFound => None,
                Err(error) => return Err(error),
            }
        }
        _ => None,
    };
    Ok(found)
}

/// All that an import can replace, each with its version.
async fn versions(db: &Db, workspace: &WorkspaceId) -> Result<Vec<(Existing, u32)>> {
    let mut all = Vec::new();
    for workflow in workflows::list_after(db, workspace, "", u32::MAX).await? {
        all.push((Existing::named("workflow", &workflow.name, "its steps"), workflow.version));
    }
    for agent in AGENTS.all(db, workspace).await? {
        all.push((Existing::named("agent", &agent.name, "all of its settings"), agent.version));
    }
    for tool in TOOLS.all(db, workspace).await? {
        all.push((Existing::tool(&tool.name), tool.version));
    }
    for skill in SKILLS.all(db, workspace).await? {
        all.push((Existing::skill(&skill.name), skill.version));
    }
    Ok(all)
}
