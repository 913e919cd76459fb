//! Parses a page as a browser does, but stops at once where it is nested without end.

use std::borrow::Cow;
use std::sync::LazyLock;

use html5ever::driver::{ParseOpts, parse_document};
use html5ever::tendril::TendrilSink;
use regex::Regex;
use scraper::{Html, HtmlTreeSink};

use crate::Outcome;
use crate::patterns::pattern;
use crate::xml::too_deep;

/// The parser's cost for each tag grows with the depth, so the depth is looked at after each piece of this size.
const PIECE_BYTES: usize = 8_192;
/// Old pages leave many tags open, so they get more room than XML does.
const DEEPEST: usize = 2_000;

pub(super) fn document(text: &str) -> Outcome<Html> {
    let text = with_end_tags(text);
    let mut parser = parse_document(HtmlTreeSink::new(Html::new_document()), ParseOpts::default());
    let mut rest = &*text;
    while !rest.is_empty() {
        let piece;
        (piece, rest) = rest.split_at(rest.floor_char_boundary(PIECE_BYTES));
        parser.process(piece.into());
        let so_far = parser.tokenizer.sink.sink.0.borrow();
        if so_far.tree.nodes().next_back().is_some_and(|newest| newest.ancestors().count() > DEEPEST) {
            return Err(too_deep(DEEPEST));
        }
    }
    Ok(parser.finish())
}

/// XHTML may write `<title/>` or `<script/>`. To an HTML parser these never end, and take in the whole page.
fn with_end_tags(text: &str) -> Cow<'_, str> {
    static EMPTY_ELEMENT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"<(title|script|style|textarea|iframe|a|div|span|p|s|del|sup|nav|td|th|h[1-6])(\s[^<>]*)?/>")
    });
    let start = &text[..text.floor_char_boundary(1_024)];
    let is_xhtml = start.trim_start().starts_with("<?xml") || start.contains("http://www.w3.org/1999/xhtml");
    if is_xhtml { EMPTY_ELEMENT.replace_all(text, "<$1$2></$1>") } else { text.into() }
}
