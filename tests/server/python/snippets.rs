//! Everyday Python gives CPython's results. `record.py` wrote CPython's answers into `snippets.txt`.

use serde_json::{Value, json};
use synapse_base::json;

use super::{run, run_on};
use crate::support::Server;

/// The manual lists these.
const KNOWN_DIFFERENCES: &[&str] = &["result = [list(set([3, 1, 2, 3])), list({10, 5, 1})]"];

#[tokio::test]
async fn snippets_give_what_cpython_gives() {
    let server = Server::start().await;
    let mcp = server.mcp().await;
    let state: Value = json::parse(include_str!("state.json")).unwrap();
    let mut differing = Vec::new();
    let mut report = String::new();
    for snippet in include_str!("snippets.txt").trim_end().split("\n\n") {
        let (code, expected) = snippet.split_once("\n# => ").unwrap();
        let outcome = run_on(&mcp, code, &state).await;
        let agrees = match (&outcome, expected.strip_prefix("raises ")) {
            (Ok(value), None) => json::same(value, &json::parse(expected).unwrap()),
            (Err(message), Some(class)) => message.contains(&format!("{class}: ")),
            _ => false,
        };
        if !agrees {
            differing.push(code);
            report += &format!("{snippet}\n# but {outcome:?}\n\n");
        }
    }
    assert!(differing == KNOWN_DIFFERENCES, "{report}");
}

#[tokio::test]
async fn a_step_can_hash_and_use_the_everyday_modules() {
    let server = Server::start().await;
    let code = "\
import csv, datetime, decimal, hashlib, urllib.parse, uuid
result = [
    hashlib.sha256(b'abc').hexdigest(),
    str(uuid.uuid5(uuid.NAMESPACE_DNS, 'python.org')),
    next(csv.reader(['a,\"b,c\"'])),
    urllib.parse.urlencode({'q': 'a b&c'}),
    str(decimal.Decimal('0.1') + decimal.Decimal('0.20')),
    datetime.datetime.fromtimestamp(1700000000).isoformat(),
]";
    let expected = json!([
        "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad",
        "886313e1-3b8a-5372-9b90-0c9aee199e5d",
        ["a", "b,c"],
        "q=a+b%26c",
        "0.30",
        "2023-11-14T22:13:20",
    ]);
    assert_eq!(run(&server.mcp().await, code).await, Ok(expected));
}
