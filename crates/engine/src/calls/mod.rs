//! Makes the calls that runs ask for: to a model, a tool, Python code or a knowledge base.

mod attempt;
mod code;
mod knowledge;
mod model;
mod tool;

use futures::FutureExt;
use synapse_base::Result;
use synapse_workflow::machine::Call;

pub(crate) use attempt::{Attempt, CallResult};
use model::ModelCall;

/// Returns `None` if the job was `dropped` first.
pub(crate) async fn make(
    attempt: Attempt<'_>,
    call: Call,
    dropped: impl Future<Output = ()>,
) -> Result<Option<CallResult>> {
    // These futures are boxed, so that a thousand jobs that wait for a model do not each keep room for the others.
    let free_call = match call {
        Call::Model { model, prompt, timeout_seconds } => {
            return ModelCall::of_prompt(model, prompt, timeout_seconds).make(attempt, dropped).await;
        }
        Call::Agent { model, mut conversation, timeout_seconds, is_chat } => {
            if is_chat {
                Box::pin(model::add_chat_background(attempt, &mut conversation)).await?;
            }
            return ModelCall::of_agent(model, *conversation, timeout_seconds).make(attempt, dropped).await;
        }
        Call::Code { code, state } => code::run(attempt, code, state).boxed(),
        Call::Search(search) => knowledge::search(attempt, search).boxed(),
        Call::Ingest { base, records } => knowledge::ingest(attempt, base, records).boxed(),
        Call::Tool(call) => tool::call(attempt, call, tool::Mode::Real).boxed(),
        Call::DryRun(call) => tool::call(attempt, call, tool::Mode::DryRun).boxed(),
    };
    tokio::select! {
        event = free_call => Ok(Some(CallResult::free(event?))),
        () = dropped => Ok(None),
    }
}
