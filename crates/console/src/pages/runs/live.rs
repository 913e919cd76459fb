//! What keeps the page of a run up to date: an event for each commit, and words as a model writes them.

use std::convert::Infallible;

use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use maud::{Markup, html};
use synapse_base::Result;
use synapse_base::ids::RunId;
use synapse_http::token_stream;
use synapse_operations::FollowFrom;
use synapse_operations::catalog::runs::{RunStatus, RunSummary};

use crate::page::Page;
use crate::ui;

/// Makes the script load the page again whenever the run moves, or now and then while it waits.
pub(crate) fn updates(run: &RunSummary) -> Markup {
    match run.status {
        RunStatus::Running => html! { span hidden data-follow={ (ui::path("runs", &run.run_id)) "/events" } {} },
        RunStatus::Queued | RunStatus::Paused => ui::polled(),
        RunStatus::Completed | RunStatus::Failed | RunStatus::Cancelled => html! {},
    }
}

/// Sends an event for each of the run's commits. They say nothing, because the script loads the page again.
pub(crate) async fn events(page: Page) -> Result<Response> {
    let following = page.operations.follow(&page.context, &RunId::new(&page.id), FollowFrom::Now).await?;
    let events = futures::stream::unfold(Some(following), async |following| {
        let mut following = following?;
        let Ok(Some(news)) = following.next().await else { return None };
        let still_following = if news.settled.is_some() { None } else { Some(following) };
        Some((Ok::<_, Infallible>(Event::default().data("moved")), still_following))
    });
    Ok(Sse::new(events).keep_alive(KeepAlive::default()).into_response())
}

/// The place where the words of a run that is at work appear. Its id keeps it whole when the page is loaded again.
pub(crate) fn words(run: &RunSummary) -> Markup {
    html! {
        @if run.status == RunStatus::Running {
            live-words
                id={ "words-" (run.run_id) }
                data-from={ (ui::path("runs", &run.run_id)) "/tokens" }
                data-names-steps[run.session_id.is_none()] {}
        }
    }
}

pub(crate) async fn tokens(page: Page) -> Result<Response> {
    token_stream(&page.operations, &page.context, &RunId::new(&page.id)).await
}
