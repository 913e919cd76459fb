//! All of a file, as a run reads it.

use super::sample;
use crate::{Rows, read_whole};

fn table(name: &str, bytes: impl AsRef<[u8]>) -> Vec<String> {
    let Rows { columns, cells, .. } = read_whole(name, "", bytes.as_ref()).unwrap().tables.remove(0);
    std::iter::once(columns).chain(cells).map(|row| row.join("|")).collect()
}

#[test]
fn a_table_has_the_same_rows_however_it_was_saved() {
    let clean = ["code|day|amount|note", "007|2027-01-31|1250.50|", "008|2027-02-01|-3.00|Café, big"];
    for file in [
        &b"code,day,amount,note\n007,2027-01-31,1250.50,\n008,2027-02-01,-3.00,\"Caf\xc3\xa9, big\"\n"[..],
        b"\xef\xbb\xbfcode,day,amount,note\r\n007,1/31/2027,\"1,250.50\",\r\n008,2/1/2027,-3.00,\"Caf\xc3\xa9, big\"",
        b"Costs;;;\n;;;\ncode;day;amount;note\n007;31.01.2027;1.250,50;\n\n;;;\n008;01.02.2027;-3,00;Caf\xe9, big\n\n",
        b"code\tday\tamount\tnote\n007\t31 Jan 2027\t1250.50\ncode\tday\tamount\tnote\n 008 \t1 Feb 2027\t-3.00\tCaf\xc3\xa9, big",
    ] {
        assert_eq!(table("costs.CSV", file), clean, "{}", String::from_utf8_lossy(file));
    }
}

#[test]
fn amounts_lose_their_one_currency_and_dates_keep_their_time() {
    for (cells, bare) in [
        (["1.250,50 €", "-3,00 €"], ["1250.50", "-3.00"]),
        (["$1,250.50", "($3.00)"], ["1250.50", "-3.00"]),
        (["1 250,50", "3,00-"], ["1250.50", "-3.00"]),
        (["EUR 12", "EUR 3"], ["12", "3"]),
        (["$1.50", "€3.00"], ["$1.50", "€3.00"]),
        (["555 123 456", "(12)"], ["555 123 456", "(12)"]),
        (["1/31/2027 14:30", "2/1/2027 9:00 PM"], ["2027-01-31 14:30:00", "2027-02-01 21:00:00"]),
    ] {
        let file = format!("name;value\nAna;{}\nBo;{}\n", cells[0], cells[1]);
        assert_eq!(table("a.csv", file), ["name|value".into(), format!("Ana|{}", bare[0]), format!("Bo|{}", bare[1])]);
    }
}

#[test]
fn what_may_be_read_in_two_ways_stays_as_written() {
    let whole = read_whole("a.csv", "", b"day;size;host\n03/04/2027;1,250;10.100.200.250\n").unwrap();
    assert_eq!(whole.tables[0].cells, [["03/04/2027", "1,250", "10.100.200.250"]]);
    assert!(whole.warnings[0].contains("day or the month"));
}

#[test]
fn every_column_has_a_name_of_its_own() {
    assert_eq!(table("a.csv", "name,,name\nx,1,y\nz,2,w\n"), ["name|B|name C", "x|1|y", "z|2|w"]);
    assert_eq!(table("a.csv", "1,2\n3,4\n"), ["A|B", "1|2", "3|4"]);
    assert_eq!(table("a.csv", "email\na@b.test\n"), ["email", "a@b.test"]);
    assert_eq!(table("a.csv", "name,city\nAna,Oslo\n"), ["name|city", "Ana|Oslo"]);
    assert_eq!(table("a.csv", "name,amount\n"), ["name|amount"]);
}

#[test]
fn the_three_kinds_of_spreadsheet_give_the_same_bare_values() {
    let rows = table("prices.xlsx", sample("prices.xlsx"));
    assert!(rows.len() > 2 && rows[1..].iter().all(|row| !row.contains('(')), "{rows:#?}");
    assert_eq!(table("prices.xls", sample("prices.xls")), rows);
    assert_eq!(table("prices.ods", sample("prices.ods")), rows);
}

#[test]
fn a_text_is_not_split_and_loses_nothing() {
    let markdown = format!("# Title\n\n{}\n\n---\n\n| a |\n|---|\n| 1 |\n", "A sentence. ".repeat(500));
    assert_eq!(read_whole("a.md", "", markdown.as_bytes()).unwrap().text, markdown);
    let long = "A sentence.".repeat(500);
    let page = format!("<h2>Fees</h2><table><tr><th>Item<th>Price<tr><td>Tea<td>2</table><p>{long}<p>***");
    assert_eq!(
        read_whole("a", "text/html", page.as_bytes()).unwrap().text,
        format!("Fees\n\nItem: Tea | Price: 2\n\n{long}\n\n***")
    );
}

#[test]
fn a_code_fence_around_a_table_is_no_row() {
    assert_eq!(table("a.csv", "```csv\nitem;price\ntea;2\n```\n"), table("a.csv", "item;price\ntea;2\n"));
}

#[test]
fn a_last_row_that_adds_up_the_others_is_no_row() {
    let items = "item;count;price\ntea;1;1.250,50 €\ncup;2;0,10 €\npot;3;0,20 €\n";
    for total in ["Total;6;1.250,80 €", "\n;Grand total:;1.250,80 €", ";;1.250,80 €"] {
        let file = format!("{items}{total}");
        assert_eq!(table("a.csv", &file), table("a.csv", items), "{total}");
        assert!(read_whole("a.csv", "", file.as_bytes()).unwrap().warnings[0].contains("adds up the rows above"));
    }
    let page = "<table><tr><th>Item<th>Price<tr><td>Tea<td>2<tr><td><b>Total</b><td><b>2</b></table>";
    assert_eq!(table("a.html", page), ["Item|Price", "Tea|2"]);
}

#[test]
fn a_row_that_only_may_be_a_total_stays() {
    for (last, is_doubted) in
        [("Cy,30", false), ("Total Fitness,30", false), (",30", false), ("Total,31", true), ("Subtotal,30\nCy,5", true)]
    {
        let whole = read_whole("a.csv", "", format!("name,amount\nAna,10\nBo,20\n{last}").as_bytes()).unwrap();
        assert_eq!(whole.tables[0].cells.len(), 2 + last.lines().count(), "{last}");
        assert_eq!(whole.warnings.concat().starts_with("Row 4 may be a total"), is_doubted, "{last}");
    }
}
