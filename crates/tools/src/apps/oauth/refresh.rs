//! Keeping an app's token fresh.

use std::sync::Arc;
use std::time::Duration;

use synapse_accounts::Workspace;
use synapse_base::{Error, Result, Timestamp};
use synapse_store::{Store, sql};
use synapse_tasks::retry_transient;

use super::{Exchange, Grant};
use crate::Tools;
use crate::apps::App;

/// A token this close to its end could run out during a call.
const MARGIN: Duration = Duration::from_secs(60);
/// After this, a node that began to refresh a token is taken to have died.
const LONGEST_REFRESH: Duration = Duration::from_secs(45);
const LOOK_AGAIN: Duration = Duration::from_millis(200);

impl Tools {
    /// `None` if nobody signed in to it. `refused` is a token that the app no longer takes.
    pub(in crate::apps) async fn access_token(
        self: &Arc<Self>,
        store: &Store,
        workspace: &Workspace,
        app: &App,
        refused: Option<&str>,
    ) -> Result<Result<Option<String>, String>> {
        // A refresh token works once, so two calls must not both spend it, here or on two nodes.
        let _turn = self.links.turn_to_refresh(&workspace.id, &app.name).await;
        let (sealed, exchange, refresh_token) = loop {
            let select =
                sql!(workspace.id, "SELECT sealed FROM app_grants WHERE workspace_id = $1 AND name = $2", &app.name);
            let Some(sealed) = store.first::<String>(select).await? else { return Ok(Ok(None)) };
            let opened =
                self.key.open(&sealed, &app.binding(&workspace.id)).and_then(|text| serde_json::from_str(&text).ok());
            let Some(Grant { exchange, access_token, refresh_token, expires_at }) = opened else {
                return Ok(Err(sign_in_again("Its token was encrypted with another SYNAPSE_SECRET_KEY.")));
            };
            let is_stale =
                refused == Some(&access_token) || expires_at.is_some_and(|end| end < Timestamp::now().plus(MARGIN));
            let Some(refresh_token) = refresh_token.filter(|_| is_stale) else { return Ok(Ok(Some(access_token))) };
            let claim = sql!(
                workspace.id,
                "UPDATE app_grants SET refreshing_until = $5 WHERE workspace_id = $1 AND name = $2 AND sealed = $3 AND refreshing_until < $4",
                &app.name,
                &sealed,
                Timestamp::now(),
                Timestamp::now().plus(LONGEST_REFRESH),
            );
            if store.write(|tx| async move { tx.execute(claim).await }).await? == 1 {
                break (sealed, exchange, refresh_token);
            }
            tokio::time::sleep(LOOK_AGAIN).await;
        };
        // A task of its own: were it cancelled with its run, the old token would be spent and the new one lost.
        let (tools, store, workspace, app) = (self.clone(), store.clone(), workspace.clone(), app.clone());
        let refresh = async move { tools.refresh(&store, &workspace, &app, sealed, exchange, refresh_token).await };
        tokio::spawn(refresh).await.map_err(Error::internal)?
    }

    async fn refresh(
        &self,
        store: &Store,
        workspace: &Workspace,
        app: &App,
        sealed: String,
        exchange: Exchange,
        refresh_token: String,
    ) -> Result<Result<Option<String>, String>> {
        let fields = [("grant_type", "refresh_token"), ("refresh_token", &refresh_token)];
        let granted = self.ask_for_tokens(workspace, exchange, &fields).await;
        let granted =
            granted.map(|grant| Grant { refresh_token: grant.refresh_token.or(Some(refresh_token)), ..grant });
        let next =
            granted.as_ref().map_or(Ok(sealed.clone()), |grant| app.seal_grant(&self.key, &workspace.id, grant))?;
        let save = || {
            let update = sql!(
                workspace.id,
                "UPDATE app_grants SET sealed = $4, refreshing_until = 0 WHERE workspace_id = $1 AND name = $2 AND sealed = $3",
                &app.name,
                &sealed,
                &next,
            );
            store.write(|tx| async move { tx.execute(update).await })
        };
        retry_transient(save).await?;
        Ok(granted.map(|grant| Some(grant.access_token)).map_err(|why| sign_in_again(&why)))
    }
}

fn sign_in_again(why: &str) -> String {
    format!("{why} An admin signs in to it again in the console, under Apps.")
}
