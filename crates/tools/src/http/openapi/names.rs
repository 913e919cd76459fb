//! Names for tools, arguments and variables, made from a document's own words.

use std::collections::{HashMap, HashSet};

use synapse_base::words::prefix;

use super::operation::Operation;

const STEM_CHARS: usize = 60;
const NAME_CHARS: usize = 64;

/// Joins the words of `text` with `_`, and drops the characters that a name cannot have.
pub(super) fn identifier(text: &str) -> String {
    let parts = text.split(|c: char| !c.is_ascii_alphanumeric() && !"_-".contains(c));
    parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join("_")
}

/// Gives each operation a name of its own.
pub(super) struct Names {
    start: String,
    taken: HashSet<String>,
    /// The last number that was added to each stem.
    numbers: HashMap<String, usize>,
}

impl Names {
    pub(super) fn new(name_prefix: &str) -> Self {
        let start = prefix(name_prefix.trim_end_matches('_'), NAME_CHARS).into();
        Self { start, taken: HashSet::new(), numbers: HashMap::new() }
    }

    /// It is the operation's id, or else its method and path, with a number if another has that.
    pub(super) fn next_for(&mut self, operation: &Operation<'_>) -> String {
        let id = operation.own["operationId"].as_str().filter(|id| id.contains(|c: char| c.is_ascii_alphanumeric()));
        let id = id.map_or_else(|| format!("{} {}", operation.method.to_lowercase(), operation.path), String::from);
        let stem = prefix(&identifier(&format!("{} {id}", self.start)), STEM_CHARS).to_owned();
        let number = self.numbers.entry(stem.clone()).or_insert(1);
        let mut name = stem.clone();
        while !self.taken.insert(name.clone()) {
            *number += 1;
            let end = format!("_{number}");
            name = prefix(&stem, NAME_CHARS - end.len()).to_owned() + &end;
        }
        name
    }
}

/// The names of one API's variables.
pub(super) struct VariableNames {
    owner: String,
}

impl VariableNames {
    pub(super) fn of(owner: &str) -> Self {
        Self { owner: prefix(identifier(owner).trim_end_matches('_'), 24).into() }
    }

    /// The name for a credential that is one value.
    pub(super) fn whole(&self, credential: &str) -> String {
        let name = identifier(&format!("{} {credential}", self.owner)).replace('-', "_").to_uppercase();
        prefix(&name, NAME_CHARS).into()
    }

    /// The name for one part of a credential, such as its `PASSWORD`.
    pub(super) fn part(&self, credential: &str, part: &str) -> String {
        let whole = self.whole(credential);
        let words: Vec<_> = whole.split('_').filter(|word| !word.is_empty()).collect();
        format!("{}_{part}", prefix(&words.join("_"), NAME_CHARS - 1 - part.len()))
    }
}
