//! Links that sign in to the console, or answer one question.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use synapse_accounts::Role;
use synapse_accounts::tokens::{self, Purpose, Token};
use synapse_base::json::Object;
use synapse_base::words::{name_fault, quote};
use synapse_base::{Code, Error, Result, Timestamp, refuse};
use synapse_engine::runs::{self, Answerer};
use synapse_memory::FixedIds;
use synapse_store::Tx;

use crate::catalog::memories::Nothing;
use crate::catalog::run_result::QuestionResult;
use crate::catalog::runs::ensure_visible;
use crate::operation::{Call, Change};
use crate::{Operations, RequestContext, Transport, without_internals};

const SIGN_IN_LIFE: Duration = Duration::from_mins(15);
const USUAL_HOURS: u32 = 72;
const MOST_HOURS: u32 = 30 * 24;

#[derive(Serialize, JsonSchema)]
pub(crate) struct Link {
    pub(crate) url: String,
    pub(crate) expires_at: String,
}

pub(crate) async fn issue(
    call: &Call,
    tx: &Tx,
    (purpose, path): (Purpose, &str),
    details: impl Serialize,
    life: Duration,
) -> Result<Link> {
    let secret = tokens::issue(tx, &call.caller, purpose, details, life).await?;
    Ok(Link {
        url: format!("{}/{path}/{secret}", call.engine.public_url),
        expires_at: Timestamp::now().plus(life).to_string(),
    })
}

pub(crate) async fn to_sign_in(call: Call, _: Nothing) -> Result<Link> {
    if *call.pins.ids() != Default::default() {
        refuse!(
            Forbidden,
            "A connection that is pinned to an end user cannot sign in to the console, which shows everyone."
        );
    }
    call.store()
        .clone()
        .write(|tx| async move { issue(&call, &tx, (Purpose::SignIn, "sign-in"), (), SIGN_IN_LIFE).await })
        .await
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct ToAnswer {
    run_id: String,
    question_id: String,
    /// Who it is for. The run's history names them.
    recipient: Option<String>,
    /// How long it works. Default 72, at most 720.
    hours: Option<u32>,
}

#[derive(Serialize, Deserialize)]
struct Linked {
    run_id: String,
    question_id: String,
    ticket: u32,
    recipient: String,
}

pub(crate) async fn to_answer(
    call: Call,
    ToAnswer { run_id, question_id, recipient, hours }: ToAnswer,
) -> Result<Change<Link>> {
    ensure_visible(&call, &run_id).await?;
    let (recipient, hours) =
        (recipient.filter(|name| !name.is_empty()).unwrap_or("someone".into()), hours.unwrap_or(USUAL_HOURS));
    if name_fault(&recipient).is_some() || !(1..=MOST_HOURS).contains(&hours) {
        refuse!(InvalidArguments, "`recipient` is one short line, and `hours` from 1 to {MOST_HOURS}.");
    }
    let questions = call.engine.run(call.workspace(), &run_id).await?.questions;
    let for_a_person =
        questions.iter().find(|open| open.id == question_id && Answerer::of(open.question.kind) == Answerer::Person);
    let Some(open) = for_a_person.filter(|_| !synapse_engine::assistant::owns(&run_id)) else {
        refuse!(
            NotFound,
            "The run has no open question {} for a person. get_run shows what is open.",
            quote(&question_id)
        );
    };
    call.engine.ensure_may_answer(&call.caller, &run_id, open).await?;
    let ticket = open.ticket;
    Ok(Change::new(move |tx| async move {
        let audited =
            json!({"type": "answer_link", "run_id": run_id, "question_id": question_id, "recipient": recipient});
        let (linked, life) = (Linked { run_id, question_id, ticket, recipient }, Duration::from_hours(hours.into()));
        Ok((issue(&call, &tx, (Purpose::Answer, "answer"), linked, life).await?, audited))
    }))
}

impl Operations {
    async fn linked(&self, secret: &str) -> Result<Token<Linked>> {
        let found = tokens::find(&self.engine.store, Purpose::Answer, secret).await.map_err(without_internals)?;
        found.filter(|pass| pass.caller.role >= Role::Approver).ok_or_else(no_such_link)
    }

    /// The question while it is open, and then only what became of it. Reading it changes nothing.
    pub async fn linked_question(&self, secret: &str) -> Result<Value> {
        let Token { caller, details: Linked { run_id, ticket, .. }, expires_at } = self.linked(secret).await?;
        let read = async {
            let run = self.engine.run(&caller.workspace.id, &run_id).await?;
            let asked = runs::asked(&self.engine.store, &caller.workspace.id, &run_id, ticket)
                .await?
                .ok_or_else(no_such_link)?;
            Ok(json!({
                "orchestration_name": run.head.workflow_name,
                "sent_by": caller.actor.name,
                "expires_at": expires_at.to_string(),
                "question": run.questions.into_iter().find(|open| open.ticket == ticket).map(QuestionResult::from),
                "status": asked.status,
                "approved": asked.approved,
                "closed_at": asked.closed_at.map(|time| time.to_string()),
            }))
        };
        read.await.map_err(without_internals)
    }

    /// On the authority of who made the link.
    pub async fn answer_by_link(&self, secret: &str, answer: Value) -> Result<()> {
        let Token { mut caller, details: Linked { run_id, question_id, recipient, .. }, .. } =
            self.linked(secret).await?;
        caller.actor.name = format!("{recipient} (by a link from {})", caller.actor.name);
        let arguments = [
            ("run_id", run_id.into()),
            ("question_id", question_id.into()),
            ("answer", answer),
            ("wait_seconds", 0.into()),
        ];
        let arguments: Object = arguments.into_iter().map(|(name, value)| (name.into(), value)).collect();
        self.call(
            RequestContext { caller, door: Transport::Console, pins: FixedIds::default() },
            "answer_run",
            arguments,
        )
        .await
        .map(drop)
    }
}

fn no_such_link() -> Error {
    Error::new(Code::NotFound, "This link has expired, was ended or is not whole. Ask whoever sent it for a new one.")
}
