//! What a step tells its model, and what the run remembers for later prompts.
//!
//! Nothing is cut. A prompt that is too long for its model fails with the provider's own words.

use serde_json::{Value, json};
use synapse_base::json::{self, Object};

use super::burst::{Burst, StepResult};
use super::state::{Key, ThreadId};
use crate::State;
use crate::format::Step;
use crate::template::{Missing, Template};
use crate::text::text_of;

/// A longer outline would cost every call more than it tells.
const OUTLINE_STEPS: usize = 30;
const OUTLINE_TITLE: &str = "The workflow";
const OUTLINE_START: &str = "Its steps: ";
const OUTLINE_END: &str = ". Do only your own.";

/// Takes the names of the workflow's steps out of a prompt that is written as JSON. Otherwise a step that is added or
/// renamed would make each of the workflow's prompts a new one.
pub(crate) fn without_outline(json: &str) -> String {
    let json = json.replacen(&format!("\\n\\n## {OUTLINE_TITLE}"), "", 1);
    let Some((before, rest)) = json.split_once(&format!("\\n{OUTLINE_START}")) else { return json };
    let Some((_, after)) = rest.split_once(OUTLINE_END) else { return json };
    [before, after].concat()
}

/// A text with titled sections.
pub(super) struct Prompt(String);

impl Prompt {
    pub(super) fn new(opening: String) -> Self {
        Self(opening)
    }

    /// A section with an empty body is left out.
    pub(super) fn section(&mut self, title: &str, body: &str) {
        if !body.is_empty() {
            self.0.extend(["\n\n## ", title, "\n", body]);
        }
    }

    pub(super) fn into_text(self) -> String {
        self.0
    }
}

impl Burst<'_, '_> {
    /// Begins a prompt with the sentence that says which step the model is.
    pub(super) fn new_prompt(&self, id: ThreadId) -> Prompt {
        let step = &self.step(id).name;
        let workflow = &self.program(id).name;
        Prompt::new(format!("You are the step \"{step}\" of the workflow \"{workflow}\"."))
    }

    /// Begins a prompt with the background, the step's inputs and what the step is to do.
    pub(super) fn prompt_with_background(&self, id: ThreadId, template: Option<&Template>) -> StepResult<Prompt> {
        let message = self.message_for_model(id);
        // A step that has no prompt works on the workflow's message.
        let request = match template {
            Some(template) => self.fill_prompt(id, template)?,
            None => message.clone(),
        };
        let mut prompt = self.new_prompt(id);
        prompt.section(OUTLINE_TITLE, self.workflow_outline(id).trim());
        if message != request {
            prompt.section("The message that started it", &message);
        }
        self.add_answers(&mut prompt, id);
        self.add_earlier_round(&mut prompt, id);
        self.add_inputs(&mut prompt, id);
        prompt.section("Task", &request);
        Ok(prompt)
    }

    pub(super) fn fill_prompt(&self, id: ThreadId, template: &Template) -> StepResult<String> {
        template.render(&self.view(id), Missing::Empty)
    }

    pub(super) fn add_inputs(&self, prompt: &mut Prompt, id: ThreadId) {
        for (key, value) in self.inputs_of(id, self.step(id)) {
            prompt.section(&format!("Input: {key}"), &text_of(&value));
        }
    }

    fn workflow_outline(&self, id: ThreadId) -> String {
        let program = self.program(id);
        if !(2..=OUTLINE_STEPS).contains(&program.steps.len()) {
            return program.description.clone();
        }
        let names: Vec<_> = program.steps().map(|step| step.name.as_str()).collect();
        format!("{}\n{OUTLINE_START}{}{OUTLINE_END}", program.description, names.join("; "))
    }

    /// The values of `key` on the thread and on those above it in its workflow, nearest first.
    fn remembered(&self, id: ThreadId, key: Key<'_>) -> Vec<&Value> {
        self.run.up_to_frame(id).filter_map(|owner| self.run.slots.get(owner, key)).collect()
    }

    fn add_answers(&self, prompt: &mut Prompt, id: ThreadId) {
        for entry in self.remembered(id, Key::Answers).into_iter().rev().flat_map(json::items) {
            let step_name = text_of(&entry[0]);
            let answer = text_of(&entry[1]);
            prompt.section(&format!("A person's answer at \"{step_name}\""), &answer);
        }
    }

    /// A step that a review has sent back is shown what it wrote before, and the review.
    fn add_earlier_round(&self, prompt: &mut Prompt, id: ThreadId) {
        if !self.run.up_to_frame(id).any(|above| self.run.thread(above).is_revisiting()) {
            return;
        }
        if let Some(key) = &self.step(id).output_key
            && let Some(earlier) = self.view(id).get(key)
        {
            prompt.section("Your earlier output", &text_of(earlier));
        }
        if let Some(review) = self.remembered(id, Key::Review).into_iter().find_map(Value::as_str) {
            prompt.section("The review that sent it back", review);
        }
    }

    /// One item of a loop has nothing to do with the next, so a pass keeps its own answers.
    pub(super) fn remember_answer(&mut self, id: ThreadId, step: &Step, answer: &Value) {
        let owner = self.run.loop_bodies_around(id).first().copied().unwrap_or_else(|| self.run.frame_owner(id));
        let earlier = self.run.slots.get(owner, Key::Answers).and_then(Value::as_array);
        let mut answers = earlier.cloned().unwrap_or_default();
        answers.push(json!([step.name, answer]));
        self.run.slots.put(owner, Key::Answers, answers);
    }

    pub(super) fn remember_review(&mut self, id: ThreadId, label: &str, reasoning: &str) {
        self.run.slots.put(id, Key::Review, format!("{label}: {reasoning}"));
    }

    pub(super) fn remember_draft(&mut self, id: ThreadId, step: &Step, draft: &Value) -> StepResult {
        self.run.slots.check_room_to_replace(json::byte_size(draft), self.run.slots.bytes_of(id, Key::Draft))?;
        self.run.slots.put(id, Key::Draft, json!({&step.name: draft}));
        Ok(())
    }

    pub(super) fn keyless_draft(&self, id: ThreadId) -> Object {
        self.remembered(id, Key::Draft).into_iter().find_map(Value::as_object).cloned().unwrap_or_default()
    }

    /// A loop's next pass starts without what the last one remembered.
    pub(super) fn forget_remembered(&mut self, body: ThreadId) {
        for key in [Key::Answers, Key::Review, Key::Draft] {
            self.run.slots.clear(body, key);
        }
    }
}
