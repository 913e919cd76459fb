//! One workspace's Python or documents make no other's wait.

use futures::future::join_all;
use serde_json::{Value, json};

use crate::support::{Mcp, Server};
use crate::tools::call;
use crate::tools::site::run_steps;

const ENDLESS: &str = "while True:\n    pass";

fn cores() -> usize {
    std::thread::available_parallelism().unwrap().get()
}

fn python(code: &str) -> Value {
    json!([{"id": "code", "type": "transform", "transform_code": code, "output_key": "out"}])
}

async fn create_python_tool(server: &Server, name: &str, code: &str) {
    let tool = json!({"name": name, "description": "Computes.", "code": code});
    assert_eq!(server.operation(&server.key, "create_python_tool", tool).await.0, 200);
}

async fn failed_runs(mcp: &Mcp) -> usize {
    mcp.call("list_runs", json!({"status": "failed", "limit": 100})).await["runs"].as_array().unwrap().len()
}

/// Each endless run holds a child until it fails. So the failures count how long the others had to wait.
#[tokio::test]
async fn endless_python_holds_up_neither_another_workspace_nor_saving() {
    let server = Server::start().await;
    let busy = server.mcp().await;
    let other = server.mcp_in_new_workspace("other", &[]).await;
    create_python_tool(&server, "endless", ENDLESS).await;
    busy.create("Step", python(ENDLESS)).await;
    busy.create("Tool", json!([call("endless", json!({}), None)])).await;
    join_all(["Step", "Tool"].repeat(5 * cores()).into_iter().map(|name| busy.start(name))).await;

    let before = failed_runs(&busy).await;
    assert_eq!(run_steps(&other, python("result = 1 + 1")).await["state"]["out"], 2);
    busy.create("Another", python("result = 3")).await;
    assert!(failed_runs(&busy).await - before <= cores());
}

#[cfg(unix)]
mod readers {
    use std::fs;
    use std::os::unix::fs::PermissionsExt;

    use base64::Engine;
    use base64::engine::general_purpose::STANDARD;

    use super::*;
    use crate::support::eventually;

    /// A stand-in for Tesseract. It notes that it has begun, and holds its reader until the test removes the note.
    const SLOW_OCR: &str = "#!/bin/sh\n: > \"$0.$$\"\nwhile [ -e \"$0.$$\" ]; do /bin/sleep 0.1; done\n";
    const SCAN: &[u8] = include_bytes!("../../crates/documents/src/tests/files/scans/askew.jpg");

    async fn workspace_with_a_base(server: &Server, name: &str) -> Mcp {
        let mcp = server.mcp_in_new_workspace(name, &[]).await;
        mcp.call("create_knowledge_base", json!({"name": "Files"})).await;
        mcp
    }

    async fn add_scans(mcp: &Mcp, count: usize) {
        let scan =
            |number| json!({"kb": "Files", "name": format!("{number}.jpg"), "content_base64": STANDARD.encode(SCAN)});
        join_all((0..count).map(|number| mcp.raw("add_document", scan(number)))).await;
    }

    #[tokio::test]
    async fn a_note_passes_the_uploads_of_two_other_workspaces() {
        let folder = tempfile::tempdir().unwrap();
        let program = folder.path().join("tesseract");
        fs::write(&program, SLOW_OCR).unwrap();
        fs::set_permissions(&program, fs::Permissions::from_mode(0o755)).unwrap();
        let server = Server::start_with(&[], &[("PATH", folder.path().to_str().unwrap())]).await;
        let first = workspace_with_a_base(&server, "first").await;
        let second = workspace_with_a_base(&server, "second").await;
        let third = workspace_with_a_base(&server, "third").await;
        let being_read = || fs::read_dir(folder.path()).unwrap().count() - 1;
        let until_being_read = async |count| eventually(async || (being_read() == count).then_some(())).await;

        let more_scans = async {
            until_being_read(cores()).await;
            add_scans(&second, 4).await;
        };
        let note = async {
            until_being_read(cores() + 1).await;
            let note = json!({"kb": "Files", "name": "note.txt", "text": "The door code is 4711."});
            assert_eq!(third.call("add_document", note).await["passages"], 1);
            assert_eq!(being_read(), cores() + 1);
        };
        tokio::select! {
            () = add_scans(&first, cores() + 10) => panic!("the scans should still be waiting"),
            () = more_scans => panic!("the scans should still be waiting"),
            () = note => {}
        }
    }
}
