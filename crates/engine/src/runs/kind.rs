//! The kinds of run, and what holds for each.

use serde::{Deserialize, Serialize};
use synapse_store::text_enum;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RunKind {
    Workflow,
    /// A run of a workflow that sends no write.
    DryRun,
    /// One turn of a chat with a stored agent.
    Chat,
    /// One turn of a chat with Synapse AI.
    Assistant,
}

text_enum!(RunKind);

impl RunKind {
    /// Whether the run is one turn of a chat, with an agent or with the assistant.
    pub fn is_a_turn(self) -> bool {
        match self {
            Self::Workflow | Self::DryRun => false,
            Self::Chat | Self::Assistant => true,
        }
    }

    /// Only its starter may see a private run. It is not listed, exported, announced or audited.
    pub fn is_private(self) -> bool {
        match self {
            Self::Workflow | Self::DryRun | Self::Chat => false,
            Self::Assistant => true,
        }
    }

    /// Whether the run writes down its events, so that it can be replayed.
    pub(crate) fn keeps_a_journal(self) -> bool {
        self == Self::Workflow
    }

    /// Whether people are told of the run's questions and of its failure.
    pub fn is_announced(self) -> bool {
        match self {
            Self::Workflow | Self::Chat => true,
            Self::DryRun | Self::Assistant => false,
        }
    }
}
