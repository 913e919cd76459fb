//! The ways in which a thread can leave a step.

use super::state::Refusal;
use crate::format::Step;

#[derive(Default)]
pub(crate) enum Exit {
    /// The thread goes to `next_step_id`, or down its list.
    #[default]
    Next,
    /// The step has chosen where to go.
    To(String),
    Refused(Refusal),
    /// An error or a deadline leads to this step. An approval that ends in that way is refused.
    Detour(String, Option<Refusal>),
    /// The chosen target is null, so this thread's work is over.
    Stop,
    /// An end step has run, so the workflow is over.
    End,
}

impl Exit {
    pub(super) fn to_or_stop(target: Option<&String>) -> Self {
        target.cloned().map_or(Self::Stop, Self::To)
    }

    pub(super) fn is_detour(&self) -> bool {
        matches!(self, Self::Detour(..))
    }

    /// The step that a link leads to, when `step` is left in this way.
    pub(super) fn target<'s>(&'s self, step: &'s Step) -> Option<&'s String> {
        match self {
            Self::Next => step.next.as_ref(),
            Self::To(target) | Self::Detour(target, _) => Some(target),
            Self::Refused(_) => step.on_reject.as_ref(),
            Self::Stop | Self::End => None,
        }
    }
}
