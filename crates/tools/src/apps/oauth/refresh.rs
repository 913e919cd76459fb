//! Keeping an app's token fresh.

use std::sync::Arc;
use std::time::Duration;

use synapse_accounts::Workspace;
use synapse_base::{Result, Timestamp};
use synapse_store::{Store, WorkspaceId, sql};
use synapse_tasks::{retry_transient, run_to_end};

use super::{Exchange, Grant};
use crate::apps::App;
use crate::service::Tools;

/// A token this close to its end could run out during a call.
const MARGIN: Duration = Duration::from_secs(60);
/// After this, a node that began to refresh a token is taken to have died.
const LONGEST_REFRESH: Duration = Duration::from_secs(45);
/// A node that waits for another node's refresh looks at the grant this often.
const POLL_INTERVAL: Duration = Duration::from_millis(200);

/// A refresh that this node has claimed.
struct Refresh {
    /// The stored grant. It is replaced only if it is still the same.
    sealed: String,
    exchange: Exchange,
    refresh_token: String,
}

impl Grant {
    fn is_stale(&self, refused: Option<&str>) -> bool {
        refused == Some(&self.access_token) || self.expires_at.is_some_and(|end| end < Timestamp::now().plus(MARGIN))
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
        // A refresh token works once, so two calls must not both spend it, here or on two nodes.
        let _lock = self.connections.lock_refresh(&workspace.id, &app.name).await;
        let refresh = loop {
            let select =
                sql!(workspace.id, "SELECT sealed FROM app_grants WHERE workspace_id = $1 AND name = $2", &app.name);
            let Some(sealed) = store.first::<String>(select).await? else { return Ok(Ok(None)) };
            let Some(grant) = self.open_grant(&workspace.id, app, &sealed) else {
                return Ok(Err(sign_in_again("Its token was encrypted with another SYNAPSE_SECRET_KEY.")));
            };
            let is_stale = grant.is_stale(refused);
            let refresh_token = match grant.refresh_token {
                Some(refresh_token) if is_stale => refresh_token,
                _ => return Ok(Ok(Some(grant.access_token))),
            };
            if claim_refresh(store, &workspace.id, app, &sealed).await? {
                break Refresh { sealed, exchange: grant.exchange, refresh_token };
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        };

        // If the refresh were cancelled with its run, the old token would be spent and the new one lost.
        let tools = self.clone();
        let store = store.clone();
        let workspace = workspace.clone();
        let app = app.clone();
        let refreshed = run_to_end(async move { tools.refresh(&store, &workspace, &app, refresh).await }).await??;
        Ok(refreshed.map(Some))
    }

    fn open_grant(&self, workspace: &WorkspaceId, app: &App, sealed: &str) -> Option<Grant> {
        let text = self.key.open(sealed, &app.binding(workspace))?;
        serde_json::from_str(&text).ok()
    }

    /// Returns the new access token. The claim is released whether or not the server gave one.
    async fn refresh(
        &self,
        store: &Store,
        workspace: &Workspace,
        app: &App,
        refresh: Refresh,
    ) -> Result<Result<String, String>> {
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
        Ok(granted.map(|grant| grant.access_token).map_err(|why| sign_in_again(&why)))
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
