//! Secrets that tools send, or with which webhooks check a sender. A value is stored encrypted, is sent only to a host
//! that it is bound to, and is never shown.

mod keyring;

pub use keyring::Keyring;
pub(crate) use keyring::{NOT_OVER_HTTP, Secrets, is_not_set};
use synapse_base::json;
use synapse_base::limits::VARIABLE_BYTES;
use synapse_base::words::quote;
use synapse_base::{Result, Timestamp, refuse};
use synapse_secrets::SecretKey;
use synapse_store::references::Source;
use synapse_store::{Db, Json, Tx, WorkspaceId, row, sql};
use url::Url;

row! {
    pub struct Variable {
        pub name: String,
        pub hosts: Json<Vec<String>>,
        pub updated_at: Timestamp,
        sealed: String,
    }
}

impl Variable {
    /// `hosts` are names or addresses, each perhaps with a port.
    pub fn seal(key: &SecretKey, workspace: &WorkspaceId, name: String, value: &str, hosts: &[String]) -> Result<Self> {
        if !is_a_name(&name) {
            refuse!(InvalidArguments, "A variable's name is 1 to 64 of a-z, A-Z, 0-9 and `_`, such as CRM_TOKEN.");
        }
        if !VARIABLE_BYTES.contains(&value.len()) {
            refuse!(InvalidArguments, "A value has {} to {} bytes.", VARIABLE_BYTES.start(), VARIABLE_BYTES.end());
        }
        let hosts = Json(hosts.iter().map(|host| read_host(host)).collect::<Result<_>>()?);
        let mut variable = Self { name, hosts, updated_at: Timestamp::now(), sealed: String::new() };
        variable.sealed = key.seal(value, &variable.binding(workspace))?;
        Ok(variable)
    }

    fn binding(&self, workspace: &WorkspaceId) -> String {
        json::to_text(&(workspace.to_string(), &self.name, &self.hosts.0))
    }

    fn is_bound_to(&self, url: &Url) -> bool {
        names_of_host(url).iter().any(|name| self.hosts.0.contains(name))
    }

    /// Refuses if someone has taken the name since it was chosen.
    pub async fn save_as_new(self, tx: &Tx, workspace: &WorkspaceId) -> Result<()> {
        if find(tx, workspace, &self.name).await?.is_some() {
            refuse!(
                NameTaken,
                "The variable {} was set meanwhile, so nothing was saved. Try again.",
                quote(&self.name)
            );
        }
        self.save(tx, workspace).await
    }

    pub async fn save(self, tx: &Tx, workspace: &WorkspaceId) -> Result<()> {
        self.store_references(tx, workspace).await?;
        let upsert = sql!(
            workspace,
            "INSERT INTO variables (workspace_id, name, hosts, updated_at, sealed) VALUES ($1, $2, $3, $4, $5)
             ON CONFLICT (workspace_id, name) DO UPDATE SET hosts = $3, updated_at = $4, sealed = $5",
            self.name,
            self.hosts,
            self.updated_at,
            self.sealed,
        );
        tx.execute(upsert).await?;
        Ok(())
    }

    pub async fn store_references(&self, tx: &Tx, workspace: &WorkspaceId) -> Result<()> {
        source(&self.name)
            .refers_to(tx, workspace, self.hosts.0.iter().map(|host| ("host", host.as_str())).collect())
            .await
    }
}

fn source(name: &str) -> Source<'_> {
    Source { kind: "variable", id: name }
}

/// The two ways in which a variable can be bound to the host of `url`: for any port, and for its port.
fn names_of_host(url: &Url) -> [String; 2] {
    let name = url.host_str().unwrap_or_default();
    [name.into(), format!("{name}:{}", url.port_or_known_default().unwrap_or_default())]
}

pub fn is_a_name(name: &str) -> bool {
    (1..=64).contains(&name.len()) && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

fn read_host(typed: &str) -> Result<String> {
    let bare = typed.trim().trim_start_matches("https://").trim_start_matches("http://").trim_end_matches('/');
    let is_only_a_host = !bare.contains(['/', '*', '@', '?', '#', ',']);
    if is_only_a_host
        && let Ok(url) = Url::parse(&format!("https://{bare}"))
        && let Some(host) = url.host_str()
    {
        return Ok(match url.port() {
            Some(port) => format!("{host}:{port}"),
            // The parser drops the default port, but a user who wrote it means only that port.
            None if bare.ends_with(":443") => format!("{host}:443"),
            None => host.into(),
        });
    }
    refuse!(InvalidArguments, "{} is not a host. Write api.example.com or api.example.com:8443.", quote(typed))
}

/// Lists variables in the order of their names.
pub async fn list(db: &Db, workspace: &WorkspaceId, after: &str, most: u32) -> Result<Vec<Variable>> {
    let select = sql!(
        workspace,
        "SELECT name, hosts, updated_at, sealed FROM variables
         WHERE workspace_id = $1 AND name > $2 ORDER BY name LIMIT $3",
        after,
        most,
    );
    db.all(select).await
}

/// This reads only an index, where [`list`] reads the encrypted values too.
pub async fn names(db: &Db, workspace: &WorkspaceId) -> Result<Vec<String>> {
    db.all(sql!(workspace, "SELECT name FROM variables WHERE workspace_id = $1")).await
}

pub async fn find(db: &Db, workspace: &WorkspaceId, name: &str) -> Result<Option<Variable>> {
    let select = sql!(
        workspace,
        "SELECT name, hosts, updated_at, sealed FROM variables WHERE workspace_id = $1 AND name = $2",
        name
    );
    db.shared().first(select).await
}

async fn bound_to(db: &Db, workspace: &WorkspaceId, host: &str, with_port: &str) -> Result<Vec<Variable>> {
    let select = sql!(
        workspace,
        "SELECT name, hosts, updated_at, sealed FROM stored_references r CROSS JOIN variables v
         WHERE r.workspace_id = $1 AND source_kind = 'variable' AND kind = 'host' AND reference IN ($2, $3)
           AND v.workspace_id = $1 AND name = source_id",
        host,
        with_port,
    );
    db.shared().all(select).await
}

/// Opens a variable whatever its hosts are, for a check that sends it nowhere. One that another key sealed is not set.
pub async fn open_to_verify(db: &Db, workspace: &WorkspaceId, key: &SecretKey, name: &str) -> Result<Option<String>> {
    let variable = find(db, workspace, name).await?;
    Ok(variable.and_then(|variable| key.open(&variable.sealed, &variable.binding(workspace))))
}

pub async fn delete(tx: &Tx, workspace: &WorkspaceId, name: &str) -> Result<()> {
    if tx.execute(sql!(workspace, "DELETE FROM variables WHERE workspace_id = $1 AND name = $2", name)).await? == 0 {
        refuse!(NotFound => ListVariables, "There is no variable {}.", quote(name));
    }
    source(name).forget(tx, workspace).await
}
