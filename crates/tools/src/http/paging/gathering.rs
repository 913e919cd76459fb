//! Gathers the items of all pages. Where it is not clear that the list has ended, the call fails: a part of a list must
//! never pass for the whole.

use std::borrow::Cow;
use std::collections::BTreeSet;

use reqwest::header::HeaderMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use synapse_base::json::{self, Object};
use synapse_base::limits::{MIB, TOOL_PAGES, TOOL_REPLY_BYTES};
use synapse_base::secret::sha256_hex;
use synapse_base::words::{quote, shorten};
use url::Url;

use super::links::next_link;
use super::path::find;
use super::{Paginate, Strategy};
use crate::echoes::Echoes;

/// Stripe, Slack, Notion, OpenAI and others say under this name whether another page follows.
const USUAL_MORE: &str = "has_more";
/// The names under which APIs give their next page, in lower case and with letters only.
#[rustfmt::skip]
const USUAL_NEXT: &[&str] = &[
    "next", "nextcursor", "nextlink", "nextpage", "nextpagetoken", "nextpageuri", "nextpageurl", "nextrecordsurl",
    "nexttoken", "nexturl", "odatanextlink",
];
/// Google's APIs have these members even in an empty page.
const LABELS: &[&str] = &["kind", "etag"];
const QUOTED_PAGE_CHARS: usize = 300;
const ASK_FOR_LESS: &str = "Ask for less, or set `max_items` in `paginate` to take only the first items.";

/// The pages that have been read.
#[derive(Default, Serialize, Deserialize)]
pub(in crate::http) struct Pages {
    count: u32,
    items: Vec<Value>,
    bytes: usize,
    cursor: Option<Value>,
    /// The digests of the addresses and cursors that were followed. For numbered pages, those of their items.
    seen: BTreeSet<String>,
}

pub(in crate::http) struct Page<'r> {
    /// It still has any secrets that it echoes, because a cursor must go back as it came.
    pub(in crate::http) body: Value,
    pub(in crate::http) url: &'r Url,
    pub(in crate::http) headers: &'r HeaderMap,
    pub(in crate::http) is_xml: bool,
}

pub(in crate::http) enum Following {
    /// The list has ended, and these are its items.
    Nothing(Vec<Value>),
    Address(Url),
    /// The tool's own request, with the arguments that [`Pages::arguments`] now gives.
    Argument,
}

impl Pages {
    pub(in crate::http) fn count(&self) -> u32 {
        self.count
    }

    /// The arguments for the next page. A caller who gives the paging argument chooses where the list starts.
    pub(in crate::http) fn arguments<'a>(
        &self,
        paginate: Option<&Paginate>,
        given: &'a Object,
    ) -> Result<Cow<'a, Object>, String> {
        let Some(paginate) = paginate else { return Ok(Cow::Borrowed(given)) };
        let (name, value) = match (paginate.strategy()?, &self.cursor) {
            (Strategy::Cursor { argument, .. }, Some(cursor)) => (argument, cursor.clone()),
            (Strategy::Number { argument }, _) => {
                (argument, start(given, argument, paginate.first_page())?.saturating_add(self.count.into()).into())
            }
            (Strategy::Offset { argument }, _) => {
                (argument, start(given, argument, 0)?.saturating_add(self.items.len() as u64).into())
            }
            (Strategy::Link | Strategy::Address { .. } | Strategy::Cursor { .. }, _) => {
                return Ok(Cow::Borrowed(given));
            }
        };
        let mut arguments = given.clone();
        arguments.insert(name.into(), value);
        Ok(Cow::Owned(arguments))
    }

    pub(in crate::http) fn add(
        &mut self,
        paginate: &Paginate,
        given: &Object,
        page: Page<'_>,
        echoes: &Echoes,
    ) -> Result<Following, String> {
        let items = page.items(paginate).ok_or_else(|| page.lacks_items(&paginate.items, echoes))?;
        let room = paginate.max_items.map_or(usize::MAX, |most| most as usize - self.items.len());
        let kept = echoes.hidden_in(items.iter().take(room).cloned().collect());
        self.bytes += json::byte_size(&kept);
        if self.bytes > TOOL_REPLY_BYTES {
            return Err(format!("The items are past the limit of {} MiB. {ASK_FOR_LESS}", TOOL_REPLY_BYTES / MIB));
        }
        if let Value::Array(kept) = kept {
            self.items.extend(kept);
        }
        let following = if items.len() < room { self.following(paginate, given, &page, items)? } else { None };
        let Some(following) = following else { return Ok(Following::Nothing(std::mem::take(&mut self.items))) };
        if self.count + 1 >= TOOL_PAGES {
            return Err(format!("The list has more than {TOOL_PAGES} pages. Ask for larger pages. {ASK_FOR_LESS}"));
        }
        self.count += 1;
        Ok(following)
    }

    /// Returns `None` if `page`, which has these `items`, is the last.
    fn following(
        &mut self,
        paginate: &Paginate,
        given: &Object,
        page: &Page<'_>,
        items: &[Value],
    ) -> Result<Option<Following>, String> {
        let strategy = paginate.strategy()?;
        let more_path = paginate.more.as_deref().unwrap_or(USUAL_MORE);
        let more: Option<bool> = page.read(Some(more_path));
        let next = match strategy {
            Strategy::Link => next_link(page.headers).map(Value::from),
            Strategy::Address { next } | Strategy::Cursor { next, .. } => find(&page.body, next).cloned(),
            Strategy::Number { .. } | Strategy::Offset { .. } => {
                // A server that ignores the argument gives the first page again, and so would reach any total.
                if !items.is_empty() && !self.seen.insert(sha256_hex(&json::to_text(items))) {
                    return Err("It gave the same items again. Check the argument's name in `paginate`, or say there \
                        where the list ends, with `total`, `total_pages` or `more`."
                        .into());
                }
                let goes_on = more.unwrap_or(!items.is_empty() && !self.has_reached_a_total(paginate, given, page)?);
                if goes_on && items.is_empty() && matches!(strategy, Strategy::Offset { .. }) {
                    return Err(format!("{} says that more follows, but the page is empty.", quote(more_path)));
                }
                return Ok(goes_on.then_some(Following::Argument));
            }
        };
        if more == Some(false) {
            return Ok(None);
        }
        if self.count == 0
            && next.is_none()
            && let Some(sign) = page.sign_of_a_next_page()
        {
            return Err(format!("`paginate` finds no next page, but the reply has {sign}. Check its `next`."));
        }
        let Some(next) = next.filter(|next| !is_blank(next)) else {
            return match more {
                Some(true) => {
                    Err(format!("{} says that more follows, but `paginate` finds no `next`.", quote(more_path)))
                }
                _ => Ok(None),
            };
        };
        let (following, mark) = if let Strategy::Cursor { .. } = strategy {
            let mark = json::plain(&next);
            self.cursor = Some(next);
            (Following::Argument, mark)
        } else {
            self.seen.insert(sha256_hex(page.url.as_str()));
            let url = address(&next, page.url)?;
            (Following::Address(url.clone()), url.into())
        };
        if self.seen.insert(sha256_hex(&mark)) {
            Ok(Some(following))
        } else if items.is_empty() && more.is_none() {
            // Some APIs end a list by giving no items and the same cursor again.
            Ok(None)
        } else {
            Err("Its next page is one that was read before, so the list would never end. Check `paginate`.".into())
        }
    }

    /// Whether `page`, which is not yet counted, is the last by a total that it gives.
    fn has_reached_a_total(&self, paginate: &Paginate, given: &Object, page: &Page<'_>) -> Result<bool, String> {
        let mut items = self.items.len() as u64;
        let mut pages = u64::from(self.count) + 1;
        if let Some(argument) = &paginate.offset {
            items = items.saturating_add(start(given, argument, 0)?);
        }
        if let Some(argument) = &paginate.page {
            let first = paginate.first_page();
            pages = pages.saturating_add(start(given, argument, first)?.saturating_sub(first));
        }
        Ok(page.read(paginate.total.as_deref()).is_some_and(|total: u64| items >= total)
            || page.read(paginate.total_pages.as_deref()).is_some_and(|total: u64| pages >= total))
    }
}

impl Page<'_> {
    /// Reads a number or a boolean, which XML and some JSON write as text.
    fn read<T: std::str::FromStr>(&self, path: Option<&str>) -> Option<T> {
        json::plain(find(&self.body, path?)?).parse().ok()
    }

    /// Returns `None` if the reply has no list there, and does not stand for an empty one either.
    fn items(&self, paginate: &Paginate) -> Option<&[Value]> {
        match find(&self.body, &paginate.items) {
            Some(Value::Array(items)) => Some(items),
            // XML cannot tell one item from a list of one.
            Some(item) if self.is_xml && !is_blank(item) => Some(std::slice::from_ref(item)),
            _ if self.reports_an_error() => None,
            Some(Value::Null) => Some(&[]),
            // Some APIs leave an empty list out. If the path is a typo, the last page shows that.
            None if paginate.next.iter().any(|next| find(&self.body, next).is_some_and(|next| !is_blank(next))) => {
                Some(&[])
            }
            _ => self.has_no_data().then_some(&[]),
        }
    }

    /// Slack and GraphQL, among others, report an error with the status 200.
    fn reports_an_error(&self) -> bool {
        ["error", "errors"].iter().any(|name| !is_blank(&self.body[name]))
            || ["ok", "success"].iter().any(|name| self.body[name] == false)
    }

    fn has_no_data(&self) -> bool {
        let has_data = |value| json::any_scalar(value, &|scalar| !is_blank(scalar));
        match &self.body {
            Value::Object(members) => {
                members.iter().all(|(name, member)| LABELS.contains(&name.as_str()) || !has_data(member))
            }
            other => !has_data(other),
        }
    }

    fn lacks_items(&self, path: &str, echoes: &Echoes) -> String {
        let said = echoes.hidden_in_error(&json::plain(&echoes.hidden_in(self.body.clone())));
        let advice = if said.starts_with('<') { "Give the tool `parse_xml`." } else { "Check `items` in `paginate`." };
        format!("The reply has no list at {}. {advice} It is: {}", quote(path), shorten(&said, QUOTED_PAGE_CHARS))
    }

    /// A wrong `next` would otherwise end every list after its first page.
    fn sign_of_a_next_page(&self) -> Option<String> {
        let top = self.body.as_object().into_iter().flatten();
        let below = top.clone().filter_map(|(_, member)| member.as_object()).flatten();
        let sign = top.chain(below).find(|(name, value)| {
            let letters = name.to_lowercase().replace(|c: char| !c.is_ascii_lowercase(), "");
            USUAL_NEXT.contains(&letters.as_str()) && !is_blank(value)
        });
        sign.map(|(name, _)| quote(name)).or_else(|| next_link(self.headers).map(|_| "a Link header".into()))
    }
}

/// These are the ways in which APIs say "none".
fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(false) => true,
        Value::Bool(true) => false,
        Value::Number(number) => number.as_u64() == Some(0),
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(members) => members.is_empty(),
    }
}

/// The number of the first page, or the first offset.
fn start(given: &Object, argument: &str, usual: u64) -> Result<u64, String> {
    let Some(value) = given.get(argument).filter(|value| !value.is_null()) else { return Ok(usual) };
    json::plain(value).parse().map_err(|_| format!("{} must be a whole number, so nothing was sent.", quote(argument)))
}

fn address(next: &Value, from: &Url) -> Result<Url, String> {
    let url = next.as_str().filter(|text| text.contains(['/', '?'])).and_then(|text| from.join(text).ok());
    url.ok_or_else(|| "The next page is no address. If it is a cursor, name its `argument` in `paginate`.".into())
}
