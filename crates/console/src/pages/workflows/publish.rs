//! What making a version live would change, and the button that does it.

use axum::response::Response;
use maud::{Markup, html};
use synapse_base::Result;
use synapse_base::json::Object;
use synapse_operations::catalog::workflows::{PUBLISH_ORCHESTRATION, WorkflowDefinition};

use super::replay;
use crate::page::Page;
use crate::{changes, ui};

/// With no `version` in the address, the page is about the draft.
pub(crate) async fn show(page: Page) -> Result<Response> {
    let candidate = super::read(&page, page.number_in_query("version")).await?;
    let title = title(&candidate);
    let breadcrumb = ui::breadcrumb(&super::path_of(&candidate), &candidate.name);
    let live = match candidate.live_version {
        Some(version) if version == candidate.version => {
            let body = html! { (breadcrumb) (ui::heading(&title)) p.lead { "There is nothing to publish." } };
            return Ok(page.render(&title, body));
        }
        Some(version) => Some(super::read(&page, Some(version)).await?),
        None => None,
    };
    let before = live.as_ref().map(WorkflowDefinition::document);
    let body = html! {
        (breadcrumb)
        (ui::heading(&title))
        p.lead { (consequence(&candidate)) }
        (changes::between(before.as_ref(), &candidate.document()))
        (replay::card(&page, &candidate.id, candidate.version).await?)
        (decision(&page, &candidate).await)
    };
    Ok(page.render(&title, body))
}

fn title(candidate: &WorkflowDefinition) -> String {
    let version = candidate.version;
    match candidate.live_version {
        Some(live) if live == version => format!("Version {version} is live"),
        Some(live) if live > version => format!("Go back to version {version}"),
        _ => format!("Publish version {version}"),
    }
}

fn consequence(candidate: &WorkflowDefinition) -> String {
    match candidate.live_version {
        Some(live) => format!("New runs will take it in place of version {live}. Runs under way keep their version."),
        None => "No version is live yet, so nothing runs this workflow until it is published.".into(),
    }
}

/// Publishing is tried and undone, so that a refusal or a warning shows before the button is pressed.
async fn decision(page: &Page, candidate: &WorkflowDefinition) -> Markup {
    if !page.may(&PUBLISH_ORCHESTRATION) {
        return html! {};
    }
    let arguments = Object::from_iter([
        ("orchestration_id".into(), candidate.id.as_str().into()),
        ("version".into(), candidate.version.into()),
    ]);
    let tried = page.operations.dry_run(&page.context, PUBLISH_ORCHESTRATION.name, arguments).await;
    let form = || {
        let form = page.form(&PUBLISH_ORCHESTRATION).given("orchestration_id", candidate.id.as_str());
        form.then(&super::path_of(candidate)).quietly()
    };
    let publish = form().given("version", candidate.version).done("Published");
    let discard = form().given("discard_draft", true).asking("Discard the draft?");
    let can_be_discarded = candidate.draft_version == Some(candidate.version) && candidate.live_version.is_some();
    html! {
        @match &tried {
            Ok(preview) => (ui::warnings(&preview.warnings())),
            Err(refusal) => p.notice.error { (ui::refusal(refusal)) },
        }
        .buttons {
            @if tried.is_ok() { (publish.button("Publish", "primary")) }
            @if can_be_discarded { (discard.button("Discard the draft", "danger")) }
        }
    }
}
