//! The list of agents, and each one's chats, versions and settings.

use axum::response::Response;
use maud::{Markup, html};
use serde_json::{Value, json};
use synapse_base::Result;
use synapse_base::json::{self, Object};
use synapse_operations::PageRequest;
use synapse_operations::catalog::agents::{
    AgentDefinition, AgentSummary, CREATE_AGENT, DELETE_AGENT, GET_AGENT, GetAgent, LIST_AGENTS, UPDATE_AGENT,
};
use synapse_operations::catalog::chats::{CHAT_WITH_AGENT, LIST_CHATS, ListChats};
use synapse_operations::catalog::versions::{LIST_VERSIONS, ListVersions, REVERT_TO_VERSION};

use super::chat;
use crate::choices::{self, Kind};
use crate::forms::fields::nested_name;
use crate::frame::Tab;
use crate::page::Page;
use crate::ui::{self, Choice, Choices, control};
use crate::versions;

const USUAL_TYPE: &str = "conversational";
const TYPES: [(&str, &str); 3] =
    [(USUAL_TYPE, "Works by itself"), ("delegate", "Hands tasks to other agents"), ("orchestrator", "Runs a workflow")];
const RISKS: [(&str, &str); 4] = [
    ("destructive", "Calls that write or delete"),
    ("additive", "Calls that only add"),
    ("undeclared", "Calls that do not say what they do"),
    ("open_world", "Calls that reach outside"),
];
const RULES: [(&str, &str); 4] = [("", "As usual"), ("allow", "Allow"), ("confirm", "Ask a person"), ("deny", "Never")];

pub(crate) async fn list(page: Page) -> Result<Response> {
    let agents = page.list(&LIST_AGENTS, PageRequest::default()).await?;
    let new_button = html! {
        @if page.may(&CREATE_AGENT) {
            a.button.primary href="/agents/new" { "New agent" }
        }
    };
    let advice =
        html! { "An agent is a model with instructions, tools and knowledge. Make one, and chat with it here." };
    let body = html! {
        (ui::heading_with("Agents", new_button))
        .grid {
            @for agent in &agents.items { (tile(agent)) }
        }
        @if agents.items.is_empty() { (ui::empty("No agents yet", advice)) }
        (agents.next_link)
    };
    Ok(page.render("Agents", body))
}

fn tile(agent: &AgentSummary) -> Markup {
    let model = agent.model.as_deref().unwrap_or("The default model");
    let has_all_tools = agent.tools.first().is_some_and(|tool| tool == "all");
    let tools = if has_all_tools { "all tools".into() } else { ui::count(agent.tools.len(), "tool") };
    html! {
        a.card.tile href=(ui::path("agents", &agent.id)) {
            h2 { (agent.name) }
            p { (agent.description) }
            p.quiet { (model) " · " (tools) }
        }
    }
}

pub(crate) async fn show(page: Page) -> Result<Response> {
    let agent = read(&page, None).await?;
    let chats = page.list(&LIST_CHATS, ListChats { agent_id: agent.id.to_string(), cursor: None }).await?;
    let body = html! {
        (header(&page, &agent))
        p.lead { (agent.description()) }
        (new_chat(&page, &agent))
        (chat::list("Chats", "agents/chats", &chats))
    };
    Ok(page.render_narrow(agent.name(), body))
}

async fn read(page: &Page, version: Option<u32>) -> Result<AgentDefinition> {
    page.call(&GET_AGENT, GetAgent { agent_id: page.id.clone(), version }).await
}

fn header(page: &Page, agent: &AgentDefinition) -> Markup {
    let path = ui::path("agents", &agent.id);
    let tabs = [
        Tab::new(&path, "Chat"),
        Tab::new(&format!("{path}/versions"), "Versions"),
        Tab::new(&format!("{path}/settings"), "Settings"),
    ];
    html! {
        (ui::heading(agent.name()))
        (page.tabs(&tabs))
    }
}

fn new_chat(page: &Page, agent: &AgentDefinition) -> Markup {
    let user_id = control("User id", "optional/user_id")
        .hint("Whose memory it reads and adds to. With none, it remembers nothing.");
    let controls = html! {
        @if agent.has_memory() { (user_id.line()) }
        (chat::composer_with_files())
    };
    page.form_that_opens(&CHAT_WITH_AGENT, "agents/chats")
        .given("agent", agent.id.as_str())
        .without_waiting()
        .taking_files_if(true)
        .around(controls)
}

pub(crate) async fn versions(page: Page) -> Result<Response> {
    let agent = read(&page, None).await?;
    let of_it = ListVersions { agent_id: Some(page.id.clone()), ..ListVersions::default() };
    let listed = page.list(&LIST_VERSIONS, of_it).await?;
    let mut way_back = html! {};
    if let Some(version) = versions::earlier(&page, agent.version) {
        let earlier = read(&page, Some(version)).await?;
        let revert = page.form(&REVERT_TO_VERSION).given("agent_id", agent.id.as_str());
        way_back = versions::way_back(revert, version, &agent.document, &earlier.document);
    }
    let body = html! {
        (header(&page, &agent))
        (way_back)
        (versions::card(&listed))
    };
    Ok(page.render_narrow(agent.name(), body))
}

pub(crate) async fn new(page: Page) -> Result<Response> {
    let blank = Object::from_iter([("type".into(), USUAL_TYPE.into())]);
    let controls = controls(&blank, AgentChoices::read(&page, &blank).await?);
    let body = html! {
        (ui::heading("A new agent"))
        .card { (page.form_that_opens(&CREATE_AGENT, "agents").with_controls(controls, "Create")) }
    };
    Ok(page.render_narrow("A new agent", body))
}

pub(crate) async fn settings(page: Page) -> Result<Response> {
    let agent = read(&page, None).await?;
    let mut choices = AgentChoices::read(&page, &agent.document).await?;
    choices.members.listed.retain(|member| member.value != agent.id.as_str());
    let save = page
        .form(&UPDATE_AGENT)
        .given("agent_id", agent.id.as_str())
        .given("expected_version", agent.version)
        .done("Saved");
    let delete = page.form(&DELETE_AGENT).given("agent_id", agent.id.as_str()).then("/agents");
    let body = html! {
        (header(&page, &agent))
        .card {
            @if page.may(&UPDATE_AGENT) {
                (save.with_controls(controls(&agent.document, choices), "Save"))
            } @else {
                (ui::value(&json!(agent)))
            }
        }
        (delete.button("Delete this agent", "danger"))
    };
    Ok(page.render_narrow(agent.name(), body))
}

/// All that an agent can be given.
struct AgentChoices {
    tools: Choices,
    skills: Choices,
    knowledge: Choices,
    members: Choices,
    workflows: Choices,
}

impl AgentChoices {
    async fn read(page: &Page, agent: &Object) -> Result<Self> {
        let tools = choices::of_field(page, &[Kind::Tool], agent, "tools").await?;
        let workflows = choices::of_field(page, &[Kind::Workflow], agent, "orchestration_id").await?;
        Ok(Self {
            tools: tools.starting_with(Choice::new("all", "All tools")),
            skills: choices::of_field(page, &[Kind::Skill], agent, "skills").await?,
            knowledge: choices::of_field(page, &[Kind::KnowledgeBase], agent, "knowledge").await?,
            members: choices::of_field(page, &[Kind::Agent], agent, "delegate_agent_ids").await?,
            workflows: workflows.starting_with(Choice::plain("")),
        })
    }
}

/// Writes the controls for the document `agent`.
fn controls(agent: &Object, choices: AgentChoices) -> Markup {
    let field = |label, name| control(label, name).value_from(agent);
    let model =
        field("Model", "model").example("The default").hint("Such as `openai/gpt-5` or `anthropic/claude-sonnet-4-5`.");
    html! {
        (field("Name", "name").required().line())
        (field("Description", "description").line())
        (field("Instructions", "system_prompt").area())
        (model.line())
        (field("Tools", "many/tools").hint("A person approves each call that writes.").checkboxes(choices.tools))
        (field("Knowledge", "many/knowledge").checkboxes(choices.knowledge))
        (field("Skills", "many/skills").checkboxes(choices.skills))
        (field("Remember each user", "flag/memory").hint("In chats that name a user.").checkbox())
        (approvals_and_teams(agent, choices.members, choices.workflows))
    }
}

fn approvals_and_teams(agent: &Object, members: Choices, workflows: Choices) -> Markup {
    let field = |label, name| control(label, name).value_from(agent);
    let is_of_the_usual_type = agent.get("type").is_some_and(|kind| kind == USUAL_TYPE);
    // A blank field is left out of the update, so it would not remove a limit that is set.
    let has_a_limit = agent.get("max_turns").is_some_and(Value::is_number);
    let limit = field("Most model calls for one message", "optional/max_turns").example("30").required_if(has_a_limit);
    html! {
        details.aside open[!is_of_the_usual_type] {
            summary { "Approvals and teams" }
            (policy_controls(agent))
            (limit.input("number"))
            (field("Type", "type").select(Choice::list(&TYPES)))
            (field("A delegate's members", "many/delegate_agent_ids").checkboxes(members))
            (team_control(agent))
            (field("The workflow that it runs", "orchestration_id").select_among(workflows))
        }
    }
}

/// Offers a rule for each kind of call, and for each tool that the agent was saved with.
fn policy_controls(agent: &Object) -> Markup {
    let policy = agent.get("tool_policy").and_then(Value::as_object).cloned().unwrap_or_default();
    let tools = agent.get("tools").into_iter().flat_map(json::items).map(json::text).filter(|tool| *tool != "all");
    let mut subjects = Choice::list(&RISKS);
    for tool in tools.chain(policy.keys().map(String::as_str)) {
        if subjects.iter().all(|subject| subject.value != tool) {
            subjects.push(Choice::plain(tool));
        }
    }
    html! {
        (ui::hidden_field("object/tool_policy", ""))
        p.quiet { "As usual, a person approves each call that may write. A tool's own rule comes first." }
        .rules {
            @for Choice { value, label } in &subjects {
                @let rule = control(label, &nested_name("optional/tool_policy", value));
                (rule.value(policy.get(value).cloned()).select(Choice::list(&RULES)))
            }
        }
    }
}

/// Each choice is a whole `team`, so that the limits which one has are kept.
fn team_control(agent: &Object) -> Markup {
    let team = agent.get("team").and_then(Value::as_object).filter(|team| !team.is_empty());
    let as_choice = |team: Object, label: &str| Choice::new(&format!("{:#}", Value::Object(team)), label);
    let mut choices = vec![Choice::new("", "One at a time")];
    let mut side_by_side = team.cloned().unwrap_or_default();
    if side_by_side.insert("mode".into(), "team".into()).is_none_or(|mode| mode != "team") {
        choices.extend(team.map(|team| as_choice(team.clone(), "One at a time, within its limits")));
    }
    choices.push(as_choice(side_by_side, "Side by side"));
    control("How a delegate's members work", "object/team").value(team.cloned()).select(choices)
}
