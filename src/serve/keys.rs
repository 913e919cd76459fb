//! The two keys that a server starts with.

use anyhow::{Context, Result, ensure};
use synapse_accounts::{Caller, Role, callers, keys, workspaces};
use synapse_base::Code;
use synapse_secrets::SecretKey;
use synapse_store::{Node, Store};

use crate::cli::Serve;
use crate::data_dir::{Contact, DataDir};

const ANOTHER_KEY: &str = "This database has another secret key. Set SYNAPSE_SECRET_KEY to the one that its other nodes or its last server \
    had; a server that was given none keeps it in secret.key in its data folder. If that key is lost, start once \
    with --replace-secret-key, and set the variables, provider keys, apps and tools' headers again.";

/// Refuses any but the database's own: two nodes with two keys would each seal what the other cannot open.
pub(super) async fn secret_key(store: &Store, options: &Serve, data_dir: &DataDir) -> Result<SecretKey> {
    if options.secret.key(data_dir)?.is_none() && (options.replace_secret_key || !SecretKey::is_chosen(store).await?) {
        data_dir.make_secret_key()?;
    }
    let key = options.secret.key(data_dir)?.context(ANOTHER_KEY)?;
    if options.replace_secret_key && !key.is_known_to(store).await? {
        ensure!(
            !Node::any_is_running(store).await?,
            "Other nodes are running with the database's secret key. Give this one the same, or stop them first."
        );
        SecretKey::forget(store).await?;
    }
    ensure!(key.fits(store).await?, ANOTHER_KEY);
    synapse_tools::seal_stored_headers(store, &key).await?;
    Ok(key)
}

/// The key from the data folder if this database knows it, and else a new one.
pub(super) async fn operator_key(store: &Store, data_dir: &DataDir) -> Result<(Caller, String)> {
    if let Some(Contact { key, .. }) = data_dir.last_contact() {
        match callers::by_key(store, &key).await {
            Ok(caller) if caller.role == Role::Operator => return Ok((caller, key)),
            Err(error) if error.code != Code::Unauthorized => return Err(error.into()),
            _ => {}
        }
    }
    let workspace = workspaces::ensure_default(store).await?;
    let key = store.write(|tx| async move { keys::create_operator_key(&tx, &workspace.id).await }).await?.secret;
    Ok((callers::by_key(store, &key).await?, key))
}
