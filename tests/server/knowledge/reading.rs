//! Files, good and bad.

use reqwest::Method;
use serde_json::json;
use synapse_base::limits::{DOCUMENT_BYTES, INFLATED_BYTES, MIB};

use super::{BASE, file, files, with_base};
use crate::support::assert_says;

#[tokio::test]
async fn a_bad_pdf_says_why_and_the_next_file_is_taken_in() {
    let (_server, mcp) = with_base().await;
    let good = files::pdf(&["Welcome.", "", "Parental leave is sixteen weeks."]);
    let mut circular = files::pdf_objects(&["Round"]);
    circular[1] = "<< /Type /Pages /Kids [2 0 R] /Parent 2 0 R /Count 1 >>".into();
    let mut own_parent = files::pdf_objects(&["Round"]);
    own_parent[3] = "<< /Type /Page /Parent 4 0 R /Contents 5 0 R >>".into();
    let mut locked = files::pdf_objects(&["Secret"]);
    locked.push(format!("<< /Filter /Standard /V 1 /R 2 /P -4 /O <{0}> /U <{0}> >>", "ab".repeat(32)));
    for (bytes, why) in [
        (files::pdf_of(&circular, ""), "damaged"),
        (files::pdf_of(&own_parent, ""), "damaged"),
        (good[..good.len() / 2].to_vec(), "cut short"),
        (files::pdf(&["", ""]), "scanned"),
        (files::pdf_of(&locked, "/Encrypt 6 0 R /ID [<01> <01>]"), "password"),
        (b"<html>404</html>".to_vec(), "no such file"),
    ] {
        assert_says(mcp.refused("add_document", file("bad.pdf", &bytes), "unreadable_document").await, why);
    }
    assert_says(&mcp.call("add_document", file("leave.pdf", &good)).await["warnings"], "may be scanned: 2.");
    mcp.call("add_document", file("note.txt", b"The office closes at six.")).await;
    let found = &mcp.passages("parental leave").await[0];
    assert_eq!((&found["document"], &found["location"]), (&json!("leave.pdf"), &json!("page 3")));
    assert_eq!(mcp.passages("office").await[0]["text"], "The office closes at six.");
    assert_eq!(mcp.call("list_knowledge_bases", json!({})).await["knowledge_bases"][0]["documents"], 2);
}

#[tokio::test]
async fn a_row_is_found_whole_with_its_columns_its_place_and_its_date() {
    let (_server, mcp) = with_base().await;
    let rows = |date: &str, note: &str| -> Vec<_> {
        let row = |number| match number {
            1 => "Invoice|Due|Note".into(),
            400 => format!("INV-0042|{date}|{note}"),
            _ => format!("INV-{}|{date}|none", number + 1_000),
        };
        (1..=500).map(row).collect()
    };
    let workbook = files::xlsx(&[("Notes", &["Paid monthly".into()]), ("Open", &rows("@45294", "call\nfirst"))]);
    let table = rows("2024-01-03", "\"call\nfirst\"").join("\r\n").replace('|', ",");
    for (name, bytes, location) in [("a.xlsx", workbook, "sheet Open, row 400"), ("a.csv", table.into(), "row 400")] {
        mcp.call("add_document", file(name, &bytes)).await;
        let found = &mcp.passages("INV-0042").await[0];
        assert_eq!(found["text"], "Invoice: INV-0042 | Due: 2024-01-03 | Note: call\nfirst");
        assert_eq!(found["location"], location);
        mcp.delete("delete_document", json!({"kb": BASE, "name": name})).await;
    }
}

#[tokio::test]
async fn numbers_read_as_they_are_shown() {
    let (_server, mcp) = with_base().await;
    let rows = ["Region|City|Share", "North|Oslo|%0.5", "|Bergen|%0.125"].map(String::from);
    mcp.call("add_document", file("a.xlsx", &files::xlsx(&[("Sales", &rows)]))).await;
    assert_eq!(mcp.passages("Bergen").await[0]["text"], "Region: North | City: Bergen | Share: 13% (0.125)");
    // Turned on its side: two cells of a row, the second with a raised digit, and then the next line.
    let page =
        ") Tj 0 1 -1 0 300 100 Tm (Bolts) Tj 200 0 Td (10) Tj /F1 7 Tf 5 Ts (3) Tj /F1 12 Tf 0 Ts -200 -14 Td (Nuts";
    mcp.call("add_document", file("a.pdf", &files::pdf(&[page]))).await;
    assert_eq!(mcp.passages("bolts").await[0]["text"], "Bolts | 10^3\nNuts");
}

#[tokio::test]
async fn a_word_file_keeps_its_headings_and_tables_and_not_what_was_struck_out() {
    let (_server, mcp) = with_base().await;
    let paragraph = |text: &str| format!("<w:p><w:r><w:t>{text}</w:t></w:r></w:p>");
    let row = |a, b| format!("<w:tr><w:tc>{}</w:tc><w:tc>{}</w:tc></w:tr>", paragraph(a), paragraph(b));
    let body = [
        r#"<w:p><w:pPr><w:outlineLvl w:val="0"/></w:pPr><w:r><w:t>Travel</w:t></w:r></w:p>"#.into(),
        "<w:p><w:r><w:t>Trains are pre</w:t></w:r><w:del><w:r><w:delText>never</w:delText></w:r></w:del><w:r><w:t>ferred.</w:t></w:r></w:p>".into(),
        format!("<w:tbl>{}{}</w:tbl>", row("City", "Limit"), row("Oslo", "180")),
    ];
    mcp.call("add_document", file("travel.docx", &files::docx(&body.concat()))).await;
    assert_eq!(mcp.passages("trains").await[0]["text"], "Travel\n\nTrains are preferred.");
    let found = &mcp.passages("Oslo").await[0];
    assert_eq!((&found["text"], &found["location"]), (&json!("City: Oslo | Limit: 180"), &json!("Travel, row 2")));
}

#[tokio::test]
async fn a_table_states_no_false_fact_and_a_hidden_column_stays_hidden() {
    let (_server, mcp) = with_base().await;
    let contract = include_bytes!("../../../crates/documents/src/tests/files/contract.docx");
    mcp.call("add_document", file("contract.docx", contract)).await;
    assert_says(&mcp.passages("notice period").await[0]["text"], "Salary: 52,000");
    let workbook = include_bytes!("../../../crates/documents/src/tests/files/prices.xlsx");
    let added = mcp.call("add_document", file("prices.xlsx", workbook)).await;
    assert_says(&added["warnings"], "columns of the sheet `Prices` are hidden");
    let row = mcp.passages("Excludes VAT").await[0]["text"].take();
    assert_says(&row, "Item: Desk | Price: £300.00 (300) (note: Excludes VAT) | Share");
}

#[tokio::test]
async fn what_is_too_large_or_inflates_is_refused_and_the_server_carries_on() {
    let (server, mcp) = with_base().await;
    // The archive's directory states the size, 24 bytes into the entry.
    let mut bomb = files::docx("");
    let entry = bomb.windows(4).position(|bytes| bytes == b"PK\x01\x02").unwrap();
    bomb[entry + 24..entry + 28].copy_from_slice(&(INFLATED_BYTES as u32 + 1).to_le_bytes());
    assert_says(mcp.refused("add_document", file("a.docx", &bomb), "unreadable_document").await, "inflates");
    let entities: String =
        (1..12).map(|level| format!("<!ENTITY e{level} \"{}\">", format!("&e{};", level - 1).repeat(10))).collect();
    let laughs =
        files::zip(&[("word/document.xml", format!("<!DOCTYPE d [<!ENTITY e0 \"ha\">{entities}]><d>&e11;</d>"))]);
    assert_says(mcp.refused("add_document", file("a.docx", &laughs), "unreadable_document").await, "damaged");

    let (kind, form) = files::form(&[], "a.txt", &vec![b'a'; DOCUMENT_BYTES + 1]);
    let upload = server.http(Method::POST, "/api/v1/knowledge/bases/Handbook/documents").bearer_auth(&server.key);
    let refusal = upload.header("content-type", kind).body(form).send().await.unwrap();
    assert_eq!(refusal.status(), 413);
    assert_says(refusal.text().await.unwrap(), "50 MiB");

    let long = format!("Still here.{}", " ".repeat(5 * MIB));
    for (tool, arguments) in
        [("add_document", json!({"kb": BASE, "name": "a", "metadata": long})), ("list_runs", json!({"text": long}))]
    {
        let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}});
        assert_eq!(server.post(&call).send().await.unwrap().status(), 413);
    }
    mcp.add("long.txt", &long).await;
    assert_eq!(mcp.passages("still here").await[0]["text"], "Still here.");
}
