//! The ways to a session in the console. They come before there is a caller, so they are not in the catalog.
//!
//! Each returns the secret of a new session.

use std::time::Duration;

use serde_json::{Value, json};
use synapse_accounts::browsers::Browser;
use synapse_accounts::people::{self, Password, Person};
use synapse_accounts::tokens::{self, Purpose, Token};
use synapse_accounts::{Caller, Role, audit, callers, invitations, members, workspaces};
use synapse_base::{Code, Error, Result, refuse};
use synapse_store::{Db, Tx, WorkspaceId};

use crate::{Operations, Transport, without_internals};

pub const SESSION_LIFE: Duration = Duration::from_hours(14 * 24);

async fn begin(tx: &Tx, caller: &Caller) -> Result<String> {
    tokens::issue(tx, caller, Purpose::Session, (), SESSION_LIFE).await
}

/// Uses up a link or a session that is to be exchanged for a new session. Returns whom it stood for.
async fn hand_in(tx: &Tx, purpose: Purpose, secret: &str) -> Result<Option<Caller>> {
    let Some(Token { caller, details: (), .. }) = tokens::find(tx, purpose, secret).await? else { return Ok(None) };
    people::lock(tx, &caller.actor.id).await?;
    Ok(tokens::spend::<()>(tx, purpose, secret).await?.map(|pass| pass.caller))
}

/// The person in the workspace that `is_wanted` picks first.
async fn member(db: &Db, person_id: &str, is_wanted: impl Fn(&WorkspaceId) -> bool) -> Result<Caller> {
    let no_member =
        || Error::new(Code::Forbidden, "You are no member of that workspace. Ask one of its admins for an invitation.");
    let (workspace, ..) = members::workspaces_of(db, person_id)
        .await?
        .into_iter()
        .find(|(id, ..)| is_wanted(id))
        .ok_or_else(no_member)?;
    let caller = callers::again(db, &workspace, person_id, "").await?.ok_or_else(no_member)?;
    Ok(Caller { via: Transport::Console.name(), ..caller })
}

impl Operations {
    async fn exchange<F>(&self, work: impl FnOnce(Tx) -> F + Send + 'static) -> Result<String>
    where
        F: Future<Output = Result<String>> + Send + 'static,
    {
        self.engine.store.write(work).await.map_err(without_internals)
    }

    pub async fn is_shared(&self) -> Result<bool> {
        workspaces::are_shared(&self.engine.store).await.map_err(without_internals)
    }

    pub async fn session(&self, secret: &str) -> Result<Option<Caller>> {
        let found = tokens::find::<()>(&self.engine.store, Purpose::Session, secret).await;
        Ok(found.map_err(without_internals)?.map(|pass| pass.caller))
    }

    pub async fn sign_out(&self, secret: String) -> Result<()> {
        let spend = |tx: Tx| async move { tokens::spend::<()>(&tx, Purpose::Session, &secret).await.map(drop) };
        self.engine.store.write(spend).await.map_err(without_internals)
    }

    pub async fn sign_in_by_link(&self, link: String) -> Result<String> {
        let spend = |tx: Tx| async move {
            let Some(caller) = hand_in(&tx, Purpose::SignIn, &link).await? else {
                refuse!(Unauthorized, "A sign-in link works once, for 15 minutes. Get a new one with `synapse open`.");
            };
            begin(&tx, &caller).await
        };
        self.exchange(spend).await
    }

    pub async fn sign_in(&self, email: &str, password: String, browser: Browser) -> Result<String> {
        let person =
            people::verify(&self.engine.store, email, password, Some(&browser)).await.map_err(without_internals)?;
        let enter = |tx: Tx| async move {
            person.ensure_stored(&tx).await?;
            browser.remember(&tx, &person.id).await?;
            begin(&tx, &member(&tx, &person.id, |_| true).await?).await
        };
        self.exchange(enter).await
    }

    /// The old session ends, so that a form in another tab cannot land in the new workspace.
    pub async fn switch_workspace(&self, session: String, workspace_id: String) -> Result<String> {
        let switch = |tx: Tx| async move {
            let old = hand_in(&tx, Purpose::Session, &session).await?;
            let Some(caller) = old.filter(Caller::is_in_person) else {
                refuse!(Forbidden, "A key belongs to one workspace. Sign in with your password to switch.");
            };
            begin(&tx, &member(&tx, &caller.actor.id, |id| id.to_string() == workspace_id).await?).await
        };
        self.exchange(switch).await
    }

    /// Reading it changes nothing.
    pub async fn invitation(&self, secret: &str) -> Result<Value> {
        let store = &self.engine.store;
        let read = async {
            let invitation = invitations::open(store, secret).await?;
            let (workspace, person) =
                (workspaces::get(store, &invitation.workspace).await?, people::find(store, &invitation.email).await?);
            Ok(
                json!({"workspace": workspace.name, "email": invitation.email, "role": invitation.role, "has_account": person.is_some()}),
            )
        };
        read.await.map_err(without_internals)
    }

    /// Someone who has an account gives its password, and no name.
    pub async fn join(&self, secret: String, name: &str, password: String, browser: Browser) -> Result<String> {
        let store = &self.engine.store;
        let checked = async {
            let invitation = invitations::open(store, &secret).await?;
            let person = match people::find(store, &invitation.email).await? {
                Some(_) => people::verify(store, &invitation.email, password, Some(&browser)).await?,
                None => Person::new(invitation.email, name, Password::new(password).await?)?,
            };
            Ok((invitation.workspace, person))
        };
        let (workspace, person) = checked.await.map_err(without_internals)?;
        let accept = |tx: Tx| async move {
            workspaces::lock(&tx, &workspace).await?;
            invitations::accept(&tx, &secret, &person).await?;
            browser.remember(&tx, &person.id).await?;
            let caller = member(&tx, &person.id, |id| *id == workspace).await?;
            audit::record(
                &tx,
                &workspace,
                &caller,
                "join",
                json!({"type": "member", "name": person.email, "role": caller.role}),
            )
            .await?;
            begin(&tx, &caller).await
        };
        self.exchange(accept).await
    }

    pub async fn reset_password(&self, link: String, password: String, browser: Browser) -> Result<String> {
        let gone = || {
            Error::new(
                Code::NotFound,
                "This link was used or has expired, or the password has changed since. Ask the operator for a new one.",
            )
        };
        let found = tokens::find::<String>(&self.engine.store, Purpose::NewPassword, &link).await;
        let person_id = found.map_err(without_internals)?.ok_or_else(gone)?.details;
        let password = Password::new(password).await.map_err(without_internals)?;
        let reset = move |tx: Tx| async move {
            people::lock(&tx, &person_id).await?;
            let pass = tokens::spend::<String>(&tx, Purpose::NewPassword, &link).await?;
            pass.filter(|pass| pass.caller.role == Role::Operator).ok_or_else(gone)?;
            people::find(&tx, &person_id).await?.ok_or_else(gone)?.set_password(&tx, password).await?;
            browser.remember(&tx, &person_id).await?;
            let caller = member(&tx, &person_id, |_| true).await?;
            audit::record(
                &tx,
                &caller.workspace.id,
                &caller,
                "change_password",
                json!({"type": "member", "id": person_id}),
            )
            .await?;
            begin(&tx, &caller).await
        };
        self.exchange(reset).await
    }
}
