//! How far a call of several requests has come. With this a call can wait as a row, and go on where it was.

use serde::{Deserialize, Serialize};
use synapse_base::{Result, json};
use synapse_secrets::SecretKey;
use synapse_store::WorkspaceId;

use super::paging::Pages;
use super::redirects::Hop;

#[derive(Default, Serialize, Deserialize)]
pub struct Progress {
    /// How often the next request has been refused, or has failed and been tried again.
    pub failed_tries: u32,
    pub(super) has_begun: bool,
    pub(super) has_written: bool,
    /// The next request has drawn a 401 before.
    pub(super) has_renewed_the_token: bool,
    /// Without it, the next request goes to the tool's own URL.
    pub(super) hop: Option<Hop>,
    pub(super) pages: Pages,
}

impl Progress {
    /// A call whose first request is still to be accepted.
    pub fn after_tries(failed_tries: u32) -> Self {
        Self { failed_tries, ..Self::default() }
    }

    /// Whether the next request is another than the call's first.
    pub fn has_begun(&self) -> bool {
        self.has_begun
    }

    /// Whether the other side has accepted a write of this call.
    pub fn has_written(&self) -> bool {
        self.has_written
    }

    pub(super) fn move_on(&mut self, hop: Option<Hop>) {
        self.hop = hop;
        self.has_begun = true;
        self.has_renewed_the_token = false;
        self.failed_tries = 0;
    }

    /// It is encrypted, because the next address may hold a secret.
    pub fn seal(&self, key: &SecretKey, workspace: &WorkspaceId) -> Result<String> {
        key.seal_json(self, &binding(workspace))
    }

    /// Returns `None` if it was sealed with another key.
    pub fn open(sealed: &str, key: &SecretKey, workspace: &WorkspaceId) -> Option<Self> {
        key.open_json(sealed, &binding(workspace))
    }
}

fn binding(workspace: &WorkspaceId) -> String {
    json::to_text(&("progress", workspace.to_string()))
}
