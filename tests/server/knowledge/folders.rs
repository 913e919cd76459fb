//! `synapse knowledge add`.

use serde_json::json;

use super::{BASE, files};
use crate::support::{Output, Server, assert_says};

#[tokio::test]
async fn a_folder_added_again_takes_in_only_what_changed_and_names_what_it_cannot_read() {
    let server = Server::start().await;
    let folder = server.file("docs");
    std::fs::create_dir_all(format!("{folder}/hr")).unwrap();
    let write = |name: &str, bytes: &[u8]| std::fs::write(format!("{folder}/{name}"), bytes).unwrap();
    write("hr/leave.PDF", &files::pdf(&["Welcome.", "Leave is sixteen weeks."]));
    write("hr/scan.pdf", &files::pdf(&[""]));
    write("hours.txt", b"We open at nine.");
    write("old.md", b"Telex");
    for private in [".secret.txt", "~$open.docx", "id_rsa"] {
        write(private, b"Hush");
    }
    let add = |options: &[&str]| {
        Output::of(&mut server.command(&[&["knowledge", "add", BASE, &folder], options].concat()), "")
    };
    let first = add(&["--metadata", "year=2026"]);
    assert_eq!(
        (first.code, first.stdout.trim()),
        (1, "Handbook: 3 added, 0 replaced, 0 unchanged, 0 removed, 1 failed")
    );
    assert_says(&first.stderr, "`docs/hr/scan.pdf` was not taken in. It has no text");
    assert_says(&first.stderr, "Skipped 1 with no ending: docs/id_rsa");
    assert_says(server.cli(&["knowledge", "search", BASE, "sixteen"]), "[K1] Handbook: docs/hr/leave.PDF, page 2");

    write("hours.txt", b"We open at ten.");
    ["old.md", "hr/scan.pdf"].iter().for_each(|name| std::fs::remove_file(format!("{folder}/{name}")).unwrap());
    let second = add(&[]);
    assert_eq!(
        (second.code, second.stdout.trim()),
        (0, "Handbook: 0 added, 1 replaced, 1 unchanged, 0 removed, 0 failed")
    );
    assert_says(&second.stderr, "Kept docs/old.md");
    let mcp = server.mcp().await;
    mcp.add("by hand", "Telex").await;
    assert_says(add(&["--prune"]).stdout, "2 unchanged, 1 removed");
    assert_eq!(mcp.finds(json!({"query": "telex hush nine"})).await, ["by hand"]);
    assert_eq!(mcp.finds(json!({"query": "ten", "filters": r#"{"year": {"$gt": 2025}}"#})).await, ["docs/hours.txt"]);
}

#[tokio::test]
async fn a_folder_gives_its_slides_and_code_and_keeps_its_secrets_and_dependencies() {
    let server = Server::start().await;
    let folder = server.file("team");
    let write = |name: &str, bytes: &[u8]| {
        let path = std::path::Path::new(&folder).join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, bytes).unwrap();
    };
    write("deck.pptx", include_bytes!("../../../crates/documents/src/tests/files/deck.pptx"));
    write("app/pay.py", b"import math\n\ndef overtime(hours):\n    return hours * 1.5\n");
    write("vendor/password-policy.txt", b"Suppliers change theirs yearly.");
    let key = format!(r#"{{"note": "Hush", "key": "-----BEGIN PRIVATE KEY-----\n{}\n"}}"#, "A".repeat(64));
    write("app/acme-4711.json", key.as_bytes());
    write("app/package.json", br#"{"name": "app"}"#);
    let private = [".env", "prod.env", "app/secrets.prod.yaml", "app/node_modules/a/README.md", "app/dist/a.js"];
    for name in private.into_iter().chain(["a.mp4", "b.mp4", "c.mp4", "d.mp4"]) {
        write(name, b"Hush");
    }
    let added = Output::of(&mut server.command(&["knowledge", "add", BASE, &folder]), "");
    assert_says(&added.stdout, "4 added, 0 replaced, 0 unchanged, 0 removed, 0 failed");
    for line in [
        "Skipped 4 of the kind .mp4, which is not read: team/a.mp4, team/b.mp4, team/c.mp4, …",
        "Skipped 3 that may hold secrets: team/app/acme-4711.json, team/app/secrets.prod.yaml, team/prod.env",
        "Skipped 2 that a tool installed or built: team/app/dist/, team/app/node_modules/",
        "Skipped 1 hidden: team/.env",
        "Warning for team/deck.pptx: These slides are hidden",
    ] {
        assert_says(&added.stderr, line);
    }
    let mcp = server.mcp().await;
    assert!(mcp.finds(json!({"query": "hush"})).await.is_empty());
    assert_eq!(mcp.passages("pilot").await[0]["location"], "slide 1, Leave");
    assert_eq!(mcp.passages("overtime").await[0]["location"], "lines 1-4");
}
