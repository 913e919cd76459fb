//! The `Link` header of RFC 8288.

use std::sync::LazyLock;

use regex::Regex;
use reqwest::Response;
use reqwest::header::{HeaderMap, LINK};
use serde_json::{Value, json};
use synapse_base::json::Object;
use synapse_base::words::shorten;

use crate::echoes::Echoes;
use crate::placeholders::pattern;

const ADDRESS_CHARS: usize = 4_000;
const MOST_PARAMETERS: usize = 200;
/// An address and a quoted text may both hold commas and semicolons.
static ONE_LINK: LazyLock<Regex> = LazyLock::new(|| pattern(r#"<([^>]*)>((?:"(?:[^"\\]|\\.)*"|[^,"<])*)"#));
static PARAMETER: LazyLock<Regex> = LazyLock::new(|| pattern(r#";\s*([^\s=;]+)\s*=\s*("(?:[^"\\]|\\.)*"|[^;\s]*)"#));

/// The address of the next page, as it is written.
pub(super) fn next_link(headers: &HeaderMap) -> Option<String> {
    headers.get_all(LINK).iter().find_map(|header| {
        let header = String::from_utf8_lossy(header.as_bytes());
        ONE_LINK.captures_iter(&header).find(|link| is_next(&link[2])).map(|link| link[1].trim().to_owned())
    })
}

/// A link may have several relations, but only its first `rel` counts.
fn is_next(parameters: &str) -> bool {
    let rel = PARAMETER.captures_iter(parameters).find(|parameter| parameter[1].eq_ignore_ascii_case("rel"));
    rel.is_some_and(|rel| rel[2].trim_matches(['"', '\'']).split(' ').any(|one| one.eq_ignore_ascii_case("next")))
}

/// What a model needs to ask for the page after `response`: its address, and the parameters in which that differs.
pub(in crate::http) fn describe_next_page(response: &Response, echoes: &Echoes) -> Option<Value> {
    let next = response.url().join(&next_link(response.headers())?).ok()?;
    let own: Vec<_> = response.url().query_pairs().collect();
    let changed =
        next.query_pairs().take(MOST_PARAMETERS).filter(|pair| !own.contains(pair) && !echoes.finds_one_in(&pair.1));
    let arguments: Object = changed.map(|(name, value)| (name.into_owned(), value.into())).collect();
    let url = shorten(&echoes.hidden_in_error(next.as_str()), ADDRESS_CHARS);
    Some(json!({"url": url, "arguments": echoes.hidden_in(arguments.into())}))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn next_in(headers: &[&str]) -> Option<String> {
        next_link(&headers.iter().map(|header| (LINK, header.parse().unwrap())).collect())
    }

    #[test]
    fn the_next_link_is_found_among_others() {
        for headers in [
            &[r#"</p>; rel="prev", </n>; rel="next", </l>; rel="last""#][..],
            &["</p>; rel=self", "</n>;REL=Next"],
            &[r#"</n>; title="a, b; rel=prev"; rel="last next""#],
        ] {
            assert_eq!(next_in(headers).as_deref(), Some("/n"), "{headers:?}");
        }
        assert_eq!(next_in(&[r#"</a>; rel="next-archive", </b>; rel=prev; rel=next, </c?rel=next>"#]), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn no_address_and_no_title_confuses_it(address in "[a-z,;=\"/?]{0,20}", title in "(; rel=next|[,<>a ]){0,6}") {
            let header = format!(r#"<x{address}>; title="{title}"; rel=prev, <{address}>; title="{title}"; rel=next"#);
            prop_assert_eq!(next_in(&[&header]), Some(address));
        }
    }
}
