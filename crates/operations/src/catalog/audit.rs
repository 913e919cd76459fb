//! Reading the audit log.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use synapse_accounts::Role;
use synapse_accounts::audit::{self, Filter};
use synapse_base::words::{list as listed, quote};
use synapse_base::{Result, Timestamp, refuse};

use super::administration::{Page, PageIn};
use crate::operation::Call;

const DOORS: [&str; 5] = ["mcp", "rest", "console", "cli", "server"];

#[derive(Deserialize, JsonSchema)]
pub(super) struct List {
    /// An id, a name or an email address.
    actor: Option<String>,
    /// An operation's name.
    action: Option<String>,
    /// mcp, rest, console, cli or server.
    via: Option<String>,
    /// The first day, as YYYY-MM-DD in UTC.
    from: Option<String>,
    /// The last day.
    to: Option<String>,
    #[serde(flatten)]
    page: PageIn,
}

fn day(written: Option<&str>) -> Result<Option<Timestamp>> {
    let Some(written) = written else { return Ok(None) };
    match Timestamp::of_day(written) {
        None => refuse!(InvalidArguments, "{} is not a day. Write it as YYYY-MM-DD.", quote(written)),
        start => Ok(start),
    }
}

pub(super) async fn list(
    call: Call,
    List { actor, action, via, from, to, page: PageIn { place, page } }: List,
) -> Result<Page> {
    let [actor, action, via, from, to] =
        [&actor, &action, &via, &from, &to].map(|text| text.as_deref().map(str::trim).filter(|text| !text.is_empty()));
    if via.is_some_and(|via| !DOORS.contains(&via)) {
        refuse!(InvalidArguments, "`via` must be one of {}.", listed(DOORS));
    }
    let until = day(to)?.map(|start| start.plus(std::time::Duration::from_hours(24)));
    let for_the_operator = call.caller.role == Role::Operator;
    let (filter, rows) = (Filter { actor, action, via, from: day(from)?, until, for_the_operator }, page.rows(50));
    let entries = audit::list(call.store(), &place.resolve(&call).await?, filter, page.cursor(), rows).await?;
    let items = entries.into_iter().map(|entry| {
        json!({
            "id": entry.id,
            "at": entry.at.to_string(),
            "actor": {"id": entry.actor_id, "name": entry.actor_name, "email": entry.email, "key_id": entry.key_id},
            "action": entry.action,
            "metadata": entry.metadata.0,
        })
    });
    Ok(Page::of(rows, items))
}
