//! The order that is a concurrent loop: its workflow, and what must hold of its items afterwards.

use serde_json::{Value, json};

use super::clients::Order;
use super::limits::{CALLS_AT_ONCE, REQUESTS_A_SECOND};
use super::outside::Outside;
use super::verdict::must;
use crate::support::Mcp;
use crate::tools::call;

const ITEMS: usize = 6;
const CONCURRENCY: usize = 4;
/// The site never takes a payment for the item at this position.
const REFUSED: usize = 2;
pub const REFUSAL: &str = "The account is closed";

/// The model and the site treat each item as an order of its own.
pub fn items_of(order: &str) -> Vec<String> {
    (0..ITEMS).map(|index| format!("{order}-item-{index}")).collect()
}

pub fn is_refused(item: &str) -> bool {
    item.ends_with(&format!("-item-{REFUSED}"))
}

/// `draft` is the model step. The writes have no `retry`, because a 429 must be waited out without one.
pub async fn create_workflow(mcp: &Mcp, outside: &Outside, draft: Value) {
    let url = &outside.limited_url;
    let pay = json!({"name": "pay_item", "method": "POST", "url": format!("{url}/pay"),
                     "requests_per_second": REQUESTS_A_SECOND, "max_concurrency": CALLS_AT_ONCE});
    let mark = json!({"name": "mark", "method": "PUT", "url": format!("{url}/mark"), "idempotent": true});
    mcp.call("create_http_tool", pay).await;
    mcp.call("create_http_tool", mark).await;
    let arguments = json!({"order": "{{ state.loop_item }}", "draft": "{{ state.draft }}"});
    let report = r#"{"drafts": {{ state.draft }}, "marks": {{ state.mark }}, "errors": {{ state.loop_errors }}}"#;
    let steps = json!([
        {"id": "each", "type": "loop", "loop_over": "state.lines", "loop_step_ids": ["draft", "pay_item", "mark"],
         "concurrency": CONCURRENCY, "on_item_error": "continue", "next_step_id": "done"},
        draft,
        call("pay_item", arguments.clone(), None),
        call("mark", arguments, None),
        {"id": "done", "type": "print", "print_content": report, "output_key": "done"},
    ]);
    let schema = json!({"lines": {"type": "list", "required": true}});
    mcp.call("create_orchestration", json!({"name": "Batch", "state_schema": schema, "steps": steps})).await;
}

/// `history` has the steps that ended well.
pub fn judge(order: &Order, outside: &Outside, history: &[String]) -> Result<(), String> {
    let report: Value = serde_json::from_str(order.told["response"].as_str().unwrap_or_default()).unwrap_or_default();
    let results = |list: &str| -> Vec<&str> {
        report[list].as_array().into_iter().flatten().filter_map(|entry| entry["result"].as_str()).collect()
    };
    let drafts = results("drafts");
    must(drafts.len() == ITEMS, format!("has {} drafts", drafts.len()))?;
    let items = items_of(&order.name);
    for (item, draft) in items.iter().zip(drafts) {
        let seen = outside.of(item, |seen| seen.clone());
        let pays = !is_refused(item);
        must(seen.drafts.iter().any(|one| one == draft), format!("has {draft:?} in the place of {item}"))?;
        must(seen.payments.len() == usize::from(pays), format!("{item} was paid {} times", seen.payments.len()))?;
        must(seen.marks.is_empty() != pays, format!("{item} was marked {} times", seen.marks.len()))?;
        let is_the_draft = seen.payments.iter().chain(&seen.marks).all(|sent| sent == draft);
        must(is_the_draft, format!("{item} was paid with {:?} and marked with {:?}", seen.payments, seen.marks))?;
        must(seen.asked_after_that == 0, format!("{item} had its finished model call made again"))?;
    }
    let paid: Vec<_> = items.iter().filter(|item| !is_refused(item)).collect();
    must(results("marks") == paid, "has its marks out of order".into())?;

    let error = &report["errors"][0];
    let is_listed = error["index"] == REFUSED
        && error["step_id"] == "pay_item"
        && error["message"].as_str().is_some_and(|message| message.contains(REFUSAL));
    must(is_listed && report["errors"][1].is_null(), format!("lists the errors {}", report["errors"]))?;

    let times = |step: &str| history.iter().filter(|id| *id == step).count();
    let counts = ["draft", "pay_item", "mark", "done"].map(times);
    must(counts == [ITEMS, ITEMS - 1, ITEMS - 1, 1], format!("has the history {history:?}"))
}
