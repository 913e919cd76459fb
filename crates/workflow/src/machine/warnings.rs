//! What a run's reader must know of a step that did not fail, because its text may be wrong.

use indexmap::IndexSet;
use synapse_base::words::{list, quote};

use super::burst::{Burst, StepResult};
use super::state::ThreadId;
use crate::template::{Filled, Missing, Template};

/// The warnings are part of every commit, so they are kept few and short.
const MOST_WARNINGS: usize = 10;
const MOST_LISTED: usize = 5;

impl Burst<'_, '_> {
    /// A tag that has no value stays as written, and the run warns of it.
    pub(super) fn fill_for_a_person(&mut self, id: ThreadId, template: &Template) -> StepResult<Filled> {
        let filled = template.fill(&self.view(id), Missing::AsWritten)?;
        self.warn_of_tags(id, &filled.tags_left_as_written);
        Ok(filled)
    }

    /// In a prompt a missing value leaves no trace. So this fills it in as for a person, only to find such tags.
    pub(super) fn check_prompt(&mut self, id: ThreadId) {
        if let Some(template) = self.step(id).prompt().filter(|template| template.has_references()) {
            // The step meets any error by itself, when it builds its prompt.
            _ = self.fill_for_a_person(id, template);
        }
    }

    fn warn_of_tags(&mut self, id: ThreadId, tags: &IndexSet<String>) {
        if !tags.is_empty() {
            let tags = list(tags.iter().take(MOST_LISTED));
            self.warn(
                id,
                &format!(
                    "found no value for {tags}. Check the spelling. If a value may be missing, add `| default('')`."
                ),
            );
        }
    }

    /// A chat has its own list of such labels for each reply.
    pub(super) fn check_citations(&mut self, id: ThreadId, reply: &str) {
        if !self.run.may_cite() || self.program(id).is_chat {
            return;
        }
        let invented = self.run.invented_labels(reply);
        if !invented.is_empty() {
            self.warn(id, &format!("cites {}, which no search returned.", list(invented.iter().take(MOST_LISTED))));
        }
    }

    fn warn(&mut self, id: ThreadId, problem: &str) {
        let step = quote(&self.step(id).id);
        let warning = match self.child_name(id) {
            Some(child) => format!("Step {step} of {} {problem}", quote(&child)),
            None => format!("Step {step} {problem}"),
        };
        let warnings = &mut self.run.control.step_warnings;
        if warnings.len() < MOST_WARNINGS && !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }
}
