use super::{Recognition, tsv};
use crate::{Reading, Writer, layout, recognise};

/// Reads a page on which Tesseract found `lines`, whose cells are between `|`, and the rules of a grid if `is_ruled`.
fn read(lines: &[&str], is_ruled: bool) -> Reading {
    let mut scans = Vec::new();
    let mut add = |level: u8, [left, top, width, height]: [usize; 4], text: &str| {
        let line = format!("{level}\t1\t1\t1\t1\t1\t{left}\t{top}\t{width}\t{height}\t96\t{text}");
        tsv::add_line(&line, &mut scans);
    };
    add(1, [0; 4], "");
    for (row, line) in lines.iter().enumerate() {
        add(4, [0; 4], "");
        for (column, cell) in line.split('|').enumerate().filter(|(_, cell)| !cell.is_empty()) {
            add(5, [300 + 220 * column, 300 + 84 * row, 26 * cell.len(), 36], cell);
        }
    }
    if is_ruled {
        for at in 0..4 {
            add(5, [260, 280 + 84 * at, 660, 3], " ");
            add(5, [260 + 220 * at, 280, 3, 252], " ");
        }
    }
    let mut recognition = Recognition::default();
    let mut writer = Writer::default();
    let blocks = recognition.accept(1, scans.remove(0)).unwrap();
    recognition.warn(&mut writer);
    layout::write(&[layout::Page { number: 1, blocks }], &mut writer).unwrap();
    let format = recognise::by_signature(b"%PDF-1.4").unwrap().unwrap();
    writer.finish(format.mime, format.reader()).unwrap()
}

#[test]
fn an_empty_cell_of_a_scanned_table_keeps_its_place() {
    let reading = read(&["Item|2025|2026", "Bolt||12", "Nut", "Screw||4"], false);
    assert_eq!(reading.passages[0].text, "Item | 2025 | 2026\nBolt | | 12\nNut\nScrew | | 4");
}

#[test]
fn a_scanned_table_gets_a_warning_even_if_all_its_figures_were_missed() {
    for reading in [read(&["Item|Price", "Bolt|12"], false), read(&["Item", "Bolt", "Nut"], true)] {
        assert!(reading.warnings[0].starts_with("OCR can miss figures"), "{:?}", reading.warnings);
    }
    assert!(read(&["Dear", "Maria"], false).warnings.is_empty());
}
