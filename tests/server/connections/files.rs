//! A server that may open only a few files.

use futures::future::join_all;
use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};
use serde_json::json;

use super::{head, send, until_closed};
use crate::support::{Server, assert_says, eventually};

#[tokio::test]
async fn connections_wait_while_the_server_is_out_of_files_and_are_then_served() {
    let server = Server::start().await;
    let process = Pid::from_raw(server.process_id().cast_signed());
    let no_files = Rlimit { current: Some(0), ..getrlimit(Resource::Nofile) };
    let usual = prlimit(process, Resource::Nofile, no_files).unwrap();
    let request = head(&server, "list_runs", 2) + "{}";
    let waiting = join_all((0..5).map(|_| send(&server, &request))).await;
    eventually(async || server.log().into_iter().find(|line| line.contains("new connections must wait"))).await;

    prlimit(process, Resource::Nofile, usual).unwrap();
    for socket in waiting {
        assert_says(until_closed(socket).await, "HTTP/1.1 200");
    }
    assert_eq!(server.operation(&server.key, "list_runs", json!({})).await.0, 200);
}
