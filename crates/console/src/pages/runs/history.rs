//! What a run has done, as the page of a run and the page of a chat both show it.

use maud::{Markup, html};
use synapse_base::Result;
use synapse_base::ids::RunId;
use synapse_operations::FollowFrom;
use synapse_operations::catalog::runs::{RunResult, StepResult, StepStatus, TokenUsage};

use super::step_names::StepNames;
use crate::page::Page;
use crate::{step_types, ui};

/// A run's steps and its agents' calls.
#[derive(Default)]
pub(crate) struct History {
    /// These are in the order in which they ended.
    pub(crate) ended: Vec<StepResult>,
    under_way: Vec<StepResult>,
    /// Whether the last record so far has been read.
    pub(crate) is_up_to_date: bool,
}

impl History {
    pub(crate) async fn read(page: &Page, run_id: &RunId) -> Result<Self> {
        Self::read_part(page, run_id, FollowFrom::Start, usize::MAX).await
    }

    /// Stops soon after it has more than `enough` records.
    pub(crate) async fn read_part(page: &Page, run_id: &RunId, from: FollowFrom, enough: usize) -> Result<Self> {
        let mut following = page.operations.follow(&page.context, run_id, from).await?;
        let mut history = Self::default();
        while !history.is_up_to_date && history.ended.len() <= enough {
            let Some(news) = following.next().await? else { break };
            history.ended.extend(news.ended);
            history.under_way = news.under_way;
            history.is_up_to_date = news.is_all_so_far;
        }
        Ok(history)
    }

    pub(crate) fn records(&self) -> impl Iterator<Item = &StepResult> {
        self.ended.iter().chain(&self.under_way)
    }
}

/// Returns the status of a step or a call that did not simply go through.
pub(crate) fn setback(record: &StepResult) -> Option<&'static str> {
    match record.status {
        _ if record.was_declined() => Some("declined"),
        _ if record.has_timed_out() => Some("timed_out"),
        StepStatus::Failed => Some("failed"),
        StepStatus::Unconfirmed => Some("unconfirmed"),
        StepStatus::Completed => None,
    }
}

/// Shows a step, or a call that an agent made. A link can lead to it by `anchor`. A call went to `address`.
pub(crate) fn entry(record: &StepResult, anchor: Option<String>, address: Option<&str>, names: &StepNames) -> Markup {
    let is_a_failed_step = record.error.is_some() && !record.is_agents_call();
    html! {
        details.entry.call[record.is_agents_call()] id=[anchor] open[is_a_failed_step] {
            (summary(record))
            @if let Some(error) = &record.error {
                p.notice.(if record.was_declined() { "warning" } else { "error" }) { (names.message(error)) }
            }
            @if let Some(warning) = &record.warning {
                p.notice.warning { (names.message(warning)) }
            }
            @if let Some(address) = address {
                h3 { "Address" }
                .address { code { (address) } }
            }
            (parts(record))
            p.quiet { "Started " (ui::time(record.started_at)) }
        }
    }
}

fn summary(record: &StepResult) -> Markup {
    html! {
        summary {
            @match &record.agent {
                Some(agent) => (call_title(agent, record)),
                None => (step_title(record)),
            }
            span.quiet.end {
                @if record.has_ended() {
                    (duration(record.duration_seconds))
                    (usage(record.usage.as_ref()))
                } @else {
                    "under way"
                }
            }
            @if let Some(setback) = setback(record) { (ui::badge(setback)) }
        }
    }
}

fn call_title(agent: &str, call: &StepResult) -> Markup {
    let verb = match call.has_ended() {
        true if call.was_declined() => " asked to call ",
        true => " called ",
        false => " is calling ",
    };
    match &call.tool {
        Some(tool) => html! { (agent) (verb) code { (tool) } },
        None => html! { (agent) " thought" },
    }
}

fn step_title(step: &StepResult) -> Markup {
    html! {
        strong {
            @if let Some(child) = &step.workflow { (child) " › " }
            (step.step_name)
        }
        span.quiet {
            @if step.is_a_repair() {
                "by " (step.answered_by.as_deref().unwrap_or_default())
            } @else {
                (step_types::look(step_types::named(&step.step_type)).label)
            }
            @if let Some(pass) = step.iteration { " · pass " (pass) }
        }
    }
}

fn parts(record: &StepResult) -> Markup {
    let input = (!record.input.is_empty()).then(|| ui::value(&record.input.clone().into()));
    let parts = [
        ("Input", input),
        ("Arguments", record.arguments.as_ref().map(ui::value)),
        ("Output", record.output.as_ref().map(ui::value)),
        ("Reasoning", record.reasoning.as_deref().map(ui::text)),
        ("Model", record.model.as_deref().map(ui::text)),
        ("Answered by", record.answered_by.as_deref().filter(|_| !record.is_a_repair()).map(ui::text)),
        ("Note", record.output_cut_from_bytes.map(|bytes| html! { "This is the start of " (bytes) " bytes." })),
    ];
    html! {
        @for (label, part) in parts {
            @if let Some(part) = part {
                h3 { (label) }
                (part)
            }
        }
    }
}

fn duration(seconds: f64) -> String {
    match seconds {
        ..1.0 => format!("{:.0} ms", seconds * 1e3),
        ..120.0 => format!("{seconds:.1} s"),
        ..7_200.0 => format!("{:.0} min", seconds / 60.0),
        _ => format!("{:.1} h", seconds / 3_600.0),
    }
}

/// Says what models used and cost, as the end of a line.
pub(crate) fn usage(usage: Option<&TokenUsage>) -> String {
    let Some(usage) = usage else { return String::new() };
    let tokens = format!(" · {} tokens in, {} out", usage.input_tokens, usage.output_tokens);
    match usage.usd {
        Some(usd) => format!("{tokens} · ${usd:.4}"),
        None => tokens,
    }
}

/// Shows the writes that a stopped run may have sent. A person must know of them before they try again.
pub(crate) fn unconfirmed_calls(run: &RunResult) -> Markup {
    html! {
        @for call in &run.unconfirmed_calls {
            .notice.warning.unconfirmed {
                p {
                    "This call to " code { (call.tool) } " may have been sent. "
                    "Look in the other system before you repeat it."
                }
                (ui::value(&call.arguments))
            }
        }
    }
}
