//! Has the server fetch one page of a crawl and add it to the base. A busy site is asked again.

use std::time::Duration;

use anyhow::Result;
use synapse_operations::catalog::knowledge::{CRAWL_PAGE, CrawlPage, CrawledPage};
use synapse_tasks::Retryable;
use url::Url;

use super::upload::{Uploader, failure_message};
use crate::client::Client;

/// There is one retry after each of these pauses. A site can ask for another pause with `Retry-After`.
const PAUSES: [Duration; 3] = [Duration::from_secs(1), Duration::from_secs(2), Duration::from_secs(3)];
/// If a site asks for a longer pause, the page is not retried.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

pub(super) enum Fetched {
    /// The site answered, which may be with a redirect or a refusal.
    Page(Box<CrawledPage>),
    /// This holds a message that is only about this page, so the crawl can continue.
    Failed(String),
}

/// Why one try did not give a page.
enum TryError {
    SiteIsBusy(Box<CrawledPage>),
    CallFailed(anyhow::Error),
}

pub(super) async fn fetch(uploader: &Uploader<'_>, url: &Url, redirected_from: Option<&Url>) -> Result<Fetched> {
    let arguments = CrawlPage {
        kb: uploader.base.to_string(),
        url: url.to_string(),
        redirected_from: redirected_from.map(Url::to_string),
        metadata: uploader.metadata_for(url.as_str()),
    };
    let attempt = || try_once(uploader.client, arguments.clone());
    match attempt.retry(PAUSES.into_iter()).adjust(pause_after).await {
        Ok(page) | Err(TryError::SiteIsBusy(page)) => Ok(Fetched::Page(page)),
        Err(TryError::CallFailed(error)) => Ok(Fetched::Failed(failure_message(url.as_str(), error)?)),
    }
}

async fn try_once(client: &Client, arguments: CrawlPage) -> Result<Box<CrawledPage>, TryError> {
    let page = Box::new(client.call(&CRAWL_PAGE, arguments).await.map_err(TryError::CallFailed)?);
    match page.refused {
        Some(429 | 503) => Err(TryError::SiteIsBusy(page)),
        _ => Ok(page),
    }
}

/// Returns how long to wait before the next try, or `None` to stop. `planned` is `None` after the last try.
fn pause_after(error: &TryError, planned: Option<Duration>) -> Option<Duration> {
    let TryError::SiteIsBusy(page) = error else {
        return None;
    };
    let planned = planned?;
    let pause = page.retry_after_seconds.map_or(planned, Duration::from_secs);
    if pause <= LONGEST_PAUSE { Some(pause) } else { None }
}
