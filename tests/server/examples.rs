//! The bundled examples, run with no key as a client would.

use serde_json::json;

use crate::support::{Server, each};

#[tokio::test]
async fn each_example_runs_to_its_end() {
    let server = Server::start_with(&["--examples"], &[]).await;
    let mcp = server.mcp().await;
    let ticket = json!({"category": "Billing", "priority": "urgent", "summary": "Charged twice."});
    let yes = json!({"approve": true});
    let no = json!({"approve": false, "reason": "not yet"});
    for (tool, arguments, answers, response) in [
        (
            "run_expense_approval",
            json!({"message": "Lunch", "employee": "Sales", "amount": 18}),
            json!([]),
            "Approved: 18.00 EUR for Sales (Lunch).",
        ),
        (
            "run_expense_approval",
            json!({"employee": "Sales", "amount": "950.5"}),
            json!([no]),
            "Declined: 950.50 EUR for Sales (not yet).",
        ),
        (
            "run_weekly_client_summary",
            json!({"message": "North: shipped. South: late."}),
            json!([{"clients": ["North", "South"]}, "N1", no, "N2", yes, "S1", no, "S2", no, "S3", no]),
            "## North\n\nN2\n\n## South\n\nNo update was approved.",
        ),
        (
            "run_ticket_triage",
            json!({"message": "You charged me twice!"}),
            json!([ticket, {"owner": "Billing desk"}, "We are on it."]),
            "[urgent, billing] Charged twice.\n\nSuggested reply:\nWe are on it.",
        ),
        ("run_release_sign_off", json!({"version": "2.1"}), json!([yes, no]), "Hold 2.1. support: not yet"),
        (
            "run_release_sign_off",
            json!({"version": "2.1"}),
            json!([yes, yes]),
            "Go: 2.1 is signed off by engineering and support.",
        ),
    ] {
        let mut run = mcp.call(tool, arguments).await;
        for answer in answers.as_array().unwrap() {
            run = mcp.answer(&run, answer.clone()).await;
        }
        assert_eq!(run["response"], response, "{run}");
    }
    let imported = server.cli(&["import", concat!(env!("CARGO_MANIFEST_DIR"), "/examples/examples.bundle.json")]);
    assert!(!imported.contains("warning"), "{imported}");
}

#[tokio::test]
async fn examples_are_loaded_once_and_never_undo_an_edit_or_a_delete() {
    let mut server = Server::start_with(&["--examples"], &[]).await;
    let mcp = server.mcp().await;
    mcp.call("update_orchestration", json!({"orchestration_id": "Ticket triage", "name": "Mine"})).await;
    let token =
        &mcp.call("delete_orchestration", json!({"orchestration_id": "Release sign-off"})).await["confirm_token"];
    mcp.call("delete_orchestration", json!({"orchestration_id": "Release sign-off", "confirm_token": token})).await;
    let listed = server.kill_and_restart().await.call("list_orchestrations", json!({})).await;
    assert_eq!(each(&listed["orchestrations"], "name"), ["Expense approval", "Mine", "Weekly client summary"]);
}

#[tokio::test]
async fn with_the_examples_all_tools_come_in_one_page() {
    let server = Server::start_with(&["--examples"], &[]).await;
    let page = server.mcp().await.0.list_tools(None).await.unwrap();
    assert_eq!(page.next_cursor, None);
    let with_spaces =
        format!("{:#}", json!(page.tools)).lines().map(str::trim).collect::<String>().replace(",\"", ", \"");
    assert!(with_spaces.len() < 50_000);
}
