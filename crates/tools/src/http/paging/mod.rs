//! Lists that come in pages: how a tool says where the next page is, and the gathering of all the items.

mod gathering;
mod links;
mod path;

pub(super) use gathering::{Following, Page, Pages};
pub(super) use links::describe_next_page;
use serde::{Deserialize, Serialize};
use synapse_base::words::quote;

/// `items`, `next`, `more`, `total` and `total_pages` are paths in a reply. `argument`, `page` and `offset` name an
/// argument of the tool.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Paginate {
    items: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    argument: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    page: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    first_page: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    offset: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    more: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    total: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    total_pages: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    max_items: Option<u32>,
}

/// How the next page is asked for.
#[derive(Clone, Copy)]
enum Strategy<'p> {
    Link,
    Address { next: &'p str },
    Cursor { next: &'p str, argument: &'p str },
    Number { argument: &'p str },
    Offset { argument: &'p str },
}

impl Paginate {
    fn strategy(&self) -> Result<Strategy<'_>, String> {
        Ok(match (self.next.as_deref(), self.argument.as_deref(), self.page.as_deref(), self.offset.as_deref()) {
            (None, None, None, None) => Strategy::Link,
            (Some(next), None, None, None) => Strategy::Address { next },
            (Some(next), Some(argument), None, None) => Strategy::Cursor { next, argument },
            (None, None, Some(argument), None) => Strategy::Number { argument },
            (None, None, None, Some(argument)) => Strategy::Offset { argument },
            _ => {
                return Err(
                    "Beside `items`, `paginate` takes nothing for a Link header, `next` for an address, `next` \
                    and `argument` for a cursor, `page` for the argument that is a page's number, or `offset`."
                        .into(),
                );
            }
        })
    }

    fn first_page(&self) -> u64 {
        self.first_page.unwrap_or(1).into()
    }

    /// The argument that says which page is meant.
    pub(super) fn argument(&self) -> Option<&str> {
        self.argument.as_deref().or(self.page.as_deref()).or(self.offset.as_deref())
    }

    pub(super) fn check(&self) -> Result<(), String> {
        self.strategy()?;
        let optional = [&self.next, &self.more, &self.total, &self.total_pages];
        if let Some(broken) = optional.into_iter().flatten().chain([&self.items]).find(|one| !path::is_valid(one)) {
            return Err(format!(
                "{} in `paginate` is no path. Write one such as `meta.next` or `data[-1].id`, or `$` for the whole reply.",
                quote(broken)
            ));
        }
        if self.argument() == Some("") || self.max_items == Some(0) {
            return Err("In `paginate`, an argument needs a name, and `max_items` must be 1 or more.".into());
        }
        if (self.first_page.is_some() || self.total_pages.is_some()) && self.page.is_none() {
            return Err("In `paginate`, `first_page` and `total_pages` go with `page`.".into());
        }
        Ok(())
    }
}
