//! Keeping an app's token fresh.

use std::sync::Arc;
use std::time::{Duration, Instant};

use synapse_accounts::Workspace;
use synapse_base::{Result, Timestamp};
use synapse_store::{Store, WorkspaceId, sql};
use synapse_tasks::{doubling_wait, retry_transient, run_to_end};

use super::{Exchange, Grant, NoToken};
use crate::apps::App;
use crate::service::Tools;

/// A token this close to its end could run out during a call.
const MARGIN: Duration = Duration::from_secs(60);
/// While no new token can be had, the old one is used if it has this long left.
const LEAST_LIFE: Duration = Duration::from_secs(5);
/// After this, a node that began to refresh a token is taken to have died.
const LONGEST_REFRESH: Duration = Duration::from_secs(45);
/// A node that waits for another node's refresh looks at the grant this often.
const POLL_INTERVAL: Duration = Duration::from_millis(200);
/// An authorization server that is out of order is asked this often for one call.
const TRIES: u32 = 4;
const FIRST_WAIT: Duration = Duration::from_millis(500);
/// No try begins later than this after the first.
const TIME_FOR_TRIES: Duration = Duration::from_secs(15);

/// A refresh that this node has claimed.
struct Refresh {
    /// The stored grant. It is replaced only if it is still the same.
    sealed: String,
    exchange: Exchange,
    refresh_token: String,
}

impl Grant {
    /// Whether the token is good for at least `time`.
    fn lasts(&self, time: Duration, refused: Option<&str>) -> bool {
        refused != Some(&self.access_token) && self.expires_at.is_none_or(|end| end >= Timestamp::now().plus(time))
    }
}

impl Tools {
    /// Returns `None` if nobody signed in to the app. `refused` is a token that the app no longer accepts. The outer
    /// error is the database's.
    pub(in crate::apps) async fn access_token(
        self: &Arc<Self>,
        store: &Store,
        workspace: &Workspace,
        app: &App,
        refused: Option<&str>,
    ) -> Result<Result<Option<String>, String>> {
        if !app.uses_oauth() {
            return Ok(Ok(None));
        }
        let started = Instant::now();
        let mut tries = 0;
        loop {
            let failure = match self.fresh_token(store, workspace, app, refused).await? {
                Ok(token) => return Ok(Ok(token)),
                Err(failure) if failure.is_final => return Ok(Err(sign_in_again(&failure.why))),
                Err(failure) => failure,
            };
            let wait = failure.retry_after.unwrap_or_else(|| doubling_wait(FIRST_WAIT, TIME_FOR_TRIES, tries));
            tries += 1;
            if tries == TRIES || started.elapsed() + wait > TIME_FOR_TRIES {
                return Ok(Err(format!(
                    "Its token could not be refreshed just now, so nothing was sent. {} The sign-in is kept; try later.",
                    failure.why
                )));
            }
            tokio::time::sleep(wait).await;
        }
    }

    /// Refreshes the stored token, if it is stale.
    async fn fresh_token(
        self: &Arc<Self>,
        store: &Store,
        workspace: &Workspace,
        app: &App,
        refused: Option<&str>,
    ) -> Result<Result<Option<String>, NoToken>> {
        // A refresh token works once, so two calls must not both spend it, here or on two nodes.
        let _lock = self.connections.lock_refresh(&workspace.id, &app.name).await;
        let (refresh, old_token) = loop {
            let select =
                sql!(workspace.id, "SELECT sealed FROM app_grants WHERE workspace_id = $1 AND name = $2", &app.name);
            let Some(sealed) = store.first::<String>(select).await? else { return Ok(Ok(None)) };
            let Some(grant) = self.key.open_json::<Grant>(&sealed, &app.binding(&workspace.id)) else {
                let why = "Its token was encrypted with another SYNAPSE_SECRET_KEY.".into();
                return Ok(Err(NoToken { why, is_final: true, retry_after: None }));
            };
            let is_stale = !grant.lasts(MARGIN, refused);
            let old_token = grant.lasts(LEAST_LIFE, refused).then(|| grant.access_token.clone());
            let refresh_token = match grant.refresh_token {
                Some(refresh_token) if is_stale => refresh_token,
                _ => return Ok(Ok(Some(grant.access_token))),
            };
            if claim_refresh(store, &workspace.id, app, &sealed).await? {
                break (Refresh { sealed, exchange: grant.exchange, refresh_token }, old_token);
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        };

        // If the refresh were cancelled with its run, the old token would be spent and the new one lost.
        let tools = self.clone();
        let store = store.clone();
        let workspace = workspace.clone();
        let app = app.clone();
        let refreshed = run_to_end(async move { tools.refresh(&store, &workspace, &app, refresh).await }).await??;
        Ok(match refreshed {
            Err(failure) if !failure.is_final && old_token.is_some() => Ok(old_token),
            refreshed => refreshed.map(Some),
        })
    }

    /// Returns the new access token. The claim is released whether or not the server gave one.
    async fn refresh(
        &self,
        store: &Store,
        workspace: &Workspace,
        app: &App,
        refresh: Refresh,
    ) -> Result<Result<String, NoToken>> {
        let Refresh { sealed, exchange, refresh_token } = refresh;
        let fields = [("grant_type", "refresh_token"), ("refresh_token", &refresh_token)];
        let mut granted = self.ask_for_tokens(workspace, exchange, &fields).await;
        let next = match &mut granted {
            Ok(grant) => {
                // A server that gives no new refresh token lets the old one be used again.
                grant.refresh_token.get_or_insert(refresh_token);
                app.seal_grant(&self.key, &workspace.id, grant)?
            }
            Err(_) => sealed.clone(),
        };
        let save = || {
            let update = sql!(
                workspace.id,
                "UPDATE app_grants SET sealed = $4, refreshing_until = 0
                 WHERE workspace_id = $1 AND name = $2 AND sealed = $3",
                &app.name,
                &sealed,
                &next,
            );
            store.write(|tx| async move { tx.execute(update).await })
        };
        retry_transient(save).await?;
        Ok(granted.map(|grant| grant.access_token))
    }
}

/// Returns false if another node is refreshing the grant, or has replaced it.
async fn claim_refresh(store: &Store, workspace: &WorkspaceId, app: &App, sealed: &str) -> Result<bool> {
    let claim = sql!(
        workspace,
        "UPDATE app_grants SET refreshing_until = $5
         WHERE workspace_id = $1 AND name = $2 AND sealed = $3 AND refreshing_until < $4",
        &app.name,
        sealed,
        Timestamp::now(),
        Timestamp::now().plus(LONGEST_REFRESH),
    );
    Ok(store.write(|tx| async move { tx.execute(claim).await }).await? == 1)
}

fn sign_in_again(why: &str) -> String {
    format!("{why} An admin signs in to it again in the console, under Apps.")
}
