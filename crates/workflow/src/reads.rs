//! Which state keys a step reads. That orders parallel branches, and picks what is sent to Python.

use std::collections::BTreeSet;

#[derive(Debug, Clone, Default)]
pub(crate) struct Reads {
    pub(crate) keys: BTreeSet<String>,
    /// The source uses `state` in a way that may reach any key.
    pub(crate) any_key: bool,
    /// The keys that are looked into with a dot or a bracket, or compared with None.
    pub(crate) inspected_keys: BTreeSet<String>,
    /// The start of each reference in a template.
    pub(crate) paths: BTreeSet<Path>,
    /// The paths that name a field and have no default.
    pub(crate) needed_paths: BTreeSet<Path>,
}

/// The first two parts of a reference such as `state.key.field`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Path {
    pub(crate) key: String,
    /// A reference to the whole value has no field.
    pub(crate) field: Option<String>,
}

impl Reads {
    /// Scans Python source for `state.key`, `state["key"]` and `state.get("key")`.
    /// It may name too many keys, but never too few: any other use of the word counts as reading them all.
    pub(crate) fn in_python(source: &str) -> Self {
        let mut reads = Self::default();
        for (at, word) in source.match_indices("state") {
            let rest = &source[at + word.len()..];
            if source[..at].ends_with(is_name_char) || rest.starts_with(is_name_char) {
                continue;
            }
            match named_key(rest) {
                Some((key, after)) => {
                    reads.keys.insert(key.to_owned());
                    let compared = after.trim_start_matches(|c| "=! ".contains(c));
                    if after.starts_with(['.', '[']) || compared.starts_with("None") || compared.starts_with("is ") {
                        reads.inspected_keys.insert(key.to_owned());
                    }
                }
                None => reads.any_key = true,
            }
        }
        // A yes or no may be read from a larger expression, as in `(state.answer or {}).get('approve')`.
        if ["'approve'", "\"approve\"", ").approve"].iter().any(|field| source.contains(field)) {
            reads.inspected_keys = reads.keys.clone();
        }
        reads
    }

    /// Whether the source spells `key` out.
    pub(crate) fn names(&self, key: &str) -> bool {
        self.keys.contains(key)
    }

    /// Adds the keys that `other` reads, but not its paths.
    pub(crate) fn add(&mut self, other: &Self) {
        self.keys.extend(other.keys.iter().cloned());
        self.inspected_keys.extend(other.inspected_keys.iter().cloned());
        self.any_key |= other.any_key;
    }
}

fn is_name_char(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// Reads the key that follows the word `state`. Returns it, and the rest of the source.
fn named_key(rest: &str) -> Option<(&str, &str)> {
    if let Some(argument) = rest.strip_prefix(".get(").or_else(|| rest.strip_prefix('[')) {
        let quote = argument.chars().next().filter(|c| matches!(c, '"' | '\''))?;
        let (key, after) = argument[1..].split_once(quote)?;
        return (!key.contains('\\') && after.starts_with([']', ')', ','])).then(|| (key, &after[1..]));
    }
    let rest = rest.strip_prefix('.')?;
    let (key, after) = rest.split_at(rest.find(|c| !is_name_char(c)).unwrap_or(rest.len()));
    (!key.is_empty() && !after.trim_start_matches(' ').starts_with('(')).then_some((key, after))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_named_only_when_the_source_spells_them_out() {
        let reads = Reads::in_python("state.a.b + state['c'] + state.get(\"d\", 0) + estate.e + states");
        assert_eq!(reads.keys, ["a", "c", "d"].map(String::from).into());
        assert!(!reads.any_key);
        for source in ["state[key]", "state['a' + n]", "state.items()", "len(state)", "state.get(k)", "state .a"] {
            assert!(Reads::in_python(source).any_key, "{source}");
        }
    }
}
