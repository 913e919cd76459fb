//! The command line, with pipes. `tests/clients` gives it a terminal.

use serde_json::json;
use tokio::io::{AsyncRead, AsyncReadExt};

use crate::agents::{Office, agent_step};

async fn read_up_to(output: &mut (impl AsyncRead + Unpin), words: &str) -> String {
    let mut read = Vec::new();
    while !read.ends_with(words.as_bytes()) {
        read.push(output.read_u8().await.unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&read))));
    }
    String::from_utf8(read).unwrap()
}

#[tokio::test]
async fn words_go_to_standard_error_as_they_come_and_only_the_response_to_standard_output() {
    let office = Office::open().await;
    let mut command = tokio::process::Command::from(office.server.command(&["chat", "Clerk", "Hello?"]));
    let mut chat = command.kill_on_drop(true).spawn().unwrap();
    let mut stderr = chat.stderr.take().unwrap();
    let broken = office.model.next().await.stream();
    broken.say("\u{1b}[2JWrong");
    read_up_to(&mut stderr, "\u{fffd}[2JWrong").await;
    drop(broken);
    let reply = office.model.next().await.stream();
    reply.say("Right");
    assert_eq!(read_up_to(&mut stderr, "Right").await, "\n[The model's words above were taken back.]\nRight");
    reply.say(".");
    reply.finish();
    let output = chat.wait_with_output().await.unwrap();
    assert_eq!((output.status.code(), &output.stdout[..]), (Some(0), &b"Right.\n"[..]));
}

#[tokio::test]
async fn words_come_after_the_line_of_an_earlier_call_and_before_that_of_their_step() {
    let office = Office::open().await;
    office.mcp.create("Look", json!([agent_step("Clerk")])).await;
    let mut command = tokio::process::Command::from(office.server.command(&["run", "Look"]));
    let mut run = command.kill_on_drop(true).spawn().unwrap();
    let mut stderr = run.stderr.take().unwrap();
    // These words show that the command has begun to listen.
    let broken = office.model.next().await.stream();
    broken.say("Hm");
    read_up_to(&mut stderr, "Hm").await;
    drop(broken);
    office.model.next().await.call(&[("tickets", json!({}))]);
    office.site.next().await.respond("none");
    let reply = office.model.next().await.stream();
    reply.say("No");
    let before = read_up_to(&mut stderr, "work: No").await;
    assert!(before.contains("✓ Clerk called tickets"), "{before}");
    reply.say(" tickets.");
    reply.finish();
    assert_eq!(read_up_to(&mut stderr, "(agent)").await, " tickets.\n✓ work (agent)");
}
