//! A refusal in OAuth's own words.

use synapse_base::{Code, Error};

pub struct Denial {
    pub code: DenialCode,
    pub description: String,
}

/// The values of OAuth's `error`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum DenialCode {
    AccessDenied,
    InvalidGrant,
    InvalidRedirectUri,
    InvalidRequest,
    InvalidTarget,
    ServerError,
    TemporarilyUnavailable,
    UnsupportedGrantType,
    UnsupportedResponseType,
}

impl DenialCode {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

impl Denial {
    pub fn new(code: DenialCode, description: impl Into<String>) -> Self {
        Self { code, description: description.into() }
    }
}

impl From<Error> for Denial {
    fn from(error: Error) -> Self {
        if error.code == Code::Internal {
            // The cause of a fault in the server goes to its log, and not to the client.
            tracing::error!("{error}");
            return Self::new(DenialCode::ServerError, "The server had an internal error. Its log has the cause.");
        }
        let code =
            if error.code.is_transient() { DenialCode::TemporarilyUnavailable } else { DenialCode::InvalidRequest };
        Self::new(code, error.message)
    }
}
