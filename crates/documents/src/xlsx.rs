//! Excel workbooks, cell by cell, so that two cells far apart cost no more than two.

use std::io::Cursor;

use calamine::{DataRef, Dimensions, ExcelDateTime, Reader, SheetType, SheetVisible, Style, Xlsx, XlsxError};
use ssfmt::{FormatOptions, NumberFormat};
use synapse_base::words::quote;

use crate::office::damaged;
use crate::table::{self, Row};
use crate::writer::one_line;
use crate::{Outcome, Writer};

pub(crate) fn read(bytes: &[u8], writer: &mut Writer) -> Outcome {
    let mut workbook = Xlsx::new(Cursor::new(bytes)).map_err(damaged)?;
    for sheet in workbook.sheets_metadata().to_vec().into_iter().filter(|sheet| sheet.typ == SheetType::WorkSheet) {
        if sheet.visible != SheetVisible::Visible {
            writer.warn(format!("The sheet {} is hidden, so it was left out.", quote(&sheet.name)));
            continue;
        }
        let (mut rows, has_empty_cells) = rows_of(&mut workbook, &sheet.name).map_err(damaged)?;
        if has_empty_cells && lacks_results(&mut workbook, &sheet.name).map_err(damaged)? {
            writer.warn(format!(
                "The sheet {} has formulas with no saved result. Open it and save it again.",
                quote(&sheet.name)
            ));
        }
        spread_merged(&mut rows, &workbook.merge_cells_by_sheet_name(&sheet.name).map_err(damaged)?);
        writer.sheet = Some(sheet.name);
        table::write(rows, writer)?;
    }
    Ok(())
}

type Workbook<'a> = Xlsx<Cursor<&'a [u8]>>;

/// And whether any cell was empty.
fn rows_of(workbook: &mut Workbook<'_>, sheet: &str) -> Result<(Vec<Row>, bool), XlsxError> {
    let (mut cells, mut rows, mut has_empty_cells) =
        (workbook.worksheet_cells_reader(sheet)?, Vec::<Row>::new(), false);
    let format_of = |style: &Style| NumberFormat::parse(&style.number_format.as_ref()?.format_code).ok();
    let (formats, options): (Vec<_>, _) = (cells.styles().iter().map(format_of).collect(), FormatOptions::default());
    while let Some((cell, style)) = cells.next_cell_with_style_id()? {
        let ((row, column), mut text) = (cell.get_position(), text_of(cell.get_value()));
        if let (DataRef::Float(number), Some(Some(format))) = (cell.get_value(), formats.get(style)) {
            text = as_shown(text, format.format(*number, &options));
        }
        has_empty_cells |= matches!(cell.get_value(), DataRef::Empty);
        match rows.last_mut().filter(|last| last.number == row + 1) {
            _ if text.is_empty() => {}
            Some(last) => _ = last.cells.insert(column, text),
            None => rows.push(Row { number: row + 1, cells: [(column, text)].into() }),
        }
    }
    Ok((rows, has_empty_cells))
}

/// A format that only rounds says nothing. One that adds a percent sign, a currency or leading zeros does.
fn as_shown(number: String, shown: String) -> String {
    let shown = one_line(&shown);
    let is_padded = shown.starts_with('0') && shown[1..].starts_with(|c: char| c.is_ascii_digit());
    let says_more = is_padded || shown.replace(',', "").parse::<f64>().is_err();
    if says_more && shown.contains(|c: char| c.is_ascii_digit()) { format!("{shown} ({number})") } else { number }
}

fn lacks_results(workbook: &mut Workbook<'_>, sheet: &str) -> Result<bool, XlsxError> {
    let mut cells = workbook.worksheet_cells_reader(sheet)?;
    while let Some(cell) = cells.next_cell_with_formula()? {
        if cell.formula.is_some() && matches!(cell.value, DataRef::Empty) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// A cell merged downwards belongs to each of its rows. One merged across names the column names below it.
fn spread_merged(rows: &mut [Row], merged: &[Dimensions]) {
    for Dimensions { start: (top, left), end: (bottom, right) } in merged.iter().copied() {
        let Ok(at) = rows.binary_search_by_key(&(top + 1), |row| row.number) else { continue };
        let Some(text) = rows[at].cells.get(&left).cloned() else { continue };
        let is_a_group = right > left && rows[at].cells.len() > 1 && !rows[at].has_values();
        for below in rows[at + 1..].iter_mut().take_while(|row| row.number <= bottom + 2) {
            if below.number <= bottom + 1 {
                below.cells.insert(left, text.clone());
            } else if is_a_group && below.cells.range(left..=right).count() > 1 && !below.has_values() {
                below.cells.range_mut(left..=right).for_each(|(_, name)| *name = format!("{text} {name}"));
            }
        }
    }
}

fn text_of(value: &DataRef<'_>) -> String {
    match value {
        DataRef::Int(number) => number.to_string(),
        // Excel keeps fifteen digits, so 0.1 + 0.2 is 0.3 there.
        DataRef::Float(number) => format!("{number:.14e}").parse().unwrap_or(*number).to_string(),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
            text.trim().replace("\r\n", "\n")
        }
        DataRef::SharedString(text) => text.trim().replace("\r\n", "\n"),
        DataRef::Bool(truth) => if *truth { "TRUE" } else { "FALSE" }.into(),
        DataRef::DateTime(moment) => time_of(moment),
        DataRef::Error(error) => error.to_string(),
        DataRef::Empty => String::new(),
    }
}

fn time_of(moment: &ExcelDateTime) -> String {
    let clock = |hours: u64, minutes: u64, seconds: u64| match seconds {
        0 => format!("{hours:02}:{minutes:02}"),
        _ => format!("{hours:02}:{minutes:02}:{seconds:02}"),
    };
    if moment.is_duration() || moment.as_f64() < 1.0 {
        let seconds = (moment.as_f64().abs() * 86_400.0).round() as u64;
        return if moment.as_f64() < 0.0 { "-" } else { "" }.to_owned()
            + &clock(seconds / 3_600, seconds / 60 % 60, seconds % 60);
    }
    let (year, month, day, hours, minutes, seconds, _) = moment.to_ymd_hms_milli();
    match (hours, minutes, seconds) {
        (0, 0, 0) => format!("{year:04}-{month:02}-{day:02}"),
        _ => format!("{year:04}-{month:02}-{day:02} {}", clock(hours.into(), minutes.into(), seconds.into())),
    }
}
