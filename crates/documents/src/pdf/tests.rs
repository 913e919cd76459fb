use crate::Reading;

fn sample(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/src/tests/files/pdf/{name}.pdf", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn read(bytes: &[u8]) -> Result<Reading, String> {
    crate::read("file.pdf", bytes)
}

fn text_of(bytes: &[u8]) -> String {
    read(bytes).unwrap().passages.iter().map(|passage| format!("{}\n", passage.text)).collect()
}

#[track_caller]
fn assert_has_lines(bytes: &[u8], lines: &[&str]) {
    let text = text_of(bytes);
    for line in lines {
        assert_eq!(text.lines().filter(|one| one == line).count(), 1, "`{line}` is not once in:\n{text}");
    }
}

/// A PDF whose pages draw `contents`. The fonts are Helvetica (`/F`), its bold (`/B`), and one whose first two codes
/// have no letters (`/U`). `extra` goes into each page's dictionary.
fn pdf_with(contents: &[&str], extra: &str) -> Vec<u8> {
    let font = |name: &str, more: &str| format!("<< /Type /Font /Subtype /Type1 /BaseFont /{name} {more} >>");
    let widths = "500 ".repeat(126);
    let unnamed =
        font("Odd", &format!("/Encoding << /Differences [1 /g1 /g2] >> /FirstChar 1 /LastChar 126 /Widths [{widths}]"));
    let fonts = format!("/F {} /B {} /U {unnamed}", font("Helvetica", ""), font("Helvetica-Bold", ""));
    let kids: String = (0..contents.len()).map(|page| format!("{} 0 R ", 3 + 2 * page)).collect();
    let mut objects = vec![
        "<< /Type /Catalog /Pages 2 0 R >>".to_owned(),
        format!("<< /Type /Pages /Kids [{kids}] /MediaBox [0 0 612 792] /Resources << /Font << {fonts} >> >> >>"),
    ];
    for content in contents {
        objects.push(format!("<< /Type /Page /Parent 2 0 R /Contents {} 0 R {extra} >>", objects.len() + 2));
        objects.push(format!("<< /Length {} >>\nstream\n{content}\nendstream", content.len()));
    }
    let body: String =
        (1..).zip(objects).map(|(number, object)| format!("{number} 0 obj\n{object}\nendobj\n")).collect();
    format!("%PDF-1.4\n{body}trailer\n<< /Root 1 0 R >>\n%%EOF\n").into()
}

fn pdf(contents: &[&str]) -> Vec<u8> {
    pdf_with(contents, "")
}

/// Draws lines of text, whose cells are between `|` and 150 points apart. A line that starts with `*` is bold.
fn lines(lines: &[&str]) -> String {
    let mut content = String::new();
    for (row, line) in lines.iter().enumerate() {
        let (font, line) = line.strip_prefix('*').map_or(("F", *line), |bold| ("B", bold));
        for (column, cell) in line.split('|').enumerate() {
            content += &format!("BT /{font} 10 Tf {} {} Td ({cell}) Tj ET\n", 50 + 150 * column, 700 - 12 * row);
        }
    }
    content
}

#[test]
fn words_are_whole_whatever_the_font() {
    let sentence = "Parental leave lasts sixteen weeks and may be shared between both parents. A bonus of 1,250.75 is \
        paid on 2024-03-09 to anybody who has been employed for 18 months (code 3456).";
    assert_eq!(text_of(&sample("split-words")).matches(sentence).count(), 5);
    assert_has_lines(&sample("quote-operator"), &["Parental leave lasts sixteen weeks.", "Ask your manager first."]);
    assert_has_lines(&sample("stamped-font-clash"), &["Rent is 900 a month"]);
    assert_has_lines(&sample("visible-hyphen"), &["Notice is 1-3 months. Keep at -20 degrees. Order INV-0042."]);
}

#[test]
fn spaced_shadowed_and_doubled_letters_are_read_once() {
    assert_has_lines(&sample("fake-bold"), &["NOTICE"]);
    assert_has_lines(&sample("letter-spacing"), &["ANNUAL LEAVE POLICY", "Shadowed heading text"]);
    let mixed = "H2O and 10^3 m^2, Small Caps Here, WIDE SET TEXT tight set text here";
    assert_has_lines(&sample("chromium-columns"), &[mixed]);
}

#[test]
fn every_script_is_stored_in_the_order_in_which_it_is_read() {
    assert_has_lines(&sample("arabic"), &["مدة إجازة الأمومة ستة عشر أسبوعا في عام 2024"]);
    assert_has_lines(&sample("hindi"), &["मातृत्व अवकाश की नीति सोलह सप्ताह है कर्मचारी किताब प्रतिदिन"]);
    assert_has_lines(&sample("cid-japanese"), &["育児休業は十六週間です。"]);
    let scripts = sample("chromium-scripts");
    let expected = [
        "الإجازة (السنوية) لا تقل عن 21 يوما، والراتب 1,250.75 دولار.",
        "The word שלום עולם means hello world.",
        "שם: דנה | עיר: חיפה | שכר: 500",
        "Turned by thirty degrees",
    ];
    assert_has_lines(&scripts, &expected);
    // The second page is written from top to bottom.
    assert!(text_of(&scripts).ends_with("\n育児休業は十六週間です。申請は上司に提出してください。\n"));
}

#[test]
fn columns_are_read_one_after_another() {
    let text = text_of(&sample("chromium-columns")).split_whitespace().collect::<Vec<_>>().join(" ");
    let body = "The employee may take parental leave at any time within three years after the birth, provided that \
        written notice reaches the manager in good time and the international documentation requirements are met.";
    let expected = ["ONE", "TWO", "THREE", "AFTER", "A", "B", "C"].map(|mark| format!("{mark} {body}")).join(" ");
    assert!(text.contains(&expected), "{text}");

    let drawn_across = ["the left one goes on like this|and the right one goes on too"; 6];
    let text = text_of(&pdf(&[&lines(&drawn_across)]));
    assert!(text.rfind("left") < text.find("right"), "{text}");
}

#[test]
fn a_turned_page_reads_the_same() {
    let table = lines(&["Prices", "*Item|Price", "Bolts|10", "Nuts|7"]);
    for turn in [0, 90, 180, 270] {
        assert_eq!(
            text_of(&pdf_with(&[&table], &format!("/Rotate {turn}"))),
            "Prices\nItem: Bolts | Price: 10\nItem: Nuts | Price: 7\n"
        );
    }
}

#[test]
fn a_hyphen_at_the_end_of_a_line_stays_only_in_a_compound() {
    let text = text_of(&sample("compound-at-line-end"));
    assert!(text.contains("third-party") && text.contains("self-service"), "{text}");
    let broken = lines(&[
        "Each docu-",
        "ment names a cost-",
        "centre and a hand-",
        "book. The handbook has each cost-centre 10-",
        "20.",
    ]);
    let whole = "Each document names a cost-centre and a handbook. The handbook has each cost-centre 10-20.";
    assert_has_lines(&pdf(&[&broken]), &[whole]);
}

#[test]
fn what_was_typed_onto_a_page_stands_by_its_label() {
    assert_has_lines(&sample("flattened-form"), &["Months: 12", "Rent: 450", "Tenant: Lindqvist"]);
    assert_has_lines(&sample("typed-on-top"), &["Name of tenant: Maria Lindqvist"]);
    let on_the_line = lines(&["Name: ____________________ Town: __________"])
        + "BT /F 10 Tf 90 701 Td (Maria) Tj 140 0 Td (Leeds) Tj ET";
    assert_has_lines(&pdf(&[&on_the_line]), &["Name: Maria | Town: Leeds"]);
}

#[test]
fn a_form_gives_its_values_and_comments_but_no_password() {
    let annotations = r"/Annots [
        << /Subtype /Widget /FT /Tx /T (rent) /TU (Monthly rent) /V (450 \240) >>
        << /Subtype /Widget /Parent << /FT /Ch /T (Town) /V (2) /Opt [[(1) (York)] [(2) (Leeds)]] >> >>
        << /Subtype /Widget /FT /Tx /Ff 8192 /T (PIN) /V (1234) >>
        << /Subtype /Widget /FT /Tx /F 2 /T (Unseen) /V (x) >>
        << /Subtype /Text /Contents <FEFF005A00FC0072006900630068> >> ]";
    let text = text_of(&pdf_with(&[&lines(&["Lease"])], annotations));
    assert_eq!(text, "Lease\n\nMonthly rent: 450 €\nTown: Leeds\nComment: Zürich\n");
}

#[test]
fn a_row_has_its_column_names_whichever_program_drew_the_table() {
    let statement = [
        "Date: 03 Jan | Description: Acme Ltd | Paid in: 500.00 | Balance: 1,500.00",
        "Date: 04 Jan | Description: Birch Ltd | Paid out: 200.00 | Balance: 1,300.00",
    ];
    assert_has_lines(&sample("empty-cells"), &statement);
    let rows = [
        "Name: Ann Lee | Role: Manager | Office: Leeds | Notes: Works on Mondays and on every second Friday of the \
         month",
        "Name: Cy Dow | Office: Hull | Notes: Away",
        "Notice period: Three months",
        "Salary: 52,000",
        "Name: Maria Lindqvist | Department: Finance",
        "Region: South | 2023 Units: 7 | 2023 Revenue: 700 | 2024 Revenue: 950",
        "Feature: Support | Free: None | Pro: By phone | Team: By phone",
        "Feature: Storage | Free: Slow | Pro: Fast | Team: Fast",
        "Code: A-33 | Product: Widget 33 | Price: £33.50",
    ];
    assert_has_lines(&sample("chromium-tables"), &rows);
    assert_has_lines(&sample("libreoffice-tables"), &rows);
}

#[test]
fn a_table_keeps_its_names_on_the_next_page_and_gets_none_on_a_guess() {
    let first = lines(&["Item|Made of|Price", "Bolts|Steel|10", "Nuts|Brass|7"]);
    let rest = lines(&["Pins|Tin|3", "Clips|Zinc|4"]);
    assert_has_lines(&pdf(&[&first, &rest]), &["Item: Pins | Made of: Tin | Price: 3"]);
    assert_has_lines(&pdf(&[&rest]), &["Pins | Tin | 3", "Clips | Zinc | 4"]);
    assert_has_lines(&pdf(&[&lines(&["Name|Maria", "Age|34", "Salary|52,000"])]), &["Name | Maria", "Age | 34"]);
}

#[test]
fn a_header_is_known_by_its_shade_or_by_the_figures_below_it() {
    let shaded = "0.8 g 40 697 600 12 re f 0 g ".to_owned() + &lines(&["Name|Office", "Ann|Leeds", "Bo|York"]);
    assert_has_lines(&pdf(&[&shaded]), &["Name: Bo | Office: York"]);
    let statement = lines(&["Day|Firm|Out|In", "3|Acme||500.00", "4|Birch|200.00|"]);
    assert_has_lines(&pdf(&[&statement]), &["Day: 3 | Firm: Acme | In: 500.00", "Day: 4 | Firm: Birch | Out: 200.00"]);
}

#[test]
fn a_ligature_that_its_font_does_not_name_is_known_from_the_words_around_it() {
    let content = r"BT /U 10 Tf 50 700 Td (The \001rst o\002er is for \001shing sta\002.) Tj ET";
    assert_has_lines(&pdf(&[content]), &["The first offer is for fishing staff."]);
}

#[test]
fn a_page_of_rubbish_is_named_and_left_out() {
    let unnamed = r"BT /U 10 Tf 50 700 Td (\001\002\001 \002\002\001\001 \001\002) Tj ET";
    let shifted = lines(&["Wkh#sduhqwdo#ohdyh zklfk/#vlawhhq zhhnv %&*+$ #$%&! qrwlfh zulwwhq"; 4]);
    let reading = read(&pdf(&[&lines(&["Welcome."]), unnamed, &shifted])).unwrap();
    assert_eq!(reading.passages.len(), 1);
    assert!(reading.warnings[0].contains("which letters they show: 2, 3."), "{:?}", reading.warnings);
    assert!(read(&pdf(&[unnamed])).unwrap_err().contains("rubbish"));
}

#[test]
fn a_file_is_read_if_its_text_is_whole_and_else_says_what_is_lost() {
    for name in ["xref-off", "owner-password"] {
        assert_has_lines(&sample(name), &["Parental leave lasts sixteen weeks."]);
    }
    let whole = sample("libreoffice-tables");
    for tenths in 1..10 {
        assert!(read(&whole[..whole.len() * tenths / 10]).unwrap_err().contains("cut short"));
    }
    let mut holed = sample("split-words");
    let contents = holed.windows(6).position(|bytes| bytes == b"stream").unwrap();
    holed[contents + 300..contents + 400].fill(0);
    assert!(read(&holed).unwrap_err().contains("damaged"));
    let two_pages = String::from_utf8(pdf(&[&lines(&["Welcome."]), "Lost"])).unwrap();
    let warnings = read(two_pages.replace("/Contents 6", "/Contents 9").as_bytes()).unwrap().warnings;
    assert_eq!(warnings, ["These pages are damaged, and could not be read in full: 2."]);
}

#[test]
fn struck_out_text_is_left_out() {
    // The word `not` reaches from 122.8 to 136.7.
    let sentence = lines(&["The tenant may not sublet."]).replace("50 700", "51.66 700");
    let stroked = "0.6 w 122.8 702.8 m 136.7 702.8 l S";
    let filled = "122.8 702.4 13.9 0.7 re f";
    let in_pieces = "122.8 702.4 5.6 0.7 re 128.4 702.4 8.3 0.7 re f";
    let double = "122.8 701.8 13.9 0.4 re 122.8 703.3 13.9 0.4 re f";
    for line in [stroked, filled, in_pieces, double] {
        for turn in [0, 90, 180, 270] {
            let file = pdf_with(&[&format!("{sentence}{line}")], &format!("/Rotate {turn}"));
            assert_eq!(text_of(&file), "The tenant may sublet.\n", "{line}");
        }
    }
    let table = lines(&["*Item|Was|Now", "Bolts|500|450", "Nuts|70|60"]) + "200 690.4 16.7 0.7 re f";
    assert_has_lines(&pdf(&[&table]), &["Item: Bolts | Now: 450"]);
}

#[test]
fn other_lines_strike_nothing_out() {
    let sentence = lines(&["The tenant may not sublet."]).replace("50 700", "51.66 700");
    let underline = "122.8 698.5 13.9 0.7 re f";
    let overline = "122.8 708 13.9 0.7 re f";
    let of_a_chart = "20 702.8 m 400 702.8 l S";
    let highlighter = "1 1 0 RG 10 w 122.8 702.8 m 136.7 702.8 l S";
    let edge_of_a_box = "122.8 702.8 13.9 40 re S";
    let white = "1 g 122.8 702.4 13.9 0.7 re f 0 g";
    for line in [underline, overline, of_a_chart, highlighter, edge_of_a_box, white] {
        assert_eq!(text_of(&pdf(&[&format!("{line} {sentence}")])), "The tenant may not sublet.\n", "{line}");
    }
}

#[test]
fn column_names_carry_over_a_running_head_but_not_over_a_heading() {
    let page = |top: &str, rows: &[&str], foot: &str| {
        format!("BT /F 10 Tf 50 760 Td ({top}) Tj ET {} BT /F 10 Tf 50 40 Td ({foot}) Tj ET", lines(rows))
    };
    let units = ["*Unit|Tenant|Rent", "U1|Acme|10", "U2|Birch|20"];
    let bays = ["Bay A|Visitors|5", "Bay B|Staff|20"];
    for (first, second) in [("Rents", "Rents"), ("Rents", "Rents, continued"), ("Rents", "")] {
        let file = pdf(&[&page(first, &units, "Page 1 of 2"), &page(second, &bays, "Page 2 of 2")]);
        assert_has_lines(&file, &["Unit: Bay A | Tenant: Visitors | Rent: 5"]);
    }
    for (first, foot, second) in [("", "", "Parking"), ("", "Parking", ""), ("Building 1", "", "Building 2")] {
        assert_has_lines(&pdf(&[&page(first, &units, foot), &page(second, &bays, "")]), &["Bay A | Visitors | 5"]);
    }
}

#[test]
fn a_wrapped_label_stays_whole_beside_cells_that_are_centred() {
    let cell = |x: u32, y: u32, text: &str| format!("BT /F 10 Tf {x} {y} Td ({text}) Tj ET\n");
    let mut content = lines(&["*Item|Qty|Amount"]);
    let mut top = 683;
    for label in ["Consulting for the/Kiel office", "Travel", "Hotel in/Leeds and/York", "Post"] {
        let height = 12 * label.matches('/').count() as u32;
        for (at, line) in (0..).zip(label.split('/')) {
            content += &cell(50, top - 12 * at, line);
        }
        content += &(cell(200, top - height / 2, "2") + &cell(350, top - height / 2, "80.00"));
        top -= height + 17;
    }
    let rows = ["Consulting for the Kiel office", "Travel", "Hotel in Leeds and York", "Post"];
    assert_eq!(
        text_of(&pdf(&[&content])),
        rows.map(|item| format!("Item: {item} | Qty: 2 | Amount: 80.00\n")).concat()
    );
}
