//! A workspace as a folder of files.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::drafts::saying;
use crate::support::{Output, Server, assert_says, each};
use crate::tools::site::{Site, server_for_sites, set_variable};

const CODE: &str = "total = 0\nfor n in [1, 2]:  \n\ttotal += n  # it's: so\nresult = total\n";

fn files_in(folder: &str) -> BTreeMap<String, String> {
    let files = walkdir::WalkDir::new(folder).into_iter().map(Result::unwrap).filter(|entry| entry.path().is_file());
    let name_of = |path: &Path| path.strip_prefix(folder).unwrap().to_str().unwrap().replace('\\', "/");
    files.map(|entry| (name_of(entry.path()), fs::read_to_string(entry.path()).unwrap())).collect()
}

fn write(folder: &str, file: &str, text: impl AsRef<[u8]>) {
    let path = Path::new(folder).join(file);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

fn export(server: &Server, folder: &str) -> BTreeMap<String, String> {
    server.cli(&["export", "--folder", folder]);
    files_in(folder)
}

#[track_caller]
fn refusal(server: &Server, arguments: &[&str]) -> String {
    let output = Output::of(&mut server.command(arguments), "");
    assert_eq!(output.code, 1, "{output:?}");
    output.stderr
}

async fn schedule_of(server: &Server) -> Value {
    server.mcp().await.call("list_schedules", json!({})).await["schedules"][0].take()
}

/// Makes one thing of each kind but an app, all tied together.
async fn fill(server: &Server) {
    let mcp = server.mcp().await;
    let tool = r#"{"name": "post_entry", "method": "POST", "url": "{{global.LEDGER}}/entries",
        "body": {"amount": "{{amount}}", "rate": 0.12345678901234567890}}"#;
    mcp.call("create_http_tool", serde_json::from_str(tool).unwrap()).await;
    server.cli(&["call", "create_python_tool", r#"{"name": "add", "code": "x = 1\nprint(x)"}"#]);
    mcp.call("create_skill", json!({"name": "tone", "description": "For letters.", "body": "Be kind."})).await;
    mcp.create("Total", json!([{"transform_code": CODE, "output_key": "total", "type": "transform", "id": "sum"}]))
        .await;
    let steps = json!([
        {"id": "total", "type": "workflow", "workflow_id": "Total", "output_key": "amount", "next_step_id": "post"},
        {"id": "post", "type": "tool", "forced_tool": "post_entry", "tool_arguments": {"amount": "{{ state.amount }}"}},
    ]);
    mcp.create("Payables", steps).await;
    let clerk = json!({"name": "Clerk", "system_prompt": "Be brief.\nBe right.", "tools": ["add"], "skills": ["tone"], "knowledge": ["Rules"]});
    mcp.call("create_agent", clerk).await;
    mcp.call("create_agent", json!({"name": "Lead", "type": "delegate", "delegate_agent_ids": ["Clerk"]})).await;
    mcp.create("Ask", json!([{"id": "a", "type": "agent", "agent_id": "Lead"}])).await;
    let schedule =
        json!({"name": "Yearly", "target_id": "Payables", "cron_expression": "0 9 1 1 *", "timezone": "Europe/Oslo"});
    mcp.call("create_schedule", schedule).await;
}

/// Gives an install what a folder does not bring.
async fn prepare(server: &Server, ledger: &Site) {
    set_variable(server, "LEDGER", &ledger.url, &[ledger]).await;
    server.mcp().await.call("create_knowledge_base", json!({"name": "Rules"})).await;
}

#[tokio::test]
async fn a_folder_deploys_to_a_second_install_as_it_is() {
    let (staging, production) = (server_for_sites().await, server_for_sites().await);
    let (test_ledger, ledger) = (Site::start().await, Site::start().await);
    prepare(&staging, &test_ledger).await;
    fill(&staging).await;
    let folder = &staging.file("deploy");
    let files = export(&staging, folder);
    assert_eq!(
        Vec::from_iter(files.keys().map(|path| path.trim_end_matches(".yaml"))).join(" "),
        "agents/clerk agents/lead schedules/yearly skills/tone tools/add tools/post_entry workflows/ask \
         workflows/payables workflows/total"
    );
    assert_says(
        &files["workflows/total.yaml"],
        "  - id: sum\n    type: transform\n    transform_code: |\n      total = 0\n",
    );
    assert_says(&files["workflows/payables.yaml"], "workflow_id: Total\n");
    assert_says(&files["agents/clerk.yaml"], "knowledge:\n  - Rules\n");
    assert_says(&files["tools/post_entry.yaml"], "  rate: 0.12345678901234567890\n");
    for id in ["orch_", "agent_0", "kb_", "sched_"] {
        assert!(files.values().all(|text| !text.contains(id)), "{id} is in {files:#?}");
    }

    let lacking = refusal(&production, &["import", folder, "--strict"]);
    assert!(lacking.contains("LEDGER") && lacking.contains("In `Clerk`"), "{lacking}");
    assert!(export(&production, &production.file("empty")).is_empty());
    prepare(&production, &ledger).await;
    let first = production.cli(&["import", folder, "--strict"]);
    assert_says(&first, "Imported the schedule Yearly, which is off");
    assert_eq!(production.cli(&["import", folder, "--strict"]), first);
    assert_eq!(export(&production, &production.file("again")), files);
    assert!(!staging.cli(&["import", folder]).contains("version 2"));

    let mcp = production.mcp().await;
    mcp.call("update_orchestration", json!({"orchestration_id": "Total", "name": "Sum"})).await;
    assert_eq!(mcp.run("Payables").await["status"], "completed");
    assert_eq!((ledger.take_lines().len(), test_ledger.take_lines().len()), (1, 0));

    mcp.call("update_schedule", json!({"schedule_id": "Yearly", "enabled": true})).await;
    write(folder, "schedules/yearly.yaml", files["schedules/yearly.yaml"].replace("0 9 1 1", "0 9 2 1"));
    production.cli(&["import", folder]);
    assert_says(&schedule_of(&production).await["next_run_at"], "-01-02T09:00");
}

#[tokio::test]
async fn an_export_changes_only_what_has_changed_and_removes_only_its_own_files() {
    let server = Server::start().await;
    let mcp = server.mcp().await;
    for name in ["Pay", "pay", "Gone", "../../outside"] {
        mcp.create(name, saying("one")).await;
    }
    let folder = &server.file("repo/deploy");
    let first = export(&server, folder);
    assert!(first.len() == 4 && first.contains_key("workflows/outside.yaml"), "{first:#?}");
    let own_files = [
        ("README.md", "Ours.".to_owned()),
        ("workflows/notes.txt", "Ours.".into()),
        ("workflows/new.yaml", "name: Not imported yet\n".into()),
        ("workflows/copy.yaml", first["workflows/gone.yaml"].clone()),
        ("workflows/outside.yaml", first["workflows/outside.yaml"].clone() + "# Mind the limit.\n"),
    ];
    for (file, text) in &own_files {
        write(folder, file, text);
    }
    let mut expected = files_in(folder);

    mcp.delete("delete_orchestration", json!({"orchestration_id": "Gone"})).await;
    mcp.call("update_orchestration", json!({"orchestration_id": "Pay", "steps": saying("two")})).await;
    mcp.call("update_orchestration", json!({"orchestration_id": "pay", "steps": saying("draft"), "draft": true})).await;
    server.cli(&["export", "Pay", "--folder", folder]);
    expected.insert("workflows/pay.yaml".into(), first["workflows/pay.yaml"].replace("one", "two"));
    assert_eq!(files_in(folder), expected);
    assert_says(
        server.cli(&["export", "--folder", folder]),
        "Removed workflows/gone.yaml\n0 written, 1 removed, 3 unchanged",
    );
    expected.remove("workflows/gone.yaml");
    assert_eq!(files_in(folder), expected);

    mcp.create("New", saying("one")).await;
    mcp.create("Not imported yet", saying("one")).await;
    let last = export(&server, folder);
    assert_says(&last["workflows/new.yaml"], "name: Not imported yet\nentry_step_id: say\n");
    assert_eq!(last.len(), expected.len() + 1);
}

#[tokio::test]
async fn a_fault_names_its_file_and_nothing_is_imported() {
    let server = Server::start().await;
    let folder = &server.file("deploy");
    fs::create_dir(folder).unwrap();
    assert_says(refusal(&server, &["import", folder]), "has no .yaml file");
    let good = "\u{feff}name: Good\r\nsteps:\r\n- id: a\r\n  type: print\r\n  print_content: |\r\n    x\r\n    y\r\n  output_key: r\r\n";
    write(folder, "workflows/good.yml", good);
    for (file, text, words) in [
        ("workflows/bad.yaml", "name: Bad\nsteps:\n\t- id: a\n", "Indent with spaces"),
        ("workflows/bad.yaml", "name: Bad\ndescription: {{ state.a }}\n", "Put quotes"),
        (
            "workflows/bad.yaml",
            "name: \"Bad\nsteps: []\ndescription: \"{{ state.a }}\"\n",
            "line 1 lacks its closing quote",
        ),
        ("workflows/bad.yaml", "name: Bad\nname: Worse\n", "twice"),
        ("workflows/bad.yaml", "name: Bad\n<<<<<<< HEAD\nsteps: []\n=======\n", "merge"),
        (
            "workflows/bad.yaml",
            "name: Bad\nsteps:\n- {id: a, type: end, next_stepid: b}\n",
            "Did you mean `next_step_id`?",
        ),
        ("workflows/bad.yaml", "description: Nameless\n", "needs a `name`"),
        ("workflows/team/bad.yaml", "name: Good\n", "`workflows/good.yml` has the name `Good` too"),
        ("agents/bad.yaml", "", "it is empty"),
        ("agents/bad.yaml", "name: Bad\nsystem_promt: Hi\n", "Did you mean `system_prompt`?"),
        ("tools/bad.yaml", "name: bad\nurl: https://ledger.test/\nheader: {A: b}\n", "Did you mean `headers`?"),
        ("skills/bad.yaml", "- a list\n", "is a list"),
        ("schedules/bad.yaml", "name: Bad\nworkflow: Lost\ncron_expression: 0 9 * * *\n", "no workflow `Lost`"),
        ("schedules/bad.yaml", "name: Bad\nworkflow: Good\ncron_expression: 0 9 * *\n", "five fields"),
        ("schedules/bad.yaml", "name: Bad\nworkflow: Good\ninterval_value: often\n", "`interval_value` cannot be read"),
        ("schedules/bad.yaml", "name: Bad\nworkflow: Good\nenabled: true\n", "update_schedule"),
    ] {
        write(folder, file, text);
        let told = refusal(&server, &["import", folder]);
        assert!(told.contains(&format!("- `{file}`")) && told.contains(words), "{words}: {told}");
        fs::remove_file(Path::new(folder).join(file)).unwrap();
    }
    assert_eq!(server.cli_json(&["export"])["orchestrations"], json!([]));
    server.cli(&["import", folder]);
    assert_eq!(server.mcp().await.run("Good").await["response"], "x\ny\n");
}

#[tokio::test]
async fn an_import_of_a_part_names_the_folder_to_import() {
    let server = Server::start().await;
    let folder = &server.file("tools");
    write(folder, "workflows/good.yaml", "name: Good\nsteps: [{id: a, type: end}]\n");
    let import = |from: &str, path: &str| {
        Output::of(server.command(&["import", path]).current_dir(Path::new(folder).join(from)), "")
    };
    for (from, path, command) in [
        ("workflows", ".", "`synapse import ..`"),
        ("workflows", "good.yaml", "`synapse import ..`"),
        (".", "workflows", "`synapse import .`"),
        (".", "workflows/good.yaml", "`synapse import .`"),
    ] {
        assert_says(import(from, path).stderr, command);
    }
    assert_says(import("workflows", "..").stdout, "Imported Good");
}

#[tokio::test]
async fn a_strict_import_judges_the_workspace_as_it_would_be() {
    let server = Server::start().await;
    let mcp = server.mcp().await;
    mcp.create("Broken", json!([{"id": "a", "type": "tool", "forced_tool": "add", "tool_arguments": {}}])).await;
    mcp.create("Pay", saying("one")).await;
    mcp.call("create_schedule", json!({"name": "Yearly", "target_id": "Pay", "cron_expression": "0 9 1 1 *"})).await;
    let folder = &server.file("deploy");
    let strict = ["import", folder, "--strict"];
    let pay =
        "name: Pay\nsteps: [{id: c, type: workflow, workflow_id: Broken}]\nstate_schema: {limit: {required: true}}\n";
    write(folder, "workflows/pay.yaml", pay);
    let told = refusal(&server, &strict);
    assert_says(&told, "In `Broken`: Step `a`: the tool `add` does not exist");
    assert_says(&told, "The schedule `Yearly` could not start it");

    write(folder, "tools/add.yaml", "name: add\ncode: print(1)\n");
    let schedule = "name: Yearly\nworkflow: Pay\ninterval_value: 300\ninterval_unit: days\n";
    write(folder, "schedules/yearly.yaml", schedule);
    assert_says(refusal(&server, &strict), "`schedules/yearly.yaml` could not start its workflow");
    assert_eq!(each(&mcp.call("list_tools", json!({})).await["tools"], "name"), [""; 0]);
    write(folder, "schedules/yearly.yaml", format!("{schedule}inputs: {{limit: 5}}\n"));
    assert_says(server.cli(&strict), "Yearly, which stays on");
    assert_eq!(schedule_of(&server).await["inputs"], json!({"limit": 5}));
}

#[tokio::test]
async fn a_changed_file_can_be_imported_as_a_draft_and_a_file_that_says_the_same_is_not_rewritten() {
    let server = Server::start().await;
    let mcp = server.mcp().await;
    let folder = &server.file("deploy");
    let write_both = |word: &str| {
        let step = format!("{{id: a, type: print, print_content: {word}, output_key: r}}");
        write(folder, "workflows/say.yaml", format!("name: Say\nsteps:\n- {step}\n"));
        write(folder, "tools/post.yaml", format!("# Mine.\nmethod: POST\nurl: https://a.test/{word}\nname: post\n"));
    };
    write_both("old");
    assert_says(refusal(&server, &["import", &format!("{folder}/workflows/say.yaml")]), "imported with its folder");
    server.cli(&["import", folder]);
    assert!(export(&server, folder)["tools/post.yaml"].starts_with("# Mine."));

    write_both("new");
    let told = server.cli(&["import", folder, "--draft"]);
    assert!(told.contains("version 2) as a draft") && told.contains("left as they are"), "{told}");
    assert_eq!(mcp.run("Say").await["response"], "old");
    assert_eq!(server.cli_json(&["export"])["custom_tools"][0]["url"], "https://a.test/old");
    server.cli(&["publish", "Say"]);
    assert_eq!(mcp.run("Say").await["response"], "new");
}
