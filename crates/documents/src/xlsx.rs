//! Excel workbooks, cell by cell, so that two cells far apart cost no more than two.

use std::io::Cursor;

use calamine::{DataRef, ExcelDateTime, Reader, SheetType, SheetVisible, Xlsx};
use synapse_base::words::quote;

use crate::office::damaged;
use crate::table::{self, Row};
use crate::{Outcome, Writer};

pub(crate) fn read(bytes: &[u8], writer: &mut Writer) -> Outcome {
    let mut workbook = Xlsx::new(Cursor::new(bytes)).map_err(damaged)?;
    for sheet in workbook.sheets_metadata().to_vec().into_iter().filter(|sheet| sheet.typ == SheetType::WorkSheet) {
        if sheet.visible != SheetVisible::Visible {
            writer.warn(format!("The sheet {} is hidden, so it was left out.", quote(&sheet.name)));
            continue;
        }
        let (mut cells, mut rows) = (workbook.worksheet_cells_reader(&sheet.name).map_err(damaged)?, Vec::<Row>::new());
        while let Some(cell) = cells.next_cell().map_err(damaged)? {
            let ((row, column), text) = (cell.get_position(), text_of(cell.get_value()));
            match rows.last_mut().filter(|last| last.number == row + 1) {
                _ if text.is_empty() => {}
                Some(last) => _ = last.cells.insert(column, text),
                None => rows.push(Row { number: row + 1, cells: [(column, text)].into() }),
            }
        }
        writer.sheet = Some(sheet.name);
        table::write(rows, writer)?;
    }
    Ok(())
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
