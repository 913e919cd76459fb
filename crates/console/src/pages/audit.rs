//! The audit log, as a page and as a file.

use maud::html;
use serde_json::{Value, json};

use super::settings;
use crate::page::{Page, Shown};
use crate::ui::{self, control, text};

const FILTERS: [&str; 5] = ["actor", "action", "via", "from", "to"];
const DOORS: [(&str, &str); 6] = [
    ("", "Any"),
    ("mcp", "MCP"),
    ("rest", "REST"),
    ("console", "Console"),
    ("cli", "Command line"),
    ("server", "The server itself"),
];

fn filter(page: &Page) -> Value {
    let mut given: Value = FILTERS.into_iter().map(|name| (name, page.query(name))).collect();
    // As the page words it, or as the API does.
    given["action"] = page.query("action").map(|action| action.trim().to_lowercase().replace(' ', "_")).into();
    given
}

fn name_of(target: &Value) -> &str {
    target["name"].as_str().unwrap_or(text(&target["id"]))
}

/// The name matters beside the address: for an answer by a link, it says that someone else gave it.
fn who(actor: &Value) -> String {
    let name = text(&actor["name"]);
    actor["email"].as_str().map_or_else(|| name.into(), |email| format!("{name}, {email}"))
}

pub(crate) async fn list(page: Page) -> Shown {
    let (entries, more) = page.list("list_audit_log", filter(&page), "items").await?;
    let of = |label, name| control(label, name).value(&page.query(name).into());
    let body = html! {
        form.filters {
            (of("Who", "actor").line()) (of("What", "action").example("Answer run").line()) (of("Through", "via").select(DOORS))
            (of("From", "from").input("date")) (of("To", "to").input("date"))
            button { "Filter" }
            button formaction="/settings/audit/export" { "Export as CSV" }
        }
        .entries { @for entry in &entries { details.entry {
            @let target = &entry["metadata"]["target"];
            summary {
                strong { (ui::in_words(text(&entry["action"]))) } span { (ui::exact(name_of(target))) @if let Some(workspace) = target["workspace"].as_str() { " in " (workspace) } }
                @if let Some(approved) = target["approved"].as_bool() { (ui::badge(if approved { "approved" } else { "declined" })) }
                span.end.quiet { (who(&entry["actor"])) " by " (text(&entry["metadata"]["via"])) ", " (ui::time(&entry["at"])) }
            }
            (ui::value(target))
        } } }
        @if entries.is_empty() { (ui::empty("Nothing fits", html! { "Each build, delete, answer and change of settings shows here." })) }
        (more)
    };
    settings::show(&page, "Audit log", body).await
}

/// A spreadsheet would take a cell that starts with one of these for a formula.
fn line<const N: usize>(cells: [&str; N]) -> Vec<u8> {
    let as_text =
        |cell: &str| format!("{}{cell}", if cell.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" });
    let mut writer = csv::WriterBuilder::new().quote_style(csv::QuoteStyle::Always).from_writer(Vec::new());
    writer.write_record(cells.map(as_text)).expect("it writes to memory");
    writer.into_inner().expect("it writes to memory")
}

pub(crate) async fn export(page: Page) -> Shown {
    let entry = |entry: &Value| {
        let (actor, metadata) = (&entry["actor"], &entry["metadata"]);
        let [at, name, email, id, key, action, via] = [
            &entry["at"],
            &actor["name"],
            &actor["email"],
            &actor["id"],
            &actor["key_id"],
            &entry["action"],
            &metadata["via"],
        ]
        .map(text);
        line([at, name, email, id, key, action, via, name_of(&metadata["target"]), &metadata["target"].to_string()])
    };
    // The mark tells a spreadsheet that it is UTF-8.
    let titles =
        ["\u{feff}".into(), line(["at", "actor", "email", "actor_id", "key_id", "action", "via", "target", "details"])]
            .concat();
    let mut arguments = filter(&page);
    arguments["limit"] = json!(200);
    page.download(("list_audit_log", arguments), ("audit.csv", "text/csv; charset=utf-8"), titles, entry).await
}
