//! Names for tools and variables, made from a document's own words.

use crate::http::tool::HttpTool;

/// Joins the words of `text` with `_`, and drops the characters that a name cannot have.
pub(super) fn identifier(text: &str) -> String {
    let parts = text.split(|c: char| !c.is_ascii_alphanumeric() && !"_-".contains(c));
    parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join("_")
}

/// Adds a number to the name if another tool has it.
pub(super) fn unused_name(wish: &str, taken: &[HttpTool]) -> String {
    let stem: String = identifier(wish).chars().take(60).collect();
    let mut name = stem.clone();
    let mut number = 1;
    while taken.iter().any(|tool| tool.name == name) {
        number += 1;
        name = format!("{stem}_{number}");
    }
    name
}
