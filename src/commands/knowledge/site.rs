//! The part of a website that a crawl stays in, and what the site's robots.txt asks.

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

    /// Returns the address to fetch for a link, or `None` if the link leaves the site.
    pub(super) fn address_of(&self, link: &str) -> Option<Url> {
        let mut url = Url::parse(link).ok()?;
        url.set_fragment(None);
        // Old links to a site that has moved to https would each be a redirect.
        if url.scheme() == "http" && self.folder.scheme() == "https" && url.port().is_none() {
            url.set_scheme("https").ok()?;
        }
        remove_tracking_parameters(&mut url);
        if url.origin() == self.folder.origin() { Some(url) } else { None }
    }

    /// Pages are taken from the folder and below it. The files that they link to are often elsewhere, as in `/uploads`.
    pub(super) fn includes(&self, url: &Url) -> bool {
        url.path().starts_with(self.folder.path()) || is_a_file(url)
    }

    pub(super) fn allows(&self, url: &Url) -> bool {
        DefaultMatcher::default().one_agent_allowed_by_robots(&self.robots_txt, AGENT, url.as_str())
    }

    /// Returns the pause between requests that robots.txt asks for.
    pub(super) fn delay(&self) -> Option<Duration> {
        let mut delays = CrawlDelays::default();
        parse_robotstxt(&self.robots_txt, &mut delays);
        let delay = delays.for_us.or(delays.for_all)?;
        Some(delay.min(LONGEST_DELAY))
    }
}

/// The `utm_` parameters only tell the site where a visitor came from. They do not change the page.
fn remove_tracking_parameters(url: &mut Url) {
    let Some(query) = url.query().filter(|query| query.contains("utm_")) else {
        return;
    };
    let kept: Vec<_> = query.split('&').filter(|pair| !pair.starts_with("utm_")).collect();
    let query = kept.join("&");
    url.set_query(if query.is_empty() { None } else { Some(&query) });
}

fn is_a_file(url: &Url) -> bool {
    const ENDINGS: [&str; 11] = ["pdf", "docx", "xlsx", "xls", "pptx", "odt", "ods", "odp", "rtf", "epub", "csv"];
    url.path().rsplit_once('.').is_some_and(|(_, ending)| ENDINGS.contains(&ending.to_lowercase().as_str()))
}

/// Identifies a page. A folder and its index page have the same key, because they are one page with two addresses.
pub(super) fn page_key(url: &Url) -> String {
    for index_page in ["/index.html", "/index.htm", "/index.php"] {
        if let Some(folder) = url.as_str().strip_suffix(index_page) {
            return format!("{folder}/");
        }
    }
    url.to_string()
}

/// Reads the `Crawl-delay` lines of a robots.txt. They are not part of RFC 9309, so the matcher ignores them.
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
        // An agent that follows a rule starts a new group.
        if self.group_has_rules {
            self.group_has_rules = false;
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
    fn a_crawl_stays_in_its_folder_except_for_linked_files() {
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
