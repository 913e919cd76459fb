//! Changes a request that a provider refused for a reason that is not the user's choice.

use genai::adapter::AdapterKind;
use synapse_base::conversation::{Conversation, Effort, Message};

use crate::failure::Failure;
use crate::target::Target;
use crate::through_genai;

/// What has been changed so far in one call.
#[derive(Default)]
pub(crate) struct Corrections {
    has_shortened: bool,
    has_changed_effort: bool,
}

impl Corrections {
    /// Whether the model was sent less than the whole conversation.
    pub(crate) fn has_shortened(&self) -> bool {
        self.has_shortened
    }

    /// Returns whether the request was corrected, so that it is worth sending again.
    pub(crate) fn apply(&mut self, failure: &Failure, target: &mut Target, conversation: &mut Conversation) -> bool {
        if failure.is_overflow() && conversation.shrink() {
            self.has_shortened = true;
            return true;
        }
        if self.correct_reasoning(failure, conversation) {
            return true;
        }
        // OpenAI offers some models, and tools with reasoning for others, only on its newer wire.
        if failure.is_refusal_with("v1/responses") && target.wire == AdapterKind::OpenAI {
            target.wire = AdapterKind::OpenAIResp;
            return true;
        }
        false
    }

    fn correct_reasoning(&mut self, failure: &Failure, conversation: &mut Conversation) -> bool {
        // Claude's signed reasoning is valid only after the very same prompt, which a new memory or a cut has changed.
        if failure.is_refusal_with("bound to a different conversation") {
            return remove_reasoning(conversation);
        }
        if failure.is_refusal_with("reasoning_content") && failure.is_refusal_with("must be passed back") {
            return through_genai::add_blank_reasoning(conversation);
        }
        let effort = match conversation.reasoning_effort {
            // On this wire OpenAI's newer models call tools only without reasoning.
            None if failure.is_refusal_with("Function tools with reasoning_effort") => Effort::Off,
            // Some Claude models always think.
            Some(Effort::Off) if failure.is_refusal_with("thinking") => Effort::Low,
            _ => return false,
        };
        conversation.reasoning_effort = Some(effort);
        let is_first_change = !self.has_changed_effort;
        self.has_changed_effort = true;
        is_first_change
    }
}

/// Returns whether any reply had reasoning.
fn remove_reasoning(conversation: &mut Conversation) -> bool {
    let mut has_removed = false;
    for message in &mut conversation.messages {
        if let Message::Assistant(reply) = message {
            has_removed |= reply.verbatim.take().is_some();
        }
    }
    has_removed
}
