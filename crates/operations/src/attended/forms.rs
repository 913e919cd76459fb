//! A run's questions as forms, in the flat kind of JSON Schema that MCP's elicitation takes.

use std::collections::BTreeMap;
use std::fmt::Write;

use serde_json::{Value, json};
use synapse_base::json::{self, Object};
use synapse_base::words::spelt_out;
use synapse_base::{Code, Result};
use synapse_engine::runs::{OpenQuestion, RunView};
use synapse_workflow::format::form::{Field, Kind};
use synapse_workflow::machine::{Question, QuestionKind};

use super::Abilities;
use crate::{Operations, RequestContext};

/// A longer one would have to be cut, and nobody should approve what they have not seen.
const MESSAGE_BYTES: usize = 20_000;
const FORMS_AT_ONCE: usize = 10;
const CORRECTION: &str = "corrected ";

/// By key: the message, and the schema of what to fill in.
pub type Forms = BTreeMap<String, (String, Value)>;
/// By the form's key: `action`, and for `accept` also `content`.
pub type Responses = BTreeMap<String, Value>;
/// By the question's id: how many answers did not fit, and why the last did not.
pub(super) type Misfits = BTreeMap<String, (u32, String)>;

impl Operations {
    /// For the questions that this caller may answer. None while one waits for the client's model, which comes first.
    pub(super) async fn forms_of(
        &self,
        visit: &RequestContext,
        run: &RunView,
        able: Abilities,
        misfits: &Misfits,
    ) -> Forms {
        let mut forms = Forms::new();
        let is_models_turn = run.questions.iter().any(|open| open.question.kind == QuestionKind::Model);
        if !able.forms || is_models_turn || !self.allows(visit, "answer_run") {
            return forms;
        }
        for open in &run.questions {
            let misfit = misfits.get(&open.id);
            let message = message(&run.head.workflow_name, &open.question, misfit.map(|(_, why)| why.as_str()));
            let fits = message.len() <= MESSAGE_BYTES && forms.len() < FORMS_AT_ONCE;
            if fits && self.engine.ensure_may_answer(&visit.caller, &run.head.id, open).await.is_ok() {
                // A client shows a key once, so asking again takes a new one.
                let key = misfit.map_or(open.id.clone(), |(count, _)| format!("{}.{count}", open.id));
                forms.insert(key, (message, schema(&open.question)));
            }
        }
        forms
    }

    /// Returns whether the person closed a form without answering. That decides nothing: a client with nobody in front
    /// of it does the same.
    pub(super) async fn take_responses(
        &self,
        visit: &RequestContext,
        run_id: &str,
        responses: Responses,
        misfits: &mut Misfits,
    ) -> Result<bool> {
        let (run, mut is_dismissed) = (self.engine.run(&visit.caller.workspace.id, run_id).await?, false);
        for (key, response) in responses {
            let Some(open) = run.questions.iter().find(|open| key.split('.').next() == Some(&open.id)) else {
                continue;
            };
            if response["action"] != "accept" {
                is_dismissed |= response["action"] == "decline" || response["action"] == "cancel";
                continue;
            }
            let answer = json!({"run_id": run_id, "question_id": open.id, "answer": answer(open, &response["content"]), "wait_seconds": 0});
            match self.call(visit.clone(), "answer_run", answer.as_object().cloned().unwrap_or_default()).await {
                Err(error) if error.code == Code::InvalidAnswer => {
                    let (count, why) = misfits.entry(open.id.clone()).or_default();
                    (*count, *why) = (*count + 1, error.message);
                }
                Err(error) if error.code != Code::AlreadyAnswered => return Err(error),
                _ => {}
            }
        }
        Ok(is_dismissed)
    }
}

/// Each value is set in, so that its text cannot pass for another's heading.
fn message(workflow: &str, question: &Question, misfit: Option<&str>) -> String {
    let mut message = misfit.map(|why| format!("{why}\n\n")).unwrap_or_default();
    _ = write!(message, "{workflow}: {}", question.prompt);
    for (key, value) in &question.context {
        let text = value.as_str().map_or_else(|| format!("{value:#}"), String::from);
        _ = write!(message, "\n\n{key}:\n    {}", text.replace("\r\n", "\n").replace(['\r', '\n'], "\n    "));
    }
    question.deadline.iter().for_each(|deadline| _ = write!(message, "\n\nThe question closes at {deadline}."));
    spelt_out(&message).into()
}

fn schema(question: &Question) -> Value {
    let is_approval = question.kind == QuestionKind::Approval;
    let mut properties: Object = question.fields.iter().map(|field| (field.name.clone(), property(field))).collect();
    // Saying no does not take a filled-in form.
    let needed = question.fields.iter().filter(|field| field.required && (!is_approval || field.name == "approve"));
    let mut required: Vec<_> = needed.map(|field| field.name.as_str()).collect();
    if properties.is_empty() {
        properties.insert("response".into(), json!({"type": "string", "title": "Your answer"}));
        required.push("response");
    }
    // With no default: a client's one-line field could change the draft without anyone meaning to.
    for key in &question.editable {
        properties
            .entry(format!("{CORRECTION}{key}"))
            .or_insert(json!({"type": "string", "description": "Leave it empty to keep the text above."}));
    }
    json!({"type": "object", "properties": properties, "required": required})
}

fn property(field: &Field) -> Value {
    let mut property = match field.kind {
        Kind::String | Kind::Textarea | Kind::Phone | Kind::List => json!({"type": "string"}),
        Kind::Number => json!({"type": "number"}),
        Kind::Boolean => json!({"type": "boolean"}),
        Kind::Email => json!({"type": "string", "format": "email"}),
        Kind::Date => json!({"type": "string", "format": "date"}),
        Kind::Choice => json!({"type": "string", "enum": field.options}),
    };
    let hint = if field.kind == Kind::List { r#"One a line, or as ["a", "b"]."# } else { "" };
    for (name, text) in
        [("title", field.label.as_str()), ("description", format!("{} {hint}", field.description).trim())]
    {
        if !text.is_empty() {
            property[name] = text.into();
        }
    }
    property
}

/// What `answer_run` takes, from what was filled in.
fn answer(OpenQuestion { question, .. }: &OpenQuestion, content: &Value) -> Object {
    let (mut answer, mut corrections) = (Object::new(), Object::new());
    let is_filled = |(_, value): &(&String, &Value)| !value.is_null() && !json::plain(value).trim().is_empty();
    for (name, value) in content.as_object().into_iter().flatten().filter(is_filled) {
        let field = question.fields.iter().find(|field| field.name == *name);
        match (field, name.strip_prefix(CORRECTION), value.as_str()) {
            (None, Some(key), _) => corrections.insert(key.into(), value.clone()),
            (Some(field), _, Some(text)) if field.kind == Kind::List && field.accept(value).is_none() => {
                answer.insert(name.clone(), text.lines().map(str::trim).filter(|line| !line.is_empty()).collect())
            }
            _ => answer.insert(name.clone(), value.clone()),
        };
    }
    answer.extend((!corrections.is_empty()).then(|| ("corrections".into(), corrections.into())));
    answer
}
