//! A yes that is sent twice must not also pass the question that follows.
//!
//! Only an answer that names no question is checked. A form or a model's prompt may get the same answer twice in a row,
//! because clients that know nothing of ids answer a loop's questions one after another.

use std::time::Duration;

use serde_json::Value;
use synapse_accounts::Caller;
use synapse_accounts::meters::Meter;
use synapse_base::ids::RunId;
use synapse_base::json::{self, Object};
use synapse_base::words::{quote, shorten};
use synapse_base::{Code, Error, Result, Timestamp};
use synapse_store::{Store, row, sql};
use synapse_workflow::format::form::{APPROVE, is_blank, yes_or_no};
use synapse_workflow::machine::{HAPPENED, OUTCOME_FIELD, QuestionKind, TRY_AGAIN};

use crate::questions::OpenQuestion;

const WINDOW: Duration = Duration::from_mins(2);

/// The answers about an unknown outcome that let a run go on.
const OUTCOMES_THAT_GO_ON: [&str; 2] = [TRY_AGAIN, HAPPENED];

row! {
    struct LastAnswer {
        yes_digest: Option<String>,
        /// This is `None` unless its question was an approval.
        approved: Option<bool>,
    }
}

/// Checks an answer that named no question, and would land on `open`. `id_argument` is the name under which the
/// caller's operation takes the id of a question.
pub async fn ensure_no_repeat(
    store: &Store,
    caller: &Caller,
    run_id: &RunId,
    open: &OpenQuestion,
    answer: &Value,
    id_argument: &str,
) -> Result<()> {
    let Some(digest) = digest_of_yes(answer) else { return Ok(()) };
    // A client replies as the model with the same key, but that is not the person's answer.
    let select = sql!(
        caller.workspace.id,
        "SELECT yes_digest, approved FROM questions
         WHERE workspace_id = $1 AND run_id = $2 AND answered_by = $3 AND closed_at > $4
           AND question NOT LIKE '{\"kind\":\"model\"%'
         ORDER BY closed_at DESC, ticket DESC LIMIT 1",
        run_id,
        &caller.actor.id,
        Timestamp::now().minus(WINDOW),
    );
    let Some(last) = store.first::<LastAnswer>(select).await? else { return Ok(()) };
    let is_a_decision =
        last.approved.is_some() || matches!(open.question.kind, QuestionKind::Approval | QuestionKind::UnknownOutcome);
    if !is_a_decision || last.yes_digest != Some(digest) {
        return Ok(());
    }
    let refusal = refusal_of_repeat(open, id_argument);
    let Some(meter) = Meter::of_starts(&caller.workspace, || caller.sender()) else { return Err(refusal) };
    // Past a plan's limit the id would not help, so the caller hears of the limit. The refusal undoes the count.
    let count_and_refuse = |tx| async move {
        meter.count(&tx).await?;
        Err(refusal)
    };
    store.write(count_and_refuse).await
}

fn refusal_of_repeat(open: &OpenQuestion, id_argument: &str) -> Error {
    let id = quote(&open.id);
    let prompt = shorten(&open.question.prompt, 200);
    let message = format!(
        "You gave this run the same answer a moment ago, and it was taken. Now another question is open: “{prompt}” \
         If the answer is meant for that one too, send it again with `{id_argument}` {id}."
    );
    Error::new(Code::AlreadyAnswered, message)
}

/// The digest is the same for each way to write one yes. An answer that is not a yes has none.
pub(crate) fn digest_of_yes(answer: &Value) -> Option<String> {
    let mut fields = fields_of(answer);
    fields.retain(|_, value| !is_blank(value));
    if fields.get(APPROVE).and_then(yes_or_no) == Some(true) {
        fields.insert(APPROVE.into(), true.into());
    } else {
        let outcome = fields.get(OUTCOME_FIELD)?.as_str()?.trim();
        let known = OUTCOMES_THAT_GO_ON.into_iter().find(|known| known.eq_ignore_ascii_case(outcome))?;
        fields.insert(OUTCOME_FIELD.into(), known.into());
    }
    Some(json::fingerprint(fields.into()))
}

/// An answer comes as an object, as an object's JSON text, or as the value of its question's main field.
fn fields_of(answer: &Value) -> Object {
    if let Some(fields) = answer.as_object() {
        return fields.clone();
    }
    if let Ok(fields) = serde_json::from_str(json::text(answer)) {
        return fields;
    }
    let main_field = if yes_or_no(answer).is_some() { APPROVE } else { OUTCOME_FIELD };
    Object::from_iter([(main_field.into(), answer.clone())])
}
