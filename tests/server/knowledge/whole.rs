//! Reading a whole document, and reading again what an older reader read.

use serde_json::{Value, json};
use synapse_store::install_sql;

use super::{BASE, with_base};
use crate::support::{assert_says, each};

#[tokio::test]
async fn a_document_is_read_whole_and_in_order_or_from_a_passage_that_a_search_found() {
    let (_server, mcp) = with_base().await;
    let rows: Vec<_> = (1..=700).map(|row| format!("INV-{row},{}", row * 3)).collect();
    mcp.add("bills.csv", &format!("Invoice,Euros\n{}", rows.join("\n"))).await;
    let from = |cursor: &Value| json!({"kb": BASE, "name": "bills.csv", "cursor": cursor});
    let mut texts = Vec::new();
    let mut cursor = Value::Null;
    while texts.is_empty() || !cursor.is_null() {
        let mut read = mcp.call("read_document", from(&cursor)).await;
        texts.extend(each(&read["passages"], "text").into_iter().map(String::from));
        cursor = read["next_cursor"].take();
    }
    assert_eq!(texts, Vec::from_iter((1..=700).map(|row| format!("Invoice: INV-{row} | Euros: {}", row * 3))));

    let found = mcp.passages("INV-650").await[0].take();
    let opened = mcp.call("read_document", from(&found["cursor"])).await["passages"][0].take();
    assert_eq!((&opened["text"], &opened["location"]), (&found["text"], &found["location"]));
    mcp.add("bills.csv", "Invoice,Euros\nINV-1,4").await;
    assert_says(mcp.refused("read_document", from(&found["cursor"]), "version_conflict").await, "has been replaced");
    mcp.refused("read_document", from(&json!("seven")), "invalid_arguments").await;
}

#[tokio::test]
async fn a_file_that_an_older_reader_read_is_read_anew_though_its_bytes_are_the_same() {
    let (mut server, _) = with_base().await;
    let folder = server.file("docs");
    std::fs::create_dir(&folder).unwrap();
    for name in ["before.txt", "older.txt", "current.txt"] {
        std::fs::write(format!("{folder}/{name}"), "We open at nine.").unwrap();
    }
    server.cli(&["knowledge", "add", BASE, &folder]);
    server.stop_and_write(|tx| async move {
        tx.execute(install_sql!("UPDATE documents SET reader = '' WHERE name = 'docs/before.txt'")).await?;
        tx.execute(install_sql!("UPDATE documents SET reader = 'text/plain 1' WHERE name = 'docs/older.txt'")).await
    });
    let mcp = server.kill_and_restart().await;
    let outdated =
        async || mcp.call("list_knowledge_bases", json!({})).await["knowledge_bases"][0]["outdated_documents"].take();
    assert_eq!(outdated().await, 2);
    assert_says(server.cli(&["knowledge", "add", BASE, &folder]), "2 replaced, 1 unchanged");
    assert_eq!(outdated().await, 0);
}
