//! What the commands print.

use std::io::Write;

use serde_json::Value;
use synapse_base::json::plain;

/// Users' text without the control characters by which it could redraw a terminal.
pub fn printable(text: &str) -> String {
    text.replace("\r\n", "\n").replace(|c: char| c.is_control() && !matches!(c, '\n' | '\t'), "\u{fffd}")
}

/// Ends the program if standard output is gone: quietly for a closed pipe, as after `| head`.
pub fn print_line(line: &str) {
    match writeln!(std::io::stdout().lock(), "{line}") {
        Ok(()) => {}
        Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => std::process::exit(0),
        Err(error) => {
            eprintln!("synapse: Cannot write the output: {error}");
            std::process::exit(1);
        }
    }
}

pub fn print_items<const N: usize>(all: &[Value], columns: [&str; N]) {
    let cell = |value: &Value| if value.is_null() { "-".into() } else { plain(value) };
    let titles = columns.map(|column| column.replace('_', " ").to_uppercase());
    print_table(
        titles.each_ref().map(String::as_str),
        all.iter().map(|item| columns.map(|column| cell(&item[column]))),
    );
}

pub fn print_table<const N: usize>(titles: [&str; N], rows: impl Iterator<Item = [String; N]>) {
    let rows: Vec<_> = std::iter::once(titles.map(String::from)).chain(rows).collect();
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    for row in rows {
        let cells: Vec<_> = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        print_line(printable(&cells.join("  ")).trim_end());
    }
}
