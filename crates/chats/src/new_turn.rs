//! A turn that is about to begin. It is saved in the first commit of its run.

use futures::FutureExt;
use synapse_accounts::meters::Meter;
use synapse_accounts::{Actor, Caller, Workspace};
use synapse_base::conversation::Message;
use synapse_base::files::{File, is_an_id};
use synapse_base::ids::{RunId, SessionId};
use synapse_base::json::Object;
use synapse_base::limits::ATTACHMENTS;
use synapse_base::words::{name_fault, quote};
use synapse_base::{Result, json, refuse};
use synapse_engine::Engine;
use synapse_engine::runs::RunView;
use synapse_engine::start::{NewRun, Subject};
use synapse_memory::Ids;
use synapse_store::{Db, Json, Tx, WorkspaceId, sql};
use synapse_workflow::ATTACHMENTS_INPUT;

use crate::given_history::GivenHistory;
use crate::transcript::transcript;
use crate::turns::Turn;

pub(crate) struct NewTurn {
    pub(crate) session_id: SessionId,
    pub(crate) ids: Ids,
    message: String,
    pub(crate) given_history: Option<GivenHistory>,
    attachments: Vec<File>,
    previous: Option<PreviousTurn>,
}

/// A turn's transcript is made and saved when the next turn begins.
struct PreviousTurn {
    position: u32,
    transcript: Vec<Message>,
}

impl NewTurn {
    pub(crate) fn in_new_chat(message: String) -> Self {
        Self {
            session_id: SessionId::generate(),
            ids: Ids::default(),
            message,
            attachments: Vec::new(),
            given_history: None,
            previous: None,
        }
    }

    pub(crate) fn checked(session_id: Option<SessionId>, ids: Ids, message: String) -> Result<Self> {
        if message.trim().is_empty() {
            refuse!(InvalidArguments, "`message` is empty. Send what to say to the agent.");
        }
        if let Some(fault) = session_id.as_deref().and_then(name_fault) {
            refuse!(InvalidArguments, "`session_id` {fault}.");
        }
        Ok(Self { session_id: session_id.unwrap_or_else(SessionId::generate), ids, ..Self::in_new_chat(message) })
    }

    pub(crate) fn attach(&mut self, files: Vec<File>) -> Result<()> {
        if files.len() > ATTACHMENTS {
            refuse!(LimitExceeded, "A message takes at most {ATTACHMENTS} `attachments`. Send the others after it.");
        }
        if let Some(unknown) = files.iter().find(|file| !is_an_id(&file.id)) {
            refuse!(
                InvalidArguments,
                "{} is no file's id. Attach what the file's upload returned.",
                quote(&unknown.id)
            );
        }
        self.attachments = files;
        Ok(())
    }

    /// Makes this the turn after `last`, whose run is `run`.
    pub(crate) async fn follow(&mut self, db: &Db, workspace: &WorkspaceId, last: &Turn, run: &RunView) -> Result<()> {
        ensure_over(run)?;
        self.ids = last.ids();
        let transcript = transcript(db, workspace, last, run).await?;
        self.previous = Some(PreviousTurn { position: last.position, transcript });
        Ok(())
    }

    pub(crate) async fn into_run(
        self,
        engine: &Engine,
        workspace: &Workspace,
        actor: &Actor,
        subject: Subject,
    ) -> Result<NewRun> {
        let mut inputs = Object::new();
        if !self.attachments.is_empty() {
            inputs.insert(ATTACHMENTS_INPUT.into(), serde_json::json!(self.attachments));
        }
        let mut run = NewRun::prepare(engine, workspace, actor, subject, &self.message, inputs).await?;
        let workspace = workspace.id.clone();
        let run_id = run.id().clone();
        run.extra = Some(Box::new(move |tx| self.save(tx, workspace, run_id).boxed()));
        Ok(run)
    }

    /// Returns once the turn is on disk.
    pub(crate) async fn start(self, engine: &Engine, caller: &Caller, subject: Subject) -> Result<RunView> {
        let mut run = self.into_run(engine, &caller.workspace, &caller.actor, subject).await?;
        run.meter = Meter::of_starts(&caller.workspace, || caller.sender());
        engine.store.write(|tx| async move { run.save(&tx).await }).await
    }

    async fn save(self, tx: Tx, workspace: WorkspaceId, run_id: RunId) -> Result<()> {
        // Earlier files are uploaded again with each message. Unclaimed, they would outlast their user's erasure.
        for file in self.given_history.iter().flat_map(GivenHistory::files) {
            synapse_files::claim(&tx, &workspace, &run_id, &file.id).await?;
        }
        let insert = sql!(
            workspace,
            "INSERT INTO chat_turns
               (workspace_id, session_id, position, run_id, customer_id, user_id, message, given_history, attachments)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) ON CONFLICT DO NOTHING",
            &self.session_id,
            self.previous.as_ref().map_or(1, |previous| previous.position + 1),
            run_id,
            self.ids.customer_id.as_deref(),
            self.ids.user_id.as_deref(),
            self.message,
            self.given_history.as_ref().map(json::to_text).as_deref(),
            Json(self.attachments),
        );
        if tx.execute(insert).await? == 0 {
            refuse!(WrongStatus, "Another message has just come in this session. Send this one after its reply.");
        }
        if let Some(previous) = self.previous {
            let update = sql!(
                workspace,
                "UPDATE chat_turns SET transcript = $4 WHERE workspace_id = $1 AND session_id = $2 AND position = $3",
                self.session_id,
                previous.position,
                Json(previous.transcript),
            );
            tx.execute(update).await?;
        }
        Ok(())
    }
}

fn ensure_over(run: &RunView) -> Result<()> {
    if run.head.status.is_over() {
        return Ok(());
    }
    let turn = format!("This session's last turn, {},", run.head.id);
    match run.questions.first() {
        Some(open) if open.question.held.is_some() => {
            refuse!(WrongStatus => ApproveTurn, "{turn} waits for an approval.")
        }
        Some(_) => refuse!(WrongStatus => FinishTurn, "{turn} waits for an answer."),
        None => refuse!(WrongStatus => FinishTurn, "{turn} is still under way."),
    }
}
