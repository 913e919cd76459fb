//! What clients and readers are told, so that a change to it shows in review.

use serde_json::{Value, json};
use synapse_base::Code;
use synapse_base::json::items;
use synapse_operations::{catalog, signatures};

use crate::support::{Server, assert_says, each};

#[tokio::test]
async fn the_tool_list_is_as_recorded() {
    let server = Server::start().await;
    let tools = server.mcp().await.tools().await;
    let marked = |hint: &str| -> Vec<_> {
        let tools = tools.as_array().unwrap().iter();
        tools
            .filter(|tool| tool["annotations"][hint].as_bool().unwrap())
            .map(|tool| tool["name"].as_str().unwrap())
            .collect()
    };
    assert_eq!(
        marked("destructiveHint"),
        [
            "update_orchestration",
            "remove_step",
            "delete_orchestration",
            "delete_agent",
            "create_skill",
            "delete_skill",
            "import_openapi",
            "create_http_tool",
            "delete_custom_tool",
            "delete_schedule",
            "create_webhook",
            "add_document",
            "delete_document",
            "delete_knowledge_base",
            "forget_memories"
        ]
    );
    assert!(marked("readOnlyHint").iter().all(|name| {
        ["list_", "get_", "recall_", "check_", "search_", "read_"].iter().any(|verb| name.starts_with(verb))
    }));
    insta::assert_snapshot!("tools", format!("{tools:#}"));
}

#[tokio::test]
async fn the_page_of_operations_is_the_catalogs() {
    let server = Server::start().await;
    let listing =
        server.http(reqwest::Method::GET, "/api/v1/operations").bearer_auth(&server.key).send().await.unwrap();
    let listing = listing.json::<Value>().await.unwrap();
    let tools = server.mcp().await.tools().await;
    let served = each(&listing["operations"], "name");
    let over_mcp = each(&tools, "name");
    let mut all = signatures(&catalog::all(&synapse_wire_synap::OPERATIONS));
    all.retain(|entry| served.contains(&entry.signature.name.as_str()));
    all.sort_by_key(|entry| (entry.role, !over_mcp.contains(&entry.signature.name.as_str())));
    let mut page = String::from(
        "# Operations\n\nThis page is made from the catalog. A role has those of the roles above it too. Each is \
         `POST /api/v1/operations/NAME` and\n`synapse call NAME`; those in bold are MCP tools as well. A star marks an \
         argument that is required. A server's `/docs`\ndescribes each argument and result.\n",
    );
    for of_a_role in all.chunk_by(|a, b| a.role == b.role) {
        page += &format!("\n## {}\n\n| Operation | What it does | Arguments |\n|---|---|---|\n", of_a_role[0].role);
        for entry in of_a_role {
            let signature = entry.signature;
            let schema = json!(signature.input_schema);
            let star =
                |name: &str| if items(&schema["required"]).any(|required| required == name) { "\\*" } else { "" };
            let arguments: Vec<_> = schema["properties"]
                .as_object()
                .unwrap()
                .keys()
                .map(|name| format!("`{name}`{}", star(name)))
                .collect();
            let summary = signature.description.split_inclusive(". ").next().unwrap().trim().replace(['|', '\n'], " ");
            let bold = if over_mcp.contains(&signature.name.as_str()) { "**" } else { "" };
            page += &format!("| {bold}`{}`{bold} | {summary} | {} |\n", signature.name, arguments.join(" "));
        }
    }
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/operations.md");
    if std::env::var("INSTA_UPDATE").is_ok_and(|mode| mode == "always") {
        std::fs::write(path, &page).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == page, "run this test with INSTA_UPDATE=always");
}

#[test]
fn the_reference_has_every_error() {
    for code in Code::ALL {
        let row = format!("| `{}` | {} | {} |", code.name(), code.http_status(), code.meaning());
        assert_says(include_str!("../../docs/reference.md"), &row);
    }
}
