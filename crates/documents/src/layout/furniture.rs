//! Knows the text that may stand between two parts of one table: running heads, footers and page numbers.

use super::{Block, Page};

/// Left and right pages may have different running heads.
const NEARBY_PAGES: usize = 2;
/// So many blocks at the top and at the foot of a page may be furniture.
const EDGE_BLOCKS: usize = 3;

/// `text` is a paragraph of the page `at`.
pub(super) fn is_furniture(text: &str, pages: &[Page], at: usize) -> bool {
    let nearby = pages[at.saturating_sub(NEARBY_PAGES)..at].iter().chain(pages[at + 1..].iter().take(NEARBY_PAGES));
    let repeated: Vec<&str> = nearby.flat_map(edges).flat_map(parts).collect();
    says_continued(text)
        || parts(text).all(|part| is_page_number(part) || repeated.iter().any(|other| is_repeat(part, other)))
}

fn edges(page: &Page) -> impl Iterator<Item = &str> {
    let blocks = page.blocks.iter().take(EDGE_BLOCKS).chain(page.blocks.iter().rev().take(EDGE_BLOCKS));
    blocks.filter_map(|block| match block {
        Block::Paragraph(text) => Some(text.as_str()),
        Block::Table(_) => None,
    })
}

fn parts(text: &str) -> impl Iterator<Item = &str> {
    text.split(['\n', '|']).map(str::trim)
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty())
}

fn says_continued(text: &str) -> bool {
    text.lines().count() <= 2 && words(text).any(|word| ["continued", "cont"].contains(&word.to_lowercase().as_str()))
}

fn is_page_number(text: &str) -> bool {
    let is_for_page = |word: &str| ["page", "p", "of", "seite", "von", "página", "pagina", "de", "sur"].contains(&word);
    words(&text.to_lowercase()).all(is_for_page)
}

/// A running head may hold the page's number. But in a short text, such as `Building 2`, the number tells two headings
/// apart.
fn is_repeat(text: &str, other: &str) -> bool {
    text == other || (words(text).count() > 2 && words(text).eq(words(other)))
}
