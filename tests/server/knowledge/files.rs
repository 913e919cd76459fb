//! Small files of each binary kind, written by hand.

use std::io::{Cursor, Write};

use zip::ZipWriter;
use zip::write::SimpleFileOptions;

/// `objects` are numbered from 1, and the first is the catalog.
pub fn pdf_of(objects: &[String], trailer: &str) -> Vec<u8> {
    let mut file = "%PDF-1.4\n".to_owned();
    let mut table = "0000000000 65535 f \n".to_owned();
    for (number, object) in (1..).zip(objects) {
        table += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    let size = objects.len() + 1;
    let start = file.len();
    format!(
        "{file}xref\n0 {size}\n{table}trailer\n<< /Size {size} /Root 1 0 R {trailer} >>\nstartxref\n{start}\n%%EOF\n"
    )
    .into()
}

pub fn pdf_objects(pages: &[&str]) -> Vec<String> {
    let kids: String = (0..pages.len()).map(|page| format!("{} 0 R ", 4 + 2 * page)).collect();
    let mut objects = vec![
        "<< /Type /Catalog /Pages 2 0 R >>".into(),
        format!("<< /Type /Pages /Kids [{kids}] /Count {} >>", pages.len()),
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>".into(),
    ];
    for text in pages {
        let content = format!("BT /F1 12 Tf 72 700 Td ({text}) Tj ET");
        let next = objects.len() + 2;
        objects.push(format!(
            "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Resources << /Font << /F1 3 0 R >> >> /Contents {next} 0 R >>"
        ));
        objects.push(format!("<< /Length {} >>\nstream\n{content}\nendstream", content.len()));
    }
    objects
}

pub fn pdf(pages: &[&str]) -> Vec<u8> {
    pdf_of(&pdf_objects(pages), "")
}

pub fn zip(parts: &[(&str, String)]) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, text) in parts {
        archive.start_file(*name, SimpleFileOptions::default()).unwrap();
        archive.write_all(text.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

pub fn docx(body: &str) -> Vec<u8> {
    let start = r#"<w:document xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"><w:body>"#;
    zip(&[("word/document.xml", format!("{start}{body}</w:body></w:document>"))])
}

/// Each sheet's rows have their cells between `|`. A cell `@45294` is that number shown as a date, and `%0.5` one shown
/// as a percentage. The first sheet's A2 reaches down to A3.
pub fn xlsx(sheets: &[(&str, &[String])]) -> Vec<u8> {
    const RELATIONSHIPS: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let cell = |(column, text): (char, &str), row: usize| match text.chars().next().and_then(|mark| " @%".find(mark)) {
        Some(style) => format!(r#"<c r="{column}{row}" s="{style}"><v>{}</v></c>"#, &text[1..]),
        None => format!(r#"<c r="{column}{row}" t="inlineStr"><is><t>{text}</t></is></c>"#),
    };
    let row = |(number, cells): (usize, &String)| {
        format!(
            r#"<row r="{number}">{}</row>"#,
            ('A'..).zip(cells.split('|')).map(|one| cell(one, number)).collect::<String>()
        )
    };
    let paths: Vec<_> = (0..sheets.len()).map(|at| format!("xl/worksheets/{at}.xml")).collect();
    let mut listed = String::new();
    let mut links = String::new();
    let mut parts = Vec::new();
    for (at, (name, rows)) in sheets.iter().enumerate() {
        listed += &format!(r#"<sheet name="{name}" sheetId="{at}" r:id="r{at}"/>"#);
        links +=
            &format!(r#"<Relationship Id="r{at}" Type="{RELATIONSHIPS}/worksheet" Target="worksheets/{at}.xml"/>"#);
        let rows: String = (1..).zip(*rows).map(row).collect();
        let merged = if at == 0 { r#"<mergeCells><mergeCell ref="A2:A3"/></mergeCells>"# } else { "" };
        parts.push((paths[at].as_str(), format!("<worksheet><sheetData>{rows}</sheetData>{merged}</worksheet>")));
    }
    let root = format!(r#"<Relationship Id="w" Type="{RELATIONSHIPS}/officeDocument" Target="xl/workbook.xml"/>"#);
    parts.extend([
        ("_rels/.rels", format!("<Relationships>{root}</Relationships>")),
        ("xl/workbook.xml", format!(r#"<workbook xmlns:r="{RELATIONSHIPS}"><sheets>{listed}</sheets></workbook>"#)),
        ("xl/_rels/workbook.xml.rels", format!("<Relationships>{links}</Relationships>")),
        (
            "xl/styles.xml",
            r#"<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="14"/><xf numFmtId="9"/></cellXfs></styleSheet>"#
                .into(),
        ),
    ]);
    zip(&parts)
}

/// A multipart form's media type and body.
pub fn form(fields: &[(&str, &str)], name: &str, file: &[u8]) -> (&'static str, Vec<u8>) {
    let part = |(name, value): &(&str, &str)| {
        format!("--cut\r\nContent-Disposition: form-data; name=\"{name}\"\r\n\r\n{value}\r\n")
    };
    let start: String = fields.iter().map(part).collect();
    let start = format!("{start}--cut\r\nContent-Disposition: form-data; name=\"file\"; filename=\"{name}\"\r\n\r\n");
    ("multipart/form-data; boundary=cut", [start.as_bytes(), file, b"\r\n--cut--\r\n"].concat())
}
