//! A site on loopback that keeps each request as it came, and answers as the test says.

use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use crate::support::{Mcp, Server};

#[derive(Clone, Debug)]
pub struct Received {
    pub method: Method,
    pub path: String,
    pub headers: HeaderMap,
    pub body: String,
    pub bytes: Bytes,
}

impl Received {
    /// It is empty if the request has no such header.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    /// The name, the file's name, the type and the text of each part of a multipart body.
    pub async fn parts(self) -> Value {
        let boundary = multer::parse_boundary(self.header("content-type")).unwrap();
        let mut parser = multer::Multipart::new(futures::stream::iter([std::io::Result::Ok(self.bytes)]), boundary);
        let mut parts = Vec::new();
        while let Some(part) = parser.next_field().await.unwrap() {
            let (name, file_name) = (json!(part.name()), json!(part.file_name()));
            let content_type = part.content_type().map(ToString::to_string);
            parts.push(json!([name, file_name, content_type, part.text().await.unwrap()]));
        }
        parts.into()
    }

    pub fn parameter(&self, name: &str) -> Option<String> {
        form_field(self.path.split_once('?')?.1, name)
    }
}

pub fn form_field(form: &str, name: &str) -> Option<String> {
    url::form_urlencoded::parse(form.as_bytes()).find(|(other, _)| other == name).map(|(_, value)| value.into())
}

pub struct Site {
    pub url: String,
    received: Arc<Mutex<Vec<Received>>>,
}

impl Site {
    pub async fn answering(answer: impl Fn(&Received) -> Response + Clone + Send + Sync + 'static) -> Self {
        let received = Arc::new(Mutex::new(Vec::new()));
        let log = received.clone();
        let serve = move |method: Method, uri: Uri, headers: HeaderMap, bytes: Bytes| {
            let body = String::from_utf8_lossy(&bytes).into();
            let request = Received { method, path: uri.to_string(), headers, body, bytes };
            let response = answer(&request);
            log.lock().unwrap().push(request);
            async { response }
        };
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(serve)).into_future());
        Self { url, received }
    }

    /// It answers everything with `ok`.
    pub async fn start() -> Self {
        Self::answering(|_| "ok".into_response()).await
    }

    /// What has come since the last look.
    pub fn take(&self) -> Vec<Received> {
        std::mem::take(&mut self.received.lock().unwrap())
    }

    /// The method and the path of what has come since the last look.
    pub fn take_lines(&self) -> Vec<String> {
        self.take().iter().map(|request| format!("{} {}", request.method, request.path)).collect()
    }

    #[track_caller]
    pub fn only_request(&self) -> Received {
        let mut requests = self.take();
        assert_eq!(requests.len(), 1, "{requests:?}");
        requests.remove(0)
    }
}

pub fn json_reply(text: impl Into<String>) -> Response {
    ([("content-type", "application/json")], text.into()).into_response()
}

pub fn too_many(retry_after: &'static str) -> Response {
    (StatusCode::TOO_MANY_REQUESTS, [("retry-after", retry_after)]).into_response()
}

/// Binds the variable to the host and the port of each of `sites`.
pub async fn set_variable(server: &Server, name: &str, value: &str, sites: &[&Site]) {
    let hosts: Vec<_> = sites.iter().map(|site| &site.url).collect();
    let set =
        server.operation(&server.key, "set_variable", json!({"name": name, "value": value, "hosts": hosts})).await;
    assert_eq!(set.0, 200, "{}", set.1);
}

/// Saves `tool` under the name `it`, and calls it once.
pub async fn try_tool(mcp: &Mcp, mut tool: Value, arguments: Value) -> Value {
    tool["name"] = "it".into();
    mcp.call("create_http_tool", tool).await;
    call_once(mcp, "it", arguments).await
}

/// The result of the first step of a run that must have completed.
#[track_caller]
pub fn output(run: &Value) -> &Value {
    assert_eq!(run["status"], "completed", "{run}");
    &run["steps"][0]["output"]
}

pub async fn server_for_sites() -> Server {
    Server::start_with(&[], &[("SYNAPSE_ALLOW_PRIVATE_HOSTS", "127.0.0.1")]).await
}

/// Runs a new workflow of these steps to its end or its first question.
pub async fn run_steps(mcp: &Mcp, steps: Value) -> Value {
    let name = synapse_base::ids::new_id("flow");
    mcp.create(&name, steps).await;
    mcp.settled(&mcp.start(&name).await).await
}

pub async fn call_once(mcp: &Mcp, tool: &str, arguments: Value) -> Value {
    run_steps(mcp, json!([super::call(tool, arguments, None)])).await
}

/// Rewrites every version of a tool as an earlier release could have stored it, and starts the server again.
pub async fn store_as_released(server: &mut Server, tool: Value) -> Mcp {
    let mut document =
        json!({"name": "", "description": "", "url": "", "method": "POST", "headers": {}, "input_schema": {}});
    document.as_object_mut().unwrap().extend(tool.as_object().unwrap().clone());
    let name = tool["name"].as_str().unwrap().to_owned();
    let document = document.to_string();
    server.stop_and_write(move |tx| async move {
        tx.execute(synapse_store::install_sql!(
            "UPDATE definitions SET document = $2 WHERE kind = 'tool' AND id = $1",
            name,
            document
        ))
        .await
    });
    server.kill_and_restart().await
}
