//! Lists come in pages, bounded in count and in size.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use synapse_base::json;

/// A page ends early at this size, so that cutting a result never drops items that the cursor has passed.
const PAGE_BYTES: usize = 18_000;
const MOST_ITEMS: u32 = 200;

#[derive(Default, Deserialize, JsonSchema)]
pub(crate) struct PageRequest {
    /// The last `next_cursor`.
    pub(crate) cursor: Option<String>,
    pub(crate) limit: Option<u32>,
}

impl PageRequest {
    pub(crate) fn cursor(&self) -> Option<&str> {
        self.cursor.as_deref().filter(|cursor| !cursor.is_empty())
    }

    /// How many rows to fetch: one more than a page holds, to learn whether there is another.
    pub(crate) fn rows(&self, default_limit: u32) -> u32 {
        self.limit.unwrap_or(default_limit).clamp(1, MOST_ITEMS) + 1
    }
}

/// The items that fit a page and, if any are left, the cursor of the last one taken.
pub(crate) fn page<T: Serialize>(
    rows: u32,
    fetched: impl IntoIterator<Item = (String, T)>,
) -> (Vec<T>, Option<String>) {
    let (mut items, mut cursor, mut bytes) = (Vec::new(), None, 0);
    for (item_cursor, item) in fetched {
        bytes += json::byte_size(&item);
        if items.len() + 1 == rows as usize || (bytes > PAGE_BYTES && !items.is_empty()) {
            return (items, cursor);
        }
        cursor = Some(item_cursor);
        items.push(item);
    }
    (items, None)
}
