//! A schedule and its row. One that is on has one job, which is due at its next time.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use synapse_accounts::Actor;
use synapse_base::ids::{ActorId, RunId, ScheduleId};
use synapse_base::json::{self, Object};
use synapse_base::limits::{KIB, SCHEDULE_BYTES};
use synapse_base::words::{name_fault, quote};
use synapse_base::{Result, Timestamp, refuse};
use synapse_definitions::agents::AGENTS;
use synapse_definitions::{Runnable, workflows};
use synapse_store::jobs::{self, Queue};
use synapse_store::{Db, Json, Tx, WorkspaceId, install_sql, row, sql, text_enum};

use super::timing::Timing;

pub(super) const QUEUE: Queue = Queue("schedule");

row! {
    pub struct Schedule {
        pub id: ScheduleId,
        pub name: String,
        pub target_type: TargetType,
        pub target_id: String,
        /// This counts edits and firings, so that neither overwrites the other.
        revision: u32,
        actor_id: ActorId,
        pub actor_name: String,
        pub created_at: Timestamp,
        /// This is `None` while the schedule is off.
        pub next_run_at: Option<Timestamp>,
        pub last_run_id: Option<RunId>,
        pub settings: Json<Settings>,
        /// These are the latest firings, with the newest first.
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

impl TargetType {
    pub fn of(target: &Runnable) -> Self {
        match target {
            Runnable::Workflow(_) => Self::Orchestration,
            Runnable::Agent(_) => Self::Agent,
        }
    }

    /// Gets the workflow or the agent with this id or name.
    pub async fn get(self, db: &Db, workspace: &WorkspaceId, reference: &str) -> Result<Runnable> {
        Ok(match self {
            Self::Orchestration => Runnable::Workflow(workflows::get(db, workspace, reference).await?),
            Self::Agent => Runnable::Agent(AGENTS.get(db, workspace, reference).await?),
        })
    }
}

#[derive(Serialize, Deserialize)]
pub struct Settings {
    pub description: String,
    pub prompt: String,
    pub inputs: Object,
    pub missed_run_policy: Missed,
    #[serde(default)]
    pub overlap: Overlap,
    #[serde(flatten)]
    pub timing: Timing,
}

impl Settings {
    pub fn check_size(&self) -> Result<()> {
        if json::byte_size(self) > SCHEDULE_BYTES {
            refuse!(
                LimitExceeded,
                "A schedule is limited to {} KiB. Put long texts in its workflow or agent.",
                SCHEDULE_BYTES / KIB
            );
        }
        Ok(())
    }
}

/// What becomes of the times that passed while the server was down.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Missed {
    /// The schedule fires once, for all of them.
    #[default]
    RunImmediately,
    Skip,
}

/// What becomes of a time that comes while the last run is not over.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Overlap {
    #[default]
    Skip,
    Allow,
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
    RunId(RunId),
    /// No run was started, for this reason.
    Skipped(String),
}

macro_rules! select_schedules {
    ($rest:literal) => {
        concat!(
            "SELECT id, name, target_type, target_id, revision, actor_id, actor_name, created_at, next_run_at,
                    last_run_id, settings, firings FROM schedules ",
            $rest
        )
    };
}

/// Looks for an id first, and then for an exact name.
pub async fn find(db: &Db, workspace: &WorkspaceId, reference: &str) -> Result<Option<Schedule>> {
    let select = sql!(workspace, select_schedules!("WHERE workspace_id = $1 AND (id = $2 OR name = $2)"), reference);
    Ok(db.all::<Schedule>(select).await?.into_iter().max_by_key(|schedule| schedule.id.as_str() == reference))
}

pub async fn get(db: &Db, workspace: &WorkspaceId, reference: &str) -> Result<Schedule> {
    match find(db, workspace, reference).await? {
        Some(schedule) => Ok(schedule),
        None => refuse!(NotFound => ListSchedules, "No schedule has the id or name {}.", quote(reference)),
    }
}

/// Lists schedules in the order of their names, each with its target. The workflows among those are read together.
pub async fn list(db: &Db, workspace: &WorkspaceId, after: &str, most: u32) -> Result<Vec<(Schedule, Runnable)>> {
    let select =
        sql!(workspace, select_schedules!("WHERE workspace_id = $1 AND name > $2 ORDER BY name LIMIT $3"), after, most);
    let schedules: Vec<Schedule> = db.all(select).await?;
    let ids = Vec::from_iter(schedules.iter().map(|schedule| schedule.target_id.as_str()));
    let workflows = workflows::with_ids(db, workspace, &ids).await?;
    let by_id: HashMap<_, _> = workflows.iter().map(|workflow| (workflow.id.as_str(), workflow)).collect();
    let mut listed = Vec::new();
    for schedule in schedules {
        let target = match (schedule.target_type, by_id.get(schedule.target_id.as_str())) {
            (TargetType::Orchestration, Some(&workflow)) => Runnable::Workflow(workflow.clone()),
            _ => schedule.target(db, workspace).await?,
        };
        listed.push((schedule, target));
    }
    Ok(listed)
}

/// Lists the schedules that start this workflow or agent, in the order of their names.
pub async fn of_target(db: &Db, workspace: &WorkspaceId, kind: TargetType, id: &str) -> Result<Vec<Schedule>> {
    let select = sql!(
        workspace,
        select_schedules!("WHERE workspace_id = $1 AND target_type = $2 AND target_id = $3 ORDER BY name"),
        kind,
        id
    );
    db.all(select).await
}

/// Returns the names of the schedules that start this workflow or agent.
pub async fn names_for(db: &Db, workspace: &WorkspaceId, kind: TargetType, id: &str) -> Result<Vec<String>> {
    db.all(sql!(
        workspace,
        "SELECT name FROM schedules WHERE workspace_id = $1 AND target_type = $2 AND target_id = $3 ORDER BY name",
        kind,
        id
    ))
    .await
}

/// Returns the schedule whose latest run this is, unless another of its runs may start before this one is over.
pub async fn that_started(db: &Db, workspace: &WorkspaceId, run_id: &RunId) -> Result<Option<ScheduleId>> {
    let select =
        sql!(workspace, "SELECT id, settings FROM schedules WHERE workspace_id = $1 AND last_run_id = $2", run_id);
    let found = db.first::<(ScheduleId, Json<Settings>)>(select).await?;
    Ok(found.filter(|(_, settings)| settings.0.overlap == Overlap::Skip).map(|(id, _)| id))
}

/// Returns when the schedule came out of a backup, unless the operator has cleared that mark.
pub(super) async fn restored_at(db: &Db, workspace: &WorkspaceId, id: &ScheduleId) -> Result<Option<Timestamp>> {
    let select = sql!(workspace, "SELECT restored_at FROM schedules WHERE workspace_id = $1 AND id = $2", id);
    Ok(db.first::<Option<Timestamp>>(select).await?.flatten())
}

/// After this, the schedules of all workspaces start runs that write without asking about a restore.
pub async fn clear_restore_marks(tx: &Tx) -> Result<()> {
    tx.execute(install_sql!("UPDATE schedules SET restored_at = NULL WHERE restored_at IS NOT NULL")).await?;
    Ok(())
}

pub async fn delete(tx: &Tx, workspace: &WorkspaceId, id: &ScheduleId) -> Result<()> {
    tx.execute(sql!(workspace, "DELETE FROM schedules WHERE workspace_id = $1 AND id = $2", id)).await?;
    jobs::drop_jobs_of(tx, workspace, id).await
}

impl Schedule {
    /// The new schedule is off, and not saved yet. Its runs are recorded as started by `actor`.
    pub fn new(name: String, target: &Runnable, settings: Settings, actor: &Actor) -> Self {
        Self {
            id: ScheduleId::generate(),
            name,
            target_type: TargetType::of(target),
            target_id: target.id().into(),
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

    /// It stays on or off, and keeps its next time unless the timing changes.
    pub fn change(&mut self, target: &Runnable, settings: Settings, by: &Actor) -> Result<()> {
        let before = &self.settings.0;
        if self.next_run_at.is_some() && settings.timing != before.timing {
            let now = Timestamp::now();
            self.next_run_at = Some(settings.timing.after(now, now)?);
        }
        // Whoever says what a run is asked to do has started it, and so cannot be its `other_approver`.
        if target.id() != self.target_id || settings.prompt != before.prompt || settings.inputs != before.inputs {
            self.actor_id = by.id.clone();
            self.actor_name = by.name.clone();
        }
        self.target_type = TargetType::of(target);
        self.target_id = target.id().into();
        self.settings.0 = settings;
        Ok(())
    }

    pub(super) fn owner(&self) -> Actor {
        Actor { id: self.actor_id.clone(), name: self.actor_name.clone() }
    }

    pub async fn target(&self, db: &Db, workspace: &WorkspaceId) -> Result<Runnable> {
        self.target_type.get(db, workspace, &self.target_id).await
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
            refuse!(
                NameTaken,
                "The name {} belongs to the schedule {}. Choose another, or update that one.",
                quote(&self.name),
                other.id
            );
        }
        // The target may have been deleted since it was looked up.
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
            self.last_run_id.as_ref(),
            Json(&self.settings.0),
            Json(&self.firings.0),
            self.target_type,
        );
        tx.execute(upsert).await?;
        jobs::drop_jobs_of(tx, workspace, &self.id).await?;
        if let Some(due_at) = self.next_run_at {
            QUEUE.enqueue_at(tx, workspace, &self.id, String::new(), due_at).await?;
        }
        Ok(())
    }
}
