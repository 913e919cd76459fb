//! How the console presents each type of step. The match has no catch-all, so a new type must be given its place.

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

/// How a type of step is presented.
pub(crate) struct Look {
    pub(crate) family: Family,
    /// What such a step does, in a few words.
    pub(crate) label: &'static str,
    /// What it is for, to someone who is about to add one.
    pub(crate) purpose: &'static str,
}

pub(crate) fn look(step_type: StepType) -> Look {
    use Family::{Call, Data, Model, Person, Route};
    let (family, label, purpose) = match step_type {
        StepType::Llm => (Model, "Model", "A model writes a text, or fills in fields."),
        StepType::Agent => (Model, "Agent", "An agent works on a task with its tools."),
        StepType::Evaluator => (Model, "Model decides", "A model picks one of several routes."),
        StepType::Human => (Person, "Asks a person", "Someone fills in a form."),
        StepType::IfElse => (Route, "Condition", "Goes one of two ways, by a test of a value."),
        StepType::Switch => (Route, "Switch", "Goes one of several ways, by a value."),
        StepType::Loop => (Route, "Loop", "Repeats steps, such as for each item of a list."),
        StepType::Parallel => (Route, "Side by side", "Runs several branches at the same time."),
        StepType::Workflow => (Call, "Workflow", "Runs another workflow."),
        StepType::Tool => (Call, "Tool", "Calls an API or an app."),
        StepType::Retrieve => (Call, "Searches knowledge", "Finds passages in your documents."),
        StepType::Ingest => (Call, "Adds to knowledge", "Stores a list of records as documents."),
        StepType::Transform => (Data, "Python", "Works out a value with a few lines of code."),
        StepType::Merge => (Data, "Merge", "Puts several values together."),
        StepType::ExtractJson => (Data, "Extracts data", "Takes the data out of a text."),
        StepType::Read => (Data, "Reads a file", "Gives a file's text, and the rows of its table."),
        StepType::Print => (Data, "Text", "Fills values into a text."),
        StepType::Wait => (Data, "Wait", "Waits for a time, or for an event."),
        StepType::End => (Data, "End", "Ends the whole run."),
        StepType::Browser | StepType::Unknown => (Data, "Cannot run here", ""),
    };
    Look { family, label, purpose }
}

pub(crate) fn label_of(step: &Step) -> &'static str {
    if step.is_approval() { "Approval" } else { look(step.step_type).label }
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
