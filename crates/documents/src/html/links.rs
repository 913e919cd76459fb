//! The links of a web page, and what the page asks of a crawler.

use serde::{Deserialize, Serialize};

use super::parse;
use crate::text::{self, Declared};
use crate::{Outcome, Writer};

/// A page with more is cut short, so that one page cannot fill a crawler's memory.
const MOST_LINKS: usize = 5_000;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Links {
    /// What relative links start from, if that is not the page's own address.
    pub base: Option<String>,
    /// These are as written, in the page's order.
    pub targets: Vec<String>,
    /// What its `meta` tags say to robots, such as `noindex`.
    pub robots: String,
    pub asks_for_a_password: bool,
}

/// `content_type` is the page's `Content-Type` header.
pub fn links_in(content_type: &str, bytes: &[u8]) -> Outcome<Links> {
    let charset = Declared::of(content_type).charset.or_else(|| text::charset_in_markup(bytes));
    let page = parse::document(&text::decode(bytes, charset, &mut Writer::default())?)?;
    let mut links = Links::default();
    for element in page.root_element().descendent_elements() {
        let has = |attribute: &str, word: &str| {
            let mut words = element.attr(attribute).unwrap_or_default().split_whitespace();
            words.any(|own| own.eq_ignore_ascii_case(word))
        };
        let content = element.attr("content").unwrap_or_default();
        let target = match element.value().name() {
            "a" | "area" if !has("rel", "nofollow") => element.attr("href"),
            "frame" | "iframe" => element.attr("src"),
            // A site with no server of its own redirects so: `0; url=/new/`.
            "meta" if has("http-equiv", "refresh") => {
                content.split_once('=').map(|(_, target)| target.trim_matches(['\'', '"', ' ']))
            }
            "meta" if has("name", "robots") || has("name", "synapse") => {
                links.robots.extend([content, ","]);
                None
            }
            "input" if has("type", "password") => {
                links.asks_for_a_password = true;
                None
            }
            "base" if links.base.is_none() => {
                links.base = element.attr("href").map(String::from);
                None
            }
            _ => None,
        };
        if let Some(target) = target.filter(|target| !target.starts_with('#') && links.targets.len() < MOST_LINKS) {
            links.targets.push(target.into());
        }
    }
    Ok(links)
}
