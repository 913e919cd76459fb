//! Files from real programs, and files that are damaged, locked or endless.

use std::io::{Cursor, Write};

use proptest::prelude::*;
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use super::{passages, sample, seeded, texts};
use crate::read;

fn zip(parts: &[(&str, &str)]) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, text) in parts {
        archive.start_file(*name, SimpleFileOptions::default()).unwrap();
        archive.write_all(text.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

fn docx(body: &str) -> Vec<u8> {
    zip(&[("word/document.xml", &format!("<document><body>{body}</body></document>"))])
}

fn open_document(kind: &str, body: &str) -> Vec<u8> {
    let content = format!("<document-content><body><{kind}>{body}</{kind}></body></document-content>");
    zip(&[("mimetype", &format!("application/vnd.oasis.opendocument.{kind}")), ("content.xml", &content)])
}

/// Each must be read as `expected`, whose last lines are its warnings.
fn assert_all_read_as(names: &[&str], expected: &[&str]) {
    for name in names {
        let mut found = passages(name, sample(name));
        found.extend(read(name, &sample(name)).unwrap().warnings);
        assert_eq!(found, expected, "{name}");
    }
}

#[test]
fn a_contract_reads_the_same_in_every_format() {
    assert_all_read_as(
        &["contract.docx", "contract.odt", "contract.rtf"],
        &[
            "Contract: Contract\n\nNotice period: Three months\nSalary: 52,000\nHoliday: 25 days\n\
             Place of work: Leeds\n\nBetween.\n\n\
             Name: Maria Lindqvist\nDepartment: Finance\nManager: Tom Okafor\nLocation: Leeds\n\
             Start date: 2024-03-01\nSalary: 52,000\n\nBetween.",
            "Contract, row 3: Region: North | 2023 Units: 10 | 2023 Revenue: 1000 | 2024 Units: 12 | 2024 Revenue: \
             1300",
            "Contract, row 4: Region: North | 2023 Units: 20 | 2023 Revenue: 2100 | 2024 Units: 18 | 2024 Revenue: \
             1900",
            "Contract: Between.",
            "Contract, row 2: Feature: Support | Free: None | Pro: By phone | Team: By phone",
            "Contract, row 3: Feature: SSO | Free: No | Pro: No | Team: Yes",
            "Contract: Between.\n\nDose: 50 µg a day\n\nPets ☑\n\nSeen text",
            "Comments: Check this",
            "Header: Annex A",
            "Footer: Confidential",
        ],
    );
}

#[test]
fn a_workbook_reads_the_same_in_every_format() {
    assert_all_read_as(
        &["prices.xlsx", "prices.xls", "prices.ods"],
        &[
            "sheet Prices: Price list",
            "sheet Prices, row 4: Item: Desk | Price: £300.00 (300) (note: Excludes VAT) | Share: 13% (0.125) | \
             Since: 2024-01-03 | Code: 0042 (42) | Ok: TRUE | At: 09:30",
            "sheet Prices, row 6: Item: Café | Price: £25.50 (25.5) | Share: 25% (0.25) | Since: 2024-02-03 14:05 | \
             Code: 0008 (8) | Ok: FALSE | At: 10:00",
            "sheet Prices, row 8: Suppliers",
            "sheet Prices, row 10: Company: Acme (https://acme.example.com/x) | Product: Desks | Contact: Jo Smith",
            "sheet Prices, row 11: Company: Birch | Product: Paper | Contact: Al Jones",
            "sheet Sales, row 3: Region: North | 2023 Units: 10 | 2023 Revenue: 1000 | 2024 Units: 12 | 2024 \
             Revenue: 1300",
            "sheet Sales, row 4: Region: North | 2023 Units: 20 | 2023 Revenue: 20 | 2024 Units: 20 | 2024 Revenue: 20",
            "sheet Facts: Notice period: Three months\nSalary: 52000\nHoliday: 25 days\nPlace of work: Leeds",
            "These rows of the sheet `Prices` are hidden, so they were left out: `5`.",
            "These columns of the sheet `Prices` are hidden, so they were left out: `C`.",
            "The sheet `Secret` is hidden, so it was left out.",
        ],
    );
}

#[test]
fn a_deck_knows_its_slides_with_their_notes_tables_and_charts() {
    for name in ["deck.pptx", "deck.odp"] {
        let found = passages(name, sample(name));
        let expected = [
            "slide 1, Leave: Leave\n\nSixteen weeks\nAsk José",
            "slide 1, Leave: Notes: Mention the pilot.",
            "slide 3, Plans, row 2: Feature: Support | Free: None | Pro: By phone | Team: By phone",
            "slide 3, Plans, row 3: Feature: SSO | Free: No | Pro: No | Team: Yes",
            "slide 3, Plans: In a group",
        ];
        assert_eq!(found[..5], expected, "{name}");
        assert!(found.last().unwrap().ends_with("South | Units: 20"), "{found:?}");
        assert_eq!(
            read(name, &sample(name)).unwrap().warnings,
            ["These slides are hidden, so they were left out: `2`."]
        );
    }
}

#[test]
fn a_handbook_keeps_its_scripts_equations_notes_and_links_in_every_format() {
    for name in ["handbook.docx", "handbook.odt", "handbook.rtf", "handbook.epub"] {
        let found = passages(name, sample(name)).join("\n");
        for expected in [
            "José paid £300 in Zürich; Иван and 田中 too. 😀",
            "10^3 times",
            "Not for contractors.",
            "Leave > Bands, row 2: Band: A | From: 100 | Docs: guide (https://intranet.example.com/payroll)",
        ] {
            assert!(found.contains(expected), "{name} lacks {expected}: {found}");
        }
        assert!(!found.contains("twelve"), "{name}");
        // LibreOffice left the equations out of this one.
        assert!(name.ends_with("rtf") || found.contains("The fee is 1/4 of the rent, or √(x+1) + (a+b)/2."), "{found}");
    }
    assert!(
        passages("a.epub", sample("handbook.epub")).contains(&"chapter Travel: Travel\n\nTrains are preferred.".into())
    );
}

#[test]
fn every_header_of_a_word_file_is_read_once() {
    let names: Vec<_> = (1..=6).map(|number| format!("word/header{number}.xml")).collect();
    let headers: Vec<_> =
        "ABCDEE".chars().map(|annex| format!("<hdr><p><r><t>Annex {annex}</t></r></p></hdr>")).collect();
    let links: String =
        names.iter().map(|name| format!(r#"<Relationship Id="{name}" Type="x/header" Target="/{name}"/>"#)).collect();
    let links = format!("<Relationships>{links}</Relationships>");
    let mut parts = vec![("word/document.xml", "<document/>"), ("word/_rels/document.xml.rels", &links)];
    parts.extend(names.iter().zip(&headers).map(|(name, header)| (name.as_str(), header.as_str())));
    assert_eq!(texts("a.docx", zip(&parts)), ["Annex A\n\nAnnex B\n\nAnnex C\n\nAnnex D\n\nAnnex E"]);
}

#[test]
fn rtf_is_read_in_the_code_page_of_each_font() {
    let file = r"{\rtf1\ansi\ansicpg1252{\fonttbl{\f0 Arial;}{\f1\fcharset204 Arial;}{\f2\fcharset128 Mincho;}{\f3\fcharset2 Symbol;}}
\'a3300 {\f1\'c4\'e0} {\f2\'93\'8c\'8b\'9e} {\f3 -m\'b0\'b1\'f2} \u-10179?\u-8704? {\v no}{\*\unknown no}\{x\}\
Next}";
    assert_eq!(texts("a.doc", file), ["£300 Да 東京 −µ°±∫ 😀 {x}\n\nNext"]);
}

#[test]
fn the_check_boxes_of_a_form_show_whether_they_are_ticked() {
    let in_word = |state: &str| {
        format!("<r><fldChar><ffData><checkBox><default val='0'/>{state}</checkBox></ffData></fldChar></r>")
    };
    let word = format!("<p><r><t>Pets </t></r>{}<r><t> Smoking </t></r>{}</p>", in_word("<checked/>"), in_word(""));
    let in_open = |state: bool| {
        format!("<fieldmark type='x.FORMCHECKBOX'><param name='Checkbox_Checked' value='{state}'/></fieldmark>")
    };
    let open = format!("<p>Pets {} Smoking {}</p>", in_open(true), in_open(false));
    let in_rich = |state: u8| {
        format!(
            r"{{\field{{\*\fldinst FORMCHECKBOX {{\*\formfield{{\fftype1\ffres{state}\ffdefres0}}}}}}{{\fldrslt}}}}"
        )
    };
    let rich = format!(r"{{\rtf1 Pets {} Smoking {}}}", in_rich(1), in_rich(25));
    for bytes in [docx(&word), open_document("text", &open), rich.into()] {
        assert_eq!(texts("a", bytes), ["Pets ☑ Smoking ☐"]);
    }
}

#[test]
fn an_equation_in_rtf_is_read_and_its_picture_is_not() {
    let file = r"{\rtf1 Add 2{\mmath{\*\moMath{\mf{\mfPr{\mctrlPr}}{\mnum{\mr 1}}{\mden{\mr 4}}}}{\mmathPict{\pict 00ff}}} cups}";
    assert_eq!(texts("a.rtf", file), ["Add 2 1/4 cups"]);
}

#[test]
fn what_is_locked_endless_or_cut_short_is_refused_with_its_cause() {
    let compound_file = |stream: &str| {
        let mut file = cfb::CompoundFile::create(Cursor::new(Vec::new())).unwrap();
        file.create_stream(stream).unwrap();
        file.into_inner().into_inner()
    };
    let repeated = |rows: u64, columns: u64| {
        let cell = format!("<table-cell number-columns-repeated='{columns}'><p>x</p></table-cell>");
        open_document(
            "spreadsheet",
            &format!("<table><table-row number-rows-repeated='{rows}'>{cell}</table-row></table>"),
        )
    };
    let nested = |tag: &str| format!("<{tag}>").repeat(50_000) + &format!("</{tag}>").repeat(50_000);
    let locked_text =
        [("mimetype", "application/vnd.oasis.opendocument.text"), ("META-INF/manifest.xml", "<encryption-data/>")];
    let locked_book = [
        ("META-INF/container.xml", "<c><rootfile full-path='p.opf'/></c>"),
        ("p.opf", "<p><item id='a' href='one.xhtml'/><itemref idref='a'/></p>"),
        ("META-INF/encryption.xml", "<CipherReference URI='one.xhtml'/>"),
    ];
    for (name, bytes, cause) in [
        ("a.pptx", compound_file("EncryptedPackage"), "password"),
        ("a.doc", compound_file("WordDocument"), "Save it as .docx"),
        ("a.odt", zip(&locked_text), "password"),
        ("a.epub", zip(&locked_book), "copy protection"),
        ("a.ods", repeated(1 << 40, 1), "repeats its cells"),
        ("a.ods", repeated(1, 1 << 40), "repeats its cells"),
        ("a.ods", repeated(100_000, 16_000), "repeats its cells"),
        ("a.docx", docx(&nested("sdt")), "nested"),
        ("a.odt", open_document("text", &nested("section")), "nested"),
        ("a.html", nested("div").into(), "nested"),
        ("a.rtf", format!("{{\\rtf1{}", "{".repeat(50_000)).into(), "nested"),
        ("a.rtf", sample("contract.rtf")[..20_000].into(), "cut short"),
        ("a.odp", sample("deck.odp")[..9_000].into(), "damaged"),
        ("a.xls", sample("prices.xls")[..3_000].into(), "damaged"),
        ("a.eml", b"Just words".into(), "no mail"),
        ("a.epub", b"<html>404".into(), "no such file"),
    ] {
        let why = read(name, &bytes).unwrap_err();
        assert!(why.contains(cause), "{name}: {why}");
    }
    let empty_to_the_end = "<table><table-row><table-cell><p>x</p></table-cell>\
                            <table-cell number-columns-repeated='16383'/></table-row>\
                            <table-row number-rows-repeated='1048575'>\
                            <table-cell number-columns-repeated='16384'/></table-row></table>";
    assert_eq!(texts("a.ods", open_document("spreadsheet", empty_to_the_end)), ["x"]);
}

fn each(cells: &[Vec<String>], row: [&str; 2], cell: [&str; 2]) -> String {
    let cells_of = |texts: &Vec<String>| texts.iter().map(|text| [cell[0], text, cell[1]].concat()).collect::<String>();
    cells.iter().map(|texts| [row[0], &cells_of(texts), row[1]].concat()).collect()
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_table_reads_the_same_in_every_text_format_and_loses_no_cell(
        cells in prop::collection::vec(prop::collection::vec("|[a-c]{3}|[0-9]{2}|202[34]|Name|Price|Rent:", 4), 2..8),
    ) {
        prop_assume!(cells[0].iter().any(|cell| !cell.is_empty()));
        let word_rows = each(&cells, ["<tr>", "</tr>"], ["<tc><p><r><t>", "</t></r></p></tc>"]);
        let word = docx(&format!("<tbl>{word_rows}</tbl>"));
        let expected = texts("a.docx", word);
        let open = each(&cells, ["<table-row>", "</table-row>"], ["<table-cell><p>", "</p></table-cell>"]);
        prop_assert_eq!(&texts("a.odt", open_document("text", &format!("<table>{open}</table>"))), &expected);
        let rich = each(&cells, [r"\trowd\cellx1000\cellx2000\cellx3000\cellx4000 ", r"\row "], ["", r"\cell "]);
        prop_assert_eq!(&texts("a.rtf", format!("{{\\rtf1 {rich}}}")), &expected);
        let html_rows = each(&cells, ["<tr>", ""], ["<td>", ""]);
        prop_assert_eq!(&texts("a.html", format!("<table>{html_rows}</table>")), &expected);
        let found = expected.concat();
        prop_assert!(cells.iter().flatten().all(|cell| found.contains(cell.trim_end_matches(':'))), "{found}");
    }

    #[test]
    fn spans_of_any_size_lose_no_cell(spans in prop::collection::vec(prop::collection::vec((0..4, 0..4), 1..5), 1..7)) {
        let mut words = ('a'..).map(|letter| format!("x{letter}x"));
        let mut page = String::from("<table>");
        for row in &spans {
            page += "<tr>";
            for ((across, down), word) in row.iter().zip(&mut words) {
                page += &format!("<td colspan={across} rowspan={down}>{word}");
            }
        }
        let found = texts("a.html", &page).concat();
        let mut letters = ('a'..).take(spans.concat().len());
        prop_assert!(letters.all(|letter| found.contains(&format!("x{letter}x"))), "{page} {found}");
    }

    #[test]
    fn a_file_with_changed_bytes_is_read_or_refused(
        name in prop::sample::select(
            &["contract.rtf", "handbook.rtf", "handbook.epub", "deck.odp", "deck.pptx", "prices.ods"][..]
        ),
        changes in prop::collection::vec(
            (any::<prop::sample::Index>(), prop::sample::select(&b"{}\\09-x\xff"[..])),
            1..30,
        ),
    ) {
        let mut bytes = sample(name);
        for (at, byte) in changes {
            *at.get_mut(&mut bytes) = byte;
        }
        if let Err(why) = read(name, &bytes) {
            prop_assert!(why.starts_with("It"), "{why}");
        }
    }
}

#[test]
fn a_workbook_rounds_as_excel_does_and_heeds_bold_and_struck_out_cells() {
    assert_all_read_as(
        &["styles.xlsx", "styles.xls", "styles.ods"],
        &[
            "sheet Prices, row 2: Item: Plant | Price: 1,235k (1234567)",
            "sheet Prices, row 4: Item: Pen | Price: £1.01 (1.005)",
            "sheet Prices, row 5: Item: Lamp",
            "sheet Breaks, row 2: Item: Bolt | 1: 1.5 | 10: 1.2 | 100: 0.9",
            "sheet Breaks, row 3: Item: Nut | 1: 0.5 | 10: 0.4 | 100: 0.3",
            "Struck-out cells in these rows of the sheet `Prices` were left out: `3`, `5`.",
        ],
    );
}
