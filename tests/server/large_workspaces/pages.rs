//! A page of the console is small, however many things there are to pick from.

use scraper::{Html, Selector};
use serde_json::{Value, json};

use super::{call, counting_statements_of_a_read};
use crate::console::{Visitor, words_in};
use crate::support::{Server, approval_of_each, say};

const OF_EACH: usize = 1_000;

async fn with_many_of_each() -> Server {
    let server = Server::start().await;
    let many = |one: fn(usize) -> Value| (0..OF_EACH).map(one).collect::<Value>();
    let bundle = json!({
        "synapse_export": true,
        "orchestrations": many(|n| json!({"id": format!("w{n}"), "name": format!("Flow {n}"), "steps": [say("a", None)]})),
        "agents": many(|n| json!({"id": format!("a{n}"), "name": format!("Agent {n}")})),
        "skills": many(|n| json!({"name": format!("skill-{n}"), "description": "A skill.", "body": "Do it."})),
        "custom_tools": many(|n| json!({"name": format!("tool_{n}"), "description": "A tool.", "method": "GET", "url": "http://127.0.0.1:9/"})),
    });
    call(&server, "import_bundle", json!({"bundle": bundle})).await;
    for n in OF_EACH - 20..OF_EACH {
        let schedule =
            json!({"name": format!("Yearly {n}"), "target_id": format!("w{n}"), "cron_expression": "0 0 1 7 *"});
        call(&server, "create_schedule", schedule).await;
    }
    server
}

fn attributes(page: &str, selector: &str, name: &str) -> Vec<String> {
    let page = Html::parse_document(page);
    page.select(&Selector::parse(selector).unwrap()).map(|element| element.attr(name).unwrap().into()).collect()
}

#[tokio::test]
async fn a_control_lists_a_few_choices_and_the_chosen_ones_and_links_to_all() {
    let server = with_many_of_each().await;
    let visitor = Visitor::operator(&server).await;
    for path in [
        "/",
        "/runs",
        "/schedules",
        "/schedules/new?target=w999",
        "/workflows",
        "/workflows/w1",
        "/workflows/w1/step?type=workflow",
        "/workflows/w1/step?type=agent",
        "/workflows/w1/step?type=tool",
        "/agents",
        "/agents/new",
        "/agents/a1/settings",
        "/tools",
        "/tools/skills",
    ] {
        let (page, statements) = counting_statements_of_a_read(&server, async || visitor.read(path).await).await;
        assert!(
            page.len() < 200_000 && statements < 100,
            "{path} has {} bytes, from {statements} statements",
            page.len()
        );
    }

    assert_eq!(words_in(&visitor.read("/runs?of=a999").await, "[name=of] [selected]"), "Agent 999");
    let schedules = visitor.read("/schedules").await;
    assert_eq!(words_in(&schedules, "section.card dd a"), "Flow 980");
    let links = attributes(&visitor.read("/schedules/new").await, "[data-all]", "href");
    let with_all = visitor.read(&links[0]).await;
    assert_eq!(attributes(&with_all, "[name=target] option", "value").len(), 2 * OF_EACH + 1);
    assert!(attributes(&with_all, "[data-all]", "href").is_empty());

    call(&server, "update_agent", json!({"agent_id": "a1", "tools": ["tool_999"], "skills": ["skill-999"]})).await;
    assert!(
        visitor.send("/agents/a1/settings", "update_agent", &[("description", "Changed")]).await.status().as_u16()
            < 400
    );
    let agent = call(&server, "get_agent", json!({"agent_id": "a1"})).await;
    assert_eq!(agent["description"], "Changed");
    assert_eq!(agent["tools"], json!(["tool_999"]));
    assert_eq!(agent["skills"], json!(["skill-999"]));
}

#[tokio::test]
async fn waiting_counts_ten_thousand_questions_and_reads_one_page_of_them() {
    let server = Server::start().await;
    let mcp = server.mcp().await;
    mcp.create("Invoices", approval_of_each(200, json!({}))).await;
    for _ in 0..50 {
        let run = mcp.start("Invoices").await;
        mcp.call("get_run", json!({"run_id": run["run_id"], "wait_seconds": 120})).await;
    }
    let visitor = Visitor::operator(&server).await;
    for (path, count) in [("/", "10000 questions,"), ("/?query=item+199%3F", "50 questions of 10000,")] {
        let (page, statements) = counting_statements_of_a_read(&server, async || visitor.read(path).await).await;
        assert!(words_in(&page, "#count").starts_with(count), "{}", words_in(&page, "#count"));
        assert!(
            page.len() < 100_000 && statements < 30,
            "{path} has {} bytes, from {statements} statements",
            page.len()
        );
    }
}

#[tokio::test]
async fn a_misspelt_name_gets_its_suggestion_among_many_names() {
    let server = with_many_of_each().await;
    server.mcp().await.create("Travel", json!([say("a", None)])).await;
    let (_, refusal) = server.operation(&server.key, "get_orchestration", json!({"orchestration_id": "Travle"})).await;
    assert!(refusal.to_string().contains("Did you mean `Travel`?"), "{refusal}");
}
