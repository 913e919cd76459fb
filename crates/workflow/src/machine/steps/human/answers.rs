//! Reads a person's answer against the fields of its question.

use serde_json::Value;
use synapse_base::json::Object;
use synapse_base::words::{list, quote};
use synapse_base::{Code, Error};

use crate::format::form::{self, APPROVE, Field};
use crate::format::steps::Human;
use crate::text::parse_json;

const EMPTY: &str = "The answer is empty";
pub(crate) const STILL_OPEN: &str = " The question is still open; answer it again.";

/// Returns the answer's values in their fields' types. An error leaves the question open.
pub(crate) fn read(form: &Human, answer: Value) -> Result<Object, Error> {
    let given = as_object(form, answer).map_err(still_open)?;
    read_fields(form, given).map_err(still_open)
}

pub(super) fn still_open(problem: String) -> Error {
    Error::new(Code::InvalidAnswer, format!("{problem}.{STILL_OPEN}"))
}

/// An answer that is not an object is taken for the value of the one field that it can be meant for.
pub(super) fn as_object(human: &Human, mut answer: Value) -> Result<Object, String> {
    if form::is_blank(&answer) {
        return Err(EMPTY.into());
    }
    // Some clients send an object as JSON text. JSON that is itself the answer to the only field stays text.
    if let Some(Value::Object(object)) = answer.as_str().and_then(parse_json)
        && (human.fields.len() != 1 || object.keys().all(|key| human.has_field(key)))
    {
        answer = object.into();
    }
    if let Value::Object(object) = answer {
        return Ok(object);
    }
    let field = match &human.fields[..] {
        [] => "response",
        [only] => &only.name,
        _ if human.approval => APPROVE,
        _ => return Err(format!("This question has the fields {}, so the answer must be an object", names(human))),
    };
    Ok(Object::from_iter([(field.to_owned(), answer)]))
}

pub(super) fn read_fields(human: &Human, given: Object) -> Result<Object, String> {
    if human.fields.is_empty() {
        return read_without_fields(given);
    }
    if let Some(unknown) = given.keys().find(|key| !human.has_field(key)) {
        return Err(format!("{} is not a field of this question, which has {}", quote(unknown), names(human)));
    }
    if human.approval && is_a_no(&given) {
        // A person who says no need not fill in the form.
        let optional: Vec<_> = human.fields.iter().map(|field| Field { required: false, ..field.clone() }).collect();
        return form::fill(&optional, &given);
    }
    form::fill(&human.fields, &given)
}

pub(super) fn is_a_no(given: &Object) -> bool {
    given.get(APPROVE).and_then(form::yes_or_no) == Some(false)
}

/// A question without fields takes any object.
fn read_without_fields(mut given: Object) -> Result<Object, String> {
    if given.is_empty() {
        return Err(EMPTY.into());
    }
    // These two become booleans, because the text "false" is true to a condition.
    for name in [APPROVE, "approved"] {
        if let Some(value) = given.get_mut(name) {
            *value = form::yes_or_no(value).ok_or("`approve` and `approved` must be true or false")?.into();
        }
    }
    Ok(given)
}

fn names(human: &Human) -> String {
    list(human.fields.iter().map(|field| &field.name))
}
