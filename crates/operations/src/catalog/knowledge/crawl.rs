//! What a crawler asks of the server. The crawler only says which page is next, and the server fetches it.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use synapse_accounts::Role;
use synapse_base::json::Object;
use synapse_base::limits::DOWNLOAD_REDIRECTS;
use synapse_base::words::prefix;
use synapse_base::{Code, Result};
use synapse_documents::Links;
use synapse_tools::downloads::{Answer, Download};
use url::Url;

use super::bases::find_base;
use super::documents::DocumentResult;
use super::web::{self, FetchRecord, WebDocument};
use crate::pipeline::{Effect, Operation, OperationContext, define};

/// RFC 9309 asks a crawler to read at least 500 KiB.
const ROBOTS_CHARS: usize = 512 * 1024;
/// What has one of these types is no document, and is not downloaded.
const SKIPPED_TYPES: &[&str] = &[
    "image/",
    "video/",
    "audio/",
    "font/",
    "text/css",
    "text/javascript",
    "application/javascript",
    "application/zip",
    "application/gzip",
    "application/rss",
    "application/atom",
];

pub static CRAWL_PAGE: Operation<CrawlPage, CrawledPage> = define(
    "crawl_page",
    Role::Builder,
    Effect::Replaces,
    "Fetch one page for a crawler, take it in, and give its links. It follows no redirect.",
)
.needing_knowledge()
.not_over_mcp()
.calls(&crawl_page);

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct CrawlPage {
    /// The base's id or exact name.
    pub kb: String,
    /// It is also the document's name.
    pub url: String,
    /// The address that redirected to it. A sign-in page is then refused.
    pub redirected_from: Option<String>,
    #[serde(default)]
    pub metadata: Object,
}

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct CrawledPage {
    /// What the base now has of it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub document: Option<DocumentResult>,
    /// Where it links to, on its own host.
    pub links: BTreeSet<String>,
    /// Where it redirects to. That is not fetched.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub moved_to: Option<String>,
    pub moved_for_good: bool,
    /// The HTTP status with which the site refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refused: Option<u16>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry_after_seconds: Option<u64>,
    /// Why it was not added.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skipped: Option<String>,
}

async fn crawl_page(context: OperationContext, arguments: CrawlPage) -> Result<CrawledPage> {
    let base = find_base(&context, &arguments.kb).await?;
    let url = web::parse_url(&arguments.url)?;
    let origin = arguments.redirected_from.as_deref().map(web::parse_url).transpose()?;
    let origin = origin.filter(|origin| web::is_another_page(origin, &url));
    let target = WebDocument { context: &context, base: &base, name: url.as_str(), metadata: &arguments.metadata };
    // A stored copy serves only if its links were kept. After a redirect, the page must be checked for a sign-in.
    let stored = target.stored_copy(&url).await?.filter(|stored| stored.record.links.is_some() && origin.is_none());
    let mut page = CrawledPage::default();
    match web::download(&context, &url, stored.as_ref()).await? {
        Answer::Found(download) => return add_download(&target, &url, origin, download).await,
        Answer::NotModified => {
            if let Some(stored) = stored {
                page.document = Some(DocumentResult::unchanged(stored.document));
                page.links = stored.record.links.unwrap_or_default();
            }
        }
        Answer::Moved { target, for_good } => {
            page.moved_to = Some(target.into());
            page.moved_for_good = for_good;
        }
        Answer::Refused { status, retry_after } => {
            page.refused = Some(status.as_u16());
            page.retry_after_seconds = retry_after.map(|wait| wait.as_secs());
        }
    }
    Ok(page)
}

/// `origin` is the other page that redirected to `url`, if one did.
async fn add_download(
    target: &WebDocument<'_>,
    url: &Url,
    origin: Option<Url>,
    download: Download,
) -> Result<CrawledPage> {
    let mut page = CrawledPage::default();
    let content_type = download.content_type().to_lowercase();
    if SKIPPED_TYPES.iter().any(|skipped| content_type.starts_with(skipped)) {
        page.skipped = Some("it is no document".into());
        return Ok(page);
    }
    let mut record = FetchRecord::new(url, download.validators());
    let mut robots_rules = download.robots_tag();
    let is_a_page = web::is_a_page(&download);
    let content = web::content_of(url, download).await?;
    if is_a_page {
        let links = target.context.services.knowledge.links_in(target.context.workspace_id(), &content).await?;
        if let Some(origin) = origin
            && links.asks_for_a_password
        {
            return Err(web::leads_to_a_sign_in(&origin));
        }
        robots_rules = format!("{robots_rules},{}", links.robots);
        if !has_rule(&robots_rules, "nofollow") {
            page.links = links_on_the_same_host(url, &links);
        }
    }
    if has_rule(&robots_rules, "noindex") {
        page.skipped = Some("it asks not to be indexed".into());
        return Ok(page);
    }
    record.links = Some(page.links.clone());
    match target.save(content, record).await {
        Ok(document) => page.document = Some(document),
        // A menu, or a page that a script fills in, still leads to the other pages.
        Err(error) if is_a_page && error.code == Code::UnreadableDocument => {
            page.skipped = Some("it has no text of its own".into());
        }
        Err(error) => return Err(error),
    }
    Ok(page)
}

/// The rule `none` stands for all the others. In `max-image-preview: none` it is only a value.
fn has_rule(robots_rules: &str, rule: &str) -> bool {
    let rules = robots_rules.to_lowercase().replace("max-image-preview: none", "");
    rules.split([',', ' ']).any(|word| word == rule || word == "none")
}

fn links_on_the_same_host(url: &Url, links: &Links) -> BTreeSet<String> {
    let base = links.base.as_ref().and_then(|base| url.join(base).ok()).unwrap_or_else(|| url.clone());
    let mut found = BTreeSet::new();
    for written in &links.targets {
        if let Ok(mut target) = base.join(written)
            && target.host() == url.host()
        {
            target.set_fragment(None);
            found.insert(target.into());
        }
    }
    found
}

pub static GET_ROBOTS_TXT: Operation<GetRobotsTxt, RobotsTxt> =
    define("get_robots_txt", Role::Builder, Effect::Reads, "Fetch a site's robots.txt for a crawler.")
        .needing_knowledge()
        .not_over_mcp()
        .calls(&get_robots_txt);

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct GetRobotsTxt {
    /// Any address on the site.
    pub url: String,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct RobotsTxt {
    /// It is empty if the site has none.
    pub text: String,
}

/// As RFC 9309 says, a 4xx status allows everything, and a site that cannot answer allows nothing.
async fn get_robots_txt(context: OperationContext, arguments: GetRobotsTxt) -> Result<RobotsTxt> {
    let mut first = web::parse_url(&arguments.url)?;
    first.set_path("/robots.txt");
    first.set_query(None);
    let mut url = first.clone();
    for _ in 0..=DOWNLOAD_REDIRECTS {
        match web::download(&context, &url, None).await? {
            Answer::Moved { target, .. } => url = target,
            Answer::Found(download) => {
                let bytes = download.bytes().await.map_err(|why| web::not_fetched(&url, why))?;
                return Ok(RobotsTxt { text: prefix(&String::from_utf8_lossy(&bytes), ROBOTS_CHARS).into() });
            }
            Answer::Refused { status, .. } if status.is_server_error() || status.as_u16() == 429 => {
                let why = format!("It answered {status}, so the site is not crawled. Try again later.");
                return Err(web::not_fetched(&url, why));
            }
            Answer::Refused { .. } | Answer::NotModified => return Ok(RobotsTxt { text: String::new() }),
        }
    }
    Err(web::too_many_redirects(&first))
}
