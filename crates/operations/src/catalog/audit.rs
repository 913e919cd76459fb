//! Reading the audit log.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use synapse_accounts::Role;
use synapse_accounts::audit::{self, Entry, Filter};
use synapse_base::ids::{ActorId, KeyId};
use synapse_base::words::{list, quote};
use synapse_base::{Result, Timestamp, json, refuse};

use super::common::{resolve_workspace, trimmed};
use crate::pipeline::{
    Effect, Operation, OperationContext, Page, PageBuilder, Time, Transport, define, non_empty, paged_arguments,
};

pub static LIST_AUDIT_LOG: Operation<ListAuditLog, Page<AuditEntry>> = define(
    "list_audit_log",
    Role::Admin,
    Effect::Reads,
    "List who built, deleted, answered or set what, newest first.",
)
.not_over_mcp()
.calls(&list_audit_log);

#[derive(Clone, Default, Deserialize, JsonSchema)]
pub struct ListAuditLog {
    /// An id, a name or an email address.
    pub actor: Option<String>,
    /// An operation's name.
    pub action: Option<String>,
    /// mcp, rest, console, cli or server.
    pub via: Option<String>,
    /// The first day, as YYYY-MM-DD in UTC.
    pub from: Option<String>,
    /// The last day.
    pub to: Option<String>,
    /// Another workspace than the key's own, by id or name. For the operator only.
    pub workspace: Option<String>,
    pub cursor: Option<String>,
    pub limit: Option<u32>,
}

paged_arguments!(ListAuditLog);

#[derive(Clone, Serialize, JsonSchema)]
pub struct AuditEntry {
    pub id: String,
    pub at: Time,
    pub actor: AuditActor,
    pub action: String,
    pub metadata: AuditMetadata,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct AuditActor {
    pub id: ActorId,
    pub name: String,
    pub email: Option<String>,
    /// It is empty for a person who signed in without a key.
    pub key_id: KeyId,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct AuditMetadata {
    /// mcp, rest, console, cli or server.
    pub via: String,
    pub target: LoggedTarget,
}

/// What was changed, as the version that wrote the row described it. It is an object, or for an import a list of them.
#[derive(Clone, Serialize, JsonSchema)]
#[serde(transparent)]
pub struct LoggedTarget(pub Value);

impl LoggedTarget {
    /// Its name, or else its id. It is empty if the target has neither.
    pub fn label(&self) -> &str {
        self.0["name"].as_str().unwrap_or(json::text(&self.0["id"]))
    }

    /// The name of the other workspace in which the operator made the change.
    pub fn workspace(&self) -> Option<&str> {
        self.0["workspace"].as_str()
    }

    /// The decision, if the change was the answer to an approval.
    pub fn approved(&self) -> Option<bool> {
        self.0["approved"].as_bool()
    }
}

impl From<Entry> for AuditEntry {
    fn from(entry: Entry) -> Self {
        let mut metadata = entry.metadata.0;
        Self {
            id: entry.id,
            at: Time(entry.at),
            actor: AuditActor { id: entry.actor_id, name: entry.actor_name, email: entry.email, key_id: entry.key_id },
            action: entry.action,
            metadata: AuditMetadata {
                via: json::text(&metadata["via"]).into(),
                target: LoggedTarget(metadata["target"].take()),
            },
        }
    }
}

async fn list_audit_log(context: OperationContext, arguments: ListAuditLog) -> Result<Page<AuditEntry>> {
    let via = trimmed(arguments.via);
    if via.as_deref().is_some_and(|via| !Transport::NAMES.contains(&via)) {
        refuse!(InvalidArguments, "`via` must be one of {}.", list(Transport::NAMES));
    }
    let actor = trimmed(arguments.actor);
    let action = trimmed(arguments.action);
    let filter = Filter {
        actor: actor.as_deref(),
        action: action.as_deref(),
        via: via.as_deref(),
        from: start_of_day(arguments.from)?,
        until: start_of_day(arguments.to)?.map(|start| start.plus(Duration::from_hours(24))),
        for_the_operator: context.caller.role == Role::Operator,
    };
    let workspace = resolve_workspace(&context, arguments.workspace).await?;
    let before = non_empty(arguments.cursor.as_deref());
    let mut page = PageBuilder::new(arguments.limit, 50);
    for entry in audit::list(context.store(), &workspace, filter, before, page.rows_to_fetch()).await? {
        page.push(entry.id.clone(), AuditEntry::from(entry));
    }
    Ok(page.finish())
}

fn start_of_day(written: Option<String>) -> Result<Option<Timestamp>> {
    let Some(written) = trimmed(written) else { return Ok(None) };
    let Some(start) = Timestamp::of_day(&written) else {
        refuse!(InvalidArguments, "{} is not a day. Write it as YYYY-MM-DD.", quote(&written));
    };
    Ok(Some(start))
}
