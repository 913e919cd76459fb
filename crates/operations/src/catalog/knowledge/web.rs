//! Taking in documents from the web. The server fetches each through the guard; a crawler only says which.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use synapse_base::json::Object;
use synapse_base::secret::sha256_hex;
use synapse_base::words::{prefix, quote};
use synapse_base::{Code, Error, Result, refuse};
use synapse_knowledge::documents::{self, Document};
use synapse_knowledge::{Base, Content, NewDocument, Source};
use synapse_tools::downloads::{Answer, Download, Validators};
use url::Url;

use super::Kb;
use super::documents::{Shown, save};
use crate::operation::Call;

const MOST_REDIRECTS: usize = 10;
/// RFC 9309 asks a crawler to read at least 500 KiB.
const ROBOTS_CHARS: usize = 512 * 1024;
/// A crawler does not download what has one of these types.
const NO_DOCUMENTS: &[&str] = &[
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

/// What is kept beside a fetched document, so that one that has not changed need not be downloaded again.
#[derive(Serialize, Deserialize)]
struct Fetched {
    /// The address itself may hold a token.
    url_digest: String,
    validators: Validators,
    /// `None` if it was not fetched by a crawler.
    links: Option<BTreeSet<String>>,
}

/// One document to fetch.
struct Request<'a> {
    call: &'a Call,
    base: &'a Base,
    name: &'a str,
    metadata: &'a Object,
}

impl Request<'_> {
    /// The stored document, if it is all that a new download of the same bytes from `url` would give.
    async fn stored(&self, url: &Url) -> Result<Option<(Document, Fetched)>> {
        let stored = documents::fetched(self.call.store(), self.call.workspace(), self.base, self.name).await?;
        Ok(stored.filter(|(document, fetched): &(Document, Fetched)| {
            fetched.url_digest == sha256_hex(url.as_str()) && document.would_be_the_same_with(self.metadata)
        }))
    }

    async fn store(
        &self,
        url: &Url,
        content: Content,
        validators: Validators,
        links: Option<BTreeSet<String>>,
    ) -> Result<Shown> {
        let new = NewDocument { name: self.name.into(), content, metadata: self.metadata.clone(), source: Source::Web };
        let fetched = Fetched { url_digest: sha256_hex(url.as_str()), validators, links };
        let prepared = self.call.engine.knowledge.prepare(self.call.workspace(), self.base, new).await?;
        save(self.call, self.base.clone(), prepared.fetched_as(&fetched)).await
    }
}

pub(crate) fn parse(url: &str) -> Result<Url> {
    let Ok(mut parsed) = Url::parse(url.trim()) else {
        refuse!(InvalidArguments, "`url` must be a whole address, such as https://example.com/handbook.");
    };
    parsed.set_fragment(None);
    Ok(parsed)
}

fn not_fetched(url: &Url, why: impl std::fmt::Display) -> Error {
    let mut shown = url.clone();
    _ = shown.set_password(None);
    Error::new(Code::UnreadableDocument, format!("{} was not fetched. {why}", quote(shown.as_str())))
}

fn too_many_redirects(url: &Url) -> Error {
    not_fetched(url, format!("It redirects more than {MOST_REDIRECTS} times. It may need a sign-in."))
}

fn leads_to_a_sign_in(url: &Url) -> Error {
    not_fetched(url, "It redirects to a page that asks for a password. Save the page as a file, and add that.")
}

/// Whether a redirect led to another page, and not just to another spelling of the address.
fn is_elsewhere(first: &Url, last: &Url) -> bool {
    first.path().trim_end_matches('/') != last.path().trim_end_matches('/')
}

fn is_a_page(content_type: &str) -> bool {
    content_type.starts_with("text/html") || content_type.starts_with("application/xhtml")
}

async fn download(call: &Call, url: &Url, known: &Validators) -> Result<Answer> {
    call.engine.tools.download(&call.caller.workspace, url, known).await.map_err(|why| not_fetched(url, why))
}

async fn content_of(url: &Url, download: Download) -> Result<Content> {
    let content_type = download.content_type();
    let bytes = download.bytes().await.map_err(|why| not_fetched(url, why))?;
    Ok(Content::Fetched { url: url.to_string(), content_type, bytes })
}

/// For `add_document`. With no `name`, the address is the name.
pub(super) async fn add(call: &Call, base: &Base, url: &str, name: Option<&str>, metadata: &Object) -> Result<Shown> {
    let first = parse(url)?;
    let request = Request { call, base, name: name.unwrap_or(first.as_str()), metadata };
    let mut url = first.clone();
    for _ in 0..=MOST_REDIRECTS {
        let stored = request.stored(&url).await?;
        let known = stored.as_ref().map(|(_, fetched)| fetched.validators.clone()).unwrap_or_default();
        match (download(call, &url, &known).await?, stored) {
            (Answer::Moved { target, .. }, _) => url = target,
            (Answer::NotModified, Some((document, _))) => return Ok(Shown::unchanged(document)),
            (Answer::NotModified, None) => return Err(not_fetched(&url, "It answered 304 Not Modified.")),
            (Answer::Refused { status, .. }, _) => return Err(not_fetched(&url, format!("It answered {status}."))),
            (Answer::Found(download), _) => {
                let validators = download.validators();
                let is_a_page = is_a_page(&download.content_type().to_lowercase());
                let content = content_of(&url, download).await?;
                if is_a_page
                    && is_elsewhere(&first, &url)
                    && call.engine.knowledge.links_in(&content).await?.asks_for_a_password
                {
                    return Err(leads_to_a_sign_in(&first));
                }
                return request.store(&url, content, validators, None).await;
            }
        }
    }
    Err(too_many_redirects(&first))
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct CrawlPage {
    #[serde(flatten)]
    kb: Kb,
    /// It is also the document's name.
    url: String,
    /// The address that redirected to it. A sign-in page is then refused.
    redirected_from: Option<String>,
    #[serde(default)]
    metadata: Object,
}

#[derive(Default, Serialize, JsonSchema)]
pub(crate) struct CrawledPage {
    /// What the base now has of it.
    #[serde(skip_serializing_if = "Option::is_none")]
    document: Option<Shown>,
    /// Where it links to, on its own host.
    links: BTreeSet<String>,
    /// Where it redirects to. That is not fetched.
    #[serde(skip_serializing_if = "Option::is_none")]
    moved_to: Option<String>,
    moved_for_good: bool,
    /// The HTTP status with which the site refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    refused: Option<u16>,
    #[serde(skip_serializing_if = "Option::is_none")]
    retry_after_seconds: Option<u64>,
    /// Why it is no document to take in.
    #[serde(skip_serializing_if = "Option::is_none")]
    skipped: Option<String>,
}

pub(crate) async fn crawl_page(
    call: Call,
    CrawlPage { kb, url, redirected_from, metadata }: CrawlPage,
) -> Result<CrawledPage> {
    let base = kb.get(&call).await?;
    let url = parse(&url)?;
    let request = Request { call: &call, base: &base, name: url.as_str(), metadata: &metadata };
    let origin = redirected_from.as_deref().map(parse).transpose()?.filter(|origin| is_elsewhere(origin, &url));
    let stored = request.stored(&url).await?.filter(|(_, fetched)| fetched.links.is_some() && origin.is_none());
    let known = stored.as_ref().map(|(_, fetched)| fetched.validators.clone()).unwrap_or_default();
    let mut page = CrawledPage::default();
    match download(&call, &url, &known).await? {
        Answer::Found(download) => return take_in(&request, &url, origin, download).await,
        Answer::NotModified => {
            if let Some((document, fetched)) = stored {
                page.document = Some(Shown::unchanged(document));
                page.links = fetched.links.unwrap_or_default();
            }
        }
        Answer::Moved { target, for_good } => (page.moved_to, page.moved_for_good) = (Some(target.into()), for_good),
        Answer::Refused { status, retry_after } => {
            page.refused = Some(status.as_u16());
            page.retry_after_seconds = retry_after.map(|wait| wait.as_secs());
        }
    }
    Ok(page)
}

async fn take_in(request: &Request<'_>, url: &Url, origin: Option<Url>, download: Download) -> Result<CrawledPage> {
    let mut page = CrawledPage::default();
    let content_type = download.content_type().to_lowercase();
    if NO_DOCUMENTS.iter().any(|kind| content_type.starts_with(kind)) {
        page.skipped = Some("it is no document".into());
        return Ok(page);
    }
    let validators = download.validators();
    let mut robots = download.robots_tag();
    let content = content_of(url, download).await?;
    let is_a_page = is_a_page(&content_type);
    if is_a_page {
        let links = request.call.engine.knowledge.links_in(&content).await?;
        if let Some(origin) = origin.filter(|_| links.asks_for_a_password) {
            return Err(leads_to_a_sign_in(&origin));
        }
        let base = links.base.and_then(|base| url.join(&base).ok()).unwrap_or_else(|| url.clone());
        let targets = links.targets.iter().filter_map(|target| base.join(target).ok());
        page.links = targets.filter(|target| target.host() == url.host()).map(without_fragment).collect();
        robots = format!("{robots},{}", links.robots);
    }
    let asks = |wish: &str| {
        robots.split([',', ' ']).any(|word| word.eq_ignore_ascii_case(wish) || word.eq_ignore_ascii_case("none"))
    };
    if asks("nofollow") {
        page.links.clear();
    }
    if asks("noindex") {
        page.skipped = Some("it asks not to be indexed".into());
        return Ok(page);
    }
    match request.store(url, content, validators, Some(page.links.clone())).await {
        Ok(document) => page.document = Some(document),
        // A menu, or a page that a script fills in, still leads to the others.
        Err(error) if is_a_page && error.code == Code::UnreadableDocument => {
            page.skipped = Some("it has no text of its own".into());
        }
        Err(error) => return Err(error),
    }
    Ok(page)
}

fn without_fragment(mut url: Url) -> String {
    url.set_fragment(None);
    url.into()
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Site {
    /// Any address on the site.
    url: String,
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct RobotsTxt {
    /// Empty if the site has none.
    text: String,
}

/// As RFC 9309 says: a 4xx allows everything, and a site that cannot answer allows nothing.
pub(crate) async fn robots_txt(call: Call, Site { url }: Site) -> Result<RobotsTxt> {
    let mut first = parse(&url)?;
    first.set_path("/robots.txt");
    first.set_query(None);
    let mut url = first.clone();
    for _ in 0..=MOST_REDIRECTS {
        match download(&call, &url, &Validators::default()).await? {
            Answer::Moved { target, .. } => url = target,
            Answer::Found(download) => {
                let bytes = download.bytes().await.map_err(|why| not_fetched(&url, why))?;
                return Ok(RobotsTxt { text: prefix(&String::from_utf8_lossy(&bytes), ROBOTS_CHARS).into() });
            }
            Answer::Refused { status, .. } if status.is_server_error() || status.as_u16() == 429 => {
                return Err(not_fetched(
                    &url,
                    format!("It answered {status}, so the site is not crawled. Try again later."),
                ));
            }
            Answer::Refused { .. } | Answer::NotModified => return Ok(RobotsTxt { text: String::new() }),
        }
    }
    Err(too_many_redirects(&first))
}
