//! What a token may be used for.

use serde::{Deserialize, Serialize};
use synapse_store::text_enum;

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    SignIn,
    Session,
    Answer,
    AppSignIn,
    NewPassword,
    /// This and the next two belong to OAuth.
    Code,
    Access,
    Refresh,
    /// A code or a refresh token that was used. It is kept so that a second use is known.
    Spent,
}

text_enum!(Purpose);
