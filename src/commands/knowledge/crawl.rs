//! `synapse knowledge add --crawl`: follows a site's links, and has the server fetch each page.

use std::collections::{HashSet, VecDeque};
use std::time::Duration;

use anyhow::{Result, bail};
use futures::future::try_join_all;
use serde_json::{Value, json};
use url::Url;

use super::site::{Site, page_key};
use super::upload::{Outcome, Tally, Upload, failure};
use crate::commands::{items, text};

const PAGES_AT_ONCE: usize = 3;
/// A site with no more than these may really have shrunk to its first page.
const FEW_PAGES: usize = 3;
const MOST_REDIRECTS: usize = 10;
/// How often a page is asked for while its site says that it is busy, and how long a wait is kept to.
const TRIES: u32 = 4;
const LONGEST_WAIT: Duration = Duration::from_secs(60);

/// What a crawl has seen.
pub(super) struct Crawled {
    /// How the names of the pages in its folder start.
    pub(super) folder: String,
    /// The pages that are still on the site.
    pub(super) present: HashSet<String>,
    /// Nothing failed and no limit was reached, so a page that was not seen is gone.
    pub(super) is_whole: bool,
}

struct Crawl<'a> {
    upload: &'a Upload<'a>,
    tally: &'a mut Tally,
    site: Site,
    queue: VecDeque<Url>,
    seen: HashSet<String>,
    /// How many more pages may be queued.
    room: usize,
    outside_the_folder: usize,
    past_the_limit: usize,
    crawled: Crawled,
}

pub(super) async fn crawl(upload: &Upload<'_>, start: Url, most_pages: usize, tally: &mut Tally) -> Result<Crawled> {
    let (site, first, page) = first_page(upload, start).await?;
    let crawled = Crawled { folder: site.folder.to_string(), present: HashSet::new(), is_whole: true };
    let mut crawl = Crawl {
        upload,
        tally,
        site,
        queue: VecDeque::new(),
        seen: HashSet::from([page_key(&first)]),
        room: most_pages.saturating_sub(1),
        outside_the_folder: 0,
        past_the_limit: 0,
        crawled,
    };
    crawl.tally.expect(1);
    crawl.take(&first, Ok(page));
    crawl.run().await?;
    Ok(crawl.finish(most_pages))
}

/// The first page may redirect to another host, such as from `example.com` to `www.example.com`. That one is the site.
async fn first_page(upload: &Upload<'_>, start: Url) -> Result<(Site, Url, Value)> {
    let mut url = start.clone();
    for _ in 0..=MOST_REDIRECTS {
        url.set_fragment(None);
        let robots_txt = upload.client.call("get_robots_txt", json!({"url": url.as_str()})).await?;
        let site = Site::around(&url, text(&robots_txt["text"]).into());
        let (asked, found) = (start.join("./")?, site.folder.path());
        if asked.path() != found && asked.path().starts_with(found) {
            bail!(
                "{start} redirects to {url}, outside its folder. It may need a sign-in. If it has moved, crawl the new address."
            );
        }
        if !site.allows(&url) {
            bail!("The site's robots.txt does not let crawlers read {url}. To add that one page, leave out --crawl.");
        }
        let page = fetch(upload, &url, Some(&start)).await?.map_err(anyhow::Error::msg)?;
        if let Some(status) = page["refused"].as_u64() {
            bail!("{url} answered {status}, so nothing was crawled.");
        }
        match page["moved_to"].as_str() {
            Some(target) => url = target.parse()?,
            None => return Ok((site, url, page)),
        }
    }
    bail!("{start} redirects more than {MOST_REDIRECTS} times. It may need a sign-in.")
}

/// The inner error is this page's alone.
async fn fetch(upload: &Upload<'_>, url: &Url, origin: Option<&Url>) -> Result<Result<Value, String>> {
    let (origin, metadata) = (origin.map(Url::as_str), upload.metadata_for(url.as_str()));
    let arguments = json!({"kb": upload.base, "url": url.as_str(), "redirected_from": origin, "metadata": metadata});
    let mut tries = 0;
    loop {
        tries += 1;
        let page = match upload.client.call("crawl_page", arguments.clone()).await {
            Ok(page) => page,
            Err(error) => return failure(url.as_str(), error).map(Err),
        };
        let wait = Duration::from_secs(page["retry_after_seconds"].as_u64().unwrap_or(tries.into()));
        if !matches!(page["refused"].as_u64(), Some(429 | 503)) || tries == TRIES || wait > LONGEST_WAIT {
            return Ok(Ok(page));
        }
        tokio::time::sleep(wait).await;
    }
}

impl Crawl<'_> {
    async fn run(&mut self) -> Result<()> {
        let delay = self.site.delay();
        while !self.queue.is_empty() {
            let at_once = if delay.is_some() { 1 } else { PAGES_AT_ONCE };
            let urls: Vec<_> = self.queue.drain(..at_once.min(self.queue.len())).collect();
            tokio::time::sleep(delay.unwrap_or_default()).await;
            let pages = try_join_all(urls.iter().map(|url| fetch(self.upload, url, None))).await?;
            for (url, page) in urls.iter().zip(pages) {
                self.take(url, page);
            }
        }
        Ok(())
    }

    fn take(&mut self, url: &Url, page: Result<Value, String>) {
        let outcome = match page {
            Ok(page) => self.outcome_of(url, page),
            Err(why) => Outcome::Failed(why),
        };
        match outcome {
            Outcome::Stored { .. } | Outcome::Unchanged => _ = self.crawled.present.insert(url.to_string()),
            Outcome::Failed(_) => self.crawled.is_whole = false,
            Outcome::Skipped(_) | Outcome::NotCounted => {}
        }
        self.tally.add(url.as_str(), self.upload.knows(url.as_str()), outcome);
    }

    fn outcome_of(&mut self, url: &Url, mut page: Value) -> Outcome {
        if let Some(target) = page["moved_to"].as_str() {
            // A folder may redirect to its own index page, which would count as seen.
            if self.site.address_of(target).is_some_and(|target| target != *url && page_key(&target) == page_key(url))
                && self.seen.insert(format!("moved {}", page_key(url)))
            {
                self.seen.remove(&page_key(url));
            }
            self.follow(target);
            // That is how a site sends a visitor to its sign-in, or away during maintenance.
            if page["moved_for_good"] == false && self.upload.knows(url.as_str()) {
                return Outcome::Failed(format!(
                    "`{url}` redirects to {target} for now, and keeps its old text. If it is gone, delete its document."
                ));
            }
            return Outcome::NotCounted;
        }
        items(&page["links"]).for_each(|link| self.follow(text(link)));
        match (page["refused"].as_u64(), page["skipped"].as_str()) {
            (Some(404 | 410), _) => Outcome::Skipped("the link is broken".into()),
            (Some(401 | 403), _) if !self.upload.knows(url.as_str()) => Outcome::Skipped("it needs a sign-in".into()),
            (Some(status), _) => Outcome::Failed(format!("`{url}` was not fetched. It answered {status}.")),
            (None, Some(why)) => Outcome::Skipped(why.into()),
            (None, None) => Outcome::of(page["document"].take()),
        }
    }

    fn follow(&mut self, link: &str) {
        let Some(url) = self.site.address_of(link).filter(|url| self.seen.insert(page_key(url))) else { return };
        if !self.site.includes(&url) {
            self.outside_the_folder += 1;
        } else if !self.site.allows(&url) {
            self.tally.expect(1);
            self.tally.add(url.as_str(), false, Outcome::Skipped("robots.txt does not allow it".into()));
        } else if self.room == 0 {
            self.past_the_limit += 1;
        } else {
            self.room -= 1;
            self.tally.expect(1);
            self.queue.push_back(url);
        }
    }

    fn finish(mut self, most_pages: usize) -> Crawled {
        if self.outside_the_folder > 0 {
            let (count, folder) = (self.outside_the_folder, &self.site.folder);
            self.tally.say(&format!(
                "Links to pages outside {folder} were not followed ({count}). Start higher up for those."
            ));
        }
        if self.past_the_limit > 0 {
            self.crawled.is_whole = false;
            let count = self.past_the_limit;
            self.tally
                .say(&format!("It stopped at {most_pages} pages, with at least {count} left. Raise --max-pages."));
        }
        let known = self.upload.known_names().filter(|name| name.starts_with(&self.crawled.folder)).count();
        if self.crawled.is_whole && self.crawled.present.len() <= 1 && known > FEW_PAGES {
            self.crawled.is_whole = false;
            self.tally.say(&format!(
                "The first page leads to none of the {known} that the base has. The site may be down, so none is removed."
            ));
        }
        self.crawled
    }
}
