//! The system's certificates cannot be read at the first call, as when the server has run out of files.
#![cfg(target_os = "linux")]

use serde_json::json;

use crate::support::{Provider, Server, assert_says, eventually, llm};
use crate::tools::create_tool;
use crate::tools::site::{Site, call_once};

/// Any authority will do, because the calls are plain HTTP.
const AUTHORITY: &str = "-----BEGIN CERTIFICATE-----
MIIBdTCCARugAwIBAgIUW0xlolr7bGG04J6hxjxbbHkgV18wCgYIKoZIzj0EAwIw
DzENMAsGA1UEAwwEdGVzdDAgFw0yNzAxMDEwOTUxMDZaGA8yMTI2MTIwODA5NTEw
NlowDzENMAsGA1UEAwwEdGVzdDBZMBMGByqGSM49AgEGCCqGSM49AwEHA0IABNXv
F3gUkChR525c9BomMCHntmlVo90s4n44K6jFpQv0E4UNiiHbO3WnjWKhYG8Fs3qQ
3UeMDFmCHZ5dNuIuSwujUzBRMB0GA1UdDgQWBBSbjncQUGqiMY6+B1uip5fZT/A3
njAfBgNVHSMEGDAWgBSbjncQUGqiMY6+B1uip5fZT/A3njAPBgNVHRMBAf8EBTAD
AQH/MAoGCCqGSM49BAMCA0gAMEUCIAXLZYKmuFmxg8XqJtkzUgMel7KSLJ7nDd/C
fRlqlckAAiEAhQeDlNRkuNM00mRWy0K2VvnFMac3LkTxeKMPTY9P02M=
-----END CERTIFICATE-----
";

/// The server looks for its certificates in the returned file, which is not there yet.
async fn server_without_certificates(provider: &Provider) -> (Server, String) {
    let mut server = Server::not_started(&[], &provider.settings()).await;
    let file = server.file("authorities.pem");
    server.set("SSL_CERT_FILE", &file);
    server.start_again();
    (server, file)
}

#[tokio::test]
async fn a_tool_works_as_soon_as_the_certificates_can_be_read() {
    let (server, file) = server_without_certificates(&Provider::start().await).await;
    let site = Site::start().await;
    let mcp = server.mcp().await;
    create_tool(&mcp, "send", "POST", site.url.clone()).await;
    assert_says(&call_once(&mcp, "send", json!({})).await["error"], "No CA certificates");

    std::fs::write(file, AUTHORITY).unwrap();
    assert_eq!(call_once(&mcp, "send", json!({})).await["status"], "completed");
    assert_eq!(site.take().len(), 1);
}

#[tokio::test]
async fn a_model_call_is_tried_again_until_the_certificates_can_be_read() {
    let provider = Provider::start().await;
    let (server, file) = server_without_certificates(&provider).await;
    let mcp = server.mcp().await;
    mcp.create("Ask", json!([llm("ask", None)])).await;
    let run = mcp.start("Ask").await;
    eventually(async || server.log().into_iter().find(|line| line.contains("No CA certificates"))).await;

    std::fs::write(file, AUTHORITY).unwrap();
    provider.next().await.say("done");
    assert_eq!(mcp.settled(&run).await["response"], "done");
}
