//! How far a run has come through the items of its loops.

use maud::{Markup, html};
use synapse_operations::catalog::runs::{LoopProgress, RunResult};

use super::step_names::StepNames;

/// A run with this many items moves too often for its page to follow each commit.
const MANY_ITEMS: u32 = 100;

pub(crate) fn has_many_items_left(run: &RunResult) -> bool {
    run.progress.iter().any(|items| items.left > 0 && items.total() >= MANY_ITEMS)
}

pub(crate) fn card(run: &RunResult, names: &StepNames) -> Markup {
    html! {
        @if !run.progress.is_empty() {
            section.card #progress {
                h2 { "Items" }
                @for items in &run.progress { (of_loop(items, names)) }
            }
        }
    }
}

fn of_loop(items: &LoopProgress, names: &StepNames) -> Markup {
    html! {
        p { (names.message(&items.to_string())) }
        @if items.left > 0 {
            progress max=(items.total()) value=(items.ended()) aria-label=(names.get(&items.step_id).unwrap_or(&items.step_id)) {}
        }
        @for item in &items.failed_items {
            p.notice.error { (names.message(&item.to_string())) }
        }
        @if items.unlisted_failures() > 0 {
            p.quiet { (items.unlisted_failures()) " more failed. The history has them all." }
        }
    }
}
