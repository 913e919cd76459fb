//! Clients that are slow, silent or many.

mod budgets;
#[cfg(target_os = "linux")]
mod files;
mod timeouts;

use reqwest::Method;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::support::{Server, eventually};

/// Connects, and sends `text`.
async fn send(server: &Server, text: &str) -> TcpStream {
    let mut socket = TcpStream::connect(server.url.trim_start_matches("http://")).await.unwrap();
    socket.write_all(text.as_bytes()).await.unwrap();
    socket
}

/// The headers of a call of `operation`, which announce a body of `bytes` bytes.
fn head(server: &Server, operation: &str, bytes: usize) -> String {
    format!(
        "POST /api/v1/operations/{operation} HTTP/1.1\r\nHost: test\r\nConnection: close\r\n\
         Authorization: Bearer {}\r\nContent-Length: {bytes}\r\n\r\n",
        server.key
    )
}

/// All that the server sends until it closes the connection.
async fn until_closed(mut socket: TcpStream) -> String {
    let mut bytes = Vec::new();
    let reading = tokio::time::timeout(std::time::Duration::from_secs(60), socket.read_to_end(&mut bytes));
    _ = reading.await.expect("the server should close the connection");
    String::from_utf8_lossy(&bytes).into()
}

async fn gauge(server: &Server, name: &str) -> usize {
    let response = server.http(Method::GET, "/metrics").bearer_auth(&server.key).send().await.unwrap();
    let text = response.text().await.unwrap();
    text.lines().find_map(|line| line.strip_prefix(&format!("synapse_{name} "))).unwrap().parse().unwrap()
}

async fn until_gauge_is(server: &Server, name: &str, value: usize) {
    eventually(async || (gauge(server, name).await == value).then_some(())).await;
}
