//! Labels for the passages that a run's searches find, and which of them its response cites.
//!
//! A label stands for one passage in the whole run, so that two searches never give the same one to different text.

use std::ops::Range;

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use synapse_base::json;

use super::burst::StepResult;
use super::protocol::{Citation, Hit};
use super::state::{Key, ROOT, Run, Series};

const OPENING_BRACKETS: [char; 2] = ['[', '【'];
const ALL_BRACKETS: [char; 4] = ['[', '【', ']', '】'];
/// Longer text in brackets is prose.
const BRACKET_BYTES: usize = 200;
const MOST_CITED: usize = 200;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Citations {
    /// The sources are in the order in which they are first cited.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub citations: Vec<Value>,
    /// The labels that the response cites, but that no search gave.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unresolved_citations: Vec<String>,
}

/// What a run keeps of a passage, and shows when the passage is cited.
#[derive(Serialize)]
struct Source<'h> {
    label: String,
    kb_id: &'h str,
    doc_id: &'h str,
    chunk_id: &'h str,
    #[serde(flatten)]
    citation: &'h Citation,
}

impl Run {
    /// Gives each hit the run's label for its passage, and returns the hits' sources.
    pub(super) fn label_hits(&mut self, hits: &mut [Hit]) -> StepResult<Vec<Value>> {
        // A search that finds nothing is still a search.
        self.expect_citations();
        let mut sources = Vec::new();
        for hit in hits {
            let source = self.source_of(hit)?;
            hit.label = json::text(&source["label"]).to_owned();
            sources.push(source);
        }
        Ok(sources)
    }

    /// Returns the stored source of the passage. A passage that is new to the run gets the next label.
    fn source_of(&mut self, hit: &Hit) -> StepResult<Value> {
        let key = Key::Source(&hit.chunk_id);
        if let Some(known) = self.slots.get(ROOT, key) {
            return Ok(known.clone());
        }
        let number = self.control.last_label.unwrap_or_default() + 1;
        let source = json!(Source {
            label: format!("K{number}"),
            kb_id: &hit.kb_id,
            doc_id: &hit.doc_id,
            chunk_id: &hit.chunk_id,
            citation: &hit.citation,
        });
        self.slots.check_room(json::byte_size(&source))?;
        self.slots.put(ROOT, key, source.clone());
        self.control.last_label = Some(number);
        Ok(source)
    }

    pub(super) fn expect_citations(&mut self) {
        self.control.last_label.get_or_insert_default();
    }

    /// Whether the run has searched, or has told an agent how to cite. In any other run, `[K1]` is only text.
    pub fn may_cite(&self) -> bool {
        self.control.last_label.is_some()
    }

    /// The labels that `text` cites, but that no search has given. Searches give the labels in order, from K1.
    pub(super) fn invented_labels<'t>(&self, text: &'t str) -> IndexSet<&'t str> {
        let given = 1..=self.control.last_label.unwrap_or_default();
        let is_given = |label: &str| !label.starts_with("K0") && label[1..].parse().is_ok_and(|n| given.contains(&n));
        markers(text).flat_map(|marker| marker.labels).filter(|label| !is_given(label)).take(MOST_CITED).collect()
    }

    pub fn citations_in(&self, response: &str) -> Citations {
        let labels: IndexSet<_> = markers(response).flat_map(|marker| marker.labels).collect();
        let mut cited = Citations::default();
        for label in labels.into_iter().take(MOST_CITED) {
            match self.slots.series(ROOT, Series::Sources).find(|source| source["label"] == label) {
                Some(source) => cited.citations.push(source.clone()),
                None => cited.unresolved_citations.push(label.to_owned()),
            }
        }
        cited
    }
}

/// Removes the citations from an earlier turn of a chat, because its labels mean other passages now.
pub fn without_labels(text: &str) -> String {
    let mut kept = String::new();
    let mut from = 0;
    for marker in markers(text) {
        kept += text[from..marker.place.start].trim_end_matches(' ');
        from = marker.place.end;
    }
    kept + &text[from..]
}

/// A pair of brackets that starts with a label: `[K1]`, `[K1, K2]` or `[K1; p. 3]`. Anywhere else, K2 is a mountain.
struct Marker<'t> {
    place: Range<usize>,
    labels: Vec<&'t str>,
}

fn markers(text: &str) -> impl Iterator<Item = Marker<'_>> {
    text.match_indices(OPENING_BRACKETS).filter_map(|(start, opening)| {
        let rest = &text[start + opening.len()..];
        let (length, closing) = rest[..rest.floor_char_boundary(BRACKET_BYTES)].match_indices(ALL_BRACKETS).next()?;
        let inside = &rest[..length];
        let labels: Vec<_> = inside.split(|c: char| !c.is_alphanumeric()).filter(|word| is_label(word)).collect();
        let starts_with_a_label = inside.trim_start_matches(['^', ' ']).starts_with(labels.first()?);
        if closing.starts_with(OPENING_BRACKETS) || !starts_with_a_label {
            return None;
        }
        let end = start + opening.len() + length + closing.len();
        Some(Marker { place: start..end, labels })
    })
}

fn is_label(word: &str) -> bool {
    word.strip_prefix('K').is_some_and(|number| !number.is_empty() && number.bytes().all(|byte| byte.is_ascii_digit()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_label_in_brackets_is_cited() {
        let text = "K2 is high [K1][K3, K12; p. 4], see [[K4]] and 【K5】, not [OK6], d[k6], [Vitamin K6] or [K7";
        let labels: Vec<_> = markers(text).flat_map(|marker| marker.labels).collect();
        assert_eq!(labels, ["K1", "K3", "K12", "K4", "K5"]);
        assert_eq!(without_labels(text), "K2 is high, see [] and, not [OK6], d[k6], [Vitamin K6] or [K7");
    }
}
