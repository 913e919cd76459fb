//! An approver's corrections to a draft. What goes on is the text that they approved.

use serde_json::Value;
use synapse_base::json::{self, Object};
use synapse_base::words::{list, quote};

use super::thread::{Role, ThreadId};
use super::turn::Turn;
use crate::format::{Action, Human, Step, form};
use crate::{Program, State};

/// Their key in an answer.
pub(super) const CORRECTIONS: &str = "corrections";

impl Turn<'_, '_> {
    pub(super) fn editable_keys(&self, id: ThreadId, step: &Step, human: &Human) -> Vec<String> {
        let is_drafted = |key: &&String| {
            let mut writers = self.plan(id).steps().filter(|writer| writer.output_key.as_ref() == Some(*key));
            writers.any(Step::is_a_draft)
        };
        let is_offered =
            |key: &&String| human.editable_keys.contains(key) || (human.editable_keys.is_empty() && is_drafted(key));
        let is_a_branch = |id| matches!(self.run.thread(id).role, Role::Lane(_)) && self.run.pass_of(id).is_none();
        // Otherwise one approver could change what another has before them.
        let is_shown_only_here = |key: &&String| {
            let mut others =
                self.plan(id).steps().filter(|other| other.id != step.id && matches!(other.action, Action::Human(_)));
            !self.run.chain(id).any(is_a_branch) || others.all(|other| !other.input_keys.contains(key))
        };
        let takes_them = human.approval && human.fields.iter().all(|field| field.name != CORRECTIONS);
        let texts =
            step.input_keys.iter().filter(|key| takes_them && self.view(id).get(key).is_some_and(Value::is_string));
        let would_go_on = |key: &&String| !self.plan(id).uses_an_earlier_copy(key, step);
        texts.filter(is_offered).filter(is_shown_only_here).filter(would_go_on).cloned().collect()
    }

    /// Takes them out of `given`, without those that change nothing. A no has none.
    pub(super) fn read_corrections(
        &self,
        id: ThreadId,
        step: &Step,
        human: &Human,
        given: &mut Object,
    ) -> Result<Object, String> {
        let editable = self.editable_keys(id, step, human);
        if editable.is_empty()
            && human.approval
            && given.contains_key(CORRECTIONS)
            && human.fields.iter().all(|field| field.name != CORRECTIONS)
        {
            return Err("Nothing here can be corrected: only a text in `editable_keys` can. For a number, give the step a field in `human_fields`".into());
        }
        let mut corrections = match (!editable.is_empty()).then(|| given.shift_remove(CORRECTIONS)).flatten() {
            None | Some(Value::Null) => Object::new(),
            Some(Value::Object(corrections)) => corrections,
            Some(other) => return Err(format!("`{CORRECTIONS}` must be an object, but is {}", json::kind(&other))),
        };
        let is_a_no = given.get("approve").and_then(form::yes_or_no) == Some(false);
        // A browser's form changes line ends.
        let lines = |text: &Value| text.as_str().map(|text| text.trim().replace("\r\n", "\n"));
        corrections.retain(|key, text| !is_a_no && self.view(id).get(key).map(lines) != Some(lines(text)));
        for (key, text) in &corrections {
            if !editable.contains(key) {
                return Err(format!("{} cannot be corrected. These take a text: {}", quote(key), list(&editable)));
            }
            if text.as_str().is_none_or(|text| text.trim().is_empty()) {
                return Err(format!("{} takes a text that is not empty. To send nothing, refuse", quote(key)));
            }
            if let Some(entry) = self.plan(id).state_schema.get(key).filter(|entry| !entry.options.is_empty()) {
                entry.accept(text.clone()).map_err(|misfit| format!("{} {misfit}", quote(key)))?;
            }
        }
        Ok(corrections)
    }

    pub(super) fn correct(&mut self, id: ThreadId, key: &str, text: &Value) {
        let Some(owner) = self.run.chain(id).find(|owner| self.run.slots.get(*owner, key).is_some()) else { return };
        self.run.slots.put(owner, key, text.clone());
        self.run.mark_fresh(id, key);
        for above in self.run.chain(id).collect::<Vec<_>>() {
            self.correct_collected(above, key, text);
        }
    }
}

impl Program {
    /// Whether something that was made from `key` before `approval` is used after it. A correction would not reach that.
    fn uses_an_earlier_copy(&self, key: &str, approval: &Step) -> bool {
        let is_before = |step: &Step| step.id != approval.id && self.comes_before(step, approval);
        let ahead = self.steps_ahead(approval);
        let (mut keys, mut next) = (vec![key], 0);
        while let Some(&source) = keys.get(next) {
            next += 1;
            for maker in self.steps().filter(|step| step.reads.keys.contains(source) && !step.decides()) {
                let Some(made) = maker.output_key.as_ref().filter(|made| !keys.contains(&made.as_str())) else {
                    continue;
                };
                // The approver can judge a model's other draft, such as a subject, if it is before them too.
                if !is_before(maker) || (!maker.computes() && approval.input_keys.contains(made)) {
                    continue;
                }
                let uses_it = |step: &Step| step.id != approval.id && step.reads.keys.contains(made) && !step.decides();
                if ahead.iter().map(|id| &self.steps[*id]).any(|step| uses_it(step) && !is_before(step)) {
                    return true;
                }
                keys.push(made);
            }
        }
        false
    }
}
