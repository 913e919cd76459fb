//! The operations that became no tools, told once for each reason.

use indexmap::IndexMap;
use synapse_base::words::{quote, shorten};

use super::operation::Operation;

const REASON_CHARS: usize = 400;

/// The operations, by why they were left out.
#[derive(Default)]
pub struct LeftOut(IndexMap<String, Vec<Entry>>);

struct Entry {
    /// Its method and its path.
    label: String,
    id: Option<String>,
}

impl LeftOut {
    pub(super) fn add(&mut self, operation: &Operation<'_>, why: String) {
        let label = format!("{} {}", operation.method, quote(operation.path));
        let entry = Entry { label, id: operation.own["operationId"].as_str().map(quote) };
        self.0.entry(shorten(&why, REASON_CHARS)).or_default().push(entry);
    }

    pub(super) fn add_path(&mut self, path: &str, why: &str) {
        self.0.entry(why.into()).or_default().push(Entry { label: quote(path), id: None });
    }

    pub fn count(&self) -> usize {
        self.0.values().map(Vec::len).sum()
    }

    /// Gives at most `most` reasons, and for each at most `most` operations. The others are counted.
    pub fn warnings(&self, most: usize) -> Vec<String> {
        let mut warnings: Vec<_> = self.0.iter().take(most).map(|(why, entries)| warning(why, entries, most)).collect();
        let others: usize = self.0.values().skip(most).map(Vec::len).sum();
        if others > 0 {
            warnings
                .push(format!("{others} more were left out for other reasons. Pick fewer with `tags` to see them."));
        }
        warnings
    }
}

fn warning(why: &str, entries: &[Entry], most: usize) -> String {
    if let [Entry { label, id }] = entries {
        let id = id.as_ref().map(|id| format!(" Its id is {id}.")).unwrap_or_default();
        return format!("{label} was left out. {why}{id}");
    }
    let labels: Vec<_> = entries.iter().take(most).map(|entry| entry.label.as_str()).collect();
    let more = if entries.len() > most { format!(" and {} more", entries.len() - most) } else { String::new() };
    format!("Each of {}{more} was left out. {why}", labels.join(", "))
}
