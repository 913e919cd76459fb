//! PDFs, scans and photos, through `synapse knowledge add`.

use serde_json::Value;

use super::{BASE, file, files};
use crate::support::{Output, Server, assert_says};

fn sample(name: &str) -> String {
    format!("{}/crates/documents/src/tests/files/{name}", env!("CARGO_MANIFEST_DIR"))
}

fn add(server: &Server, path: &str) -> Output {
    Output::of(&mut server.command(&["knowledge", "add", BASE, path]), "")
}

async fn best_passage(server: &Server, query: &str) -> Value {
    server.mcp().await.passages(query).await[0].take()
}

async fn without_ocr() -> Server {
    Server::start_with(&[], &[("PATH", "")]).await
}

async fn with_ocr() -> Server {
    Server::start_with(&[], &[("PATH", &std::env::var("PATH").unwrap())]).await
}

#[tokio::test]
async fn pdfs_from_many_programs_are_found_by_the_words_that_they_show() {
    let server = without_ocr().await;
    let added = add(&server, &sample("pdf"));
    assert_eq!(added.code, 0, "{}", added.stderr);
    for (query, text) in [
        ("الأمومة", "مدة إجازة الأمومة ستة عشر أسبوعا في عام 2024"),
        ("Birch", "Date: 04 Jan | Description: Birch Ltd | Paid out: 200.00 | Balance: 1,300.00"),
        ("vendors", "third-party"),
        ("bonus", "A bonus of 1,250.75 is paid on 2024-03-09"),
    ] {
        assert_says(&best_passage(&server, query).await["text"], text);
    }
}

#[tokio::test]
async fn five_hundred_pages_are_read_to_the_last() {
    let server = without_ocr().await;
    let mcp = server.mcp().await;
    mcp.new_base(BASE).await;
    let pages: Vec<String> =
        (1..=500).map(|page| format!("Clause{page} applies.) Tj 14 TL (It says so.) ' (")).collect();
    mcp.call("add_document", file("long.pdf", &files::pdf(&pages.iter().map(String::as_str).collect::<Vec<_>>())))
        .await;
    let last = best_passage(&server, "Clause500").await;
    assert_eq!(last["location"], "page 500");
    assert_eq!(last["text"], "Clause500 applies.\nIt says so.");
}

#[tokio::test]
async fn without_ocr_the_unread_pages_are_named_with_how_to_get_it() {
    let server = without_ocr().await;
    for (name, code, words) in [
        ("half-scanned.pdf", 0, "may be scanned: 2."),
        ("unnamed-glyphs.pdf", 0, "which letters they show: 2."),
        ("scan.pdf", 1, "probably scanned"),
        ("askew.jpg", 1, "It is a picture"),
    ] {
        let added = add(&server, &sample(&format!("scans/{name}")));
        assert_eq!(added.code, code, "{}", added.stderr);
        assert_says(&added.stderr, words);
        assert_says(&added.stderr, "apt install tesseract-ocr");
    }
    assert_eq!(best_passage(&server, "sixteen").await["location"], "page 1");
}

#[tokio::test]
async fn a_picture_in_a_folder_that_gives_no_text_is_skipped_and_no_failure() {
    let server = without_ocr().await;
    let folder = server.file("docs");
    std::fs::create_dir(&folder).unwrap();
    std::fs::copy(sample("scans/logo.png"), format!("{folder}/logo.png")).unwrap();
    std::fs::write(format!("{folder}/hours.txt"), "We open at nine.").unwrap();
    let added = add(&server, &folder);
    assert_eq!(added.code, 0, "{}", added.stderr);
    assert_says(&added.stderr, "Skipped 1 with only a picture: docs/logo.png. OCR needs");
}

#[tokio::test]
#[ignore = "needs tesseract; .ci/run installs it"]
async fn scans_and_photos_are_read_whichever_way_up_they_are() {
    let server = with_ocr().await;
    let mcp = server.mcp().await;
    for (name, words, page) in [
        ("on-its-side.png", "Parental leave lasts sixteen weeks and may be shared between both parents.", 1),
        ("askew.jpg", "Parental leave lasts sixteen weeks and may be shared between both parents.", 1),
        ("photo.webp", "Parental leave lasts sixteen weeks and may be shared between both parents.", 1),
        ("two-pages.tiff", "Visitors sign the book at the front desk.", 2),
        ("half-scanned.pdf", "Visitors sign the book at the front desk.", 2),
        ("unnamed-glyphs.pdf", "third-party vendors", 2),
    ] {
        mcp.new_base(name).await;
        let mut document = file(name, &std::fs::read(sample(&format!("scans/{name}"))).unwrap());
        document["kb"] = name.into();
        let added = mcp.call("add_document", document).await;
        assert!(added["warnings"].as_array().is_none_or(Vec::is_empty), "{added}");
        let found = mcp.call("search_knowledge", serde_json::json!({"kb": name, "query": words})).await;
        assert_says(&found["passages"][0]["text"], words);
        assert_eq!(found["passages"][0]["location"], format!("page {page}"));
    }
}

#[tokio::test]
#[ignore = "needs tesseract; .ci/run installs it"]
async fn a_picture_that_is_damaged_or_has_no_writing_says_so() {
    let server = with_ocr().await;
    let mcp = server.mcp().await;
    mcp.new_base(BASE).await;
    let whole = std::fs::read(sample("scans/on-its-side.png")).unwrap();
    let logo = std::fs::read(sample("scans/logo.png")).unwrap();
    for (bytes, why) in [(&whole[..200], "damaged"), (&logo[..], "nothing that it could read")] {
        assert_says(mcp.refused("add_document", file("a.png", bytes), "unreadable_document").await, why);
    }
}

/// The stand-in for Tesseract ends the reader that started it, as the system does when memory runs out, and stays.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn the_ocr_program_does_not_outlive_its_reader() {
    use std::os::unix::fs::PermissionsExt;

    let folder = tempfile::tempdir().unwrap();
    let program = folder.path().join("tesseract");
    let note = folder.path().join("process");
    let script = format!("#!/bin/sh\necho $$ > {}\nkill -9 $PPID\nexec /bin/sleep 600\n", note.display());
    std::fs::write(&program, script).unwrap();
    std::fs::set_permissions(&program, std::fs::Permissions::from_mode(0o755)).unwrap();
    let server = Server::start_with(&[], &[("PATH", folder.path().to_str().unwrap())]).await;
    assert_says(add(&server, &sample("scans/askew.jpg")).stderr, "stopped its reader");
    let command_line = format!("/proc/{}/cmdline", std::fs::read_to_string(note).unwrap().trim());
    crate::support::eventually(async || std::fs::read(&command_line).unwrap_or_default().is_empty().then_some(()))
        .await;
}
