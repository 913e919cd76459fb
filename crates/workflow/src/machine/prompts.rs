//! What a model is told. Nothing is cut: a prompt too long for its model fails with the provider's own words.

use std::fmt::Write;

use serde_json::{Value, json};
use synapse_base::json;

use super::thread::ThreadId;
use super::turn::{StepResult, Turn};
use crate::State;
use crate::format::form::Field;
use crate::format::{Action, Evaluator, Step};
use crate::template::Template;
use crate::text::text_of;

/// The answers and the verdict that later prompts repeat, kept by each workflow and each pass of a loop.
const ANSWERS: &str = "_/answers";
const VERDICT: &str = "_/verdict";
/// The latest result that an approval shows although it has no key, under its step's name.
const DRAFT: &str = "_/draft";

/// A longer outline would cost every call more than it tells.
const OUTLINE_STEPS: usize = 30;

#[derive(Default)]
pub(super) struct Prompt(pub(super) String);

impl Prompt {
    pub(super) fn section(&mut self, title: &str, body: &str) {
        if !body.is_empty() {
            _ = write!(self.0, "\n\n## {title}\n{body}");
        }
    }
}

impl Turn<'_, '_> {
    pub(super) fn prompt_for(&self, id: ThreadId, step: &Step) -> StepResult<String> {
        let mut prompt =
            Prompt(format!("You are the step \"{}\" of the workflow \"{}\".", step.name, self.plan(id).name));
        match &step.action {
            Action::Llm { prompt: task, output_fields } => {
                self.add_task(&mut prompt, id, step, task.as_ref())?;
                prompt.section("Reply", &reply_format(output_fields));
            }
            Action::Agent(agent_step) => {
                self.add_task(&mut prompt, id, step, agent_step.prompt.as_ref())?;
                if !agent_step.output_fields.is_empty() {
                    prompt.section("Your final reply", &reply_format(&agent_step.output_fields));
                }
            }
            Action::Evaluator(evaluator) => self.add_judging(&mut prompt, id, step, evaluator)?,
            _ => {}
        }
        if let Some(correction) = self.run.thread(id).attempt.as_ref().and_then(|attempt| attempt.correction.as_ref()) {
            prompt.section("Your last reply could not be used", correction);
        }
        Ok(prompt.0)
    }

    fn add_task(&self, prompt: &mut Prompt, id: ThreadId, step: &Step, task: Option<&Template>) -> StepResult {
        let task = self.task_of(id, task)?;
        self.add_background(prompt, id, step, &task)?;
        self.add_inputs(prompt, id, step);
        prompt.section("Task", &task);
        Ok(())
    }

    fn add_inputs(&self, prompt: &mut Prompt, id: ThreadId, step: &Step) {
        for (key, value) in self.inputs_of(id, step) {
            prompt.section(&format!("Input: {key}"), &text_of(&value));
        }
    }

    fn add_background(&self, prompt: &mut Prompt, id: ThreadId, step: &Step, task: &str) -> StepResult {
        let plan = self.plan(id);
        let mut outline = plan.description.clone();
        if (2..=OUTLINE_STEPS).contains(&plan.steps.len()) {
            let names: Vec<_> = plan.steps().map(|step| step.name.as_str()).collect();
            _ = write!(outline, "\nIts steps: {}. Do only your own.", names.join("; "));
        }
        prompt.section("The workflow", outline.trim());
        let message = self.task_of(id, None)?;
        if message != task {
            prompt.section("The message that started it", &message);
        }
        let chain: Vec<_> = self.run.chain(id).collect();
        let kept = |key| chain.iter().filter_map(move |owner| self.run.slots.get(*owner, key));
        for answer in kept(ANSWERS).rev().filter_map(Value::as_array).flatten() {
            prompt.section(&format!("A person's answer at \"{}\"", text_of(&answer[0])), &text_of(&answer[1]));
        }
        if chain.iter().map(|id| self.run.thread(*id)).any(|thread| thread.visits.contains_key(&thread.step)) {
            let state = self.view(id);
            let earlier = step.output_key.as_ref().and_then(|key| state.get(key));
            prompt.section("Your earlier output", &earlier.map(text_of).unwrap_or_default());
            prompt.section("The review that sent it back", kept(VERDICT).find_map(Value::as_str).unwrap_or_default());
        }
        Ok(())
    }

    fn add_judging(&self, prompt: &mut Prompt, id: ThreadId, step: &Step, evaluator: &Evaluator) -> StepResult {
        if step.reads.keys.is_empty() {
            // It names nothing to judge, so the message is all there is.
            prompt.section("The message", &self.task_of(id, None)?);
        }
        self.add_inputs(prompt, id, step);
        if evaluator.prompt.is_some() {
            prompt.section("Task", &self.task_of(id, evaluator.prompt.as_ref())?);
        }
        let routes = evaluator.routes.keys().map(|label| match evaluator.descriptions.get(label) {
            Some(Some(description)) => format!("- {label}: {description}"),
            _ => format!("- {label}"),
        });
        prompt.section("Routes", &routes.collect::<Vec<_>>().join("\n"));
        prompt.section(
            "Reply",
            "Pick one route. Reply with JSON only: {\"reasoning\": \"<why>\", \"route\": \"<the route>\"}",
        );
        Ok(())
    }

    /// One item of a loop is no business of the next, so a pass keeps its own answers.
    fn keeper(&self, id: ThreadId) -> ThreadId {
        self.run.chain(id).find(|owner| self.run.pass_of(*owner).is_some()).unwrap_or_else(|| self.run.scope_id(id))
    }

    pub(super) fn remember_answer(&mut self, id: ThreadId, step: &Step, answer: &Value) {
        let keeper = self.keeper(id);
        let mut answers = self.run.slots.get(keeper, ANSWERS).and_then(Value::as_array).cloned().unwrap_or_default();
        answers.push(json!([step.name, answer]));
        self.run.slots.put(keeper, ANSWERS, answers);
    }

    pub(super) fn remember_verdict(&mut self, id: ThreadId, label: &str, reasoning: &str) {
        self.run.slots.put(id, VERDICT, format!("{label}: {reasoning}"));
    }

    pub(super) fn remember_draft(&mut self, id: ThreadId, step: &Step, draft: &Value) -> StepResult {
        self.run.slots.check_room(json::byte_size(draft), self.run.slots.bytes_of(id, DRAFT))?;
        self.run.slots.put(id, DRAFT, json!({&step.name: draft}));
        Ok(())
    }

    pub(super) fn keyless_draft(&self, id: ThreadId) -> json::Object {
        let draft = self.run.chain(id).find_map(|owner| self.run.slots.get(owner, DRAFT)?.as_object());
        draft.cloned().unwrap_or_default()
    }

    pub(super) fn forget_conversation(&mut self, pass: ThreadId) {
        for key in [ANSWERS, VERDICT, DRAFT] {
            if self.run.slots.get(pass, key).is_some() {
                self.run.slots.put(pass, key, Value::Null);
            }
        }
    }
}

fn reply_format(fields: &[Field]) -> String {
    if fields.is_empty() {
        return "Reply with the result alone.".into();
    }
    let mut format = String::from("Reply with one JSON object only, with these keys:");
    for field in fields {
        let optional = if field.required { "" } else { ", optional" };
        let line = format!("\n- {} ({}{optional}) {}", json::to_text(&field.name), field.wanted(), field.description);
        format += line.trim_end();
    }
    format
}
