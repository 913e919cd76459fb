//! Making, listing and deleting webhooks. An address is shown once, and a sender's secret never comes this way.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use synapse_accounts::Role;
use synapse_base::ids::WorkflowId;
use synapse_base::words::{name_fault, quote};
use synapse_base::{Result, refuse};
use synapse_definitions::workflows;
use synapse_store::Db;
use synapse_triggers::webhooks::{self, Target, Webhook, WebhookKey};

use super::common::trimmed;
use crate::pipeline::{
    AuditTarget, Audited, Change, Effect, Existing, Operation, OperationContext, Page, PageBuilder, Time, define,
    non_empty, numeric_cursor, paged_arguments,
};

pub use synapse_triggers::webhooks::{Scheme, Settings as WebhookSettings, Verify};

pub const WEBHOOKS_PATH: &str = "/hooks";

/// Names a webhook.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct WebhookRef {
    /// The workflow that it starts, by id or name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub orchestration_id: Option<String>,
    /// Instead: the event that it sends, for `wait` steps.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub event: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
}

/// What a [`WebhookRef`] stands for.
struct Found {
    key: WebhookKey,
    /// The name of its workflow or its event.
    target_name: String,
    existing: Option<Webhook>,
}

impl WebhookRef {
    fn of(key: WebhookKey) -> Self {
        let name = non_empty(Some(key.name));
        match key.target {
            Target::Workflow(id) => Self { orchestration_id: Some(id.into()), event: None, name },
            Target::Event(event) => Self { orchestration_id: None, event: Some(event), name },
        }
    }

    async fn look_up(self, db: &Db, context: &OperationContext) -> Result<Found> {
        let event = trimmed(self.event);
        let name = trimmed(self.name);
        for (argument, text) in [("event", &event), ("name", &name)] {
            if let Some(fault) = text.as_deref().and_then(name_fault) {
                refuse!(InvalidArguments, "`{argument}` {fault}.");
            }
        }
        let (target, target_name) = match (non_empty(self.orchestration_id), event) {
            (Some(reference), None) => {
                let workflow = workflows::get(db, context.workspace_id(), &reference).await?;
                (Target::Workflow(workflow.id), workflow.name)
            }
            (None, Some(event)) => (Target::Event(event.clone()), event),
            _ => refuse!(
                InvalidArguments,
                "Give either `orchestration_id`, for a webhook that starts a workflow, or `event`, for one that sends \
                 an event."
            ),
        };
        let key = WebhookKey { target, name: name.unwrap_or_default() };
        Ok(Found { existing: webhooks::find(db, context.workspace_id(), &key).await?, key, target_name })
    }
}

impl Found {
    fn audited(self, path: Option<String>, url: Option<String>, warnings: Vec<String>) -> Audited<WebhookResult> {
        let webhook = WebhookRef::of(self.key.clone());
        let webhook_name = webhook.name.clone();
        let target = match self.key.target {
            Target::Workflow(id) => AuditTarget::Webhook { id, name: self.target_name, webhook_name },
            Target::Event(name) => AuditTarget::EventWebhook { name, webhook_name },
        };
        Audited::new(WebhookResult { webhook, path, url, warnings }, target)
    }
}

pub static CREATE_WEBHOOK: Operation<CreateWebhook, WebhookResult> = define(
    "create_webhook",
    Role::Builder,
    Effect::Replaces,
    "Make a secret address whose POSTs start a workflow or send an event. It is shown this once, and replaces an \
     earlier one. The body is the run's message, and its fields fill the inputs.",
)
.changes(&create_webhook);

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct CreateWebhook {
    #[serde(flatten)]
    pub webhook: WebhookRef,
    #[serde(flatten)]
    pub settings: WebhookSettings,
    /// Replace only the settings.
    #[serde(default)]
    pub keep_address: bool,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct WebhookResult {
    #[serde(flatten)]
    pub webhook: WebhookRef,
    /// The path of a new address, under the server's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// The whole of a new address.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

async fn create_webhook(context: OperationContext, arguments: CreateWebhook) -> Result<Change<WebhookResult>> {
    Ok(Change::new(move |tx| async move {
        let workspace = context.workspace_id();
        let found = arguments.webhook.look_up(&tx, &context).await?;
        let mut settings = arguments.settings.checked(&found.key.target)?;
        let mut warnings = Vec::from_iter(secret_warning(&tx, &context, &settings).await?);
        let before = found.existing.as_ref().map(|existing| &existing.settings.0);
        if before.is_some_and(|before| before.verify.is_some()) && settings.verify.is_none() {
            warnings.push("It had `verify` before, and now takes a delivery with no signature.".into());
        }
        if arguments.keep_address {
            if before.is_none() {
                refuse!(NotFound, "{} has no such webhook. Leave out `keep_address`.", quote(&found.target_name));
            }
            Webhook::replace_settings(&tx, workspace, &found.key, &settings).await?;
            return Ok(found.audited(None, None, warnings));
        }
        if let Some(before) = before {
            // Someone who only replaces an address expects its bodies to be read as before.
            settings.reads_only_json = before.reads_only_json && settings == WebhookSettings::default();
            warnings.push("The earlier address has stopped working. Give the sender this one.".into());
            if let Some(guard) = &context.replace_guard {
                guard.note(Existing {
                    key: Existing::key_by_name("webhook", &found.key.to_text()),
                    loss: format!("The address that {} has now, which stops working", quote(&found.target_name)),
                });
            }
        }
        let secret = Webhook::create(&tx, workspace, &found.key, &settings, &context.caller.actor).await?;
        // The address of a dry run would never work.
        let path = context.dry_run.is_none().then(|| format!("{WEBHOOKS_PATH}/{secret}"));
        let url = path.as_ref().map(|path| format!("{}{path}", context.public_url()));
        Ok(found.audited(path, url, warnings))
    }))
}

pub(super) async fn secret_warning(
    db: &Db,
    context: &OperationContext,
    settings: &WebhookSettings,
) -> Result<Option<String>> {
    let Some(verify) = &settings.verify else { return Ok(None) };
    let secret = verify.secret(db, context.workspace_id(), context.secret_key()).await?;
    Ok(secret.is_none().then(|| verify.how_to_set_the_secret().told_to(context.reader())))
}

pub static LIST_WEBHOOKS: Operation<ListWebhooks, Page<WebhookSummary>> = define(
    "list_webhooks",
    Role::Viewer,
    Effect::Reads,
    "List the webhooks, with their settings and why each last refused a delivery.",
)
.calls(&list_webhooks);

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct ListWebhooks {
    pub orchestration_id: Option<String>,
    pub cursor: Option<String>,
    pub limit: Option<u32>,
}

paged_arguments!(ListWebhooks);

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct WebhookSummary {
    #[serde(flatten)]
    pub webhook: WebhookRef,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub orchestration_name: Option<String>,
    #[serde(flatten)]
    pub settings: WebhookSettings,
    pub created_at: Time,
    pub created_by: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_refusal: Option<LastRefusal>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct LastRefusal {
    pub at: Time,
    pub reason: String,
}

async fn list_webhooks(context: OperationContext, arguments: ListWebhooks) -> Result<Page<WebhookSummary>> {
    let store = context.store();
    let workspace = context.workspace_id();
    let mut only: Option<WorkflowId> = None;
    if let Some(reference) = non_empty(arguments.orchestration_id) {
        only = Some(workflows::get(store, workspace, &reference).await?.id);
    }
    let skip = numeric_cursor(arguments.cursor.as_deref(), 0)?;
    let mut page = PageBuilder::new(arguments.limit, 50);
    let rows = webhooks::list(store, workspace, only.as_ref(), skip, page.rows_to_fetch()).await?;
    for (position, (webhook, orchestration_name)) in (u64::from(skip) + 1..).zip(rows) {
        let summary = WebhookSummary {
            webhook: WebhookRef::of(webhook.key()),
            orchestration_name,
            warnings: Vec::from_iter(secret_warning(store, &context, &webhook.settings.0).await?),
            settings: webhook.settings.0,
            created_at: Time(webhook.created_at),
            created_by: webhook.actor_name,
            last_refusal: webhook.last_refusal.map(|last| LastRefusal { at: Time(last.0.at), reason: last.0.reason }),
        };
        page.push(position.to_string(), summary);
    }
    Ok(page.finish())
}

pub static DELETE_WEBHOOK: Operation<WebhookRef, WebhookResult> =
    define("delete_webhook", Role::Builder, Effect::Deletes, "Take away a webhook's address, at once.")
        .not_over_mcp()
        .changes(&delete_webhook);

async fn delete_webhook(context: OperationContext, arguments: WebhookRef) -> Result<Change<WebhookResult>> {
    Ok(Change::new(move |tx| async move {
        let found = arguments.look_up(&tx, &context).await?;
        if found.existing.is_none() {
            refuse!(NotFound => ListWebhooks, "{} has no such webhook.", quote(&found.target_name));
        }
        webhooks::delete(&tx, context.workspace_id(), &found.key).await?;
        Ok(found.audited(None, None, Vec::new()))
    }))
}
