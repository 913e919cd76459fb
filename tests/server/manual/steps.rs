//! `docs/steps.md`.

use serde_json::{Value, json};
use synapse_base::json::items;
use synapse_manual::{Page, section};
use synapse_workflow::format::fields::{Field, INGEST, RETRIEVE, STEP, STEP_TYPES};

use crate::support::{Mcp, Server, each};

const HEADER: [&str; 2] = ["Field", "Meaning"];

#[test]
fn the_manual_has_every_field_of_a_step() {
    let mut page = Page::open("steps.md");
    let common = STEP.iter().filter(|field| field.types.is_empty());
    page.set_table("Fields of every step", HEADER, rows(common, ""));
    for &step_type in STEP_TYPES.iter() {
        let mut own = rows(STEP.iter().filter(|field| field.types.contains(&step_type.parse().unwrap())), "");
        match step_type {
            "retrieve" => own.extend(rows(RETRIEVE, "retrieve.")),
            "ingest" => own.extend(rows(INGEST, "ingest.")),
            _ => {}
        }
        if !own.is_empty() {
            page.set_table(step_type, HEADER, own);
        }
    }
    page.assert_is_current();
}

fn rows<'f>(fields: impl IntoIterator<Item = &'f Field>, prefix: &str) -> Vec<[String; 2]> {
    let advertised = fields.into_iter().filter(|field| field.is_advertised());
    advertised.map(|field| [format!("`{prefix}{}`", field.name), field.help.into()]).collect()
}

#[tokio::test]
async fn each_type_of_step_has_an_example_that_gives_the_stated_response() {
    let server = Server::start().await;
    let mcp = server.mcp().await;
    make_what_the_examples_name(&server, &mcp).await;
    let page = Page::open("steps.md");
    let mut examples: Vec<_> = STEP_TYPES.iter().map(|step_type| Example::of(page.text(), step_type)).collect();
    // An example may use an earlier one as its child.
    examples.sort_by_key(|example| example.position);

    for Example { step_type, workflow, response, .. } in examples {
        assert!(each(&workflow["steps"], "type").contains(&step_type), "{step_type}");
        let saved = mcp.call("create_orchestration", workflow.clone()).await;
        assert_eq!(items(&saved["warnings"]).count(), 0, "{step_type}: {saved}");

        let mut start = json!({"orchestration_id": workflow["name"], "message": "I was charged twice."});
        if step_type == "read" {
            let sheet = json!({"name": "orders.csv", "text": "item,count\ntea,2\ncup,1\n"});
            start["inputs"] = json!({"sheet": mcp.call("upload_file", sheet).await});
        }
        let mut run = mcp.call("run_orchestration", start).await;
        if let Some(answer) = answer_in(step_type) {
            run = mcp.answer(&run, answer).await;
        }
        assert_eq!(run["response"], response, "{step_type}: {run}");
    }
}

struct Example<'p> {
    step_type: &'p str,
    position: usize,
    workflow: Value,
    response: &'p str,
}

impl<'p> Example<'p> {
    fn of(page: &'p str, step_type: &'p str) -> Self {
        let place = section(page, step_type).unwrap_or_else(|| panic!("`{step_type}` has no section"));
        let between = |start: &str, end: &str| {
            let found = page[place.clone()].split_once(start).and_then(|(_, rest)| rest.split_once(end));
            found.unwrap_or_else(|| panic!("the section `{step_type}` lacks {start:?}")).0
        };
        let workflow = serde_json::from_str(between("```json\n", "```")).unwrap();
        Self { step_type, position: place.start, workflow, response: between("response is `", "`") }
    }
}

async fn make_what_the_examples_name(server: &Server, mcp: &Mcp) {
    mcp.call("create_agent", json!({"name": "Clerk", "system_prompt": "Help customers."})).await;
    mcp.call("create_knowledge_base", json!({"name": "Handbook"})).await;
    let tool = json!({
        "name": "get_order",
        "description": "Gives an order.",
        "input_schema": {"type": "object", "properties": {"id": {"type": "integer"}}},
        "code": "print(json.dumps({'status': 'shipped'}))",
    });
    server.cli(&["call", "create_python_tool", &tool.to_string()]);
}

/// What the manual supposes that a model or a person says.
fn answer_in(step_type: &str) -> Option<Value> {
    match step_type {
        "llm" => Some(json!({"topic": "billing", "urgent": true})),
        "agent" => Some("We will refund it today.".into()),
        "evaluator" => Some("billing".into()),
        "human" => Some(json!({"approve": true})),
        _ => None,
    }
}
