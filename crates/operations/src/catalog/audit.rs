//! Reading the audit log.

use jiff::civil::Date;
use jiff::tz::TimeZone;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use synapse_accounts::Role;
use synapse_accounts::audit::{self, Entry, Filter};
use synapse_base::ids::{ActorId, KeyId};
use synapse_base::words::{list, quote};
use synapse_base::{Result, Timestamp, json, refuse};
use synapse_triggers::schedules;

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
    /// A part of a name or an email address, in any case.
    pub who: Option<String>,
    /// A part of an operation's name or of what it was done to, in any case.
    pub what: Option<String>,
    /// mcp, rest, console, cli, slack or server.
    pub via: Option<String>,
    /// The first day, as YYYY-MM-DD in UTC.
    pub from: Option<String>,
    /// The last day.
    pub to: Option<String>,
    /// The zone of those days, such as Europe/Oslo, in place of UTC.
    pub timezone: Option<String>,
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
    /// mcp, rest, console, cli, slack or server.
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
    let zone = trimmed(arguments.timezone).map_or(Ok(TimeZone::UTC), |name| schedules::zone(&name))?;
    let filter = Filter {
        actor: actor.as_deref(),
        action: action.as_deref(),
        via: via.as_deref(),
        actor_has: arguments.who.as_deref().unwrap_or_default().trim(),
        entry_has: arguments.what.as_deref().unwrap_or_default().trim(),
        from: read_day(arguments.from)?.and_then(|day| start_of(day, &zone)),
        until: read_day(arguments.to)?.and_then(|day| start_of(day.tomorrow().ok()?, &zone)),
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

fn read_day(written: Option<String>) -> Result<Option<Date>> {
    let Some(written) = trimmed(written) else { return Ok(None) };
    let Ok(day) = Date::strptime("%Y-%m-%d", &written) else {
        refuse!(InvalidArguments, "{} is not a day. Write it as YYYY-MM-DD.", quote(&written));
    };
    Ok(Some(day))
}

/// A day at the very end of the calendar has no start, and so sets no bound.
fn start_of(day: Date, zone: &TimeZone) -> Option<Timestamp> {
    let start = day.to_zoned_datetime(zone.clone()).ok()?;
    Some(Timestamp(start.timestamp().as_millisecond()))
}
