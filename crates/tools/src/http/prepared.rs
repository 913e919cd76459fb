//! What all calls to one version of a tool need, worked out at the first of them.

use std::fmt;
use std::sync::OnceLock;

use synapse_secrets::SecretKey;
use synapse_store::WorkspaceId;

use super::origin::Origin;
use super::tool::HttpTool;
use crate::echoes::Echoes;

/// A clone starts empty, because a tool is cloned in order to be changed.
#[derive(Default)]
pub struct OncePerVersion {
    host: OnceLock<String>,
    prepared: OnceLock<Result<Box<Prepared>, String>>,
}

pub(crate) struct Prepared {
    /// The tool with its credentials as they were typed.
    pub(super) tool: HttpTool,
    pub(super) origin: Origin,
    /// What was typed into the tool, and must not come back.
    pub(super) typed: Echoes,
}

impl HttpTool {
    /// The host, with its port if that is not the usual one. It is empty if a variable holds it.
    pub fn host(&self) -> &str {
        self.once.host.get_or_init(|| match self.origin() {
            Ok(Origin::Fixed(url)) => url.authority().into(),
            Ok(Origin::InVariable(_)) | Err(_) => String::new(),
        })
    }

    pub(crate) fn prepared(&self, key: &SecretKey, workspace: &WorkspaceId) -> Result<&Prepared, String> {
        let prepare = || {
            let tool = self.opened(key, workspace)?;
            tool.check_tags()?;
            Ok(Box::new(Prepared { origin: tool.origin()?, typed: tool.typed_credentials(), tool }))
        };
        self.once.prepared.get_or_init(prepare).as_deref().map_err(String::clone)
    }
}

impl Clone for OncePerVersion {
    fn clone(&self) -> Self {
        Self::default()
    }
}

/// It holds decrypted credentials, so nothing of it is shown.
impl fmt::Debug for OncePerVersion {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("OncePerVersion").finish_non_exhaustive()
    }
}
