//! What someone typed into an HTTP tool may be a credential: in a header, in `auth`, in the URL or in the body.

use std::sync::LazyLock;

use indexmap::IndexMap;
use regex::Regex;
use synapse_base::words::quote;
use synapse_base::{Result, json};
use synapse_secrets::SecretKey;
use synapse_store::WorkspaceId;

use super::auth::Auth;
use super::tool::HttpTool;
use crate::echoes::Echoes;
use crate::placeholders::{IN_TEXT, IN_URL, pattern};

/// This stands for what the reader may not see.
pub const HIDDEN: &str = "[hidden]";
/// These describe the request, and are never a credential.
const PLAIN_HEADERS: &[&str] = &["content-type", "content-encoding", "accept"];
/// Matches a value such as `Bearer {{global.TOKEN}}` or `session={{id}}; theme={{theme}}`.
static ONLY_A_PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    let label = "[a-zA-Z_.-]{1,24}=";
    let blank = &*IN_TEXT;
    pattern(&format!(r"^((?i:bearer|basic|token|bot) )?({label})?{blank}(; {label}{blank})*$"))
});

fn may_be_secret(name: &str, value: &str) -> bool {
    !value.is_empty() && !PLAIN_HEADERS.contains(&name.to_lowercase().as_str()) && !ONLY_A_PLACEHOLDER.is_match(value)
}

/// A header's value with its typed text hidden. The placeholders stay, as they say which arguments the tool takes.
fn masked(value: &str) -> String {
    let placeholders = IN_TEXT.find_iter(value).map(|found| found.as_str());
    std::iter::once(HIDDEN).chain(placeholders).collect()
}

impl HttpTool {
    /// It is empty if the URL is not valid.
    pub(crate) fn origin_text(&self) -> String {
        self.origin().map(|origin| origin.text()).unwrap_or_default()
    }

    /// A credential opens only for the tool, the origin and the place that it was typed for.
    fn binding(&self, workspace: &WorkspaceId) -> impl Fn(&str) -> String + use<> {
        let workspace = workspace.to_string();
        let tool = self.name.clone();
        let origin = self.origin_text();
        move |place| json::to_text(&("header", &workspace, &tool, &origin, place))
    }

    /// The headers and the parts of `auth` whose text may be a credential, each with its name.
    fn secret_places(&mut self) -> impl Iterator<Item = (&str, &mut String)> {
        let headers = self.headers.iter_mut().map(|(name, value)| (name.as_str(), value));
        let of_auth = self.auth.iter_mut().flat_map(Auth::credentials);
        headers.chain(of_auth).filter(|(name, value)| may_be_secret(name, value))
    }

    /// Returns the tool as it is stored. A credential that `current` has too keeps its ciphertext, so that saving an
    /// unchanged tool makes no new version.
    pub(crate) fn sealed(mut self, key: &SecretKey, workspace: &WorkspaceId, current: Option<&Self>) -> Result<Self> {
        let binding = self.binding(workspace);
        let mut sealed = std::mem::take(&mut self.sealed);
        for (name, value) in self.secret_places() {
            if sealed.contains_key(name) {
                continue;
            }
            let ciphertext = match current.and_then(|current| current.sealed.get(name)) {
                Some(kept) if key.open(kept, &binding(name)).as_ref() == Some(value) => kept.clone(),
                _ => key.seal(value, &binding(name))?,
            };
            *value = masked(value);
            sealed.insert(name.into(), ciphertext);
        }
        Ok(Self { sealed, ..self })
    }

    /// Returns the tool with its credentials as they were typed.
    pub(crate) fn opened(&self, key: &SecretKey, workspace: &WorkspaceId) -> Result<Self, String> {
        let mut opened = Self { sealed: IndexMap::new(), ..self.clone() };
        if self.sealed.is_empty() {
            return Ok(opened);
        }
        let binding = self.binding(workspace);
        for (name, value) in opened.secret_places() {
            let Some(sealed) = self.sealed.get(name) else { continue };
            *value = key.open(sealed, &binding(name)).ok_or_else(|| {
                format!(
                    "Its {} was encrypted with another SYNAPSE_SECRET_KEY. Restore that key, or save the tool again.",
                    quote(name)
                )
            })?;
        }
        Ok(opened)
    }

    /// Returns the tool as a builder may see it. A header with no placeholder may be a token, and becomes `stand_in`.
    /// Such a part of `auth` becomes [`HIDDEN`], because an empty password is a password too.
    pub fn for_a_builder(self, key: &SecretKey, workspace: &WorkspaceId, stand_in: &str) -> Self {
        let mut shown = self.opened(key, workspace).unwrap_or(self);
        shown.sealed.clear();
        for (name, value) in shown.secret_places() {
            if !IN_TEXT.is_match(value) || value.starts_with(HIDDEN) {
                *value = if name.starts_with("auth ") { HIDDEN } else { stand_in }.into();
            }
        }
        shown
    }

    /// Gives each header and credential that is [`HIDDEN`] the value that it has in `current`, which is a stored tool.
    /// The error names one that cannot be kept. None goes along to another host, or its builder could read it there.
    pub fn keep_hidden_of(&mut self, current: &Self, key: &SecretKey, workspace: &WorkspaceId) -> Result<(), String> {
        let is_same_origin = self.origin_text() == current.origin_text();
        if let Ok(current) = current.opened(key, workspace)
            && is_same_origin
        {
            for (name, value) in self.headers.iter_mut().filter(|(_, value)| *value == HIDDEN) {
                *value = current.header(name).unwrap_or(HIDDEN).into();
            }
            if let Some((auth, kept)) = self.auth.as_mut().zip(current.auth) {
                auth.keep_credentials_of(kept);
            }
        }
        let lost = match self.headers.iter().find(|(_, value)| value.contains(HIDDEN)) {
            Some((name, _)) => format!("The header {}", quote(name)),
            None if self.auth.as_ref().is_some_and(Auth::lacks_a_credential) => "A credential in `auth`".into(),
            None => return Ok(()),
        };
        Err(format!(
            "{lost} is {HIDDEN}, which is kept only whole, under its own name and for the same host. Type its value again."
        ))
    }

    /// Returns the tool as anyone else may see it. They see only the host, because nothing tells a webhook's secret
    /// path from an ordinary one.
    pub fn for_a_viewer(mut self) -> Self {
        self.url = format!("{}/{HIDDEN}", self.origin_text());
        self.body = self.body.map(|_| HIDDEN.into());
        self.auth = self.auth.as_ref().map(Auth::for_a_viewer);
        self.sealed.clear();
        for (_, value) in self.secret_places() {
            *value = HIDDEN.into();
        }
        self
    }

    /// What was typed into this tool, to be taken out of its replies. The tool must have been opened.
    pub(super) fn typed_credentials(&self) -> Echoes {
        let mut echoes = Echoes::default();
        for (name, value) in self.headers.iter().filter(|(name, value)| may_be_secret(name, value)) {
            for typed in IN_TEXT.split(value) {
                echoes.add_header(name, typed);
            }
        }
        echoes.add_url(&IN_URL.replace_all(&self.url, "{}"));
        if let Some(body) = &self.body {
            echoes.add_body("", body);
        }
        echoes
    }
}
