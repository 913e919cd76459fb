//! The shapes that tables come in. None may state a false fact.

use super::{passages, rows, texts};

/// The cells are between commas. A `*` makes one bold.
fn on_a_page(table: &str) -> Vec<String> {
    let cell = |text: &str| text.strip_prefix('*').map_or(format!("<td>{text}"), |bold| format!("<td><b>{bold}</b>"));
    let html: String =
        table.lines().map(|row| format!("<tr>{}", row.split(',').map(cell).collect::<String>())).collect();
    texts("a.html", format!("<table>{html}</table>"))
}

fn in_markdown(table: &str) -> Vec<String> {
    let mut lines: Vec<_> = table.lines().map(|row| format!("|{}|", row.replace(',', "|"))).collect();
    lines.insert(1, format!("|{}", "-|".repeat(lines[0].matches('|').count() - 1)));
    texts("a.md", lines.join("\n"))
}

#[test]
fn labels_stay_beside_their_values_in_every_format() {
    for (table, expected) in [
        (
            "Notice period,Three months\nSalary,52000\nHoliday,25 days",
            "Notice period: Three months\nSalary: 52000\nHoliday: 25 days",
        ),
        ("Tenant,Maria\nRent,900\nDeposit,1800", "Tenant: Maria\nRent: 900\nDeposit: 1800"),
        ("Mass,12 kg\nFinish,Matt", "Mass: 12 kg\nFinish: Matt"),
        ("Start date,2024-03-01\nSalary,52000", "Start date: 2024-03-01\nSalary: 52000"),
        ("Job title,Office manager\nLocation,Leeds", "Job title: Office manager\nLocation: Leeds"),
        ("Vuokralainen,Maria\nVuokra,900\nKaupunki,Turku", "Vuokralainen: Maria\nVuokra: 900\nKaupunki: Turku"),
        (
            "Name,Maria,Team,Finance\nManager,Tom,Location,Leeds",
            "Name: Maria\nTeam: Finance\nManager: Tom\nLocation: Leeds",
        ),
        ("Nimi:,Maria,Osasto:,Talous\nEsimies:,,Paikka:,Turku", "Nimi: Maria\nOsasto: Talous\nEsimies:\nPaikka: Turku"),
    ] {
        assert_eq!(on_a_page(table), [expected]);
        assert_eq!(in_markdown(table), [expected]);
        assert_eq!(texts("a.csv", table), [expected]);
    }
}

#[test]
fn a_table_of_no_clear_shape_is_given_plainly() {
    let form = "Nimi,Maria,Osasto,Talous\nEsimies,Tom,Paikka,Turku";
    assert_eq!(on_a_page(form), ["Nimi | Maria | Osasto | Talous\nEsimies | Tom | Paikka | Turku"]);
    assert_eq!(on_a_page("Maria,Talous,Turku\nTom,,Oulu"), ["Maria | Talous | Turku\nTom |  | Oulu"]);
    assert_eq!(
        rows("a.csv", "Version:,First,Draft\nOwner:,Maria,Sales"),
        ["Version: | First | Draft", "Owner: | Maria | Sales"]
    );
    let stacked = "Nimi,Osasto,Paikka\nMaria,Talous,Turku\n\nToimittajat\nYritys,Tuote,Yhteys\nAcme,Pöydät,Jo";
    assert_eq!(texts("a.csv", stacked)[2..], ["Yritys | Tuote | Yhteys\nAcme | Pöydät | Jo"]);
    assert!(!texts("a.csv", "Tenant,Maria,Landlord,Acme\nLift,None,Garden,Shared").concat().contains(':'));
}

#[test]
fn a_header_is_known_by_its_look_its_words_or_what_is_below_it() {
    assert_eq!(on_a_page("*Nimi,*Osasto\nMaria,Talous"), ["Nimi: Maria | Osasto: Talous"]);
    assert_eq!(on_a_page("Name,Role,Office\nMaria,Lead,Leeds"), ["Name: Maria | Role: Lead | Office: Leeds"]);
    assert_eq!(on_a_page("Tuote,Väri,Hinta\nPöytä,Musta,300"), ["Tuote: Pöytä | Väri: Musta | Hinta: 300"]);
    assert_eq!(on_a_page("Item,Price\nRent,900"), ["Item: Rent | Price: 900"]);
    assert_eq!(rows("a.csv", "Name,Role,\nMaria,Lead,away\nTom,Cook,here")[0], "Name: Maria | Role: Lead | away");
}

#[test]
fn a_header_of_several_rows_names_each_column_in_full() {
    let expected = ["Region: North | 2023 Units: 10 | 2023 Revenue: 1000 | 2024 Units: 12 | 2024 Revenue: 1300"];
    for header in [
        "Region,2023,,2024,\n,Units,Revenue,Units,Revenue",
        ",2023,,2024,\nRegion,Units,Revenue,Units,Revenue",
        "Region,2023,2023,2024,2024\n,Units,Revenue,Units,Revenue",
    ] {
        let table = format!("{header}\nNorth,10,1000,12,1300");
        assert_eq!(rows("a.csv", &table), expected);
        assert_eq!(on_a_page(&table), expected);
        assert_eq!(in_markdown(&table), expected);
    }
    let of_three = "Region,2023,,,,2024,,,\n,H1,,H2,,H1,,H2,\n,U,R,U,R,U,R,U,R\nNorth,1,2,3,4,5,6,7,8";
    assert!(rows("a.csv", of_three)[0].contains("2023 H2 R: 4 | 2024 H1 U: 5"));
    let with_total = "Region,2023,,2024,,\n,A,B,A,B,Total\nNorth,1,2,3,4,10";
    assert!(rows("a.csv", with_total)[0].ends_with("2024 B: 4 | Total: 10"));
    let of_words = "<table><tr><th rowspan=2>Who<th colspan=2>Home<tr><td>Town<td>Land<tr><td>Ana<td>Graz<td>Austria";
    assert_eq!(rows("a.html", of_words), ["Who: Ana | Home Town: Graz | Home Land: Austria"]);
    let over_data = "<table><tr><th colspan=2>Name<th>City<tr><td>Ana<td>Roth<td>Graz<tr><td>Bo<td>Li<td>Ulm";
    assert_eq!(rows("a.html", over_data)[0], "Name: Ana | Name: Roth | City: Graz");
}

#[test]
fn a_second_table_gets_its_own_names_and_a_second_group_keeps_the_first() {
    let staff = "Name,Role,Office\nMaria,Finance lead,Leeds\nTom,Engineer,York\n";
    for between in ["\nSuppliers\n", "\n", "Suppliers\n"] {
        let found = rows("a.csv", format!("{staff}{between}Company,Product,Contact\nAcme,Desks,Jo Smith"));
        assert_eq!(found.last().unwrap(), "Company: Acme | Product: Desks | Contact: Jo Smith");
        let found = rows("a.csv", format!("{staff}{between}Ann,Buyer,Hull\nBo,Cook,York"));
        assert_eq!(found.last().unwrap(), "Name: Bo | Role: Cook | Office: York");
    }
    let in_groups = rows("a.csv", "Name,Role,Office\nNorth\nMaria,Lead,Leeds\n\nSouth\nAnn,Buyer,Hull\nBo,Cook,Bath");
    assert_eq!((&*in_groups[0], &*in_groups[4]), ("North", "Name: Bo | Role: Cook | Office: Bath"));
    let side_by_side =
        rows("a.csv", "Name,Role,,Company,Product\nMaria,Lead,,Acme,Desks\nTom,Cook,,Birch,Paper\nAnn,Buyer");
    assert_eq!(side_by_side[2..4], ["Name: Ann | Role: Buyer", "Company: Acme | Product: Desks"]);
    let spaced_out = rows("a.csv", "Name,Role,,City,Phone\nMaria,Lead,,Leeds,1\nTom,Cook,,York,2\nAnn,Buyer,,Hull,");
    assert_eq!(spaced_out[2], "Name: Ann | Role: Buyer | City: Hull");
    let invoice = "Customer,Acme\nDate,2024-01-03\n\nItem,Qty,Price\nDesk,2,300\n\nPayment terms,30 days\nContact,Jo";
    let expected =
        ["Customer: Acme\nDate: 2024-01-03", "Item: Desk | Qty: 2 | Price: 300", "Payment terms: 30 days\nContact: Jo"];
    assert_eq!(texts("a.csv", invoice), expected);
}

#[test]
fn a_cell_belongs_to_each_column_that_it_spans_and_an_icon_says_what_it_shows() {
    let plans = "<table><tr><th>Feature<th>Free<th>Pro<th>Team<tr><td>Support<td>None<td colspan=2>By phone\
                 <tr><td colspan=4>Security<tr><td>SSO<td><img alt=No><td><i class='fa fa-check'></i><td>\
                 <input type=checkbox checked>\
                 <tr><td colspan=3>Total<td>9</table>";
    let expected = [
        "Feature: Support | Free: None | Pro: By phone | Team: By phone",
        "Security",
        "Feature: SSO | Free: No | Pro: ✓ | Team: ☑",
        "Feature: Total | Team: 9",
    ];
    assert_eq!(rows("a.html", plans), expected);
    assert_eq!(rows("a.md", plans), expected);
}

#[test]
fn a_link_in_a_table_keeps_its_address() {
    let expected = ["row 2: Tool: Payroll | Docs: guide (https://example.com/pay)"];
    assert_eq!(passages("a.md", "|Tool|Docs|\n|-|-|\n|Payroll|[guide](https://example.com/pay)|"), expected);
    assert_eq!(
        passages("a.html", "<table><tr><th>Tool<th>Docs<tr><td>Payroll<td><a href=https://example.com/pay>guide</a>"),
        expected
    );
    assert_eq!(
        rows("a.md", "|Tool|Docs|\n|-|-|\n|Payroll|<https://example.com/pay>|"),
        ["Tool: Payroll | Docs: https://example.com/pay"]
    );
}

#[test]
fn the_manuals_remedies_settle_the_shape_of_a_csv_file() {
    assert_eq!(
        rows("a.csv", "Who,Works in,Lives in\nMaria,Finance,Leeds\nTom,Sales,York")[0],
        "Who: Maria | Works in: Finance | Lives in: Leeds"
    );
    assert_eq!(texts("a.csv", "Cat:,Tom\nMouse:,Jerry"), ["Cat: Tom\nMouse: Jerry"]);
}
