//! Adding a remote app by signing in to it. The person's browser goes there and comes back.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use synapse_accounts::tokens::{self, Purpose, Token};
use synapse_base::words::quote;
use synapse_base::{Code, Error, Result, json, refuse};
use synapse_store::Tx;
use synapse_tools::apps::oauth::{self, Client, SignIn};
use synapse_tools::apps::{App, Connection, NewApp};

use super::apps::{self, Changed};
use crate::APP_CALLBACK_PATH;
use crate::operation::{Call, Change};
use crate::replacing::Existing;

const TIME_TO_SIGN_IN: Duration = Duration::from_mins(15);
const BINDING: &str = "app sign-in";

#[derive(Deserialize, JsonSchema)]
pub(super) struct Begin {
    name: String,
    url: String,
    /// For an app that registers no clients by itself.
    client_id: Option<String>,
    client_secret: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Begun {
    url: String,
}

/// What is kept while the person is away.
#[derive(Serialize, Deserialize)]
struct Pending {
    name: String,
    url: String,
    sign_in: SignIn,
    /// An app had this name when they began, and they agreed to replace it.
    may_replace: bool,
}

fn new_app(call: &Call, name: &str, url: &str) -> Result<App> {
    let new = NewApp {
        name: name.into(),
        label: String::new(),
        connection: Connection::Remote { url: url.into() },
        secrets: Default::default(),
    };
    let mut app = new.checked()?.seal(&call.engine.tools.key, call.workspace())?;
    app.settings.0.oauth = true;
    Ok(app)
}

fn failed(name: &str, why: &str) -> Error {
    Error::new(Code::AppFailed, format!("Signing in to {} failed. {why}", quote(name)))
}

pub(super) async fn begin(call: Call, Begin { name, url, client_id, client_secret }: Begin) -> Result<Begun> {
    new_app(&call, &name, &url)?;
    let may_replace = synapse_tools::apps::find(call.store(), call.workspace(), &name).await?.is_some();
    if may_replace && let Some(watch) = &call.watch {
        watch.check(vec![Existing::app(&name)])?;
    }
    let (tools, client) = (&call.engine.tools, client_id.map(|id| Client { id, secret: client_secret }));
    let begun = tools
        .begin_sign_in(&call.caller.workspace, &url, client, call.engine.public_url.clone() + APP_CALLBACK_PATH)
        .await;
    let (sign_in, mut there) = begun.map_err(|why| failed(&name, &why))?;
    let sealed = tools.key.seal(&json::to_text(&Pending { name, url, sign_in, may_replace }), BINDING)?;
    let caller = call.caller.clone();
    let issue = |tx: Tx| async move { tokens::issue(&tx, &caller, Purpose::AppSignIn, sealed, TIME_TO_SIGN_IN).await };
    let state = call.store().write(issue).await?;
    there.query_pairs_mut().append_pair("state", &state);
    Ok(Begun { url: there.into() })
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Finish {
    state: String,
    code: Option<String>,
    iss: Option<String>,
    error: Option<String>,
}

pub(super) async fn finish(call: Call, Finish { state, code, iss, error }: Finish) -> Result<Changed> {
    let (tools, workspace) = (&call.engine.tools, call.workspace().clone());
    let pass =
        call.store().write(|tx| async move { tokens::spend::<String>(&tx, Purpose::AppSignIn, &state).await }).await?;
    let is_own =
        |Token { caller, .. }: &Token<_>| caller.actor.id == call.caller.actor.id && caller.workspace.id == workspace;
    let opened = pass.filter(is_own).and_then(|pass| tools.key.open(&pass.details, BINDING));
    let Some(Pending { name, url, sign_in, may_replace }) = opened.and_then(|text| serde_json::from_str(&text).ok())
    else {
        refuse!(NotFound, "This sign-in is over, or was begun by someone else. Begin it again under Apps.");
    };
    if !sign_in.is_answered_by(iss.as_deref()) {
        return Err(failed(&name, "The answer came from another authorization server than was asked."));
    }
    let code = code.ok_or_else(|| failed(&name, &format!("It answered {}.", quote(&error.unwrap_or_default()))))?;
    let grant =
        tools.finish_sign_in(&call.caller.workspace, sign_in, &code).await.map_err(|why| failed(&name, &why))?;
    let known = synapse_tools::apps::get(call.store(), &workspace, &name).await.ok();
    let known =
        known.filter(|app| matches!(&app.settings.0.connection, Connection::Remote { url: its } if *its == url));
    let is_new = known.is_none();
    let mut app = known.map_or_else(|| new_app(&call, &name, &url), Ok)?;
    app.settings.0.oauth = true;
    let (sealed, saved, within) = (app.seal_grant(&tools.key, &workspace, &grant)?, app.clone(), workspace.clone());
    // The tokens first, as asking for the app's tools may already refresh them.
    let keep = Change::new(move |tx| async move {
        if !may_replace && synapse_tools::apps::find(&tx, &within, &name).await?.is_some() {
            refuse!(
                NameTaken,
                "An app named {} was added while you signed in, so nothing was changed. Begin again under Apps.",
                quote(&name)
            );
        }
        let audited = apps::described(&saved);
        if is_new {
            saved.save(&tx, &within, None).await?;
        }
        oauth::replace_grant(&tx, &within, &name, Some(sealed)).await.map(|()| ((), audited))
    });
    call.commit("sign_in_to_app", keep).await?;
    call.commit("enable_app", apps::turn_on(call.clone(), workspace, app).await?).await
}
