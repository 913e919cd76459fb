//! Whether an approver's correction of a value would reach everything that uses that value.

use crate::format::program::Program;
use crate::format::steps::Step;

impl Program {
    /// Whether something that was made from `key` before `approval` is used after it. A correction would miss that.
    pub(crate) fn uses_an_earlier_copy(&self, key: &str, approval: &Step) -> bool {
        let is_before = |step: &Step| step.id != approval.id && self.comes_before(step, approval);
        let ahead = self.steps_with_ids(self.steps_ahead(approval));
        let is_used_after = |key: &str| {
            ahead.iter().any(|step| step.id != approval.id && uses_the_value(step, key) && !is_before(step))
        };
        let mut seen = vec![key];
        let mut to_follow = vec![key];
        while let Some(source) = to_follow.pop() {
            for maker in self.steps().filter(|step| uses_the_value(step, source)) {
                let Some(copy) = &maker.output_key else { continue };
                // The approver can judge a model's other draft, such as a subject, if it is shown to them too.
                let is_judged_too = !maker.computes() && approval.input_keys.contains(copy);
                if seen.contains(&copy.as_str()) || is_judged_too || !is_before(maker) {
                    continue;
                }
                if is_used_after(copy) {
                    return true;
                }
                seen.push(copy);
                to_follow.push(copy);
            }
        }
        false
    }
}

/// A step that only decides on a value does not pass it on.
fn uses_the_value(step: &Step, key: &str) -> bool {
    step.reads.names(key) && !step.decides()
}
