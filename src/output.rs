//! Printing. Results go to standard output, and everything else goes to standard error.

use std::fmt::Display;
use std::io::{ErrorKind, Write};

use serde_json::Value;
use synapse_base::words::spelt_out;

use crate::preview;

/// Replaces the control characters with which a user's text could redraw the terminal.
pub fn printable(text: &str) -> String {
    let is_unsafe = |character: char| character.is_control() && !matches!(character, '\n' | '\t');
    text.replace("\r\n", "\n").replace(is_unsafe, "\u{fffd}")
}

/// Prints to standard output, and ends the program if that fails. A closed pipe, as after `| head`, is no error.
pub fn print_line(line: &str) {
    match writeln!(std::io::stdout().lock(), "{line}") {
        Ok(()) => {}
        Err(error) if error.kind() == ErrorKind::BrokenPipe => std::process::exit(0),
        Err(error) => {
            eprintln!("synapse: Cannot write the output: {error}");
            std::process::exit(1);
        }
    }
}

pub fn print_json(value: &Value) {
    print_line(&format!("{value:#}"));
}

/// Confirms a change, as in "Deleted free".
pub fn print_done(verb: &str, name: &str) {
    print_line(&printable(&format!("{verb} {name}")));
}

pub fn print_warnings(warnings: &[String]) {
    for warning in warnings {
        print_line(&printable(&format!("warning: {warning}")));
    }
}

/// Prints progress or a problem to standard error.
pub fn report(line: &str) {
    preview::make_way(|| eprintln!("{}", printable(line)));
}

/// Warns on standard error, for a command whose standard output a script may read.
pub fn report_warning(warning: &str) {
    report_spelt_out(&format!("warning: {warning}"));
}

/// Like [`report`], for text on which a person may base a decision. Invisible characters are written out.
pub fn report_spelt_out(line: &str) {
    report(&spelt_out(line));
}

/// Prints rows under their titles, with each column as wide as its widest cell.
pub fn print_table<const N: usize>(titles: [&str; N], rows: impl IntoIterator<Item = [String; N]>) {
    let mut lines = vec![Vec::from(titles.map(String::from))];
    lines.extend(rows.into_iter().map(Vec::from));
    print_aligned(&lines, N);
}

fn print_aligned(lines: &[Vec<String>], columns: usize) {
    let mut widths = vec![0; columns];
    for line in lines {
        for (cell, width) in line.iter().zip(&mut widths) {
            *width = cell.chars().count().max(*width);
        }
    }
    for line in lines {
        let padded: Vec<_> = line.iter().zip(&widths).map(|(cell, &width)| format!("{cell:width$}")).collect();
        print_line(printable(&padded.join("  ")).trim_end());
    }
}

/// Makes one line of what is said about a server.
pub fn row(name: &str, value: &str) -> String {
    format!("  {name:9} {value}")
}

/// Makes the cell of a table for a value that may be missing.
pub fn or_dash(value: Option<impl Display>) -> String {
    match value {
        Some(value) => value.to_string(),
        None => "-".into(),
    }
}
