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
    assert_says(&first.stderr, "Skipped docs/id_rsa");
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
