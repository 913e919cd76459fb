//! Follows a run until it ends, or until it waits for an answer that this command cannot give.

use std::io::IsTerminal;
use std::process::ExitCode;

use anyhow::{Result, bail};
use synapse_base::ids::RunId;
use synapse_operations::Time;
use synapse_operations::catalog::runs::{
    AwaitedEvent, GET_RUN, GetRun, QuestionResult, RunDetails, RunResult, RunStatus, StepStatus,
};

use super::progress::{ProgressLines, has_many_items, is_worth_a_line_among_many, show_failed_items};
use super::question::{ask, send_answer};
use super::step::show_step;
use super::words::LiveWords;
use crate::client::Client;
use crate::commands::source::Source;
use crate::output::{print_line, printable, report_spelt_out, report_warning};
use crate::preview;

/// The command exits with this code if the run still waits for an answer.
const LEFT_WAITING: u8 = 3;
const REFRESH_SECONDS: f64 = 0.5;

/// Some questions may not be answered by whoever started the run.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum StartedBy {
    ThisCommand,
    AnotherCall,
}

pub(super) struct Follower<'a> {
    client: &'a Client,
    run_id: RunId,
    started_by: StartedBy,
    /// How many records of the run's history have been read.
    records_read: u64,
    shown_queue_position: Option<u32>,
    shown_wake_time: Option<Time>,
    shown_events: Vec<AwaitedEvent>,
    shown_warning: String,
    has_shown_the_lock: bool,
    progress: ProgressLines,
    /// These are read while the run is at work.
    words: Option<LiveWords>,
}

impl<'a> Follower<'a> {
    pub(super) fn new(client: &'a Client, run_id: RunId, started_by: StartedBy) -> Self {
        Self {
            client,
            run_id,
            started_by,
            records_read: 0,
            shown_queue_position: None,
            shown_wake_time: None,
            shown_events: Vec::new(),
            shown_warning: String::new(),
            has_shown_the_lock: false,
            progress: ProgressLines::new(),
            words: None,
        }
    }

    /// Goes past the run's history without showing it. Returns how many steps it has completed.
    pub(super) async fn skip_history(&mut self) -> Result<usize> {
        let mut completed = 0;
        loop {
            let details = self.read_on(0.0).await?;
            completed += details.steps.iter().flatten().filter(|step| step.status == StepStatus::Completed).count();
            if details.next_cursor.is_none() {
                return Ok(completed);
            }
        }
    }

    pub(super) async fn follow(mut self) -> Result<ExitCode> {
        // The first look does not wait, nor does the one after an answer, so that no words are held up.
        let mut wait_seconds = 0.0;
        loop {
            let run = self.show_new_steps(wait_seconds).await?;
            if is_at_work(&run) {
                wait_seconds = REFRESH_SECONDS;
                self.show_words(&run)?;
            } else {
                wait_seconds = 0.0;
                self.words = None;
                self.show_warning(&run);
            }
            if run.summary.status.has_ended() {
                show_failed_items(&run);
                show_withheld_writes(&run);
            }
            match run.summary.status {
                RunStatus::Queued => self.show_queue_position(&run),
                RunStatus::Running => {
                    self.show_wake_time(&run);
                    self.show_waits(&run);
                }
                RunStatus::Paused => {
                    if let Some(question) = &run.human_input_required
                        && let Some(exit_code) = self.answer(question).await?
                    {
                        return Ok(exit_code);
                    }
                }
                RunStatus::Completed => {
                    print_response(&run);
                    return Ok(ExitCode::SUCCESS);
                }
                RunStatus::Failed => bail!("{}", describe_failure(&run)),
                RunStatus::Cancelled => bail!("The run was cancelled."),
            }
        }
    }

    /// Reads the run, with the next page of the records that have not been read.
    async fn read_on(&mut self, wait_seconds: f64) -> Result<RunDetails> {
        // A cursor asks for the history after that many records, without the run's state.
        let cursor = Some(self.records_read.to_string());
        let details =
            self.client.call(&GET_RUN, GetRun { wait_seconds, cursor, ..GetRun::new(self.run_id.clone()) }).await?;
        self.records_read += (details.steps.as_ref().map_or(0, Vec::len) + details.calls.len()) as u64;
        Ok(details)
    }

    /// Shows the steps and tool calls that have ended since the last time. Returns the run as it is after them.
    async fn show_new_steps(&mut self, mut wait_seconds: f64) -> Result<RunResult> {
        loop {
            let details = self.read_on(wait_seconds).await?;
            if let Some(words) = self.words.as_mut().filter(|_| !is_at_work(&details.run)) {
                words.read_the_rest().await;
            }
            let mut records = details.steps.unwrap_or_default();
            records.extend(details.calls);
            records.sort_by_key(|record| record.number);

            // A chat's only step is its reply, which is printed at the end.
            let is_chat = details.run.summary.session_id.is_some();
            let counts_passes = has_many_items(&details.run);
            for record in records.iter().filter(|record| !counts_passes || is_worth_a_line_among_many(record)) {
                preview::reach(record.number - 1);
                if record.tool.is_some() || (!record.is_agents_call() && !is_chat) {
                    show_step(record);
                }
            }
            preview::reach(self.records_read);
            self.progress.show(&details.run);
            if details.next_cursor.is_none() {
                return Ok(details.run);
            }
            // More records are there already.
            wait_seconds = 0.0;
        }
    }

    /// Asks the question and sends the answer. If that is not possible, it returns the code to exit with.
    async fn answer(&self, question: &QuestionResult) -> Result<Option<ExitCode>> {
        let resume = format!("synapse run --resume {}", self.run_id);
        if question.other_approver && self.started_by == StartedBy::ThisCommand {
            eprintln!("The run waits for someone else's answer, in the console or with: {resume}");
            return Ok(Some(LEFT_WAITING.into()));
        }
        let Some(answer) = ask(question) else {
            eprintln!("\nThe run waits for an answer. Go on with: {resume}");
            return Ok(Some(LEFT_WAITING.into()));
        };
        send_answer(self.client, self.run_id.clone(), question, answer).await?;
        Ok(None)
    }

    fn show_words(&mut self, run: &RunResult) -> Result<()> {
        if self.words.is_none() {
            self.words = Some(LiveWords::show(self.client, &self.run_id, run.summary.session_id.is_none())?);
            preview::reach(self.records_read);
        }
        Ok(())
    }

    /// A run's warning grows as it goes, so only what is new of it is shown.
    fn show_warning(&mut self, run: &RunResult) {
        let Some(warning) = &run.warning else { return };
        let new = warning.strip_prefix(&self.shown_warning).unwrap_or(warning).trim();
        if !new.is_empty() {
            report_warning(new);
        }
        self.shown_warning.clone_from(warning);
    }

    fn show_queue_position(&mut self, run: &RunResult) {
        if let Some(position) = run.queue_position
            && self.shown_queue_position != Some(position)
        {
            self.shown_queue_position = Some(position);
            eprintln!("Number {position} in line. The run goes on even if you leave.");
        }
    }

    fn show_wake_time(&mut self, run: &RunResult) {
        if let Some(time) = run.wakes_at
            && self.shown_wake_time != Some(time)
        {
            self.shown_wake_time = Some(time);
            eprintln!("Asleep until {time}. The run goes on even if you leave.");
        }
    }

    fn show_waits(&mut self, run: &RunResult) {
        if run.waits_for_persistent_keys && !self.has_shown_the_lock {
            self.has_shown_the_lock = true;
            eprintln!(
                "Waiting for earlier runs, which use the same persistent keys. The run goes on even if you leave."
            );
        }
        for awaited in run.waiting_for.iter().filter(|awaited| !self.shown_events.contains(awaited)) {
            report_spelt_out(&format!("Waiting for {awaited}. The run goes on even if you leave."));
        }
        self.shown_events.clone_from(&run.waiting_for);
    }
}

fn is_at_work(run: &RunResult) -> bool {
    matches!(run.summary.status, RunStatus::Queued | RunStatus::Running)
}

fn show_withheld_writes(run: &RunResult) {
    for write in run.writes.iter().flatten() {
        report_spelt_out(&format!("{} would have called {} with {}", write.step_id, write.tool, write.arguments));
    }
}

/// Says why the run failed, and how it can go on.
fn describe_failure(run: &RunResult) -> String {
    let Some(error) = &run.error else { return String::new() };
    let retry = format!("synapse retry {}", run.summary.run_id);
    let advice = if run.summary.session_id.is_some() || (error.is_final && run.changed_since.is_empty()) {
        return error.message.clone();
    } else if run.changed_since.is_empty() {
        format!("To try the step again: {retry}\nIf you change the workflow first, add --latest.")
    } else {
        format!(
            "This has changed since the run began: {}. To go on with it: {retry} --latest",
            run.changed_since.join("; ")
        )
    };
    format!("{}\n{advice}", error.message)
}

fn print_response(run: &RunResult) {
    let response = run.response.as_deref().unwrap_or_default();
    // A file or a pipe gets the response exactly as it is.
    if std::io::stdout().is_terminal() {
        print_line(&printable(response));
    } else {
        print_line(response);
    }
    for citation in &run.citations {
        report_spelt_out(&Source::of_citation(citation).to_string());
    }
    for label in &run.unresolved_citations {
        report_spelt_out(&format!("[{label}] is in no search's results"));
    }
}
