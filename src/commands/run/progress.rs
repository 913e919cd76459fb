//! Shows how far a run has come through the items of its loops.

use std::time::{Duration, Instant};

use synapse_operations::catalog::runs::{LoopProgress, RunResult, RunStatus, StepResult};

use crate::output::report_spelt_out;

/// With this many items, a line for each step of each pass would hide everything else.
const MANY_ITEMS: u32 = 50;
const TIME_BETWEEN_LINES: Duration = Duration::from_secs(2);

pub(super) struct ProgressLines {
    shown: Vec<LoopProgress>,
    shown_at: Instant,
}

impl ProgressLines {
    /// A loop that ends at once gets only its last line.
    pub(super) fn new() -> Self {
        Self { shown: Vec::new(), shown_at: Instant::now() }
    }

    /// Shows the loops whose counts have changed. While the run is at work, it does so only now and then.
    pub(super) fn show(&mut self, run: &RunResult) {
        let is_too_soon = self.shown_at.elapsed() < TIME_BETWEEN_LINES;
        if run.progress == self.shown || (is_too_soon && run.summary.status == RunStatus::Running) {
            return;
        }
        for items in run.progress.iter().filter(|items| !self.shown.contains(items)) {
            report_spelt_out(&items.to_string());
        }
        self.shown.clone_from(&run.progress);
        self.shown_at = Instant::now();
    }
}

pub(super) fn has_many_items(run: &RunResult) -> bool {
    run.progress.iter().any(|items| items.total() >= MANY_ITEMS)
}

pub(super) fn is_worth_a_line_among_many(record: &StepResult) -> bool {
    record.iteration.is_none() || record.warning.is_some()
}

pub(super) fn show_failed_items(run: &RunResult) {
    for items in &run.progress {
        for item in &items.failed_items {
            report_spelt_out(&format!("✗ {item}"));
        }
        let more = items.unlisted_failures();
        if more > 0 {
            report_spelt_out(&format!("✗ {more} more failed. The run's history has them all."));
        }
    }
}
