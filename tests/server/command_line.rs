//! `synapse call` and `synapse run`, and how the commands find the server.

use serde_json::{Value, json};

use crate::support::{Output, Server, assert_says, say};
use crate::tools::call;

#[tokio::test]
async fn call_prints_json_and_exits_with_1_on_a_refusal() {
    let server = Server::start().await;
    assert_eq!(server.cli_json(&["call", "create_orchestration", "{\"name\": \"New\"}"])["version"], 1);
    let refused = Output::of(&mut server.command(&["call", "get_run", "-"]), "{\"run_id\": \"run_1\"}");
    let printed: Value = serde_json::from_str(&refused.stdout).unwrap();
    assert_eq!((refused.code, &printed["error"]["code"]), (1, &json!("not_found")));
    assert_says(server.cli(&["call"]), "import_bundle");
}

#[tokio::test]
async fn run_asks_in_the_terminal_and_can_be_left_and_resumed() {
    let server = Server::start_with(&["--examples"], &[]).await;
    let start = ["run", "Expense approval", "Train \u{1b}[2J", "-i", "employee=Sales", "--input", "amount=250"];
    let left = Output::of(&mut server.command(&start), "perhaps\n");
    assert_eq!(left.code, 3);
    for words in ["✓ Check the claim", "Approve 250.00 EUR for Sales?", "Please type yes or no"] {
        assert_says(&left.stderr, words);
    }
    let run_id = left.stderr.split("--resume ").nth(1).unwrap().trim();
    let waiting = server.cli(&["waiting"]);
    assert!(waiting.contains(run_id) && waiting.contains("Approve 250.00 EUR for Sales?"), "{waiting}");
    let resumed = Output::of(&mut server.command(&["run", "--resume", run_id]), "yes\n");
    assert_eq!((resumed.code, resumed.stdout.as_str()), (0, "Approved: 250.00 EUR for Sales (Train \u{1b}[2J).\n"));
    assert!(!resumed.stderr.contains('\u{1b}'));

    let failed =
        Output::of(&mut server.command(&["run", "Expense approval", "-i", "employee=Sales", "-i", "amount=0"]), "");
    assert_eq!(failed.code, 1);
    assert_says(
        failed.stderr,
        "ValueError: The amount must be above zero. (line 3)\nTo try the step again: synapse retry run_",
    );
}

#[tokio::test]
async fn a_refusal_says_what_to_type() {
    let server = Server::start_with(&["--examples"], &[]).await;
    let told = |arguments: &[&str]| Output::of(&mut server.command(arguments), "").stderr;
    assert_says(told(&["run", "Expense approval"]), "-i KEY=VALUE");
    let (path, input) = (server.file("amount.txt"), format!("amount={}", server.file("amount.txt")));
    std::fs::write(&path, "40").unwrap();
    assert_says(
        told(&["run", "Expense approval", "-i", "employee=Sales", "-i", &input]),
        &format!("-i amount=\"$(cat {})\"", shlex::try_quote(&path).unwrap()),
    );
    let unknown = told(&["run", "my list_runs flow"]);
    assert!(
        unknown.contains("`my list_runs flow`") && unknown.contains("`synapse call list_orchestrations` shows"),
        "{unknown}"
    );
}

#[tokio::test]
async fn a_retry_says_that_latest_is_not_the_draft() {
    let server = Server::start().await;
    let mcp = server.mcp().await;
    mcp.create("Pay out", json!([{"id": "sum", "type": "transform", "transform_code": "result = 1 / 0"}])).await;
    let failed = mcp.run("Pay out").await;
    let retry =
        || Output::of(&mut server.command(&["retry", failed["run_id"].as_str().unwrap(), "--latest"]), "").stderr;
    assert!(!retry().contains("draft"));
    let patch = json!({"transform_code": "result = 1"});
    mcp.call("update_step", json!({"orchestration_id": "Pay out", "step_id": "sum", "patch": patch, "draft": true}))
        .await;
    assert_says(retry(), "synapse publish 'Pay out'");
}

#[tokio::test]
async fn a_misspelt_name_gets_the_nearest_one() {
    let server = Server::start().await;
    let mcp = server.mcp().await;
    mcp.create("Expense", json!([say("done", None)])).await;
    mcp.call("create_agent", json!({"name": "Helper"})).await;
    mcp.call("create_http_tool", json!({"name": "add_up", "url": server.url})).await;
    mcp.call("create_knowledge_base", json!({"name": "Handbook"})).await;
    let told = |line: &str| Output::of(&mut server.command(&Vec::from_iter(line.split(' '))), "").stderr;
    for command in ["run", "versions", "publish", "replay", "export", "runs --of", "webhooks create"] {
        assert_says(told(&format!("{command} Expnse")), "Did you mean `Expense`?");
    }
    for line in ["chat Helpr Hello", "runs --of Helpr", "versions --agent Helpr"] {
        assert_says(told(line), "Did you mean `Helper`?");
    }
    assert_says(told("versions --tool add_pu"), "Did you mean `add_up`?");
    assert_says(told("knowledge search Handbok hotel"), "Did you mean `Handbook`?");
    let steps = json!([
        {"id": "add", "type": "tool", "forced_tool": "add_pu", "tool_arguments": {}, "next_step_id": "help"},
        {"id": "help", "type": "agent", "agent_id": "Helpr", "next_step_id": "pay"},
        {"id": "pay", "type": "workflow", "workflow_id": "Expnse"},
    ]);
    let saved = mcp.call("create_orchestration", json!({"name": "Misspelt", "steps": steps})).await;
    for name in ["add_up", "Helper", "Expense"] {
        assert_says(&saved, &format!("Did you mean `{name}`?"));
    }
    assert_says(told("publish Expense --version 9"), "`synapse versions NAME` shows");
    assert!(!told("run Payroll").contains("Did you mean"));

    let stranger = server.mcp_in_new_workspace("other", &[]).await;
    let refusal = stranger.refused("run_orchestration", json!({"orchestration_id": "Expnse"}), "not_found").await;
    assert!(!refusal.contains("Expense"), "{refusal}");
}

#[tokio::test]
async fn a_word_too_many_gets_a_tip() {
    let server = Server::start().await;
    server.mcp().await.create("Expense", json!([say("done", None)])).await;
    let typed = |line: &str| Output::of(&mut server.command(&Vec::from_iter(line.split(' '))), "");
    for (line, tip) in [
        ("run Expense a taxi", "put quotes around"),
        ("variables set SHOP_TOKEN token-123", "leave out the secret"),
        ("chat Helper good morning", "put quotes around"),
        ("publish Expense approval", "put quotes around"),
        ("knowledge search Handbook hotel prices", "put quotes around"),
        ("run Expense taxi amount=40", "`--input amount=40`"),
        ("retry run_1 amount=40", "`--set amount=40`"),
    ] {
        let output = typed(line);
        assert_eq!(output.code, 2, "{line}");
        assert_says(output.stderr, tip);
    }
    for line in ["status now", "run Expense --inptu a=1"] {
        assert!(!typed(line).stderr.contains("quotes"), "{line}");
    }
    // A pair in the place of the message is a message.
    let ran = typed("run Expense amount=40");
    assert_eq!(ran.code, 0);
    assert_says(ran.stderr, "For an input, write `--input amount=40`.");
}

#[tokio::test]
async fn a_private_host_is_refused_with_the_commands_that_allow_it() {
    let server = Server::start().await;
    let mcp = server.mcp().await;
    // An address is refused before the run starts, and a name when it is looked up.
    for (name, host) in [("by_address", "127.0.0.1"), ("by_name", "localhost")] {
        mcp.call("create_http_tool", json!({"name": name, "url": server.url.replace("127.0.0.1", host)})).await;
        mcp.create(name, json!([call(name, json!({}), None)])).await;
        let told = Output::of(&mut server.command(&["run", name]), "").stderr;
        assert_says(told, &format!("`synapse stop`, then `synapse start --allow-private-hosts {host}`"));
    }
}

#[tokio::test]
async fn the_command_lines_key_goes_only_to_its_own_running_server() {
    let mut server = Server::start().await;
    let list =
        |server: &Server, url: &str| Output::of(server.command(&["call", "list_runs"]).env("SYNAPSE_API_URL", url), "");
    assert_eq!(list(&server, &server.url.replace("127.0.0.1", "localhost")).code, 0);

    let stranger = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    stranger.set_nonblocking(true).unwrap();
    assert_says(list(&server, &format!("http://{}", stranger.local_addr().unwrap())).stderr, "Set SYNAPSE_API_KEY");
    assert!(stranger.accept().is_err());

    server.kill();
    assert_says(Output::of(&mut server.command(&["call", "list_runs"]), "").stderr, "No server is running");
}

#[cfg(unix)]
#[tokio::test]
async fn only_its_owner_can_read_the_data_folder() {
    use std::os::unix::fs::PermissionsExt;
    let server = Server::start().await;
    let files = std::fs::read_dir(server.data_dir()).unwrap().map(|file| file.unwrap().path());
    for path in
        files.filter(|path| path.extension().is_none_or(|extension| extension != "lock")).chain([server.data_dir()])
    {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{}", path.display());
    }
}
