//! How the console presents each type of step. No match here has a catch-all, so a new type must be given its place.

use synapse_workflow::format::{Step, StepType};

/// The steps of one family share a colour, which the style sheet finds by this name.
#[derive(Clone, Copy, PartialEq, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Family {
    Model,
    Person,
    Call,
    Route,
    Data,
}

/// Reads the `type` of a step in a document or in a run's history.
pub(crate) fn named(name: &str) -> StepType {
    name.parse().unwrap_or(StepType::Unknown)
}

/// Says in a few words what a step does.
pub(crate) fn label(step_type: StepType) -> &'static str {
    match step_type {
        StepType::Llm => "Model",
        StepType::Agent => "Agent",
        StepType::Evaluator => "Model decides",
        StepType::Human => "Asks a person",
        StepType::IfElse => "Condition",
        StepType::Switch => "Switch",
        StepType::Loop => "Loop",
        StepType::Parallel => "Side by side",
        StepType::Workflow => "Workflow",
        StepType::Tool => "Tool",
        StepType::Retrieve => "Searches knowledge",
        StepType::Ingest => "Adds to knowledge",
        StepType::Transform => "Python",
        StepType::Merge => "Merge",
        StepType::ExtractJson => "Extracts data",
        StepType::Read => "Reads a file",
        StepType::Print => "Text",
        StepType::Wait => "Wait",
        StepType::End => "End",
        StepType::Browser | StepType::Unknown => "Cannot run here",
    }
}

pub(crate) fn label_of(step: &Step) -> &'static str {
    if step.is_approval() { "Approval" } else { label(step.step_type) }
}

pub(crate) fn family(step_type: StepType) -> Family {
    match step_type {
        StepType::Llm | StepType::Agent | StepType::Evaluator => Family::Model,
        StepType::Human => Family::Person,
        StepType::IfElse | StepType::Switch | StepType::Loop | StepType::Parallel => Family::Route,
        StepType::Workflow | StepType::Tool | StepType::Retrieve | StepType::Ingest => Family::Call,
        StepType::Transform
        | StepType::Merge
        | StepType::ExtractJson
        | StepType::Read
        | StepType::Print
        | StepType::Wait
        | StepType::End
        | StepType::Browser
        | StepType::Unknown => Family::Data,
    }
}

/// Says what a step is for, to someone who is about to add one.
pub(crate) fn purpose(step_type: StepType) -> &'static str {
    match step_type {
        StepType::Llm => "A model writes a text, or fills in fields.",
        StepType::Agent => "An agent works on a task with its tools.",
        StepType::Evaluator => "A model picks one of several routes.",
        StepType::Human => "Someone fills in a form.",
        StepType::IfElse => "Goes one of two ways, by a test of a value.",
        StepType::Switch => "Goes one of several ways, by a value.",
        StepType::Loop => "Repeats steps, such as for each item of a list.",
        StepType::Parallel => "Runs several branches at the same time.",
        StepType::Workflow => "Runs another workflow.",
        StepType::Tool => "Calls an API or an app.",
        StepType::Retrieve => "Finds passages in your documents.",
        StepType::Ingest => "Stores a list of records as documents.",
        StepType::Transform => "Works out a value with a few lines of code.",
        StepType::Merge => "Puts several values together.",
        StepType::ExtractJson => "Takes the data out of a text.",
        StepType::Read => "Gives a file's text, and the rows of its table.",
        StepType::Print => "Fills values into a text.",
        StepType::Wait => "Waits for a time, or for an event.",
        StepType::End => "Ends the whole run.",
        StepType::Browser | StepType::Unknown => "",
    }
}

impl Family {
    pub(crate) fn title(self) -> &'static str {
        match self {
            Self::Model => "Models",
            Self::Person => "People",
            Self::Route => "Choosing and repeating",
            Self::Call => "Other systems",
            Self::Data => "Texts, data and time",
        }
    }
}
