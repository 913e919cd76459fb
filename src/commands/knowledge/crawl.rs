//! `synapse knowledge add --crawl`: follows a site's links, and has the server fetch each page.

use std::collections::{HashSet, VecDeque};

use anyhow::{Result, bail, ensure};
use futures::future::try_join_all;
use synapse_base::limits::DOWNLOAD_REDIRECTS;
use synapse_operations::catalog::knowledge::{CrawledPage, GET_ROBOTS_TXT, GetRobotsTxt};
use url::Url;

use super::fetch::{Fetched, fetch};
use super::site::{Site, page_key};
use super::tally::{Outcome, Tally};
use super::upload::Uploader;

const PAGES_AT_ONCE: usize = 3;
/// A site that had no more pages than this may really have shrunk to its first page.
const FEW_PAGES: usize = 3;

/// What a crawl has seen.
pub(super) struct Crawled {
    /// The address of the crawled folder. The name of each page in it starts with this.
    folder: String,
    /// The pages that are still on the site.
    pub(super) present: HashSet<String>,
    /// Nothing failed and no limit was reached, so a page that was not seen is gone.
    pub(super) is_complete: bool,
}

impl Crawled {
    /// Whether a document of this name is in the crawled folder.
    pub(super) fn covers(&self, name: &str) -> bool {
        name.starts_with(&self.folder)
    }
}

pub(super) async fn crawl(
    uploader: &Uploader<'_>,
    start: Url,
    most_pages: usize,
    tally: &mut Tally,
) -> Result<Crawled> {
    let FirstPage { site, url, page } = FirstPage::find(uploader, &start).await?;
    tally.expect(1);
    let mut crawler = Crawler {
        uploader,
        tally,
        crawled: Crawled { folder: site.folder.to_string(), present: HashSet::new(), is_complete: true },
        site,
        most_pages,
        queue: VecDeque::new(),
        pages_queued: 1,
        seen: HashSet::from([page_key(&url)]),
        redirected_to_own_index: HashSet::new(),
        links_outside_the_folder: 0,
        links_past_the_limit: 0,
    };
    crawler.record(&url, Fetched::Page(page));
    crawler.fetch_queued_pages().await?;
    Ok(crawler.finish())
}

struct FirstPage {
    site: Site,
    url: Url,
    page: Box<CrawledPage>,
}

impl FirstPage {
    /// The start may redirect to another host, as from `example.com` to `www.example.com`. That host is then the site.
    async fn find(uploader: &Uploader<'_>, start: &Url) -> Result<Self> {
        let mut url = start.clone();
        for _ in 0..=DOWNLOAD_REDIRECTS {
            url.set_fragment(None);
            let robots_txt = uploader.client.call(&GET_ROBOTS_TXT, GetRobotsTxt { url: url.to_string() }).await?;
            let site = Site::around(&url, robots_txt.text);
            ensure_may_start(&site, &url, start)?;
            let page = match fetch(uploader, &url, Some(start)).await? {
                Fetched::Page(page) => page,
                Fetched::Failed(why) => bail!(why),
            };
            if let Some(status) = page.refused {
                bail!("{url} answered {status}, so nothing was crawled.");
            }
            match &page.moved_to {
                Some(target) => url = target.parse()?,
                None => return Ok(Self { site, url, page }),
            }
        }
        bail!("{start} redirects more than {DOWNLOAD_REDIRECTS} times. It may need a sign-in.")
    }
}

/// `url` is where the redirects from `start` have led so far.
fn ensure_may_start(site: &Site, url: &Url, start: &Url) -> Result<()> {
    // A crawl from a higher folder would add more of the site than was asked for.
    let asked = start.join("./")?;
    let is_higher_up = asked.path() != site.folder.path() && asked.path().starts_with(site.folder.path());
    ensure!(
        !is_higher_up,
        "{start} redirects to {url}, outside its folder. It may need a sign-in. If it has moved, crawl the new address."
    );
    ensure!(
        site.allows(url),
        "The site's robots.txt does not let crawlers read {url}. To add that one page, leave out --crawl."
    );
    Ok(())
}

struct Crawler<'a> {
    uploader: &'a Uploader<'a>,
    tally: &'a mut Tally,
    site: Site,
    most_pages: usize,
    queue: VecDeque<Url>,
    /// This counts the first page too, and the pages that have left the queue.
    pages_queued: usize,
    /// The key of every page to which a link has been found.
    seen: HashSet<String>,
    /// The keys of the pages that have redirected to their own other address.
    redirected_to_own_index: HashSet<String>,
    links_outside_the_folder: usize,
    links_past_the_limit: usize,
    crawled: Crawled,
}

impl Crawler<'_> {
    async fn fetch_queued_pages(&mut self) -> Result<()> {
        let delay = self.site.delay();
        let at_once = if delay.is_some() { 1 } else { PAGES_AT_ONCE };
        while !self.queue.is_empty() {
            if let Some(delay) = delay {
                tokio::time::sleep(delay).await;
            }
            let urls: Vec<_> = self.queue.drain(..at_once.min(self.queue.len())).collect();
            let pages = try_join_all(urls.iter().map(|url| fetch(self.uploader, url, None))).await?;
            for (url, fetched) in urls.iter().zip(pages) {
                self.record(url, fetched);
            }
        }
        Ok(())
    }

    /// Counts a page, and queues the pages that it leads to.
    fn record(&mut self, url: &Url, fetched: Fetched) {
        let outcome = match fetched {
            Fetched::Page(page) => match &page.moved_to {
                Some(target) => {
                    self.follow_redirect(url, target);
                    self.outcome_of_redirect(url, target, &page)
                }
                None => {
                    for link in &page.links {
                        self.follow_link(link);
                    }
                    self.outcome_of_page(url, *page)
                }
            },
            Fetched::Failed(why) => Outcome::Failed(why),
        };
        match outcome {
            Outcome::Stored { .. } | Outcome::Unchanged => {
                self.crawled.present.insert(url.to_string());
            }
            Outcome::Failed(_) => self.crawled.is_complete = false,
            Outcome::Skipped(_) | Outcome::NotCounted => {}
        }
        self.count(url, outcome);
    }

    fn count(&mut self, url: &Url, outcome: Outcome) {
        self.tally.count(url.as_str(), outcome, self.uploader.in_base(url.as_str()));
    }

    fn outcome_of_redirect(&self, url: &Url, target: &str, page: &CrawledPage) -> Outcome {
        if page.moved_for_good || !self.uploader.knows(url.as_str()) {
            return Outcome::NotCounted;
        }
        // A site uses a temporary redirect to send a visitor to its sign-in page, or elsewhere during maintenance.
        Outcome::Failed(format!(
            "`{url}` redirects to {target} for now, and keeps its old text. If it is gone, delete its document."
        ))
    }

    fn outcome_of_page(&self, url: &Url, page: CrawledPage) -> Outcome {
        if let Some(status) = page.refused {
            return match status {
                404 | 410 => Outcome::Skipped("the link is broken".into()),
                401 | 403 if !self.uploader.knows(url.as_str()) => Outcome::Skipped("it needs a sign-in".into()),
                _ => Outcome::Failed(format!("`{url}` was not fetched. It answered {status}.")),
            };
        }
        if let Some(reason) = page.skipped {
            return Outcome::Skipped(reason);
        }
        page.document.map_or(Outcome::Unchanged, Outcome::from)
    }

    fn follow_redirect(&mut self, url: &Url, target: &str) {
        // A folder may redirect to its own index page, which has the same key and so would count as seen. That is
        // allowed only once, because the two may redirect to each other.
        let key = page_key(url);
        let is_own_index =
            self.site.address_of(target).is_some_and(|target| target != *url && page_key(&target) == key);
        if is_own_index && self.redirected_to_own_index.insert(key.clone()) {
            self.seen.remove(&key);
        }
        self.follow_link(target);
    }

    fn follow_link(&mut self, link: &str) {
        let Some(url) = self.site.address_of(link) else {
            return;
        };
        let is_new = self.seen.insert(page_key(&url));
        if !is_new {
            return;
        }
        if !self.site.includes(&url) {
            self.links_outside_the_folder += 1;
        } else if !self.site.allows(&url) {
            self.tally.expect(1);
            self.count(&url, Outcome::Skipped("robots.txt does not allow it".into()));
        } else if self.pages_queued >= self.most_pages {
            self.links_past_the_limit += 1;
        } else {
            self.pages_queued += 1;
            self.tally.expect(1);
            self.queue.push_back(url);
        }
    }

    /// Reports what the crawl left out, and decides whether it was complete.
    fn finish(mut self) -> Crawled {
        if self.links_outside_the_folder > 0 {
            self.tally.report(&format!(
                "Links to pages outside {} were not followed ({}). Start higher up for those.",
                self.site.folder, self.links_outside_the_folder
            ));
        }
        if self.links_past_the_limit > 0 {
            self.crawled.is_complete = false;
            self.tally.report(&format!(
                "It stopped at {} pages, with at least {} left. Raise --max-pages.",
                self.most_pages, self.links_past_the_limit
            ));
        }
        let known = self.uploader.known_names().filter(|name| self.crawled.covers(name)).count();
        if self.crawled.is_complete && self.crawled.present.len() <= 1 && known > FEW_PAGES {
            self.crawled.is_complete = false;
            self.tally.report(&format!(
                "The first page leads to none of the {known} that the base has. The site may be down, so none is \
                 removed."
            ));
        }
        self.crawled
    }
}
