//! What someone typed into an HTTP tool may be a credential: in a header, in the URL or in the body.

use std::sync::LazyLock;

use regex::Regex;
use synapse_base::words::quote;
use synapse_base::{Result, json};
use synapse_secrets::SecretKey;
use synapse_store::{Json, Store, WorkspaceId, install_sql, sql};

use super::HttpTool;
use crate::Tool;
use crate::echoes::Echoes;
use crate::placeholders::{IN_TEXT, IN_URL, pattern};

/// Stands for what the reader may not see.
pub const HIDDEN: &str = "[hidden]";
/// These describe the request, and are never a credential.
const PLAIN_HEADERS: &[&str] = &["content-type", "content-encoding", "accept"];
/// Such as `Bearer {{global.TOKEN}}` or `session={{id}}`.
static ONLY_A_PLACEHOLDER: LazyLock<Regex> =
    LazyLock::new(|| pattern(&format!(r"^((?i:bearer|basic|token|bot) )?([a-zA-Z_]{{1,16}}=)?{}$", *IN_TEXT)));

fn may_be_secret(name: &str, value: &str) -> bool {
    !value.is_empty() && !PLAIN_HEADERS.contains(&name.to_lowercase().as_str()) && !ONLY_A_PLACEHOLDER.is_match(value)
}

/// A header's value with its typed text hidden. The placeholders stay, as they say which arguments the tool takes.
fn masked(value: &str) -> String {
    let placeholders = IN_TEXT.find_iter(value).map(|found| found.as_str());
    std::iter::once(HIDDEN).chain(placeholders).collect()
}

impl HttpTool {
    /// A header opens only for the tool and the origin that it was typed for.
    fn binding(&self, workspace: &WorkspaceId, header: &str) -> String {
        let origin = self.origin().map(|url| url.origin().ascii_serialization()).unwrap_or_default();
        json::to_text(&("header", workspace.to_string(), &self.name, origin, header))
    }

    /// As it is stored. A header that `current` has too keeps its ciphertext, so that saving no change makes no version.
    pub(crate) fn sealed(mut self, key: &SecretKey, workspace: &WorkspaceId, current: Option<&Self>) -> Result<Self> {
        for (name, value) in self.headers.clone() {
            if !may_be_secret(&name, &value) || self.sealed_headers.contains_key(&name) {
                continue;
            }
            let binding = self.binding(workspace, &name);
            let sealed = match current.and_then(|current| current.sealed_headers.get(&name)) {
                Some(kept) if key.open(kept, &binding).as_ref() == Some(&value) => kept.clone(),
                _ => key.seal(&value, &binding)?,
            };
            self.headers.insert(name.clone(), masked(&value));
            self.sealed_headers.insert(name, sealed);
        }
        Ok(self)
    }

    /// With its headers as they were typed.
    pub(crate) fn opened(&self, key: &SecretKey, workspace: &WorkspaceId) -> Result<Self, String> {
        let mut opened = self.clone();
        for (name, sealed) in std::mem::take(&mut opened.sealed_headers) {
            let Some(value) = key.open(&sealed, &self.binding(workspace, &name)) else {
                return Err(format!(
                    "Its header {} was encrypted with another SYNAPSE_SECRET_KEY. Restore that key, or save the tool again.",
                    quote(&name)
                ));
            };
            opened.headers.insert(name, value);
        }
        Ok(opened)
    }

    /// For someone who may build tools. A header with no placeholder may be a token itself, and becomes `stand_in`.
    pub fn for_a_builder(self, key: &SecretKey, workspace: &WorkspaceId, stand_in: &str) -> Self {
        let mut shown = self.opened(key, workspace).unwrap_or(self);
        shown.sealed_headers.clear();
        for (name, value) in &mut shown.headers {
            if may_be_secret(name, value) && (!IN_TEXT.is_match(value) || value.starts_with(HIDDEN)) {
                *value = stand_in.into();
            }
        }
        shown
    }

    /// For anyone else. Nothing tells a webhook's secret path from an ordinary one, so they see only the host.
    pub fn for_a_viewer(mut self) -> Self {
        let origin = self.origin().map(|url| url.origin().ascii_serialization()).unwrap_or_default();
        self.url = format!("{origin}/{HIDDEN}");
        self.body = self.body.map(|_| HIDDEN.into());
        self.sealed_headers.clear();
        for (name, value) in &mut self.headers {
            if may_be_secret(name, value) {
                *value = HIDDEN.into();
            }
        }
        self
    }

    /// Has what was typed into this tool, which is open, taken out of its replies.
    pub(crate) fn hide_credentials(&self, echoes: &mut Echoes) {
        for (name, value) in self.headers.iter().filter(|(name, value)| may_be_secret(name, value)) {
            IN_TEXT.split(value).for_each(|typed| echoes.add_header(name, typed));
        }
        echoes.add_url(&IN_URL.replace_all(&self.url, "{}"));
        self.body.iter().for_each(|body| echoes.add_body("", body));
    }
}

/// Earlier versions stored headers as plain text. Every version of a tool is sealed in place, as runs still use them.
pub async fn seal_stored_headers(store: &Store, key: &SecretKey) -> Result<()> {
    let unsealed = install_sql!(
        r#"SELECT workspace_id, id, version, document FROM definitions
           WHERE kind = 'tool' AND document LIKE '%"headers":{"%' AND document NOT LIKE '%"sealed_headers":{"%'"#
    );
    let mut updates = Vec::new();
    for (workspace, id, version, Json(tool)) in store.all::<(WorkspaceId, String, u32, Json<Tool>)>(unsealed).await? {
        let Tool::Http(tool) = tool else { continue };
        let tool = tool.sealed(key, &workspace, None)?;
        if !tool.sealed_headers.is_empty() {
            updates.push(sql!(
                workspace,
                "UPDATE definitions SET document = $4 WHERE workspace_id = $1 AND kind = 'tool' AND id = $2 AND version = $3",
                id,
                version,
                Json(&tool),
            ));
        }
    }
    if updates.is_empty() {
        return Ok(());
    }
    let save = store.write(|tx| async move {
        for update in updates {
            tx.execute(update).await?;
        }
        Ok(())
    });
    save.await?;
    store.scrub().await
}
