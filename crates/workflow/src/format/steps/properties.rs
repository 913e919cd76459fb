//! What each type of step does and uses.

use super::{Action, Step};
use crate::format::form::Field;
use crate::format::reply::ReplyFormat;
use crate::template::Template;

/// The kind of work that a step does. The checks and the safety rules ask for this, and not for the type.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Category {
    /// Its result follows from the state alone.
    Computes,
    /// A model writes its result, and uses no tools.
    Generates,
    /// It reads from outside the run, and changes nothing there.
    Fetches,
    /// It can change something outside the run.
    Acts,
    /// What it reads decides which steps run.
    Decides,
    /// A person gives its result.
    Asks,
    /// It only says when other steps run.
    Controls,
}

/// The definition that a step uses. A run pins it, and it cannot be deleted unnoticed.
#[derive(Clone, Copy)]
pub enum Reference<'s> {
    Agent(&'s str),
    Tool(&'s str),
    Workflow(&'s str),
    Bases(&'s [String]),
}

impl Step {
    pub(crate) fn category(&self) -> Category {
        match self.action {
            Action::Transform(_) | Action::Print(_) | Action::Merge(_) | Action::ExtractJson => Category::Computes,
            Action::Llm(_) => Category::Generates,
            Action::Retrieve(_) | Action::Read(_) | Action::WaitForEvent(_) | Action::Unavailable => Category::Fetches,
            Action::Tool(_) | Action::Agent(_) | Action::Workflow(_) | Action::Ingest(_) => Category::Acts,
            Action::IfElse(_) | Action::Switch(_) | Action::Evaluator(_) | Action::Loop(_) => Category::Decides,
            Action::Human(_) => Category::Asks,
            Action::Parallel(_) | Action::Wait(_) | Action::End => Category::Controls,
        }
    }

    pub fn reference(&self) -> Option<Reference<'_>> {
        match &self.action {
            Action::Agent(settings) => match &settings.agent {
                Some(agent) => Some(Reference::Agent(agent)),
                None => settings.finish_tools.first().map(|tool| Reference::Tool(tool)),
            },
            Action::Tool(tool) => Some(Reference::Tool(&tool.name)),
            Action::Workflow(child) => Some(Reference::Workflow(&child.workflow_id)),
            Action::Retrieve(retrieve) => Some(Reference::Bases(&retrieve.bases)),
            Action::Ingest(ingest) => Some(Reference::Bases(std::slice::from_ref(&ingest.base))),
            Action::Llm(_)
            | Action::Evaluator(_)
            | Action::Human(_)
            | Action::IfElse(_)
            | Action::Switch(_)
            | Action::Loop(_)
            | Action::Parallel(_)
            | Action::Merge(_)
            | Action::Transform(_)
            | Action::Read(_)
            | Action::ExtractJson
            | Action::Print(_)
            | Action::Wait(_)
            | Action::WaitForEvent(_)
            | Action::End
            | Action::Unavailable => None,
        }
    }

    /// Whether it calls the step's own model or the default one. An agent may have another.
    pub fn uses_model(&self) -> bool {
        match &self.action {
            Action::Llm(_) => true,
            Action::Agent(settings) => settings.agent.is_none(),
            Action::Evaluator(evaluator) => !evaluator.routes.is_empty(),
            Action::Human(_)
            | Action::IfElse(_)
            | Action::Switch(_)
            | Action::Loop(_)
            | Action::Parallel(_)
            | Action::Merge(_)
            | Action::Workflow(_)
            | Action::Tool(_)
            | Action::Transform(_)
            | Action::Retrieve(_)
            | Action::Read(_)
            | Action::Ingest(_)
            | Action::ExtractJson
            | Action::Print(_)
            | Action::Wait(_)
            | Action::WaitForEvent(_)
            | Action::End
            | Action::Unavailable => false,
        }
    }

    /// A model is shown the workflow's message, whether or not its step names that.
    pub(crate) fn is_shown_the_message(&self) -> bool {
        self.uses_model() || self.agent().is_some()
    }

    /// Whether the machine works the step out by itself, so that the same state always gives the same end.
    pub(crate) fn follows_from_the_state(&self) -> bool {
        match self.action {
            Action::IfElse(_)
            | Action::Switch(_)
            | Action::Loop(_)
            | Action::Merge(_)
            | Action::ExtractJson
            | Action::Print(_)
            | Action::Wait(_) => true,
            Action::Llm(_)
            | Action::Agent(_)
            | Action::Evaluator(_)
            | Action::Human(_)
            | Action::Parallel(_)
            | Action::Workflow(_)
            | Action::Tool(_)
            | Action::Transform(_)
            | Action::Retrieve(_)
            | Action::Read(_)
            | Action::Ingest(_)
            | Action::WaitForEvent(_)
            | Action::End
            | Action::Unavailable => false,
        }
    }

    /// The form in which its model must reply, if the reply is the step's result.
    pub(crate) fn reply_format(&self) -> Option<&ReplyFormat> {
        if let Action::Llm(llm) = &self.action {
            return Some(&llm.reply);
        }
        let Action::Agent(settings) = &self.action else { return None };
        settings.finish_tools.is_empty().then_some(&settings.reply)
    }

    /// The fields that a person or a model fills in for its result.
    pub(crate) fn form(&self) -> &[Field] {
        if let Some(ReplyFormat::Fields(fields)) = self.reply_format() {
            return fields;
        }
        self.as_human().map_or(&[], |human| &human.fields)
    }

    /// The template of what it tells its model or its child workflow.
    pub(crate) fn prompt(&self) -> Option<&Template> {
        match &self.action {
            Action::Llm(llm) => llm.prompt.as_ref(),
            Action::Agent(settings) => settings.prompt.as_ref(),
            Action::Evaluator(evaluator) => evaluator.prompt.as_ref(),
            Action::Workflow(child) => child.message.as_ref(),
            Action::Human(_)
            | Action::IfElse(_)
            | Action::Switch(_)
            | Action::Loop(_)
            | Action::Parallel(_)
            | Action::Merge(_)
            | Action::Tool(_)
            | Action::Transform(_)
            | Action::Retrieve(_)
            | Action::Read(_)
            | Action::Ingest(_)
            | Action::ExtractJson
            | Action::Print(_)
            | Action::Wait(_)
            | Action::WaitForEvent(_)
            | Action::End
            | Action::Unavailable => None,
        }
    }

    /// Whether all its templates are read by a person or a model, and none goes to another system.
    pub(crate) fn only_shows_its_templates(&self) -> bool {
        if let Action::Print(print) = &self.action {
            return print.file_name.is_none();
        }
        self.as_human().map_or(self.step_type.rules().has_only_prompts, |human| human.notify.is_none())
    }

    pub(crate) fn computes(&self) -> bool {
        self.category() == Category::Computes
    }

    pub(crate) fn acts(&self) -> bool {
        self.category() == Category::Acts
    }

    pub(crate) fn decides(&self) -> bool {
        self.category() == Category::Decides
    }

    /// An answer or a route's label is about another result, so it is not the workflow's response.
    pub(crate) fn may_give_the_response(&self) -> bool {
        !self.is_human() && !matches!(self.action, Action::Evaluator(_))
    }

    /// Whether a model writes its result.
    pub(crate) fn is_a_draft(&self) -> bool {
        self.category() == Category::Generates || self.agent().is_some()
    }

    pub fn agent(&self) -> Option<&str> {
        let Reference::Agent(id) = self.reference()? else { return None };
        Some(id)
    }

    /// Whether it gives its agent the memories of a user whom it names.
    pub fn recalls(&self) -> bool {
        matches!(&self.action, Action::Agent(settings) if settings.user_id.is_some())
    }

    /// The tool of a tool step.
    pub fn tool(&self) -> Option<&str> {
        let Reference::Tool(name) = self.reference()? else { return None };
        Some(name)
    }

    pub fn child_workflow(&self) -> Option<&str> {
        let Reference::Workflow(id) = self.reference()? else { return None };
        Some(id)
    }

    /// The names of a tool step's arguments, if the workflow gives them and no model writes them.
    pub fn given_arguments(&self) -> Option<Vec<&str>> {
        let Action::Tool(tool) = &self.action else { return None };
        Some(tool.arguments.names())
    }

    /// The Python of a transform step.
    pub fn code(&self) -> Option<&str> {
        let Action::Transform(transform) = &self.action else { return None };
        Some(&transform.script.source)
    }

    pub fn bases(&self) -> &[String] {
        let Some(Reference::Bases(bases)) = self.reference() else { return &[] };
        bases
    }
}
