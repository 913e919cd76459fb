//! CSV and TSV, with whichever separator the file has.

use std::collections::HashMap;

use ::csv::{Reader, ReaderBuilder, StringRecord};
use synapse_base::replies::unfenced;

use crate::table::{Cell, Header, Table};
use crate::{Outcome, Writer};

/// On a tie the later wins: commas are the likeliest to be mere text, or decimal marks.
const SEPARATORS: [u8; 4] = [b',', b'|', b';', b'\t'];
const SAMPLE_ROWS: usize = 200;

fn reader(text: &str, separator: u8) -> Reader<&[u8]> {
    ReaderBuilder::new().delimiter(separator).has_headers(false).flexible(true).from_reader(text.as_bytes())
}

/// How many rows it splits into the same number of cells.
fn agreement(text: &str, separator: u8) -> usize {
    let mut rows_of_width = HashMap::new();
    for record in reader(text, separator).into_records().take(SAMPLE_ROWS).flatten().filter(|record| record.len() > 1) {
        *rows_of_width.entry(record.len()).or_default() += 1;
    }
    rows_of_width.into_values().max().unwrap_or_default()
}

pub(crate) fn read(text: &str, writer: &mut Writer) -> Outcome {
    parse(text)?.write(writer)
}

pub(crate) fn parse(text: &str) -> Outcome<Table> {
    let text = unfenced(text);
    // Excel's own way of saying it, in a line that it does not count.
    let stated = text.strip_prefix("sep=").and_then(|rest| rest.split_once('\n')).filter(|(line, _)| !line.is_empty());
    let (separator, text) = match stated {
        Some((line, rest)) => (line.as_bytes()[0], rest),
        None => (
            SEPARATORS
                .into_iter()
                .max_by_key(|separator| agreement(text, *separator))
                .filter(|best| agreement(text, *best) > 0)
                .unwrap_or(b','),
            text,
        ),
    };
    let mut reader = reader(text, separator);
    let mut record = StringRecord::new();
    let mut number = 0;
    let mut table = Table::new(Header::Likely);
    while reader.read_record(&mut record).map_err(|why| format!("It is not CSV: {why}."))? {
        let written =
            &text[record.position().map_or(0, |start| start.byte() as usize)..reader.position().byte() as usize];
        // The reader passes over empty lines, which a spreadsheet counts.
        number += 1 + written.bytes().take_while(|byte| *byte == b'\n').count() as u32;
        if written.matches('"').count() % 2 == 1 && written.trim().contains('\n') {
            return Err(format!(
                "A quote that opens in row {number} is never closed, so later rows would run together. Close it."
            ));
        }
        for (column, cell) in (0..).zip(&record) {
            table.put(number, column, Cell::new(cell.into()));
        }
    }
    Ok(table)
}
