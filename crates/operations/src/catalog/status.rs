//! What a workspace runs on, and what in it needs a person's attention.

use std::time::Duration;

use futures::{StreamExt, stream};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use synapse_accounts::Role;
use synapse_announcements::messengers;
use synapse_base::words::{list, quote};
use synapse_base::{Result, Timestamp};
use synapse_engine::inbox;
use synapse_engine::runs::{self, RunFilter, RunKind};
use synapse_knowledge::bases;
use synapse_memory::browse;
use synapse_search::Availability;
use synapse_tools::apps::{self, Health};
use synapse_triggers::{schedules, webhooks};
use synapse_workflow::machine::Status as RunStatus;

use super::common::NoArguments;
use super::schedules::as_it_stands;
use super::webhooks::secret_warning;
use crate::pipeline::{Effect, Operation, OperationContext, define};

/// A failed run or a refused delivery needs attention for this long.
const RECENT: Duration = Duration::from_hours(24);
/// Failed runs are counted up to this number.
const MOST_FAILED_RUNS: u32 = 1_000;
const APPS_ASKED_AT_ONCE: usize = 16;
const ALL: u32 = i32::MAX as u32;

pub static GET_STATUS: Operation<NoArguments, Status> =
    define("get_status", Role::Admin, Effect::Reads, "Say what the workspace runs on, and what needs attention.")
        .not_over_mcp()
        .calls(&get_status);

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Status {
    /// The server's version.
    pub version: String,
    pub public_url: String,
    pub workspace: String,
    pub default_model: String,
    pub attention: Vec<Concern>,
}

/// One thing that needs attention.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Concern {
    pub about: Subject,
    pub message: String,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    Questions,
    FailedRuns,
    Model,
    Embeddings,
    Apps,
    Schedules,
    Webhooks,
    Announcements,
}

async fn get_status(context: OperationContext, _: NoArguments) -> Result<Status> {
    let default_model = context.services.models.default_model(context.workspace()).into_owned();
    let findings = [
        (Subject::Questions, open_questions(&context).await?),
        (Subject::FailedRuns, failed_runs(&context).await?),
        (Subject::Model, unusable_model(&context, &default_model)),
        (Subject::Embeddings, missing_embedder(&context).await?),
        (Subject::Apps, broken_apps(&context).await?),
        (Subject::Schedules, broken_schedules(&context).await?),
        (Subject::Webhooks, broken_webhooks(&context).await?),
        (Subject::Announcements, failed_announcements(&context).await?),
    ];
    let mut attention = Vec::new();
    for (about, messages) in findings {
        attention.extend(messages.into_iter().map(|message| Concern { about, message }));
    }
    Ok(Status {
        version: env!("CARGO_PKG_VERSION").into(),
        public_url: context.public_url().into(),
        workspace: context.workspace().name.clone(),
        default_model,
        attention,
    })
}

async fn open_questions(context: &OperationContext) -> Result<Vec<String>> {
    let counts = inbox::count_all(context.store(), context.workspace_id()).await?;
    let names = list(counts.iter().map(|count| &count.name));
    Ok(match counts.iter().map(|count| count.questions).sum::<u32>() {
        0 => Vec::new(),
        1 => vec![format!("1 question waits for an answer, in {names}.")],
        total => vec![format!("{total} questions wait for an answer, in {names}.")],
    })
}

async fn failed_runs(context: &OperationContext) -> Result<Vec<String>> {
    // A run may have waited for weeks before it failed, so the time of its start does not narrow the search.
    let filter = RunFilter { status: Some(RunStatus::Failed), ..RunFilter::default() };
    let failed = runs::list(context.store(), context.workspace_id(), filter, MOST_FAILED_RUNS).await?;
    let since = Timestamp::now().minus(RECENT);
    let heads = failed.iter().map(|run| &run.head);
    let recent: Vec<_> = heads.filter(|run| run.kind != RunKind::DryRun && run.updated_at >= since).collect();
    let Some(last) = recent.iter().max_by_key(|run| run.updated_at) else {
        return Ok(Vec::new());
    };
    let how_many = match recent.len() {
        1 => "1 run".into(),
        count if count == MOST_FAILED_RUNS as usize => format!("At least {count} runs"),
        count => format!("{count} runs"),
    };
    let name = quote(&last.definition_name);
    Ok(vec![format!("{how_many} failed in the last 24 hours. The last was {}, of {name}.", last.id)])
}

fn unusable_model(context: &OperationContext, model: &str) -> Vec<String> {
    let problem = context.services.models.problem(context.workspace(), model);
    context.warnings(Vec::from_iter(problem.map(|problem| problem.in_sentence("The default model cannot be used: "))))
}

async fn missing_embedder(context: &OperationContext) -> Result<Vec<String>> {
    let Some(embedder) = &context.services.embedder else {
        return Ok(Vec::new());
    };
    // Asking for the model starts its download, which a workspace with nothing to search does not need.
    let (store, workspace) = (context.store(), context.workspace_id());
    if bases::list(store, workspace, "", 1).await?.is_empty()
        && browse::scopes(store, workspace, &context.fixed_ids, "", ("", ""), 1).await?.is_empty()
    {
        return Ok(Vec::new());
    }
    let why = match embedder.availability_shortly().await {
        Availability::Ready(_) => return Ok(Vec::new()),
        Availability::Loading => "the embedding model is still being downloaded".into(),
        // The cause may name the server's folders.
        Availability::Off(cause) if context.caller.role == Role::Operator => {
            format!("{cause}. SYNAPSE_EMBEDDING_MODEL can name a folder with the model")
        }
        Availability::Off(_) => "the embedding model is unavailable. Tell the server's operator".into(),
    };
    Ok(vec![format!("Searches use only words, because {why}.")])
}

async fn broken_apps(context: &OperationContext) -> Result<Vec<String>> {
    let mut checks = Vec::new();
    for app in apps::list(context.store(), context.workspace_id(), "", ALL).await? {
        checks.push(async move {
            let health = context.services.tools.health_of(context.store(), context.workspace(), &app).await;
            (app.name, health)
        });
    }
    let mut messages = Vec::new();
    for (name, health) in stream::iter(checks).buffered(APPS_ASKED_AT_ONCE).collect::<Vec<_>>().await {
        if let Health::Fails(why) = health? {
            messages.push(format!("The app {} does not work. {why}", quote(&name)));
        }
    }
    Ok(messages)
}

async fn broken_schedules(context: &OperationContext) -> Result<Vec<String>> {
    let since = Timestamp::now().minus(RECENT);
    let mut messages = Vec::new();
    for (schedule, target) in schedules::list(context.store(), context.workspace_id(), "", ALL).await? {
        // A failure may have turned it off, so one that is off counts too, for a while.
        let was_due_recently = schedule.firings.0.first().is_some_and(|firing| firing.due_at >= since);
        let schedule = as_it_stands(context, schedule, target).await?;
        let name = quote(&schedule.name);
        if let Some(warning) = schedule.warnings.first() {
            messages.push(format!("The schedule {name} does not work. {warning}"));
        } else if (schedule.enabled || was_due_recently)
            && let Some(reason) = schedule.recent_firings.first().and_then(|firing| firing.skipped.as_ref())
        {
            messages.push(format!("The schedule {name} started no run the last time. {reason}"));
        }
    }
    Ok(messages)
}

async fn broken_webhooks(context: &OperationContext) -> Result<Vec<String>> {
    let since = Timestamp::now().minus(RECENT);
    let mut messages = Vec::new();
    for (webhook, workflow) in webhooks::list(context.store(), context.workspace_id(), None, 0, ALL).await? {
        let which = match workflow {
            Some(name) => format!("A webhook of {}", quote(&name)),
            None => "A webhook that sends an event".into(),
        };
        if let Some(warning) = secret_warning(context.store(), context, &webhook.settings.0).await? {
            messages.push(format!("{which} does not work. {warning}"));
        } else if let Some(refusal) = webhook.last_refusal.filter(|refusal| refusal.0.at >= since) {
            messages.push(format!("{which} refused a delivery at {}. {}", refusal.0.at, refusal.0.reason));
        }
    }
    Ok(messages)
}

async fn failed_announcements(context: &OperationContext) -> Result<Vec<String>> {
    let mut messages = Vec::new();
    if let Some(announcer) = &context.workspace().announcer
        && let Some(problem) = &announcer.0.problem
    {
        messages.push(format!("The last announcement to {} failed. {problem}", quote(&announcer.0.host)));
    }
    for messenger in messengers::list(context.store(), context.workspace_id()).await? {
        let label = quote(&messenger.label);
        if let Some(problem) = &messenger.problem {
            messages.push(format!("The last message through {label} was not sent. {problem}"));
        }
        if let Some(problem) = &messenger.listening_problem {
            messages.push(format!("Answers from {label} cannot arrive. {problem}"));
        }
    }
    Ok(messages)
}
