//! What a provider answered with HTTP 200.

use serde_json::Value;
use synapse_base::conversation::Reply;
use synapse_base::replies::without_thoughts;

use crate::ending::{self, CUT_OFF};
use crate::failure::Failure;
use crate::listener::has_unmarked_thoughts;
use crate::request::Request;
use crate::tokens::Tokens;
use crate::wires::verbatim;

pub(crate) struct Completion {
    /// This is an error if the reply is not complete. Its tokens are spent even then.
    pub(crate) reply: Result<Reply, Failure>,
    pub(crate) tokens: Tokens,
    pub(crate) has_unmarked_thoughts: bool,
}

impl Completion {
    /// Reads a whole body, and undoes what was done to suit the tools and the reply's shape to the provider.
    pub(crate) fn read(request: &Request<'_>, body: &Value) -> Self {
        let wire = request.dialect.wire;
        let tokens = wire.tokens(body);
        let is_cut = match ending::check(wire, body) {
            Ok(()) => false,
            Err(failure) if failure.cause == CUT_OFF && request.conversation.may_be_cut => true,
            Err(failure) => return Self { reply: Err(failure), tokens, has_unmarked_thoughts: false },
        };
        let Reply { text: written, mut calls, verbatim, .. } = wire.reply(body);
        if is_cut {
            // A call may lack some of its arguments.
            calls.clear();
        }
        let text = without_thoughts(&written).trim();
        let reply = Reply {
            text: request.output.as_ref().and_then(|output| output.restore(text)).unwrap_or_else(|| text.into()),
            // Reasoning goes back only beside the results of calls.
            verbatim: verbatim
                .filter(|_| !calls.is_empty())
                .map(|content| verbatim::to_stored(content, request.target.provider, wire)),
            calls: calls.into_iter().map(|call| request.tools.restore(call)).collect(),
            saw_less: false,
            is_cut,
        };
        Self { reply: Ok(reply), tokens, has_unmarked_thoughts: has_unmarked_thoughts(&written) }
    }
}
