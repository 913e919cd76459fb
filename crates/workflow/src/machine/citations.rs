//! Labels for the passages that a run's searches find, and which of them its response cites.
//!
//! A label stands for one passage in the whole run, so that two searches never give the same one to different text.

use std::ops::Range;

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use synapse_base::json;

use super::turn::{StepResult, Turn};
use super::{ROOT, Run};

const SOURCE: &str = "_/source/";
/// Longer text in brackets is prose.
const BRACKET_BYTES: usize = 200;
const MOST_CITED: usize = 200;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Citations {
    /// In the order in which they are first cited.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub citations: Vec<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unresolved_citations: Vec<String>,
}

impl Turn<'_, '_> {
    /// Puts the run's label on a search's hit, and returns its citation.
    pub(super) fn label(&mut self, hit: &mut Value) -> StepResult<Value> {
        let key = format!("{SOURCE}{}", json::plain(&hit["chunk_id"]));
        if self.run.slots.get(ROOT, &key).is_none() {
            let label = format!("K{}", self.run.control.last_label.unwrap_or_default() + 1);
            let mut source =
                json!({"label": label, "kb_id": hit["kb_id"], "doc_id": hit["doc_id"], "chunk_id": hit["chunk_id"]});
            hit["citation"].as_object().into_iter().flatten().for_each(|(name, value)| source[name] = value.clone());
            self.run.slots.check_room(json::byte_size(&source), 0)?;
            self.run.slots.put(ROOT, &key, source);
            *self.run.control.last_label.get_or_insert_default() += 1;
        }
        let source = self.run.slots.get(ROOT, &key).cloned().unwrap_or_default();
        hit["label"] = source["label"].clone();
        Ok(source)
    }
}

impl Run {
    pub fn has_searched(&self) -> bool {
        self.control.last_label.is_some()
    }

    pub fn citations_in(&self, response: &str) -> Citations {
        let labels: IndexSet<_> = bracketed(response).flat_map(|(_, labels)| labels).collect();
        let sources = || self.slots.of(ROOT).filter(|(key, _)| key.starts_with(SOURCE)).map(|(_, source)| source);
        let mut cited = Citations::default();
        for label in labels.into_iter().take(MOST_CITED) {
            match sources().find(|source| source["label"] == label) {
                Some(source) => cited.citations.push(source.clone()),
                None => cited.unresolved_citations.push(label),
            }
        }
        cited
    }
}

/// For an earlier turn of a chat, whose labels mean other passages now.
pub fn without_labels(text: &str) -> String {
    let (mut kept, mut from) = (String::new(), 0);
    for (place, _) in bracketed(text) {
        kept += text[from..place.start].trim_end_matches(' ');
        from = place.end;
    }
    kept + &text[from..]
}

/// Each pair of brackets that starts with a label: `[K1]`, `[K1, K2]`, `[K1; p. 3]`. Anywhere else, K2 is a mountain.
fn bracketed(text: &str) -> impl Iterator<Item = (Range<usize>, Vec<String>)> {
    const BRACKETS: [char; 4] = ['[', '【', ']', '】'];
    text.match_indices(&BRACKETS[..2]).filter_map(|(start, opening)| {
        let rest = &text[start + opening.len()..];
        let (length, closing) = rest[..rest.floor_char_boundary(BRACKET_BYTES)].match_indices(BRACKETS).next()?;
        let is_label = |word: &&str| {
            word.strip_prefix('K')
                .is_some_and(|number| !number.is_empty() && number.bytes().all(|byte| byte.is_ascii_digit()))
        };
        let labels: Vec<_> =
            rest[..length].split(|c: char| !c.is_alphanumeric()).filter(is_label).map(String::from).collect();
        let end = start + opening.len() + length + closing.len();
        (closing.starts_with(&BRACKETS[2..])
            && labels.first().is_some_and(|first| rest.trim_start_matches(['^', ' ']).starts_with(first)))
        .then_some((start..end, labels))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_label_in_brackets_is_cited() {
        let text = "K2 is high [K1][K3, K12; p. 4], see [[K4]] and 【K5】, not [OK6], d[k6], [Vitamin K6] or [K7";
        assert_eq!(bracketed(text).flat_map(|(_, labels)| labels).collect::<Vec<_>>(), ["K1", "K3", "K12", "K4", "K5"]);
        assert_eq!(without_labels(text), "K2 is high, see [] and, not [OK6], d[k6], [Vitamin K6] or [K7");
    }
}
