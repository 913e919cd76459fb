//! A person in the console is told of screens, and a program of tools and commands.

use std::collections::BTreeSet;
use std::path::Path;

use regex::Regex;
use serde_json::json;
use synapse_base::{NextStep, Reader};

use super::{Visitor, words_in};
use crate::support::{Server, assert_says};

/// The source files whose texts never reach the console as a message. Each path is below `crates/`.
const NOT_FOR_THE_CONSOLE: &[&str] = &[
    // The table itself, which has a test of its own.
    "base/src/next_steps.rs",
    // Other transports, the keys that they take, and what only the command line does.
    "mcp/",
    "http/",
    "wire-",
    "accounts/src/callers.rs",
    "memory/src/ingestion.rs",
    "bundles/src/folder/",
    "operations/src/pipeline/cutting.rs",
    "operations/src/pipeline/errors.rs",
    // What a model reads: prompts, the guide and the descriptions of fields.
    "chats/src/assistant.rs",
    "operations/src/catalog/guide/",
    "operations/src/catalog/mod.rs",
    "operations/src/catalog/offered.rs",
    "workflow/src/format/fields/",
    "workflow/src/machine/steps/agent/conversation.rs",
    // The `next` and `note` of a result, which the console does not show.
    "operations/src/catalog/chats/result.rs",
    "operations/src/catalog/runs/question.rs",
    "operations/src/catalog/runs/result.rs",
    "operations/src/catalog/runs/step.rs",
    "operations/src/catalog/workflows/saving.rs",
    // Only whoever starts the server can allow a private host, so no screen does.
    "tools/src/guard.rs",
    // Pages about what has no screen: the API, the first sign-in, a folder of files and an app that is a program.
    "console/src/pages/api_reference.rs",
    "console/src/pages/sign_in.rs",
    "console/src/pages/knowledge/mod.rs",
    "console/src/pages/tools/apps.rs",
];

/// Returns the path below `crates/` and the code, without its tests, of each source file.
fn sources() -> Vec<(String, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("crates");
    let mut sources = Vec::new();
    for entry in walkdir::WalkDir::new(&root) {
        let file = entry.unwrap().into_path();
        let path = file.strip_prefix(&root).unwrap().to_string_lossy().replace('\\', "/");
        if path.contains("/src/") && path.ends_with(".rs") && !path.ends_with("tests.rs") {
            let code = std::fs::read_to_string(&file).unwrap();
            sources.push((path, code.split("#[cfg(test)]\nmod tests {").next().unwrap().into()));
        }
    }
    sources
}

/// Matches the name of any operation, and any command.
fn tool_or_command(sources: &[(String, String)]) -> Regex {
    let definition = Regex::new(r#"\bdefine\(\s*"(\w+_\w+)""#).unwrap();
    let defined = sources.iter().flat_map(|(_, code)| definition.captures_iter(code));
    let names: BTreeSet<&str> = defined.map(|found| found.get(1).unwrap().as_str()).collect();
    assert!(names.contains("cancel_run") && names.len() > 100, "{names:?}");
    Regex::new(&format!(r"\b({})\b|`synapse |`--[a-z]", Vec::from_iter(names).join("|"))).unwrap()
}

#[test]
fn no_message_that_can_reach_the_console_names_a_tool_or_a_command() {
    let sources = sources();
    let named = tool_or_command(&sources);
    // Comments, characters and the definitions of operations are matched only to be passed over.
    let string = r#""(?:\\.|[^"\\])*""#;
    let passed_over = format!(r#"//[^\n]*|'(?:\\.|[^\\'])'|\bdefine\(\s*"\w+",[^")]*(?:{string})?"#);
    let token = Regex::new(&format!(r##"(?s){passed_over}|(r#".*?"#|{string})"##)).unwrap();
    let mut faults = Vec::new();
    for (path, code) in &sources {
        if NOT_FOR_THE_CONSOLE.iter().any(|start| path.starts_with(start)) {
            continue;
        }
        let texts = token.captures_iter(code).filter_map(|found| Some(found.get(1)?.as_str()));
        let naming = texts.filter(|text| text.contains(' ') && named.is_match(text));
        faults.extend(naming.map(|text| format!("{path}: {text}")));
    }
    assert!(faults.is_empty(), "Leave the tool or the command to a row of NextStep:\n{}", faults.join("\n"));
}

#[tokio::test]
async fn each_next_step_gives_a_person_no_command_and_a_screen_that_exists() {
    let named = tool_or_command(&sources());
    let server = Server::start().await;
    let operator = Visitor::operator(&server).await;
    for step in NextStep::examples() {
        assert!(!named.is_match(&step.words(Reader::Person)), "{step:?}");
        if let Some(screen) = step.screen() {
            operator.read(screen).await;
        }
    }
}

#[tokio::test]
async fn the_same_refusal_names_a_command_to_a_program_and_links_a_screen_for_a_person() {
    let server = Server::start().await;
    let mcp = server.mcp().await;
    let url = format!("{}/{{{{global.TOKEN}}}}", server.url.replace("127.0.0.1", "localhost"));
    mcp.call("create_http_tool", json!({"name": "look", "method": "GET", "url": url})).await;
    let saved =
        mcp.create("Look", json!([{"id": "a", "type": "tool", "forced_tool": "look", "tool_arguments": {}}])).await;
    let command = "`synapse variables set TOKEN --host localhost`";
    assert_says(&saved["warnings"], command);
    assert_says(mcp.refused("run_orchestration", json!({"orchestration_id": "Look"}), "not_runnable").await, command);

    let operator = Visitor::operator(&server).await;
    let screen = "An admin sets TOKEN under Settings, Variables, for localhost.";
    let path = format!("/workflows/{}", saved["id"].as_str().unwrap());
    assert_says(words_in(&operator.read(&path).await, "main"), screen);
    let run = async |arguments| operator.send_unoffered("run_orchestration", arguments).await.text().await.unwrap();
    let refused = run(json!({"orchestration_id": "Look"})).await;
    assert_says(words_in(&refused, ".error"), "There is no variable TOKEN.");
    assert_eq!(words_in(&refused, ".error a[href='/settings/variables']"), screen);

    let refused = run(json!({})).await;
    assert_eq!(words_in(&refused, ".error"), "This needs orchestration_id. Fill that in, and send it again.");
    let viewer = Visitor::with_role(&server, "viewer").await;
    let refused = viewer.get("/settings/keys").await.text().await.unwrap();
    assert_says(words_in(&refused, ".error"), "This needs the role admin");
}
