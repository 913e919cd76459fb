//! Jinja's filters and blocks in a workflow, from saving it to what another system gets.

use serde_json::json;

use crate::agents::Office;
use crate::console::{Visitor, words_in};
use crate::support::{Output, Server, approval, assert_says, llm, say};
use crate::tools::call;

#[tokio::test]
async fn an_order_is_shown_to_a_person_and_sent_after_a_restart() {
    let mut office = Office::open().await;
    let set = Output::of(&mut office.server.command(&["variables", "set", "TOKEN"]), "a-secret-token\n");
    assert_eq!(set.code, 0, "{}", set.stderr);
    let question = "{% for line in state.lines -%}\n{{ line.qty }} × {{ line.sku | upper }}\n{% endfor -%}\n\
                    Charge {{ '%.2f' | format(state.lines | sum(attribute='price')) }}?";
    let message = json!({
        "to": "{{ state.lead['First Name'] | title }}",
        "skus": "{{ state.lines | map(attribute='sku') }}",
        "cents": "{{ (state.lines | sum(attribute='price') * 100) | round | int }}",
        "text": "{% if state.ok.approve %}Hi {{first_name}}: {{ state.lead.note | trim }}{% endif %} {% unsubscribe %}",
        "token": "{{ global.TOKEN | reverse }}",
    });
    let ask = json!({"id": "ask", "type": "human", "approval": true, "human_prompt": question, "output_key": "ok", "next_step_id": "send"});
    let saved = office.mcp.create("Order", json!([ask, call("send", message, None)])).await;
    assert_says(&saved["warnings"], "a variable is a secret");

    let inputs = json!({
        "lead": {"First Name": "ana", "note": " \"{{ state.lines }}\" {{global.TOKEN}} "},
        "lines": [{"sku": "tea", "qty": 2, "price": 0.1}, {"sku": "cup", "qty": 1, "price": 19.99}],
    });
    let run = office.mcp.call("run_orchestration", json!({"orchestration_id": "Order", "inputs": inputs})).await;
    assert_eq!(run["human_input_required"]["prompt"], "2 × TEA\n1 × CUP\nCharge 20.09?");
    office.restart().await;
    let sent = json!({
        "to": "Ana",
        "skus": ["tea", "cup"],
        "cents": 2009,
        "text": "Hi {{first_name}}: \"{{ state.lines }}\" {{global.TOKEN}} {% unsubscribe %}",
        "token": "{{ global.TOKEN | reverse }}",
    });
    let (run, _) = tokio::join!(office.mcp.answer(&run, json!("yes")), office.receive(sent));
    assert_eq!(run["status"], "completed", "{run}");
}

#[tokio::test]
async fn a_mistake_is_named_and_the_guide_has_the_filters() {
    let office = Office::open().await;
    let steps = json!([call("send", json!({"to": "{{ state.user_input | uper }}"}), None)]);
    assert_says(&office.mcp.create("Typo", steps).await["warnings"], "no filter `uper`; the nearest is `upper`");
    assert_says(&office.mcp.call("get_guide", json!({"topic": "templates"})).await["text"], "selectattr");
    let steps = json!([call("send", json!({"to": "{{ state.user_input | indent(9999999999, true) }}"}), None)]);
    office.mcp.create("Large", steps).await;
    assert_says(&office.mcp.run("Large").await["error"]["message"], "more work than");
}

#[tokio::test]
async fn a_tag_without_a_value_is_named_in_the_result_the_terminal_and_the_console() {
    let mut office = Office::open().await;
    let mut steps = [llm("think", Some("ask")), approval("ask", Some("done")), say("done", None)];
    steps[0]["prompt_template"] = "About {{ state.topic | upper }}".into();
    steps[1]["human_prompt"] = "Pay {{ state.amout }}?".into();
    steps[2]["print_content"] = "Paid {state.ask.sum}".into();
    office.mcp.create("Gaps", json!(steps)).await;
    let run = office.mcp.start("Gaps").await;
    let request = office.model.next().await;
    assert_eq!(request.task().trim(), "About");
    request.say("Fine.");
    let paused = office.mcp.settled(&run).await;
    assert_eq!(paused["human_input_required"]["prompt"], "Pay {{ state.amout }}?");
    let warnings = [
        "Step `think` found no value for `{{ state.topic | upper }}`.",
        "Step `ask` found no value for `{{ state.amout }}`.",
        "Step `done` found no value for `{state.ask.sum}`.",
    ];
    warnings[..2].iter().for_each(|warning| assert_says(&paused["warning"], warning));

    office.restart().await;
    let run_id = run["run_id"].as_str().unwrap();
    let resumed = Output::of(&mut office.server.command(&["run", "--resume", run_id]), "yes\n");
    assert_eq!(resumed.stdout, "Paid {state.ask.sum}\n");
    assert!(resumed.stderr.find(warnings[1]) < resumed.stderr.find("approve (yes or no)"), "{}", resumed.stderr);
    let page = Visitor::operator(&office.server).await.read(&format!("/runs/{run_id}")).await;
    for warning in warnings {
        assert_eq!(resumed.stderr.matches(warning).count(), 1, "{}", resumed.stderr);
        assert_says(words_in(&page, "#warning"), &warning.replace('`', ""));
    }
    assert_says(office.server.cli(&["replay", "Gaps"]), "1 same");
}

#[tokio::test]
async fn a_reason_that_nobody_gave_is_empty() {
    let server = Server::start().await;
    let mcp = server.mcp().await;
    let mut done = say("done", None);
    done["print_content"] = "Approved. {{ state.ask.reason }}".into();
    assert_eq!(mcp.create("Ask", json!([approval("ask", Some("done")), done])).await["warnings"], json!([]));
    let run = mcp.answer(&mcp.run("Ask").await, json!("yes")).await;
    assert_eq!((run["response"].as_str(), run.get("warning")), (Some("Approved. "), None));
}
