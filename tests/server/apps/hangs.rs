//! Programs that hang, start slowly or will not end.

use std::fs;

use serde_json::{Value, json};

use super::add;
use crate::support::{Mcp, Server, assert_says, eventually};
use crate::tools::call;
use crate::tools::site::run_steps;

/// For `sh -c`. It notes its starts and calls in files, and ignores SIGTERM. The file `before` is run at each start.
/// A call says what it wants: `hang` stops the whole program, and `ignore` only gets no reply.
const PROGRAM: &str = r#"
trap '' TERM
echo $$ >> "$0.starts"
[ -e "$0.before" ] && . "$0.before"
while read -r line; do
  case $line in
    *'"initialize"'*) result='{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"a","version":"1"}}';;
    *'"tools/list"'*) result='{"tools":[{"name":"act","inputSchema":{"type":"object"}}]}';;
    *'"ping"'*) result='{}';;
    *'"hang"'*) /bin/sleep 300 & echo $! >> "$0.children"; wait;;
    *'"ignore"'*) continue;;
    *'"tools/call"'*) echo $$ >> "$0.calls"; result='{"content":[]}';;
    *) continue;;
  esac
  id=${line#*'"id":'}
  printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "${id%%,*}" "$result"
done"#;

async fn server_with_the_app() -> (Server, Mcp) {
    let server = Server::start().await;
    assert_says(add(&server, &["crm", "--", "/bin/sh", "-c", PROGRAM, &server.file("app")], "").stdout, "crm__act");
    let mcp = server.mcp().await;
    (server, mcp)
}

fn step(wanted: &str, timeout_seconds: u32) -> Value {
    let mut step = call("crm__act", json!({"wanted": wanted}), None);
    step["timeout_seconds"] = timeout_seconds.into();
    json!([step])
}

/// The ids of the processes in one of the program's files.
fn noted(server: &Server, what: &str) -> Vec<String> {
    fs::read_to_string(server.file(&format!("app.{what}"))).unwrap_or_default().lines().map(String::from).collect()
}

async fn until_ended(process: &str) {
    let is_running = || fs::read_to_string(format!("/proc/{process}/stat")).is_ok_and(|stat| !stat.contains(") Z "));
    eventually(async || (!is_running()).then_some(())).await;
}

#[tokio::test]
async fn a_program_that_hangs_is_replaced_before_the_next_write_is_sent() {
    let (server, mcp) = server_with_the_app().await;
    assert_eq!(run_steps(&mcp, step("hang", 1)).await["questions"][0]["kind"], "unknown_outcome");
    assert_eq!(run_steps(&mcp, step("reply", 6)).await["status"], "completed");

    let starts = noted(&server, "starts");
    assert_eq!(noted(&server, "calls"), starts[1..]);
    until_ended(&starts[0]).await;
    until_ended(&noted(&server, "children")[0]).await;
}

#[tokio::test]
async fn a_program_that_answers_pings_is_kept_until_two_calls_in_a_row_time_out() {
    let (server, mcp) = server_with_the_app().await;
    run_steps(&mcp, step("ignore", 1)).await;
    assert_eq!(run_steps(&mcp, step("reply", 30)).await["status"], "completed");
    assert_eq!(noted(&server, "starts").len(), 1);

    tokio::join!(run_steps(&mcp, step("ignore", 1)), run_steps(&mcp, step("ignore", 2)));
    assert_eq!(run_steps(&mcp, step("reply", 30)).await["status"], "completed");
    assert_eq!(noted(&server, "starts").len(), 2);
}

#[tokio::test]
async fn a_start_that_hangs_fails_its_step_in_the_steps_time_and_the_next_call_starts_again() {
    let (mut server, _) = server_with_the_app().await;
    fs::write(server.file("app.before"), "/bin/sleep 300").unwrap();
    let mcp = server.kill_and_restart().await;
    assert_says(&run_steps(&mcp, step("reply", 2)).await["error"], "did not answer within 2 s");
    until_ended(&noted(&server, "starts")[1]).await;

    fs::remove_file(server.file("app.before")).unwrap();
    assert_eq!(run_steps(&mcp, step("reply", 30)).await["status"], "completed");
    assert_eq!(noted(&server, "calls"), noted(&server, "starts")[2..]);
}

#[tokio::test]
async fn a_program_that_starts_more_slowly_than_its_steps_allow_comes_up_all_the_same() {
    let (mut server, _) = server_with_the_app().await;
    fs::write(server.file("app.before"), "/bin/sleep 1.5").unwrap();
    let mcp = server.kill_and_restart().await;
    assert_eq!(run_steps(&mcp, step("reply", 1)).await["status"], "failed");
    for _ in 0..20 {
        if run_steps(&mcp, step("reply", 1)).await["status"] == "completed" {
            break;
        }
    }
    assert_eq!(noted(&server, "calls").len(), 1);
}

#[tokio::test]
async fn a_program_and_its_children_end_when_the_server_is_killed() {
    let (mut server, mcp) = server_with_the_app().await;
    mcp.create("Hang", step("hang", 300)).await;
    mcp.start("Hang").await;
    let child = eventually(async || noted(&server, "children").pop()).await;
    server.kill();
    until_ended(&noted(&server, "starts")[0]).await;
    until_ended(&child).await;
}
