//! The passages that a response cites. Each opens in its document.

use maud::{Markup, html};
use synapse_base::json;
use synapse_operations::catalog::runs::{Citation, RunResult};

use super::history::History;
use crate::pages::knowledge::document;
use crate::ui;

/// Shows what a model said in `run`, with a link at each label that it cites.
pub(crate) fn linked(text: &str, run: &RunResult) -> Markup {
    ui::markdown(text, &|label| run.citations.iter().find(|citation| citation.label == label).map(address))
}

pub(crate) fn sources(run: &RunResult, history: &History) -> Markup {
    html! {
        @for citation in &run.citations { (source(citation, history)) }
        @for label in &run.unresolved_citations {
            p.notice.warning { "No search found a passage " (label) ", so that claim has no source." }
        }
    }
}

fn address(citation: &Citation) -> String {
    document::address(&citation.kb_id, &citation.doc_id, Some(&citation.chunk_id))
}

/// A citation opens to its passage, as the search found it.
fn source(citation: &Citation, history: &History) -> Markup {
    html! {
        details.citation {
            summary {
                span.badge { (citation.label) }
                (citation.document)
                @if !citation.location.is_empty() { ", " (citation.location) }
            }
            @if let Some(passage) = found_passage(history, &citation.label) {
                (ui::text(passage))
            }
            a href=(address(citation)) { "Open it in " (citation.kb) }
        }
    }
}

/// Looks for a passage in what the run's steps and tools returned, which may be any JSON. An agent's search gives
/// `passages`, and a `retrieve` step `chunks`.
fn found_passage<'h>(history: &'h History, label: &str) -> Option<&'h str> {
    let outputs = history.ended.iter().filter_map(|call| call.output.as_ref());
    let mut passages =
        outputs.flat_map(|output| json::items(&output["passages"]).chain(json::items(&output["chunks"])));
    let passage = passages.find(|passage| passage["label"] == label)?;
    passage["text"].as_str().or(passage["content"].as_str())
}
