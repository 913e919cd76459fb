//! When a tool's connection is used again.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use super::site::server_for_sites;
use super::{call, create_tool};
use crate::support::{Mcp, Server};

async fn site_with(method: &str) -> (TcpListener, Server, Mcp) {
    let site = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let server = server_for_sites().await;
    let mcp = server.mcp().await;
    create_tool(&mcp, "send", method, format!("http://{}/", site.local_addr().unwrap())).await;
    mcp.create("Send", json!([call("send", json!({}), None)])).await;
    (site, server, mcp)
}

/// Accepts a connection and reads its request, whose body is `{}` if it has one.
async fn next_request(site: &TcpListener) -> TcpStream {
    let accepted = tokio::time::timeout(Duration::from_secs(60), site.accept()).await;
    let (mut connection, _) = accepted.expect("a new connection should come").unwrap();
    let mut request = Vec::new();
    while !request.ends_with(if request.starts_with(b"POST") { b"\r\n\r\n{}" } else { b"\r\n\r\n" }) {
        request.push(connection.read_u8().await.unwrap());
    }
    connection
}

async fn answer(connection: &mut TcpStream, mcp: &Mcp, run: &Value) {
    connection.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\n\r\nok").await.unwrap();
    assert_eq!(mcp.settled(run).await["response"], "ok");
}

#[tokio::test]
async fn a_write_never_goes_on_a_connection_that_has_been_idle_for_a_second() {
    let (site, _server, mcp) = site_with("POST").await;
    let mut kept_open = Vec::new();
    for _ in 0..2 {
        let run = mcp.start("Send").await;
        let mut connection = next_request(&site).await;
        answer(&mut connection, &mcp, &run).await;
        kept_open.push(connection);
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

#[tokio::test]
async fn a_read_whose_connection_breaks_goes_once_more_and_a_write_does_not() {
    let (site, _server, mcp) = site_with("GET").await;
    let run = mcp.start("Send").await;
    drop(next_request(&site).await);
    answer(&mut next_request(&site).await, &mcp, &run).await;

    let (site, _server, mcp) = site_with("POST").await;
    let run = mcp.start("Send").await;
    drop(next_request(&site).await);
    assert_eq!(mcp.settled(&run).await["human_input_required"]["kind"], "unknown_outcome");
}
