//! What the pages of a workflow's, an agent's and a tool's versions share.

use maud::{Markup, html};
use synapse_base::json::Object;
use synapse_operations::catalog::versions::VersionSummary;

use crate::forms::Form;
use crate::page::{Listing, Page};
use crate::{changes, ui};

/// Each version links to the same page, about that version.
pub(crate) fn card(versions: &Listing<VersionSummary>) -> Markup {
    html! {
        section.card {
            h2 { "All versions" }
            ul.rows {
                @for version in &versions.items { (row(version)) }
            }
        }
        (versions.next_link)
    }
}

fn row(saved: &VersionSummary) -> Markup {
    html! {
        li {
            a.main href={ "?version=" (saved.version) } { "Version " (saved.version) }
            @if saved.live { (ui::badge("live")) }
            @if saved.draft { (ui::badge("draft")) }
            span.quiet {
                @if let Some(author) = &saved.saved_by { (author) ", " }
                @if let Some(time) = saved.saved_at { (ui::time(time)) }
            }
        }
    }
}

/// Returns the version of an agent or a tool that the address names, or else the one before `current`.
pub(crate) fn earlier(page: &Page, current: u32) -> Option<u32> {
    let version = page.number_in_query("version").unwrap_or(current - 1);
    (version != 0 && version != current).then_some(version)
}

/// Shows what going back to `version` would change. `revert` names the agent or the tool.
pub(crate) fn way_back(revert: Form<'_>, version: u32, current: &Object, earlier: &Object) -> Markup {
    let revert = revert.given("version", version).done("Saved");
    html! {
        section.card {
            h2 { "Back to version " (version) }
            (changes::of_fields("What would change", current, earlier))
            (revert.button(&format!("Go back to version {version}"), "primary"))
        }
    }
}
