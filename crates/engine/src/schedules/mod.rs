//! Schedules, which start a workflow, or a chat with an agent, at set times.

mod firing;
mod timing;

use serde::{Deserialize, Serialize};
use synapse_accounts::{Actor, Workspace};
use synapse_base::ids::new_id;
use synapse_base::json::Object;
use synapse_base::words::{name_fault, quote};
use synapse_base::{Code, Result, Timestamp, refuse};
use synapse_store::jobs::{self, Queue};
use synapse_store::{Db, Json, Shelved, Tx, WorkspaceId, row, sql, text_enum};
use synapse_workflow::machine::Run;

use crate::Engine;
use crate::agents::AGENTS;
use crate::pinning::Pinning;
use crate::workflows::{self, Workflow};
pub(crate) use firing::start_firing;
pub use timing::Timing;

const QUEUE: Queue = Queue("schedule");

row! {
    pub struct Schedule {
        pub id: String,
        pub name: String,
        pub target_type: TargetType,
        pub target_id: String,
        /// Counts edits and firings, so that neither overwrites the other.
        revision: u32,
        actor_id: String,
        pub actor_name: String,
        pub created_at: Timestamp,
        /// `None` while it is off.
        pub next_run_at: Option<Timestamp>,
        pub last_run_id: Option<String>,
        pub settings: Json<Settings>,
        /// The latest, newest first.
        pub firings: Json<Vec<Firing>>,
    }
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TargetType {
    #[serde(alias = "workflow")]
    Orchestration,
    Agent,
}

text_enum!(TargetType);

pub enum Target {
    Workflow(Workflow),
    Agent(Shelved<Object>),
}

impl Target {
    /// With no `kind`, the workflow of this id or name, or else the agent.
    pub async fn get(db: &Db, workspace: &WorkspaceId, kind: Option<TargetType>, reference: &str) -> Result<Self> {
        match (kind, workflows::get(db, workspace, reference).await) {
            (Some(TargetType::Agent), _) => AGENTS.get(db, workspace, reference).await.map(Self::Agent),
            (None, Err(error)) => AGENTS.find(db, workspace, reference).await?.map(Self::Agent).ok_or(error),
            (_, found) => found.map(Self::Workflow),
        }
    }

    pub fn key(&self) -> (TargetType, String) {
        match self {
            Self::Workflow(workflow) => (TargetType::Orchestration, workflow.id.clone()),
            Self::Agent(agent) => (TargetType::Agent, agent.id.clone()),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Settings {
    pub description: String,
    pub prompt: String,
    pub inputs: Object,
    pub missed_run_policy: Missed,
    #[serde(flatten)]
    pub timing: Timing,
}

/// What becomes of the times that passed while the server was down.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Missed {
    /// Once, for all of them.
    #[default]
    RunImmediately,
    Skip,
}

#[derive(Serialize, Deserialize)]
pub struct Firing {
    pub due_at: Timestamp,
    #[serde(flatten)]
    pub outcome: Outcome,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    RunId(String),
    /// With the reason.
    Skipped(String),
}

macro_rules! select_schedules {
    ($rest:literal) => {
        concat!(
            "SELECT id, name, target_type, target_id, revision, actor_id, actor_name, created_at, next_run_at, last_run_id,
                    settings, firings FROM schedules ",
            $rest
        )
    };
}

/// By id, or else by exact name.
async fn find(db: &Db, workspace: &WorkspaceId, reference: &str) -> Result<Option<Schedule>> {
    let select = sql!(workspace, select_schedules!("WHERE workspace_id = $1 AND (id = $2 OR name = $2)"), reference);
    Ok(db.all::<Schedule>(select).await?.into_iter().max_by_key(|schedule| schedule.id == reference))
}

pub async fn get(db: &Db, workspace: &WorkspaceId, reference: &str) -> Result<Schedule> {
    match find(db, workspace, reference).await? {
        Some(schedule) => Ok(schedule),
        None => refuse!(NotFound, "No schedule has the id or name {}. list_schedules shows them.", quote(reference)),
    }
}

/// In the order of their names.
pub async fn list(db: &Db, workspace: &WorkspaceId, after: &str, most: u32) -> Result<Vec<Schedule>> {
    db.all(sql!(
        workspace,
        select_schedules!("WHERE workspace_id = $1 AND name > $2 ORDER BY name LIMIT $3"),
        after,
        most
    ))
    .await
}

pub(crate) async fn names_for(db: &Db, workspace: &WorkspaceId, kind: TargetType, id: &str) -> Result<Vec<String>> {
    db.all(sql!(
        workspace,
        "SELECT name FROM schedules WHERE workspace_id = $1 AND target_type = $2 AND target_id = $3 ORDER BY name",
        kind,
        id
    ))
    .await
}

/// The id of the schedule whose latest run this is.
pub async fn that_started(db: &Db, workspace: &WorkspaceId, run_id: &str) -> Result<Option<String>> {
    db.first(sql!(workspace, "SELECT id FROM schedules WHERE workspace_id = $1 AND last_run_id = $2", run_id)).await
}

pub async fn delete(tx: &Tx, workspace: &WorkspaceId, id: &str) -> Result<()> {
    tx.execute(sql!(workspace, "DELETE FROM schedules WHERE workspace_id = $1 AND id = $2", id)).await?;
    jobs::drop_jobs_of(tx, workspace, id).await
}

impl Schedule {
    /// Off, and not saved yet. Its runs are recorded as started by `actor`.
    pub fn new(
        name: String,
        (target_type, target_id): (TargetType, String),
        settings: Settings,
        actor: &Actor,
    ) -> Self {
        Self {
            id: new_id("sched"),
            name,
            target_type,
            target_id,
            revision: 0,
            actor_id: actor.id.clone(),
            actor_name: actor.name.clone(),
            created_at: Timestamp::now(),
            next_run_at: None,
            last_run_id: None,
            settings: Json(settings),
            firings: Json(Vec::new()),
        }
    }

    /// From now on its runs are recorded as started by `actor`.
    pub fn hand_to(&mut self, actor: &Actor) {
        self.actor_id = actor.id.clone();
        self.actor_name = actor.name.clone();
    }

    pub async fn target(&self, db: &Db, workspace: &WorkspaceId) -> Result<Target> {
        Target::get(db, workspace, Some(self.target_type), &self.target_id).await
    }

    /// Refuses if it has changed since it was read. The caller holds the workspace's lock.
    pub async fn save(&self, tx: &Tx, workspace: &WorkspaceId) -> Result<()> {
        if let Some(fault) = name_fault(&self.name) {
            refuse!(InvalidArguments, "`name` {fault}.");
        }
        if find(tx, workspace, &self.id).await?.map_or(0, |current| current.revision) != self.revision {
            refuse!(VersionConflict, "{} was changed meanwhile. Try again.", quote(&self.name));
        }
        if let Some(other) = find(tx, workspace, &self.name).await?.filter(|other| other.id != self.id) {
            let (name, other) = (quote(&self.name), other.id);
            refuse!(NameTaken, "The name {name} belongs to the schedule {other}. Choose another, or update that one.");
        }
        self.target(tx, workspace).await?;
        let upsert = sql!(
            workspace,
            "INSERT INTO schedules (workspace_id, id, name, target_id, revision, actor_id, actor_name, created_at,
                                    next_run_at, last_run_id, settings, firings, target_type)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13) ON CONFLICT (workspace_id, id) DO UPDATE
             SET name = $3, target_id = $4, revision = $5, actor_id = $6, actor_name = $7, next_run_at = $9,
                 last_run_id = $10, settings = $11, firings = $12, target_type = $13",
            &self.id,
            &self.name,
            &self.target_id,
            self.revision + 1,
            &self.actor_id,
            &self.actor_name,
            self.created_at,
            self.next_run_at,
            self.last_run_id.as_deref(),
            Json(&self.settings.0),
            Json(&self.firings.0),
            self.target_type,
        );
        tx.execute(upsert).await?;
        jobs::drop_jobs_of(tx, workspace, &self.id).await?;
        match self.next_run_at {
            Some(due_at) => QUEUE.enqueue_at(tx, workspace, &self.id, String::new(), due_at).await,
            None => Ok(()),
        }
    }
}

impl Engine {
    /// What would keep a scheduled run from getting anywhere. Inputs that misfit are refused.
    pub async fn schedule_warnings(
        &self,
        workspace: &Workspace,
        target: &Target,
        settings: &Settings,
    ) -> Result<Vec<String>> {
        let (uses_caller, pins) = match target {
            Target::Workflow(workflow) => {
                let plan = self.plan(&workspace.id, &workflow.id, workflow.version).await?;
                Run::new(&workflow.id, &plan, &settings.prompt, settings.inputs.clone())?;
                let pinning = Pinning::of_workflow(self, workspace, workflow).await?;
                (pinning.uses_caller, pinning.into_pins(&workflow.name))
            }
            Target::Agent(_) if settings.prompt.trim().is_empty() || !settings.inputs.is_empty() => {
                refuse!(InvalidArguments, "An agent's schedule needs a `prompt`, and takes no `inputs`.")
            }
            Target::Agent(agent) => {
                (Pinning::of_agent(self, workspace, agent).await?.uses_caller, self.chat_pins(workspace, agent).await)
            }
        };
        let on_caller = "It has steps on the model `caller`, so each run will pause until an MCP client answers them. \
                         For it to run alone, add a provider with `synapse providers set`.";
        match pins {
            Ok(_) => Ok(uses_caller.then(|| on_caller.into()).into_iter().collect()),
            Err(error) if error.code == Code::NotRunnable => Ok(vec![error.message]),
            Err(error) => Err(error),
        }
    }
}
