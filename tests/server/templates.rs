//! Jinja's filters and blocks in a workflow, from saving it to what another system gets.

use serde_json::json;

use crate::agents::Office;
use crate::support::{Output, assert_says};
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
