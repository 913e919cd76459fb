//! Calls from a client that can do more than take a result: show its user a form, or keep a handle and ask again later.
//!
//! A run's question then reaches the person without passing through the client's model.

mod forms;
mod tasks;

use std::time::Duration;

use serde_json::{Value, json};
use synapse_base::json::{self, Object};
use synapse_base::{Result, refuse};
use synapse_engine::runs::RunView;

use crate::catalog::chat_result::ChatOrRun;
use crate::catalog::run_result::RunResult;
use crate::{Operations, RequestContext, Transport, without_internals};
use forms::Misfits;
pub use forms::{Forms, Responses};
pub use tasks::{Task, TaskState};

/// A handle is safer than a wait, so a client that takes one gets it soon.
const WAIT_BEFORE_A_TASK_SECONDS: u32 = 2;
const WAIT_AFTER_A_FORM: Duration = Duration::from_secs(30);
/// The official clients give up on a call after ten rounds of forms.
const MOST_ROUNDS: u32 = 8;

#[derive(Clone, Copy, Default)]
pub struct Abilities {
    pub forms: bool,
    pub tasks: bool,
}

pub enum Attended {
    Result(Value),
    /// The client is to repeat its call with the responses and this `state`.
    Forms {
        forms: Forms,
        state: String,
    },
    Task(Task),
}

impl Operations {
    /// As [`call`](Self::call). `repeat` is the state and the responses, if this call is repeated to bring them.
    pub async fn call_attended(
        &self,
        visit: RequestContext,
        (name, mut arguments): (&str, Object),
        able: Abilities,
        repeat: Option<(String, Responses)>,
    ) -> Result<Attended> {
        let known = self.at(visit.door).find(|operation| operation.signature.name == name);
        let waits = known.map_or(visit.door == Transport::Mcp, |operation| operation.waits_for_a_run);
        if !waits || !(able.forms || able.tasks || repeat.is_some()) {
            return self.call(visit, name, arguments).await.map(Attended::Result);
        }
        let binding = json::fingerprint(json!(["forms", visit.caller.sender(), name, arguments]));
        let attend = async {
            let (run, result, round, misfits) = match repeat {
                Some((state, responses)) => {
                    let opened =
                        self.engine.tools.key.open(&state, &binding).and_then(|text| serde_json::from_str(&text).ok());
                    let Some::<(String, u32)>((run_id, round)) = opened else {
                        refuse!(
                            BadRequest,
                            "This requestState is not from the same call and key, so nothing was done. list_waiting shows what is open."
                        );
                    };
                    let mut misfits = Misfits::new();
                    let is_dismissed = self.take_responses(&visit, &run_id, responses, &mut misfits).await?;
                    let patience = if is_dismissed { Duration::ZERO } else { WAIT_AFTER_A_FORM };
                    let run = self.engine.run_after_saving(&visit.caller.workspace.id, &run_id, patience, None).await?;
                    if is_dismissed {
                        return Ok(Attended::Result(result_of(name, run)));
                    }
                    (run, None, round + 1, misfits)
                }
                None => {
                    if able.tasks && arguments.get("wait_seconds").is_none_or(Value::is_null) {
                        arguments.insert("wait_seconds".into(), WAIT_BEFORE_A_TASK_SECONDS.into());
                    }
                    let result = self.call(visit.clone(), name, arguments).await?;
                    let is_over = ["completed", "failed", "cancelled"].iter().any(|status| result["status"] == *status);
                    let run_id = result["run_id"].as_str().filter(|_| !is_over);
                    // From here on the run exists, and a plain result serves if nothing better can be had.
                    let run = match run_id {
                        Some(run_id) => self.engine.run(&visit.caller.workspace.id, run_id).await.ok(),
                        None => None,
                    };
                    let Some(run) = run else { return Ok(Attended::Result(result)) };
                    (run, Some(result), 0, Misfits::new())
                }
            };
            let forms = self.forms_of(&visit, &run, able, &misfits).await;
            if able.tasks
                && (!forms.is_empty() || tasks::goes_on_by_itself(&run))
                && let Ok(task) = self.create_task(&visit, name, &run, forms.clone()).await
            {
                return Ok(Attended::Task(task));
            }
            if forms.is_empty() || round >= MOST_ROUNDS {
                return Ok(Attended::Result(result.unwrap_or_else(|| result_of(name, run))));
            }
            Ok(Attended::Forms {
                forms,
                state: self.engine.tools.key.seal(&json::to_text(&(run.head.id, round)), &binding)?,
            })
        };
        Box::pin(attend).await.map_err(without_internals)
    }
}

/// What `tool` would answer with now.
fn result_of(tool: &str, run: RunView) -> Value {
    match tool {
        "chat_with_agent" | "answer_tool_approval" => json!(ChatOrRun::from(run)),
        _ => json!(RunResult::from(run)),
    }
}
