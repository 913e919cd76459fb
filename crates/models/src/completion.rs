//! What a provider answered with HTTP 200.

use synapse_base::conversation::Reply;

use crate::failure::Failure;
use crate::tokens::Tokens;

pub(crate) struct Completion {
    /// This is an error if the reply is not complete. Its tokens are spent even then.
    pub(crate) reply: Result<Reply, Failure>,
    pub(crate) tokens: Tokens,
}
