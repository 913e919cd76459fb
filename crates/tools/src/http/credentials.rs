//! What someone typed into an HTTP tool may be a credential: in a header, in the URL or in the body.

use std::sync::LazyLock;

use regex::Regex;
use synapse_base::words::quote;
use synapse_base::{Result, json};
use synapse_secrets::SecretKey;
use synapse_store::WorkspaceId;

use super::tool::HttpTool;
use crate::echoes::Echoes;
use crate::placeholders::{IN_TEXT, IN_URL, pattern};

/// This stands for what the reader may not see.
pub const HIDDEN: &str = "[hidden]";
/// These describe the request, and are never a credential.
const PLAIN_HEADERS: &[&str] = &["content-type", "content-encoding", "accept"];
/// Matches a value such as `Bearer {{global.TOKEN}}` or `session={{id}}`.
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
    /// The scheme, the host and the port. It is empty if the URL is not valid.
    fn origin_text(&self) -> String {
        self.origin().map(|url| url.origin().ascii_serialization()).unwrap_or_default()
    }

    /// A header opens only for the tool and the origin that it was typed for.
    fn binding(&self, workspace: &WorkspaceId, header: &str) -> String {
        json::to_text(&("header", workspace.to_string(), &self.name, self.origin_text(), header))
    }

    /// Returns the tool as it is stored. A header that `current` has too keeps its ciphertext, so that saving an
    /// unchanged tool makes no new version.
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

    /// Returns the tool with its headers as they were typed.
    pub(crate) fn opened(&self, key: &SecretKey, workspace: &WorkspaceId) -> Result<Self, String> {
        let mut opened = self.clone();
        for (name, sealed) in std::mem::take(&mut opened.sealed_headers) {
            let Some(value) = key.open(&sealed, &self.binding(workspace, &name)) else {
                return Err(format!(
                    "Its header {} was encrypted with another SYNAPSE_SECRET_KEY. Restore that key, or save the tool \
                     again.",
                    quote(&name)
                ));
            };
            opened.headers.insert(name, value);
        }
        Ok(opened)
    }

    /// Returns the tool as a builder may see it. A header with no placeholder may be a token, and becomes `stand_in`.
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

    /// Returns the tool as anyone else may see it. They see only the host, because nothing tells a webhook's secret
    /// path from an ordinary one.
    pub fn for_a_viewer(mut self) -> Self {
        self.url = format!("{}/{HIDDEN}", self.origin_text());
        self.body = self.body.map(|_| HIDDEN.into());
        self.sealed_headers.clear();
        for (name, value) in &mut self.headers {
            if may_be_secret(name, value) {
                *value = HIDDEN.into();
            }
        }
        self
    }

    /// Adds what was typed into this tool to what is taken out of its replies. The tool must have been opened.
    pub(crate) fn hide_credentials(&self, echoes: &mut Echoes) {
        for (name, value) in self.headers.iter().filter(|(name, value)| may_be_secret(name, value)) {
            for typed in IN_TEXT.split(value) {
                echoes.add_header(name, typed);
            }
        }
        echoes.add_url(&IN_URL.replace_all(&self.url, "{}"));
        if let Some(body) = &self.body {
            echoes.add_body("", body);
        }
    }
}
