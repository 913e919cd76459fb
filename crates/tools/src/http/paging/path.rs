//! A path in a reply, such as `meta.next`, `data[-1].id` or `["a.b"]`. The whole reply is `$`, or the empty path.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::placeholders::pattern;

/// Matches the first part of a path: a quoted name, a position or a bare name.
static PART: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"^\.?(?:\["([^"]*)"\]|\['([^']*)'\]|\[(-?\d+)\]|([^.\[\]{}*]+))"#));

fn without_root(path: &str) -> &str {
    match path.trim() {
        "$" | "." => "",
        path if path.starts_with("$.") || path.starts_with("$[") => &path[1..],
        path => path,
    }
}

/// Returns the first part and the rest.
fn split(path: &str) -> Option<(&str, &str)> {
    let found = PART.captures(path)?;
    let part = found.iter().skip(1).flatten().next()?.as_str();
    Some((part, &path[found[0].len()..]))
}

pub(super) fn is_valid(path: &str) -> bool {
    let mut rest = without_root(path);
    while let Some((_, after)) = split(rest) {
        rest = after;
    }
    rest.is_empty()
}

pub(super) fn find<'v>(reply: &'v Value, path: &str) -> Option<&'v Value> {
    let mut value = reply;
    let mut rest = without_root(path);
    while !rest.is_empty() {
        // A name may have a dot of its own, as `@odata.nextLink` has.
        if let Some(member) = value.get(rest.trim_start_matches('.')) {
            return Some(member);
        }
        let (part, after) = split(rest)?;
        value = match value {
            Value::Array(items) => {
                let position: isize = part.parse().ok()?;
                items.get(if position < 0 { items.len().checked_add_signed(position)? } else { position as usize })?
            }
            other => other.get(part)?,
        };
        rest = after;
    }
    Some(value)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_path_is_read_in_each_usual_spelling() {
        let reply = json!({"data": [{"id": 1}, {"id": 2}], "@odata.nextLink": 3, "a": {"b.c": {"d": 4}}});
        for (path, found) in
            [("data[-1].id", 2), ("data.-1.id", 2), ("$.data.0.id", 1), ("@odata.nextLink", 3), (r#"a["b.c"].d"#, 4)]
        {
            assert!(is_valid(path), "{path}");
            assert_eq!(find(&reply, path), Some(&json!(found)), "{path}");
        }
        assert!(["", "$", "."].iter().all(|path| find(&reply, path) == Some(&reply)));
        assert!(["data[-3]", "data[2]", "data.id"].iter().all(|path| find(&reply, path).is_none()));
        assert!(!["data[*].id", "a..b", "{{data}}", "a["].into_iter().any(is_valid));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn any_name_can_be_quoted(name in "[a-z.\\[\\]$ é]{0,8}", other in "[a.\\[\\]\"'$0-9é-]{0,24}") {
            let reply = json!({&name: [5, 6]});
            prop_assert_eq!(find(&reply, &format!("[\"{name}\"][-1]")), Some(&reply[&name][1]));
            find(&reply, &other);
        }
    }
}
