//! Adding a remote app by signing in to it. The person's browser goes to the app and comes back.

use std::collections::BTreeMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use synapse_accounts::Role;
use synapse_accounts::tokens::{self, Purpose};
use synapse_base::words::quote;
use synapse_base::{Code, Error, Result, refuse};
use synapse_store::Tx;
use synapse_tools::apps::oauth::{self, Client, SignIn};
use synapse_tools::apps::{self, App, Connection, NewApp};

use super::manage::{ChangedApp, ENABLE_APP, audit_target, turn_on};
use crate::pipeline::{Audited, Change, Effect, Existing, Operation, OperationContext, define};

/// The page of the console that the browser comes back to.
pub const APP_CALLBACK_PATH: &str = "/apps/callback";

const TIME_TO_SIGN_IN: Duration = Duration::from_mins(15);
const SEAL_BINDING: &str = "app sign-in";

/// This is kept, sealed, while the person is at the app.
#[derive(Serialize, Deserialize)]
struct PendingSignIn {
    name: String,
    url: String,
    sign_in: SignIn,
    /// An app had this name when the person began, and they agreed to replace it.
    may_replace: bool,
}

pub static SIGN_IN_TO_APP: Operation<SignInToApp, AppSignInStarted> =
    define("sign_in_to_app", Role::Admin, Effect::Writes, "Begin to sign in to a remote app.")
        .only_in_the_console()
        .calls(&sign_in_to_app);

#[derive(Clone, Default, Deserialize, JsonSchema)]
pub struct SignInToApp {
    pub name: String,
    pub url: String,
    /// For an app that registers no clients by itself.
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct AppSignInStarted {
    /// Where to send the browser.
    pub url: String,
}

async fn sign_in_to_app(context: OperationContext, arguments: SignInToApp) -> Result<AppSignInStarted> {
    let SignInToApp { name, url, client_id, client_secret } = arguments;
    // This refuses a bad name or address before the person leaves.
    new_app(&context, &name, &url)?;
    let may_replace = apps::find(context.store(), context.workspace_id(), &name).await?.is_some();
    if may_replace && let Some(guard) = &context.replace_guard {
        guard.note(Existing::app(&name));
        guard.check()?;
    }
    let client = client_id.map(|id| Client { id, secret: client_secret });
    let callback = format!("{}{APP_CALLBACK_PATH}", context.public_url());
    let begun = context.services.tools.begin_sign_in(context.workspace(), &url, client, callback).await;
    let (sign_in, mut sign_in_page) = begun.map_err(|why| sign_in_failed(&name, &why))?;

    let pending = PendingSignIn { name, url, sign_in, may_replace };
    let sealed = context.secret_key().seal_json(&pending, SEAL_BINDING)?;
    let caller = context.caller.clone();
    let issue = |tx: Tx| async move { tokens::issue(&tx, &caller, Purpose::AppSignIn, sealed, TIME_TO_SIGN_IN).await };
    let state = context.store().write(issue).await?;
    sign_in_page.query_pairs_mut().append_pair("state", &state);
    Ok(AppSignInStarted { url: sign_in_page.into() })
}

pub static FINISH_APP_SIGN_IN: Operation<FinishAppSignIn, ChangedApp> =
    define("finish_app_sign_in", Role::Admin, Effect::Replaces, "Take the app's answer, and turn it on.")
        .only_in_the_console()
        .calls(&finish_app_sign_in);

/// The query with which the app sends the browser back.
#[derive(Clone, Default, Deserialize, JsonSchema)]
pub struct FinishAppSignIn {
    pub state: String,
    pub code: Option<String>,
    pub iss: Option<String>,
    pub error: Option<String>,
}

async fn finish_app_sign_in(context: OperationContext, arguments: FinishAppSignIn) -> Result<ChangedApp> {
    let PendingSignIn { name, url, sign_in, may_replace } = take_pending(&context, arguments.state).await?;
    if !sign_in.is_answered_by(arguments.iss.as_deref()) {
        return Err(sign_in_failed(&name, "The answer came from another authorization server than was asked."));
    }
    let Some(code) = arguments.code else {
        return Err(sign_in_failed(&name, &format!("It answered {}.", quote(&arguments.error.unwrap_or_default()))));
    };
    let finished = context.services.tools.finish_sign_in(context.workspace(), sign_in, &code).await;
    let grant = finished.map_err(|why| sign_in_failed(&name, &why))?;

    let known = apps::find(context.store(), context.workspace_id(), &name).await?.filter(|app| is_at(app, &url));
    let is_new = known.is_none();
    let mut app = match known {
        Some(app) => app,
        None => new_app(&context, &name, &url)?,
    };
    app.settings.0.oauth = true;
    let sealed_grant = app.seal_grant(context.secret_key(), context.workspace_id(), &grant)?;

    // The tokens are saved first, because asking for the app's tools may already refresh them.
    let to_save = app.clone();
    let save_tokens = Change::in_workspace(context.workspace_id().clone(), move |tx, workspace| async move {
        if !may_replace && apps::find(&tx, &workspace, &name).await?.is_some() {
            refuse!(
                NameTaken,
                "An app named {} was added while you signed in, so nothing was changed. Begin again under Apps.",
                quote(&name)
            );
        }
        let target = audit_target(&to_save);
        if is_new {
            to_save.save(&tx, &workspace, None).await?;
        }
        oauth::replace_grant(&tx, &workspace, &name, Some(sealed_grant)).await?;
        Ok(Audited::new((), target))
    });
    context.commit(SIGN_IN_TO_APP.name, save_tokens).await?;
    let enable = turn_on(&context, context.workspace_id().clone(), app, None).await?;
    context.commit(ENABLE_APP.name, enable).await
}

/// Spends `state`, and returns the sign-in that this same person began with it.
async fn take_pending(context: &OperationContext, state: String) -> Result<PendingSignIn> {
    let spend = |tx: Tx| async move { tokens::spend::<String>(&tx, Purpose::AppSignIn, &state).await };
    if let Some(token) = context.store().write(spend).await?
        && token.caller.actor.id == context.caller.actor.id
        && token.caller.workspace.id == *context.workspace_id()
        && let Some(pending) = context.secret_key().open_json(&token.details, SEAL_BINDING)
    {
        return Ok(pending);
    }
    refuse!(NotFound, "This sign-in is over, or was begun by someone else. Begin it again under Apps.")
}

fn new_app(context: &OperationContext, name: &str, url: &str) -> Result<App> {
    let new = NewApp {
        name: name.into(),
        label: String::new(),
        connection: Connection::Remote { url: url.into() },
        secrets: BTreeMap::new(),
    };
    new.checked()?.seal(context.secret_key(), context.workspace_id())
}

fn is_at(app: &App, address: &str) -> bool {
    matches!(&app.settings.0.connection, Connection::Remote { url } if url == address)
}

fn sign_in_failed(name: &str, why: &str) -> Error {
    Error::new(Code::AppFailed, format!("Signing in to {} failed. {why}", quote(name)))
}
