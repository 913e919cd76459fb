//! Members, invitations and passwords. None of these operations is an MCP tool.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use synapse_accounts::people::{self, Password};
use synapse_accounts::tokens::Purpose;
use synapse_accounts::{Caller, Role, invitations, members, workspaces};
use synapse_announcements::mail::{LinkForAPerson, LinkPurpose};
use synapse_base::words::{list, quote};
use synapse_base::{Result, Timestamp, refuse};
use synapse_store::{Db, Tx, WorkspaceId};

use super::common::{Affected, Link, NoArguments, PageInWorkspace, resolve_workspace};
use super::links::LinkKind;
use crate::pipeline::{
    AuditTarget, Audited, Change, Effect, Existing, Operation, OperationContext, Page, PageBuilder, Time, define,
};

const PASSWORD_LINK: LinkKind =
    LinkKind { purpose: Purpose::NewPassword, path: "password", life: Duration::from_hours(24) };

/// Names a person, and the role that they are to have.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct MemberWithRole {
    pub email: String,
    /// Another workspace than the key's own, by id or name. For the operator only.
    pub workspace: Option<String>,
    pub role: Role,
}

/// A link for one person.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct PersonalLink {
    pub url: String,
    pub expires_at: Time,
    /// Whether it is being sent to them by mail too.
    #[serde(default)]
    pub mailed: bool,
}

/// Has `link` mailed if the caller's workspace has mail that someone with `trusted_role` has set up.
async fn mail_too(
    context: &OperationContext,
    tx: &Tx,
    to: &str,
    link: Link,
    purpose: LinkPurpose,
    trusted_role: Role,
) -> Result<PersonalLink> {
    let Link { url, expires_at } = link;
    let made_by = context.caller.actor.name.clone();
    let letter = LinkForAPerson { purpose, url: url.clone(), expires_at: expires_at.0, made_by, trusted_role };
    let mailed = context.services.announcements.mail_link(tx, context.workspace_id(), to, &letter).await?;
    Ok(PersonalLink { url, expires_at, mailed })
}

pub static INVITE_MEMBER: Operation<MemberWithRole, PersonalLink> = define(
    "invite_member",
    Role::Admin,
    Effect::Writes,
    "Make a link by which one person becomes a member. It works once, for a week.",
)
.not_over_mcp()
.changes(&invite_member);

async fn invite_member(context: OperationContext, arguments: MemberWithRole) -> Result<Change<PersonalLink>> {
    let workspace = resolve_workspace(&context, arguments.workspace).await?;
    let MemberWithRole { email, role, .. } = arguments;
    Ok(Change::in_workspace(workspace, move |tx, workspace| async move {
        if let Some(guard) = &context.replace_guard
            && let Some(earlier) = earlier_invitation(&tx, &workspace, &email).await?
        {
            guard.note(earlier);
        }
        let (invitation, secret) = invitations::create(&tx, &workspace, &context.caller, &email, role).await?;
        let link =
            Link { url: format!("{}/join/{secret}", context.public_url()), expires_at: Time(invitation.expires_at) };
        let purpose = LinkPurpose::Invitation { workspace_name: workspaces::get(&tx, &workspace).await?.name, role };
        // The operator's invitation to another workspace goes by the operator's own mail.
        let trusted_role = if workspace == *context.workspace_id() { role.max(Role::Admin) } else { Role::Operator };
        let link = mail_too(&context, &tx, &invitation.email, link, purpose, trusted_role).await?;
        Ok(Audited::new(link, AuditTarget::Invitation { name: invitation.email, role: Some(role) }))
    }))
}

async fn earlier_invitation(db: &Db, workspace: &WorkspaceId, email: &str) -> Result<Option<Existing>> {
    let email = people::email(email)?;
    let earlier = invitations::find(db, workspace, &email).await?;
    let Some(earlier) = earlier.filter(|earlier| earlier.expires_at > Timestamp::now()) else { return Ok(None) };
    Ok(Some(Existing {
        key: Existing::key_by_name("invitation", &earlier.id),
        loss: format!("The invitation of {} as {}, whose link stops working", quote(&email), earlier.role),
    }))
}

pub static LIST_MEMBERS: Operation<PageInWorkspace, Page<MemberSummary>> =
    define("list_members", Role::Admin, Effect::Reads, "List those who are invited, and the members.")
        .not_over_mcp()
        .calls(&list_members);

/// A member, who has a `name`, or someone who is invited, who has `invited_until`.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct MemberSummary {
    /// The id of the person or of the invitation.
    pub id: String,
    pub email: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    pub role: Role,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub invited_until: Option<Time>,
}

async fn list_members(context: OperationContext, arguments: PageInWorkspace) -> Result<Page<MemberSummary>> {
    let workspace = resolve_workspace(&context, arguments.workspace).await?;
    let after = arguments.cursor.unwrap_or_default();
    let mut page = PageBuilder::new(arguments.limit, 100);
    // The id of an invitation sorts before that of a person, so one cursor serves both lists.
    for invitation in invitations::list(context.store(), &workspace, &after, page.rows_to_fetch()).await? {
        let summary = MemberSummary {
            id: invitation.id,
            email: invitation.email,
            name: None,
            role: invitation.role,
            invited_until: Some(Time(invitation.expires_at)),
        };
        page.push(summary.id.clone(), summary);
    }
    for member in members::list(context.store(), &workspace, &after, page.rows_to_fetch()).await? {
        let summary = MemberSummary {
            id: member.id.into(),
            email: member.email,
            name: Some(member.name),
            role: member.role,
            invited_until: None,
        };
        page.push(summary.id.clone(), summary);
    }
    Ok(page.finish())
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct ChangedMember {
    /// Their email address.
    pub name: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

pub static SET_MEMBER_ROLE: Operation<MemberWithRole, ChangedMember> = define(
    "set_member_role",
    Role::Admin,
    Effect::Writes,
    "Change a member's role. It holds at once, for their keys too.",
)
.not_over_mcp()
.changes(&set_member_role);

async fn set_member_role(context: OperationContext, arguments: MemberWithRole) -> Result<Change<ChangedMember>> {
    let workspace = resolve_workspace(&context, arguments.workspace).await?;
    Ok(Change::in_workspace(workspace, move |tx, workspace| async move {
        change_role(&tx, &workspace, &context.caller, &arguments.email, Some(arguments.role)).await
    }))
}

pub static REMOVE_MEMBER: Operation<MemberRef, ChangedMember> = define(
    "remove_member",
    Role::Admin,
    Effect::Deletes,
    "Remove a member with their keys and connected clients, or withdraw an invitation.",
)
.not_over_mcp()
.changes(&remove_member);

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct MemberRef {
    pub email: String,
    /// Another workspace than the key's own, by id or name. For the operator only.
    pub workspace: Option<String>,
}

async fn remove_member(context: OperationContext, arguments: MemberRef) -> Result<Change<ChangedMember>> {
    let workspace = resolve_workspace(&context, arguments.workspace).await?;
    let email = arguments.email;
    Ok(Change::in_workspace(workspace, move |tx, workspace| async move {
        if invitations::withdraw(&tx, &workspace, &context.caller, &email).await? {
            let target = AuditTarget::Invitation { name: email.clone(), role: None };
            return Ok(Audited::new(ChangedMember { name: email, warnings: Vec::new() }, target));
        }
        change_role(&tx, &workspace, &context.caller, &email, None).await
    }))
}

/// With no `role`, the member is removed.
async fn change_role(
    tx: &Tx,
    workspace: &WorkspaceId,
    by: &Caller,
    email: &str,
    role: Option<Role>,
) -> Result<Audited<ChangedMember>> {
    let members::Changed { before, uninvited } = members::change(tx, workspace, by, email, role).await?;
    let mut warnings = Vec::new();
    if !uninvited.is_empty() {
        warnings.push(format!(
            "The invitations that they made are withdrawn: {}. Invite those again who should still join.",
            list(uninvited)
        ));
    }
    let target = AuditTarget::MemberRole { id: before.id, name: before.email.clone(), role, was: before.role };
    Ok(Audited::new(ChangedMember { name: before.email, warnings }, target))
}

pub static CREATE_PASSWORD_LINK: Operation<CreatePasswordLink, PersonalLink> = define(
    "create_password_link",
    Role::Operator,
    Effect::Writes,
    "Make a link by which someone sets a new password. It works once, for a day.",
)
.not_over_mcp()
.changes(&create_password_link);

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct CreatePasswordLink {
    pub email: String,
}

async fn create_password_link(
    context: OperationContext,
    arguments: CreatePasswordLink,
) -> Result<Change<PersonalLink>> {
    let Some(person) = people::find(context.store(), &arguments.email).await? else {
        refuse!(NotFound, "Nobody has an account as {}. Invite them instead.", quote(&arguments.email));
    };
    // The link is recorded in the workspace that it signs in to, so that the admins of `default` do not learn about
    // another workspace's member.
    let workspace = match members::workspaces_of(context.store(), &person.id).await?.into_iter().next() {
        Some((id, ..)) => id,
        None => context.workspace_id().clone(),
    };
    let change = Change::new(move |tx| async move {
        let link = PASSWORD_LINK.issue(&context, &tx, &person.id).await?;
        let link = mail_too(&context, &tx, &person.email, link, LinkPurpose::NewPassword, Role::Operator).await?;
        Ok(Audited::new(link, AuditTarget::MemberPassword { id: person.id, name: Some(person.email) }))
    });
    Ok(change.within(workspace))
}

pub static CHANGE_PASSWORD: Operation<ChangePassword, Affected> = define(
    "change_password",
    Role::Viewer,
    Effect::Replaces,
    "Change one's own password, and end one's sessions and links.",
)
.only_in_person()
.changes(&change_password);

#[derive(Clone, Default, Deserialize, JsonSchema)]
pub struct ChangePassword {
    pub current: String,
    pub new: String,
}

async fn change_password(context: OperationContext, arguments: ChangePassword) -> Result<Change<Affected>> {
    let email = context.caller.email.clone().unwrap_or_default();
    let person = people::verify(context.store(), &email, arguments.current, None).await?;
    let password = Password::new(arguments.new).await?;
    Ok(Change::new(move |tx| async move {
        person.ensure_stored(&tx).await?;
        person.set_password(&tx, password).await?;
        Ok(Audited::new(Affected { name: email }, AuditTarget::MemberPassword { id: person.id, name: None }))
    }))
}

pub static LIST_OWN_WORKSPACES: Operation<NoArguments, Page<Membership>> =
    define("list_own_workspaces", Role::Viewer, Effect::Reads, "List the workspaces that one is a member of.")
        .only_in_person()
        .calls(&list_own_workspaces);

#[derive(Clone, Serialize, JsonSchema)]
pub struct Membership {
    /// The id of the workspace.
    pub id: String,
    pub name: String,
    pub role: Role,
}

async fn list_own_workspaces(context: OperationContext, _: NoArguments) -> Result<Page<Membership>> {
    let all = members::workspaces_of(context.store(), &context.caller.actor.person_id()).await?;
    Ok(Page::whole(all.into_iter().map(|(id, name, role)| Membership { id: id.to_string(), name, role })))
}
