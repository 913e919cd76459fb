//! Shows words on standard error as a model writes them. Standard output gets only whole responses.
//!
//! A terminal shows the latest words, and erases them again. Anything else cannot be erased, so it gets one reply at a
//! time, and is told if that is taken back. There, words also wait for the lines of what happened before them.

use std::collections::VecDeque;
use std::io::IsTerminal;
use std::sync::{Mutex, MutexGuard, PoisonError};

use indicatif::{ProgressBar, ProgressStyle};
use synapse_operations::{Preview, Token, TokenChange};

use crate::output::printable;

const TERMINAL_LINES: usize = 16;
const TAKEN_BACK: &str = "[The model's words above were taken back.]";

static SHOWN: Mutex<Option<Shown>> = Mutex::new(None);

enum Shown {
    InATerminal { bar: ProgressBar, preview: Preview },
    InALog(Log),
}

#[derive(Default)]
struct Log {
    names_steps: bool,
    current: Option<u32>,
    /// The replies that began while another was being printed.
    passed_over: Vec<u32>,
    is_within_a_line: bool,
    /// How many records of the run's history have had their lines.
    records_shown: u64,
    /// Each token has the number of records that come before it.
    waiting: VecDeque<(u64, Token)>,
}

fn shown() -> MutexGuard<'static, Option<Shown>> {
    SHOWN.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn begin(names_steps: bool) {
    *shown() = Some(if std::io::stderr().is_terminal() {
        let style = ProgressStyle::with_template("{msg}").expect("the template is valid");
        Shown::InATerminal { bar: ProgressBar::no_length().with_style(style), preview: Preview::new(names_steps) }
    } else {
        Shown::InALog(Log { names_steps, ..Log::default() })
    });
}

pub fn show(token: Token, records_before: u64) {
    match &mut *shown() {
        Some(Shown::InATerminal { bar, preview }) => {
            preview.apply(token);
            let text = printable(&preview.text());
            let lines: Vec<_> = text.lines().collect();
            bar.set_message(lines[lines.len().saturating_sub(TERMINAL_LINES)..].join("\n"));
            bar.force_draw();
        }
        Some(Shown::InALog(log)) => {
            log.waiting.push_back((records_before, token));
            log.reach(log.records_shown);
        }
        None => {}
    }
}

/// Notes that so many records of the run's history have had their lines.
pub fn reach(records_shown: u64) {
    if let Some(Shown::InALog(log)) = &mut *shown() {
        log.reach(records_shown);
    }
}

pub fn end() {
    match shown().take() {
        Some(Shown::InATerminal { bar, .. }) => bar.finish_and_clear(),
        Some(Shown::InALog(mut log)) => log.end_line(),
        None => {}
    }
}

/// Lets `print` write whole lines to standard error, clear of any words.
pub fn make_way(print: impl FnOnce()) {
    match &mut *shown() {
        Some(Shown::InATerminal { bar, .. }) => bar.suspend(print),
        Some(Shown::InALog(log)) => {
            log.end_line();
            print();
        }
        None => print(),
    }
}

impl Log {
    fn reach(&mut self, records_shown: u64) {
        self.records_shown = records_shown;
        while let Some((_, token)) = self.waiting.pop_front_if(|(records_before, _)| *records_before <= records_shown) {
            self.show(token);
        }
    }

    fn show(&mut self, Token { change, reply_id, step }: Token) {
        // The passes of a loop would flood a log.
        if step.iteration.is_some() || self.passed_over.contains(&reply_id) {
            return;
        }
        if *self.current.get_or_insert(reply_id) != reply_id {
            self.passed_over.push(reply_id);
            return;
        }
        match change {
            TokenChange::Text { text } => return self.print(&step.name, &text),
            TokenChange::Remark { rest } => self.print(&step.name, &rest),
            TokenChange::Reset => {
                self.end_line();
                eprintln!("{TAKEN_BACK}");
            }
            TokenChange::End => {}
        }
        self.end_line();
        self.current = None;
    }

    fn print(&mut self, step_name: &str, text: &str) {
        if self.names_steps && !self.is_within_a_line {
            eprint!("{}: ", printable(step_name));
        }
        eprint!("{}", printable(text));
        self.is_within_a_line = true;
    }

    fn end_line(&mut self) {
        if std::mem::take(&mut self.is_within_a_line) {
            eprintln!();
        }
    }
}
