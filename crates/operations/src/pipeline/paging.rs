//! Lists come in pages, which are limited both in count and in size.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use synapse_base::limits::PAGE_ITEMS;
use synapse_base::words::quote;
use synapse_base::{Result, json, refuse};

use super::non_empty;

/// A page ends early at this size, so that cutting a result never drops items that the cursor has passed.
const PAGE_BYTES: usize = 18_000;

/// The arguments of a list that takes nothing else.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct PageRequest {
    pub cursor: Option<String>,
    pub limit: Option<u32>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Page<T> {
    pub items: Vec<T>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_cursor: Option<String>,
}

impl<T> Page<T> {
    /// Makes the only page of a short list.
    pub(crate) fn whole(items: impl IntoIterator<Item = T>) -> Self {
        Self { items: items.into_iter().collect(), next_cursor: None }
    }
}

/// The arguments of any operation that gives pages.
pub trait PagedArguments {
    fn set_cursor(&mut self, cursor: Option<String>);
}

/// The result of any operation that gives pages, whatever it calls its items.
pub trait PagedResult {
    type Item;

    fn into_page(self) -> Page<Self::Item>;
}

impl<T> PagedResult for Page<T> {
    type Item = T;

    fn into_page(self) -> Self {
        self
    }
}

/// Implements [`PagedArguments`] for a struct that has a `cursor`.
macro_rules! paged_arguments {
    ($arguments:ty) => {
        impl $crate::PagedArguments for $arguments {
            fn set_cursor(&mut self, cursor: Option<String>) {
                self.cursor = cursor;
            }
        }
    };
}

/// Implements [`PagedResult`] for a struct that has a `next_cursor`, and its items in the field `$items`.
macro_rules! paged_result {
    ($result:ty, $items:ident, $item:ty) => {
        impl $crate::PagedResult for $result {
            type Item = $item;

            fn into_page(self) -> $crate::Page<$item> {
                $crate::Page { items: self.$items, next_cursor: self.next_cursor }
            }
        }
    };
}

pub(crate) use {paged_arguments, paged_result};

paged_arguments!(PageRequest);

/// Fills a page from rows. Fetch [`rows_to_fetch`](Self::rows_to_fetch) of them, and hand over each in order.
pub(crate) struct PageBuilder<T> {
    items: Vec<T>,
    space: Space,
}

impl<T: Serialize> PageBuilder<T> {
    pub(crate) fn new(limit: Option<u32>, default_limit: u32) -> Self {
        let limit = limit.unwrap_or(default_limit).clamp(1, PAGE_ITEMS);
        Self { items: Vec::new(), space: Space { limit, rows: 0, bytes: 0, last_cursor: None, is_full: false } }
    }

    /// One more than a page holds, which shows whether there is another page.
    pub(crate) fn rows_to_fetch(&self) -> u32 {
        self.space.limit + 1
    }

    /// Adds `item` unless the page is full. `cursor` leads to the rows after it.
    pub(crate) fn push(&mut self, cursor: String, item: T) {
        if self.space.take(cursor, json::byte_size(&item)) {
            self.items.push(item);
        }
    }

    /// Passes over a row that the caller may not see.
    pub(crate) fn skip(&mut self, cursor: String) {
        self.space.take(cursor, 0);
    }

    pub(crate) fn is_full(&self) -> bool {
        self.space.is_full
    }

    pub(crate) fn finish(self) -> Page<T> {
        let next_cursor = if self.space.is_full { self.space.last_cursor } else { None };
        Page { items: self.items, next_cursor }
    }
}

/// How much of a page is used.
struct Space {
    limit: u32,
    rows: u32,
    bytes: usize,
    last_cursor: Option<String>,
    /// A row has been turned away, so there is another page.
    is_full: bool,
}

impl Space {
    /// Returns whether there was room for the row. There is always room for the first.
    fn take(&mut self, cursor: String, bytes: usize) -> bool {
        self.bytes += bytes;
        if self.rows == self.limit || (self.bytes > PAGE_BYTES && self.rows > 0) {
            self.is_full = true;
            return false;
        }
        self.rows += 1;
        self.last_cursor = Some(cursor);
        true
    }
}

/// Returns `start` for the first page, which has no cursor.
pub(crate) fn numeric_cursor(cursor: Option<&str>, start: u32) -> Result<u32> {
    let Some(cursor) = non_empty(cursor) else { return Ok(start) };
    let Ok(number) = cursor.parse() else {
        refuse!(InvalidArguments, "{} is not a `next_cursor` of this tool. Leave it out to start over.", quote(cursor));
    };
    Ok(number)
}
