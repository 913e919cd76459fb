//! One decision on several approvals of one step, as the items of a loop ask for them.

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use synapse_accounts::Role;
use synapse_base::ids::RunId;
use synapse_base::limits::DECIDED_TOGETHER;
use synapse_base::{Code, Result, refuse};
use synapse_engine::answers::{self, Answerer};
use synapse_engine::questions::OpenQuestion;
use synapse_engine::runs::RunView;

use super::question::QuestionResult;
use super::visibility::visible_run;
use crate::pipeline::schema::text_or_object;
use crate::pipeline::{Effect, Operation, OperationContext, define};

pub static DECIDE_TOGETHER: Operation<DecideTogether, DecidedTogether> = define(
    "decide_together",
    Role::Approver,
    Effect::Writes,
    "Give one answer to the named approvals of one step of a run.",
)
.only_in_the_console()
.calls(&decide_together)
.traced_in(|arguments| &arguments.run_id);

#[derive(Clone, Deserialize, JsonSchema)]
pub struct DecideTogether {
    pub run_id: RunId,
    /// The id of each question. There is no way to say "all", because that could mean one that nobody has seen.
    #[serde(default)]
    pub questions: Vec<String>,
    #[schemars(schema_with = "text_or_object")]
    pub answer: Value,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct DecidedTogether {
    pub decided: usize,
    /// What became of the others.
    pub warnings: Vec<String>,
}

/// Each answer is a commit of its own, with its own entry in the history and in the audit log.
async fn decide_together(context: OperationContext, arguments: DecideTogether) -> Result<DecidedTogether> {
    let run = visible_run(&context, &arguments.run_id).await?;
    let named = HashSet::from_iter(arguments.questions);
    let open = open_among(&context, &run, &named).await?;
    let mut decided = 0;
    let mut why_not_the_rest = "They were closed meanwhile.".to_owned();
    for id in open {
        let answer = arguments.answer.clone();
        match answers::answer(context.engine(), &context.caller, &run, Some(id), Answerer::Person, answer).await {
            Ok(()) => decided += 1,
            Err(error) if error.code == Code::AlreadyAnswered => {}
            Err(error) if decided == 0 || error.code == Code::Internal => return Err(error),
            Err(error) => {
                why_not_the_rest = error.told_to(context.reader());
                break;
            }
        }
    }
    if decided == 0 {
        refuse!(AlreadyAnswered => GetRun, "None of these questions is open any more, so nothing was decided.");
    }
    let mut warnings = Vec::new();
    if decided < named.len() {
        let all = named.len();
        warnings.push(format!(
            "Your answer was taken for {decided} of the {all}, and not for the rest. {why_not_the_rest}"
        ));
    }
    Ok(DecidedTogether { decided, warnings })
}

/// Returns the ids of those of `named` that are open. Refuses unless the caller may give them all one answer.
async fn open_among<'r>(context: &OperationContext, run: &'r RunView, named: &HashSet<String>) -> Result<Vec<&'r str>> {
    if !(1..=DECIDED_TOGETHER).contains(&named.len()) {
        refuse!(InvalidArguments, "Tick from 1 to {DECIDED_TOGETHER} items. Nothing was decided.");
    }
    let open: Vec<&OpenQuestion> = run.questions.iter().filter(|open| named.contains(&open.id)).collect();
    for one in &open {
        let is_of_the_same_step = one.question.step_id == open[0].question.step_id;
        if !is_of_the_same_step || !QuestionResult::from((*one).clone()).takes_a_plain_decision() {
            refuse!(InvalidAnswer, "Only approvals of one step, with nothing to fill in, can be decided together.");
        }
    }
    if let Some(guarded) = open.iter().find(|one| one.question.other_approver) {
        answers::ensure_may_answer(context.store(), &context.caller, &run.head, guarded).await?;
    }
    Ok(open.into_iter().map(|one| one.id.as_str()).collect())
}
