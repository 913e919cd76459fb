//! The text of a file that a `print` step makes. A value is escaped for the format that the file's name says.

mod csv;

use serde::de::IgnoredAny;
use serde_json::Value;
use synapse_base::json;
use synapse_base::replies::unfenced;
use synapse_base::words::quote;

use crate::State;
use crate::template::{Filled, Missing, Template};
use crate::text::text_of;

const NEVER_TEXT: &[&str] =
    &["doc", "docx", "gif", "jpeg", "jpg", "ods", "odt", "pdf", "png", "pptx", "webp", "xls", "xlsx", "zip"];

/// A file goes to another program, so a tag with no value is an error here.
pub(crate) fn text_of_file(name: &str, content: &Template, state: &dyn State) -> Result<String, String> {
    let ending = name.rsplit_once('.').map(|(_, ending)| ending.trim().to_lowercase()).unwrap_or_default();
    if NEVER_TEXT.contains(&ending.as_str()) {
        return Err(format!("A print step writes text, so it cannot make {}. Try .csv, .html or .txt.", quote(name)));
    }
    let whole = content.as_lone_tag().map(|tag| tag.value(state)).transpose()?;
    let fill = || content.fill(state, Missing::Refused);
    match (ending.as_str(), whole) {
        ("csv", Some(Value::Array(rows))) => csv::of_rows(&rows, ','),
        ("tsv", Some(Value::Array(rows))) => csv::of_rows(&rows, '\t'),
        ("csv" | "tsv", _) => Ok(csv::of_template(&fill()?, (ending == "tsv").then_some('\t'))),
        ("json", Some(value)) => Ok(json_of(&value)),
        ("json", None) => checked_json(fill()?.text),
        ("html" | "htm" | "xml" | "svg", None) => Ok(markup(&fill()?)),
        ("html" | "htm" | "xml" | "svg", Some(value)) => Ok(unfenced(&text_of(&value)).into()),
        (_, Some(value)) => Ok(text_of(&value).into()),
        (_, None) => Ok(fill()?.text),
    }
}

/// A text that is JSON already is kept as it is.
fn json_of(value: &Value) -> String {
    value.as_str().and_then(|text| checked_json(unfenced(text).into()).ok()).unwrap_or_else(|| json::to_text(value))
}

fn checked_json(text: String) -> Result<String, String> {
    match serde_json::from_str::<IgnoredAny>(&text) {
        Ok(_) => Ok(text),
        Err(why) => {
            Err(format!("The file would not be JSON: {why}. Write each value as {{{{ state.key | tojson }}}}."))
        }
    }
}

fn markup(filled: &Filled) -> String {
    let mut text = String::new();
    let mut done = 0;
    for value in &filled.values {
        text += &filled.text[done..value.start];
        for c in filled.text[value.clone()].chars() {
            match c {
                '&' | '<' | '>' | '"' | '\'' => text += &format!("&#{};", u32::from(c)),
                _ => text.push(c),
            }
        }
        done = value.end;
    }
    text + &filled.text[done..]
}
