//! The part of a website that a crawl keeps to, and what the site's robots.txt asks.

use std::time::Duration;

use robotstxt::{DefaultMatcher, RobotsParseHandler, parse_robotstxt};
use url::Url;

/// The name that the server sends as its `User-Agent`.
const AGENT: &str = "synapse";
const LONGEST_DELAY: Duration = Duration::from_secs(60);

pub(super) struct Site {
    /// The folder of the first page.
    pub(super) folder: Url,
    robots_txt: String,
}

impl Site {
    pub(super) fn around(first_page: &Url, robots_txt: String) -> Self {
        Self { folder: first_page.join("./").unwrap_or_else(|_| first_page.clone()), robots_txt }
    }

    /// The link as it is fetched, if it stays on the site.
    pub(super) fn address_of(&self, link: &str) -> Option<Url> {
        let mut url = Url::parse(link).ok()?;
        url.set_fragment(None);
        // Old links to a site that has moved to https would each be a redirect.
        if url.scheme() == "http" && self.folder.scheme() == "https" && url.port().is_none() {
            url.set_scheme("https").ok()?;
        }
        // These only tell the site where a visitor came from.
        if let Some(query) = url.query().filter(|query| query.contains("utm_")) {
            let kept = query.split('&').filter(|pair| !pair.starts_with("utm_")).collect::<Vec<_>>().join("&");
            url.set_query(Some(kept.as_str()).filter(|kept| !kept.is_empty()));
        }
        (url.origin() == self.folder.origin()).then_some(url)
    }

    /// Pages are taken from the folder and below it. Their files often lie elsewhere, as in `/uploads`.
    pub(super) fn includes(&self, url: &Url) -> bool {
        url.path().starts_with(self.folder.path()) || is_a_file(url)
    }

    pub(super) fn allows(&self, url: &Url) -> bool {
        DefaultMatcher::default().one_agent_allowed_by_robots(&self.robots_txt, AGENT, url.as_str())
    }

    pub(super) fn delay(&self) -> Option<Duration> {
        let mut delays = CrawlDelays::default();
        parse_robotstxt(&self.robots_txt, &mut delays);
        delays.for_us.or(delays.for_all).map(|delay| delay.min(LONGEST_DELAY))
    }
}

fn is_a_file(url: &Url) -> bool {
    const ENDINGS: [&str; 11] = ["pdf", "docx", "xlsx", "xls", "pptx", "odt", "ods", "odp", "rtf", "epub", "csv"];
    url.path().rsplit_once('.').is_some_and(|(_, ending)| ENDINGS.contains(&ending.to_lowercase().as_str()))
}

/// The same for a folder and for its index page, which are one page under two addresses.
pub(super) fn page_key(url: &Url) -> String {
    let index = ["/index.html", "/index.htm", "/index.php"].into_iter().find(|index| url.as_str().ends_with(index));
    let length = url.as_str().len() - index.map_or(0, |index| index.len() - 1);
    url.as_str()[..length].into()
}

/// `Crawl-delay` is no part of RFC 9309, so the matcher passes over it.
#[derive(Default)]
struct CrawlDelays {
    /// The agents that the current group of rules is for.
    agents: Vec<String>,
    group_has_rules: bool,
    for_us: Option<Duration>,
    for_all: Option<Duration>,
}

impl RobotsParseHandler for CrawlDelays {
    fn handle_robots_start(&mut self) {}

    fn handle_robots_end(&mut self) {}

    fn handle_sitemap(&mut self, _line: u32, _address: &str) {}

    fn handle_user_agent(&mut self, _line: u32, agent: &str) {
        if std::mem::take(&mut self.group_has_rules) {
            self.agents.clear();
        }
        self.agents.push(agent.to_lowercase());
    }

    fn handle_allow(&mut self, _line: u32, _path: &str) {
        self.group_has_rules = true;
    }

    fn handle_disallow(&mut self, _line: u32, _path: &str) {
        self.group_has_rules = true;
    }

    fn handle_unknown_action(&mut self, _line: u32, action: &str, value: &str) {
        if !action.eq_ignore_ascii_case("crawl-delay") {
            return;
        }
        self.group_has_rules = true;
        let delay = value.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        for agent in &self.agents {
            match agent.as_str() {
                AGENT => self.for_us = delay,
                "*" => self.for_all = delay,
                _ => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn site(robots_txt: &str) -> Site {
        Site::around(&"https://example.com/handbook/start.html".parse().unwrap(), robots_txt.into())
    }

    #[test]
    fn a_crawl_keeps_to_its_folder_but_for_linked_files() {
        let site = site("");
        let taken = |link| site.address_of(link).filter(|url| site.includes(url)).map(|url| page_key(&url));
        let leave = Some("https://example.com/handbook/leave/".to_owned());
        assert_eq!(taken("http://example.com/handbook/leave/index.html?utm_source=mail#top"), leave);
        assert!(taken("https://example.com/uploads/Form.PDF").is_some());
        for outside in ["https://example.com/blog/", "https://example.com:8443/handbook/", "https://example.org/a.pdf"]
        {
            assert_eq!(taken(outside), None, "{outside}");
        }
    }

    #[test]
    fn rules_for_synapse_come_before_those_for_all() {
        let site = site(
            "User-agent: *\nDisallow: /\nCrawl-delay: 9\n\nUser-agent: Synapse\nDisallow: /*.pdf$\nCrawl-delay: 0.5",
        );
        let allows = |path: &str| site.allows(&site.folder.join(path).unwrap());
        assert!(allows("leave") && !allows("form.pdf"));
        assert_eq!(site.delay(), Some(Duration::from_millis(500)));
    }
}
