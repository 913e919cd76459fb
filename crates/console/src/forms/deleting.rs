//! The preview of a delete, as a question in words.

use maud::{Markup, html};
use serde::Deserialize;
use synapse_operations::DeletePreview;

use crate::ui;

/// What a person needs of a preview. Each kind of thing has some of these.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Target {
    #[serde(rename = "type")]
    kind: String,
    name: Option<String>,
    /// The base that a document is in.
    kb: Option<String>,
    documents: Option<u64>,
    user_id: Option<String>,
    customer_id: Option<String>,
    counts: Option<Counts>,
    #[serde(alias = "memories")]
    newest: Vec<Excerpt>,
}

#[derive(Deserialize)]
struct Counts {
    memories: u64,
    conversations: u64,
    messages: u64,
}

#[derive(Deserialize)]
struct Excerpt {
    text: String,
}

impl Target {
    fn of(preview: &DeletePreview) -> Self {
        Self::deserialize(&preview.will_delete).unwrap_or_default()
    }
}

pub(crate) fn question(preview: &DeletePreview) -> String {
    let target = Target::of(preview);
    let kind = ui::action_in_words(target.kind.trim_start_matches("custom_")).to_lowercase();
    match (target.name, target.user_id.or(target.customer_id)) {
        (Some(name), _) => format!("Delete the {kind} “{name}” for good?"),
        (None, Some(whose)) => format!("Erase all that is kept of “{whose}”?"),
        (None, None) => "Delete this for good?".into(),
    }
}

pub(crate) fn explanation(preview: &DeletePreview) -> Markup {
    let target = Target::of(preview);
    html! {
        .card {
            @if let Some(base) = &target.kb {
                p { "It is in " strong { (base) } "." }
            }
            @if let Some(documents) = target.documents {
                p { "It has " (ui::count(documents, "document")) "." }
            }
            @if let Some(Counts { memories, conversations, messages }) = target.counts {
                p {
                    "That is " (ui::count(memories, "memory")) ", and " (ui::count(conversations, "conversation"))
                    " with " (ui::count(messages, "message")) "."
                }
            }
            @if !target.newest.is_empty() {
                ul { @for excerpt in &target.newest { li { (ui::text(&excerpt.text)) } } }
            }
            p { (ui::message(&preview.note)) }
        }
    }
}
