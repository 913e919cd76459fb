//! What a call has used: as its provider reports it, or else by an estimate.

use std::ops::AddAssign;

use synapse_base::conversation::{Conversation, Reply};
use synapse_base::json;

/// The providers' own rule of thumb for English.
const BYTES_A_TOKEN: usize = 4;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Tokens {
    pub input: u64,
    pub output: u64,
    /// This is true if the provider did not report all of them.
    pub is_estimated: bool,
}

impl Tokens {
    pub(crate) fn reported(input: u64, output: u64) -> Self {
        Self { input, output, is_estimated: false }
    }

    /// Estimates a try of which only the request is known.
    pub fn estimate_prompt(conversation: &Conversation) -> Self {
        let messages: usize = conversation.all_messages().map(json::byte_size).sum();
        let tools: usize = conversation.tools.iter().map(json::byte_size).sum();
        let bytes = conversation.instructions.len() + messages + tools;
        Self { input: bytes.div_ceil(BYTES_A_TOKEN) as u64, output: 0, is_estimated: true }
    }

    pub(crate) fn estimate_reply(reply: &Reply) -> Self {
        let bytes = reply.text.len() + reply.calls.iter().map(json::byte_size).sum::<usize>();
        Self { input: 0, output: bytes.div_ceil(BYTES_A_TOKEN) as u64, is_estimated: true }
    }

    pub fn is_none(self) -> bool {
        self.input == 0 && self.output == 0
    }
}

impl AddAssign for Tokens {
    fn add_assign(&mut self, more: Self) {
        self.input = self.input.saturating_add(more.input);
        self.output = self.output.saturating_add(more.output);
        self.is_estimated = self.is_estimated || more.is_estimated;
    }
}
