//! The steps that make one call to a model: `llm` and `evaluator`.

use synapse_base::files::File;
use synapse_base::words::{list, quote, shorten};

use crate::format::Action;
use crate::format::form;
use crate::format::steps::{Evaluator, Llm};
use crate::is_caller;
use crate::keys::Decision;
use crate::machine::burst::{Burst, StepResult};
use crate::machine::exit::Exit;
use crate::machine::finish::Finish;
use crate::machine::prompts::Prompt;
use crate::machine::protocol::{Call, Question, QuestionKind};
use crate::machine::state::{CallPurpose, QuestionPurpose, ThreadId};
use crate::text::{extract_json, text_of};

const HOW_TO_PICK_A_ROUTE: &str =
    "Pick one route. Reply with JSON only: {\"reasoning\": \"<why>\", \"route\": \"<the route>\"}";
const RECORDED_REASONING_CHARS: usize = 2_000;

/// The route that an evaluator's model picked.
struct PickedRoute<'e> {
    label: &'e str,
    reasoning: String,
}

impl Burst<'_, '_> {
    pub(super) fn begin_llm(&mut self, id: ThreadId) -> StepResult {
        self.send_prompt(id, CallPurpose::Llm, QuestionPurpose::Llm)
    }

    fn llm_prompt(&self, id: ThreadId, llm: &Llm) -> StepResult<Prompt> {
        let mut prompt = self.prompt_with_background(id, llm.prompt.as_ref())?;
        prompt.section("Reply", &llm.reply.instructions());
        Ok(prompt)
    }

    /// `answered_by` is set if the MCP client stood in for the model.
    pub(crate) fn resume_llm(&mut self, id: ThreadId, reply: &str, answered_by: Option<String>) -> StepResult {
        let Action::Llm(llm) = &self.step(id).action else { unreachable!("only an llm step waits for this") };
        match llm.reply.result_of(reply) {
            Ok(result) => {
                self.check_citations(id, reply);
                self.finish(id, Finish { answered_by, ..Finish::with(result) })
            }
            Err(problem) if self.was_corrected(id) => Err(unusable_twice(&problem, reply)),
            Err(problem) => {
                self.correct_and_ask_again(id, &problem);
                Ok(())
            }
        }
    }

    pub(super) fn begin_evaluator(&mut self, id: ThreadId, evaluator: &Evaluator) -> StepResult {
        if evaluator.routes.is_empty() {
            return self.finish(id, Finish::default());
        }
        self.send_prompt(id, CallPurpose::Evaluator, QuestionPurpose::Evaluator)
    }

    fn evaluator_prompt(&self, id: ThreadId, evaluator: &Evaluator) -> StepResult<Prompt> {
        let mut prompt = self.new_prompt(id);
        if self.step(id).reads.keys.is_empty() {
            // The step names nothing to judge, so the message is all there is.
            prompt.section("The message", &self.workflow_message(id));
        }
        self.add_inputs(&mut prompt, id);
        if let Some(template) = &evaluator.prompt {
            prompt.section("Task", &self.fill_prompt(id, template)?);
        }
        prompt.section("Routes", &describe_routes(evaluator));
        prompt.section("Reply", HOW_TO_PICK_A_ROUTE);
        Ok(prompt)
    }

    pub(crate) fn resume_evaluator(&mut self, id: ThreadId, reply: &str, answered_by: Option<String>) -> StepResult {
        let Action::Evaluator(evaluator) = &self.step(id).action else {
            unreachable!("only an evaluator step waits for this")
        };
        let finish = match read_route(evaluator, reply) {
            Ok(picked) => self.take_route(id, evaluator, picked),
            Err(problem) if self.was_corrected(id) => {
                let Some(label) = &evaluator.fallback else { return Err(unusable_twice(&problem, reply)) };
                let warning = format!("The reply was unusable twice ({problem}), so `fallback_route` was taken.");
                let picked = PickedRoute { label, reasoning: String::new() };
                Finish { warning: Some(warning), ..self.take_route(id, evaluator, picked) }
            }
            Err(problem) => {
                self.correct_and_ask_again(id, &problem);
                return Ok(());
            }
        };
        self.finish(id, Finish { answered_by, ..finish })
    }

    fn take_route(&mut self, id: ThreadId, evaluator: &Evaluator, picked: PickedRoute<'_>) -> Finish {
        let PickedRoute { label, reasoning } = picked;
        let recorded = (!reasoning.is_empty()).then(|| shorten(&reasoning, RECORDED_REASONING_CHARS));
        self.remember_review(id, label, &reasoning);
        self.write_decision(id, Decision::Route, label.to_owned());
        self.write_decision(id, Decision::RouteReasoning, reasoning);
        Finish { exit: Exit::to_or_stop(evaluator.routes[label].as_ref()), reasoning: recorded, ..Finish::with(label) }
    }

    /// Calls the step's model. If that is the MCP client, the prompt is a question to it instead.
    fn send_prompt(&mut self, id: ThreadId, as_call: CallPurpose, as_question: QuestionPurpose) -> StepResult {
        let step = self.step(id);
        let model = self.model_of(step);
        self.attempt(id).model = Some(model.to_owned());
        if is_caller(model) {
            let question = Question::new(QuestionKind::Model, &step.id, self.prompt_of_step(id)?);
            return self.ask(id, as_question, Question { attachments: self.files_to_show(id)?, ..question });
        }
        self.call(id, as_call, self.prompt_call(id)?);
        Ok(())
    }

    fn prompt_of_step(&self, id: ThreadId) -> StepResult<String> {
        let action = &self.step(id).action;
        let mut prompt = if let Action::Evaluator(evaluator) = action {
            self.evaluator_prompt(id, evaluator)?
        } else {
            let Action::Llm(llm) = action else { unreachable!("only these two steps send a prompt") };
            self.llm_prompt(id, llm)?
        };
        if let Some(correction) = self.correction(id) {
            prompt.section("Your last reply could not be used", correction);
        }
        Ok(prompt.into_text())
    }

    pub(crate) fn prompt_call(&self, id: ThreadId) -> StepResult<Call> {
        let step = self.step(id);
        Ok(Call::Model {
            model: self.chosen_model(id),
            prompt: self.prompt_of_step(id)?,
            timeout_seconds: step.timeout_seconds,
            attachments: self.files_to_show(id)?,
            output_schema: step.reply_format().and_then(|format| format.schema()).cloned(),
        })
    }

    /// These steps have no tools, so they can do nothing with a file that a model cannot be shown.
    fn files_to_show(&self, id: ThreadId) -> StepResult<Vec<File>> {
        let files = self.step(id).attachments.fill(&self.view(id))?;
        match files.iter().find(|file| !file.can_be_shown()) {
            Some(File { name, mime, .. }) => Err(format!(
                "{} is {mime}, and a model is shown only PDF, PNG, JPEG, GIF and WebP. Put a read step before this \
                 one, and its `text` into the prompt.",
                quote(name)
            )),
            None => Ok(files),
        }
    }

    fn correction(&self, id: ThreadId) -> Option<&str> {
        self.run.thread(id).attempt.as_ref()?.correction.as_deref()
    }

    fn was_corrected(&self, id: ThreadId) -> bool {
        self.correction(id).is_some()
    }

    /// The thread is ready, so its step begins once more, and that prompt has the reason.
    fn correct_and_ask_again(&mut self, id: ThreadId, problem: &str) {
        self.attempt(id).correction = Some(format!("The reason: {problem}. Reply again."));
    }
}

pub(super) fn unusable_twice(problem: &str, reply: &str) -> String {
    format!("The model's reply was unusable twice: {problem}. It was {}.", quote(reply))
}

fn describe_routes(evaluator: &Evaluator) -> String {
    let describe = |label: &String| match evaluator.descriptions.get(label) {
        Some(Some(description)) => format!("- {label}: {description}"),
        Some(None) | None => format!("- {label}"),
    };
    evaluator.routes.keys().map(describe).collect::<Vec<_>>().join("\n")
}

/// Reads `{"route": …}`, `{"tool": "route_…"}` or the bare label. A label somewhere in a sentence is not a choice.
fn read_route<'e>(evaluator: &'e Evaluator, reply: &str) -> Result<PickedRoute<'e>, String> {
    let found = extract_json(reply).unwrap_or_default();
    let named = ["route", "label", "tool"].into_iter().map(|key| &found[key]).find(|name| !name.is_null());
    let named = named.map_or(reply.into(), text_of);
    let bare = named.trim_matches(|c: char| c.is_whitespace() || "\"'`*.".contains(c));
    let mut spellings = [named.trim(), bare].into_iter().chain(bare.strip_prefix("route_"));
    let Some(label) = spellings.find_map(|spelling| form::pick(evaluator.routes.keys(), spelling)) else {
        return Err(format!("it must name exactly one of {}", list(evaluator.routes.keys())));
    };
    let reasoning = found["reasoning"].as_str().or(found["arguments"]["reasoning"].as_str());
    Ok(PickedRoute { label, reasoning: reasoning.unwrap_or_default().to_owned() })
}
