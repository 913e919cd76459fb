//! Regular expressions that several readers need.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

#[expect(clippy::expect_used, reason = "every pattern is a constant, and a test runs it")]
pub(crate) fn pattern(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a valid pattern")
}

/// Removes the codes by which a program tells a terminal about colours, the cursor and links.
pub(crate) fn without_colours(text: &str) -> Cow<'_, str> {
    static CODE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(\x07|\x1b\\)|\(B)"));
    if text.contains('\x1b') { CODE.replace_all(text, "") } else { text.into() }
}
