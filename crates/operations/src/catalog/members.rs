//! Members, invitations and passwords. None of these is an MCP tool.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use synapse_accounts::Role;
use synapse_accounts::invitations::{self, Invitation};
use synapse_accounts::members::{self, Member};
use synapse_accounts::people::{self, Password};
use synapse_accounts::tokens::Purpose;
use synapse_base::words::quote;
use synapse_base::{Result, refuse};

use super::administration::{Done, Page, PageIn, Where};
use super::memories::Nothing;
use crate::links::{self, Link};
use crate::operation::{Call, Change};

const RESET_LIFE: Duration = Duration::from_hours(24);

#[derive(Deserialize, JsonSchema)]
pub(super) struct Someone {
    email: String,
    #[serde(flatten)]
    place: Where,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct WithRole {
    #[serde(flatten)]
    someone: Someone,
    role: Role,
}

pub(super) async fn invite(
    call: Call,
    WithRole { someone: Someone { email, place }, role }: WithRole,
) -> Result<Change<Link>> {
    let workspace = place.resolve(&call).await?;
    let within = workspace.clone();
    let change = Change::new(move |tx| async move {
        let (Invitation { email, expires_at, .. }, secret) =
            invitations::create(&tx, &workspace, &call.caller, &email, role).await?;
        let link =
            Link { url: format!("{}/join/{secret}", call.engine.public_url), expires_at: expires_at.to_string() };
        Ok((link, json!({"type": "invitation", "name": email, "role": role})))
    });
    Ok(change.within(within))
}

pub(super) async fn list(call: Call, PageIn { place, page }: PageIn) -> Result<Page> {
    let (workspace, rows, after) = (place.resolve(&call).await?, page.rows(100), page.cursor().unwrap_or_default());
    // By their ids, invitations come first.
    let invited = invitations::list(call.store(), &workspace, after, rows).await?.into_iter().map(|Invitation { id, email, role, expires_at, .. }| {
        json!({"id": id, "email": email, "role": role, "invited_until": expires_at.to_string()})
    });
    let joined = members::list(call.store(), &workspace, after, rows).await?.into_iter();
    Ok(Page::of(
        rows,
        invited.chain(
            joined
                .map(|Member { id, email, name, role }| json!({"id": id, "email": email, "name": name, "role": role})),
        ),
    ))
}

pub(super) async fn set_role(call: Call, WithRole { someone, role }: WithRole) -> Result<Change<Done>> {
    change(call, someone, Some(role)).await
}

pub(super) async fn remove(call: Call, someone: Someone) -> Result<Change<Done>> {
    change(call, someone, None).await
}

async fn change(call: Call, Someone { email, place }: Someone, role: Option<Role>) -> Result<Change<Done>> {
    let workspace = place.resolve(&call).await?;
    let within = workspace.clone();
    let change = Change::new(move |tx| async move {
        if role.is_none() && invitations::withdraw(&tx, &workspace, &call.caller, &email).await? {
            let audited = json!({"type": "invitation", "name": email});
            return Ok((Done { name: email }, audited));
        }
        let member = members::change(&tx, &workspace, &call.caller, &email, role).await?;
        let audited =
            json!({"type": "member", "id": member.id, "name": member.email, "role": role, "was": member.role});
        Ok((Done { name: member.email }, audited))
    });
    Ok(change.within(within))
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Email {
    email: String,
}

pub(super) async fn link_to_reset(call: Call, Email { email }: Email) -> Result<Change<Link>> {
    let Some(person) = people::find(call.store(), &email).await? else {
        refuse!(NotFound, "Nobody has an account as {}. Invite them instead.", quote(&email));
    };
    // It is recorded where the link signs them in. The admins of `default` need not learn of another workspace's member.
    let first_workspace = members::workspaces_of(call.store(), &person.id).await?.into_iter().next();
    let within = first_workspace.map_or_else(|| call.workspace().clone(), |(id, ..)| id);
    let change = Change::new(move |tx| async move {
        let link = links::issue(&call, &tx, (Purpose::NewPassword, "password"), &person.id, RESET_LIFE).await?;
        Ok((link, json!({"type": "member", "id": person.id, "name": person.email})))
    });
    Ok(change.within(within))
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Passwords {
    current: String,
    new: String,
}

pub(super) async fn change_password(call: Call, Passwords { current, new }: Passwords) -> Result<Change<Done>> {
    let email = call.caller.email.clone().unwrap_or_default();
    let (person, new) = (people::verify(call.store(), &email, current, None).await?, Password::new(new).await?);
    Ok(Change::new(move |tx| async move {
        person.ensure_stored(&tx).await?;
        person.set_password(&tx, new).await?;
        Ok((Done { name: email }, json!({"type": "member", "id": person.id})))
    }))
}

pub(super) async fn own_workspaces(call: Call, _: Nothing) -> Result<Page> {
    let all = members::workspaces_of(call.store(), &call.caller.actor.id).await?.into_iter();
    Ok(Page::whole(all.map(|(id, name, role)| json!({"id": id.to_string(), "name": name, "role": role}))))
}
