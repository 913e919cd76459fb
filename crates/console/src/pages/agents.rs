//! The agents, and one's settings.

use maud::{Markup, html};
use serde_json::{Value, json};
use synapse_base::Result;

use super::chat;
use super::steps::named;
use crate::page::{Page, Shown};
use crate::ui::{self, control, items, text};

pub(crate) async fn list(page: Page) -> Shown {
    let (agents, more) = page.list("list_agents", json!({}), "agents").await?;
    let body = html! {
        (ui::heading("Agents", html! { @if page.may("create_agent") { a.button.primary href="/agents/new" { "New agent" } } }))
        .grid { @for agent in &agents {
            a.card.tile href=(ui::path("agents", &agent["id"])) {
                h2 { (text(&agent["name"])) }
                p { (text(&agent["description"])) }
                p.quiet {
                    (agent["model"].as_str().unwrap_or("The default model")) " · "
                    @if agent["tools"][0] == "all" { "all tools" } @else { (ui::count(&items(&agent["tools"]).count().into(), "tool")) }
                }
            }
        } }
        @if agents.is_empty() { (ui::empty("No agents yet", html! { "An agent is a model with instructions, tools and knowledge. Make one, and chat with it here." })) }
        (more)
    };
    page.show("Agents", body)
}

fn top(page: &Page, agent: &Value) -> Markup {
    let own = ui::path("agents", &agent["id"]);
    html! { (ui::heading(text(&agent["name"]), html! {})) (ui::tabs(page, &[(&own, "Chat"), (&format!("{own}/settings"), "Settings")])) }
}

pub(crate) async fn one(page: Page) -> Shown {
    let agent = page.call("get_agent", json!({"agent_id": page.id})).await?;
    let (turns, mut sessions) =
        (page.call("list_runs", json!({"orchestration_id": agent["id"], "limit": 50})).await?, Vec::new());
    for turn in items(&turns["runs"]) {
        if sessions.iter().all(|known: &&Value| known["session_id"] != turn["session_id"]) {
            sessions.push(turn);
        }
    }
    let start = page
        .action("chat_with_agent", json!({"agent": agent["id"], "wait_seconds": 0}))
        .then("/agents/chats/{session_id}");
    let whose = html! { @if agent["memory"] == true { (control("User id", "optional/user_id").hint("Whose memory it reads and adds to. With none, it remembers nothing.").line()) } };
    let body = html! { .narrow {
        (top(&page, &agent))
        p.lead { (text(&agent["description"])) }
        (start.around(html! { (whose) (chat::composer("Your message")) }))
        @if !sessions.is_empty() { section.card { h2 { "Latest chats" } ul.rows { @for turn in sessions.iter().take(10) {
            li { a.main href=(ui::path("agents/chats", &turn["session_id"])) { (text(&turn["started_by"])) ", " (ui::time(&turn["started_at"])) } (ui::badge(text(&turn["status"]))) }
        } } } }
    } };
    page.show(text(&agent["name"]), body)
}

async fn controls(page: &Page, agent: &Value) -> Result<Markup> {
    let (tools, skills) = (page.all("list_tools", "tools").await?, page.all("list_skills", "skills").await?);
    let (bases, agents) =
        (page.all("list_knowledge_bases", "knowledge_bases").await?, page.all("list_agents", "agents").await?);
    let workflows = page.all("list_orchestrations", "orchestrations").await?;
    let of = |label, name: &str| control(label, name).value(&agent[name.rsplit('/').next().unwrap_or_default()]);
    let types = [
        ("conversational", "Works by itself"),
        ("delegate", "Hands tasks to other agents"),
        ("orchestrator", "Runs a workflow"),
    ];
    Ok(html! {
        (of("Name", "name").required().line())
        (of("Description", "description").line())
        (of("Instructions", "system_prompt").area())
        (of("Model", "model").example("The default").hint("Such as `openai/gpt-5` or `anthropic/claude-sonnet-4-5`.").line())
        (of("Tools", "many/tools").hint("A person approves each call that writes.").checks([("all", "All tools")].into_iter().chain(named(&tools, "name"))))
        (of("Knowledge", "many/knowledge").checks(named(&bases, "id")))
        (of("Skills", "many/skills").checks(named(&skills, "name")))
        (of("Remember each user", "flag/memory").hint("In chats that name a user.").check())
        details.aside open[agent["type"] != "conversational"] {
            summary { "Approvals and teams" }
            (of("Tool policy", "object/tool_policy").example(r#"{"send_email": "allow"}"#).hint("A tool or a risk, and `allow`, `confirm` or `deny`.").code())
            (of("Most model calls for one message", "optional/max_turns").example("30").required_if(agent["max_turns"].is_number()).input("number"))
            (of("Type", "type").select(types))
            (of("A delegate's members", "many/delegate_agent_ids").checks(named(agents.iter().filter(|other| other["id"] != agent["id"]), "id")))
            (of("A delegate's team", "object/team").example(r#"{"mode": "team", "at_once": 3}"#).code())
            (of("The workflow that it runs", "orchestration_id").select([("", "")].into_iter().chain(named(&workflows, "id"))))
        }
    })
}

pub(crate) async fn new(page: Page) -> Shown {
    let controls = controls(&page, &json!({"type": "conversational"})).await?;
    let form = page.action("create_agent", Value::Null).then("/agents/{id}").form(controls, "Create");
    page.show("A new agent", html! { .narrow { (ui::heading("A new agent", html! {})) .card { (form) } } })
}

pub(crate) async fn settings(page: Page) -> Shown {
    let agent = page.call("get_agent", json!({"agent_id": page.id})).await?;
    let (named, controls) = (json!({"agent_id": agent["id"]}), controls(&page, &agent).await?);
    let body = html! { .narrow {
        (top(&page, &agent))
        .card { (page.action("update_agent", json!({"agent_id": agent["id"], "expected_version": agent["version"]})).done("Saved").form(controls, "Save")) @if !page.may("update_agent") { (ui::value(&agent)) } }
        (page.action("delete_agent", named).then("/agents").button("Delete this agent", "danger"))
    } };
    page.show(text(&agent["name"]), body)
}
