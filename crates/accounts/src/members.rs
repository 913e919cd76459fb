//! The people of a workspace, and their roles. Those who change them hold the workspace's lock.

use synapse_base::words::quote;
use synapse_base::{Result, Timestamp, refuse};
use synapse_store::{Db, Tx, WorkspaceId, install_sql, row, sql};

use crate::people::{self, Person};
use crate::{Caller, Role};

row! {
    pub struct Member {
        pub id: String,
        pub email: String,
        pub name: String,
        pub role: Role,
    }
}

macro_rules! select_members {
    ($rest:literal) => {
        concat!(
            "SELECT id, email, name, role FROM members JOIN people ON id = actor_id WHERE workspace_id = $1 AND ",
            $rest
        )
    };
}

pub async fn list(db: &Db, workspace: &WorkspaceId, after: &str, most: u32) -> Result<Vec<Member>> {
    db.all(sql!(workspace, select_members!("id > $2 ORDER BY id LIMIT $3"), after, most)).await
}

/// By id or email address.
pub async fn find(db: &Db, workspace: &WorkspaceId, reference: &str) -> Result<Option<Member>> {
    db.first(sql!(workspace, select_members!("$2 IN (id, email)"), reference.trim().to_lowercase())).await
}

/// Each one's id and name, and the person's role there.
pub async fn workspaces_of(db: &Db, person_id: &str) -> Result<Vec<(WorkspaceId, String, Role)>> {
    db.all(install_sql!(
        "SELECT id, name, role FROM members JOIN workspaces ON id = workspace_id WHERE actor_id = $1 ORDER BY id",
        person_id
    ))
    .await
}

pub(crate) async fn add(tx: &Tx, workspace: &WorkspaceId, person: &Person, role: Role) -> Result<()> {
    let actor = sql!(
        workspace,
        "INSERT INTO actors (workspace_id, id, kind, name, email, created_at) VALUES ($1, $2, 'person', $3, $4, $5)
         ON CONFLICT DO NOTHING",
        &person.id,
        &person.name,
        &person.email,
        Timestamp::now(),
    );
    tx.execute(actor).await?;
    let join = sql!(
        workspace,
        "INSERT INTO members (workspace_id, actor_id, role) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING",
        &person.id,
        role
    );
    tx.execute(join).await.map(drop)
}

pub(crate) fn check_grant(by: &Caller, role: Role) -> Result<()> {
    let most = by.role.min(Role::Owner);
    match role {
        Role::Memory => refuse!(InvalidArguments, "`memory` is a role for keys. Give a person viewer or more."),
        role if role > most => refuse!(Forbidden, "You can give roles up to {most}, not {role}."),
        _ => Ok(()),
    }
}

/// With no `role` they leave, and so does all that acts as them. Returns the member as they were.
pub async fn change(
    tx: &Tx,
    workspace: &WorkspaceId,
    by: &Caller,
    reference: &str,
    role: Option<Role>,
) -> Result<Member> {
    let Some(member) = find(tx, workspace, reference).await? else {
        refuse!(NotFound, "There is no member {}. See `synapse members list`.", quote(reference));
    };
    if member.role > by.role {
        refuse!(Forbidden, "Only an {} can change an {0}.", member.role);
    }
    let other_owner = sql!(workspace, select_members!("role = 'owner' AND id <> $2 LIMIT 1"), &member.id);
    let steps_down = member.role == Role::Owner && role != Some(Role::Owner) && by.role < Role::Operator;
    if steps_down && tx.first::<Member>(other_owner).await?.is_none() {
        refuse!(InUse, "This is the workspace's only owner. Make someone else an owner first.");
    }
    if role < Some(member.role) {
        tx.execute(sql!(workspace, "DELETE FROM invitations WHERE workspace_id = $1 AND actor_id = $2", &member.id))
            .await?;
    }
    match role {
        Some(role) => {
            check_grant(by, role)?;
            tx.execute(sql!(
                workspace,
                "UPDATE members SET role = $3 WHERE workspace_id = $1 AND actor_id = $2",
                &member.id,
                role
            ))
            .await?;
        }
        None => remove(tx, workspace, &member.id).await?,
    }
    Ok(member)
}

/// Their keys and links must not come back to life if they do.
async fn remove(tx: &Tx, workspace: &WorkspaceId, id: &str) -> Result<()> {
    let revoke = sql!(
        workspace,
        "UPDATE api_keys SET revoked_at = $3 WHERE workspace_id = $1 AND actor_id = $2 AND revoked_at IS NULL",
        id,
        Timestamp::now()
    );
    tx.execute(revoke).await?;
    tx.execute(sql!(workspace, "DELETE FROM passes WHERE workspace_id = $1 AND actor_id = $2", id)).await?;
    tx.execute(sql!(workspace, "DELETE FROM members WHERE workspace_id = $1 AND actor_id = $2", id)).await?;
    people::forget_those_with_no_workspace(tx).await
}
