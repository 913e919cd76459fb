//! What each version of a workflow changed.

use maud::html;
use serde_json::{Value, json};

use super::workflows;
use crate::changes;
use crate::page::{Page, Shown};
use crate::ui::{self, text};

pub(crate) async fn compare(page: Page) -> Shown {
    let workflow = workflows::read(&page).await?;
    let (versions, more) = page.list("list_versions", json!({"orchestration_id": page.id}), "items").await?;
    let asked = |name| page.query(name).and_then(|version| version.parse::<u64>().ok());
    let version = asked("version").or(versions.first().and_then(|newest| newest["version"].as_u64())).unwrap_or(1);
    let since = asked("since").unwrap_or(version.saturating_sub(1));
    let read = |version| page.call("get_orchestration", json!({"orchestration_id": page.id, "version": version}));
    let (before, after) = (if since > 0 { read(since).await? } else { Value::Null }, read(version).await?);
    let body = html! {
        (workflows::top(&page, &workflow))
        form.filters {
            (ui::control("From version", "since").value(&since.into()).input("number"))
            (ui::control("To version", "version").value(&version.into()).input("number"))
            button { "Compare" }
        }
        (changes::shown(&before, &after))
        section.card { h2 { "All versions" } ul.rows { @for one in &versions {
            li { a.main href={ "?version=" (one["version"]) } { "Version " (one["version"]) } span.quiet { (text(&one["saved_by"])) ", " (ui::time(&one["saved_at"])) } }
        } } }
        (more)
    };
    page.show(text(&workflow["name"]), body)
}
