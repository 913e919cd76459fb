//! Starts many chats at once through MCP, with a model on loopback that takes one second for each reply.
//!
//!     cargo bench --bench chats -- [CHATS]

#![expect(clippy::print_stdout, reason = "it prints its figures")]
#![expect(clippy::disallowed_methods, reason = "it is a client of the server")]

mod support;

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::json;
use support::{Server, median, new_folder};

const MODEL_TIME: Duration = Duration::from_secs(1);

async fn start_model() -> Result<String> {
    let reply = async |_: axum::body::Bytes| {
        tokio::time::sleep(MODEL_TIME).await;
        axum::Json(
            json!({"model": "slow", "choices": [{"message": {"role": "assistant", "content": "Hello."}, "finish_reason": "stop"}]}),
        )
    };
    let socket = tokio::net::TcpSocket::new_v4()?;
    socket.bind("127.0.0.1:0".parse()?)?;
    let url = format!("http://{}", socket.local_addr()?);
    tokio::spawn(axum::serve(socket.listen(4096)?, axum::Router::new().fallback(reply)).into_future());
    Ok(url)
}

async fn chat(server: &Server) -> Result<Duration> {
    let request = server.tool_call("chat_with_agent", json!({"agent": "Clerk", "message": "Hello?"}))?;
    let started = Instant::now();
    let reply = server.http.execute(request).await?.text().await?;
    ensure!(reply.contains("\"response\":\"Hello.\""), "a chat went wrong: {reply}");
    Ok(started.elapsed())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let chats = std::env::args().find_map(|argument| argument.parse().ok()).unwrap_or(1_000);
    let http = reqwest::Client::builder().no_proxy().build()?;
    let folder = new_folder()?;
    let server = Server::start(&http, folder.path()).await?;
    server.operation("set_provider", json!({"name": "openai", "url": start_model().await?, "model": "slow"})).await?;
    server.operation("create_http_tool", json!({"name": "tickets", "url": "https://api.example.com/tickets"})).await?;
    server
        .operation("create_agent", json!({"name": "Clerk", "system_prompt": "Be brief.", "tools": ["tickets"]}))
        .await?;
    server.wait_for_embeddings().await?;

    let cpu_before = server.cpu_seconds()?;
    let started = Instant::now();
    let times = futures::future::try_join_all((0..chats).map(|_| chat(&server))).await?;
    let all = started.elapsed();
    let cpu_ms = (server.cpu_seconds()? - cpu_before) / f64::from(chats) * 1000.0;
    let peak = server.mib("VmHWM")?;
    println!(
        "{chats} chats: all done in {all:.2?}, median {:.2?}, {cpu_ms:.2} ms CPU a chat, at most {peak:.0} MiB resident",
        median(times)
    );
    Ok(())
}
